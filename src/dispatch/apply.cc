#include "dispatch/apply.h"

#include "autograd/dependence.h"
#include "core/thread_state.h"
#include "dispatch/autocast.h"
#include "dispatch/device_work.h"
#include "dispatch/execute.h"
#include "dispatch/logical_layout.h"
#include "dispatch/observed_op.h"
#include "dispatch/row_sparse.h"
#include "graph/node.h"
#include "lazy/op_queue.h"
#include "oarlock/autograd.h"
#include "op/attrs/copy.h"
#include "op/kernel.h"
#include "op/registry.h"

namespace oarlock {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState thread_state;

bool is_grad_enabled() { return thread_state.grad_enabled; }
void set_grad_enabled(bool enabled) { thread_state.grad_enabled = enabled; }

namespace {

[[gnu::always_inline]] inline bool any_requires_grad(Inputs inputs) {
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    const TensorImpl& impl = inputs[i].impl();
    if (impl.base ? requires_grad(inputs[i]) : impl.requires_grad) return true;
  }
  return false;
}

// False, with nothing inferred, if an operand is row-sparse.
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

// Comes before the kernel, which may fail halfway.
void begin_write(const Tensor& x) {
  check(
      x.is_contiguous() || !may_overlap_itself(x.shape(), x.strides()), {},
      "cannot write to a tensor whose elements share memory (shape {}, strides {}); clone it first",
      x.shape(), x.strides());
  if (thread_state.lazy == nullptr) wait_to_write(x);
  bump_version(x);
  if (!x.place().is_cpu() && is_capturing()) note_write_in_capture(x);
}

[[gnu::noinline]] void begin_writes(const OpCall& call) {
  for (int i = 0; i < call.inputs.size() && i < kFirstOutputBit; ++i) {
    if (!has_axis(call.op.writes, i) || !call.in(i).defined()) continue;
    prepare_to_write(call.in(i));
    begin_write(call.in(i));
  }
}

[[gnu::noinline]] void execute_or_defer(OpCall& call, LazyContext* lazy, bool overwrites) {
  for (const Tensor& result : call.outputs) {
    if (!overwrites && result.defined() && !result.is_contiguous()) start_alias_group(result);
  }
  if (lazy != nullptr && lazy->queue->defer(call, overwrites)) [[unlikely]] {
    return;
  }
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.in(i).defined()) wait_to_read(call.in(i));
  }
  execute(call);
}

// Most calls have one result, and small contiguous operands on the CPU whose values are there.
// False for any other, or if choosing its kernel takes more than the dtype.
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

// What stands in for an ObservedOp while no tool is on.
struct UnobservedOp {
  explicit UnobservedOp(const OpCall& /*call*/) {}
  void end_inference() {}
  template <class Kernel>
  [[gnu::always_inline]] void run_kernel(bool /*overwrites*/, const Kernel& kernel) {
    kernel();
  }
  [[gnu::always_inline]] static void record(const OpCall& call) { record_node(call); }
};

template <class Op>
[[gnu::always_inline]] inline void run(OpCall& call) try {
  Op op(call);
  const ThreadState mode = thread_state;
  const bool is_dense = infer(call);
  op.end_inference();
  if (!is_dense) [[unlikely]] {
    return call.add_output(apply_to_rows(call.op, call.inputs, call.attrs));
  }
  const bool is_view = call.op.kind == OpKind::kView;
  if (!is_view) {
    if (call.op.writes != 0) begin_writes(call);
    op.run_kernel(/*overwrites=*/false, [&]() __attribute__((always_inline)) {
      // Only the long way can say which kernel it chose.
      const bool may_be_short = std::is_same_v<Op, UnobservedOp> || !is_on(kLog);
      if (mode.lazy != nullptr || !may_be_short || !execute_simply(call)) {
        execute_or_defer(call, mode.lazy, /*overwrites=*/false);
      }
    });
  }
  const bool differentiable = call.op.vjp != nullptr && any_requires_grad(call.inputs);
  if (differentiable && mode.grad_enabled) op.record(call);
  // A view that is cut off from its source's graph acts as a detached tensor.
  if (is_view && (mode.grad_enabled || !differentiable)) {
    for (const Tensor& view : call.outputs) track_view(view, call.in(0));
  }
  if (is_view && has_logical_layout(call.in(0))) [[unlikely]] {
    join_alias_group(call);
  }
} catch (Error& error) {
  error.blame(call.op.name);
  throw;
}

