// The C++ optimizers, for oarlock/optimizer. Programs change options and the attributes of
// parameters at any time, so every call passes them again.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/autograd/cycles.h"
#include "bindings/quasi_newton.h"
#include "bindings/support/casters.h"
#include "core/check.h"
#include "core/upcalls.h"
#include "lazy/context.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/optim.h"

namespace oarlock::python {
namespace {

using State = std::map<std::string, Tensor>;
using Slots = std::map<std::string, std::pair<double, std::vector<int64_t>>>;
using Ratios = std::optional<std::vector<double>>;
using Decays = std::optional<std::vector<bool>>;

// The first item of the options is the coefficient of the optimizer's L1Decay, or None.
using L1Decay = std::optional<double>;

// Fills `fields` from the other items.
template <class... Fields>
void unpack(const nb::tuple& values, Fields&... fields) {
  size_t i = 1;
  ((fields = nb::cast<Fields>(values[i++])), ...);
}

// The options that all optimizers have come first.
template <class Options, class... Fields>
void unpack_options(const nb::tuple& values, Options& options, Fields&... own) {
  unpack(values, options.learning_rate, options.weight_decay, options.clip_norm,
         options.multi_precision, own...);
}

void configure(optim::SGD& optimizer, const nb::tuple& values) {
  optim::SGDOptions options;
  unpack_options(values, options);
  optimizer.set_options(options);
}

void configure(optim::Momentum& optimizer, const nb::tuple& values) {
  optim::MomentumOptions options;
  unpack_options(values, options, options.momentum, options.use_nesterov, options.rescale_grad);
  optimizer.set_options(options);
}

void configure(optim::Adam& optimizer, const nb::tuple& values) {
  optim::AdamOptions options;
  unpack_options(values, options, options.beta1, options.beta2, options.epsilon, options.amsgrad,
                 options.lazy_mode);
  optimizer.set_options(options);
}

void configure(optim::Adagrad& optimizer, const nb::tuple& values) {
  optim::AdagradOptions options;
  unpack_options(values, options, options.epsilon, options.initial_accumulator_value);
  optimizer.set_options(options);
}

void configure(optim::Adadelta& optimizer, const nb::tuple& values) {
  optim::AdadeltaOptions options;
  unpack_options(values, options, options.epsilon, options.rho);
  optimizer.set_options(options);
}

void configure(optim::Adamax& optimizer, const nb::tuple& values) {
  optim::AdamaxOptions options;
  unpack_options(values, options, options.beta1, options.beta2, options.epsilon);
  optimizer.set_options(options);
}

void configure(optim::RMSProp& optimizer, const nb::tuple& values) {
  optim::RMSPropOptions options;
  unpack_options(values, options, options.rho, options.epsilon, options.momentum, options.centered);
  optimizer.set_options(options);
}

void configure(optim::Lamb& optimizer, const nb::tuple& values) {
  optim::LambOptions options;
  unpack_options(values, options, options.beta1, options.beta2, options.epsilon,
                 options.always_adapt);
  optimizer.set_options(options);
}

void configure(optim::NAdam& optimizer, const nb::tuple& values) {
  optim::NAdamOptions options;
  unpack_options(values, options, options.beta1, options.beta2, options.epsilon,
                 options.momentum_decay);
  optimizer.set_options(options);
}

void configure(optim::RAdam& optimizer, const nb::tuple& values) {
  optim::RAdamOptions options;
  unpack_options(values, options, options.beta1, options.beta2, options.epsilon);
  optimizer.set_options(options);
}

void configure(optim::ASGD& optimizer, const nb::tuple& values) {
  optim::ASGDOptions options;
  unpack_options(values, options, options.batch_num);
  optimizer.set_options(options);
}

void configure(optim::Rprop& optimizer, const nb::tuple& values) {
  optim::RpropOptions options;
  // The first step replaces the current rate.
  unpack_options(values, options, options.learning_rate, options.smallest_step,
                 options.largest_step, options.shrink, options.grow);
  optimizer.set_options(options);
}

nb::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

// None if there is no such attribute, as on a plain tensor. Raising and clearing an AttributeError
// would cost more than a small update.
nb::object attribute_or_none(nb::handle object, nb::handle name) {
  PyObject* value = nullptr;
#if PY_VERSION_HEX >= 0x030D0000
  const int found = PyObject_GetOptionalAttr(object.ptr(), name.ptr(), &value);
#else
  const int found = _PyObject_LookupAttr(object.ptr(), name.ptr(), &value);
#endif
  if (found < 0) throw nb::python_error();
  return found == 0 ? nb::none() : nb::steal(value);
}

double to_double(nb::handle number) {
  const double value = PyFloat_AsDouble(number.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

// See oarlock/_overrides.py. With `names`, only those hooks count.
bool is_overridden(nb::handle object, nb::handle names = nb::none()) {
  static const nb::handle kOwnHooks = interned("_own_hooks");
  PyTypeObject* type = Py_TYPE(object.ptr());
  PyObject* own_hooks = _PyType_Lookup(type, kOwnHooks.ptr());
  if (own_hooks == nullptr) return true;
  const nb::object attributes = nb::steal(PyObject_GenericGetDict(object.ptr(), nullptr));
  if (!attributes.is_valid()) throw nb::python_error();
  PyObject* name = nullptr;
  PyObject* own = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(own_hooks, &position, &name, &own) != 0;) {
    if (!names.is_none() && PySequence_Contains(names.ptr(), name) == 0) continue;
    const PyObject* found = _PyType_Lookup(type, name);
    if ((found != nullptr ? found : Py_None) != own) return true;
    if (PyDict_Contains(attributes.ptr(), name) != 0) return true;
  }
  return false;
}

// Absent if only the step in Python can honour the parameter's attributes.
std::optional<optim::ParameterOptions> options_of_parameter(nb::handle parameter) {
  static const nb::handle kOptimizeAttr = interned("optimize_attr");
  static const nb::handle kLearningRate = interned("learning_rate");
  static const nb::handle kRegularizer = interned("regularizer");
  static const nb::handle kCoefficient = interned("_coeff");
  static const nb::handle kOrder = interned("_order");
  static const nb::handle kNeedClip = interned("need_clip");
  optim::ParameterOptions options;
  if (const nb::object table = attribute_or_none(parameter, kOptimizeAttr); !table.is_none()) {
    if (!PyDict_Check(table.ptr())) return {};
    if (PyObject* scale = PyDict_GetItem(table.ptr(), kLearningRate.ptr())) {
      if (!PyFloat_Check(scale) && is_tensor(scale)) return {};
      options.learning_rate_scale = to_double(scale);
    }
  }
  if (const nb::object decay = attribute_or_none(parameter, kRegularizer); !decay.is_none()) {
    const nb::object order = attribute_or_none(decay, kOrder);
    if (order.is_none() || is_overridden(decay)) return {};
    (to_double(order) == 1 ? options.l1_decay : options.l2_decay) =
        to_double(decay.attr(kCoefficient));
  }
  if (const nb::object clip = attribute_or_none(parameter, kNeedClip); !clip.is_none()) {
    options.need_clip = static_cast<bool>(nb::bool_(clip));
  }
  return options;
}

std::optional<optim::ParameterOptions> options_at(size_t i, const nb::list& parameters,
                                                  const Ratios& ratios, const Decays& decays,
                                                  L1Decay l1_decay) {
  std::optional<optim::ParameterOptions> own = options_of_parameter(parameters[i]);
  if (!own) return own;
  if (!own->l1_decay && !own->l2_decay) own->l1_decay = l1_decay;
  if (ratios) own->learning_rate_scale *= ratios->at(i);
  if (decays) own->decay = decays->at(i);
  return own;
}

// `limits` is None, the largest norm in a tuple, or the least and the largest value.
std::function<Tensor(const Tensor&)> clip_within(nb::handle limits) {
  if (limits.is_none()) return nullptr;
  const double first = to_double(limits[0]);
  if (nb::len(limits) == 1)
    return [first](const Tensor& x) { return optim::clip_by_norm(x, first); };
  const double second = to_double(limits[1]);
  return [first, second](const Tensor& x) { return optim::clip_by_value(x, first, second); };
}

template <class Algorithm>
class Engine : public Algorithm {
 public:
  Engine() : Algorithm({}) {}

  // Readies the next step. False if these are other parameters, or the step needs Python.
  // `ratios` scales each parameter's learning rate, and `decays` says which ones decay.
  bool take(const nb::list& parameters, const nb::tuple& options, nb::handle limits,
            const Ratios& ratios, const Decays& decays) {
    if (!holds(parameters)) return false;
    configure(*this, options);
    const auto l1_decay = nb::cast<L1Decay>(options[0]);
    for (size_t i = 0; i < entries_.size(); ++i) {
      const auto own = options_at(i, parameters, ratios, decays, l1_decay);
      if (!own) return false;
      entries_[i].options = *own;
    }
    this->set_clip_each(clip_within(limits));
    return true;
  }

  // Readies a new engine for one update, of state that Python keeps.
  void take_one(const Tensor& parameter, const Tensor& gradient, const nb::tuple& options,
                const State& state, const std::optional<Tensor>& master) {
    refuse_in_capture(this->name_, "it has overrides or exposed state, so its step runs in Python");
    configure(*this, options);
    this->add_parameter(parameter);
    auto& entry = entries_.back();
    entry.gradient = gradient;
    entry.master = master.value_or(Tensor());
    for (const auto& slot : this->slots()) entry.state.push_back(state.at(slot.name));
  }

  // For each slot of state, its initial value and its shape for this parameter.
  Slots describe_slots(const nb::tuple& options, const Tensor& parameter) {
    configure(*this, options);
    Slots described;
    for (const auto& slot : this->slots()) {
      const Shape shape = slot.shape_for(parameter);
      described[slot.name] = {slot.initial, {shape.begin(), shape.end()}};
    }
    return described;
  }

  // Called before a static function that steps this optimizer. The function's traces have the
  // parameters' options built in, so a change to those invalidates the traces.
  void prepare(const nb::list& parameters, const nb::tuple& options, const Ratios& ratios,
               const Decays& decays) {
    configure(*this, options);
    const auto l1_decay = nb::cast<L1Decay>(options[0]);
    std::vector<Setting> settings;
    settings.reserve(parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      const auto own = options_at(i, parameters, ratios, decays, l1_decay);
      if (!own) break;
      settings.emplace_back(parameters[i].ptr(), own->learning_rate_scale, own->l1_decay,
                            own->l2_decay, own->decay, own->need_clip);
    }
    if (prepared_ && *prepared_ != settings) advance_trace_epoch();
    prepared_ = std::move(settings);
  }

  // Gives a new engine its parameters, and their state by position.
  void load(const nb::list& parameters, const nb::tuple& options, const State& state) {
    configure(*this, options);
    for (const nb::handle parameter : parameters) this->add_parameter(nb::cast<Tensor>(parameter));
    if (!state.empty()) this->set_state_dict(state);
  }

  bool holds(const nb::list& parameters) const {
    if (parameters.size() != entries_.size()) return false;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (!nb::cast<Tensor>(parameters[i]).is_same(entries_[i].parameter)) return false;
    }
    return true;
  }

  State state() { return this->state_dict(); }

  // For the garbage collector: a parameter's hook may refer to the optimizer, which makes a cycle.
  void visit_references(ReferenceVisitor& visitor) const {
    for (const auto& entry : entries_) visitor.visit_tensor(entry.parameter);
  }

 private:
  using Algorithm::entries_;
  using Setting = std::tuple<const void*, double, L1Decay, std::optional<double>, bool, bool>;

  std::optional<std::vector<Setting>> prepared_;
};

template <class Algorithm>
void bind_engine(nb::module_& module, const char* name) {
  using Bound = Engine<Algorithm>;
  nb::class_<Bound, optim::Optimizer>(module, name, holder_slots<Bound, &Bound::visit_references>())
      .def(nb::init<>())
      .def("take", &Bound::take, nb::arg("parameters"), nb::arg("options"),
           nb::arg("limits").none(), nb::arg("ratios") = nb::none(), nb::arg("decays") = nb::none())
      .def("take_one", &Bound::take_one, nb::arg("parameter"), nb::arg("gradient"),
           nb::arg("options"), nb::arg("state"), nb::arg("master").none())
      .def("describe_slots", &Bound::describe_slots)
      .def("prepare", &Bound::prepare, nb::arg("parameters"), nb::arg("options"),
           nb::arg("ratios") = nb::none(), nb::arg("decays") = nb::none())
      .def("load", &Bound::load)
      .def("holds", &Bound::holds)
      .def("state", &Bound::state);
}

}  // namespace

void bind_optimizers(nb::module_& module) {
  module.def("is_overridden", is_overridden, nb::arg("instance"),
             nb::arg("names").none() = nb::none());
  const nb::class_<optim::Optimizer> base(module, "Optimizer");
  module.def("step_together", [](const nb::list& engines) {
    SmallVector<optim::Optimizer*, 8> optimizers;
    for (const nb::handle engine : engines)
      optimizers.push_back(nb::cast<optim::Optimizer*>(engine));
    optim::Optimizer::step_together({optimizers.begin(), optimizers.end()});
  });
  bind_engine<optim::SGD>(module, "SGD");
  bind_engine<optim::Momentum>(module, "Momentum");
  bind_engine<optim::Adam>(module, "Adam");
  bind_engine<optim::AdamW>(module, "AdamW");
  bind_engine<optim::Adagrad>(module, "Adagrad");
  bind_engine<optim::Adadelta>(module, "Adadelta");
  bind_engine<optim::Adamax>(module, "Adamax");
  bind_engine<optim::RMSProp>(module, "RMSProp");
  bind_engine<optim::Lamb>(module, "Lamb");
  bind_engine<optim::NAdam>(module, "NAdam");
  bind_engine<optim::RAdam>(module, "RAdam");
  bind_engine<optim::ASGD>(module, "ASGD");
  bind_engine<optim::Rprop>(module, "Rprop");
  bind_quasi_newton(module);
  module.def("clip_by_global_norm",
             nb::overload_cast<const std::vector<Tensor>&, double, const std::vector<Tensor>&>(
                 &optim::clip_by_global_norm));
  module.def("clip_by_norm", &optim::clip_by_norm);
  module.def("clip_by_value", &optim::clip_by_value);
  module.def("clear_gradients", [](const nb::list& parameters, bool set_to_zero) {
    for (const nb::handle item : parameters) {
      const auto parameter = nb::cast<Tensor>(item);
      if (!parameter.stop_gradient()) parameter.clear_gradient(set_to_zero);
    }
  });
}

}  // namespace oarlock::python
