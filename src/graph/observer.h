// How the debugging tools see ops and backward passes. debug_observer() is their implementation,
// and is called only while a tool is on.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/function_ref.h"
#include "core/tools.h"
#include "core/upcalls.h"
#include "graph/node.h"

namespace oarlock {

using Work = FunctionRef<void()>;

// Watches one backward pass. A method that is given work runs it once, and lets its errors through.
class PassObserver {
 public:
  virtual ~PassObserver() = default;

  virtual void run_pass(Work pass) = 0;
  // All that is done for one node: its hooks, its rule, and passing the results on.
  virtual void run_node(Node& node, Work turn) = 0;
  // For a leaf's accumulator, `rule` adds the gradient to the leaf.
  virtual void run_rule(Node& node, std::span<const Tensor> gradients, Work rule) = 0;
  virtual void see_result(Node& node, int input, const Tensor& gradient) = 0;
  // `grad` takes this gradient of an output of `node` as a result.
  virtual void see_target(Node& node, const Tensor& gradient) = 0;
};

class Observer {
 public:
  // With `overwrites`, the call's output is an existing tensor, as in apply_into().
  virtual void run_kernel(const OpCall& call, bool overwrites, Work kernel) const = 0;
  virtual void see_op(const OpCall& call) const = 0;
  virtual void see_node(Node& node) const = 0;
  // The user is about to take `x` out of its graph.
  virtual void see_cut(const Tensor& x) const = 0;
  virtual std::unique_ptr<PassObserver> observe_pass(const std::vector<Edge>& roots,
                                                     const std::string& dump_directory,
                                                     bool to_leaves) const = 0;

 protected:
  ~Observer() = default;
};

// Whether the tools want to see the ops that this thread runs.
inline bool observes_ops() { return is_on(kOpTools) && !current_activity().is_hidden; }

// The reason that a static function's explain() gives for running eagerly.
inline constexpr std::string_view kToolIsOn = "a debugging tool is on, so it runs op by op";

}  // namespace oarlock
