// The path of every call of an nn.Layer, and what the debugging tools need to know of layers.
#include <nanobind/stl/string.h>

#include "bindings/support/interpreter.h"
#include "debug/observed_layer.h"
#include "debug/parameters.h"
#include "graph/observer.h"

namespace oarlock::python {
namespace {

// From oarlock/base/_model_names.py.
PyObject* observed_forward = nullptr;
PyObject* named_parameters = nullptr;

// From oarlock/nn/layer/_forward_hooks.py, once any layer has had a hook.
PyObject* hooked_call = nullptr;

PyObject* forward_name = nullptr;
PyObject* is_hooked_name = nullptr;

// The layer's `forward`, inside its hooks if it has any.
PyObject* forward_with_hooks(PyObject* layer) {
  if (hooked_call != nullptr) [[unlikely]] {
    const nb::object is_hooked = nb::steal(PyObject_GetAttr(layer, is_hooked_name));
    if (!is_hooked.is_valid()) return nullptr;
    if (is_hooked.ptr() == Py_True) return PyMethod_New(hooked_call, layer);
  }
  return PyObject_GetAttr(layer, forward_name);
}

// Every call of a layer comes this way, so it is a plain C function.
PyObject* forward_of(PyObject* /*module*/, PyObject* layer) {
  if (!observes_ops()) [[likely]] {
    return forward_with_hooks(layer);
  }
  return guarded([&] {
    const nb::object forward = nb::steal(checked(forward_with_hooks(layer)));
    const std::string* outer = current_activity().layer;
    return HeldObject(observed_forward)(nb::handle(layer), forward, outer != nullptr ? *outer : "")
        .release()
        .ptr();
  });
}

PyMethodDef forward_of_definition = {"forward_of", forward_of, METH_O,
                                     "forward_of(layer, /)\n--\n\nWhat calling the layer runs."};

// Python reads every attribute the slow way if the class has a __getattr__. This turns that off for
// one class, until its __getattr__ or __getattribute__ is assigned. Explicit calls still work.
void skip_getattr(const nb::type_object& layer_class) {
  auto* type = reinterpret_cast<PyTypeObject*>(layer_class.ptr());
  if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE)) {
    throw nb::type_error("skip_getattr: expected a class that is written in Python");
  }
  type->tp_getattro = PyObject_GenericGetAttr;
  PyType_Modified(type);
}

void list_parameters(std::vector<debug::NamedParameter>& found) {
  if (named_parameters == nullptr || !holds_lock()) return;
  for (const nb::handle entry : HeldObject(named_parameters)()) {
    const nb::object parameter = entry[1];
    if (is_tensor(parameter.ptr())) found.emplace_back(text_of(entry[0]), unwrap(parameter.ptr()));
  }
}

const debug::ParameterSource kSource(list_parameters);

}  // namespace

void bind_layers(nb::module_& module) {
  forward_name = checked(PyUnicode_InternFromString("forward"));
  is_hooked_name = checked(PyUnicode_InternFromString("_is_hooked"));
  module.attr("forward_of") = nb::steal(checked(PyCFunction_New(&forward_of_definition, nullptr)));
  module.def("set_model_hooks", [](nb::object forward, nb::object parameters) {
    observed_forward = forward.release().ptr();
    named_parameters = parameters.release().ptr();
  });
  module.def("set_hooked_call", [](nb::object call) {
    if (hooked_call == nullptr) hooked_call = call.release().ptr();
  });
  module.def("skip_getattr", skip_getattr);
  module.def("call_in_layer", [](const nb::str& path, nb::handle function) {
    const debug::ObservedLayer layer(text_of(path));
    return HeldObject(function)();
  });
}

}  // namespace oarlock::python
