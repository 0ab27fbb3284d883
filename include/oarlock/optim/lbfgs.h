// Quasi-Newton methods, which evaluate the loss several times for each step:
//
//   optim::LBFGS lbfgs(net.parameters(), {.max_iter = 500, .strong_wolfe = true});
//   lbfgs.step([&] {
//     lbfgs.clear_grad();
//     const Tensor loss = mse_loss(net.forward(x), y);
//     loss.backward();
//     return loss;
//   });
//
// Only the caller's function records gradients and runs under the caller's autocast.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock::optim {

enum class StopReason : uint8_t {
  kMaxIter,
  kMaxEval,
  kToleranceGrad,    // No element of the gradient is larger than that.
  kToleranceChange,  // The step, or the change of the loss, fell below that.
  kLineSearch,       // No length lowered the loss, as at the limit of the dtype's precision.
  kNotFinite,        // The loss or the gradient is NaN or infinite.
};

struct LBFGSOptions {
  double learning_rate = 1;
  int64_t max_iter = 20;                 // For one call of step().
  std::optional<int64_t> max_eval = {};  // If absent, a quarter more than max_iter.
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  int64_t history_size = 100;
  bool strong_wolfe = false;  // Searches for each step's length, starting from learning_rate.
};

// All that carries over between steps. Its tensors are replaced, never written to, so a copy is a
// checkpoint. Vectors hold all parameters, in float64 if any is, and otherwise in float32.
struct LBFGSState {
  int64_t evaluations = 0;
  int64_t iterations = 0;
  // As for lbfgs_direction. These and the rest are set from the first iteration on.
  std::vector<Tensor> steps = {};
  std::vector<Tensor> changes = {};
  std::vector<Tensor> rho = {};
  Tensor scale = {};
  // The latest iteration went `length` times `direction`, from this gradient and loss.
  Tensor direction = {};
  double length = 0;
  Tensor gradient = {};
  double loss = 0;
  std::vector<double> weights = {};
};

// Treats all parameters as one vector, and learns its curvature from the latest steps.
class LBFGS {
 public:
  explicit LBFGS(std::vector<Tensor> parameters, const LBFGSOptions& options = {});
  void set_options(const LBFGSOptions& options);

  // Takes up to max_iter steps, and returns the loss from before them. `closure` clears the
  // gradients, computes the loss, runs backward and returns the loss; with several ranks, its mean
  // over them. If it throws, the parameters stay at the last accepted point. If memory runs out,
  // they and the state are as before the call.
  Tensor step(const std::function<Tensor()>& closure);
  void clear_grad(bool set_to_zero = true);

  // Why the latest step() returned. Absent before the first, and if it threw.
  std::optional<StopReason> stop_reason() const { return stop_reason_; }
  const LBFGSState& state() const { return state_; }
  // Converts its tensors to the parameters' dtype. If they do not fit, nothing changes.
  void set_state(LBFGSState state);

 private:
  class Objective;

  StopReason descend(Objective& objective, double loss, Tensor gradient);
  void remember(const Tensor& gradient);

  std::vector<Tensor> parameters_;
  LBFGSOptions options_;
  LBFGSState state_;
  std::optional<StopReason> stop_reason_;
};

struct MinimizeOptions {
  int64_t max_iter = 50;
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;  // Of the largest element of a direction.
  // The first estimate, symmetric and positive definite. If undefined, it is the identity.
  Tensor inverse_hessian = {};
  int64_t max_line_search_iter = 50;
  double step_length = 1;      // What each line search tries first.
  int64_t history_size = 100;  // Only for minimize_lbfgs.
};

struct Minimum {
  StopReason stop_reason = StopReason::kMaxIter;
  int64_t evaluations = 0;
  Tensor position;
  Tensor value;
  Tensor gradient;
  Tensor inverse_hessian;  // Only from minimize_bfgs.

  bool is_converged() const {
    return stop_reason == StopReason::kToleranceGrad || stop_reason == StopReason::kToleranceChange;
  }
};

// Minimize a function from a float32 or float64 vector to one number, with the same line search.
// No tensor's grad() changes, and the result has no gradient.
Minimum minimize_bfgs(const std::function<Tensor(const Tensor&)>& function, const Tensor& start,
                      const MinimizeOptions& options = {});
Minimum minimize_lbfgs(const std::function<Tensor(const Tensor&)>& function, const Tensor& start,
                       const MinimizeOptions& options = {});

}  // namespace oarlock::optim
