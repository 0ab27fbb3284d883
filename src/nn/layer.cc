#include "oarlock/nn/layer.h"

#include <algorithm>
#include <unordered_set>

#include "autograd/view_history.h"
#include "core/check.h"
#include "debug/observed_layer.h"
#include "graph/observer.h"
#include "lazy/context.h"
#include "nn/live_layers.h"
#include "oarlock/autograd.h"

namespace oarlock::nn {
namespace {

// Counts the calls of Layer::operator() that this thread is inside.
thread_local int call_depth = 0;

struct CallScope {
  CallScope() { ++call_depth; }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() { --call_depth; }
};

}  // namespace

struct Layer::Observed::Scope : debug::ObservedLayer {
  using ObservedLayer::ObservedLayer;
};

Layer::Observed::Observed(const Layer& layer)
    : scope_(observes_ops() ? std::make_unique<Scope>(LiveLayers::path_of(layer)) : nullptr) {}

Layer::Observed::~Observed() = default;

Layer::Layer() = default;

Layer::Layer(Layer&& other) noexcept : training_(other.training_) {
  const std::lock_guard lock(LiveLayers::mutex());
  parameters_.swap(other.parameters_);
  buffers_.swap(other.buffers_);
  sublayers_.swap(other.sublayers_);
  for (const auto& [name, sublayer] : sublayers_) sublayer->parent_ = this;
  LiveLayers::replace(other, *this);
}

Layer::~Layer() {
  const std::lock_guard lock(LiveLayers::mutex());
  LiveLayers::remove(*this);
}

Tensor Layer::operator()(const Tensor& x) {
  if (call_depth > 0 && parent_ == nullptr) {
    fail(ErrorKind::kPreconditionNotMet, "Layer",
         "a layer was called inside another, but belongs to none, so it would not be trained or "
         "saved. Declare it as `nn::Linear& fc = add(\"fc\", nn::Linear(...));`, or call its "
         "forward() to use it as it is");
  }
  const CallScope scope;
  const Observed observed(*this);
  return forward(x);
}

Tensor Layer::forward(const Tensor& /*x*/) {
  fail(ErrorKind::kUnimplemented, "Layer",
       "this layer does not override `Tensor forward(const Tensor&)`");
}

void Layer::train(bool mode) {
  if (std::exchange(training_, mode) != mode) advance_trace_epoch();
  for (const auto& [name, sublayer] : sublayers_) sublayer->train(mode);
}

void Layer::to(DType dtype) {
  check_type(is_floating(dtype), "Layer::to", "needs a floating dtype, got {}", dtype);
  Named<Tensor> all;
  collect("", /*with_buffers=*/true, all);
  const NoGrad no_grad;
  // All are converted before any is replaced, in case memory runs out.
  std::vector<std::pair<Tensor, Tensor>> changes;
  for (const auto& [name, x] : all) {
    if (is_floating(x.dtype()) && x.dtype() != dtype) changes.emplace_back(x, x.astype(dtype));
  }
  for (const auto& [x, converted] : changes) replace_data(x, converted);
}

std::vector<Tensor> Layer::parameters() const {
  Named<Tensor> found;
  collect("", /*with_buffers=*/false, found);
  std::vector<Tensor> distinct;
  std::unordered_set<const void*> seen;
  for (const auto& [name, parameter] : found) {
    if (seen.insert(&parameter.impl()).second) distinct.push_back(parameter);
  }
  return distinct;
}

StateDict Layer::state_dict() const {
  Named<Tensor> found;
  collect("", /*with_buffers=*/true, found);
  return {found.begin(), found.end()};
}

// NOLINTNEXTLINE(readability-make-member-function-const): it writes through the handles.
void Layer::set_state_dict(const StateDict& state) {
  constexpr const char* kName = "set_state_dict";
  const StateDict own = state_dict();
  for (const auto& [key, target] : own) {
    const auto found = state.find(key);
    check(found != state.end() && found->second.defined(), kName, "'{}' is missing", key);
    const Tensor& value = found->second;
    check(value.shape() == target.shape(), kName, "'{}' must have shape {}, got {}", key,
          target.shape(), value.shape());
    check_type(value.dtype() == target.dtype(), kName, "'{}' must be {}, got {}", key,
               target.dtype(), value.dtype());
  }
  for (const auto& [key, value] : state) {
    check(own.contains(key), kName, "the layer has no '{}'", key);
  }
  for (const auto& [key, target] : own) target.set_value(state.at(key));
}

Tensor Layer::add_parameter(const std::string& name, const Tensor& value) {
  check_new_name(name);
  check_type(is_inexact(value.dtype()), "add_parameter", "'{}' is {}, which has no gradients", name,
             value.dtype());
  Tensor parameter = value.is_leaf() ? value : value.detach();
  parameter.set_stop_gradient(false);
  const std::lock_guard lock(LiveLayers::mutex());
  LiveLayers::add(*this);
  parameters_.emplace_back(name, parameter);
  return parameter;
}

Tensor Layer::add_buffer(const std::string& name, const Tensor& value) {
  check_new_name(name);
  return buffers_.emplace_back(name, value.detach()).second;
}

Layer& Layer::adopt(const std::string& name, std::unique_ptr<Layer> sublayer) {
  check_new_name(name);
  const std::lock_guard lock(LiveLayers::mutex());
  LiveLayers::add(*this);
  LiveLayers::remove(*sublayer);
  sublayer->parent_ = this;
  return *sublayers_.emplace_back(name, std::move(sublayer)).second;
}

void Layer::check_new_name(const std::string& name) const {
  check(!name.empty() && name.find('.') == std::string::npos, "Layer",
        "a name cannot be empty or hold a dot, got '{}'", name);
  const auto has_name = [&](const auto& members) {
    return std::any_of(members.begin(), members.end(),
                       [&](const auto& member) { return member.first == name; });
  };
  if (has_name(parameters_) || has_name(buffers_) || has_name(sublayers_)) {
    fail(ErrorKind::kAlreadyExists, "Layer", "the name '{}' is taken", name);
  }
}

void Layer::collect(const std::string& prefix, bool with_buffers, Named<Tensor>& found) const {
  for (const auto& [name, parameter] : parameters_) found.emplace_back(prefix + name, parameter);
  if (with_buffers) {
    for (const auto& [name, buffer] : buffers_) found.emplace_back(prefix + name, buffer);
  }
  for (const auto& [name, sublayer] : sublayers_) {
    sublayer->collect(prefix + name + '.', with_buffers, found);
  }
}

}  // namespace oarlock::nn
