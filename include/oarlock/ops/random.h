// Random tensors, from one counter-based generator: a seed gives the same values at any thread
// count.
#pragma once

#include <cstdint>
#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

void seed(uint64_t value);

// All that decides the draws to come, on every device.
struct GeneratorState {
  uint64_t seed = 0;
  uint64_t draws = 0;  // Random ops since it was seeded.
};
GeneratorState get_rng_state();
void set_rng_state(const GeneratorState& state);

Tensor rand(const Shape& shape, std::optional<DType> dtype = {});
Tensor randn(const Shape& shape, std::optional<DType> dtype = {});
// In [min, max).
Tensor uniform(const Shape& shape, double min, double max, std::optional<DType> dtype = {});
Tensor normal(const Shape& shape, double mean, double std, std::optional<DType> dtype = {});
// In [low, high).
Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype = kInt64);
// In the shape and on the place of x, and by default in its dtype.
Tensor rand_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor randn_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor randint_like(const Tensor& x, int64_t low, int64_t high, std::optional<DType> dtype = {});
Tensor randperm(int64_t n, DType dtype = kInt64);
// 1 with each probability, else 0.
Tensor bernoulli(const Tensor& probabilities);
// `count` positions in each row, drawn in proportion to the weights there.
Tensor multinomial(const Tensor& weights, int64_t count = 1, bool replacement = false);

// One draw for each element. Negative parameters are errors.
Tensor poisson(const Tensor& rates);
Tensor standard_gamma(const Tensor& concentrations);
// The successes among whole numbers of trials, as int64.
Tensor binomial(const Tensor& trials, const Tensor& probabilities);

}  // namespace oarlock
