#include "bindings/functions/signature.h"

#include <algorithm>
#include <cmath>

#include "oarlock/autograd.h"

namespace oarlock::python {
namespace {

bool is_list_or_tuple(PyObject* object) { return PyList_Check(object) || PyTuple_Check(object); }

nb::object object_of(const Literal& literal) {
  if (literal.is_none()) return nb::none();
  if (literal.is_number()) return nb::steal(checked(number_object(literal.number)));
  if (literal.is_text()) return nb::str(literal.text.c_str());
  nb::list items;
  for (const Literal& item : literal.items) items.append(object_of(item));
  return items;
}

nb::object tensors_from_data(PyObject* items) {
  nb::list tensors;
  for (const nb::handle item : nb::tuple(nb::handle(items))) {
    tensors.append(is_tensor(item.ptr()) ? nb::borrow(item) : nb::handle(hooks.as_tensor)(item));
  }
  return tensors;
}

// The argument in the form that its type takes, or null if it has that form already.
nb::object usual_form(Reading reading, PyObject* value) {
  if (reading == Reading::kWholeFloat && PyFloat_Check(value) &&
      std::fmod(PyFloat_AS_DOUBLE(value), 1) == 0) {
    return nb::steal(checked(PyNumber_Long(value)));
  }
  if (reading == Reading::kNumericText && PyUnicode_Check(value)) {
    return nb::steal(checked(PyFloat_FromString(value)));
  }
  if (reading == Reading::kArrays && is_list_or_tuple(value)) return tensors_from_data(value);
  if (reading == Reading::kOneOrList && is_tensor(value)) return nb::make_tuple(nb::handle(value));
  return {};
}

// Whether the positional arguments from `first` on are the items of `parameter`.
bool gathers(const Parameter& parameter, const VectorCall& call, Py_ssize_t first) {
  if (call.count <= first) return false;
  if (parameter.variadic) return call.count > first + 1 || !is_list_or_tuple(call.args[first]);
  return call.count > first + 1 && !PyList_Check(call.args[first]) &&
         read_integer(call.args[first + 1]);
}

// Not where None suggests a choice of its own, such as all axes or no bound: that is an error.
bool takes_none_for_default(const Parameter& parameter) {
  constexpr std::string_view kTurnedOffByNone[] = {"p", "min", "max", "alpha", "epsilon"};
  const std::string_view name = parameter.name;
  if (name == "data_format") return true;
  if (parameter.is_optional || name.find("axis") != std::string_view::npos ||
      name.starts_with("dim") || name.starts_with("reduc") || name.starts_with("ignore_") ||
      std::ranges::count(kTurnedOffByNone, name) > 0) {
    return false;
  }
  return parameter.type == ValueType::kInt || parameter.type == ValueType::kFloat ||
         parameter.type == ValueType::kScalar || parameter.type == ValueType::kText ||
         parameter.type == ValueType::kDType;
}

}  // namespace

void Arguments::replace(size_t i, const nb::object& value) {
  if (!owned.is_valid()) owned = nb::list();
  nb::borrow<nb::list>(owned).append(value);
  values[i] = value.ptr();
}

Signature::Signature(const Schema& schema) : schema(schema) {
  for (int i = 0; i < std::ssize(schema.parameters); ++i) {
    const Parameter& parameter = schema.parameters[i];
    names.push_back(checked(PyUnicode_InternFromString(std::string(parameter.name).c_str())));
    nb::object fallback = parameter.variadic ? nb::tuple() : nb::object();
    if (parameter.default_value) fallback = object_of(*parameter.default_value);
    defaults.push_back(fallback.release().ptr());

    if (parameter.role == Role::kOut) out = i;
    if (parameter.role == Role::kDevice) device = i;
    if (parameter.role == Role::kRequiresGrad) requires_grad = i;
    if (parameter.role == Role::kPinMemory) pin_memory = i;
    if (!parameter.keyword_only) ++positional_count_;
    const bool spreads = (schema.flags & kSpread) != 0 && parameter.type == ValueType::kInts;
    if (gathering_ < 0 && (spreads || parameter.variadic)) gathering_ = i;
    has_readings_ |= parameter.reading != Reading::kUsual;
  }
}

int Signature::find(PyObject* keyword) const {
  // Keywords in source code are interned, so comparing addresses nearly always finds them.
  const auto found = std::ranges::find(names, keyword);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  const std::string_view name = nb::borrow<nb::str>(keyword).c_str();
  const int index = schema.find(name);
  check_type(index >= 0, {}, "there is no parameter '{}'", name);
  return index;
}

inline void Signature::bind_positional(const VectorCall& call, Arguments& arguments) const {
  Py_ssize_t count = call.count;
  if (gathering_ >= 0 && gathers(schema.parameters[gathering_], call, gathering_)) {
    nb::list items;
    for (Py_ssize_t i = gathering_; i < count; ++i) items.append(nb::handle(call.args[i]));
    arguments.replace(gathering_, items);
    count = gathering_;
  }
  check_type(count <= positional_count_, {}, "takes at most {} positional arguments, not {}",
             positional_count_, count);
  for (Py_ssize_t i = 0; i < count; ++i) arguments[i] = call.args[i];
}

void Signature::bind_keywords(const VectorCall& call, Arguments& arguments) const {
  for (Py_ssize_t i = 0; i < call.keyword_count(); ++i) {
    const int index = find(PyTuple_GET_ITEM(call.keywords, i));
    if (arguments[index] != nullptr) {
      // As in Paddle, a keyword together with its alias is a ValueError.
      fail(index < call.count ? ErrorKind::kInvalidType : ErrorKind::kInvalidArgument, {},
           "'{}' is given twice", schema.parameters[index].name);
    }
    arguments[index] = call.args[call.count + i];
  }
}

void Signature::apply_readings(Arguments& arguments) const {
  for (const int i : schema.passed) {
    const Parameter& parameter = schema.parameters[i];
    if (parameter.reading == Reading::kNoGrad) {
      check(!is_tensor(arguments[i]) || !is_grad_enabled() || unwrap(arguments[i]).stop_gradient(),
            {}, "'{}' needs a gradient, and would get none as a number; detach it", parameter.name);
    } else if (const nb::object usual = usual_form(parameter.reading, arguments[i])) {
      arguments.replace(i, usual);
    }
  }
}

void Signature::bind(const VectorCall& call, Arguments& arguments) const {
  bind_positional(call, arguments);
  if (call.keywords != nullptr) bind_keywords(call, arguments);
  for (size_t i = 0; i < defaults.size(); ++i) {
    PyObject* fallback = defaults[i];
    if (arguments[i] == nullptr) {
      if (fallback == nullptr) {
        fail(ErrorKind::kInvalidType, {}, "the argument '{}' is missing",
             schema.parameters[i].name);
      }
      arguments[i] = fallback;
    } else if (arguments[i] == Py_None && fallback != nullptr && fallback != Py_None) {
      if (PyBool_Check(fallback)) {
        arguments[i] =
            schema.parameters[i].name == "unbiased" ? fallback : Py_False;  // As in Paddle.
      } else if (takes_none_for_default(schema.parameters[i])) {
        arguments[i] = fallback;
      }
    }
  }
  if (has_readings_) apply_readings(arguments);
}

}  // namespace oarlock::python
