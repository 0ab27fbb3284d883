// Runs a Definition. Each step is an ordinary call, which checks its arguments and builds the
// autograd graph, so a program has gradients of any order.
#pragma once

#include <variant>

#include "program/definition.h"

namespace oarlock::program {

// Copies refer to the same list.
using TensorArray = std::shared_ptr<std::vector<Tensor>>;
// An undefined Tensor before the step that makes it, and after its last use.
using Value = std::variant<Tensor, Scalar, TensorArray>;

// The state of one run of a graph.
struct Frame {
  // The tensor that an argument names, or null if the argument is something else.
  const Tensor* find_tensor(const Argument& argument) const;
  const TensorArray* find_array(const Argument& argument) const;
  // What control flow may pass on: tensors and arrays of them.
  std::vector<Value> carried(std::span<const Argument> arguments) const;

  std::span<const Tensor> stored;  // In the order of Definition::tensors.
  std::vector<Value> values;       // By slot.
};

std::vector<Tensor> run(const Definition& definition, std::string_view method, bool training,
                        std::span<const Tensor> tensors, std::span<const Tensor> inputs);

// For the functions of control flow.
std::vector<Value> run_block(const Block& block, Frame& frame, std::span<const Value> inputs);
std::vector<Tensor> run_graph(const Graph& graph, std::span<const Tensor> stored,
                              std::span<const Tensor> inputs);

}  // namespace oarlock::program
