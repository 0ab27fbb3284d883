// Numbers, lists of integers and dtypes, between Python and C++.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>

#include "bindings/support/quote.h"
#include "dispatch/host_read.h"

namespace oarlock::python {

PackageHooks hooks;

namespace {

struct PyDType {
  DType dtype;
};
std::array<PyObject*, kDTypeCount> dtype_objects;

int64_t checked_int64(PyObject* integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  if (overflow != 0) {
    fail(ErrorKind::kInvalidArgument, {}, "{} does not fit 64 bits", nb::repr(integer).c_str());
  }
  return value;
}

// Having __array__ is not enough: other such objects may have operators and gradients of their own.
bool is_pandas(PyObject* object) {
  return nb::hasattr(nb::handle(object).type(), "__pandas_priority__");
}

// The Python value of a NumPy scalar or array.
nb::object plain_value(PyObject* numpy_object) { return nb::handle(numpy_object).attr("tolist")(); }

// A range or a broadcast view can stand for more integers than fit in memory.
void check_listable(int64_t count) {
  constexpr int64_t kMostIntegers = 1 << 26;
  check(count <= kMostIntegers, {}, "a list of {} integers is longer than the limit of {}", count,
        kMostIntegers);
}

std::optional<Scalar> read_plain_number(PyObject* object) {
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object)) return checked_int64(object);
  if (PyComplex_Check(object)) {
    return std::complex<double>(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  }
  return std::nullopt;
}

}  // namespace

bool is_numpy(PyObject* object) {
  return !PyType_Check(object) && PyObject_HasAttrString(object, "__array_interface__") != 0;
}

int numpy_rank(PyObject* object) { return nb::cast<int>(nb::getattr(object, "ndim", nb::int_(0))); }

std::optional<Scalar> read_number(PyObject* object) {
  if (std::optional<Scalar> number = read_plain_number(object)) return number;
  if (is_tensor(object)) return read_scalar(unwrap(object));
  // Checks the size before tolist(), which could exhaust memory on a broadcast view.
  if (!is_numpy(object) || !nb::getattr(object, "size", nb::none()).equal(nb::int_(1)))
    return std::nullopt;
  return read_plain_number(plain_value(object).ptr());
}

std::optional<int64_t> read_integer(PyObject* object) {
  if (PyLong_Check(object)) return checked_int64(object);
  if (object == Py_None || PyUnicode_Check(object)) return std::nullopt;
  if (is_tensor(object) && unwrap(object).numel() != 1) return std::nullopt;
  const std::optional<Scalar> number = read_number(object);
  if (number && number->dtype() == kInt64) return number->to_int();
  return std::nullopt;
}

std::optional<Dims> read_integers(PyObject* object) {
  if (PyList_Check(object) || PyTuple_Check(object)) {
    Dims values;
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
      const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(object, i));
      const std::optional<int64_t> value = read_integer(item.ptr());
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    return values;
  }
  if (PyLong_Check(object)) return Dims{checked_int64(object)};
  if (PyRange_Check(object)) {
    check_listable(static_cast<int64_t>(nb::len(object)));
    return read_integers(nb::steal(checked(PySequence_List(object))).ptr());
  }
  if (!is_tensor(object) && !is_numpy(object)) return std::nullopt;
  if (is_tensor(object) && unwrap(object).ndim() > 1 && unwrap(object).numel() == 1) {
    const std::optional<int64_t> value = read_integer(object);
    return value ? std::optional(Dims{*value}) : std::nullopt;
  }
  const int rank = is_tensor(object) ? unwrap(object).ndim() : numpy_rank(object);
  if (rank > 1) return std::nullopt;
  if (rank == 1) check_listable(static_cast<int64_t>(nb::len(object)));
  // tolist() of a long double is still a NumPy value, on which the recursion would not end.
  const nb::object plain = plain_value(object);
  if (!PyLong_Check(plain.ptr()) && !PyList_Check(plain.ptr())) return std::nullopt;
  return read_integers(plain.ptr());
}

