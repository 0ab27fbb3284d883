// Start at run_steps(), which every op takes. The entry points at the end add fast paths to it.
#include "dispatch/apply.h"

#include "core/packed_weights.h"
#include "core/upcalls.h"
#include "dispatch/attach.h"
#include "dispatch/execute.h"
#include "dispatch/logical_layout.h"
#include "dispatch/mode.h"
#include "dispatch/observed_op.h"
#include "dispatch/row_sparse.h"
#include "graph/node.h"
#include "lazy/op_queue.h"
#include "oarlock/autograd.h"
#include "op/attrs/copy.h"
#include "op/kernel.h"
#include "op/registry.h"

namespace oarlock {

namespace {

[[gnu::always_inline]] inline bool any_requires_grad(Inputs inputs) {
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    const TensorImpl& impl = inputs[i].impl();
    if (impl.base ? requires_grad(inputs[i]) : impl.requires_grad) return true;
  }
  return false;
}

// Returns false, with nothing inferred, if an operand is row-sparse.
[[gnu::always_inline]] inline bool infer(OpCall& call) {
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (!call.in(i).defined()) continue;
    const TensorImpl& x = call.in(i).impl();
    if (x.row_sparse) return false;
    if (x.place.id > call.place.id) call.place = x.place;
  }
  call.op.infer(call);
  return true;
}

// Raises the version before the kernel runs, since that may fail halfway.
void begin_write(const Tensor& x) {
  check(
      x.is_contiguous() || !may_overlap_itself(x.shape(), x.strides()), {},
      "cannot write to a tensor whose elements share memory (shape {}, strides {}); clone it first",
      x.shape(), x.strides());
  if (thread_state.lazy == nullptr) wait_to_write(x);
  bump_version(x);
  if (!x.place().is_cpu() && is_capturing()) note_write_in_capture(x);
}

template <class Visit>
void for_each_written_input(const OpCall& call, const Visit& visit) {
  for (int i = 0; call.op.writes != 0 && i < call.inputs.size() && i < kFirstOutputBit; ++i) {
    if (has_axis(call.op.writes, i) && call.in(i).defined()) visit(call.in(i));
  }
}

[[gnu::noinline]] void begin_writes(const OpCall& call) {
  for_each_written_input(call, [](const Tensor& x) {
    prepare_to_write(x);
    begin_write(x);
  });
}

// Programs see every new result as row-major, whatever strides the op chose.
[[gnu::always_inline]] inline void hide_strides(const OpCall& call, bool overwrites) {
  for (const Tensor& result : call.outputs) {
    if (!overwrites && result.defined() && !result.is_contiguous()) start_alias_group(result);
  }
}

[[gnu::noinline]] void wait_and_execute(OpCall& call, bool overwrites) {
  hide_strides(call, overwrites);
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.in(i).defined()) wait_to_read(call.in(i));
  }
  execute(call);
  if (overwrites) forget_packings(*call.out().impl().storage);
  for_each_written_input(call, [](const Tensor& x) { forget_packings(*x.impl().storage); });
}

// Most calls have one result, and small contiguous operands on the CPU whose values are there.
// Returns false for any other call, or if choosing its kernel takes more than the dtype.
[[gnu::always_inline]] inline bool execute_simply(OpCall& call) {
  const auto kernel = kernels_of(call.op).unconditional[static_cast<int>(call.dtype)];
  if (kernel == nullptr || call.outputs.size() != 1 || !call.out().defined() ||
      !call.place.is_cpu())
    return false;
  const auto is_simple = [](const TensorImpl& x) {
    return x.contiguous && x.numel < kLongKernelElements;
  };
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (!call.in(i).defined()) continue;
    const TensorImpl& x = call.in(i).impl();
    if (!is_simple(x) || !x.place.is_cpu() ||
        x.storage->writer.load(std::memory_order_acquire) != nullptr)
      return false;
  }
  if (!is_simple(call.out().impl())) return false;
  allocate(call.out(), Place{});
  kernel(call);
  return true;
}

// The step that computes values. With `overwrites`, the call's output is an existing tensor.
template <bool kMayDefer>
[[gnu::always_inline]] inline void compute(OpCall& call, bool overwrites, bool logs_kernel) {
  if (LazyContext* lazy = kMayDefer ? thread_state.lazy : nullptr) {
    hide_strides(call, overwrites);
    if (lazy->queue->defer(call, overwrites)) return;
  } else if (!overwrites && !logs_kernel && execute_simply(call)) {
    return;
  }
  wait_and_execute(call, overwrites);
}

