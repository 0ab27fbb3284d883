#include "bindings/functions/signature.h"

#include <algorithm>
#include <cmath>

namespace oarlock::python {
namespace {

// Paddle also takes these keywords, which are PyTorch's and NumPy's.
constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"input", "x"},           {"tensors", "x"},
    {"other", "y"},           {"exponent", "y"},
    {"dim", "axis"},          {"size", "shape"},
    {"keepdims", "keepdim"},  {"start_dim", "start_axis"},
    {"end_dim", "stop_axis"}, {"mat2", "y"},
    {"eps", "epsilon"},       {"target", "label"},
    {"dims", "repeat_times"}, {"end", "stop"},
    {"steps", "num"},         {"n", "num_rows"},
    {"m", "num_columns"},     {"dims", "axis"},
};

// PyTorch's functions of these names mean something else, so its keywords must not pass for ours.
constexpr std::string_view kWithoutAliases[] = {"max", "min", "sort", "split"};

// Each of these gives the usual spelling of an argument, or null if there is nothing to change.

nb::object float_as_integer(PyObject* value) {
  const bool is_whole = PyFloat_Check(value) && std::fmod(PyFloat_AS_DOUBLE(value), 1) == 0;
  return is_whole ? nb::steal(checked(PyNumber_Long(value))) : nb::object();
}

nb::object data_as_tensors(PyObject* value) {
  if (!PyList_Check(value) && !PyTuple_Check(value)) return {};
  nb::list tensors;
  for (const nb::handle item : nb::tuple(nb::handle(value))) {
    tensors.append(is_tensor(item.ptr()) ? nb::borrow(item) : nb::handle(hooks.as_tensor)(item));
  }
  return tensors;
}

nb::object text_as_float(PyObject* value) {
  return PyUnicode_Check(value) ? nb::steal(checked(PyFloat_FromString(value))) : nb::object();
}

// Parameters that Paddle reads more leniently than others of their type. One for each function.
constexpr struct {
  std::string_view function;
  std::string_view parameter;
  nb::object (*respell)(PyObject*);
} kLenient[] = {
    {"linspace", "num", float_as_integer}, {"topk", "k", float_as_integer},
    {"full", "fill_value", text_as_float}, {"hstack", "x", data_as_tensors},
    {"vstack", "x", data_as_tensors},
};

PyObject* parse_default(std::string_view text) {
  if (text == "None") return Py_None;
  if (text == "True") return Py_True;
  if (text == "False") return Py_False;
  const nb::dict scope;
  return checked(PyRun_String(std::string(text).c_str(), Py_eval_input, scope.ptr(), scope.ptr()));
}

}  // namespace

Signature::Signature(const Export& row)
    : takes_aliases_(std::count(std::begin(kWithoutAliases), std::end(kWithoutAliases),
                                std::string_view(row.name)) == 0) {
  for (std::string_view rest = row.parameters; !rest.empty();) {
    const std::string_view text = rest.substr(0, rest.find(", "));
    rest.remove_prefix(std::min(rest.size(), text.size() + 2));
    const int index = static_cast<int>(parameters.size());
    if (text == "*") {
      positional_count_ = index;
      continue;
    }
    const size_t equals = text.find('=');
    const std::string name(text.substr(0, equals));
    parameters.push_back(
        {name, checked(PyUnicode_InternFromString(name.c_str())),
         equals == std::string_view::npos ? nullptr : parse_default(text.substr(equals + 1))});
    int* served = name == "out"             ? &out
                  : name == "device"        ? &device
                  : name == "requires_grad" ? &requires_grad
                  : name == "pin_memory"    ? &pin_memory
                                            : nullptr;
    if (served != nullptr) *served = index;
    if (served == nullptr && name != "name") passed.push_back(index);
    for (const auto& lenient : kLenient) {
      if (lenient.function != row.name || lenient.parameter != name) continue;
      lenient_ = index;
      respell_ = lenient.respell;
    }
  }
  if (positional_count_ < 0) positional_count_ = static_cast<int>(parameters.size());
  check(passed.size() + 1 == row.types.size() && parameters.size() <= kMostParameters, row.name,
        "the exported parameters ({}) do not match the C++ function", row.parameters);
  for (size_t i = 0; i < passed.size() && spread_ < 0 && (row.flags & kSpread) != 0; ++i) {
    if (std::string_view(row.types[i + 1]) == kPythonType<Dims>) spread_ = passed[i];
  }
}

int Signature::find(PyObject* keyword) const {
  const int count = static_cast<int>(parameters.size());
  for (int i = 0; i < count; ++i) {
    if (parameters[i].keyword == keyword) return i;
  }
  const std::string_view name = nb::borrow<nb::str>(keyword).c_str();
  const auto named = [&](std::string_view wanted) {
    const auto is_it = [&](const Parameter& parameter) { return parameter.name == wanted; };
    return static_cast<int>(std::find_if(parameters.begin(), parameters.end(), is_it) -
                            parameters.begin());
  };
  int index = named(name);
  for (const auto& [alias, meaning] : kAliases) {
    if (takes_aliases_ && index == count && alias == name) index = named(meaning);
  }
  check_type(index < count, {}, "there is no parameter '{}'", name);
  return index;
}

void Signature::bind(PyObject* const* args, Py_ssize_t count, PyObject* keywords,
                     Arguments& arguments, nb::object& made) const {
  arguments = {};
  if (spread_ >= 0 && count > spread_ + 1 && !PyList_Check(args[spread_]) &&
      read_integer(args[spread_ + 1])) {
    nb::list sizes;
    for (Py_ssize_t i = spread_; i < count; ++i) sizes.append(nb::handle(args[i]));
    made = std::move(sizes);
    std::copy_n(args, spread_, arguments.begin());
    arguments[spread_] = made.ptr();
  } else {
    check_type(count <= positional_count_, {}, "takes at most {} positional arguments, not {}",
               positional_count_, count);
    for (Py_ssize_t i = 0; i < count; ++i) arguments[i] = args[i];
  }
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
    const int index = find(PyTuple_GET_ITEM(keywords, i));
    check_type(arguments[index] == nullptr, {}, "'{}' is given twice", parameters[index].name);
    arguments[index] = args[count + i];
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    PyObject* default_value = parameters[i].default_value;
    if (arguments[i] == nullptr) {
      check_type(default_value != nullptr, {}, "the argument '{}' is missing", parameters[i].name);
      arguments[i] = default_value;
    } else if (arguments[i] == Py_None && (default_value == Py_True || default_value == Py_False)) {
      arguments[i] = Py_False;  // As in Paddle.
    }
  }
  if (respell_ == nullptr) return;
  if (nb::object usual = respell_(arguments[lenient_]); usual.is_valid()) {
    made = std::move(usual);
    arguments[lenient_] = made.ptr();
  }
}

}  // namespace oarlock::python
