// Tensor.__getitem__ and __setitem__.
#include "bindings/tensor/subscript.h"

#include <algorithm>

#include "bindings/program/exporter.h"
#include "bindings/support/quote.h"
#include "core/device.h"
#include "dispatch/apply.h"
#include "dispatch/host_read.h"
#include "dispatch/logical_layout.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/operators.h"

namespace oarlock::python {
namespace {

// A slice bound beyond 64 bits is clamped, as Python clamps bounds to the length.
std::optional<int64_t> read_bound(PyObject* bound) {
  if (bound == Py_None) return std::nullopt;
  if (!PyLong_CheckExact(bound) && is_tensor(bound)) {  // It may have axes, unlike an index.
    const Tensor& x = unwrap(bound);
    check_type(is_integer(x.dtype()) && x.numel() == 1, "index",
               "a slice's bound is an integer, not {}", quote(bound));
    return read_scalar(x).to_int();
  }
  const Py_ssize_t value = PyNumber_AsSsize_t(bound, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

// A 0-d integer gives a view, as a plain one does, so that `x[i][j] = v` reaches x.
Index index_of(const Tensor& tensor) {
  const bool is_read = tensor.ndim() == 0 && is_integer(tensor.dtype()) && !is_stand_in(tensor);
  return is_read ? Index(read_scalar(tensor).to_int()) : Index(tensor);
}

// Under vmap such an integer differs between the samples, so it can only give a copy.
bool is_batched_integer(const Index& index) {
  return index.tensor.defined() && index.tensor.ndim() == 0 && is_integer(index.tensor.dtype());
}

Index read_index(PyObject* entry) {
  if (PySlice_Check(entry)) {
    const auto* slice = reinterpret_cast<PySliceObject*>(entry);
    return Slice(read_bound(slice->start), read_bound(slice->stop),
                 read_bound(slice->step).value_or(1));
  }
  if (entry == Py_None) return kNewAxis;
  if (entry == Py_Ellipsis) return kEllipsis;
  if (is_tensor(entry)) return index_of(unwrap(entry));
  if (!PyLong_Check(entry) && PySequence_Check(entry) != 0 && !PyUnicode_Check(entry)) {
    return index_of(tensor_from_data(entry));
  }
  const std::optional<Scalar> number = read_number(entry);
  if (!number || is_inexact(number->dtype())) {
    fail(ErrorKind::kOutOfRange, "index", "{} is not an integer, slice, tensor, list, None or ...",
         quote(entry));
  }
  if (number->dtype() == kBool) return full({}, *number);
  return number->to_int();
}

}  // namespace

Indices read_indices(PyObject* key) {
  Indices indices;
  if (!PyTuple_Check(key)) {
    indices.push_back(read_index(key));
    return indices;
  }
  for (const nb::handle entry : nb::borrow<nb::tuple>(key))
    indices.push_back(read_index(entry.ptr()));
  return indices;
}

PyObject* get_subscript(PyObject* self, PyObject* key) noexcept {
  return guarded([&] {
    if (is_exporting()) return call_exporter("get_item", self, key);
    const Indices indices = read_indices(key);
    const PlaceScope constants(unwrap(self).place());
    Tensor picked = get_item(unwrap(self), {indices.begin(), indices.end()});
    if (is_transformed() && std::ranges::any_of(indices, is_batched_integer)) {
      picked = picked.clone();
      refuse_writes(picked, "a batched index gives a copy, which a write would not leave");
    }
    return wrap(std::move(picked));
  });
}

int set_subscript(PyObject* self, PyObject* key, PyObject* value) noexcept {
  const auto assign = [&] {
    check_type(value != nullptr, "index", "a tensor's elements cannot be deleted");
    if (is_exporting()) {
      Py_DECREF(call_exporter("set_item", self, key, value));
      return 0;
    }
    const Indices indices = read_indices(key);
    const PlaceScope constants(unwrap(self).place());
    Tensor converted;
    std::optional<Operand> operand = read_operand(value, converted);
    if (!operand) {
      const nb::object tensor =
          nb::handle(hooks.as_tensor)(nb::handle(value), dtype_object(unwrap(self).dtype()));
      converted = unwrap(tensor.ptr());
      operand = Operand(converted);
    }
    set_item(unwrap(self), {indices.begin(), indices.end()}, *operand);
    return 0;
  };
  return guarded<int>(assign, -1);
}

}  // namespace oarlock::python