// Stands in for an ObservedOp while no tool is on.
struct UnobservedOp {
  explicit UnobservedOp(const OpCall& /*call*/) {}
  static bool logs_kernel() { return false; }
  void end_inference() {}
  template <class Kernel>
  [[gnu::always_inline]] void run_kernel(bool /*overwrites*/, const Kernel& kernel) {
    kernel();
  }
  [[gnu::always_inline]] static void record(const OpCall& call) { record_node(call); }
};

// The steps of apply(), below all modes.
template <class Op, bool kMayDefer>
[[gnu::always_inline]] inline void run_steps(OpCall& call) try {
  Op op(call);
  const bool is_dense = infer(call);
  op.end_inference();
  if (!is_dense) [[unlikely]] {
    return call.add_output(apply_to_rows(call.op, call.inputs, call.attrs));
  }
  const bool is_view = call.op.kind == OpKind::kView;
  if (!is_view) {
    if (call.op.writes != 0) begin_writes(call);
    op.run_kernel(/*overwrites=*/false, [&]() __attribute__((always_inline)) {
      compute<kMayDefer>(call, /*overwrites=*/false, Op::logs_kernel());
    });
  }
  const bool differentiable = call.op.vjp != nullptr && any_requires_grad(call.inputs);
  if (differentiable && thread_state.grad_enabled) op.record(call);
  // A view that is cut off from its source's graph acts as a detached tensor.
  if (is_view && (thread_state.grad_enabled || !differentiable)) {
    for (const Tensor& view : call.outputs) track_view(view, call.in(0));
  }
  if (is_view && has_logical_layout(call.in(0))) [[unlikely]] {
    join_alias_group(call);
  }
} catch (Error& error) {
  error.blame(call.op.name);
  throw;
}

[[gnu::always_inline]] inline bool is_same_elements(const Tensor& a, const Tensor& b) {
  return a.impl().storage.get() == b.impl().storage.get() && a.impl().offset == b.impl().offset &&
         a.dtype() == b.dtype() && a.shape() == b.shape() &&
         same_strides(a.shape(), a.strides(), b.strides());
}

const OpHandle kCopy("copy");

// The steps of apply_into(), below all modes. `call` comes with no outputs.
template <class Op, bool kMayDefer>
void run_steps_into(OpCall& call, Tensor destination) try {
  const OpDef& op = call.op;
  const Inputs inputs = call.inputs;
  prepare_to_write(destination);
  Op observed(call);
  const bool is_dense = !destination.is_selected_rows() && infer(call);
  observed.end_inference();
  if (!is_dense) [[unlikely]] {
    apply_into_rows(op, destination, inputs, call.attrs);
    return call.outputs.push_back(std::move(destination));
  }
  check(broadcasts_to(call.out().shape(), destination.shape()), {},
        "a result of shape {} does not fit a destination of shape {}", call.out().shape(),
        destination.shape());
  for (int i = 0; i < inputs.size(); ++i) {
    if (may_share_memory(inputs[i], destination) && !is_same_elements(inputs[i], destination)) {
      // The kernel would read elements that it has overwritten, so it runs apart first.
      const NoGrad no_grad;
      copy_outside_graph(destination, apply(op, inputs, call.attrs));
      call.outputs[0] = std::move(destination);
      return;
    }
  }
  call.place = destination.place();
  call.outputs[0] = std::move(destination);
  begin_write(call.out());
  observed.run_kernel(/*overwrites=*/true,
                      [&] { compute<kMayDefer>(call, /*overwrites=*/true, Op::logs_kernel()); });
} catch (Error& error) {
  error.blame(call.op.name);
  throw;
}

template <class Op, bool kMayDefer>
[[gnu::always_inline]] inline void run_steps(OpCall& call, CallKind kind) {
  if (kind == CallKind::kApply) [[likely]] {
    run_steps<Op, kMayDefer>(call);
  } else if (kind == CallKind::kApplyInto) {
    Tensor destination = std::move(call.outputs[0]);
    call.outputs.clear();
    run_steps_into<Op, kMayDefer>(call, std::move(destination));
  } else if (wants_grad(call.inputs)) {
    show_node(record_node(call));
  }
}

