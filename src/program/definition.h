// A saved program in memory: calls by name, with nested blocks. docs/programs.md gives the format.
// parse.cc builds and checks one, run.cc interprets it, functions.cc has what its steps can call,
// and file.cc stores it beside its tensors.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock::program {

struct Function;
struct Graph;
struct Step;

struct Argument {
  enum class Kind : uint8_t { kNone, kNumber, kText, kList, kSlice, kValue, kStored };

  Kind kind = Kind::kNone;
  int index = 0;  // A value's slot in the graph's frame, or a stored tensor's place in the table.
  Scalar number = false;
  std::string text;
  std::vector<Argument> items;
};

struct Block {
  std::vector<int> parameters;  // Slots.
  std::vector<Step> steps;
  std::vector<Argument> outputs;
};

struct Step {
  static constexpr int kIgnored = -1;

  const Function* function = nullptr;
  std::vector<Argument> arguments;  // One per parameter of the function.
  std::optional<Argument> out;
  std::optional<bool> grad_enabled;
  std::vector<int> results;  // Slots, or kIgnored.
  std::vector<Block> blocks;
  std::shared_ptr<const Graph> graph;
  std::vector<int> last_uses;  // Slots that nothing after this step reads.
};

struct Input {
  static constexpr int64_t kFree = -1;

  std::string name;
  Shape shape;
  DType dtype = kFloat32;
};

struct Graph {
  std::vector<Input> inputs;
  DType default_dtype = kFloat32;
  Block body;
  int slot_count = 0;
  std::optional<std::string> refusal;  // Why it could not be saved. It is then empty.
};

struct StoredTensor {
  enum class Role : uint8_t { kParameter, kBuffer, kConstant };

  std::vector<std::string> names;  // More than one if it is shared.
  Role role = Role::kConstant;
  bool stop_gradient = true;
  Shape shape;
  DType dtype = kFloat32;
};

struct Method {
  Graph eval;
  std::optional<Graph> train;  // Absent if it is the same.
};

inline constexpr std::string_view kForward = "forward";

struct Definition {
  std::string text;
  std::vector<StoredTensor> tensors;
  std::map<std::string, Method, std::less<>> methods;  // kForward is among them.

  // Fails if there is no such method, or if this mode of it could not be saved.
  const Graph& graph(std::string_view method, bool training) const;
};

// Refuses whatever the interpreter could not follow safely.
std::shared_ptr<const Definition> parse(std::string_view source);

// Checks that `tensors` are those of the definition's table, in its order.
void check_tensors(const Definition& definition, std::span<const Tensor> tensors);

std::vector<Tensor> run(const Definition& definition, std::string_view method, bool training,
                        std::span<const Tensor> tensors, std::span<const Tensor> inputs);

}  // namespace oarlock::program
