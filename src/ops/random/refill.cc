// Overwrites a tensor with draws that are a formula of uniform or normal ones.
#include "ops/random/refill.h"

#include <numbers>

#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/shape/broadcast.h"
#include "ops/common.h"

namespace oarlock {
namespace {

DType working_dtype(const Tensor& x) {
  check_type(is_floating(x.dtype()), {}, "needs floats, not {}", x.dtype());
  return is_half(x.dtype()) ? kFloat32 : x.dtype();
}

Tensor uniform_for(const Tensor& x) { return rand(x.shape(), working_dtype(x)); }

// A parameter, outside the graph and in the dtype that the draws for x have.
Tensor parameter_for(const Tensor& x, const Operand& value) {
  if (!value.is_tensor()) return full({}, value.scalar(), working_dtype(x));
  return expand(cast(make_alias(value.tensor()), working_dtype(x)), x.shape());
}

Tensor fill_normal(const Tensor& x, double mean, double deviation) {
  return refill(x, normal(x.shape(), mean, deviation, x.dtype()));
}

Tensor fill_log_normal(const Tensor& x, double mean, double deviation) {
  return refill(x, exp(normal(x.shape(), mean, deviation, working_dtype(x))));
}

Tensor fill_exponential(const Tensor& x, double rate) {
  check(rate > 0, {}, "lam={} is not positive", rate);
  return refill(x, log1p(-uniform_for(x)) / -rate);
}

// As in Paddle, probabilities beyond [0, 1] count as its ends.
Tensor fill_bernoulli(const Tensor& x, const Operand& probability) {
  const Tensor model = is_floating(x.dtype()) ? x : empty_like(x, kFloat32);
  return refill(x, uniform_for(model) < parameter_for(model, probability));
}

Tensor fill_cauchy(const Tensor& x, const Operand& location, const Operand& scale) {
  const Tensor centre = parameter_for(x, location);
  const Tensor width = parameter_for(x, scale);
  return refill(x, centre + width * tan((uniform_for(x) - 0.5) * std::numbers::pi));
}

Tensor fill_geometric(const Tensor& x, const Operand& probability) {
  const Tensor p = parameter_for(x, probability);
  if (probability.is_tensor()) {
    check(read_scalar(all((p > 0) & (p <= 1))).to_int() != 0, {},
          "a probability is outside (0, 1]");
  } else {
    const double value = probability.scalar().to_double();
    check(value > 0 && value <= 1, {}, "probs={} is outside (0, 1]", value);
  }
  return refill(x, log1p(-uniform_for(x)) / log1p(-p));
}

const Exports kRandomExports{
    "tensor.random",
    {
        {"normal_", &fill_normal, "x|input, mean=0.0, std=1.0, name=None", kFunction | kMethod,
         "Overwrites x with normally distributed values."},
        {"log_normal_", &fill_log_normal, "x|input, mean=1.0, std=2.0, name=None",
         kFunction | kMethod,
         "Overwrites x with values whose logarithm is normal, with this `mean` and `std`."},
        {"bernoulli_", &fill_bernoulli, "x|input, p=0.5, name=None", kFunction | kMethod,
         "Overwrites x with ones, each with the probability `p`, and zeros."},
        {"exponential_", &fill_exponential, "x|input, lam|lambd=1.0, name=None", kMethod,
         "Overwrites x with exponentially distributed values, at the rate `lam`."},
    },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"cauchy_", &fill_cauchy, "x|input, loc=0, scale=1, name=None", kFunction | kMethod,
         "Overwrites x with draws from Cauchy's distribution."},
        {"geometric_", &fill_geometric, "x|input, probs, name=None", kFunction | kMethod,
         "Overwrites x with waiting times for a success of probability `probs`. As in Paddle they "
         "are not rounded: `floor` gives the numbers of failures."},
    },
};

}  // namespace
}  // namespace oarlock
