// The kernel that passes on the weights of cov, and refuses those that cannot be weights.
#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "op/attrs/decompositions.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

void check_weights(const OpCall& call) {
  const bool are_counts = call.attrs.as<WeightsAttrs>().are_counts;
  const auto* weights = call.input<double>(0);
  for (int64_t i = 0, count = call.in(0).numel(); i < count; ++i) {
    check(weights[i] >= 0, "cov", "{} must not be negative, but holds {}",
          are_counts ? "fweights" : "aweights", weights[i]);
    check(!are_counts || weights[i] == std::floor(weights[i]), "cov",
          "fweights must be whole numbers, but holds {}", weights[i]);
  }
}

void copy_weights(const OpCall& call) {
  check_weights(call);
  std::copy_n(call.input<double>(0), call.out().numel(), call.output<double>());
}

const RegisterKernels kKernels{
    {.op = "checked_weights",
     .dtypes = dtypes(kFloat64),
     .run = copy_weights,
     .check_values = check_weights,
     .checked = input(0)},
};

}  // namespace
}  // namespace oarlock::cpu
