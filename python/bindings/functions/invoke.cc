// One call of a function: the choice of overload, the parameters that the bindings serve, and the
// shape of the result.
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/functions/function.h"
#include "bindings/functions/python_call.h"
#include "bindings/program/exporter.h"
#include "bindings/support/casters.h"
#include "core/device.h"
#include "dispatch/logical_layout.h"
#include "oarlock/device.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/state.h"
#include "ops/tensor/in_place.h"

namespace oarlock::python {
namespace {

bool has_deciding_type(const Overload& overload, PyObject* value) {
  const Signature& signature = overload.function->signature;
  const ValueType type = signature.schema.parameters[overload.position].type;
  if (type == ValueType::kBoolean) return PyBool_Check(value);
  if (is_tensor(value) && !overload.takes_tensor) return false;
  if (type == ValueType::kInt) return read_integer(value).has_value();
  return is_tensor(value) || value == signature.defaults[overload.position];
}

bool selects(const Overload& overload, const VectorCall& call) {
  const Signature& signature = overload.function->signature;
  if (!signature.takes_positional(call.count)) return false;
  if (call.count > overload.position && has_deciding_type(overload, call.args[overload.position])) {
    return true;
  }
  for (Py_ssize_t i = 0; overload.has_own_keyword && i < call.keyword_count(); ++i) {
    PyObject* keyword = PyTuple_GET_ITEM(call.keywords, i);
    if (PyUnicode_Compare(keyword, signature.names[overload.position]) == 0) return true;
  }
  return false;
}

const Function& overload_for(const Function& function, const VectorCall& call) {
  for (const Overload& overload : function.overloads) {
    if (selects(overload, call)) return *overload.function;
  }
  return function;
}

void store_in_out(PyObject* out, const Tensor& result, bool in_place) {
  check_type(is_tensor(out) && result.defined(), {}, "'out' must be a Tensor, not {}",
             Py_TYPE(out)->tp_name);
  if (in_place) return store_result(unwrap(out), result, {});
  check_fits(unwrap(out), result, {});
  assign(unwrap(out), result);
}

// The function may save an operand for backward, so it gets a copy of any that is to be
// overwritten.
void copy_overwritten_operands(const Schema& schema, Arguments& arguments, PyObject* target) {
  if (!is_tensor(target) || !is_grad_enabled()) return;
  const auto is_tracked = [&](int i) {
    return is_tensor(arguments[i]) && !unwrap(arguments[i]).stop_gradient();
  };
  if (std::ranges::none_of(schema.passed, is_tracked)) return;
  prepare_to_write(unwrap(target));
  for (const int i : schema.passed) {
    if (is_tensor(arguments[i]) &&
        unwrap(arguments[i]).impl().storage.get() == unwrap(target).impl().storage.get()) {
      arguments.replace(i, nb::steal(checked(wrap(clone(unwrap(arguments[i]))))));
    }
  }
}

// The place of the tensors among the arguments; without any, the current device.
Place place_among(const Signature& signature, const Arguments& arguments) {
  int highest = -1;
  for (const int i : signature.schema.passed) {
    PyObject* x = arguments[i];
    if ((PyList_Check(x) || PyTuple_Check(x)) && Py_SIZE(x) > 0) x = PySequence_Fast_GET_ITEM(x, 0);
    if (is_tensor(x)) highest = std::max<int>(highest, unwrap(x).place().id);
  }
  // A function with `device` creates a tensor. Its tensor arguments are sizes, which have no say.
  return highest < 0 || signature.device >= 0 ? get_device() : Place{static_cast<uint8_t>(highest)};
}

// Gives a list of results the type that the schema states. `out`, if not null, receives them.
PyObject* pack(const Function& function, nb::object results, PyObject* out) {
  if (out != nullptr && function.schema().result == ValueType::kTensorOrTuple) {
    // As for nonzero: the tuple holds the columns of the one tensor that is the other result.
    store_in_out(out, stack(nb::cast<std::vector<Tensor>>(results), 1), false);
    results = nb::cast(unbind(unwrap(out), 1));
  } else if (out != nullptr) {
    const bool is_list = PyList_Check(out) || PyTuple_Check(out);
    check_type(is_list && nb::len(out) == nb::len(results), {},
               "'out' must be a tuple of {} Tensors", nb::len(results));
    const nb::tuple targets{nb::handle(out)};
    for (size_t i = 0; i < targets.size(); ++i) {
      store_in_out(targets[i].ptr(), unwrap(results[i].ptr()), false);
    }
    results = nb::list(targets);
  }
  if (function.result_type.is_valid()) return function.result_type(*results).release().ptr();
  if (function.schema().result == ValueType::kTensorOrTuple) return PyList_AsTuple(results.ptr());
  return results.release().ptr();
}

PyObject* invoke(const Function& function, const VectorCall& given_arguments) {
  const Signature& signature = function.signature;
  Arguments arguments;
  signature.bind(given_arguments, arguments);
  const auto given = [&](int i) { return i >= 0 && arguments[i] != signature.defaults[i]; };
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
  if (target != nullptr) copy_overwritten_operands(signature.schema, arguments, target);

  std::optional<AutoCastOff> no_casts;  // What is changed in place keeps its precision.
  if (autocasts() && function.name.ends_with('_')) no_casts.emplace();
  PythonCall call(signature, arguments);
  signature.schema(call);
  if (call.results) return pack(function, std::move(call.results), target);
  if (asked && call.result.defined()) call.result = call.result.to(*asked);
  if (target != nullptr) store_in_out(target, call.result, function.in_place);
  if (is_set(signature.requires_grad)) {
    (target != nullptr ? unwrap(target) : call.result).set_stop_gradient(false);
  }
  if (target != nullptr) return Py_NewRef(target);
  const bool is_first = arguments[0] != nullptr && is_tensor(arguments[0]) &&
                        unwrap(arguments[0]).is_same(call.result);
  return is_first ? Py_NewRef(arguments[0]) : wrap(std::move(call.result));
}

// For jit.save: the row's name, whether the call is in place, every argument by name, and the type
// of each argument that reaches C++.
[[gnu::cold]] nb::tuple describe_call(const Function& called, const VectorCall& call) {
  const ExporterScope off(nullptr);  // Looking at a traced size here must not fix its value.
  const Function& function = overload_for(called, call);
  const Signature& signature = function.signature;
  Arguments arguments;
  signature.bind(call, arguments);
  const nb::dict named;
  for (size_t i = 0; i < signature.names.size(); ++i) {
    named[nb::handle(signature.names[i])] = nb::handle(arguments[i]);
  }
  const nb::dict types;
  for (const int i : signature.schema.passed) {
    types[nb::handle(signature.names[i])] = python_type(signature.schema.parameters[i].type);
  }
  return nb::make_tuple(signature.schema.def.name, function.in_place, named, types);
}

[[gnu::cold]] PyObject* export_call(const Function& function, const VectorCall& call) {
  if (!function.schema().is_storable()) {
    refuse_if_exporting("calls a function that a program cannot hold");
  }
  return call_exporter_with("function", describe_call(function, call));
}

}  // namespace

PyObject* call_function(const Function& function, const VectorCall& call) noexcept {
  return guarded([&] {
    try {
      if (is_exporting()) return export_call(function, call);
      return invoke(overload_for(function, call), call);
    } catch (Error& error) {
      error.called_from(function.name);
      throw;
    }
  });
}

}  // namespace oarlock::python
