#include "autograd/fingerprint.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/device.h"
#include "core/upcalls.h"
#include "graph/origin.h"
#include "lazy/context.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/common.h"

namespace oarlock {
namespace {

constexpr int64_t kFewestProjections = 16;
constexpr int64_t kWidth = 256;  // The most values that one step sums into one.
constexpr int64_t kMostSteps = 16;
// Masked scores lie at or below minus this, and would swamp the other elements.
constexpr double kMask = 1e4;

// Relative to the norm.
double tolerance_of(DType dtype) {
  if (is_half(dtype)) return dtype == kFloat16 ? 1e-3 : 4e-3;
  return dtype == kFloat32 || dtype == kComplex64 ? 1e-5 : 1e-10;
}

// `x` is contiguous, and `first` counts from its first element.
Tensor part_of(const Tensor& x, int64_t first, const Shape& shape) {
  return make_alias(x, {shape, contiguous_strides(shape), x.impl().offset + first});
}

}  // namespace

bool Fingerprint::matches(const Fingerprint& other) const {
  if (!projections.defined() || !other.projections.defined()) return true;
  const HiddenOps hidden;
  const std::vector<double> ours = projections.to_vector<double>();
  const std::vector<double> theirs = other.projections.to_vector<double>();
  double norm = 0;
  double distance = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (!std::isfinite(ours[i]) && !std::isfinite(theirs[i])) continue;
    norm = std::hypot(norm, ours[i]);
    distance = std::hypot(distance, ours[i] - theirs[i]);
  }
  return std::isfinite(distance) && distance <= tolerance * norm;
}

Fingerprint Fingerprinter::take(const Tensor& x) {
  // Leaving masked scores out takes two more passes. On the host, a first try shows whether they
  // are needed.
  const bool may_look = x.place().is_cpu() && thread_state.lazy == nullptr;
  Fingerprint print = take_like(x, {.skips_masked = !may_look});
  if (!may_look || !print.projections.defined()) return print;
  const HiddenOps hidden;
  const auto is_modest = [](double value) { return std::abs(value) < kMask; };
  if (std::ranges::all_of(print.projections.to_vector<double>(), is_modest)) return print;
  return take_like(x, {.skips_masked = true});
}

Fingerprint Fingerprinter::take_like(const Tensor& x, const Fingerprint& first) {
  // The host cannot read the results of a device graph that is being captured.
  if (!x.defined() || x.is_selected_rows() || is_capturing()) return {};
  const HiddenOps hidden;
  const NoGrad no_grad;
  const PlaceScope constants(x.place());
  return {project(x, first.skips_masked), tolerance_of(x.dtype()), first.skips_masked};
}

Tensor Fingerprinter::project(const Tensor& x, bool skips_masked) {
  Tensor values = make_alias(x, geometry_of(x));
  if (is_complex(x.dtype())) values = stack({real(values), imag(values)});
  if (values.dtype() != kFloat64) {
    values = cast(values, is_integer(values.dtype()) ? kFloat64 : kFloat32);
  }
  if (skips_masked) values = where(values > -kMask, values, 0);
  values = contiguous(values);
  values = part_of(values, 0, {values.numel()});
  if (values.numel() <= 2 * kFewestProjections) return clone(values);
  const Tensor& weights = weights_for(values);
  for (int64_t step = 0; values.numel() > 2 * kFewestProjections; ++step) {
    const int64_t width = std::min(kWidth, values.numel() / kFewestProjections);
    const int64_t rows = values.numel() / width;
    const int64_t rest = values.numel() % width;
    const Tensor sums = matmul(part_of(values, 0, {rows, width}), part_of(weights, step, {width}));
    values = rest == 0 ? sums : concat({sums, part_of(values, rows * width, {rest})});
  }
  return values;
}

// The weights have either sign, and none is so small that it hides an element.
const Tensor& Fingerprinter::weights_for(const Tensor& values) {
  for (const Tensor& weights : weights_) {
    if (weights.place() == values.place() && weights.dtype() == values.dtype()) return weights;
  }
  std::vector<double> numbers(kWidth + kMostSteps);
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): each call needs the same.
  for (double& number : numbers) {
    number = std::ldexp(static_cast<double>(random()), -31) - 0.5;
    number += std::copysign(0.5, number);
  }
  return weights_.emplace_back(cast(to_tensor(numbers), values.dtype()).to(values.place()));
}

}  // namespace oarlock
