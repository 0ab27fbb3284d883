// Makes a Python function of every row in the table of exports.
#include <Python.h>
#include <structmember.h>

#include <algorithm>
#include <deque>

#include "bindings/functions/second_forms.h"
#include "bindings/functions/signature.h"
#include "bindings/program/exporter.h"
#include "bindings/support/quote.h"
#include "core/device.h"
#include "dispatch/autocast.h"
#include "dispatch/logical_layout.h"
#include "oarlock/device.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/tensor/in_place.h"

namespace oarlock::python {
namespace {

struct Function {
  const Export& row;
  Signature signature;
  std::string name;
  bool in_place;
  const SecondForm* second_form = nullptr;
  const Function* second_function = nullptr;
  int never_learned = -1;  // The parameter that kNeverLearned names.
};

struct PyFunction {
  PyObject base;
  vectorcallfunc call;
  const Function* function;
};

// Functions, and the position of a number that refuses a tensor which needs a gradient, since
// Paddle refuses or differentiates that. Other numbers take such a tensor as a constant, as in
// Paddle.
constexpr std::pair<std::string_view, int> kNeverLearned[] = {
    {"fill_", 1}, {"vector_norm", 1}, {"smooth_l1_loss", 3}};

class PythonCall final : public ForeignCall {
 public:
  PythonCall(const Signature& signature, const Signature::Arguments& arguments)
      : signature_(signature), arguments_(arguments) {}

  bool is_none(int i) override {
    return object(i) == Py_None &&
           signature_.parameters[signature_.passed[i]].default_value == Py_None;
  }
  const Tensor& get(int i, std::type_identity<Tensor> /*type*/) override {
    if (is_tensor(object(i))) return unwrap(object(i));
    if (!is_none(i)) refuse(i, "a Tensor");
    return absent_;
  }
  std::vector<Tensor> get(int i, std::type_identity<std::vector<Tensor>> /*type*/) override {
    std::vector<Tensor> tensors;
    if (is_none(i)) return tensors;
    if (!PyList_Check(object(i)) && !PyTuple_Check(object(i))) refuse(i, "a list of Tensors");
    tensors.reserve(PySequence_Fast_GET_SIZE(object(i)));
    for (Py_ssize_t k = 0; k < PySequence_Fast_GET_SIZE(object(i)); ++k) {
      PyObject* item = PySequence_Fast_GET_ITEM(object(i), k);
      check_type(is_tensor(item), {}, "entry {} of '{}' must be a Tensor, not {}", k, name(i),
                 Py_TYPE(item)->tp_name);
      tensors.push_back(unwrap(item));
    }
    return tensors;
  }
  Operand get(int i, std::type_identity<Operand> /*type*/) override {
    if (PyLong_CheckExact(object(i))) return *read_number(object(i));
    if (is_tensor(object(i))) return unwrap(object(i));
    converted_.push_back({});
    return required(read_operand(object(i), converted_.back()), i, "a Tensor or a number");
  }
  Scalar get(int i, std::type_identity<Scalar> /*type*/) override {
    return required(read_number(object(i)), i, "a number");
  }
  int64_t get(int i, std::type_identity<int64_t> /*type*/) override {
    return required(read_integer(object(i)), i, "an integer");
  }
  double get(int i, std::type_identity<double> /*type*/) override {
    const Scalar number = required(read_number(object(i)), i, "a real number");
    if (is_complex(number.dtype())) refuse(i, "a real number");
    return number.to_double();
  }
  bool get(int i, std::type_identity<bool> /*type*/) override {
    const Scalar number = required(read_number(object(i)), i, "a bool");
    if (is_inexact(number.dtype())) refuse(i, "a bool");
    return number.to_int() != 0;
  }
  std::string_view get(int i, std::type_identity<std::string_view> /*type*/) override {
    if (!PyUnicode_Check(object(i))) refuse(i, "a string");
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(object(i), &size);
    if (text == nullptr) throw nb::python_error();
    return {text, static_cast<size_t>(size)};
  }
  DType get(int i, std::type_identity<DType> /*type*/) override {
    return required(read_dtype(object(i)), i, "a dtype");
  }
  Dims get(int i, std::type_identity<Dims> /*type*/) override {
    return is_none(i) ? Dims()
                      : required(read_integers(object(i)), i, "an integer or a list of integers");
  }
  IntOrList get(int i, std::type_identity<IntOrList> /*type*/) override {
    Dims values = get(i, std::type_identity<Dims>{});
    return {values.size() != 1 || !read_integer(object(i)), std::move(values)};
  }

  void give(Tensor tensor) override { result = std::move(tensor); }
  void give(std::vector<Tensor> tensors) override {
    results = nb::steal(checked(PyList_New(static_cast<Py_ssize_t>(tensors.size()))));
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(results.ptr()); ++i) {
      PyList_SET_ITEM(results.ptr(), i, checked(wrap(std::move(tensors[i]))));
    }
  }

  Tensor result;
  nb::object results;

