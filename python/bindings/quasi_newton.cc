// LBFGS, whose state Python keeps between steps, and the functions that minimize.
#include "bindings/quasi_newton.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <exception>

#include "bindings/support/casters.h"
#include "oarlock/optim.h"
#include "oarlock/optim/lbfgs.h"

namespace oarlock::python {
namespace {

using optim::LBFGS;
using optim::LBFGSState;

// In the order of StopReason.
constexpr std::array kStopReasons = {"max_iter",         "max_eval",    "tolerance_grad",
                                     "tolerance_change", "line_search", "not_finite"};

// Calls visit(key, field) for what exists from the first iteration on, under Paddle's keys.
template <class State, class Visit>
void for_each_field(State& state, const Visit& visit) {
  visit("old_sk", state.steps);
  visit("old_yk", state.changes);
  visit("ro", state.rho);
  visit("H_diag", state.scale);
  visit("d", state.direction);
  visit("alpha", state.length);
  visit("prev_flat_grad", state.gradient);
  visit("prev_loss", state.loss);
}

void load_state(LBFGS& engine, const nb::dict& given, std::vector<double> weights) {
  LBFGSState state{.weights = std::move(weights)};
  const auto read = [&]<class T>(const char* key, T& field) {
    if (given.contains(key) && !nb::try_cast(given[key], field)) {
      fail(ErrorKind::kInvalidType, "LBFGS", "the state's '{}' has the wrong type", key);
    }
  };
  read("func_evals", state.evaluations);
  read("n_iter", state.iterations);
  if (state.iterations > 0) for_each_field(state, read);
  engine.set_state(std::move(state));
}

std::tuple<nb::dict, std::vector<double>> state_of(const LBFGS& engine) {
  const LBFGSState& state = engine.state();
  const nb::dict fields;
  fields["func_evals"] = state.evaluations;
  fields["n_iter"] = state.iterations;
  if (state.iterations > 0) {
    for_each_field(state, [&](const char* key, const auto& field) { fields[key] = field; });
  }
  return {fields, state.weights};
}

// Returns why it stopped.
const char* step(LBFGS& engine, const nb::callable& closure) {
  // The engine undoes a step that runs out of memory, which it must be told in its own terms.
  std::exception_ptr memory_error;
  try {
    engine.step([&] {
      try {
        return nb::cast<Tensor>(closure());
      } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_MemoryError)) throw;
        memory_error = std::current_exception();
        throw std::bad_alloc();
      }
    });
  } catch (const std::bad_alloc&) {
    std::rethrow_exception(memory_error ? memory_error : std::current_exception());
  }
  return kStopReasons[static_cast<size_t>(engine.stop_reason().value_or(optim::StopReason{}))];
}

// BFGS, or L-BFGS if there is a `history_size`.
auto minimize(const nb::callable& function, const Tensor& start, int64_t max_iter,
              double tolerance_grad, double tolerance_change,
              const std::optional<Tensor>& inverse_hessian, int64_t max_line_search_iter,
              double step_length, std::optional<int64_t> history_size) {
  const auto objective = [&](const Tensor& x) {
    const nb::object y = function(x);
    check_type(is_tensor(y.ptr()), {}, "objective_func must return a Tensor, not {}",
               Py_TYPE(y.ptr())->tp_name);
    return unwrap(y.ptr());
  };
  const optim::Minimum found = (history_size ? optim::minimize_lbfgs : optim::minimize_bfgs)(
      objective, start,
      {max_iter, tolerance_grad, tolerance_change, inverse_hessian.value_or(Tensor()),
       max_line_search_iter, step_length, history_size.value_or(0)});
  return std::tuple(found.is_converged(), found.evaluations, found.position, found.value,
                    found.gradient, found.inverse_hessian);
}

}  // namespace

void bind_quasi_newton(nb::module_& module) {
  nb::class_<LBFGS>(module, "LBFGS")
      .def(nb::init<std::vector<Tensor>>())
      .def("set_options",
           [](LBFGS& engine, double learning_rate, int64_t max_iter, int64_t max_eval,
              double tolerance_grad, double tolerance_change, int64_t history_size, bool searches) {
             engine.set_options({learning_rate, max_iter, max_eval, tolerance_grad,
                                 tolerance_change, history_size, searches});
           })
      .def("load_state", load_state)
      .def("state", state_of)
      .def("step", step);
  module.def("minimize_quasi_newton", minimize, nb::arg("function"), nb::arg("start"),
             nb::arg("max_iter"), nb::arg("tolerance_grad"), nb::arg("tolerance_change"),
             nb::arg("inverse_hessian").none(), nb::arg("max_line_search_iter"),
             nb::arg("step_length"), nb::arg("history_size").none());
  module.def("lbfgs_direction", [](const Tensor& gradient, const std::vector<Tensor>& steps,
                                   const std::vector<Tensor>& changes,
                                   const std::vector<Tensor>& rho, double scale) {
    optim::LbfgsDirection found = optim::lbfgs_direction(gradient, steps, changes, rho, scale);
    return std::tuple(found.direction, found.slope, std::move(found.weights));
  });
}

}  // namespace oarlock::python
