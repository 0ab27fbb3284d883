#include "dispatch/execute.h"

#include <algorithm>
#include <optional>

#include "core/device.h"
#include "core/flags.h"
#include "core/locks.h"
#include "core/log.h"
#include "core/tools.h"
#include "core/upcalls.h"
#include "dispatch/autotune.h"
#include "dispatch/timeline.h"
#include "graph/origin.h"
#include "oarlock/device.h"
#include "op/kernel.h"
#include "op/registry.h"

namespace oarlock {
namespace {

std::atomic<int64_t> fallbacks = 0;
// mutex_of(&fallbacks) guards it. Never destroyed: ops may run while the process exits.
auto* const fallbacks_by_op = new std::map<std::string, int64_t>;

const OpHandle kCopy("copy");

// Whether copy_into() made the call. It skips inference, so its calls have no attributes.
bool is_conversion(const OpCall& call) { return kCopy.is(call.op) && call.attrs.size() == 0; }

bool has_input(ValueSet set, int i) { return has_axis(set, std::min(i, kFirstOutputBit - 1)); }

ValueSet strided_inputs(const Kernel& kernel) {
  const bool allowed = flags::use_stride_kernel.load(std::memory_order_relaxed) != 0;
  return allowed || std::string_view(kernel.op) == kCopy->name ? kernel.strided : 0;
}

// An element-wise kernel that takes no strided input writes no strided output either.
bool needs_contiguous_output(const Kernel& kernel, const OpCall& call) {
  return kernel.strided == 0 && call.op.kind == OpKind::kElementwise;
}

void launch(const Kernel& kernel, OpCall& call) {
  int64_t largest = 0;
  for (const Tensor& result : call.outputs) {
    if (!result.defined()) continue;
    if (!result.impl().storage) allocate(result, call.place);
    largest = std::max(largest, result.numel());
  }
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.in(i).defined()) largest = std::max(largest, call.in(i).numel());
  }
  if (largest < kLongKernelElements) return kernel.run(call);
  const LongKernelScope scope;
  kernel.run(call);
}

// A copy of a call, in which other tensors replace some operands and results.
struct StandIn {
  StandIn(const OpCall& original, Tensors operands)
      : operands(std::move(operands)),
        references(this->operands.begin(), this->operands.end()),
        call(original.op, references, original.attrs) {
    call.set_kernel_dtype(original.dtype);
    call.place = original.place;
  }

  // Calls copy(original, stand_in) for each result and written input that was replaced.
  void write_back(const OpCall& original, void (*copy)(const Tensor&, const Tensor&)) const {
    const auto restore = [&](const Tensor& target, const Tensor& stand_in) {
      if (target.is_same(stand_in)) return;
      if (!target.impl().storage) allocate(target, original.place);
      copy(target, stand_in);
    };
    for (int i = 0; i < operands.size(); ++i) {
      if (has_input(original.op.writes, i)) restore(original.in(i), operands[i]);
    }
    for (int i = 0; i < call.outputs.size(); ++i) restore(original.out(i), call.out(i));
  }

  Tensors operands;
  TensorRefs references;
  OpCall call;
};

bool may_stay_on_host(const OpCall& call, int i, Place place) {
  return !place.is_cpu() && is_host_number(call.in(i)) && !has_input(call.op.writes, i) &&
         device_at(place).takes_host_numbers();
}

// Runs the call on `place`, moving whatever lies elsewhere there and back.
void execute_on(Place place, OpCall& call) {
  const auto moved = [&](const Tensor& x) {
    if (!x.defined()) return x;
    if (x.impl().storage) return x.place() == place ? x : transfer(x, place);
    return call.place == place ? x : make_meta(geometry_of(x), x.dtype());
  };
  Tensors operands;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const bool stays = !call.in(i).defined() || may_stay_on_host(call, i, place);
    operands.push_back(stays ? call.in(i) : moved(call.in(i)));
  }
  StandIn stand_in(call, std::move(operands));
  for (const Tensor& result : call.outputs) stand_in.call.outputs.push_back(moved(result));
  stand_in.call.place = place;
  execute_privately(stand_in.call);
  stand_in.write_back(call, transfer_into);
}

Tensor copy_with_strides(const Tensor& x, const Dims& strides, DType dtype) {
  Tensor copy = make_meta(Geometry{x.shape(), strides}, dtype);
  allocate(copy, x.place());
  copy_into(copy, x);
  return copy;
}

