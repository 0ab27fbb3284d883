// What the binding files share: the Tensor object, errors, and readers of Python values.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "core/check.h"
#include "oarlock/tensor.h"

namespace oarlock::python {

namespace nb = nanobind;

// Tensor is a plain CPython type: nanobind would enter every instance in a hash map.
struct PyTensor {
  PyObject base;
  Tensor tensor;
  PyObject* name;
  PyObject* dict;
  PyObject* weak_references;
};
extern PyTypeObject* tensor_type;

inline bool is_tensor(PyObject* object) { return PyObject_TypeCheck(object, tensor_type) != 0; }
inline const Tensor& unwrap(PyObject* object) {
  return reinterpret_cast<PyTensor*>(object)->tensor;
}
// A new reference; None for an undefined tensor.
PyObject* wrap(Tensor tensor, PyTypeObject* type = tensor_type);

// What the Python half of the package supplies at import.
struct PackageHooks {
  PyObject* size_type = nullptr;
  PyObject* as_tensor = nullptr;   // (array or list) -> Tensor
  PyObject* dtype_name = nullptr;  // (anything that NumPy takes as a dtype) -> str
  PyObject* place_id = nullptr;    // (device, pin_memory) -> int
};
extern PackageHooks hooks;

// Turns the exception in flight into the Python error.
void raise_in_python() noexcept;

// Runs the body of a slot, which returns `failure` if it throws.
template <class Result = PyObject*, class Body>
Result guarded(const Body& body, Result failure = nullptr) noexcept {
  try {
    return body();
  } catch (...) {
    raise_in_python();
    return failure;
  }
}

// Throws the pending Python error if `result` is null.
inline PyObject* checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return result;
}

// A NumPy array or scalar.
bool is_numpy(PyObject* object);
int numpy_rank(PyObject* object);

// These give nothing for an object of another type.
std::optional<int64_t> read_integer(PyObject* object);
std::optional<Scalar> read_number(PyObject* object);
std::optional<Dims> read_integers(PyObject* object);
std::optional<DType> read_dtype(PyObject* object);
// A tensor, a number or a NumPy array. `converted` keeps the last one's tensor alive.
std::optional<Operand> read_operand(PyObject* object, Tensor& converted);
Tensor tensor_from_data(PyObject* array_or_list);

// UTF-8, with escapes for what has none.
std::string text_of(nb::handle string);
// A string, bytes or a path-like object, as the system spells it.
std::string path_of(nb::handle path);

PyObject* number_object(const Scalar& value);
nb::handle dtype_object(DType dtype);

PyObject* get_subscript(PyObject* self, PyObject* key) noexcept;
int set_subscript(PyObject* self, PyObject* key, PyObject* value) noexcept;
PyObject* numpy_method(PyObject* self, PyObject* no_arguments);

}  // namespace oarlock::python
