// Interpolation at points, and its adjoint. The interpolated image is linear in each coordinate
// between pixels, so its derivatives are the same op with other weights. These two ops therefore
// give each other's gradients, to any order.
#include "ops/vision/sample_points.h"

#include <algorithm>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/vision/operands.h"

namespace oarlock {
namespace {

// Both ops take a tensor [N, C, ...], the points and the gains.
constexpr int kPoints = 1;
constexpr int kGains = 2;

void add_channels_last(OpCall& call, const int64_t* sizes, int64_t count) {
  Shape shape{call.in(0).shape(0), call.in(0).shape(1)};
  shape.append(sizes, sizes + count);
  checked_numel(shape);
  call.add_output(shape, channels_last_strides(shape), call.in(0).dtype());
}

// From the image, the points, the gains and a factor for each sampled value, to the gradients of
// the points and the gains.
const OpDef kSamplePointsGrad{
    .name = "sample_points_grad",
    .infer =
        [](OpCall& call) {
          const auto& attrs = call.attrs.as<SampleAttrs>();
          const auto add_like = [&](int64_t wanted, const Tensor& x) {
            call.add_output(wanted != 0 ? make_meta(x.shape(), x.dtype()) : Tensor());
          };
          call.set_kernel_dtype(call.in(0).dtype());
          add_like(attrs.for_points, call.in(kPoints));
          add_like(attrs.for_gains, call.in(kGains));
        },
    .linear_in = {input(0), input(3)},
    .vjp = NoRule::kFirstOrderOnly,
};

// The gradients that the points and gains get from sum(factors * sample_points(image)).
void set_point_gradients(Vjp& c, const Tensor& image, const Tensor& factors) {
  SampleAttrs attrs = c.attrs.as<SampleAttrs>();
  const Tensor points = c.in(kPoints);
  const Tensor gains = c.in(kGains);
  if (c.may_fuse()) {
    attrs.for_points = c.needs(kPoints);
    attrs.for_gains = c.needs(kGains);
    const Tensors gradients = apply_all(kSamplePointsGrad, {image, points, gains, factors}, attrs);
    if (c.needs(kPoints)) c.set(kPoints, gradients[0]);
    if (c.needs(kGains)) c.set(kGains, gradients[1]);
    return;
  }
  if (c.needs(kGains)) c.set(kGains, sum(factors * sample_points(image, points, {}, attrs), {1}));
  if (!c.needs(kPoints)) return;
  std::vector<Tensor> slopes;
  for (int axis = 0; axis < points.shape(-1); ++axis) {
    SampleAttrs along = attrs;
    along.derivatives |= int64_t{1} << axis;
    slopes.push_back(along.derivatives == attrs.derivatives
                         ? zeros_like(sum(factors, {1}))
                         : sum(factors * sample_points(image, points, gains, along), {1}));
  }
  c.set(kPoints, stack(slopes, -1));
}

constexpr ValueSet kWhere = input(kPoints) | input(kGains);
constexpr std::array<ValueSet, 5> kSaves = {kWhere, input(0) | kWhere, input(0) | kWhere};

const OpDef kSpreadPoints{
    .name = "spread_points",
    .infer =
        [](OpCall& call) {
          add_channels_last(call, call.attrs.as<SampleAttrs>().sizes.data(),
                            call.in(kPoints).shape(-1));
        },
    .linear_in = {input(0)},
    .saves = kSaves,
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) {
            c.set(0, sample_points(c.g(), c.in(kPoints), c.in(kGains), c.attrs.as<SampleAttrs>()));
          }
          if (c.needs(kPoints) || c.needs(kGains)) set_point_gradients(c, c.g(), c.in(0));
        },
};

const OpDef kSamplePoints{
    .name = "sample_points",
    .infer =
        [](OpCall& call) {
          const Shape& points = call.in(kPoints).shape();
          add_channels_last(call, points.data() + 1, points.size() - 2);
        },
    .linear_in = {input(0)},
    .saves = kSaves,
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) {
            c.set(0, apply(kSpreadPoints, {c.g(), c.in(kPoints), c.in(kGains)}, c.attrs));
          }
          if (c.needs(kPoints) || c.needs(kGains)) set_point_gradients(c, c.in(0), c.g());
        },
};

}  // namespace

Tensor sample_points(const Tensor& image, const Tensor& points, const Tensor& gains,
                     SampleAttrs attrs) {
  check_pixel_count(image, kSamplePoints.name);
  std::copy(image.shape().begin() + 2, image.shape().end(), attrs.sizes.begin());
  return apply(kSamplePoints, {image, points, gains}, attrs);
}

}  // namespace oarlock
