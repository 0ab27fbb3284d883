#include "program/frozen.h"

#include <algorithm>

#include "core/arena.h"
#include "core/default_dtype.h"
#include "core/device.h"
#include "core/thread_limit.h"
#include "oarlock/autograd.h"
#include "ops/autocast/state.h"
#include "program/functions.h"
#include "program/interpreter.h"
#include "program/passes/editor.h"

namespace oarlock::program {
namespace {

bool is_on(Step& step, std::string_view parameter) {
  return std::ranges::count(step.function->parameters, parameter, &Parameter::name) > 0 &&
         argument(step, parameter).kind != Argument::Kind::kNone &&
         number_in(argument(step, parameter)) != 0;
}

// Whether the step may write to a tensor that others see. A nested program is not looked into.
bool may_write(Step& step, const Step* previous) {
  const std::string_view name = step.function->name;
  if (name == "operator.setitem") {
    return previous == nullptr || previous->function->name != "clone" ||
           previous->results.size() != 1 ||
           !is_same_value(step.arguments[0], {Argument::Kind::kValue, previous->results[0]});
  }
  return step.out || step.graph || name.ends_with('_') || name == "set_value" ||
         is_on(step, "inplace") || is_on(step, "max_norm") ||
         (name == "batch_norm" &&
          (is_on(step, "training") ||
           (name_of(step) == name && number_in(argument(step, "use_global_stats")) == 0))) ||
         (name == "instance_norm" && is_on(step, "running_mean"));
}

}  // namespace

FrozenProgram::FrozenProgram(Contents contents, const Options& options)
    : output_names_(std::move(contents.output_names)), place_(options.place) {
  Editor editor(contents.definition->graph(kForward, /*training=*/false),
                std::move(contents.tensors));
  for_each_block(editor.graph.body, [&](Block& block) {
    const Step* previous = nullptr;
    for (Step& step : block.steps) {
      writes_ |= may_write(step, std::exchange(previous, &step));
    }
  });
  if (options.optimizes && !writes_ && !editor.graph.differentiates) {
    const NoGrad no_grad;
    const AutoCastOff off;
    const PlaceScope on_host{Place()};
    const DefaultDTypeScope as_saved(editor.graph.default_dtype);
    for (const auto pass :
         {fold_constants, fuse_patterns, fold_affine_maps, fuse_epilogues, reuse_operands}) {
      pass(editor);
      editor.remove_dead_code();
    }
    find_last_uses(editor.graph);
  }
  graph_ = std::move(editor.graph);
  tensors_ = std::move(editor.tensors);
  for (Tensor& tensor : tensors_) {
    if (tensor.defined()) tensor = tensor.to(place_);
  }
}

std::vector<Tensor> FrozenProgram::run(std::vector<Tensor> inputs, int threads) const try {
  // Nothing here needs a gradient, so nothing is recorded, unless the program takes one itself.
  const GradMode mode(true);
  const AutoCastOff off;
  const PlaceScope scope(place_);
  const ThreadLimit limit(threads);
  const ArenaScope arena;
  for (Tensor& x : inputs) x = (writes_ ? x.detach().clone() : x.detach()).to(place_);
  std::vector<Tensor> outputs = run_graph(graph_, tensors_, inputs);
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    const auto is_shared = [&](const Tensor& x) {
      return x.defined() && x.impl().storage.get() == output->impl().storage.get();
    };
    const bool needs_copy = std::ranges::any_of(tensors_, is_shared) ||
                            std::ranges::any_of(inputs, is_shared) ||
                            std::any_of(outputs.begin(), output, is_shared);
    *output = needs_copy ? output->detach().clone() : output->detach();
  }
  return outputs;
} catch (Error& error) {
  error.called_from("program");
  throw;
}

}  // namespace oarlock::program