// Makes operands contiguous, and widens 16-bit floats, as far as the kernel needs it.
void execute_converted(const Kernel& kernel, OpCall& call) {
  const bool widen = !contains(kernel.dtypes, call.dtype);
  const auto dtype_for = [&](const Tensor& x) {
    return widen && is_half(x.dtype()) ? kFloat32 : x.dtype();
  };
  Tensors operands;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.in(i);
    const bool fits = !x.defined() || (dtype_for(x) == x.dtype() &&
                                       (x.is_contiguous() || has_input(strided_inputs(kernel), i)));
    const bool keeps_strides = !fits && has_input(strided_inputs(kernel), i) && is_channels_last(x);
    operands.push_back(fits            ? x
                       : keeps_strides ? copy_with_strides(x, x.strides(), dtype_for(x))
                                       : contiguous_copy(x, dtype_for(x)));
  }
  StandIn stand_in(call, std::move(operands));
  for (Tensor result : call.outputs) {
    if (result.defined() && !result.is_contiguous() && needs_contiguous_output(kernel, call)) {
      result = make_meta(result.shape(), dtype_for(result));
    } else if (result.defined() && dtype_for(result) != result.dtype()) {
      result = make_meta(Geometry{result.shape(), result.strides()}, kFloat32);
    }
    stand_in.call.outputs.push_back(std::move(result));
  }
  if (widen) stand_in.call.dtype = kFloat32;
  launch(kernel, stand_in.call);
  stand_in.write_back(call, copy_into);
}

[[gnu::always_inline]] inline void execute_with(const Kernel& kernel, OpCall& call) {
  bool ready = contains(kernel.dtypes, call.dtype) &&
               !(needs_contiguous_output(kernel, call) && !call.out().is_contiguous());
  for (int i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.in(i);
    if (!x.defined()) continue;
    if (x.place() != call.place) [[unlikely]] {
      if (!may_stay_on_host(call, i, call.place)) return execute_on(call.place, call);
    }
    ready = ready && (x.is_contiguous() || has_input(strided_inputs(kernel), i));
  }
  if (ready) return launch(kernel, call);
  execute_converted(kernel, call);
}

// A host tensor with the layout of `x`, and its values if it has any.
Tensor duplicate(const Tensor& x) {
  if (!x.defined()) return x;
  Tensor copy = make_meta(Geometry{x.shape(), x.strides()}, x.dtype());
  allocate(copy, Place{});
  if (x.impl().storage) copy_into(copy, x);
  return copy;
}

// Times a kernel, with the conversions that it needs. It writes only to duplicates, so it may
// accumulate into an operand, and a result may share an operand's memory.
double time_trial(const Kernel& kernel, const OpCall& call) {
  Tensors operands;
  for (int i = 0; i < call.inputs.size(); ++i) {
    operands.push_back(has_input(call.op.writes, i) ? duplicate(call.in(i)) : call.in(i));
  }
  StandIn trial(call, std::move(operands));
  for (const Tensor& result : call.outputs) trial.call.outputs.push_back(duplicate(result));
  return seconds_for(kernel, [&] { execute_with(kernel, trial.call); });
}

[[gnu::noinline]] const Kernel* find_tuned_kernel(const OpCall& call) {
  // One scope for all trials, or waiting for the interpreter would be timed with them.
  std::optional<LongKernelScope> scope;
  return tuned_kernel(call, [&](const Kernel& kernel) {
    if (!scope) scope.emplace();
    return time_trial(kernel, call);
  });
}

// A copy to another place that changes nothing else needs no kernel.
[[gnu::noinline]] bool moves_plainly(OpCall& call) {
  if (!kCopy.is(call.op)) return false;
  const Tensor& x = call.in(0);
  const Tensor& out = call.out();
  if (x.place() == call.place || x.dtype() != out.dtype() || x.shape() != out.shape() ||
      !is_dense(x.shape(), x.strides()) || !same_strides(x.shape(), x.strides(), out.strides())) {
    return false;
  }
  // A number that travels as a kernel's argument need not wait for the device's queue.
  if (may_stay_on_host(call, 0, call.place) && device_at(call.place).find_kernel(call) != nullptr) {
    return false;
  }
  if (!out.impl().storage) allocate(out, call.place);
  transfer_into(out, x);
  return true;
}