 private:
  PyObject* object(int i) const { return arguments_[signature_.passed[i]]; }
  const std::string& name(int i) const { return signature_.parameters[signature_.passed[i]].name; }

  [[noreturn]] void refuse(int i, const char* wanted) const {
    fail(ErrorKind::kInvalidType, {}, "'{}' must be {}, not {}", name(i), wanted, quote(object(i)));
  }
  template <class T>
  T required(std::optional<T> value, int i, const char* wanted) const {
    if (!value) refuse(i, wanted);
    return std::move(*value);
  }

  const Signature& signature_;
  const Signature::Arguments& arguments_;
  const Tensor absent_;
  SmallVector<Tensor, Signature::kMostParameters> converted_;  // Never grows, so never moves.
};

void check_not_learned(const Function& function, const Signature::Arguments& arguments) {
  PyObject* number = arguments[function.never_learned];
  check(!is_tensor(number) || !is_grad_enabled() || unwrap(number).stop_gradient(), {},
        "'{}' needs a gradient, and would get none as a number; detach it",
        function.signature.parameters[function.never_learned].name);
}

void store_in_out(PyObject* out, const Tensor& result, bool in_place) {
  check_type(is_tensor(out) && result.defined(), {}, "'out' must be a Tensor, not {}",
             Py_TYPE(out)->tp_name);
  if (in_place) return store_result(unwrap(out), result, {});
  check_fits(unwrap(out), result, {});
  assign(unwrap(out), result);
}

// The function may save its operand for backward, so it gets a copy of one that is to be replaced.
void replace_by_copies(const Signature& signature, Signature::Arguments& arguments,
                       PyObject* target, nb::list& keep_alive) {
  if (!is_tensor(target) || !is_grad_enabled()) return;
  const auto is_tracked = [&](int i) {
    return is_tensor(arguments[i]) && !unwrap(arguments[i]).stop_gradient();
  };
  if (std::none_of(signature.passed.begin(), signature.passed.end(), is_tracked)) return;
  prepare_to_write(unwrap(target));
  for (const int i : signature.passed) {
    if (is_tensor(arguments[i]) &&
        unwrap(arguments[i]).impl().storage.get() == unwrap(target).impl().storage.get()) {
      const nb::object copy = nb::steal(checked(wrap(clone(unwrap(arguments[i])))));
      keep_alive.append(copy);
      arguments[i] = copy.ptr();
    }
  }
}

// Where the tensors among the arguments are; without any, the current device.
Place place_among(const Signature& signature, const Signature::Arguments& arguments) {
  int highest = -1;
  for (const int i : signature.passed) {
    PyObject* x = arguments[i];
    if ((PyList_Check(x) || PyTuple_Check(x)) && Py_SIZE(x) > 0) x = PySequence_Fast_GET_ITEM(x, 0);
    if (is_tensor(x)) highest = std::max<int>(highest, unwrap(x).place().id);
  }
  // A size that is a tensor says nothing of where a new one belongs.
  return highest < 0 || signature.device >= 0 ? get_device() : Place{static_cast<uint8_t>(highest)};
}

PyObject* invoke(const Function& function, PyObject* const* args, Py_ssize_t count,
                 PyObject* keywords) {
  const Signature& signature = function.signature;
  Signature::Arguments arguments;
  nb::object spread;
  signature.bind(args, count, keywords, arguments, spread);
  const auto given = [&](int i) {
    return i >= 0 && arguments[i] != signature.parameters[i].default_value;
  };
  const auto is_set = [&](int i) {
    return given(i) && static_cast<bool>(nb::bool_(nb::handle(arguments[i])));
  };
  std::optional<Place> asked;
  if (given(signature.device) || given(signature.pin_memory)) {
    const nb::object id = nb::handle(hooks.place_id)(nb::handle(arguments[signature.device]),
                                                     is_set(signature.pin_memory));
    asked = Place{nb::cast<uint8_t>(id)};
  }
  const PlaceScope constants(!has_devices() ? Place{}
                             : asked        ? *asked
                                            : place_among(signature, arguments));
  PyObject* target = given(signature.out) ? arguments[signature.out] : nullptr;
  if (function.in_place) {
    check_type(target == nullptr, {}, "an in-place method takes no 'out'");
    target = arguments[0];
  }
  std::optional<nb::list> copies;
  if (target != nullptr) replace_by_copies(signature, arguments, target, copies.emplace());

  std::optional<AutoCastOff> no_casts;  // What is changed in place keeps its precision.
  if (is_on(kAutoCast) && function.name.ends_with('_')) no_casts.emplace();
  if (function.never_learned >= 0) check_not_learned(function, arguments);
  PythonCall call(signature, arguments);
  function.row(call);
  if (asked && call.result.defined()) call.result = call.result.to(*asked);
  if (target != nullptr) store_in_out(target, call.result, function.in_place);
  if (is_set(signature.requires_grad)) {
    (target != nullptr ? unwrap(target) : call.result).set_stop_gradient(false);
  }
  if (target != nullptr) return Py_NewRef(target);
  if (call.results) return call.results.release().ptr();
  const bool is_first = !signature.parameters.empty() && is_tensor(arguments[0]) &&
                        unwrap(arguments[0]).is_same(call.result);
  return is_first ? Py_NewRef(arguments[0]) : wrap(std::move(call.result));
}

const Function& function_of(PyObject* self) {
  return *reinterpret_cast<PyFunction*>(self)->function;
}

const Function& form_of(const Function& function, PyObject* const* args, Py_ssize_t count,
                        PyObject* keywords) {
  const bool is_second =
      function.second_form != nullptr && function.second_form->matches(args, count, keywords);
  return is_second ? *function.second_function : function;
}

// For the exporter: the row, every argument by name, and the type of each that reaches C++.
[[gnu::cold]] nb::tuple describe_call(const Function& called, PyObject* const* args,
                                      Py_ssize_t count, PyObject* keywords) {
  const ExporterScope off(nullptr);  // Looking at a traced size here is no use of it.
  const Function& function = form_of(called, args, count, keywords);
  const Signature& signature = function.signature;
  Signature::Arguments arguments;
  nb::object spread;
  signature.bind(args, count, keywords, arguments, spread);
  const auto keyword = [&](size_t i) { return nb::handle(signature.parameters[i].keyword); };
  const nb::dict named;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    named[keyword(i)] = nb::handle(arguments[i]);
  }
  const nb::dict types;
  for (size_t i = 0; i < signature.passed.size(); ++i) {
    types[keyword(signature.passed[i])] = function.row.types[i + 1];
  }
  return nb::make_tuple(function.row.name, function.in_place, named, types);
}

