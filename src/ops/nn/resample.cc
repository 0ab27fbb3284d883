// Resampling is linear, and its adjoint is the same op with the taps transposed.
#include "ops/nn/resample.h"

#include "oarlock/ops/elementwise/cast.h"
#include "ops/common.h"
#include "ops/nn/spatial_helpers.h"
#include "ops/nn/window.h"

namespace oarlock {
namespace {

Tensor apply_resample(const Tensor& x, const ResampleAttrs& attrs);

const ResampledAxis& along(const ResampleAttrs& attrs, const Tensor& x, int axis) {
  return attrs.axes[axis - x.ndim() + kWindowAxes];
}

const OpDef kResample{
    .name = "resample",
    .infer =
        [](OpCall& call) {
          const auto& attrs = call.attrs.as<ResampleAttrs>();
          const Tensor& x = call.in(0);
          Shape shape = x.shape();
          for (int axis = 2; axis < x.ndim(); ++axis) {
            const ResampledAxis& sizes = along(attrs, x, axis);
            check(shape[axis] == (attrs.adjoint != 0 ? sizes.output : sizes.input), {},
                  "x {} does not fit its taps", x.shape());
            shape[axis] = attrs.adjoint != 0 ? sizes.input : sizes.output;
          }
          call.add_output(shape, dense_strides(shape, has_channels_innermost(x)), x.dtype());
        },
    .linear_in = {input(0)},
    .samples = input(0),
    .vjp =
        [](Vjp& c) {
          ResampleAttrs attrs = c.attrs.as<ResampleAttrs>();
          attrs.adjoint = 1 - attrs.adjoint;
          c.set(0, apply_resample(c.g(), attrs));
        },
};

Tensor apply_resample(const Tensor& x, const ResampleAttrs& attrs) {
  return apply(kResample, {x}, attrs);
}

// The first terms of all results, plus their second terms, and so on.
Tensor sum_of_gathers(const Tensor& x, const ResampledAxis& sizes, int axis) {
  const Taps taps = taps_of(sizes);
  if (copies(sizes.filter)) return take_pixels(x, taps.positions, axis);
  Tensor total;
  for (int64_t term = 0, most = 1; term < most; ++term) {
    std::vector<int64_t> positions;
    std::vector<double> weights;
    for (int64_t i = 0; i < sizes.output; ++i) {
      const int64_t count = taps.starts[i + 1] - taps.starts[i];
      most = std::max(most, count);
      positions.push_back(taps.positions[taps.starts[i] + std::min(term, count - 1)]);
      weights.push_back(term < count ? taps.weights[taps.starts[i] + term] : 0);
    }
    const Tensor terms = take_pixels(x, positions, axis) *
                         along_axis(cast(constant_vector(weights), x.dtype()), x, axis);
    total = total.defined() ? total + terms : terms;
  }
  return total;
}

}  // namespace

// Devices, and other dtypes, gather along one axis after another.
Tensor resample(const Tensor& x, const ResampleAttrs& attrs) {
  if (x.place().is_cpu() && is_floating(x.dtype()) && x.numel() > 0)
    return apply_resample(x, attrs);
  double growth = 1;
  bool only_copies = true;
  for (const ResampledAxis& axis : attrs.axes) {
    growth *= static_cast<double>(axis.output) / static_cast<double>(axis.input);
    only_copies &= copies(axis.filter);
  }
  Tensor y = only_copies ? x : widen_half(x);
  for (int turn = 0; turn < x.ndim() - 2; ++turn) {
    // The last axis is the slowest to gather along, so its turn comes while the tensor is small.
    const int axis = growth > 1 ? x.ndim() - 1 - turn : 2 + turn;
    const ResampledAxis& sizes = along(attrs, x, axis);
    if (sizes.input != sizes.output || sizes.step != 1 || sizes.filter != Filter::kNearest)
      y = sum_of_gathers(y, sizes, axis);
  }
  return cast(y, x.dtype());
}

}  // namespace oarlock
