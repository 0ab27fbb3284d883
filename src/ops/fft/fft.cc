// Fourier transforms. Three ops serve all the functions. Each is linear, and its gradient is one of
// the three with the steps reversed, so they give derivatives of any order.
#include "oarlock/ops/fft.h"

#include <algorithm>
#include <cmath>

#include "op/attrs/fourier.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"
#include "ops/fft/operands.h"
#include "ops/nn/arguments.h"

namespace oarlock {
namespace {

template <bool kGivesReal>
void infer_fourier(OpCall& call) {
  const auto& attrs = call.attrs.as<FourierAttrs>();
  const DType real = real_dtype(call.in(0).dtype());
  Shape shape = call.in(0).shape();
  for (const FourierStep& step : std::span(attrs.steps).first(attrs.step_count)) {
    shape[step.axis] = step.result_length;
  }
  call.set_kernel_dtype(call.in(0).dtype());
  call.add_output(shape, kGivesReal ? real : real == kFloat64 ? kComplex128 : kComplex64);
}

void apply_adjoint(const OpDef& adjoint, Vjp& c) {
  FourierAttrs attrs = c.attrs.as<FourierAttrs>();
  const auto steps = std::span(attrs.steps).first(attrs.step_count);
  std::ranges::reverse(steps);
  for (FourierStep& step : steps) step.result_length = c.shape(0)[step.axis];
  attrs.inverse ^= 1;
  c.set(0, apply(adjoint, {c.g()}, attrs));
}

OpDef fourier_op(const char* name, void (*infer)(OpCall&), GradientRule rule) {
  return {.name = name,
          .infer = infer,
          .linear_in = {input(0)},
          .axes = {.indices = cell(0) | cell(3) | cell(6)},
          .amp = {AmpClass::kFloat32},
          .vjp = rule};
}

void real_to_complex_rule(Vjp& c);

const OpDef kComplexToComplex = fourier_op("fft_c2c", infer_fourier<false>,
                                           [](Vjp& c) { apply_adjoint(kComplexToComplex, c); });
const OpDef kRealToComplex = fourier_op("fft_r2c", infer_fourier<false>, real_to_complex_rule);
const OpDef kComplexToReal =
    fourier_op("fft_c2r", infer_fourier<true>, [](Vjp& c) { apply_adjoint(kRealToComplex, c); });

void real_to_complex_rule(Vjp& c) { apply_adjoint(kComplexToReal, c); }

// What the functions for one, two and n dimensions share.
struct Family {
  const OpDef& op;
  bool inverse;
  std::array<std::string_view, 3> names;
};

constexpr Family kFft{kComplexToComplex, false, {"fft", "fft2", "fftn"}};
constexpr Family kIfft{kComplexToComplex, true, {"ifft", "ifft2", "ifftn"}};
constexpr Family kRfft{kRealToComplex, false, {"rfft", "rfft2", "rfftn"}};
constexpr Family kIrfft{kComplexToReal, true, {"irfft", "irfft2", "irfftn"}};
constexpr Family kHfft{kComplexToReal, false, {"hfft", "hfft2", "hfftn"}};
constexpr Family kIhfft{kRealToComplex, true, {"ihfft", "ihfft2", "ihfftn"}};

using Steps = SmallVector<FourierStep, FourierAttrs::kMostSteps>;

// In the order in which they run. The real step, which is along the last of the axes, comes first
// or last.
Steps steps_for(const OpDef& op, std::string_view name, const Tensor& x, const Dims& sizes,
                const Dims& axes) {
  const int rank = x.ndim();
  check(sizes.empty() || axes.empty() || sizes.size() == axes.size(), name,
        "the lengths {} do not match the axes {}", sizes, axes);
  const int count = !axes.empty() ? axes.size() : !sizes.empty() ? sizes.size() : rank;
  check(count > 0 && count <= rank, name, "cannot transform {} axes of the shape {}",
        std::max(count, 1), x.shape());
  Steps steps;
  for (int i = 0; i < count; ++i) {
    const int64_t given = axes.empty() ? i - count : axes[i];
    check(given >= -rank && given < rank, name, "the shape {} has no axis {}", x.shape(), given);
    const int64_t axis = given < 0 ? given + rank : given;
    check(std::ranges::count(steps, axis, &FourierStep::axis) == 0, name,
          "the axes {} name one twice", axes);
    const bool is_last = i + 1 == count;
    int64_t points = x.shape()[axis];
    if (!sizes.empty()) {
      points = sizes[i];
      check(points > 0, name, "a signal's length must be positive, got {}", points);
    } else if (is_last && &op == &kComplexToReal) {
      check(points > 0, name, "axis {} of the shape {} holds no bins", given, x.shape());
      points = checked_multiply(2, points - 1, name);
    }
    steps.push_back({axis, points, is_last && &op == &kRealToComplex ? points / 2 + 1 : points});
  }
  if (&op != &kComplexToReal) std::ranges::reverse(steps);
  return steps;
}

double scale_for(std::span<const FourierStep> steps, bool inverse, FftNorm norm) {
  double points = 1;
  for (const FourierStep& step : steps) points *= std::max(1.0, static_cast<double>(step.points));
  if (norm == FftNorm::kOrtho) return 1 / std::sqrt(points);
  return inverse == (norm == FftNorm::kBackward) ? 1 / points : 1;
}

Tensor transform(const Family& family, std::string_view name, const Tensor& x, const Dims& sizes,
                 const Dims& axes, FftNorm norm) {
  const Steps steps = steps_for(family.op, name, x, sizes, axes);
  const bool to_real = &family.op == &kComplexToReal;
  Tensor y = without_integers(x);
  for (int first = 0; first < steps.size(); first += FourierAttrs::kMostSteps) {
    const int count = std::min(FourierAttrs::kMostSteps, steps.size() - first);
    const std::span<const FourierStep> some(&steps[first], count);
    const bool has_real_step = to_real ? first + count == steps.size() : first == 0;
    FourierAttrs attrs{.step_count = count,
                       .inverse = family.inverse ? 1 : 0,
                       .scale = scale_for(some, family.inverse, norm),
                       .inner_weight = to_real && has_real_step ? 2.0 : 1.0};
    std::ranges::copy(some, attrs.steps.begin());
    y = apply(has_real_step ? family.op : kComplexToComplex, {y}, attrs);
  }
  return y;
}

Tensor along_one(const Family& family, const Tensor& x, std::optional<int64_t> n, int64_t axis,
                 FftNorm norm) {
  return transform(family, family.names[0], x, n ? Dims{*n} : Dims{}, {axis}, norm);
}

Tensor along_two(const Family& family, const Tensor& x, const Dims& s, const Dims& axes,
                 FftNorm norm) {
  check(axes.size() == 2, family.names[1], "needs two axes, got {}", axes);
  return transform(family, family.names[1], x, s, axes, norm);
}

FftNorm parse_norm(std::string_view name) {
  constexpr std::string_view kNames[] = {"backward", "forward", "ortho"};
  return static_cast<FftNorm>(find_choice({}, "norm", name, kNames));
}

template <auto kFunction>
Tensor one_row(const Tensor& x, std::optional<int64_t> n, int64_t axis, std::string_view norm) {
  return kFunction(x, n, axis, parse_norm(norm));
}

// An empty list in C++ stands for the default, which Python's must not be taken for.
template <auto kFunction>
Tensor several_row(const Tensor& x, const std::optional<Dims>& s, const std::optional<Dims>& axes,
                   std::string_view norm) {
  check(!(s && s->empty()) && !(axes && axes->empty()), {}, "'s' and 'axes' cannot be empty");
  return kFunction(x, s.value_or(Dims{}), axes.value_or(Dims{}), parse_norm(norm));
}

constexpr const char* kOne =
    "x|input, n=None, axis|dim=-1, norm='backward', name=None, *, out=None";
constexpr const char* kTwo =
    "x|input, s=None, axes|dim=[-2, -1], norm='backward', name=None, *, out=None";
constexpr const char* kAny =
    "x|input, s=None, axes|dim=None, norm='backward', name=None, *, out=None";

const Exports kExports{
    "fft",
    {
        {"fft", one_row<fft>, kOne, kFunction,
         "The discrete Fourier transform along `axis`.\n\n"
         "x is first cut or padded with zeros to `n` points. `norm` names the direction that\n"
         "divides by n, 'backward' or 'forward'; with 'ortho', both divide by its square root."},
        {"ifft", one_row<ifft>, kOne, kFunction, "The inverse of fft."},
        {"rfft", one_row<rfft>, kOne, kFunction,
         "The first n // 2 + 1 bins of the fft of a real signal, which determine the rest."},
        {"irfft", one_row<irfft>, kOne, kFunction,
         "The real signal of `n` points whose rfft is x.\n\n"
         "By default n is 2 * (bins - 1), so a signal of odd length needs `n`."},
        {"hfft", one_row<hfft>, kOne, kFunction,
         "The real spectrum of a Hermitian signal of `n` points, given its first half."},
        {"ihfft", one_row<ihfft>, kOne, kFunction, "The inverse of hfft."},
        {"fft2", several_row<fft2>, kTwo, kFunction, "fftn along two axes."},
        {"ifft2", several_row<ifft2>, kTwo, kFunction, "The inverse of fft2."},
        {"rfft2", several_row<rfft2>, kTwo, kFunction, "rfftn along two axes."},
        {"irfft2", several_row<irfft2>, kTwo, kFunction, "The inverse of rfft2."},
        {"hfft2", several_row<hfft2>, kTwo, kFunction, "hfftn along two axes."},
        {"ihfft2", several_row<ihfft2>, kTwo, kFunction, "The inverse of hfft2."},
        {"fftn", several_row<fftn>, kAny, kFunction,
         "fft along each of `axes`, with the lengths `s`.\n\n"
         "Without axes, it takes as many last ones as `s` has, or else all."},
        {"ifftn", several_row<ifftn>, kAny, kFunction, "The inverse of fftn."},
        {"rfftn", several_row<rfftn>, kAny, kFunction,
         "rfft along the last of `axes`, then fft along the others."},
        {"irfftn", several_row<irfftn>, kAny, kFunction,
         "The inverse of rfftn. `s` has the lengths of the result."},
        {"hfftn", several_row<hfftn>, kAny, kFunction,
         "fft along all but the last of `axes`, then hfft along that."},
        {"ihfftn", several_row<ihfftn>, kAny, kFunction, "The inverse of hfftn."},
    }};

}  // namespace

#define OARLOCK_FOURIER_FAMILY(name, family)                                           \
  Tensor name(const Tensor& x, std::optional<int64_t> n, int64_t axis, FftNorm norm) { \
    return along_one(family, x, n, axis, norm);                                        \
  }                                                                                    \
  Tensor name##2(const Tensor& x, const Dims& s, const Dims& axes, FftNorm norm) {     \
    return along_two(family, x, s, axes, norm);                                        \
  }                                                                                    \
  Tensor name##n(const Tensor& x, const Dims& s, const Dims& axes, FftNorm norm) {     \
    return transform(family, (family).names[2], x, s, axes, norm);                     \
  }

OARLOCK_FOURIER_FAMILY(fft, kFft)
OARLOCK_FOURIER_FAMILY(ifft, kIfft)
OARLOCK_FOURIER_FAMILY(rfft, kRfft)
OARLOCK_FOURIER_FAMILY(irfft, kIrfft)
OARLOCK_FOURIER_FAMILY(hfft, kHfft)
OARLOCK_FOURIER_FAMILY(ihfft, kIhfft)

}  // namespace oarlock