PyObject* call_function(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  return guarded([&] {
    try {
      const Function& function = function_of(self);
      const Py_ssize_t positional = PyVectorcall_NARGS(count);
      if (is_exporting()) {
        return call_exporter_with("function", describe_call(function, args, positional, keywords));
      }
      return invoke(form_of(function, args, positional, keywords), args, positional, keywords);
    } catch (Error& error) {
      error.called_from(function_of(self).name);
      throw;
    }
  });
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
  return fmt::format("({})", function.row.parameters);
}
std::string doc_of(const Function& function) {
  if (!function.in_place) return function.row.doc;
  return fmt::format("As `{}`, but stores the result over this tensor and returns that.",
                     function.row.name);
}

// For the stubs: the result's type, then that of each parameter that reaches C++.
std::string types_of(const Function& function) {
  std::string types;
  for (const char* type : function.row.types) types += fmt::format("{} ", type);
  return types;
}

PyObject* flags_of(PyObject* self, void* /*closure*/) {
  return PyLong_FromLong(function_of(self).row.flags);
}

PyGetSetDef attributes[] = {
    {"__name__", text_getter<name_of>},
    {"__qualname__", text_getter<name_of>},
    {"__doc__", text_getter<doc_of>},
    {"__text_signature__", text_getter<signature_of>},
    {"_types", text_getter<types_of>},
    {"_flags", flags_of},
    {},
};
PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(PyFunction, call), READONLY},
                         {}};
PyMethodDef methods[] = {
    {"__reduce__", [](PyObject* self, PyObject*) { return text_getter<name_of>(self, nullptr); },
     METH_NOARGS},
    {},
};

PyTypeObject* make_function_type() {
  PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)},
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

void bind_functions(nb::module_& module) {
  static auto& functions = *new std::deque<Function>;  // Callable until the process ends.
  PyTypeObject* type = make_function_type();
  const auto add = [&](const Export& row, bool in_place) {
    functions.push_back(
        {row, Signature(row), fmt::format("{}{}", row.name, in_place ? "_" : ""), in_place});
    const char* name = functions.back().name.c_str();
    check(!nb::hasattr(module, name), name, "is exported twice");
    const nb::object object = nb::steal(checked(type->tp_alloc(type, 0)));
    reinterpret_cast<PyFunction*>(object.ptr())->call = call_function;
    reinterpret_cast<PyFunction*>(object.ptr())->function = &functions.back();
    module.attr(name) = object;
    if (in_place || (row.flags & kMethod) != 0) nb::setattr(nb::handle(tensor_type), name, object);
  };
  for (const Export& row : exported_functions()) {
    add(row, false);
    if ((row.flags & kInPlace) != 0) add(row, true);
  }
  for (Function& function : functions) {
    for (const auto& [name, parameter] : kNeverLearned) {
      if (name == function.name) function.never_learned = parameter;
    }
    for (const SecondForm& form : kSecondForms) {
      if (form.function != function.name) continue;
      function.second_form = &form;
      function.second_function = &function_of(module.attr(form.row).ptr());
    }
  }
  module.def(
      "exported",
      [home = nb::handle(module)](uint32_t flag) {
        nb::dict found;
        for (const Export& row : exported_functions()) {
          if ((row.flags & flag) != 0) found[row.name] = home.attr(row.name);
        }
        return found;
      },
      nb::sig("def exported(flag: int, /) -> dict[str, Any]"));
}

}  // namespace oarlock::python
