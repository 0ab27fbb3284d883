#include "debug/parameters.h"

#include <unordered_set>

namespace oarlock::debug {
namespace {

constinit const ParameterSource* first_source = nullptr;

}  // namespace

ParameterSource::ParameterSource(List list)
    : list_(list), next_(std::exchange(first_source, this)) {}

std::vector<NamedParameter> live_parameters() {
  std::vector<NamedParameter> found;
  for (const ParameterSource* source = first_source; source != nullptr; source = source->next_) {
    source->list_(found);
  }
  std::unordered_set<const TensorImpl*> seen;
  std::erase_if(found,
                [&](const NamedParameter& x) { return !seen.insert(&x.second.impl()).second; });
  return found;
}

std::string describe_leaf(const GradSlot* slot) {
  for (const auto& [name, parameter] : live_parameters()) {
    if (slot != nullptr && parameter.impl().grad_slot.get() == slot) return "the parameter " + name;
  }
  return "a leaf tensor";
}

}  // namespace oarlock::debug
