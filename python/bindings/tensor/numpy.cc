// Copies between tensors and NumPy arrays or plain Python data.
#include <algorithm>
#include <array>
#include <bit>

#include "bindings/support/casters.h"
#include "core/tensor_impl.h"
#include "dispatch/execute.h"
#include "dispatch/host_read.h"
#include "oarlock/ops/operators.h"
#include "oarlock/row_sparse.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace oarlock::python {
namespace {

// By dtype. NumPy has no bfloat16, so Paddle carries its bits as uint16.
constexpr auto kNumpyTypes = [] {
  std::array<int, kDTypeCount> types = {};
  const auto set = [&](DType dtype, int type) { types[static_cast<int>(dtype)] = type; };
  set(kBool, NPY_BOOL);
  set(kUInt8, NPY_UINT8);
  set(kInt8, NPY_INT8);
  set(kInt16, NPY_INT16);
  set(kInt32, NPY_INT32);
  set(kInt64, NPY_INT64);
  set(kFloat16, NPY_FLOAT16);
  set(kBFloat16, NPY_UINT16);
  set(kFloat32, NPY_FLOAT32);
  set(kFloat64, NPY_FLOAT64);
  set(kComplex64, NPY_COMPLEX64);
  set(kComplex128, NPY_COMPLEX128);
  return types;
}();

// Imports NumPy on first use, so that the build can load the module without it, to write stubs.
void load_numpy() {
  if (PyArray_API == nullptr && _import_array() < 0) throw nb::python_error();
}

Tensor view_of(void* data, const Geometry& geometry, DType dtype) {
  Tensor view = make_meta(geometry, dtype);
  view.impl().storage = foreign_storage(
      data, 0, [](void* /*context*/) {}, nullptr);
  return view;
}

// Undefined if NumPy must convert the array first.
Tensor copy_array(PyArrayObject* array, std::optional<DType> dtype) {
  const int type = PyArray_TYPE(array) == NPY_LONGLONG ? NPY_INT64 : PyArray_TYPE(array);
  const auto* found = std::ranges::find(kNumpyTypes, type);
  if (found == kNumpyTypes.end() || !PyArray_ISBEHAVED_RO(array)) return {};
  const auto stored = static_cast<DType>(found - kNumpyTypes.begin());
  const DType wanted = dtype.value_or(stored);
  if (stored == kBFloat16 && wanted != stored) return {};  // uint16 as numbers, not as bits.
  Geometry geometry;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_STRIDE(array, axis) % item_size(stored) != 0 && !PyArray_IS_C_CONTIGUOUS(array))
      return {};
    geometry.shape.push_back(PyArray_DIM(array, axis));
    geometry.strides.push_back(PyArray_STRIDE(array, axis) / item_size(stored));
  }
  void* data = PyArray_DATA(array);
  if (stored == kBool) {  // Images store true as 255. Bools must be 0 or 1, also in files.
    const Tensor truth = contiguous_copy(view_of(data, geometry, kUInt8), kBool);
    return wanted == kBool ? truth : contiguous_copy(truth, wanted);
  }
  return contiguous_copy(view_of(data, geometry, stored), wanted);
}

// Python's own floats and integers, alone or in rectangular lists.
class PlainNumbers {
 public:
  // Undefined for any other data.
  Tensor copy(PyObject* data, std::optional<DType> dtype) {
    int64_t count = 1;
    for (PyObject* part = data; is_list(part); part = PySequence_Fast_GET_ITEM(part, 0)) {
      if (PySequence_Fast_GET_SIZE(part) == 0 || shape_.size() == kMaxRank) return {};
      shape_.push_back(PySequence_Fast_GET_SIZE(part));
      count *= PySequence_Fast_GET_SIZE(part);
      if (count > kMostNumbers) return {};
    }
    cells_.reserve(count);
    if (!read(data, 0)) return {};
    const Geometry geometry{shape_, contiguous_strides(shape_)};
    return has_float_
               ? contiguous_copy(view_of(cells_.data(), geometry, kFloat64),
                                 dtype.value_or(get_default_dtype()))
               : contiguous_copy(view_of(cells_.data(), geometry, kInt64), dtype.value_or(kInt64));
  }

 private:
  // Lists that share items can stand for more numbers than this. Python's to_tensor handles those.
  static constexpr int64_t kMostNumbers = 1 << 27;

  static int64_t float_cell(double value) { return std::bit_cast<int64_t>(value); }

  static bool is_list(PyObject* object) {
    return PyList_CheckExact(object) || PyTuple_CheckExact(object);
  }

  bool read(PyObject* part, int depth) {
    if (depth == shape_.size()) return read_number(part);
    if (!is_list(part) || PySequence_Fast_GET_SIZE(part) != shape_[depth]) return false;
    for (int64_t i = 0; i < shape_[depth]; ++i) {
      if (!read(PySequence_Fast_GET_ITEM(part, i), depth + 1)) return false;
    }
    return true;
  }

  bool read_number(PyObject* number) {
    if (PyFloat_CheckExact(number)) {
      if (!std::exchange(has_float_, true)) {
        for (int64_t& cell : cells_) cell = float_cell(static_cast<double>(cell));
      }
      cells_.push_back(float_cell(PyFloat_AS_DOUBLE(number)));
      return true;
    }
    if (!PyLong_CheckExact(number)) return false;
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    cells_.push_back(has_float_ ? float_cell(static_cast<double>(value)) : value);
    return overflow == 0;
  }

  Shape shape_;
  SmallVector<int64_t, 32> cells_;  // Integers, or from the first float on, the bits of doubles.
  bool has_float_ = false;
};

nb::object copy_from_data(nb::handle data, nb::handle dtype_or_none) {
  load_numpy();
  const bool is_given = !dtype_or_none.is_none();
  const std::optional<DType> dtype = is_given ? read_dtype(dtype_or_none.ptr()) : std::nullopt;
  if (is_given && !dtype) return nb::none();
  Tensor copy = PyArray_CheckExact(data.ptr())
                    ? copy_array(reinterpret_cast<PyArrayObject*>(data.ptr()), dtype)
                    : PlainNumbers().copy(data.ptr(), dtype);
  if (!copy.defined()) return nb::none();
  const nb::object tensor = nb::steal(checked(wrap(std::move(copy))));
  return is_exporting() ? nb::steal(call_exporter("constant", tensor)) : tensor;
}

}  // namespace

PyObject* numpy_method(PyObject* self, PyObject* /*no_arguments*/) {
  return guarded([&] {
    refuse_if_exporting("reads a tensor's value");
    refuse_read_in_capture(unwrap(self), "numpy");
    load_numpy();
    const Tensor x = unwrap(self).is_selected_rows() ? values_of(unwrap(self)) : unwrap(self);
    nb::object array = nb::steal(checked(
        PyArray_SimpleNew(x.ndim(), x.shape().data(), kNumpyTypes[static_cast<int>(x.dtype())])));
    x.copy_to_host(PyArray_DATA(reinterpret_cast<PyArrayObject*>(array.ptr())), x.dtype());
    return array.release().ptr();
  });
}

void bind_numpy(nb::module_& module) {
  module.def("copy_from_data", copy_from_data, nb::arg().none(), nb::arg().none(),
             nb::sig("def copy_from_data(data: Any, dtype: DTypeLike | None, /) -> Tensor | None"));
}

}  // namespace oarlock::python
