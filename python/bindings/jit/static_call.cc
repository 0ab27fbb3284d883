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
  // `kwargs` may be null.
  void note(PyObject* args, PyObject* kwargs) {
    tensors_.clear();
    const std::span items(PySequence_Fast_ITEMS(args), PyTuple_GET_SIZE(args));
    if ((kwargs == nullptr || PyDict_GET_SIZE(kwargs) == 0) &&
        std::ranges::all_of(items, is_tensor)) {
      for (PyObject* item : items) add(item);
      nest_ = nb::none();
    } else {
      int budget = kMostItems;
      nest_ = outline(
          nb::make_tuple(nb::handle(args), kwargs != nullptr ? nb::borrow(kwargs) : nb::dict()),
          budget);
    }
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
  LastCall last;
  std::shared_ptr<jit::EagerCalls> resting;  // Null with full_graph.
};

PyObject* call(PyObject* self, PyObject* args, PyObject* kwargs) {
  static PyObject* const function_name = PyUnicode_InternFromString("dygraph_function");
  static PyObject* const method_name = PyUnicode_InternFromString("_call");
  bool rests = false;
  if (!is_eager && nb::inst_ready(self)) {
    StaticCall& state = *nb::inst_ptr<StaticCall>(self);
    try {
      state.last.note(args, kwargs);
    } catch (const std::exception&) {
      return PyErr_NoMemory();
    }
    rests = state.resting && state.resting->take_one();
  }
  PyObject* target = PyObject_GenericGetAttr(self, rests ? function_name : method_name);
  if (target == nullptr) return nullptr;
  PyObject* result = PyObject_Call(target, args, kwargs);
  Py_DECREF(target);
  return result;
}

}  // namespace

void bind_static_call(nb::module_& module) {
  module.def("is_eager", [] { return is_eager; });
  module.def("set_eager", [](bool value) { return std::exchange(is_eager, value); });
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call)}, {}};
  nb::class_<StaticCall>(module, "StaticCall", nb::type_slots(slots))
      .def(
          "__init__",
          [](StaticCall* self, const jit::FunctionCache* may_rest) {
            new (self) StaticCall{{}, may_rest != nullptr ? may_rest->resting_calls() : nullptr};
          },
          nb::arg("may_rest").none())
      .def(
          "_last_call", [](const StaticCall& self) { return self.last.read(); },
          nb::sig("def _last_call(self) -> Any"));
}

}  // namespace oarlock::python
