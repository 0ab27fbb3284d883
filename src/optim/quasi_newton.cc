#include "optim/quasi_newton.h"

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/linalg.h"
#include "ops/common.h"
#include "optim/rule.h"

namespace oarlock::optim {

double largest_magnitude(const Tensor& vector) {
  return vector.numel() > 0 ? abs(vector).max().item<double>() : 0;
}

double dot_product(const Tensor& x, const Tensor& y) { return (x * y).sum().item<double>(); }

void push_latest(std::vector<Tensor>& history, const Tensor& item, int64_t size) {
  history.push_back(item);
  if (std::ssize(history) > size) history.erase(history.begin(), history.end() - size);
}

// Nocedal and Wright, Numerical Optimization, algorithm 7.4.
LbfgsDirection two_loop_direction(const Tensor& gradient, const std::vector<Tensor>& steps,
                                  const std::vector<Tensor>& changes,
                                  const std::vector<Tensor>& rho, double scale,
                                  const Tensor& first_estimate) {
  const size_t count = steps.size();
  check(changes.size() == count && rho.size() == count, "lbfgs_direction",
        "the history has {} steps, but {} changes of the gradient and {} values of rho", count,
        changes.size(), rho.size());
  const NoGrad no_grad;
  const Tensor direction = zeros(gradient.shape(), gradient.dtype()).to(gradient.place());
  // Each addition to the direction also takes the dot product that the next one needs.
  const auto add_then_dot = [&](double factor, const Tensor& addend, const Tensor& probe) {
    const Tensor number = full({}, factor, kFloat64).to(gradient.place());
    apply_all(kAddThenDot, {direction, addend, probe, number});
    return number.item<double>();
  };
  const auto change_or_gradient = [&](size_t i) { return i < count ? changes[i] : gradient; };
  const auto step_before = [&](size_t i) { return i > 0 ? steps[i - 1] : change_or_gradient(0); };

  std::vector<double> weights(count);
  double product = add_then_dot(-1, gradient, step_before(count));
  for (size_t i = count; i-- > 0;) {
    weights[i] = rho[i].item<double>() * product;
    product = add_then_dot(-weights[i], changes[i], step_before(i));
  }
  if (first_estimate.defined()) {
    direction.copy_(matmul(first_estimate, direction));
    product = dot_product(direction, change_or_gradient(0));
  } else {
    direction.multiply_(scale);
    product *= scale;
  }
  for (size_t i = 0; i < count; ++i) {
    const double factor = weights[i] - rho[i].item<double>() * product;
    product = add_then_dot(factor, steps[i], change_or_gradient(i + 1));
  }
  return {direction, product, std::move(weights)};
}

LbfgsDirection lbfgs_direction(const Tensor& gradient, const std::vector<Tensor>& steps,
                               const std::vector<Tensor>& changes, const std::vector<Tensor>& rho,
                               double scale) {
  return two_loop_direction(gradient, steps, changes, rho, scale, {});
}

}  // namespace oarlock::optim
