// Paddle also takes a few functions with PyTorch's arguments, and tells the two forms apart by an
// argument's type or keyword. Each second form is an internal row of the table of exports.
#pragma once

#include <string_view>

#include "bindings/interop.h"

namespace oarlock::python {

struct SecondForm {
  std::string_view function;
  const char* row;
  // A call is in this form if the argument at `position` passes the test, or `keyword` is given.
  Py_ssize_t position;
  bool (*is_telltale)(PyObject*);
  const char* keyword = nullptr;

  bool matches(PyObject* const* args, Py_ssize_t count, PyObject* keywords) const {
    if (count > position && is_telltale(args[position])) return true;
    if (keyword == nullptr || keywords == nullptr) return false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(keywords); ++i) {
      if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, i), keyword) == 0)
        return true;
    }
    return false;
  }
};

inline bool is_plain_integer(PyObject* object) {
  return !is_tensor(object) && read_integer(object).has_value();
}

inline constexpr SecondForm kSecondForms[] = {
    {"gather", "gather_along_dim", 1, is_plain_integer, "dim"},
    {"index_select", "index_select_along_dim", 1, is_plain_integer},
    {"sum", "sum_with_keepdim_first", 2,
     [](PyObject* object) { return PyBool_Check(object) != 0; }},
    {"transpose", "transpose_two_dims", 2, is_plain_integer, "dim1"},
};

}  // namespace oarlock::python
