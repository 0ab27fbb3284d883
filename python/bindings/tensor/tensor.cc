// The Tensor type: its operators and the attributes that must be quick. Most methods come from the
// table of functions, and the rest from oarlock/tensor/_methods.py.
#include <Python.h>
#include <structmember.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bindings/autograd/callbacks.h"
#include "bindings/program/exporter.h"
#include "bindings/support/quote.h"
#include "dispatch/host_read.h"
#include "dispatch/logical_layout.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/integers.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/row_sparse.h"
#include "ops/autocast/state.h"

namespace oarlock::python {

PyTypeObject* tensor_type = nullptr;

namespace {

// A free list of Tensor objects, since allocating one costs a seventh of a small op.
std::array<PyObject*, 64> spare_objects;
size_t spare_count = 0;

PyObject* allocate_object(PyTypeObject* type) {
  if (type != tensor_type || spare_count == 0) return type->tp_alloc(type, 0);
  PyObject* object = PyObject_Init(spare_objects[--spare_count], type);
  PyObject_GC_Track(object);
  return object;
}

}  // namespace

PyObject* wrap(Tensor tensor, PyTypeObject* type) {
  if (!tensor.defined()) Py_RETURN_NONE;
  PyObject* object = allocate_object(type);
  if (object != nullptr)
    new (&reinterpret_cast<PyTensor*>(object)->tensor) Tensor(std::move(tensor));
  return object;
}

namespace {

PyObject* create(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    // A subclass may take more arguments, for its own __init__.
    const bool has_more =
        PyTuple_GET_SIZE(args) > 1 || (keywords != nullptr && PyDict_Size(keywords) > 0);
    const bool has_size = PyTuple_GET_SIZE(args) > 0 && PyLong_Check(PyTuple_GET_ITEM(args, 0));
    if (type == tensor_type && (has_more || has_size)) {
      return checked(
          PyObject_Call(nb::getattr(nb::handle(type), "_construct").ptr(), args, keywords));
    }
    if (is_exporting())
      return call_exporter("new_tensor", nb::handle(&type->ob_base.ob_base), args);
    if (PyTuple_GET_SIZE(args) == 0) return wrap(zeros({0}), type);
    PyObject* data = PyTuple_GET_ITEM(args, 0);
    if (is_tensor(data)) return wrap(unwrap(data).detach(), type);
    check_type(!has_size, "Tensor", "takes data, not a size; see zeros and to_tensor");
    const Tensor tensor = tensor_from_data(data);
    return wrap(PyList_Check(data) || PyTuple_Check(data) ? cast(tensor, kFloat32) : tensor, type);
  });
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(reinterpret_cast<PyTensor*>(self)->dict);
  Py_VISIT(Py_TYPE(self));
  return visit_callbacks(unwrap(self), visit, arg);
}

int clear(PyObject* self) {
  Py_CLEAR(reinterpret_cast<PyTensor*>(self)->dict);
  return 0;
}

void destroy(PyObject* self) {
  auto* object = reinterpret_cast<PyTensor*>(self);
  PyObject_GC_UnTrack(self);
  if (object->weak_references != nullptr) PyObject_ClearWeakRefs(self);
  Py_CLEAR(object->dict);
  Py_CLEAR(object->name);
  object->tensor.~Tensor();
  PyTypeObject* type = Py_TYPE(self);
  if (type == tensor_type && spare_count < spare_objects.size()) {
    spare_objects[spare_count++] = self;
  } else {
    type->tp_free(self);
  }
  Py_DECREF(type);
}

using BinaryFunction = Tensor (*)(const Operand&, const Operand&);

// Beside floats, an integer beyond 64 bits (a factorial, say) is a float too.
std::optional<Operand> read_operand_beside(PyObject* object, PyObject* other, Tensor& converted) {
  if (PyLong_CheckExact(object) && is_tensor(other) && is_inexact(unwrap(other).dtype())) {
    int overflow = 0;
    PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow != 0)
      return read_operand(nb::steal(checked(PyNumber_Float(object))).ptr(), converted);
  }
  return read_operand(object, converted);
}

