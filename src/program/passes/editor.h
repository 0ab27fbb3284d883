// A graph with its own tensors, as passes see it.
#pragma once

#include "core/function_ref.h"
#include "program/definition.h"

namespace oarlock::program {

// Today's name of the step's function, with operators under their functions' names. It is empty if
// the step has options or an old meaning that passes do not know.
std::string_view name_of(const Step& step);
Argument& argument(Step& step, std::string_view parameter);
// Makes the step another call with the same results. Other parameters get their defaults.
void replace_call(Step& step, const Function& function, std::vector<Argument> arguments);
const Function& function_named(std::string_view name);

Argument number(const Scalar& value);
std::optional<double> number_in(const Argument& argument);
bool is_same_value(const Argument& a, const Argument& b);

// Visits the arguments that are not lists, but not those in the step's blocks.
void for_each_leaf(Step& step, FunctionRef<void(Argument&)> visit);
void for_each_leaf(Argument& argument, FunctionRef<void(Argument&)> visit);
// Outer blocks come first.
void for_each_block(Block& block, FunctionRef<void(Block&)> visit);

class Editor {
 public:
  Editor(Graph graph, std::vector<Tensor> tensors)
      : graph(std::move(graph)), tensors(std::move(tensors)) {}

  // Visits every step in order. `visit` may change steps, but not add or remove any.
  void rewrite(FunctionRef<void(Step&)> visit);

  // These serve during rewrite(), and count the uses that there were at its start.
  // The step of the same block whose one result this is.
  Step* producer(const Argument& argument) const;
  // The same, if nothing else uses that result.
  Step* sole_producer(const Argument& argument) const;

  // Undefined unless the argument is a stored tensor.
  Tensor constant(const Argument& argument) const;
  Argument store(Tensor tensor);
  // Frees the tensor that was there, if this was its only use.
  void replace_constant(Argument& argument, Tensor tensor);

  // Removes the steps without an effect whose results nobody uses, and frees unused tensors.
  void remove_dead_code();

  Graph graph;
  std::vector<Tensor> tensors;

 private:
  void count(Step& step, int change);
  void count(Argument& argument, int change);
  void count_uses();
  void remove_dead_steps(Block& block);

  std::vector<int> value_uses_;
  std::vector<int> tensor_uses_;
  std::vector<Step*> producers_;
};

// The passes, in the order in which they run.
void fold_constants(Editor& editor);
void fuse_patterns(Editor& editor);
void fold_affine_maps(Editor& editor);
void fuse_epilogues(Editor& editor);
void reuse_operands(Editor& editor);

}  // namespace oarlock::program
