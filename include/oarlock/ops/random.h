// Random tensors, from one counter-based generator: a seed gives the same values at any thread
// count.
#pragma once

#include <cstdint>
#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

void seed(uint64_t value);

Tensor rand(const Shape& shape, std::optional<DType> dtype = {});
Tensor randn(const Shape& shape, std::optional<DType> dtype = {});
// In [min, max).
Tensor uniform(const Shape& shape, double min, double max, std::optional<DType> dtype = {});
Tensor normal(const Shape& shape, double mean, double std, std::optional<DType> dtype = {});
// In [low, high).
Tensor randint(int64_t low, int64_t high, const Shape& shape, DType dtype = kInt64);
Tensor randperm(int64_t n, DType dtype = kInt64);
// 1 with each probability, else 0.
Tensor bernoulli(const Tensor& probabilities);
// `count` positions in each row, drawn in proportion to the weights there.
Tensor multinomial(const Tensor& weights, int64_t count = 1, bool replacement = false);

}  // namespace oarlock