// The name of an operator in Python's `operator` module, as a template argument.
template <size_t N>
struct Name {
  // NOLINTNEXTLINE(google-explicit-constructor): it is written as a literal.
  constexpr Name(const char (&name)[N]) { std::copy_n(name, N, text); }
  char text[N] = {};
};

PyObject* call_binary(BinaryFunction function, const char* name, PyObject* left, PyObject* right) {
  return guarded([&] {
    if (is_exporting()) return call_exporter("operator", name, left, right);
    if (Py_TYPE(left) == tensor_type && Py_TYPE(right) == tensor_type) {
      return wrap(function(unwrap(left), unwrap(right)));
    }
    Tensor converted;  // One of the two is a tensor already.
    const std::optional<Operand> x = read_operand_beside(left, right, converted);
    const std::optional<Operand> y = read_operand_beside(right, left, converted);
    return x && y ? wrap(function(*x, *y)) : Py_NewRef(Py_NotImplemented);
  });
}

template <BinaryFunction kFunction, Name kName>
PyObject* binary(PyObject* left, PyObject* right) {
  return call_binary(kFunction, kName.text, left, right);
}

template <Tensor (*kFunction)(const Tensor&), Name kName>
PyObject* unary(PyObject* self) {
  return guarded([&] {
    return is_exporting() ? call_exporter("operator", +kName.text, self)
                          : wrap(kFunction(unwrap(self)));
  });
}

Tensor matrix_product(const Operand& x, const Operand& y) {
  check_type(x.is_tensor() && y.is_tensor(), "matmul", "a plain number is no matrix");
  return matmul(x.tensor(), y.tensor());
}

// Unlike matmul, `@` mixes widths. As in Paddle, floats get the dtype of the left tensor.
PyObject* matrix_multiply(PyObject* left, PyObject* right) {
  const auto product = binary<matrix_product, "matmul">;
  if (is_tensor(left) && is_tensor(right) && unwrap(left).dtype() == unwrap(right).dtype()) {
    return product(left, right);
  }
  return guarded([&] {
    std::array operands = {nb::borrow(left), nb::borrow(right)};
    for (nb::object& x : operands) {
      if (is_tensor(x.ptr())) continue;
      if (PySequence_Check(x.ptr()) == 0 || !nb::hasattr(x, "__array_interface__"))
        return product(left, right);
      x = nb::handle(hooks.as_tensor)(x);
      // An array of uint16 beside other floats is more likely numbers than bits.
      if (unwrap(x.ptr()).dtype() == kBFloat16) return product(left, right);
    }
    const DType a = unwrap(operands[0].ptr()).dtype();
    const DType b = unwrap(operands[1].ptr()).dtype();
    const bool are_integers = is_integer(a) && is_integer(b);
    const bool is_autocast = autocasts() && std::max(a, b) != kFloat64;
    if (a != b && (are_integers || (is_floating(a) && is_floating(b) && !is_autocast))) {
      const DType common = are_integers ? std::max(a, b) : is_tensor(left) ? a : b;
      // Through the method, which jit.save records.
      for (nb::object& x : operands) x = x.attr("astype")(dtype_object(common));
    }
    return product(operands[0].ptr(), operands[1].ptr());
  });
}

Tensor shift_right(const Operand& x, const Operand& y) { return bitwise_right_shift(x, y); }

PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? call_binary(pow, "pow", base, exponent)
                            : Py_NewRef(Py_NotImplemented);
}

// x > y runs as y < x, so errors get the name of the function that was called.
template <bool kStrict>
Tensor mirrored(const Operand& x, const Operand& y) try {
  return kStrict ? greater_than(x, y) : greater_equal(x, y);
} catch (Error& error) {
  error.called_from(kStrict ? "greater_than" : "greater_equal");
  throw;
}

