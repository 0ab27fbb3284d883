// Every call from a lower layer of src/ to a higher one.
//
// Such a function is declared here, and defined in the higher layer; the linker joins the two.
// test_layering.py reads the object files, and fails for an upward call that is not listed here,
// and for a listed function that no lower layer calls. Before adding one, try moving the function
// down or its caller up. Virtual methods (Mode, LazyContext, Device) and the tables of ops and
// kernels are no upward calls: the higher layer hands the object down.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "oarlock/tensor.h"

namespace oarlock {

class Epilogue;
class FusedKernel;
class Observer;
struct Buffer;
struct Instruction;
struct Kernel;
struct OpCall;
struct SourceLine;

// ---- graph/ and dispatch/, for the destructor of a tensor

namespace detail {
void release(Node* node) noexcept;
void release(GradSlot* slot) noexcept;
void orphan(GradSlot* slot) noexcept;
void leave_alias_group(TensorImpl& impl) noexcept;
}  // namespace detail

// ---- dispatch/, which runs kernels

// A copy of memory that another library shares, made at once and outside the graph.
Tensor snapshot_of(const Tensor& shared);
// Raises the error that `kernel` would raise for the values of the operands that it checks.
void check_values(const Kernel& kernel, const OpCall& call);

// ---- autograd/

// Whether writing `value` to `destination` must be recorded. Refuses a write that cannot be.
bool begin_recorded_write(const Tensor& destination, const Tensor& value, std::string_view op);
// Makes gradients that reach `destination` go to `value`, whose elements it now holds.
void take_history(const Tensor& destination, const Tensor& value);
// Gives a view a new node, because its base has been written to.
void rebuild_view_history(const Tensor& view);
// Passes `x` to this thread's innermost pack hook, and returns the function that unpacks it.
std::function<Tensor()> run_pack_hook(const Tensor& x);

// ---- jit/

// Runs `body` as a static function, unless a mode is watching its ops.
Tensor run_fused(FunctionRef<Tensor()> body);

// ---- debug/

const Observer& debug_observer();

// ---- backends/cpu/: fusion. lazy/fusion.h has the types.

// How many of the first instructions one fused kernel can run; perhaps none.
size_t fusable_prefix(std::span<const Instruction> instructions);
// Whether the instruction is a sum or a mean.
bool is_sum(const Instruction& instruction);
// Whether the kernel of `chain`, a fusable prefix, can also run `sum` on one of its results.
bool can_end_with(std::span<const Instruction> chain, const Instruction& sum);
// Whether one kernel should run a chain that has sums in its midst.
bool can_share_a_pass(std::span<const Instruction> group);
// A buffer for which `is_inner` holds has no memory: these instructions write it first, and no
// others use it.
std::unique_ptr<FusedKernel> fuse(std::span<const Instruction> instructions,
                                  const std::vector<bool>& is_inner);
bool takes_epilogue(const Instruction& instruction);
// The chain's results must be contiguous, and it must write no operand of the product.
std::unique_ptr<Epilogue> fuse_epilogue(std::span<const Instruction> chain,
                                        const std::vector<bool>& is_inner);

// ---- backends/portable/: fusion and copies on devices

size_t fusable_device_prefix(std::span<const Instruction> instructions,
                             const std::vector<Buffer>& buffers);
std::unique_ptr<FusedKernel> fuse_for_device(std::span<const Instruction> instructions,
                                             const std::vector<bool>& is_inner);
struct DeviceCopy {
  void* to;
  void* from;
  int64_t bytes;
};
// Makes all the copies in a few launches. The device must be able to compile kernels.
void copy_on_device(Place place, std::span<const DeviceCopy> copies);

// ---- backends/plugin/: device graphs

class DeviceGraph;  // Every member.
// Whether this thread is capturing a device graph.
bool is_capturing();
void refuse_in_capture(std::string_view op, std::string_view reason);
// Each replay of the graph under capture takes the host tensor `numbers` anew from `remake`.
void refresh_in_replays(const Tensor& numbers, std::function<Tensor()> remake);
// Each replay of the graph under capture counts as a write to `x`.
void note_write_in_capture(const Tensor& x);

// ---- backends/collectives/. dispatch/collective.h has the types.

namespace distributed {
class Communicator;
struct CollectiveCall;

bool has_joined();
// Joins the job on first use.
Communicator& all_ranks();
Communicator& communicator_at(int64_t number);
// The members must have just met in a collective, because no timeout covers this call.
Communicator& open_communicator(Communicator description);
// Whether the collective that was started with the call's ticket has finished.
bool has_finished(const CollectiveCall& call);
}  // namespace distributed

// ---- A language's extension. It is loaded after this library, so it sets pointers instead.

struct Interpreter {
  // Returns the state that `acquire_lock` needs, or null if this thread did not hold the lock.
  void* (*release_lock)() = []() -> void* { return nullptr; };
  void (*acquire_lock)(void* state) = nullptr;
  void (*check_interrupt)() = [] {};
  // Appends the user's innermost `depth` frames. False if this thread runs no interpreted code.
  bool (*read_stack)(size_t depth, std::vector<const SourceLine*>& stack) =
      [](size_t, std::vector<const SourceLine*>&) { return false; };
};
extern constinit Interpreter interpreter;

}  // namespace oarlock
