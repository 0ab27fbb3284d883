// One step of some optimizers. It has two phases, so that running out of memory leaves every
// parameter and all state as they were:
//
// 1. `plan` checks, clips, and allocates whatever the updates need.
// 2. `commit` runs one op for each parameter, which writes in place and allocates nothing.
//
// An update that cannot run in place is *staged*: phase 1 runs it on copies, of the rows that a
// row-sparse gradient lists or of a strided tensor, and phase 2 writes those back.
#include <algorithm>

#include "core/device.h"
#include "core/upcalls.h"
#include "debug/observed_step.h"
#include "distributed/shards.h"
#include "graph/observer.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/state.h"
#include "ops/common.h"
#include "ops/sparse/row_sparse.h"
#include "optim/rule.h"

namespace oarlock::optim {
namespace {

constexpr std::string_view kNewState = "each replay would start its state anew; take a step first";
constexpr size_t kMostSlots = 5;

bool has_own_decay(const ParameterOptions& options) { return options.l1_decay || options.l2_decay; }

// The tensors that one update overwrites.
struct Targets {
  const Tensor& parameter;
  const Tensor& master;
  std::span<const Tensor> state;

  const Tensor& values() const { return master.defined() ? master : parameter; }
};

template <size_t... kIndex>
void apply_with_master(const OpDef& op, const TensorRefs& inputs, const Tensor& parameter,
                       Attrs attrs, std::index_sequence<kIndex...> /*positions*/) {
  apply_all(op, {inputs[kIndex]..., parameter}, attrs);
}

void run_update(const OpDef& op, const Targets& targets, const Tensor& gradient,
                const Tensor& numbers, const UpdateAttrs& attrs) {
  TensorRefs inputs{targets.values(), gradient, numbers};
  inputs.append(targets.state.begin(), targets.state.end());
  if (targets.master.defined()) {
    if (targets.state.size() == kMostSlots) {  // One more operand would move the list to the heap.
      return apply_with_master(op, inputs, targets.parameter, attrs,
                               std::make_index_sequence<kFirstStateInput + kMostSlots>());
    }
    inputs.push_back(targets.parameter);
  }
  apply_all(op, inputs, attrs);
}

// The 2-norm of `x` and, if `parameter` is split, of the other ranks' parts.
Tensor whole_norm(const Tensor& x, const Tensor& parameter) {
  distributed::ShardedSum squares;
  apply_all(kAddSquares, {x, squares.subtotal_for(parameter, x.place())});
  return sqrt(squares.total());
}

// Lamb is AdamW at a rate that is multiplied by the parameter's norm over that of AdamW's
// direction. Returns `numbers` with that rate. The direction is found by a trial from zero.
Tensor with_trust_ratio(const Tensor& numbers, const Targets& targets, const Tensor& gradient,
                        const UpdateAttrs& attrs, const Tensor& parameter) {
  const DType dtype = working_dtype(parameter);
  const Tensor values = cast(targets.values(), dtype);
  const Tensor resident = numbers.to(parameter.place());  // Moved first, so a graph sees it change.
  const Tensor others = resident[Slice(1, resident.numel())];
  Tensor decayed = cast(gradient, dtype);
  if (attrs.l1_decay != 0) decayed = decayed + sign(values) * attrs.l1_decay;
  if (attrs.own_l2_decay != 0) decayed = decayed + values * attrs.own_l2_decay;
  std::vector<Tensor> state;
  for (const Tensor& slot : targets.state) state.push_back(clone(slot));
  Tensor direction = zeros_like(values);
  run_update(kAdamUpdate, {direction, {}, state}, decayed,
             concat({full({1}, -1.0, kFloat64).to(parameter.place()), others}), {});
  if (attrs.decoupled_share != 0) direction.add_(values * cast(others[0], dtype));

  const Tensor size = whole_norm(values, parameter);
  const Tensor length = whole_norm(direction, parameter);
  const Tensor has_ratio = logical_and(size > 0, length > 0);
  const Tensor ratio = where(has_ratio, size, 1.0) / where(has_ratio, length, 1.0);
  return concat({resident[Slice(0, 1)] * ratio, others});
}

}  // namespace

class Optimizer::Step {
 public:
  explicit Step(const char* name) {
    if (observes_ops()) observed_.emplace(name);
  }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  void plan(Optimizer& optimizer);
  void commit();

