// The intermediate representation of saved programs: calls to public functions, with free shapes.
//
// A Definition has a table of stored tensors, and a Graph for each method and mode. A Graph's body
// is a Block, which is a list of Steps; a Step calls a Function, and control flow has nested
// Blocks. Values are in SSA form: each has a slot in its graph, and is made once, before its uses,
// in the block that uses it or one around that. The interpreter trusts this, so readers must check
// it.
//
// Reading order: this file, interpreter.h, call.h, functions.h. A folder of formats/ translates one
// file format to a Definition; formats/load.h chooses among them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oarlock/tensor.h"
#include "op/literal.h"

namespace oarlock::program {

struct CompiledRuns;
std::shared_ptr<CompiledRuns> make_compiled_runs();
struct Function;
struct Graph;
struct Step;

struct Argument {
  enum class Kind : uint8_t { kNone, kNumber, kText, kList, kSlice, kValue, kStored };

  Kind kind = Kind::kNone;
  int index = 0;  // kValue: a slot. kStored: a position in Definition::tensors.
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
  std::vector<Argument> arguments;   // One per parameter of the function.
  std::optional<Argument> out;       // The tensor that the result is written to.
  std::optional<bool> grad_enabled;  // If absent, the step follows its caller's mode.
  std::vector<int> results;          // Slots, or kIgnored.
  std::vector<Block> blocks;
  std::shared_ptr<const Graph> graph;  // For control.graph, which runs a nested program.
  std::vector<int> last_uses;          // Slots to free after this step. Set by find_last_uses.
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
  bool differentiates = false;         // It takes a gradient itself.
  bool needs_recording = false;        // And leaves it to the caller to record the ops for that.
  std::optional<std::string> refusal;  // If set, the graph is empty: why it could not be saved.
};

struct StoredTensor {
  enum class Role : uint8_t { kParameter, kBuffer, kConstant };

  std::vector<std::string> names;  // Keys of the state dict; several if layers share it.
  Role role = Role::kConstant;
  bool stop_gradient = true;
  Shape shape;
  DType dtype = kFloat32;
};

struct Method {
  Graph eval;
  std::optional<Graph> train;  // Absent if it equals `eval`.
};

inline constexpr std::string_view kForward = "forward";

struct Definition {
  // The program as .oarlock JSON, which saving writes back. It also has what only Python reads:
  // the nesting of the outputs, and the parameters' options for optimizers.
  std::string text;
  std::vector<StoredTensor> tensors;
  std::map<std::string, Method, std::less<>> methods;             // kForward is among them.
  std::shared_ptr<CompiledRuns> compiled = make_compiled_runs();  // The interpreter's cache.

  // Fails if there is no such method, or if this mode of it could not be saved.
  const Graph& graph(std::string_view method, bool training) const;
};

// What a file holds.
struct Contents {
  std::shared_ptr<const Definition> definition;
  std::vector<Tensor> tensors;            // In the order of the definition's table.
  std::vector<std::string> tensor_names;  // Paddle's, for the first tensors, if the file has them.
  std::vector<std::string> output_names;
};

Argument argument_of(const Literal& literal);

// Liveness analysis. Call it after building or changing a graph.
void find_last_uses(Graph& graph);

// Checks that `tensors` are those of the definition's table, in its order.
void check_tensors(const Definition& definition, std::span<const Tensor> tensors);

}  // namespace oarlock::program
