// Functions with a gradient rule of your own.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// What forward() may say about its call.
struct ForwardContext {
  // For backward(). Inputs and outputs come back with their history, so a rule that reads only
  // those can be differentiated again. So can one that reads constants and masks. If it reads
  // any other value that forward() computed from the inputs, a pass that needs its derivative
  // fails.
  std::vector<Tensor> saved;
  std::vector<Tensor> non_differentiable;  // Outputs that carry no gradient.
  // Inputs that are returned unchanged. Any other that is returned counts as written in place.
  std::vector<Tensor> not_inplace;
  bool materialize_grads = true;  // Absent gradients arrive as zeros, and not undefined.
  bool cast_grads = true;         // Gradients arrive in the dtypes of the outputs.
};

struct BackwardContext {
  std::vector<Tensor> grads;  // One per output; the rule's own, to keep or to change.
  std::vector<Tensor> saved;
  std::vector<bool> needs_grad;  // One per input.
};

// One call of a function. The object lives as long as the call's node, and may hold any state.
class CustomFunction {
 public:
  virtual ~CustomFunction() = default;

  // For error messages. By default, the name of the class.
  virtual std::string name() const;
  // Not recorded.
  virtual std::vector<Tensor> forward(const std::vector<Tensor>& inputs,
                                      ForwardContext& context) = 0;
  // One gradient per input, in its shape, or undefined. Recorded only under create_graph.
  virtual std::vector<Tensor> backward(const BackwardContext& context) = 0;
  // Whether floats that forward() read from its tensors, by item() or to_vector(), may reach
  // backward(). If so, no float in backward() passes for a constant at second order.
  virtual bool may_keep_numbers(const BackwardContext& /*context*/) const { return true; }
};

std::vector<Tensor> call_function(std::unique_ptr<CustomFunction> function,
                                  const std::vector<Tensor>& inputs);

// Calls a Function that is made from `arguments`.
template <class Function, class... Arguments>
std::vector<Tensor> call(const std::vector<Tensor>& inputs, Arguments&&... arguments) {
  return call_function(std::make_unique<Function>(std::forward<Arguments>(arguments)...), inputs);
}

}  // namespace oarlock