 private:
  struct Update {
    Entry* entry;
    Tensor gradient;
    const OpDef* op = nullptr;
    Tensor numbers = {};
    UpdateAttrs attrs = {};
    uint8_t single_slots = 0;
    bool adapts = false;
    bool is_staged = false;
    // What it reads ahead would be stale, since an earlier update writes the same memory.
    bool must_wait = false;
    // Once staged: the new parameter, master and state.
    std::vector<Tensor> results = {};

    bool is_single(size_t slot) const { return (single_slots >> slot & 1U) != 0; }
    // Calls visit(tensor, by_rows) in the order of `results`.
    template <class Visit>
    void for_each_target(const Visit& visit) const {
      const bool by_rows = gradient.is_selected_rows();
      visit(entry->parameter, by_rows);
      visit(entry->master, by_rows);
      for (size_t i = 0; i < entry->state.size(); ++i) {
        visit(entry->state[i], by_rows && !is_single(i));
      }
    }
  };
  // What an entry had before this step gave it more.
  struct Growth {
    Entry* entry;
    size_t slot_count;
    bool had_master;
  };

  void collect(Optimizer& optimizer, const Rule& rule);
  void make_state(const Optimizer& optimizer, const Rule& rule, Entry& entry);
  void choose_way(const Optimizer& optimizer, const Rule& rule, Update& update);
  static void read_ahead(Update& update);
  static void write_back(const Update& update);

