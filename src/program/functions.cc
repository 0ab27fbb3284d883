#include "program/functions.h"

#include "core/check.h"
#include "core/interpreter.h"
#include "dispatch/host_read.h"
#include "oarlock/autograd.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/operators.h"
#include "program/arrays.h"
#include "program/call.h"
#include "program/size_arithmetic.h"

namespace oarlock::program {
namespace {

using Tensors = std::vector<Tensor>;

template <Tensor (*kFunction)(const Operand&, const Operand&)>
void binary(Call& call) {
  call.give(kFunction(call.read<Operand>(0), call.read<Operand>(1)));
}

void read_item(Call& call) { call.give(get_item(call.read<Tensor>(0), call.read_subscript(1))); }

void write_item(Call& call) {
  set_item(call.read<Tensor>(0), call.read_subscript(1), call.read<Operand>(2));
}

void set_stop_gradient(Call& call) { call.read<Tensor>(0).set_stop_gradient(call.read<bool>(1)); }

void gradients(Call& call) {
  call.give(grad(call.read<Tensors>(0), call.read<Tensors>(1),
                 {call.read_optional_tensors(2), call.read<bool>(3), call.read<bool>(4),
                  call.read<Tensors>(5)}));
}

void size(Call& call) {
  const Tensor& x = call.read<Tensor>(0);
  call.results.emplace_back(Scalar(call.is_none(1) ? x.numel() : x.shape(call.read<int64_t>(1))));
}

Scalar calculated(Call& call) {
  return calculate(call.read<std::string_view>(0), call.read<Scalar>(1), call.read<Scalar>(2));
}

void require(Call& call) {
  check(calculated(call).to_complex() != 0.0, {},
        "the program was saved for sizes at which the test at {} holds, but {} {} {} is false",
        call.read<std::string_view>(3), call.read<Scalar>(1).to_double(),
        call.read<std::string_view>(0), call.read<Scalar>(2).to_double());
}

bool is_true(const Tensor& predicate) { return read_scalar(predicate).to_complex() != 0.0; }

void cond(Call& call) {
  call.results = run_block(call.step.blocks[is_true(call.read<Tensor>(0)) ? 0 : 1], call.frame, {});
}

void while_loop(Call& call) {
  if (call.step.arguments[0].kind != Argument::Kind::kList) call.refuse(0, "a list of tensors");
  std::vector<Value>& variables = call.results = call.frame.carried(call.step.arguments[0].items);
  while (true) {
    const std::vector<Value> test = run_block(call.step.blocks[0], call.frame, variables);
    check(test.size() == 1 && std::holds_alternative<Tensor>(test[0]), {},
          "the condition must give one tensor, not {}", test.size());
    if (!is_true(std::get<Tensor>(test[0]))) return;
    variables = run_block(call.step.blocks[1], call.frame, variables);
    check_interrupt();
  }
}

void inner_graph(Call& call) {
  call.give(run_graph(*call.step.graph, call.frame.stored, call.read<Tensors>(0)));
}

FunctionTable make_table() {
  FunctionTable table;
  for (const Schema& schema : schemas()) {
    if (schema.is_storable()) table.emplace(schema.name, function_of(schema));
  }
  const auto enter = [&](const char* name, const char* signature, void (*body)(Call&),
                         int block_count = 0) {
    Function builtin{name, parse_parameters(name, signature), body, std::nullopt, block_count};
    check(table.emplace(name, std::move(builtin)).second, name, "is the name of a builtin");
  };
  enter("operator.add", "x, y", binary<add>);
  enter("operator.sub", "x, y", binary<subtract>);
  enter("operator.mul", "x, y", binary<multiply>);
  enter("operator.truediv", "x, y", binary<divide>);
  enter("operator.floordiv", "x, y", binary<floor_divide>);
  enter("operator.mod", "x, y", binary<remainder>);
  enter("operator.pow", "x, y", binary<pow>);
  enter("operator.getitem", "x, index", read_item);
  enter("operator.setitem", "x, index, value", write_item);
  enter("autograd.set_stop_gradient", "x, value", set_stop_gradient);
  enter("autograd.grad", "outputs, inputs, grad_outputs, create_graph, allow_unused, no_grad_vars",
        gradients);
  enter("size.read", "x, axis=None", size);
  enter("size.calculate", "operator, x, y",
        [](Call& call) { call.results.emplace_back(calculated(call)); });
  enter("size.require", "operator, x, y, source", require);
  enter("array.create", "", create_array);
  enter("array.copy", "array", copy_array);
  enter("array.length", "array", array_length);
  enter("array.read", "array, index", read_array);
  enter("array.write", "array, index, x", write_array);
  enter("array.join", "array, axis, stacks", join_array);
  enter("control.cond", "pred", cond, 2);
  enter("control.while_loop", "loop_vars", while_loop, 2);
  enter("control.graph", "inputs", inner_graph);
  return table;
}

}  // namespace

Function function_of(const Schema& schema) {
  Function function{std::string(schema.name), {}, schema.def, schema.result};
  for (const int i : schema.passed) function.parameters.push_back(schema.parameters[i]);
  return function;
}

const FunctionTable& functions() {
  static const auto& table = *new auto(make_table());  // Usable until the process ends.
  return table;
}

}  // namespace oarlock::program
