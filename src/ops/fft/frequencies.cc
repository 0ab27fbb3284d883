// The frequencies of a spectrum's bins, and their order.
#include <numeric>

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/fft.h"
#include "oarlock/ops/shape/rearrange.h"
#include "ops/common.h"

namespace oarlock {
namespace {

// The frequencies of the bins [first, end), computed in double precision.
Tensor frequencies(std::string_view name, int64_t n, double spacing, int64_t first, int64_t end,
                   std::optional<DType> dtype) {
  check(n > 0 && spacing != 0, name, "needs n > 0 and d != 0, got n={} and d={}", n, spacing);
  const DType wanted = dtype.value_or(get_default_dtype());
  const Tensor bins = arange(first, end, 1, kInt64).astype(kFloat64);
  return (bins / (static_cast<double>(n) * spacing))
      .astype(is_inexact(wanted) ? wanted : get_default_dtype());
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
  return ifftshift(frequencies("fftfreq", n, spacing, -(n / 2), n - n / 2, dtype));
}

Tensor rfftfreq(int64_t n, double spacing, std::optional<DType> dtype) {
  return frequencies("rfftfreq", n, spacing, 0, n / 2 + 1, dtype);
}

Tensor fftshift(const Tensor& x, const Dims& axes) { return roll_by_half("fftshift", x, axes, 1); }

Tensor ifftshift(const Tensor& x, const Dims& axes) {
  return roll_by_half("ifftshift", x, axes, -1);
}

}  // namespace oarlock