std::optional<DType> read_dtype(PyObject* object) {
  const auto* found = std::find(dtype_objects.begin(), dtype_objects.end(), object);
  if (found != dtype_objects.end()) return static_cast<DType>(found - dtype_objects.begin());
  if (PyUnicode_Check(object)) {
    for (int i = 0; i < kDTypeCount; ++i) {
      const auto dtype = static_cast<DType>(i);
      if (PyUnicode_CompareWithASCIIString(object, dtype_name(dtype).data()) == 0) return dtype;
    }
  }
  const nb::object name = nb::handle(hooks.dtype_name)(nb::handle(object));
  if (name.is_none()) return std::nullopt;
  return dtype_from_name(nb::cast<std::string_view>(name));
}

Tensor tensor_from_data(PyObject* array_or_list) {
  return unwrap(nb::handle(hooks.as_tensor)(nb::handle(array_or_list)).ptr());
}

std::optional<Operand> read_operand(PyObject* object, Tensor& converted) {
  if (is_tensor(object)) return Operand(unwrap(object));
  if (const std::optional<Scalar> number = read_plain_number(object)) return Operand(*number);
  if (!is_numpy(object) && !is_pandas(object)) return std::nullopt;
  if (PySequence_Check(object) == 0) {  // A NumPy scalar counts as a plain number.
    const std::optional<Scalar> number = read_number(object);
    return number ? std::optional(Operand(*number)) : std::nullopt;
  }
  converted = tensor_from_data(object);
  return Operand(converted);
}

std::string text_of(nb::handle string) {
  const nb::bytes bytes = nb::steal<nb::bytes>(
      checked(PyUnicode_AsEncodedString(string.ptr(), "utf-8", "backslashreplace")));
  return {bytes.c_str(), bytes.size()};
}

std::string path_of(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), &encoded) == 0) throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

PyObject* number_object(const Scalar& value) {
  if (value.dtype() == kBool) return PyBool_FromLong(value.to_int());
  if (value.dtype() == kInt64) return PyLong_FromLongLong(value.to_int());
  if (value.dtype() == kFloat64) return PyFloat_FromDouble(value.to_double());
  return PyComplex_FromDoubles(value.to_complex().real(), value.to_complex().imag());
}

nb::handle dtype_object(DType dtype) { return dtype_objects[static_cast<int>(dtype)]; }

void bind_dtypes(nb::module_& module) {
  const auto text = [](const PyDType& self) { return fmt::format("paddle.{}", self.dtype); };
  nb::class_<PyDType>(module, "dtype", "The type of a tensor's elements, such as `float32`.")
      .def("__str__", text)
      .def("__repr__", text)
      .def_prop_ro(
          "name",
          [](const PyDType& self) {
            return nb::str(dtype_name(self.dtype).data()).attr("upper")();
          },
          nb::sig("def name(self) -> str"))
      .def_prop_ro("itemsize", [](const PyDType& self) { return item_size(self.dtype); })
      // A string names a global of the module, so that copies and pickles are the same object.
      .def("__reduce__", [](const PyDType& self) { return fmt::format("_{}", self.dtype); });
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    dtype_objects[i] = nb::cast(PyDType{dtype}).release().ptr();
    module.attr(fmt::format("_{}", dtype).c_str()) = dtype_object(dtype);
    // Paddle's dtype is an enumeration, with members such as FLOAT32.
    nb::setattr(nb::type<PyDType>(), dtype_object(dtype).attr("name"), dtype_object(dtype));
  }
  module.def(
      "to_dtype",
      [](nb::handle value) {
        const std::optional<DType> dtype = read_dtype(value.ptr());
        if (!dtype) fail(ErrorKind::kInvalidType, {}, "{} is not a dtype", quote(value.ptr()));
        return nb::borrow(dtype_object(*dtype));
      },
      nb::arg("value").none(), nb::sig("def to_dtype(value: DTypeLike) -> dtype"));
}

}  // namespace oarlock::python
