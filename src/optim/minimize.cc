// BFGS and L-BFGS on a function of one vector: Nocedal and Wright, Numerical Optimization,
// algorithms 6.1 and 7.5. They differ only in how they keep the inverse Hessian.
#include <cmath>
#include <map>

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/decompositions.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/optim/lbfgs.h"
#include "ops/common.h"
#include "optim/line_search.h"
#include "optim/quasi_newton.h"

namespace oarlock::optim {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

// Beyond this, the curvature along a step is too small for an update to be finite in float32.
constexpr double kLargestRho = 1e30;

class FullEstimate {
 public:
  FullEstimate(const Tensor& start, const MinimizeOptions& options)
      : matrix(options.inverse_hessian.defined()
                   ? options.inverse_hessian.clone()
                   : eye(start.numel(), {}, start.dtype()).to(start.place())) {}

  Tensor direction(const Tensor& gradient) const { return -matmul(matrix, gradient); }

  // The update as one symmetric pair of outer products, which needs no product of matrices.
  void learn(const Tensor& step, const Tensor& change, double rho) {
    const Tensor mapped = matmul(matrix, change);
    const Tensor partner =
        step * (rho * (1 + rho * dot_product(change, mapped)) / 2) - mapped * rho;
    const Tensor half = step.unsqueeze(1) * partner;
    matrix = matrix + (half + half.transpose({1, 0}));
  }

  Tensor matrix;
};

class LimitedEstimate {
 public:
  explicit LimitedEstimate(const MinimizeOptions& options) : options_(options) {
    check(options.history_size > 0, "minimize_lbfgs", "history_size must be positive, got {}",
          options.history_size);
  }

  Tensor direction(const Tensor& gradient) const {
    return two_loop_direction(gradient, steps_, changes_, rho_, 1, options_.inverse_hessian)
        .direction;
  }

  void learn(const Tensor& step, const Tensor& change, double rho) {
    push_latest(steps_, step, options_.history_size);
    push_latest(changes_, change, options_.history_size);
    push_latest(rho_, number_for(rho, kFloat64, {}), options_.history_size);
  }

 private:
  const MinimizeOptions& options_;
  std::vector<Tensor> steps_;
  std::vector<Tensor> changes_;
  std::vector<Tensor> rho_;
};

void check_arguments(std::string_view op, const Tensor& start, const MinimizeOptions& options) {
  check_type(start.dtype() == kFloat32 || start.dtype() == kFloat64, op,
             "the position must be float32 or float64, not {}", start.dtype());
  check(start.ndim() == 1, op, "the position must be a vector, but has the shape {}",
        start.shape());
  check(options.step_length > 0 && options.max_line_search_iter > 0, op,
        "the line search needs a positive length and number of trials, got {} and {}",
        options.step_length, options.max_line_search_iter);
  const Tensor& matrix = options.inverse_hessian;
  if (!matrix.defined()) return;
  check(matrix.shape() == Shape{start.numel(), start.numel()} && matrix.dtype() == start.dtype(),
        op, "the inverse Hessian is {} {}, but the position {} {}", matrix.dtype(), matrix.shape(),
        start.dtype(), start.shape());
  // A computed inverse is symmetric only up to rounding.
  const double tolerance = start.dtype() == kFloat32 ? 1e-5 : 1e-10;
  check(
      largest_magnitude(matrix - matrix.transpose({1, 0})) <= tolerance * largest_magnitude(matrix),
      op, "the inverse Hessian must be finite and symmetric");
  cholesky(matrix).sum().item();  // Fails unless it is positive definite, also if ops are deferred.
}

template <class Estimate>
Minimum descend(const Function& function, const Tensor& start, const MinimizeOptions& options,
                OwnArithmetic& arithmetic, Estimate& estimate) {
  Minimum found;
  const auto evaluate = [&](const Tensor& position) {
    ++found.evaluations;
    const Tensor x = position.detach();
    x.set_stop_gradient(false);
    return arithmetic.as_caller([&] {
      const Tensor y = function(x);
      check(y.numel() == 1 && is_floating(y.dtype()), {},
            "the function must give one real number, not {} of the shape {}", y.dtype(), y.shape());
      return std::pair(y.detach(), grad({y}, {x})[0]);
    });
  };
  const auto stop = [&](StopReason reason) {
    found.stop_reason = reason;
    return found;
  };
  found.position = start.clone();
  std::tie(found.value, found.gradient) = evaluate(found.position);
  for (int64_t iteration = 0;; ++iteration) {
    const auto loss = found.value.item<double>();
    const double steepest = largest_magnitude(found.gradient);
    if (!std::isfinite(loss) || !std::isfinite(steepest)) return stop(StopReason::kNotFinite);
    if (steepest <= options.tolerance_grad) return stop(StopReason::kToleranceGrad);
    if (iteration >= options.max_iter) return stop(StopReason::kMaxIter);
    const Tensor direction = estimate.direction(found.gradient);
    const double reach = largest_magnitude(direction);
    if (reach <= options.tolerance_change) return stop(StopReason::kToleranceChange);

    std::map<double, Tensor> values;  // As the function gave them, by length.
    const auto along = [&](double length) {
      const auto [value, gradient] = evaluate(found.position + direction * length);
      values[length] = value;
      return LinePoint{length, value.template item<double>(), dot_product(gradient, direction),
                       gradient};
    };
    const LinePoint here{0, loss, dot_product(found.gradient, direction), found.gradient};
    if (!(here.slope < 0)) return stop(StopReason::kLineSearch);
    const LinePoint point =
        strong_wolfe(along, here, options.step_length, options.tolerance_change / reach,
                     options.max_line_search_iter);
    if (point.length == 0) return stop(StopReason::kLineSearch);
    const Tensor step = direction * point.length;
    const Tensor change = point.gradient - found.gradient;
    found.position = found.position + step;
    found.value = values.at(point.length);
    found.gradient = point.gradient;
    // Only a positive curvature keeps the estimate positive definite.
    const double rho = 1 / dot_product(step, change);
    if (rho > 0 && rho < kLargestRho) estimate.learn(step, change, rho);
  }
}

}  // namespace

Minimum minimize_bfgs(const Function& function, const Tensor& start,
                      const MinimizeOptions& options) {
  OwnArithmetic arithmetic;
  check_arguments("minimize_bfgs", start, options);
  FullEstimate estimate(start, options);
  Minimum found = descend(function, start, options, arithmetic, estimate);
  found.inverse_hessian = estimate.matrix;
  return found;
}

Minimum minimize_lbfgs(const Function& function, const Tensor& start,
                       const MinimizeOptions& options) {
  OwnArithmetic arithmetic;
  check_arguments("minimize_lbfgs", start, options);
  LimitedEstimate estimate(options);
  return descend(function, start, options, arithmetic, estimate);
}

}  // namespace oarlock::optim
