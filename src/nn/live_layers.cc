#include "nn/live_layers.h"

#include <algorithm>

#include "core/check.h"
#include "core/locks.h"
#include "core/stack.h"

namespace oarlock::nn {
namespace {

// The oldest is first. It is never destroyed, since layers may be static.
constinit std::vector<const Layer*>* roots = nullptr;

const debug::ParameterSource kSource(LiveLayers::list_parameters);

std::string unqualified(const std::string& name) {
  const size_t end = std::min(name.find('<'), name.size());
  const size_t colon = name.rfind(':', end);
  const size_t begin = colon == std::string::npos ? 0 : colon + 1;
  return name.substr(begin, end - begin);
}

}  // namespace

std::mutex& LiveLayers::mutex() { return mutex_of(&roots); }

void LiveLayers::add(Layer& layer) {
  if (roots == nullptr) roots = new std::vector<const Layer*>;
  if (layer.type_ == nullptr && layer.parent_ == nullptr) roots->push_back(&layer);
  layer.type_ = &typeid(layer);
}

void LiveLayers::remove(const Layer& layer) {
  if (layer.type_ != nullptr && layer.parent_ == nullptr) std::erase(*roots, &layer);
}

void LiveLayers::replace(Layer& moved, Layer& layer) {
  if (moved.type_ == nullptr || moved.parent_ != nullptr) return;
  std::ranges::replace(*roots, &moved, &layer);
  layer.type_ = std::exchange(moved.type_, nullptr);
}

// Those of one type are told apart by their age: "Net", "Net#2".
std::string LiveLayers::name_of_root(const Layer& root, const std::type_info& type) {
  int64_t older = 0;
  if (root.type_ != nullptr) {
    older = std::count_if(roots->begin(), std::ranges::find(*roots, &root),
                          [&](const Layer* other) { return *other->type_ == type; });
  }
  const std::string name = unqualified(type_name(type));
  return older == 0 ? name : fmt::format("{}#{}", name, older + 1);
}

std::string LiveLayers::path_of(const Layer& layer) {
  const std::lock_guard lock(mutex());
  std::string path;
  const Layer* at = &layer;
  for (; at->parent_ != nullptr; at = at->parent_) {
    for (const auto& [name, sublayer] : at->parent_->sublayers_) {
      if (sublayer.get() == at) path.insert(0, '.' + name);
    }
  }
  return name_of_root(*at, at->type_ != nullptr ? *at->type_ : typeid(*at)) + path;
}

void LiveLayers::list_parameters(std::vector<debug::NamedParameter>& found) {
  const std::lock_guard lock(mutex());
  if (roots == nullptr) return;
  for (const Layer* root : *roots) {
    root->collect(name_of_root(*root, *root->type_) + '.', /*with_buffers=*/false, found);
  }
}

}  // namespace oarlock::nn
