#include "bindings/functions/python_call.h"

#include "bindings/support/quote.h"

namespace oarlock::python {

std::optional<Literal> read_literal(PyObject* object, LiteralBudget& budget, int depth) {
  using Kind = Literal::Kind;
  if (object == Py_None) return Literal{};
  if (PyUnicode_Check(object)) return Literal{.kind = Kind::kText, .text = text_of(object)};
  if (!PyList_Check(object) && !PyTuple_Check(object) && !PyRange_Check(object)) {
    if (!PyLong_CheckExact(object) && is_tensor(object)) return budget.read(unwrap(object));
    if (const std::optional<Scalar> number = read_number(object)) {
      return Literal{.kind = Kind::kNumber, .number = *number};
    }
    const bool is_ordered = PySequence_Check(object) != 0 || PyIter_Check(object) != 0;
    if (!is_ordered || PyBytes_Check(object) || (is_numpy(object) && numpy_rank(object) == 0)) {
      return std::nullopt;
    }
  }
  budget.check_depth(depth);
  Literal list{.kind = Kind::kList};
  for (const nb::handle item : nb::handle(object)) {
    budget.spend(1);
    std::optional<Literal> value = read_literal(item.ptr(), budget, depth + 1);
    if (!value) return std::nullopt;
    list.items.push_back(std::move(*value));
  }
  return list;
}

bool PythonCall::is_none(int i) {
  return object(i) == Py_None && signature_.defaults[passed_[i]] == Py_None;
}

const Tensor& PythonCall::get(int i, std::type_identity<Tensor> /*type*/) {
  if (is_tensor(object(i))) return unwrap(object(i));
  if (!is_none(i)) refuse(i, "a Tensor");
  return absent_;
}

std::vector<Tensor> PythonCall::get(int i, std::type_identity<std::vector<Tensor>> /*type*/) {
  std::vector<Tensor> tensors;
  if (is_none(i)) return tensors;
  if (!PyList_Check(object(i)) && !PyTuple_Check(object(i))) refuse(i, "a list of Tensors");
  tensors.reserve(PySequence_Fast_GET_SIZE(object(i)));
  for (Py_ssize_t k = 0; k < PySequence_Fast_GET_SIZE(object(i)); ++k) {
    PyObject* item = PySequence_Fast_GET_ITEM(object(i), k);
    if (!is_tensor(item)) {
      fail(ErrorKind::kInvalidType, {}, "entry {} of '{}' must be a Tensor, not {}", k, name(i),
           Py_TYPE(item)->tp_name);
    }
    tensors.push_back(unwrap(item));
  }
  return tensors;
}

Operand PythonCall::get(int i, std::type_identity<Operand> /*type*/) {
  if (PyLong_CheckExact(object(i))) return *read_number(object(i));
  if (is_tensor(object(i))) return unwrap(object(i));
  converted_.push_back({});
  return required(read_operand(object(i), converted_.back()), i, "a Tensor or a number");
}

Scalar PythonCall::get(int i, std::type_identity<Scalar> /*type*/) {
  return required(read_number(object(i)), i, "a number");
}

int64_t PythonCall::get(int i, std::type_identity<int64_t> /*type*/) {
  return required(read_integer(object(i)), i, "an integer");
}

double PythonCall::get(int i, std::type_identity<double> /*type*/) {
  const Scalar number = required(read_number(object(i)), i, "a real number");
  if (is_complex(number.dtype())) refuse(i, "a real number");
  return number.to_double();
}

bool PythonCall::get(int i, std::type_identity<bool> /*type*/) {
  const Scalar number = required(read_number(object(i)), i, "a bool");
  if (is_inexact(number.dtype())) refuse(i, "a bool");
  return number.to_int() != 0;
}

std::string_view PythonCall::get(int i, std::type_identity<std::string_view> /*type*/) {
  if (!PyUnicode_Check(object(i))) refuse(i, "a string");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object(i), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

DType PythonCall::get(int i, std::type_identity<DType> /*type*/) {
  return required(read_dtype(object(i)), i, "a dtype");
}

Dims PythonCall::get(int i, std::type_identity<Dims> /*type*/) {
  if (is_none(i)) return {};
  return required(read_integers(object(i)), i, "an integer or a list of integers");
}

IntOrList PythonCall::get(int i, std::type_identity<IntOrList> /*type*/) {
  Dims values = get(i, std::type_identity<Dims>{});
  return {values.size() != 1 || !read_integer(object(i)), std::move(values)};
}

Literal PythonCall::get(int i, std::type_identity<Literal> /*type*/) {
  LiteralBudget budget(name(i));
  return required(read_literal(object(i), budget), i, "a number, a string or a list");
}

void PythonCall::refuse(int i, const char* wanted) const {
  fail(ErrorKind::kInvalidType, {}, "'{}' must be {}, not {}", name(i), wanted, quote(object(i)));
}

void PythonCall::give(std::vector<Tensor> tensors) {
  results = nb::steal(checked(PyList_New(static_cast<Py_ssize_t>(tensors.size()))));
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(results.ptr()); ++i) {
    PyList_SET_ITEM(results.ptr(), i, checked(wrap(std::move(tensors[i]))));
  }
}

}  // namespace oarlock::python