PyObject* compare(PyObject* left, PyObject* right, int relation) {
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  constexpr std::array<BinaryFunction, 6> kRelations = {less_than, less_equal,     equal,
                                                        not_equal, mirrored<true>, mirrored<false>};
  static constexpr std::array kNames = {"lt", "le", "eq", "ne", "gt", "ge"};
  return call_binary(kRelations[relation], kNames[relation], left, right);
}

Scalar only_element(const Tensor& x, const char* op) {
  refuse_if_exporting("reads a tensor's value");
  check(x.numel() == 1, op, "one number is needed, and this tensor has the shape {}", x.shape());
  refuse_read_in_capture(x, op);
  return read_scalar(x);
}

int truth(PyObject* self) {
  return guarded<int>(
      [&] { return only_element(unwrap(self), "bool").to_complex() != 0.0 ? 1 : 0; }, -1);
}

template <PyObject* (*kConvert)(PyObject*)>
PyObject* as_number(PyObject* self) {
  return guarded([&] {
    if (is_exporting()) return kConvert(nb::steal(call_exporter("item", self)).ptr());
    const Scalar value = only_element(unwrap(self), kConvert == PyNumber_Long ? "int" : "float");
    return kConvert(nb::steal(checked(number_object(value))).ptr());
  });
}

// Only a 0-d tensor has __index__. NumPy tries __index__ first, and would drop another's axes.
PyObject* as_index(PyObject* self) {
  return guarded([&] {
    const Tensor& x = unwrap(self);
    check_type(!is_complex(x.dtype()) && x.ndim() == 0, {},
               "a {} tensor of shape {} is not an integer; see item()", x.dtype(), x.shape());
    if (is_exporting()) return PyNumber_Index(nb::steal(call_exporter("item", self)).ptr());
    const Scalar value = read_scalar(x);
    if (!is_floating(x.dtype())) return PyLong_FromLongLong(value.to_int());
    check_type(std::fmod(value.to_double(), 1) == 0, {}, "{} is not an integer", value.to_double());
    return PyLong_FromDouble(value.to_double());
  });
}

// As in Paddle, a row-sparse tensor has the shape, size and length of its block.
Tensor stored_part(const Tensor& x) { return x.is_selected_rows() ? values_of(x) : x; }

Py_ssize_t length(PyObject* self) {
  const auto first_size = [&] {
    check_type(unwrap(self).ndim() > 0, "len", "a 0-d tensor has no length");
    if (is_exporting()) return nb::cast<int64_t>(nb::steal(call_exporter("length", self)));
    return stored_part(unwrap(self)).shape()[0];
  };
  return guarded<Py_ssize_t>(first_size, -1);
}

// NumPy takes a vector as a shape only if it is a sequence.
PyObject* entry(PyObject* self, Py_ssize_t position) {
  const nb::object key = nb::steal(PyLong_FromSsize_t(position));
  return key.is_valid() ? get_subscript(self, key.ptr()) : nullptr;
}

PyObject* item(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  return guarded([&] {
    if (count == 0 && is_exporting()) return call_exporter("item", self);
    Tensor x = unwrap(self);
    if (count == 1) x = flatten(x);
    for (Py_ssize_t i = 0; i < count; ++i) {
      const std::optional<int64_t> index = read_integer(args[i]);
      if (!index)
        fail(ErrorKind::kInvalidType, "item", "the index {} is not an integer", quote(args[i]));
      x = x[*index];
    }
    return number_object(only_element(x, "item"));
  });
}

// Older releases of Paddle had a switch for how 0-d tensors come out. They always stay 0-d.
PyObject* to_numpy(PyObject* self, PyObject* const* /*args*/, Py_ssize_t count) {
  if (count <= 1) return numpy_method(self, nullptr);
  return PyErr_Format(PyExc_TypeError, "numpy: takes at most one argument, not %zd", count);
}

