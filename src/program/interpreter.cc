#include "program/interpreter.h"

#include <algorithm>

#include "core/check.h"
#include "core/default_dtype.h"
#include "jit/function_cache.h"
#include "oarlock/autograd.h"
#include "ops/tensor/in_place.h"
#include "program/call.h"
#include "program/functions.h"

namespace oarlock::program {
namespace {

const Tensor& tensor_of(const Argument& argument, const Frame& frame, const char* role) {
  const Tensor* tensor = frame.find_tensor(argument);
  check_type(tensor != nullptr && tensor->defined(), {}, "{} must be a tensor", role);
  return *tensor;
}

void call_into(const Tensor& target, Call& call) {
  call.copy_operands_in(target);
  call.step.function->body(call);
  Tensor* result = call.results.size() == 1 ? std::get_if<Tensor>(&call.results[0]) : nullptr;
  check_type(result != nullptr, {}, "only one tensor can be stored in 'out'");
  store_result(target, *result, {});
  *result = target;
}

void run_step(const Step& step, Frame& frame) try {
  std::optional<GradMode> mode;
  if (step.grad_enabled) mode.emplace(*step.grad_enabled);
  Call call(step, frame);
  if (step.out) {
    call_into(tensor_of(*step.out, frame, "'out'"), call);
  } else {
    step.function->body(call);
  }
  check(call.results.size() == step.results.size(), {},
        "there are {} results, but the program was saved with {}", call.results.size(),
        step.results.size());
  for (size_t i = 0; i < call.results.size(); ++i) {
    if (step.results[i] != Step::kIgnored) frame.values[step.results[i]] = call.results[i];
  }
  for (const int slot : step.last_uses) frame.values[slot] = Tensor();
} catch (Error& error) {
  error.blame(step.function->name);
  throw;
}

void check_input(const Input& wanted, const Tensor& x) {
  check_type(x.dtype() == wanted.dtype, "program", "the input '{}' must be {}, not {}", wanted.name,
             wanted.dtype, x.dtype());
  const auto fits = [](int64_t size, int64_t given) {
    return size == Input::kFree || size == given;
  };
  check(std::ranges::equal(wanted.shape, x.shape(), fits), "program",
        "the input '{}' must have the shape {}, not {}", wanted.name, wanted.shape, x.shape());
}

}  // namespace

const Tensor* Frame::find_tensor(const Argument& argument) const {
  if (argument.kind == Argument::Kind::kStored) return &stored[argument.index];
  if (argument.kind != Argument::Kind::kValue) return nullptr;
  return std::get_if<Tensor>(&values[argument.index]);
}

const TensorArray* Frame::find_array(const Argument& argument) const {
  if (argument.kind != Argument::Kind::kValue) return nullptr;
  return std::get_if<TensorArray>(&values[argument.index]);
}

std::vector<Value> Frame::carried(std::span<const Argument> arguments) const {
  std::vector<Value> found;
  found.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    const TensorArray* array = find_array(argument);
    found.push_back(array != nullptr ? Value(*array) : tensor_of(argument, *this, "an output"));
  }
  return found;
}

std::vector<Value> run_block(const Block& block, Frame& frame, std::span<const Value> inputs) {
  check(inputs.size() == block.parameters.size(), {}, "takes {} tensors, not {}",
        block.parameters.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) frame.values[block.parameters[i]] = inputs[i];
  for (const Step& step : block.steps) run_step(step, frame);
  return frame.carried(block.outputs);
}

std::vector<Tensor> run_graph(const Graph& graph, std::span<const Tensor> stored,
                              std::span<const Tensor> inputs) {
  check_type(inputs.size() == graph.inputs.size(), "program", "takes {} input tensors, not {}",
             graph.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) check_input(graph.inputs[i], inputs[i]);
  const DefaultDTypeScope as_saved(graph.default_dtype);
  Frame frame{stored, std::vector<Value>(graph.slot_count)};
  std::vector<Tensor> outputs;
  for (Value& output :
       run_block(graph.body, frame, std::vector<Value>(inputs.begin(), inputs.end()))) {
    check_type(std::holds_alternative<Tensor>(output), {}, "an output must be a tensor");
    outputs.push_back(std::get<Tensor>(std::move(output)));
  }
  return outputs;
}

struct CompiledRuns {
  jit::FunctionCache cache{{}};
  std::atomic<uint64_t> last_shapes = 0;  // A hash.
};

std::shared_ptr<CompiledRuns> make_compiled_runs() { return std::make_shared<CompiledRuns>(); }

// Without gradients, a static function gives the interpreter's bits with fewer kernels. Compiling
// pays only for shapes that repeat.
std::vector<Tensor> run(const Definition& definition, std::string_view method, bool training,
                        std::span<const Tensor> tensors, std::span<const Tensor> inputs) try {
  check_tensors(definition, tensors);
  const Graph& graph = definition.graph(method, training);
  if (graph.needs_recording && !is_grad_enabled()) {
    // The program's own gradients are part of what it computes.
    const GradMode recording(true);
    std::vector<Tensor> variables;
    for (const Tensor& x : inputs)
      variables.push_back(x.detach().set_stop_gradient(x.stop_gradient()));
    std::vector<Tensor> outputs = run_graph(graph, tensors, variables);
    for (Tensor& y : outputs) y = y.detach();
    return outputs;
  }
  const auto interpret = [&] { return jit::Results{run_graph(graph, tensors, inputs)}; };
  const auto needs_gradient = [](const Tensor& x) { return wants_grad({x}); };
  if (training || std::ranges::any_of(tensors, needs_gradient) ||
      std::ranges::any_of(inputs, needs_gradient)) {
    return interpret().tensors;
  }
  uint64_t shapes = 1;
  for (const Tensor& x : inputs) {
    for (const int64_t size : x.shape()) shapes = shapes * 1000003 + size;
  }
  CompiledRuns& compiled = *definition.compiled;
  if (compiled.last_shapes.exchange(shapes) != shapes) return interpret().tensors;
  return compiled.cache.call(jit::FunctionCache::kUnrepeatable, 0, {}, interpret).tensors;
} catch (Error& error) {
  error.called_from("program");
  throw;
}

}  // namespace oarlock::program
