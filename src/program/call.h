// One step as it runs: a function reads its arguments from a Call, and gives its results to it.
#pragma once

#include <map>

#include "op/function_def.h"
#include "program/interpreter.h"

namespace oarlock::program {

// Converts arguments as the Python binding does: a tensor may stand for the numbers that it holds.
class Call final : public ForeignCall {
 public:
  Call(const Step& step, Frame& frame) : step(step), frame(frame) {}

  template <class T>
  decltype(auto) read(int i) {
    return static_cast<ForeignCall&>(*this).get(i, std::type_identity<T>{});
  }
  std::vector<Index> read_subscript(int i) const;
  // A list of tensors, in which None reads as an undefined tensor.
  std::vector<Tensor> read_optional_tensors(int i) const;
  // Copies the operands that share memory with `target`, which the step is about to overwrite:
  // the function may save them for the backward pass.
  void copy_operands_in(const Tensor& target);

  bool is_none(int i) override;
  const Tensor& get(int i, std::type_identity<Tensor> /*type*/) override;
  std::vector<Tensor> get(int i, std::type_identity<std::vector<Tensor>> /*type*/) override;
  Operand get(int i, std::type_identity<Operand> /*type*/) override;
  Scalar get(int i, std::type_identity<Scalar> /*type*/) override;
  int64_t get(int i, std::type_identity<int64_t> /*type*/) override;
  double get(int i, std::type_identity<double> /*type*/) override;
  bool get(int i, std::type_identity<bool> /*type*/) override;
  std::string_view get(int i, std::type_identity<std::string_view> /*type*/) override;
  DType get(int i, std::type_identity<DType> /*type*/) override;
  Dims get(int i, std::type_identity<Dims> /*type*/) override;
  IntOrList get(int i, std::type_identity<IntOrList> /*type*/) override;
  Literal get(int i, std::type_identity<Literal> /*type*/) override;
  [[noreturn]] void refuse(int i, const char* wanted) const override;

  void give(Tensor result) override { results.emplace_back(std::move(result)); }
  void give(std::vector<Tensor> tensors) override;

  const Step& step;
  Frame& frame;
  std::vector<Value> results;

 private:
  const Tensor* operand(int i) const;
  Scalar number(const Argument& argument, int i) const;
  int64_t integer(const Argument& argument, int i) const;
  Index index(const Argument& entry, int i) const;
  Literal literal(const Argument& argument, int i, LiteralBudget& budget) const;

  const Tensor absent_;
  std::map<int, Tensor> copies_;
};

}  // namespace oarlock::program