  const AutoCastOff off_;
  const NoGrad no_grad_;
  std::optional<debug::ObservedStep> observed_;
  SmallVector<Update, 16> updates_;
  std::vector<Growth> growths_;  // Undone, unless the step is committed.
};

Optimizer::Step::~Step() {
  for (const auto& [entry, slot_count, had_master] : growths_) {
    entry->state.resize(std::min(slot_count, entry->state.size()));
    if (!had_master) entry->master = {};
  }
}

void Optimizer::Step::plan(Optimizer& optimizer) {
  const Rule rule = optimizer.rule();
  const int first = updates_.size();
  collect(optimizer, rule);
  const Tensor numbers = optimizer.step_numbers();
  // One that is given a gradient serves a single step, which no trace repeats.
  const bool is_reused = optimizer.entries_.empty() || !optimizer.entries_[0].gradient.defined();
  if (LazyContext* lazy = thread_state.lazy; lazy != nullptr && is_reused) {
    optimizer.is_recorded_ = true;
    lazy->note_numbers(numbers, [&optimizer] { return optimizer.step_numbers(); });
  }
  for (int i = first; i < updates_.size(); ++i) {
    Update& update = updates_[i];
    std::optional<ParameterScope> scope;
    if (observed_) scope.emplace(&update.entry->parameter);
    const PlaceScope constants(update.entry->parameter.place());
    update.numbers = numbers;
    make_state(optimizer, rule, *update.entry);
    choose_way(optimizer, rule, update);
  }
}

// Adds an update for each parameter that has a gradient, and clips those.
void Optimizer::Step::collect(Optimizer& optimizer, const Rule& rule) {
  const Common& common = optimizer.common_;
  std::vector<Tensor> clipped;
  std::vector<Tensor> clipped_parameters;
  for (const Entry& listed : optimizer.entries_) {
    Entry& entry = optimizer.entries_[listed.owner];
    if (entry.parameter.stop_gradient()) continue;
    Tensor gradient = entry.gradient.defined() ? entry.gradient : entry.parameter.grad();
    if (!gradient.defined()) continue;
    check_type(is_floating(entry.parameter.dtype()), optimizer.name_,
               "parameter {} is {}, but only floating ones can be updated", listed.owner,
               entry.parameter.dtype());
    const ParameterOptions& options = entry.options;
    if (gradient.is_selected_rows() && rule.refuses_sparse_decay && common.weight_decay != 0 &&
        options.decay && !has_own_decay(options)) {
      fail(ErrorKind::kPreconditionNotMet, optimizer.name_,
           "weight_decay is not supported for parameter {}, whose gradient is row-sparse; use "
           "AdamW, or an embedding with sparse=False",
           listed.owner);
    }
    if (observed_) observed_->check_gradient(entry.parameter, gradient);
    if (optimizer.clip_each_ && options.need_clip) {
      gradient = optimizer.clip_each_(distributed::split_like(entry.parameter, gradient));
    }
    if (common.clip_norm && options.need_clip) {
      // Its norm needs the merged rows, and the update can use them too.
      if (gradient.is_selected_rows()) gradient = merge_rows(gradient);
      clipped.push_back(gradient);
      clipped_parameters.push_back(entry.parameter);
    }
    updates_.push_back({&entry, std::move(gradient)});
  }
  if (common.clip_norm) clip_by_global_norm(clipped, *common.clip_norm, clipped_parameters);
}

// New state is made at once, so that it has its values even if a deferred op fails.
void Optimizer::Step::make_state(const Optimizer& optimizer, const Rule& rule, Entry& entry) {
  const Tensor& parameter = entry.parameter;
  const DType dtype = working_dtype(parameter);
  const bool needs_master = optimizer.common_.multi_precision && is_half(parameter.dtype());
  if (!needs_master) entry.master = {};
  if (entry.state.size() != rule.slot_count || needs_master != entry.master.defined()) {
    refuse_in_capture(optimizer.name_, kNewState);
    const bool makes_master = needs_master && !entry.master.defined();
    if (makes_master && parameter.impl().storage->writer != nullptr) {
      graph_break("it made a master weight");
    }
    const EagerScope at_once;
    growths_.push_back({&entry, entry.state.size(), entry.master.defined()});
    const std::vector<Slot> slots = optimizer.slots();
    entry.state.resize(slots.size());
    for (size_t i = 0; i < slots.size(); ++i) {
      if (entry.state[i].defined()) continue;
      entry.state[i] = full(slots[i].shape_for(parameter), slots[i].initial, dtype);
    }
    if (makes_master) entry.master = contiguous(cast(parameter, dtype));
  }
  // State follows a parameter that was cast, or moved to another device.
  const auto follow = [&](Tensor& state) {
    if (state.place() == parameter.place() && state.dtype() == dtype) return;
    refuse_in_capture(optimizer.name_, kNewState);
    const EagerScope at_once;
    state = cast(state, dtype).to(parameter.place());
  };
  std::ranges::for_each(entry.state, follow);
  if (needs_master) follow(entry.master);
}

// Gives the update its op, checks its operands, and does all that comes before the write.
void Optimizer::Step::choose_way(const Optimizer& optimizer, const Rule& rule, Update& update) {
  const Entry& entry = *update.entry;
  const Tensor& parameter = entry.parameter;
  const ParameterOptions& options = entry.options;
  const double weight_decay = options.decay ? optimizer.common_.weight_decay : 0;
  const bool shares_decay = options.decay && !rule.decoupled_decay && !has_own_decay(options);
  update.op = rule.op;
  update.single_slots = rule.single_slots;
  update.attrs = {.learning_rate_scale = options.learning_rate_scale,
                  .own_l2_decay = options.l2_decay.value_or(0),
                  .l2_share = shares_decay ? 1.0 : 0.0,
                  .decoupled_share = options.decay && rule.decoupled_decay ? 1.0 : 0.0,
                  .l1_decay = options.l1_decay.value_or(0),
                  .variant = rule.is_variant,
                  .has_master = entry.master.defined()};
  update.adapts = rule.adapts == Rule::Adapts::kAll ||
                  (rule.adapts == Rule::Adapts::kDecaying && weight_decay != 0);

  const auto check_fits = [&](const Tensor& x, bool is_single, const char* role,
                              int64_t history = 0) {
    const Slot slot{role, 0, is_single, history};
    check(is_single ? x.numel() == 1 : x.shape() == slot.shape_for(parameter), optimizer.name_,
          "a parameter of shape {} does not fit its {} of shape {}", parameter.shape(), role,
          x.shape());
    update.is_staged = update.is_staged || !x.is_contiguous();
  };
  Tensor& gradient = update.gradient;
  if (gradient.dtype() != parameter.dtype()) gradient = cast(gradient, working_dtype(parameter));
  if (gradient.place() != parameter.place()) gradient = gradient.to(parameter.place());
  if (gradient.is_selected_rows()) {
    update.is_staged = rule.skips_unlisted_rows && update.attrs.l1_decay == 0 &&
                       update.attrs.own_l2_decay + update.attrs.l2_share * weight_decay == 0;
    if (!update.is_staged) gradient = to_dense(gradient);
  } else if (!gradient.is_contiguous()) {
    gradient = contiguous(gradient);
  }
  check_fits(gradient, false, "gradient");
  if (entry.master.defined()) check_fits(entry.master, false, "master weight");
  for (size_t i = 0; i < entry.state.size(); ++i) {
    check_fits(entry.state[i], update.is_single(i), "state", i == 1 ? rule.history : 0);
  }
  update.is_staged = update.is_staged || !parameter.is_contiguous();
  if (!update.is_staged && !update.adapts) return;

  update.must_wait = std::any_of(updates_.data(), &update, [&](const Update& earlier) {
    return may_share_memory(earlier.entry->parameter, parameter);
  });
  if (!update.must_wait) read_ahead(update);
}

void Optimizer::Step::read_ahead(Update& update) {
  const Entry& entry = *update.entry;
  const Tensor& gradient = update.gradient;
  const auto run_on = [&](const Targets& targets, const Tensor& dense) {
    if (update.adapts) {
      update.numbers =
          with_trust_ratio(update.numbers, targets, dense, update.attrs, entry.parameter);
    }
    if (update.is_staged) run_update(*update.op, targets, dense, update.numbers, update.attrs);
  };
  if (!update.is_staged) return run_on({entry.parameter, entry.master, entry.state}, gradient);

  std::vector<Tensor>& copies = update.results;
  update.for_each_target([&](const Tensor& x, bool by_rows) {
    copies.push_back(x.defined() ? contiguous(by_rows ? read_listed_rows(x, gradient) : clone(x))
                                 : x);
  });
  // All repeats of a row get its whole gradient, so they write the same result back.
  run_on({copies[0], copies[1], std::span(copies).subspan(2)},
         gradient.is_selected_rows() ? contiguous(listed_totals(gradient)) : gradient);
}

void Optimizer::Step::write_back(const Update& update) {
  const Tensor* result = update.results.data();
  update.for_each_target([&](const Tensor& x, bool by_rows) {
    const Tensor& values = *result++;
    if (!x.defined()) return;
    if (by_rows || x.is_contiguous()) {
      apply_all(kWriteBack, {x, values, by_rows ? row_block(update.gradient).rows : Tensor()});
    } else {
      x.set_value(values);
    }
  });
}

void Optimizer::Step::commit() {
  growths_.clear();
  for (Update& update : updates_) {
    const Entry& entry = *update.entry;
    std::optional<ParameterScope> scope;
    if (observed_) scope.emplace(&entry.parameter);
    if (update.must_wait) {
      const PlaceScope constants(entry.parameter.place());
      read_ahead(update);
    }
    if (update.is_staged) {
      write_back(update);
    } else {
      run_update(*update.op, {entry.parameter, entry.master, entry.state}, update.gradient,
                 update.numbers, update.attrs);
    }
  }
}

void Optimizer::step() {
  Optimizer* const self = this;
  step_together({&self, 1});
}

void Optimizer::step_together(std::span<Optimizer* const> optimizers) {
  if (optimizers.empty()) return;
  Step step(optimizers[0]->name_);
  for (Optimizer* optimizer : optimizers) step.plan(*optimizer);
  step.commit();
}

}  // namespace oarlock::optim
