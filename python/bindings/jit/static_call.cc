// What every call of a static function does first. It is in C++ so that a function which runs
// eagerly costs little more than it would without to_static.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>
#include <utility>

#include "bindings/support/casters.h"
#include "jit/function_cache.h"

namespace oarlock::python {
namespace {

// The arguments of a static function's latest call, for jit.save without an input_spec. It keeps
// no tensor alive, and allocates nothing when the arguments are all tensors.
class LastCall {
 public:
  // As in a vectorcall: the values of the keywords `names`, which may be null, follow `args`.
  void note(std::span<PyObject* const> args, PyObject* names) {
    const auto is_same = [](PyObject* item, const std::pair<Dims, DType>& known) {
      return is_tensor(item) && unwrap(item).dtype() == known.second &&
             unwrap(item).shape() == known.first;
    };
    if (names == nullptr && nest_.is_none() && std::ranges::equal(args, tensors_, is_same)) return;
    tensors_.clear();
    if (names == nullptr && std::ranges::all_of(args, is_tensor)) {
      for (PyObject* item : args) add(item);
      nest_ = nb::none();
      return;
    }
    nb::list positional;
    for (PyObject* item : args) positional.append(nb::handle(item));
    nb::dict keywords;
    for (Py_ssize_t i = 0; names != nullptr && i < PyTuple_GET_SIZE(names); ++i) {
      keywords[nb::handle(PyTuple_GET_ITEM(names, i))] =
          nb::handle(*(args.data() + args.size() + i));
    }
    int budget = kMostItems;
    nest_ = outline(nb::make_tuple(nb::tuple(positional), keywords), budget);
  }

  // None before any call. Otherwise a pair: the outline of (args, kwargs), which is None if they
  // were only positional tensors; and the shape and dtype of each tensor.
  nb::object read() const {
    return nest_.is_valid() ? nb::object(nb::make_tuple(nest_, tensors_)) : nb::none();
  }

 private:
  static constexpr int kMostItems = 1000;

  void add(nb::handle tensor) {
    tensors_.emplace_back(unwrap(tensor.ptr()).shape(), unwrap(tensor.ptr()).dtype());
  }

  // A copy of a nest, with the class Tensor in place of each tensor, and NotImplemented in place of
  // any leaf other than None, a number or a string.
  nb::object outline(nb::handle value, int& budget) {
    PyObject* object = value.ptr();
    const bool is_dict = PyDict_CheckExact(object);
    if (is_tensor(object)) {
      add(value);
      return nb::borrow(nb::handle(tensor_type));
    }
    if (!is_dict && !PyList_CheckExact(object) && !PyTuple_CheckExact(object)) {
      const bool is_plain = value.is_none() || PyBool_Check(object) || PyLong_CheckExact(object) ||
                            PyFloat_CheckExact(object) || PyUnicode_CheckExact(object);
      return is_plain ? nb::borrow(value) : nb::not_implemented();
    }
    if (std::cmp_greater(nb::len(value), budget)) return nb::not_implemented();
    budget -= static_cast<int>(nb::len(value));
    if (is_dict) {
      nb::dict entries;
      for (const auto [key, item] : nb::borrow<nb::dict>(value)) {
        if (!PyUnicode_CheckExact(key.ptr()) && !PyLong_CheckExact(key.ptr()))
          return nb::not_implemented();
        entries[key] = outline(item, budget);
      }
      return entries;
    }
    nb::list items;
    for (const nb::handle item : value) items.append(outline(item, budget));
    return PyList_CheckExact(object) ? nb::object(items) : nb::object(nb::tuple(items));
  }

  nb::object nest_;
  std::vector<std::pair<Dims, DType>> tensors_;
};

// This thread runs static functions as plain Python, as jit.save does, and notes no call.
constinit thread_local bool is_eager = false;

// The base of StaticFunction.
struct StaticCall {
  vectorcallfunc entry;
  nb::object function;
  LastCall last;
  std::shared_ptr<jit::EagerCalls> resting;  // Null with full_graph.
};

PyObject* call(PyObject* self, PyObject* const* args, size_t count, PyObject* names) {
  static PyObject* const method_name = PyUnicode_InternFromString("_call");
  if (!is_eager) {
    StaticCall& state = *nb::inst_ptr<StaticCall>(self);
    try {
      state.last.note({args, static_cast<size_t>(PyVectorcall_NARGS(count))}, names);
    } catch (const std::exception&) {
      return PyErr_NoMemory();
    }
    if (state.resting && state.resting->take_one())
      return PyObject_Vectorcall(state.function.ptr(), args, count, names);
  }
  PyObject* target = PyObject_GenericGetAttr(self, method_name);
  if (target == nullptr) return nullptr;
  PyObject* result = PyObject_Vectorcall(target, args, count, names);
  Py_DECREF(target);
  return result;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<StaticCall>(self)->function.ptr());
  return 0;
}

int clear(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<StaticCall>(self)->function = nb::none();
  return 0;
}

// Before Python 3.12, a class written in Python does not inherit the vectorcall protocol.
void enable_vectorcall(PyObject* self, const vectorcallfunc& entry) {
  PyTypeObject* type = Py_TYPE(self);
  type->tp_vectorcall_offset =
      reinterpret_cast<const char*>(&entry) - reinterpret_cast<const char*>(self);
  if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
}

}  // namespace

void bind_static_call(nb::module_& module) {
  module.def("is_eager", [] { return is_eager; });
  module.def("set_eager", [](bool value) { return std::exchange(is_eager, value); });
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                {Py_tp_clear, reinterpret_cast<void*>(clear)},
                                {}};
  nb::class_<StaticCall>(module, "StaticCall", nb::type_slots(slots))
      .def(
          "__init__",
          [](StaticCall* self, nb::object function, const jit::FunctionCache* may_rest) {
            new (self) StaticCall{call,
                                  std::move(function),
                                  {},
                                  may_rest != nullptr ? may_rest->resting_calls() : nullptr};
            enable_vectorcall(nb::find(self).ptr(), self->entry);
          },
          nb::arg("function"), nb::arg("may_rest").none())
      .def_ro("dygraph_function", &StaticCall::function,
              nb::sig("def dygraph_function(self) -> Any"))
      .def(
          "_last_call", [](const StaticCall& self) { return self.last.read(); },
          nb::sig("def _last_call(self) -> Any"));
}

}  // namespace oarlock::python
