#include "program/passes/editor.h"

#include <algorithm>

#include "program/formats/oarlock/vocabulary.h"

namespace oarlock::program {
namespace {

using Kind = Argument::Kind;

bool has_effect(const Step& step) {
  return step.results.empty() || !step.blocks.empty() || step.graph;
}

}  // namespace

const Function& function_named(std::string_view name) {
  return oarlock_format::vocabulary().at(oarlock_format::stored_name(name));
}

std::string_view name_of(const Step& step) {
  static constexpr std::pair<std::string_view, std::string_view> kOperators[] = {
      {"operator.add", "add"},
      {"operator.sub", "subtract"},
      {"operator.mul", "multiply"},
      {"operator.truediv", "divide"},
      {"operator.pow", "pow"}};
  const std::string_view name = step.function->name;
  for (const auto& [symbol, function] : kOperators) {
    if (name == symbol) return function;
  }
  if (name.starts_with("fused.")) return name;
  if (!functions().contains(name) || step.function != &function_named(name)) return {};
  if ((name == "add" || name == "subtract") && number_in(step.arguments[2]) != 1) return {};
  if (name == "divide" && step.arguments[2].kind != Kind::kNone) return {};
  return name;
}

Argument& argument(Step& step, std::string_view parameter) {
  const std::vector<Parameter>& parameters = step.function->parameters;
  return step.arguments.at(std::ranges::find(parameters, parameter, &Parameter::name) -
                           parameters.begin());
}

void replace_call(Step& step, const Function& function, std::vector<Argument> arguments) {
  while (arguments.size() < function.parameters.size()) {
    arguments.push_back(
        argument_of(function.parameters[arguments.size()].default_value.value_or(Literal())));
  }
  step.function = &function;
  step.arguments = std::move(arguments);
}

Argument number(const Scalar& value) { return {.kind = Kind::kNumber, .number = value}; }

std::optional<double> number_in(const Argument& argument) {
  if (argument.kind != Kind::kNumber || is_complex(argument.number.dtype())) return std::nullopt;
  return argument.number.to_double();
}

bool is_same_value(const Argument& a, const Argument& b) {
  return a.kind == Kind::kValue && b.kind == Kind::kValue && a.index == b.index;
}

void for_each_leaf(Argument& argument, FunctionRef<void(Argument&)> visit) {
  if (argument.kind != Kind::kList && argument.kind != Kind::kSlice) return visit(argument);
  for (Argument& item : argument.items) for_each_leaf(item, visit);
}

void for_each_leaf(Step& step, FunctionRef<void(Argument&)> visit) {
  for (Argument& argument : step.arguments) for_each_leaf(argument, visit);
}

void for_each_block(Block& block, FunctionRef<void(Block&)> visit) {
  visit(block);
  for (Step& step : block.steps) {
    for (Block& inner : step.blocks) for_each_block(inner, visit);
  }
}

void Editor::rewrite(FunctionRef<void(Step&)> visit) {
  count_uses();
  producers_.assign(graph.slot_count, nullptr);
  for_each_block(graph.body, [&](Block& block) {
    const auto note = [&](const Step& step, Step* producer) {
      if (step.results.size() == 1 && step.results[0] != Step::kIgnored)
        producers_[step.results[0]] = producer;
    };
    for (Step& step : block.steps) {
      visit(step);
      note(step, &step);
    }
    for (const Step& step : block.steps) note(step, nullptr);
  });
}

Step* Editor::producer(const Argument& argument) const {
  return argument.kind == Kind::kValue ? producers_[argument.index] : nullptr;
}

Step* Editor::sole_producer(const Argument& argument) const {
  return argument.kind == Kind::kValue && value_uses_[argument.index] == 1 ? producer(argument)
                                                                           : nullptr;
}

Tensor Editor::constant(const Argument& argument) const {
  return argument.kind == Kind::kStored ? tensors[argument.index] : Tensor();
}

Argument Editor::store(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  tensor_uses_.resize(tensors.size(), 1);
  return {Kind::kStored, static_cast<int>(tensors.size()) - 1};
}

void Editor::replace_constant(Argument& argument, Tensor tensor) {
  if (argument.kind == Kind::kStored && tensor_uses_[argument.index] == 1) {
    tensors[argument.index] = std::move(tensor);
  } else {
    argument = store(std::move(tensor));
  }
}

void Editor::count(Argument& argument, int change) {
  for_each_leaf(argument, [&](const Argument& leaf) {
    if (leaf.kind == Kind::kValue) value_uses_[leaf.index] += change;
    if (leaf.kind == Kind::kStored) tensor_uses_[leaf.index] += change;
  });
}

void Editor::count(Step& step, int change) {
  for (Argument& argument : step.arguments) count(argument, change);
}

void Editor::count_uses() {
  value_uses_.assign(graph.slot_count, 0);
  tensor_uses_.assign(tensors.size(), 0);
  for_each_block(graph.body, [&](Block& block) {
    for (Step& step : block.steps) count(step, 1);
    for (Argument& output : block.outputs) count(output, 1);
  });
}

void Editor::remove_dead_steps(Block& block) {
  const auto is_used = [&](int slot) { return slot != Step::kIgnored && value_uses_[slot] > 0; };
  for (auto step = block.steps.rbegin(); step != block.steps.rend(); ++step) {
    for (Block& inner : step->blocks) remove_dead_steps(inner);
    if (has_effect(*step) || std::ranges::any_of(step->results, is_used)) continue;
    count(*step, -1);
    step->function = nullptr;
  }
  std::erase_if(block.steps, [](const Step& step) { return step.function == nullptr; });
}

void Editor::remove_dead_code() {
  count_uses();
  remove_dead_steps(graph.body);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensor_uses_[i] == 0) tensors[i] = Tensor();
  }
}

}  // namespace oarlock::program