PyObject* integer_list(const Dims& values, PyTypeObject* type) {
  nb::object list = nb::steal(checked(type->tp_alloc(type, 0)));
  for (const int64_t value : values) {
    if (PyList_Append(list.ptr(), nb::int_(value).ptr()) != 0) throw nb::python_error();
  }
  return list.release().ptr();
}

template <auto kRead>
PyObject* getter(PyObject* self, void* /*closure*/) {
  return guarded([&] { return kRead(unwrap(self)); });
}

// An attribute that can differ from one run of a saved program to the next.
template <auto kRead, Name kName>
PyObject* varying_getter(PyObject* self, void* /*closure*/) {
  return guarded([&] {
    return is_exporting() ? call_exporter("get_attribute", self, +kName.text) : kRead(unwrap(self));
  });
}

template <auto kWrite, Name kName>
int setter(PyObject* self, PyObject* value, void* /*closure*/) {
  const auto write = [&] {
    check_type(value != nullptr, {}, "this attribute of a tensor cannot be deleted");
    if (is_exporting()) {
      Py_DECREF(call_exporter("set_attribute", self, +kName.text, value));
    } else {
      kWrite(unwrap(self), value);
    }
    return 0;
  };
  return guarded<int>(write, -1);
}

PyObject* shape_of(const Tensor& x) {
  return integer_list(stored_part(x).shape(), reinterpret_cast<PyTypeObject*>(hooks.size_type));
}
PyObject* strides_of(const Tensor& x) {
  return integer_list(logical_alias(x).strides(), &PyList_Type);
}
PyObject* dtype_of_tensor(const Tensor& x) { return dtype_object(x.dtype()).inc_ref().ptr(); }
PyObject* rank_of(const Tensor& x) { return PyLong_FromLong(x.ndim()); }
PyObject* size_of(const Tensor& x) { return PyLong_FromLongLong(stored_part(x).numel()); }
PyObject* version_of(const Tensor& x) { return PyLong_FromLongLong(x.inplace_version()); }
PyObject* stops_gradient(const Tensor& x) { return nb::bool_(x.stop_gradient()).release().ptr(); }
PyObject* is_leaf(const Tensor& x) { return nb::bool_(x.is_leaf()).release().ptr(); }
PyObject* gradient_of(const Tensor& x) { return wrap(x.grad()); }

void set_stop_gradient(const Tensor& x, PyObject* value) {
  const std::optional<Scalar> flag = read_number(value);
  if (!flag || is_inexact(flag->dtype()))
    fail(ErrorKind::kInvalidType, "stop_gradient", "{} is not a bool", quote(value));
  x.set_stop_gradient(flag->to_int() != 0);
}

void set_gradient(const Tensor& x, PyObject* value) {
  check_type(value == Py_None || is_tensor(value), "grad", "a gradient is a Tensor or None, not {}",
             Py_TYPE(value)->tp_name);
  x.set_grad(value == Py_None ? Tensor() : unwrap(value));
}

// Each docstring starts with the attribute's type, which the stubs take from there.
PyGetSetDef attributes[] = {
    {"shape", varying_getter<shape_of, "shape">, nullptr, "Size: The length of each axis."},
    {"strides", varying_getter<strides_of, "strides">, nullptr,
     "list[int]: The step along each axis, in elements."},
    {"dtype", getter<dtype_of_tensor>, nullptr, "_DType: The type of the elements."},
    {"ndim", varying_getter<rank_of, "ndim">, nullptr, "int: The number of axes."},
    {"_count", varying_getter<size_of, "_count">, nullptr, "int: The number of elements."},
    {"inplace_version", varying_getter<version_of, "inplace_version">, nullptr,
     "int: How many in-place writes the memory has seen."},
    {"is_leaf", varying_getter<is_leaf, "is_leaf">, nullptr,
     "bool: Whether no recorded op produced this tensor."},
    {"stop_gradient", varying_getter<stops_gradient, "stop_gradient">,
     setter<set_stop_gradient, "stop_gradient">, "bool: False if gradients flow to this tensor."},
    {"grad", varying_getter<gradient_of, "grad">, setter<set_gradient, "grad">,
     "Tensor | None: The accumulated gradient of a leaf."},
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
    {},
};

