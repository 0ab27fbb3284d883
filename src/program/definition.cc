#include "program/definition.h"

#include "core/check.h"

namespace oarlock::program {
namespace {

// Sets last_reader[slot] to `position` for each value that is read, in nested blocks too.
struct MarkReads {
  std::vector<int>& last_reader;
  int position;

  void operator()(const Argument& argument) const {
    if (argument.kind == Argument::Kind::kValue) last_reader[argument.index] = position;
    for (const Argument& item : argument.items) (*this)(item);
  }

  void operator()(const Step& step) const {
    for (const Argument& argument : step.arguments) (*this)(argument);
    if (step.out) (*this)(*step.out);
    for (const Block& block : step.blocks) {
      for (const Step& inner : block.steps) (*this)(inner);
      for (const Argument& output : block.outputs) (*this)(output);
    }
  }
};

// A block frees only the values that it makes: a loop's body reads the outer ones again.
void find_last_uses(Block& block, std::vector<int>& last_reader) {
  for (Step& step : block.steps) {
    for (Block& inner : step.blocks) find_last_uses(inner, last_reader);
  }
  std::vector<int> made = block.parameters;
  for (const int slot : made) last_reader[slot] = 0;
  MarkReads mark{last_reader, 0};
  for (Step& step : block.steps) {
    step.last_uses.clear();
    mark(step);
    for (const int slot : step.results) {
      if (slot == Step::kIgnored) continue;
      made.push_back(slot);
      last_reader[slot] = mark.position;
    }
    ++mark.position;
  }
  for (const Argument& output : block.outputs) mark(output);
  for (const int slot : made) {
    if (last_reader[slot] < mark.position) block.steps[last_reader[slot]].last_uses.push_back(slot);
  }
}

}  // namespace

Argument argument_of(const Literal& literal) {
  using Kind = Argument::Kind;
  if (literal.is_none()) return {};
  if (literal.is_number()) return {.kind = Kind::kNumber, .number = literal.number};
  if (literal.is_text()) return {.kind = Kind::kText, .text = literal.text};
  Argument list{.kind = Kind::kList};
  for (const Literal& item : literal.items) list.items.push_back(argument_of(item));
  return list;
}

void find_last_uses(Graph& graph) {
  std::vector<int> last_reader(graph.slot_count);
  find_last_uses(graph.body, last_reader);
}

const Graph& Definition::graph(std::string_view method, bool training) const {
  const auto found = methods.find(method);
  check(found != methods.end(), "program", "there is no method '{}'", method);
  const auto& [eval, train] = found->second;
  const bool is_train = training && train;
  const Graph& chosen = is_train ? *train : eval;
  if (chosen.refusal) {
    fail(ErrorKind::kPreconditionNotMet, "program", "'{}' was not saved{}: {}", method,
         is_train ? " in train mode" : "", *chosen.refusal);
  }
  return chosen;
}

void check_tensors(const Definition& definition, std::span<const Tensor> tensors) {
  check(tensors.size() == definition.tensors.size(), {}, "the program has {} tensors, not {}",
        definition.tensors.size(), tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const StoredTensor& wanted = definition.tensors[i];
    check(tensors[i].dtype() == wanted.dtype && tensors[i].shape() == wanted.shape, {},
          "the tensor '{}' must be {} of shape {}, not {} of shape {}", wanted.names[0],
          wanted.dtype, wanted.shape, tensors[i].dtype(), tensors[i].shape());
  }
}

}  // namespace oarlock::program
