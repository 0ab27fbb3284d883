// Converts bound Python arguments to the types that a row's C++ function takes.
#pragma once

#include "bindings/functions/signature.h"

namespace oarlock::python {

// Nothing if some part of `object` is no plain data.
std::optional<Literal> read_literal(PyObject* object, LiteralBudget& budget, int depth = 0);

class PythonCall final : public ForeignCall {
 public:
  PythonCall(const Signature& signature, const Arguments& arguments)
      : signature_(signature), passed_(signature.schema.passed.data()), arguments_(arguments) {}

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

  void give(Tensor tensor) override { result = std::move(tensor); }
  void give(std::vector<Tensor> tensors) override;

  Tensor result;
  nb::object results;  // A list, if the function gave one.

 private:
  PyObject* object(int i) const { return arguments_[passed_[i]]; }
  std::string_view name(int i) const { return signature_.schema.parameters[passed_[i]].name; }
  template <class T>
  T required(std::optional<T> value, int i, const char* wanted) const {
    if (!value) refuse(i, wanted);
    return std::move(*value);
  }

  const Signature& signature_;
  const int* passed_;
  const Arguments& arguments_;
  const Tensor absent_;
  // The tensors made of arrays. Operands point into it, so it must never reallocate.
  SmallVector<Tensor, Schema::kMaxParameters> converted_;
};

}  // namespace oarlock::python
