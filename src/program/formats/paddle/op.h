// The table of Paddle's ops, and what its rules work with.
#pragma once

#include <set>
#include <span>

#include "core/check.h"
#include "program/formats/paddle/builder.h"

namespace oarlock::program::paddle_format {

// One op while it is translated. An operand or attribute that its rule does not ask for is refused,
// unless it is known not to change the result.
class Op {
 public:
  using Operands = std::map<std::string, Value, std::less<>>;

  Op(Builder& builder, const Model& model, const Operation& operation, Operands operands)
      : name(operation.name),
        builder_(builder),
        model_(model),
        operation_(operation),
        operands_(std::move(operands)) {}

  // The operand of that name, or else the attribute: which it is differs between Paddle's releases.
  Value operator[](std::string_view key);
  Value get(std::string_view key, const Value& fallback);
  // These fail unless the file fixes the value.
  bool flag(std::string_view key, bool fallback = false);
  int64_t integer(std::string_view key, int64_t fallback);
  double real(std::string_view key, double fallback);
  std::string text(std::string_view key, std::string_view fallback = {});
  std::vector<int64_t> integers(std::string_view key);
  // Fails if it is given, and has another value.
  void require(std::string_view key, const Json& supported);
  // For one that cannot change the result of this op.
  void ignore(std::string_view key) { asked_.emplace(key); }
  // Whether it was exported in train mode. As in Paddle 3, a loaded layer's mode does not count.
  bool is_training() { return !flag("is_test"); }

  bool is_paddle2() const { return model_.is_paddle2; }
  // As the file declares it.
  Type result_type(size_t i = 0) const;

  Builder& builder() const { return builder_; }
  Value call(std::string_view function, const Arguments& arguments) const {
    return builder().call(function, arguments);
  }
  // Results are given in order.
  void give(Value result) { results.push_back(std::move(result)); }
  void give(std::string_view function, const Arguments& arguments, int count = 1);
  // All results of the function are one list.
  void give_list(std::string_view function, const Arguments& arguments);
  // For a result without axes, to which Paddle gave one before 2.5.
  void give_scalar(const Value& result);

  // Fails for what the rule did not ask for.
  void check_nothing_skipped() const;

  std::string_view name;
  Values results;

 private:
  Json fixed(std::string_view key);

  Builder& builder_;
  const Model& model_;
  const Operation& operation_;
  Operands operands_;
  std::set<std::string, std::less<>> asked_;
};

// A row of the table. Lists are separated by spaces.
struct Rule {
  // NOLINTBEGIN(google-explicit-constructor): a row is written in braces.
  // `call` is our function and its arguments: names of operands or attributes, by position or as
  // "keyword=name". If it is empty, the function has the op's name and takes the operands.
  Rule(const char* ops, const char* operands, const char* call = "", int results = 1)
      : ops(ops), operands(operands), call(call), results(results) {}
  Rule(const char* ops, const char* operands, void (*body)(Op&))
      : ops(ops), operands(operands), body(body) {}
  // NOLINTEND(google-explicit-constructor)

  void operator()(Op& op) const;

  std::string_view ops;       // PIR's names. With "_" at its end, each also serves in place.
  std::string_view operands;  // Their names, in PIR's order.
  std::string_view call;
  int results = 1;
  void (*body)(Op&) = nullptr;
};

// The parts of the table, in rules/.
std::vector<Rule> array_rules();
std::vector<Rule> creation_rules();
std::vector<Rule> elementwise_rules();
std::vector<Rule> indexing_rules();
std::vector<Rule> layer_rules();
std::vector<Rule> reduction_rules();
std::vector<Rule> shape_rules();
std::vector<Rule> vision_rules();

const std::map<std::string_view, Rule>& rules();

}  // namespace oarlock::program::paddle_format
