// Modes intercept the ops of a thread. Each thread has one stack of them, and every call of
// apply(), apply_all(), apply_into() and attach_rule() enters it at the top:
//
//   kAutocast   casts the operands                                    transforms/autocast.cc
//   kTransform  changes what ops compute; the last entered is on top  func/modes/shadow_mode.h
//   kAnalysis   watches ops, and changes nothing                      autograd/dependence.h
//   kObserver   shows each step of an op to the debugging tools       dispatch/apply.cc
//   kDeferral   queues the kernel for a static function               dispatch/apply.cc
//
// The lowest two act between an op's inference and its node, so they finish a call themselves.
// Nobody enters them: they are on the stack while a tool is on, and while a static function runs.
//
// Note [What modes see]
// - A transform is suspended while it handles a call, as are those above it, and autocast is off.
//   So the ops that it calls reach only the modes below, and transforms nest in any order. The
//   same holds for the ops of a pack hook, which runs inside a call.
// - A backward pass runs on the thread that starts it, under the modes that are entered then, not
//   those of the forward pass. Only autocast is off in a pass.
// - No other thread sees a thread's modes. The debugging tools alone are on for all threads.
// - The debugging tools' own ops (HiddenOps) reach no mode but deferral.
#pragma once

#include <optional>
#include <vector>

#include "core/function_ref.h"
#include "core/thread_state.h"
#include "core/tools.h"
#include "op/op.h"

namespace oarlock {

// Which function of dispatch/apply.h was called.
enum class CallKind : uint8_t {
  kApply,       // The call has no outputs yet.
  kApplyInto,   // Its one output is the destination.
  kAttachRule,  // Its outputs are the finished results. Modes see it even if no node is wanted.
};

class Mode {
 public:
  enum class Level : uint8_t { kDeferral, kObserver, kAnalysis, kTransform, kAutocast };

  Mode(const Mode&) = delete;
  Mode& operator=(const Mode&) = delete;

  // Leaves the results in call.outputs: by pass_on(), of this call or a changed one, or by ops.
  virtual void run(OpCall& call, CallKind kind) = 0;

  // A static function may replay a trace instead of running its ops, if each mode has the key that
  // it had for that trace. Zero says that the mode now changes nothing. A mode that must see every
  // op has no key.
  virtual std::optional<int64_t> key() const = 0;

  // Events other than calls of ops. These methods must not run ops.
  virtual void see_host_read(const Tensor& /*x*/) {}
  virtual void see_detach(const Tensor& /*x*/, const Tensor& /*alias*/) {}
  virtual void see_new_leaf(const Tensor& /*x*/) {}
  virtual void see_backward() {}  // A pass to the leaves begins.
  // A custom function has made `outputs`, under NoGrad. This method may run ops.
  virtual void see_custom_call(std::string_view /*name*/, Inputs /*inputs*/,
                               std::span<const Tensor> /*outputs*/) {}

  // Whether the mode keeps values beside the memory of `x`, which an alias would share.
  virtual bool shadows(const Tensor& /*x*/) const { return false; }

 protected:
  // While a mode that `differentiates` sees their ops, gradient rules avoid ops that have no rule.
  constexpr explicit Mode(Level level, bool differentiates = false, bool keeps_shadows = false)
      : level_(level), differentiates_(differentiates), keeps_shadows_(keeps_shadows) {}
  ~Mode() = default;

  // Runs the call under the modes below this one.
  void pass_on(OpCall& call, CallKind kind) const;

 private:
  friend class ModeStack;
  friend class ModeSuspension;

  Mode* below_ = nullptr;
  Level level_;
  bool differentiates_;
  bool keeps_shadows_;
  bool is_entered_ = false;
  bool is_suspended_ = false;
};

// This thread's stack.
class ModeStack {
 public:
  // The one test on the fast path of an op.
  static bool is_empty() {
    return (reinterpret_cast<uintptr_t>(thread_state.modes) |
            reinterpret_cast<uintptr_t>(thread_state.lazy) | (active_tools() & kOpTools)) == 0;
  }

  static void run(OpCall& call, CallKind kind) {
    thread_state.modes == nullptr ? run_lowest(call, kind) : run_from_top(call, kind);
  }

  // Visits the entered modes that an op would reach now, from the top down.
  template <class Visit>
  static void for_each(const Visit& visit) {
    if (thread_state.modes != nullptr) [[unlikely]] {
      visit_entered(visit);
    }
  }

  // Whether every mode has a key, so that a trace may be replayed.
  static bool allows_replay();
  // Appends the type and key of each mode, and then a zero.
  static void append_keys(std::vector<int64_t>& cells);

 private:
  friend class Mode;
  friend class ModeScope;
  friend class ModeSuspension;

  static void count(const Mode& mode, int change);
  static void enter(Mode& mode);
  static void leave(Mode& mode);
  static void run_from_top(OpCall& call, CallKind kind);
  static void run_from(Mode* mode, OpCall& call, CallKind kind);
  static void visit_entered(FunctionRef<void(Mode&)> visit);
  // apply.cc has these two, beside the steps of an op.
  static void visit_lowest(FunctionRef<void(Mode&)> visit);
  static void run_lowest(OpCall& call, CallKind kind);
};

// While it lives, ops pass by the mode; or, without `suspends`, reach one that is handling a call.
class ModeSuspension {
 public:
  explicit ModeSuspension(Mode& mode, bool suspends = true);
  ModeSuspension(const ModeSuspension&) = delete;
  ModeSuspension& operator=(const ModeSuspension&) = delete;
  ~ModeSuspension() { set(was_suspended_); }

 private:
  void set(bool is_suspended);

  Mode& mode_;
  bool was_suspended_;
};

// Keeps a mode on this thread's stack. Scopes may end in any order, but on their own thread.
class ModeScope {
 public:
  explicit ModeScope(Mode& mode) : mode_(mode) { ModeStack::enter(mode_); }
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope() { ModeStack::leave(mode_); }

 private:
  Mode& mode_;
};

}  // namespace oarlock
