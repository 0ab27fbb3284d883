// The two-loop recursion of L-BFGS: Nocedal and Wright, Numerical Optimization, algorithm 7.4.
#include "oarlock/ops/creation/filled.h"
#include "ops/common.h"
#include "optim/rule.h"

namespace oarlock::optim {

LbfgsDirection lbfgs_direction(const Tensor& gradient, const std::vector<Tensor>& steps,
                               const std::vector<Tensor>& changes, const std::vector<Tensor>& rho,
                               double scale) {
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
  direction.multiply_(scale);
  product *= scale;
  for (size_t i = 0; i < count; ++i) {
    const double factor = weights[i] - rho[i].item<double>() * product;
    product = add_then_dot(factor, steps[i], change_or_gradient(i + 1));
  }
  return {direction, product, std::move(weights)};
}

}  // namespace oarlock::optim
