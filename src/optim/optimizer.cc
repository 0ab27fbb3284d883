// What all optimizers share: clipping, decay, master weights and the keeping of state.
#include <algorithm>
#include <cmath>
#include <cstddef>

#include "core/device.h"
#include "debug/observed_step.h"
#include "dispatch/autocast.h"
#include "dispatch/device_work.h"
#include "dispatch/observer.h"
#include "dispatch/recorder.h"
#include "ops/common.h"
#include "ops/row_sparse.h"
#include "optim/rule.h"

namespace oarlock::optim {
namespace {

constexpr const char* kMasterSlot = "master";

std::string state_key(size_t position, const char* slot) {
  return fmt::format("{}.{}", position, slot);
}

bool has_own_decay(const ParameterOptions& options) { return options.l1_decay || options.l2_decay; }

UpdateAttrs update_attrs(const ParameterOptions& options, bool decoupled_decay, bool use_nesterov) {
  return {
      .learning_rate_scale = options.learning_rate_scale,
      .own_l2_decay = options.l2_decay.value_or(0),
      .l2_share = options.decay && !decoupled_decay && !has_own_decay(options) ? 1.0 : 0.0,
      .decoupled_share = options.decay && decoupled_decay ? 1.0 : 0.0,
      .use_nesterov = use_nesterov,
  };
}

// Does for a composite rule what the kernels do with their numbers and attributes.
Update composite_update(const Tensor& parameter, const Tensor& gradient,
                        const std::vector<Tensor>& state, const Tensor& numbers,
                        const UpdateAttrs& attrs, bool has_weight_decay) {
  // Moved first, so that a graph sees them change.
  const Tensor converted = cast(numbers.to(parameter.place()), parameter.dtype());
  const auto number = [&](size_t offset) {
    return converted[static_cast<int64_t>(offset / sizeof(double))];
  };
  Update update{.parameter = parameter,
                .gradient = gradient,
                .state = state,
                .learning_rate = number(offsetof(StepNumbers, learning_rate)),
                .beta1 = number(offsetof(StepNumbers, beta1)),
                .beta2 = number(offsetof(StepNumbers, beta2)),
                .epsilon = number(offsetof(StepNumbers, epsilon)),
                .decoupled_decay = {}};
  if (attrs.learning_rate_scale != 1) {
    update.learning_rate = update.learning_rate * attrs.learning_rate_scale;
  }
  if (attrs.own_l2_decay != 0) update.gradient = gradient + parameter * attrs.own_l2_decay;
  if (has_weight_decay) {
    const Tensor decay = number(offsetof(StepNumbers, weight_decay));
    if (attrs.l2_share != 0) update.gradient = gradient + parameter * decay;
    if (attrs.decoupled_share != 0) update.decoupled_decay = decay;
  }
  return update;
}

}  // namespace

Optimizer::Optimizer(const char* name, const std::vector<Tensor>& parameters) : name_(name) {
  for (const Tensor& parameter : parameters) add_parameter(parameter);
}

Optimizer::~Optimizer() { outdate_recordings(); }

void Optimizer::outdate_recordings() {
  if (is_recorded_) advance_program_epoch();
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
  const bool keeps_program = common.clip_norm == common_.clip_norm &&
                             common.multi_precision == common_.multi_precision &&
                             (common.weight_decay == 0) == (common_.weight_decay == 0);
  if (!keeps_program) outdate_recordings();
  common_ = common;
}

void Optimizer::set_lr(double learning_rate) {
  note_effect("it set a learning rate");
  Common common = common_;
  common.learning_rate = learning_rate;
  set_common(common);
}

ParameterOptions& Optimizer::options_of(const Tensor& parameter) {
  outdate_recordings();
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

void Optimizer::step() {
  const AutoCastOff off;
  const NoGrad no_grad;
  std::optional<debug::ObservedStep> observed;
  if (observes_ops()) observed.emplace(name_);
  const Rule now = rule();
  SmallVector<std::pair<Entry*, Tensor>, 16> pending;
  std::vector<Tensor> clipped;
  std::vector<Tensor> clipped_parameters;
  for (const Entry& listed : entries_) {
    Entry& entry = entries_[listed.owner];
    if (entry.parameter.stop_gradient()) continue;
    Tensor gradient = entry.parameter.grad();
    if (!gradient.defined()) continue;
    check_type(is_floating(entry.parameter.dtype()), name_,
               "parameter {} is {}, but only floating ones can be updated", listed.owner,
               entry.parameter.dtype());
    const ParameterOptions& options = entry.options;
    if (gradient.is_selected_rows() && now.refuses_sparse_decay && common_.weight_decay != 0 &&
        options.decay && !has_own_decay(options)) {
      fail(ErrorKind::kPreconditionNotMet, name_,
           "weight_decay is not supported for parameter {}, whose gradient is row-sparse; use "
           "AdamW, or an embedding with sparse=False",
           listed.owner);
    }
    if (observed) observed->check_gradient(entry.parameter, gradient);
    if (clip_each_ && options.need_clip) gradient = clip_each_(gradient);
    if (common_.clip_norm && options.need_clip) {
      // Its norm needs the merged rows, and the update can use them too.
      if (gradient.is_selected_rows()) gradient = merge_rows(gradient);
      clipped.push_back(gradient);
      clipped_parameters.push_back(entry.parameter);
    }
    pending.push_back({&entry, std::move(gradient)});
  }
  if (common_.clip_norm) clip_by_global_norm(clipped, *common_.clip_norm, clipped_parameters);

  const Tensor numbers = step_numbers();
  if (Recording* recording = thread_mode.recording) {
    is_recorded_ = true;
    recording->note_numbers(numbers, [this] { return step_numbers(); });
  }
  for (const auto& [entry, gradient] : pending) {
    std::optional<ParameterScope> scope;
    if (observed) scope.emplace(&entry->parameter);
    update(*entry, gradient, now, numbers);
  }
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

void Optimizer::update(Entry& entry, const Tensor& gradient, const Rule& rule,
                       const Tensor& numbers) {
  const Tensor& parameter = entry.parameter;
  const DType dtype = working_dtype(parameter);
  const PlaceScope constants(parameter.place());
  constexpr std::string_view kNewState =
      "each replay would start its state anew; take a step first";
  // New state is made at once, so that it has its values even if a deferred op fails.
  if (entry.state.size() != rule.slot_count) {
    refuse_in_capture(name_, kNewState);
    const Unrecorded at_once;
    const std::vector<Slot> wanted = slots();
    entry.state.resize(wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (entry.state[i].defined()) continue;
      const Shape shape = wanted[i].is_single ? Shape{1} : parameter.shape();
      entry.state[i] = full(shape, wanted[i].initial, dtype);
    }
  }
  // State follows a parameter that has moved to another device.
  const auto follow = [&](Tensor& state) {
    if (!state.defined() || state.place() == parameter.place()) return;
    refuse_in_capture(name_, kNewState);
    const Unrecorded at_once;
    state = state.to(parameter.place());
  };
  std::ranges::for_each(entry.state, follow);
  follow(entry.master);

  if (!common_.multi_precision || !is_half(parameter.dtype())) {
    entry.master = {};
  } else if (!entry.master.defined()) {
    if (parameter.impl().storage->writer != nullptr) break_recording("it made a master weight");
    refuse_in_capture(name_, kNewState);
    const Unrecorded at_once;
    entry.master = contiguous(cast(parameter, dtype));
  }
  const Tensor& source = entry.master.defined() ? entry.master : parameter;
  const UpdateAttrs attrs = update_attrs(entry.options, rule.decoupled_decay, rule.use_nesterov);
  const auto run = [&](const Tensor& working, const Tensor& dense_gradient,
                       const std::vector<Tensor>& state) {
    if (rule.composite != nullptr) {
      rule.composite(composite_update(working, dense_gradient, state, numbers, attrs,
                                      common_.weight_decay != 0));
      return;
    }
    TensorRefs inputs{working, dense_gradient, numbers};
    inputs.append(state.begin(), state.end());
    apply_all(*rule.op, inputs, attrs);
  };

  Tensor wide = cast(gradient, dtype);
  if (const double l1_decay = entry.options.l1_decay.value_or(0); l1_decay != 0) {
    wide = to_dense(wide) + sign(cast(source, dtype)) * l1_decay;
  }
  const bool has_l2_decay = attrs.own_l2_decay + attrs.l2_share * common_.weight_decay != 0;
  if (!wide.is_selected_rows() || !rule.skips_unlisted_rows || has_l2_decay) {
    const Tensor working = contiguous(cast(source, dtype));
    run(working, to_dense(wide), entry.state);
    if (!working.is_same(parameter)) parameter.set_value(cast(working, parameter.dtype()));
    return;
  }

  // The dense op runs on a copy of the listed rows. All repeats of a row get its whole gradient, so
  // they write the same result back.
  const std::vector<Slot> kinds = slots();
  const Tensor working = cast(read_listed_rows(source, wide), dtype);
  std::vector<Tensor> state = entry.state;
  for (size_t i = 0; i < state.size(); ++i) {
    if (!kinds[i].is_single) state[i] = read_listed_rows(state[i], wide);
  }
  run(working, listed_totals(wide), state);
  write_listed_rows(parameter, wide, working);
  if (entry.master.defined()) write_listed_rows(entry.master, wide, working);
  for (size_t i = 0; i < state.size(); ++i) {
    if (!kinds[i].is_single) write_listed_rows(entry.state[i], wide, state[i]);
  }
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
      const Shape shape = slot.is_single ? Shape{1} : parameter.shape();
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
  outdate_recordings();
}

}  // namespace oarlock::optim