// The word of tools is the process's, so this thread may have nothing on.
[[gnu::noinline]] Tensors run_with_tools(const OpDef& op, Inputs inputs, Attrs attrs) {
  if (autocasts()) return apply_with_casts(op, inputs, attrs);
  OpCall call(op, inputs, attrs);
  if (observes_ops()) {
    run<ObservedOp>(call);
  } else {
    run<UnobservedOp>(call);
  }
  DependenceScope::note_op(&op, inputs, {call.outputs.begin(), call.outputs.end()});
  return std::move(call.outputs);
}

[[gnu::always_inline]] inline bool is_same_elements(const Tensor& a, const Tensor& b) {
  return a.impl().storage.get() == b.impl().storage.get() && a.impl().offset == b.impl().offset &&
         a.dtype() == b.dtype() && a.shape() == b.shape() &&
         same_strides(a.shape(), a.strides(), b.strides());
}

const OpHandle kCopy("copy");

template <class Op>
void run_into(const OpDef& op, const Tensor& destination, Inputs inputs, Attrs attrs) try {
  prepare_to_write(destination);
  OpCall call(op, inputs, attrs);
  Op observed(call);
  const bool is_dense = !destination.is_selected_rows() && infer(call);
  observed.end_inference();
  if (!is_dense) [[unlikely]] {
    return apply_into_rows(op, destination, inputs, attrs);
  }
  check(broadcasts_to(call.out().shape(), destination.shape()), {},
        "a result of shape {} does not fit a destination of shape {}", call.out().shape(),
        destination.shape());
  for (int i = 0; i < inputs.size(); ++i) {
    if (may_share_memory(inputs[i], destination) && !is_same_elements(inputs[i], destination)) {
      // The kernel would read elements that it has overwritten, so it runs apart first.
      const NoGrad no_grad;
      const AutoCastOff off;
      return copy_outside_graph(destination, apply(op, inputs, attrs));
    }
  }
  call.outputs[0] = destination;
  call.place = destination.place();
  begin_write(destination);
  observed.run_kernel(/*overwrites=*/true,
                      [&] { execute_or_defer(call, thread_state.lazy, /*overwrites=*/true); });
} catch (Error& error) {
  error.blame(op.name);
  throw;
}

}  // namespace

Tensor apply(const OpDef& op, Inputs inputs, Attrs attrs) {
  if (is_on(kOpTools | kAutoCast | kDependence)) [[unlikely]] {
    return std::move(run_with_tools(op, inputs, attrs)[0]);
  }
  OpCall call(op, inputs, attrs);
  run<UnobservedOp>(call);
  return std::move(call.outputs[0]);
}

Tensors apply_all(const OpDef& op, Inputs inputs, Attrs attrs) {
  if (is_on(kOpTools | kAutoCast | kDependence)) [[unlikely]] {
    return run_with_tools(op, inputs, attrs);
  }
  OpCall call(op, inputs, attrs);
  run<UnobservedOp>(call);
  return std::move(call.outputs);
}

void apply_into(const OpDef& op, const Tensor& destination, Inputs inputs, Attrs attrs) {
  if (is_on(kDependence)) [[unlikely]] {
    DependenceScope::note_op(&op, inputs, {&destination, 1});
  }
  if (observes_ops()) [[unlikely]] {
    return run_into<ObservedOp>(op, destination, inputs, attrs);
  }
  run_into<UnobservedOp>(op, destination, inputs, attrs);
}

void copy_outside_graph(const Tensor& destination, const Tensor& source) {
  apply_into(*kCopy, destination, {source},
             CopyAttrs{.dtype = static_cast<int64_t>(source.dtype()), .row_major = 1});
}

bool wants_grad(Inputs inputs) { return thread_state.grad_enabled && any_requires_grad(inputs); }

void attach_rule(const OpDef& op, Inputs inputs, Attrs attrs, const Tensor& result) {
  if (!wants_grad(inputs)) return;
  OpCall call(op, inputs, attrs);
  call.outputs.push_back(result);
  show_node(record_node(call));
  if (is_on(kDependence)) DependenceScope::note_op(&op, inputs, {&result, 1});
}

}  // namespace oarlock
