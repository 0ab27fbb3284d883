// Draws with parameters for each element, which take a varying number of random bits.
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/shape/broadcast.h"
#include "ops/common.h"
#include "ops/random/generator.h"

namespace oarlock {
namespace {

void infer_variates(OpCall& call) {
  check_type(is_floating(call.in(0).dtype()), {}, "needs floats, not {}", call.in(0).dtype());
  infer_like_input(call);
}

// Each takes its parameters, and then the stream.
OpDef variates_op(const char* name, void (*infer)(OpCall&)) {
  return {.name = name, .infer = infer, .tags = kRandom, .vjp = NoRule::kNotDifferentiable};
}

const OpDef kPoisson = variates_op("poisson", infer_variates);
const OpDef kStandardGamma = variates_op("standard_gamma", infer_variates);
const OpDef kBinomial =
    variates_op("binomial", [](OpCall& call) { call.add_output(call.in(0).shape(), kInt64); });

const Exports kExports{
    "tensor.random",
    {
        {"poisson", &poisson, "x|input, name=None", kFunction,
         "Counts from Poisson's distribution, at the rates in x and in its dtype."},
        {"binomial", &binomial, "count, prob, name=None", kFunction,
         "How many of `count` trials succeed, each with the probability `prob`, as int64."},
        {"standard_gamma", &standard_gamma, "x|input, name=None", kFunction,
         "Draws from gamma distributions of rate 1, whose concentrations are in x."},
    },
};

}  // namespace

Tensor poisson(const Tensor& rates) {
  Tensor counts = apply(kPoisson, {make_alias(rates), next_random_stream()});
  if (rates.stop_gradient() || !is_grad_enabled()) return counts;
  // As in Paddle, the counts stay in the graph, and pass back zeros.
  return where(full({}, true, kBool), counts, rates);
}

Tensor standard_gamma(const Tensor& concentrations) {
  return apply(kStandardGamma, {make_alias(concentrations), next_random_stream()});
}

Tensor binomial(const Tensor& trials, const Tensor& probabilities) {
  check_type(!is_complex(trials.dtype()) && is_floating(probabilities.dtype()), "binomial",
             "needs real counts and floating probabilities, not {} and {}", trials.dtype(),
             probabilities.dtype());
  const Shape shape = broadcast_shapes(trials.shape(), probabilities.shape(), "binomial");
  const auto widened = [&](const Tensor& x) {
    return expand(cast(make_alias(x), kFloat64), shape);
  };
  return apply(kBinomial, {widened(trials), widened(probabilities), next_random_stream()});
}

}  // namespace oarlock