[[gnu::noinline]] void fall_back(OpCall& call) {
  if (is_capturing()) {
    fail(ErrorKind::kPreconditionNotMet, call.op.name,
         "{} has no kernel for this call in {}, and a graph cannot capture work on the CPU",
         call.place.name(), call.dtype);
  }
  ++fallbacks;
  {
    const std::lock_guard lock(mutex_of(&fallbacks));
    ++(*fallbacks_by_op)[call.op.name];
  }
  const std::string name = fmt::format("CPU fallback: {}", call.op.name);
  std::optional<Span> span;
  if (is_on(kProfiler)) span.emplace(Event::Kind::kUser, name, call.origin);
  execute_on(Place{}, call);
}

[[gnu::noinline, gnu::cold]] void log_choice(const OpCall& call, const Kernel& kernel,
                                             bool was_timed) {
  if (!is_logged(Topic::kKernels, kLogSteps) || current_activity().is_hidden) return;
  write_log(fmt::format("kernel {}{}: {}", call.op.name,
                        is_conversion(call) ? " (to convert an operand or result)" : "",
                        explain_choice(call, kernel, was_timed)));
}

bool may_release_interpreter(const OpCall& call) {
  const auto is_long = [](const Tensor& x) {
    return x.defined() && (x.numel() >= kLongKernelElements || !x.place().is_cpu());
  };
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (is_long(call.in(i))) return true;
  }
  return !call.place.is_cpu() || std::ranges::any_of(call.outputs, is_long) ||
         call.op.kind == OpKind::kCollective ||
         flags::use_autotune.load(std::memory_order_relaxed) != 0;
}

// While the interpreter's lock is released, another thread may give an operand other memory or
// another shape. So the kernel gets handles that nobody else has.
[[gnu::noinline]] void execute_on_aliases(OpCall& call) {
  const auto pinned = [](const Tensor& x) {
    return x.defined() && x.impl().storage ? make_alias(x) : x;
  };
  Tensors operands;
  for (int i = 0; i < call.inputs.size(); ++i) operands.push_back(pinned(call.in(i)));
  StandIn stand_in(call, std::move(operands));
  stand_in.call.origin = call.origin;
  for (const Tensor& result : call.outputs) stand_in.call.outputs.push_back(pinned(result));
  execute_privately(stand_in.call);
}

}  // namespace

void execute(OpCall& call) {
  may_release_interpreter(call) ? execute_on_aliases(call) : execute_privately(call);
}

void execute_privately(OpCall& call) {
  if (call.op.kind == OpKind::kAllocation) {
    if (!call.out().impl().storage) allocate(call.out(), call.place);
    return;
  }
  if (has_devices() && moves_plainly(call)) [[unlikely]] {
    return;
  }
  const bool tunes = flags::use_autotune.load(std::memory_order_relaxed) != 0;
  const Kernel* winner = tunes ? find_tuned_kernel(call) : nullptr;
  const Kernel& kernel = winner != nullptr ? *winner : find_kernel(call);
  if (is_on(kLog)) [[unlikely]] {
    log_choice(call, kernel, winner != nullptr);
  }
  if (kernel.place != call.place && call.op.kind != OpKind::kCollective) [[unlikely]] {
    return fall_back(call);
  }
  execute_with(kernel, call);
  if (!call.place.is_cpu()) [[unlikely]] {
    wait_if_benchmarking(call.place);
  }
}

void wait_if_benchmarking(Place place) {
  if (flags::benchmark == 0 || is_capturing()) return;
  const LongKernelScope scope;
  device_at(place).synchronize();
}

void check_values(const Kernel& kernel, const OpCall& call) {
  Tensors operands;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const Tensor& x = call.in(i);
    const bool is_copied = x.defined() && has_input(kernel.checked, i) && !x.is_contiguous();
    operands.push_back(is_copied ? contiguous_copy(x, x.dtype()) : x);
  }
  StandIn stand_in(call, std::move(operands));
  stand_in.call.outputs = call.outputs;
  kernel.check_values(stand_in.call);
}

void copy_into(const Tensor& destination, const Tensor& source) {
  const TensorRefs inputs = {source};
  OpCall call(*kCopy, inputs, {});
  call.add_output(destination);
  call.place = destination.place();
  execute(call);
}

Tensor contiguous_copy(const Tensor& x, DType dtype) {
  return copy_with_strides(x, contiguous_strides(x.shape()), dtype);
}

// No deferred op writes shared memory, so there is nothing to wait for.
Tensor snapshot_of(const Tensor& shared) { return contiguous_copy(shared, shared.dtype()); }

int64_t fallback_count() { return fallbacks; }

std::map<std::string, int64_t> fallback_counts() {
  const std::lock_guard lock(mutex_of(&fallbacks));
  return *fallbacks_by_op;
}

}  // namespace oarlock
