// What all optimizers share: their parameters, options and state. The step is in step.cc.
#include <algorithm>
#include <cmath>

#include "core/device.h"
#include "core/upcalls.h"
#include "lazy/context.h"
#include "oarlock/ops/elementwise/cast.h"
#include "ops/common.h"
#include "optim/rule.h"

namespace oarlock::optim {
namespace {

constexpr const char* kMasterSlot = "master";

std::string state_key(size_t position, const char* slot) {
  return fmt::format("{}.{}", position, slot);
}

}  // namespace

Shape Optimizer::Slot::shape_for(const Tensor& parameter) const {
  if (is_single) return {1};
  Shape shape = history != 0 ? Shape{history} : Shape{};
  shape.append(parameter.shape().begin(), parameter.shape().end());
  return shape;
}

Optimizer::Optimizer(const char* name, const std::vector<Tensor>& parameters) : name_(name) {
  for (const Tensor& parameter : parameters) add_parameter(parameter);
}

Optimizer::~Optimizer() { invalidate_traces(); }

void Optimizer::invalidate_traces() {
  if (is_recorded_) advance_trace_epoch();
  graph_token_ = nullptr;
}

void Optimizer::add_parameter(const Tensor& parameter) {
  check(parameter.defined(), name_, "parameter {} is undefined", entries_.size());
  const auto first = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return entry.parameter.is_same(parameter);
  });
  entries_.push_back({parameter, static_cast<size_t>(first - entries_.begin())});
}

void Optimizer::set_common(const Common& common) {
  check(std::isfinite(common.learning_rate), name_, "the learning rate must be finite, got {}",
        common.learning_rate);
  check(std::isfinite(common.weight_decay), name_, "weight_decay must be finite, got {}",
        common.weight_decay);
  const bool keeps_traces = common.clip_norm == common_.clip_norm &&
                            common.multi_precision == common_.multi_precision &&
                            (common.weight_decay == 0) == (common_.weight_decay == 0);
  if (!keeps_traces) invalidate_traces();
  common_ = common;
}

void Optimizer::set_lr(double learning_rate) {
  note_effect("it set a learning rate");
  Common common = common_;
  common.learning_rate = learning_rate;
  set_common(common);
}

ParameterOptions& Optimizer::options_of(const Tensor& parameter) {
  invalidate_traces();
  for (Entry& entry : entries_) {
    if (entry.parameter.is_same(parameter)) return entry.options;
  }
  fail(ErrorKind::kNotFound, name_, "the tensor of shape {} is not among the parameters",
       parameter.shape());
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> tensors;
  tensors.reserve(entries_.size());
  for (const Entry& entry : entries_) tensors.push_back(entry.parameter);
  return tensors;
}

void Optimizer::clear_grad(bool set_to_zero) {
  for (const Entry& entry : entries_) entry.parameter.clear_gradient(set_to_zero);
}

Tensor Optimizer::step_numbers() const {
  StepNumbers numbers = rule().numbers;
  numbers.learning_rate = common_.learning_rate;
  numbers.weight_decay = common_.weight_decay;
  Tensor tensor = make_host_tensor({sizeof(StepNumbers) / sizeof(double)}, kFloat64);
  *host_data<StepNumbers>(tensor) = numbers;
  if (is_capturing()) {
    if (!graph_token_) graph_token_ = std::make_shared<char>();
    refresh_in_replays(tensor, [this, name = name_, token = std::weak_ptr(graph_token_)] {
      if (token.expired()) {
        fail(ErrorKind::kPreconditionNotMet, name,
             "this graph steps an optimizer that is gone, or whose state or setup was replaced; "
             "capture it again");
      }
      return step_numbers();
    });
  }
  return tensor;
}

std::map<std::string, Tensor> Optimizer::state_dict() const {
  const std::vector<Slot> names = slots();
  std::map<std::string, Tensor> state;
  for (size_t position = 0; position < entries_.size(); ++position) {
    const Entry& entry = entries_[position];
    for (size_t i = 0; i < std::min(names.size(), entry.state.size()); ++i) {
      state[state_key(position, names[i].name)] = entry.state[i];
    }
    if (entry.master.defined()) state[state_key(position, kMasterSlot)] = entry.master;
  }
  return state;
}

void Optimizer::set_state_dict(const std::map<std::string, Tensor>& state) {
  const NoGrad no_grad;
  const std::vector<Slot> wanted = slots();
  std::map<std::string, Tensor> unused = state;
  std::vector<Entry> loaded = entries_;
  for (size_t position = 0; position < loaded.size(); ++position) {
    Entry& entry = loaded[position];
    const Tensor& parameter = entry.parameter;
    const auto take_copy = [&](const Slot& slot) -> Tensor {
      const auto found = unused.extract(state_key(position, slot.name));
      if (!found) return {};
      const Tensor& value = found.mapped();
      const Shape shape = slot.shape_for(parameter);
      check(slot.is_single ? value.numel() == 1 : value.shape() == shape, name_,
            "the state '{}' has shape {}, expected {}", found.key(), value.shape(), shape);
      Tensor copy = empty_on(parameter.place(), shape, working_dtype(parameter));
      copy.copy_(reshape_exactly(cast(value, copy.dtype()), shape).to(copy.place()));
      return copy;
    };
    entry.master = take_copy({kMasterSlot});
    entry.state.clear();
    const char* missing = nullptr;
    for (const Slot& slot : wanted) {
      Tensor value = take_copy(slot);
      if (value.defined()) {
        entry.state.push_back(std::move(value));
      } else {
        missing = slot.name;
      }
    }
    if (missing != nullptr && !entry.state.empty()) {
      fail(ErrorKind::kInvalidArgument, name_, "the state lacks '{}'",
           state_key(position, missing));
    }
  }
  if (!unused.empty()) {
    fail(ErrorKind::kInvalidArgument, name_, "the state '{}' belongs to no parameter",
         unused.begin()->first);
  }
  entries_ = std::move(loaded);
  invalidate_traces();
}

}  // namespace oarlock::optim
