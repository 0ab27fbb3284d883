#include "oarlock/optim/lbfgs.h"

#include <gtest/gtest.h>

#include <cmath>

#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/operators.h"
#include "optim/line_search.h"

namespace oarlock::optim {
namespace {

Tensor rosenbrock(const Tensor& x) {
  const Tensor valley = x[1] - x[0] * x[0];
  return 100 * valley * valley + (1 - x[0]) * (1 - x[0]);
}

void step(LBFGS& lbfgs, const Tensor& x) {
  lbfgs.step([&] {
    lbfgs.clear_grad();
    Tensor loss = rosenbrock(x);
    loss.backward();
    return loss;
  });
}

TEST(LineSearch, MeetsBothConditions) {
  const std::function<LinePoint(double)> lines[] = {
      [](double t) {
        return LinePoint{t, -t / (t * t + 2), (t * t - 2) / std::pow(t * t + 2, 2)};
      },
      [](double t) {
        return LinePoint{t, std::pow(t - 1, 4), 4 * std::pow(t - 1, 3)};
      },
      [](double t) {
        return t < 0.7 ? LinePoint{t, t * t - t, 2 * t - 1} : LinePoint{t, NAN, NAN};
      },
  };
  for (const auto& line : lines) {
    for (const double first : {1e-3, 0.1, 10.0, 1000.0}) {
      const LinePoint start = line(0);
      const LinePoint found = strong_wolfe(line, start, first, 1e-9, 26);
      EXPECT_LE(found.loss, start.loss + 1e-4 * found.length * start.slope);
      EXPECT_LE(std::abs(found.slope), 0.9 * std::abs(start.slope));
    }
  }
}

TEST(LBFGS, ResumesFromACopyOfItsState) {
  const Tensor x = to_tensor({-1.2, 1.0}).set_stop_gradient(false);
  LBFGS first({x, x}, {.max_iter = 5, .max_eval = 100, .strong_wolfe = true});
  step(first, x);
  EXPECT_EQ(first.stop_reason(), StopReason::kMaxIter);

  const LBFGSOptions options{.max_iter = 100, .strong_wolfe = true};
  const Tensor y = x.detach().clone().set_stop_gradient(false);
  LBFGS second({y}, options);
  second.set_state(first.state());
  first.set_options(options);
  step(first, x);
  step(second, y);
  EXPECT_EQ(x.to_vector<double>(), y.to_vector<double>());
  EXPECT_NEAR(x[0].item(), 1, 1e-4);
  EXPECT_THROW(LBFGS({to_tensor({1.0})}).set_state(first.state()), Error);
}

TEST(Minimize, FindsTheMinimum) {
  for (const auto minimize : {minimize_bfgs, minimize_lbfgs}) {
    const Minimum found = minimize(rosenbrock, to_tensor({-1.2, 1.0}), {.max_iter = 100});
    EXPECT_TRUE(found.is_converged());
    EXPECT_NEAR(found.position[0].item(), 1, 1e-6);
  }
}

}  // namespace
}  // namespace oarlock::optim
