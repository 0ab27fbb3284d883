// The Python type of the functions. Like a Python function, it binds as a method, has a signature
// and a docstring, and pickles by name.
#include <Python.h>
#include <structmember.h>

#include "bindings/functions/function.h"

namespace oarlock::python {
namespace {

struct PyFunction {
  PyObject base;
  vectorcallfunc call;
  const Function* function;
  PyObject* weak_references;  // Never cleared, since a function lives as long as the process.
};

const Function& function_of(PyObject* self) {
  return *reinterpret_cast<PyFunction*>(self)->function;
}

PyObject* vectorcall(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  return call_function(function_of(self), {args, PyVectorcall_NARGS(count), keywords});
}

PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance == nullptr || instance == Py_None ? Py_NewRef(self)
                                                    : PyMethod_New(self, instance);
}

template <std::string (*kDescribe)(const Function&)>
PyObject* text_getter(PyObject* self, void* /*closure*/) {
  return guarded([&] { return PyUnicode_FromString(kDescribe(function_of(self)).c_str()); });
}

std::string name_of(const Function& function) { return function.name; }

std::string repr_of(const Function& function) {
  return fmt::format("<function {}>", function.name);
}

std::string signature_of(const Function& function) {
  std::string text;
  bool has_star = false;
  for (const Parameter& parameter : function.schema().parameters) {
    if (!text.empty()) text += ", ";
    if (parameter.keyword_only && !has_star) text += "*, ";
    if (parameter.variadic) text += '*';
    has_star = parameter.keyword_only || parameter.variadic;
    text += parameter.name;
    if (parameter.default_value) text += '=' + to_string(*parameter.default_value);
  }
  return fmt::format("({})", text);
}

std::string doc_of(const Function& function) {
  if (!function.in_place) return function.schema().def.doc;
  return fmt::format("As `{}`, but stores the result over this tensor and returns that.",
                     function.schema().short_name());
}

// `__module__` cannot be a descriptor, which would hide the type's own `__module__`.
PyObject* get_attribute(PyObject* self, PyObject* name) {
  if (PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, "__module__") == 0) {
    return text_getter<module_of>(self, nullptr);
  }
  return PyObject_GenericGetAttr(self, name);
}

PyGetSetDef attributes[] = {
    {"__name__", text_getter<name_of>},
    {"__qualname__", text_getter<name_of>},
    {"__doc__", text_getter<doc_of>},
    {"__text_signature__", text_getter<signature_of>},
    {},
};
PyMemberDef members[] = {
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(PyFunction, call), READONLY},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(PyFunction, weak_references), READONLY},
    {},
};
PyMethodDef methods[] = {
    {"__reduce__", [](PyObject* self, PyObject*) { return text_getter<name_of>(self, nullptr); },
     METH_NOARGS},
    {},
};

PyTypeObject* make_function_type() {
  PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)},
      {Py_tp_getattro, reinterpret_cast<void*>(get_attribute)},
      {Py_tp_repr, reinterpret_cast<void*>(
                       +[](PyObject* self) { return text_getter<repr_of>(self, nullptr); })},
      {Py_tp_getset, attributes},
      {Py_tp_members, members},
      {Py_tp_methods, methods},
      {},
  };
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                              Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE |
                              Py_TPFLAGS_DISALLOW_INSTANTIATION;
  PyType_Spec spec{"oarlock._C.function", sizeof(PyFunction), 0, kFlags, slots};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)));
}

}  // namespace

nb::object wrap_function(const Function& function) {
  static PyTypeObject* const type = make_function_type();
  nb::object object = nb::steal(checked(type->tp_alloc(type, 0)));
  reinterpret_cast<PyFunction*>(object.ptr())->call = vectorcall;
  reinterpret_cast<PyFunction*>(object.ptr())->function = &function;
  return object;
}

}  // namespace oarlock::python
