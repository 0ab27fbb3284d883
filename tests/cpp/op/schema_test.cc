#include "op/schema.h"

#include <gtest/gtest.h>

#include "oarlock/error.h"

namespace oarlock {
namespace {

using Tensors = std::vector<Tensor>;

Tensor unary(const Tensor& x) { return x; }
Tensor with_axis(const Tensor& x, int64_t /*axis*/) { return x; }
Tensors pair(const Tensor& x, const Dims& /*axes*/, double /*p*/, std::string_view /*mode*/) {
  return {x, x};
}

// Gives every getter that reads plain data the same literal.
class LiteralCall final : public ForeignCall {
 public:
  explicit LiteralCall(const char* text)
      : value_(*parse_parameters("f", std::string("x=") + text)[0].default_value) {}

  std::vector<double> floats() {
    return ForeignCall::get(0, std::type_identity<std::vector<double>>{});
  }

  bool is_none(int /*i*/) override { return value_.is_none(); }
  Literal get(int /*i*/, std::type_identity<Literal> /*type*/) override { return value_; }
  [[noreturn]] void refuse(int /*i*/, const char* wanted) const override {
    throw std::invalid_argument(wanted);
  }

#define REFUSE(Result, Type) \
  Result get(int i, std::type_identity<Type> /*type*/) override { refuse(i, #Type); }
  REFUSE(const Tensor&, Tensor)
  REFUSE(Tensors, Tensors)
  REFUSE(Operand, Operand)
  REFUSE(Scalar, Scalar)
  REFUSE(int64_t, int64_t)
  REFUSE(double, double)
  REFUSE(bool, bool)
  REFUSE(std::string_view, std::string_view)
  REFUSE(DType, DType)
  REFUSE(Dims, Dims)
  REFUSE(IntOrList, IntOrList)
#undef REFUSE
  void give(Tensor /*result*/) override {}
  void give(Tensors /*results*/) override {}

 private:
  Literal value_;
};

std::string error_of(const FunctionDef& row, std::string_view module = "tensor.math") {
  try {
    parse_schema(row, module);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Schema, HasEveryPartOfARow) {
  const Schema schema = parse_schema(
      {"sparse.pair",
       &pair,
       "x|input|A, axes=[0, -1], name=None, *, p: no_grad=1e-05, mode='a, b' -> Pair(low, high)",
       kFunction,
       "",
       {.also = "twin, linalg.pair, .pair"}},
      "sparse.binary");
  using Names = std::vector<std::string_view>;
  EXPECT_EQ(schema.short_name(), "pair");
  EXPECT_EQ(schema.passed, (std::vector<int>{0, 1, 3, 4}));
  EXPECT_EQ(schema.parameters[0].aliases, (Names{"input", "A"}));
  EXPECT_FALSE(schema.parameters[0].default_value);
  EXPECT_EQ(schema.parameters[1].type, ValueType::kInts);
  EXPECT_EQ(to_string(*schema.parameters[1].default_value), "[0, -1]");
  EXPECT_EQ(schema.parameters[2].role, Role::kName);
  EXPECT_FALSE(schema.parameters[2].keyword_only);
  EXPECT_TRUE(schema.parameters[3].keyword_only && schema.parameters[4].keyword_only);
  EXPECT_EQ(schema.parameters[3].reading, Reading::kNoGrad);
  EXPECT_EQ(schema.parameters[3].default_value->number.to_double(), 1e-05);
  EXPECT_EQ(schema.parameters[4].default_value->text, "a, b");
  EXPECT_EQ(schema.find("A"), 0);
  EXPECT_EQ(schema.find("y"), -1);
  EXPECT_EQ(schema.result_tuple, "Pair");
  EXPECT_EQ(schema.result_names, (Names{"low", "high"}));
  EXPECT_EQ(schema.other_names, (Names{"twin", "linalg.pair", ".pair"}));
}

TEST(Schema, AFaultyRowIsAnErrorThatNamesIt) {
  const std::pair<FunctionDef, const char*> cases[] = {
      {{"f", &unary, "x,name=None", kInternal, ""}, "expected ', ' or the end at column 2"},
      {{"f", &unary, "x, ", kInternal, ""}, "expected a name at column 4"},
      {{"f", &unary, "x, *", kInternal, ""}, "expected a name"},
      {{"f", &unary, "x: lenient", kInternal, ""}, "no reading 'lenient'"},
      {{"f", &unary, "x, y", kInternal, ""}, "passes 2 arguments, and the C++ function takes 1"},
      {{"f", &unary, "x, name", kInternal, ""}, "'name' needs a default"},
      {{"f", &unary, "*x", kInternal, ""}, "must be a list of tensors"},
      {{"f", &unary, "x -> Pair(a, b)", kInternal, ""}, "only a list of tensors can have names"},
      {{"f", &unary, "x", kSpread, ""}, "needs a list of integers"},
      {{"f", &unary, "x", kInternal, "", {.also = "a b"}}, "expected ', ' or the end"},
      {{"f", &unary, "x", kInternal, "", {.overload_of = "g"}}, "an overload is selected by"},
      {{"f", &with_axis, "x, axis=last", kInternal, ""}, "expected a default"},
      {{"f", &with_axis, "x, axis='last", kInternal, ""}, "a closing quote"},
      {{"f", &with_axis, "x, axis=[1", kInternal, ""}, "expected ', ' or ']'"},
      {{"f", &with_axis, "x, axis=None", kInternal, ""}, "the default of 'axis' does not fit"},
      {{"f", &with_axis, "x, axis=0.5", kInternal, ""}, "the default of 'axis' does not fit"},
      {{"f", &with_axis, "x=None, axis", kInternal, ""}, "'axis' needs a default"},
      {{"f", &with_axis, "x|dim, axis|dim", kInternal, ""}, "have the same keyword"},
      {{"f", &pair, "x, axes, p, mode", kInPlace, ""}, "an in-place form"},
      {{"f", +[](int64_t /*n*/) {}, "n", kMethod, ""}, "a method takes a tensor first"},
  };
  for (const auto& [row, wanted] : cases) {
    const std::string message = error_of(row);
    EXPECT_NE(message.find("f: "), std::string::npos) << message;
    EXPECT_NE(message.find(wanted), std::string::npos) << row.signature << " gave " << message;
  }
  EXPECT_NE(error_of({"f", &unary, "x", kFunction, ""}, "").find("needs a module"),
            std::string::npos);
}

TEST(Schema, IsFoundByName) {
  ASSERT_NE(find_schema("add"), nullptr);
  EXPECT_EQ(find_schema("add")->module, "tensor.math");
  EXPECT_EQ(find_schema("ad"), nullptr);
}

TEST(Schema, AListOfFloatsMayBeOneNumber) {
  EXPECT_EQ(LiteralCall("[0.5, 2]").floats(), (std::vector<double>{0.5, 2}));
  EXPECT_EQ(LiteralCall("1.5").floats(), std::vector<double>{1.5});
  EXPECT_TRUE(LiteralCall("None").floats().empty());
  EXPECT_THROW(LiteralCall("[[1]]").floats(), std::invalid_argument);
  EXPECT_THROW(LiteralCall("'half'").floats(), std::invalid_argument);
}

}  // namespace
}  // namespace oarlock
