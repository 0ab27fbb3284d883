// The frequencies of a spectrum's bins, and their order.
#include <numeric>

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/fft.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/common.h"

namespace oarlock {
namespace {

// Those of the bins from 0 to n / 2.
Tensor positive_frequencies(std::string_view name, int64_t n, double spacing,
                            std::optional<DType> dtype) {
  check(n > 0 && spacing != 0, name, "needs n > 0 and d != 0, got n={} and d={}", n, spacing);
  const int64_t last = n / 2;
  return linspace(0, static_cast<double>(last) / (static_cast<double>(n) * spacing), last + 1,
                  dtype && is_inexact(*dtype) ? dtype : std::nullopt);
}

Tensor roll_by_half(std::string_view name, const Tensor& x, Dims axes, int64_t direction) {
  if (axes.empty()) {
    axes.resize(x.ndim());
    std::iota(axes.begin(), axes.end(), 0);
  }
  Dims shifts;
  for (const int64_t axis : axes) {
    const int along = normalize_axis(axis, x.ndim(), name);
    shifts.push_back(x.ndim() == 0 ? 0 : direction * (x.shape(along) / 2));
  }
  return axes.empty() ? clone(x) : roll(x, shifts, axes);
}

template <auto kFunction>
Tensor shift_row(const Tensor& x, const std::optional<Dims>& axes) {
  check(!(axes && axes->empty()), {}, "'axes' cannot be empty");
  return kFunction(x, axes.value_or(Dims{}));
}

constexpr const char* kFrequencyParameters =
    "n, d=1.0, dtype=None, name=None, *, out=None, device=None, requires_grad=False";

const Exports kExports{
    "fft",
    {
        {"fftfreq", &fftfreq, kFrequencyParameters, kFunction,
         "The frequency of each bin of fft, for `n` samples that are `d` apart."},
        {"rfftfreq", &rfftfreq, kFrequencyParameters, kFunction,
         "The frequency of each bin of rfft, for `n` samples that are `d` apart."},
        {"fftshift", shift_row<fftshift>, "x|input, axes|dim=None, name=None", kFunction,
         "Moves the zero frequency to the middle of `axes`, or of all axes."},
        {"ifftshift", shift_row<ifftshift>, "x|input, axes|dim=None, name=None", kFunction,
         "The inverse of fftshift."},
    }};

}  // namespace

Tensor fftfreq(int64_t n, double spacing, std::optional<DType> dtype) {
  const Tensor positive = positive_frequencies("fftfreq", n, spacing, dtype);
  return concat({narrow(positive, 0, 0, n - n / 2), -flip(narrow(positive, 0, 1, n / 2), {0})});
}

Tensor rfftfreq(int64_t n, double spacing, std::optional<DType> dtype) {
  return positive_frequencies("rfftfreq", n, spacing, dtype);
}

Tensor fftshift(const Tensor& x, const Dims& axes) { return roll_by_half("fftshift", x, axes, 1); }

Tensor ifftshift(const Tensor& x, const Dims& axes) {
  return roll_by_half("ifftshift", x, axes, -1);
}

}  // namespace oarlock
