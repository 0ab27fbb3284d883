// A program that Paddle exported, in the terms of PIR, its present IR.
//
// Reading order: this file; pir.h and pdmodel.h, which read the two formats into a Model; op.h and
// rules/, the table of ops; translator.h, which makes our JSON of it; file.h, which joins them.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock::program::paddle_format {

using Json = nlohmann::json;

// Far beyond real programs. It bounds the recursion of all that walks a Model.
inline constexpr int kDeepestRegion = 24;

// As the file declares it. Sizes may be -1, and Paddle gets some wrong, so only ranks are relied
// on.
struct Type {
  enum class Kind : uint8_t { kTensor, kList, kArray };

  Kind kind = Kind::kTensor;
  std::optional<DType> dtype;  // Absent if Oarlock lacks it.
  Shape shape;
  int count = 0;               // Of a list's tensors.
  bool has_free_rank = false;  // It comes from a squeeze of a free axis, so the rank is a guess.
};

// Paddle 2 assigns to a variable many times, and so do PIR's in-place ops.
struct Variable {
  Type type;
  int depth = 0;  // Of the region that declares it.
  bool stop_gradient = false;
};

inline constexpr int kNoVariable = -1;

struct Operation;

struct Region {
  std::vector<int> parameters;
  std::vector<Operation> operations;
  std::vector<int> yields;
};

struct Operation {
  std::string name;
  std::string spelling;  // The file's own name for it; empty if a reader added it.
  // PIR's operands go by position, which the op's rule names. Paddle 2's are named here.
  std::vector<int> operands;
  std::map<std::string, int, std::less<>> named_operands;
  Json attributes = Json::object();
  std::vector<int> results;
  std::vector<Region> regions;
};

struct NamedVariable {
  std::string name;
  int variable = kNoVariable;
};

struct Model {
  bool is_paddle2 = false;
  std::vector<Variable> variables;
  std::vector<NamedVariable> weights;  // Sorted by name, as in the .pdiparams file.
  std::vector<NamedVariable> inputs;
  std::vector<NamedVariable> outputs;
  Region body;
};

}  // namespace oarlock::program::paddle_format
