#include "bindings/support/quote.h"

namespace oarlock::python {
namespace {

constexpr int kLongestQuote = 80;

// Printing a large tensor, or lists that share their items, could take hours.
bool is_quotable(PyObject* object, int& budget) {
  if (--budget < 0 || is_tensor(object) || PyDict_Check(object)) return false;
  if (!PyList_Check(object) && !PyTuple_Check(object)) return true;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
    if (!is_quotable(PySequence_Fast_GET_ITEM(object, i), budget)) return false;
  }
  return true;
}

}  // namespace

std::string quote(PyObject* object) {
  if (is_tensor(object)) {
    return fmt::format("a Tensor of shape {} and dtype {}", unwrap(object).shape(),
                       unwrap(object).dtype());
  }
  if (int budget = kLongestQuote; is_quotable(object, budget)) {
    std::string text = nb::repr(object).c_str();
    if (text.size() <= kLongestQuote) return text;
  }
  return Py_TYPE(object)->tp_name;
}

}  // namespace oarlock::python