PyMemberDef members[] = {
    {"_name", T_OBJECT, offsetof(PyTensor, name), 0},
    {"__dictoffset__", T_PYSSIZET, offsetof(PyTensor, dict), READONLY},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(PyTensor, weak_references), READONLY},
    {},
};

PyMethodDef methods[] = {
    {"item", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(item)), METH_FASTCALL,
     "item($self, /, *args)\n--\n\nOne element as a Python number: the only one, or that at a flat "
     "index or at coordinates."},
    {"numpy", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(to_numpy)), METH_FASTCALL,
     "numpy($self, keep_0d=True, /)\n--\n\nA copy as a NumPy array. bfloat16 gives its bits, as "
     "uint16. A "
     "row-sparse gradient gives only the rows that it stores."},
    {},
};

}  // namespace

void bind_tensor(nb::module_& module) {
  const auto slot = [](int id, auto* pointer) {
    return PyType_Slot{id, reinterpret_cast<void*>(pointer)};
  };
  static char doc[] =
      "An n-dimensional array that can record gradients. Make one with `to_tensor`.";
  std::array slots = {
      slot(Py_tp_doc, doc),
      slot(Py_tp_new, create),
      slot(Py_tp_dealloc, destroy),
      slot(Py_tp_traverse, traverse),
      slot(Py_tp_clear, clear),
      slot(Py_tp_hash, PyBaseObject_Type.tp_hash),
      slot(Py_tp_richcompare, compare),
      slot(Py_tp_getset, attributes),
      slot(Py_tp_members, members),
      slot(Py_tp_methods, methods),
      slot(Py_mp_length, length),
      slot(Py_mp_subscript, get_subscript),
      slot(Py_mp_ass_subscript, set_subscript),
      slot(Py_sq_length, length),
      slot(Py_sq_item, entry),
      slot(Py_nb_add, binary<add, "add">),
      slot(Py_nb_subtract, binary<subtract, "sub">),
      slot(Py_nb_multiply, binary<multiply, "mul">),
      slot(Py_nb_matrix_multiply, matrix_multiply),
      slot(Py_nb_true_divide, binary<divide, "truediv">),
      slot(Py_nb_floor_divide, binary<floor_divide, "floordiv">),
      slot(Py_nb_remainder, binary<remainder, "mod">),
      slot(Py_nb_and, binary<bitwise_and, "and_">),
      slot(Py_nb_or, binary<bitwise_or, "or_">),
      slot(Py_nb_xor, binary<bitwise_xor, "xor">),
      slot(Py_nb_lshift, binary<bitwise_left_shift, "lshift">),
      slot(Py_nb_rshift, binary<shift_right, "rshift">),
      slot(Py_nb_power, power),
      slot(Py_nb_negative, unary<neg, "neg">),
      slot(
          Py_nb_positive, +[](PyObject* self) { return Py_NewRef(self); }),
      slot(Py_nb_absolute, unary<abs, "abs">),
      slot(Py_nb_invert, unary<bitwise_not, "invert">),
      slot(Py_nb_bool, truth),
      slot(Py_nb_int, as_number<PyNumber_Long>),
      slot(Py_nb_float, as_number<PyNumber_Float>),
      slot(Py_nb_index, as_index),
      PyType_Slot{},
  };
  PyType_Spec spec{"oarlock.Tensor", sizeof(PyTensor), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
  tensor_type = reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)));
  module.attr("Tensor") = nb::handle(tensor_type);
}

}  // namespace oarlock::python