// Shows each step to the debugging tools. Under the profiler alone, the kernel may still be
// deferred.
class ObserverMode final : public Mode {
 public:
  constexpr ObserverMode() : Mode(Level::kObserver) {}

  [[gnu::noinline]] void run(OpCall& call, CallKind kind) override {
    run_steps<ObservedOp, /*kMayDefer=*/true>(call, kind);
  }
  // The profiler needs only a trace whose ops know their origins.
  std::optional<int64_t> key() const override {
    return is_on(kOpByOp) ? std::nullopt : std::optional<int64_t>(1);
  }
};

// Puts the kernel in the queue of the static function that is running.
class DeferralMode final : public Mode {
 public:
  constexpr DeferralMode() : Mode(Level::kDeferral) {}

  [[gnu::noinline]] void run(OpCall& call, CallKind kind) override {
    run_steps<UnobservedOp, /*kMayDefer=*/true>(call, kind);
  }
  // A replay would run ahead of the queue.
  std::optional<int64_t> key() const override { return std::nullopt; }
};

// Neither has state, so all threads share them.
constinit ObserverMode observer_mode;
constinit DeferralMode deferral_mode;

[[gnu::noinline]] void run_eagerly(OpCall& call, CallKind kind) {
  run_steps<UnobservedOp, /*kMayDefer=*/false>(call, kind);
}

[[gnu::always_inline]] inline void dispatch(OpCall& call) {
  if (ModeStack::is_empty()) [[likely]] {
    run_steps<UnobservedOp, /*kMayDefer=*/false>(call);
  } else {
    ModeStack::run(call, CallKind::kApply);
  }
}

}  // namespace

void ModeStack::visit_lowest(FunctionRef<void(Mode&)> visit) {
  if (observes_ops()) visit(observer_mode);
  if (thread_state.lazy != nullptr) visit(deferral_mode);
}

void ModeStack::run_lowest(OpCall& call, CallKind kind) {
  if (observes_ops()) return observer_mode.run(call, kind);
  thread_state.lazy != nullptr ? deferral_mode.run(call, kind) : run_eagerly(call, kind);
}

Tensor apply(const OpDef& op, Inputs inputs, Attrs attrs) {
  OpCall call(op, inputs, attrs);
  dispatch(call);
  return std::move(call.outputs[0]);
}

Tensors apply_all(const OpDef& op, Inputs inputs, Attrs attrs) {
  OpCall call(op, inputs, attrs);
  dispatch(call);
  return std::move(call.outputs);
}

void apply_into(const OpDef& op, const Tensor& destination, Inputs inputs, Attrs attrs) {
  OpCall call(op, inputs, attrs);
  if (ModeStack::is_empty()) [[likely]] {
    return run_steps_into<UnobservedOp, /*kMayDefer=*/false>(call, destination);
  }
  call.outputs.push_back(destination);
  ModeStack::run(call, CallKind::kApplyInto);
}

void copy_outside_graph(const Tensor& destination, const Tensor& source) {
  apply_into(*kCopy, destination, {source},
             CopyAttrs{.dtype = static_cast<int64_t>(source.dtype()), .row_major = 1});
}

void attach_rule(const OpDef& op, Inputs inputs, Attrs attrs, const Tensor& result) {
  attach_rule_to_all(op, inputs, attrs, {&result, 1});
}

void attach_rule_to_all(const OpDef& op, Inputs inputs, Attrs attrs,
                        std::span<const Tensor> results) {
  if (thread_state.modes == nullptr && !wants_grad(inputs)) return;
  OpCall call(op, inputs, attrs);
  for (const Tensor& result : results) call.outputs.push_back(result);
  ModeStack::run(call, CallKind::kAttachRule);
}

Tensors apply_composed(const OpDef& op, Inputs inputs, Attrs attrs) {
  if (is_transformed()) return apply_all(op, inputs, attrs);
  Tensors results;
  {
    const NoGrad no_grad;
    results = op.compose(inputs, attrs);
  }
  if (op.vjp != nullptr) attach_rule_to_all(op, inputs, attrs, {results.begin(), results.end()});
  return results;
}

bool is_transformed() { return thread_state.shadow_modes != 0; }

bool wants_grad(Inputs inputs) { return thread_state.grad_enabled && any_requires_grad(inputs); }

bool may_be_differentiated(Inputs inputs) {
  return thread_state.differentiating_modes != 0 || wants_grad(inputs);
}

}  // namespace oarlock
