#pragma once

#include <unordered_map>
#include <vector>

#include "core/function_ref.h"
#include "dispatch/op.h"

namespace oarlock {

// The kernels that a function ran, as reads and writes of (buffer, geometry) pairs. Views and
// autograd leave no instruction of their own, so a backward pass is recorded like any other code.
// Memory that the function neither received nor allocated is captured by reference; that includes
// scalar operands and the generator's counter, so a replay repeats the same random draws.
class Trace {
 public:
  using Function = FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)>;

  // Runs `function` once. It must not read a tensor's value.
  Trace(Function function, const std::vector<Tensor>& inputs);

  // Runs the same kernels on inputs laid out as the first ones were. Records no graph.
  std::vector<Tensor> replay(const std::vector<Tensor>& inputs) const;
  size_t size() const { return instructions_.size(); }

  void append(const OpCall& call, bool outputs_are_fresh);

 private:
  struct Value {
    int buffer = -1;  // -1 for an absent tensor.
    Geometry geometry;
    DType dtype = kFloat32;
    Place place;
  };
  struct Instruction {
    const OpDef* op;
    Dims attrs;
    DType dtype;
    Place place;
    bool outputs_are_fresh;
    std::vector<Value> inputs;
    std::vector<Value> outputs;
  };
  using Buffers = std::vector<Ref<Storage>>;

  Value note(const Tensor& x, bool capture);
  void bind_inputs(const std::vector<Tensor>& inputs, Buffers& buffers) const;
  static Tensor materialize(const Value& value, const Buffers& buffers);

  std::vector<Instruction> instructions_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  Buffers captured_;  // One entry per buffer, empty unless it is captured.

  // Only while recording. The buffers stay alive, so that no address is used twice.
  std::unordered_map<Storage*, int> buffer_numbers_;
  Buffers alive_;
};

}  // namespace oarlock
