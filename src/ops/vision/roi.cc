// Pooling regions of interest. Each op takes a tensor, the boxes, and their count in each image.
#include "oarlock/ops/vision/roi.h"

#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/slicing.h"
#include "op/attrs/sampling.h"
#include "ops/autocast/one_op.h"
#include "ops/vision/operands.h"

namespace oarlock {
namespace {

// Kernels walk every bin and every sample, however few of them lie in the image.
constexpr int64_t kMostPerAxis = 1 << 12;
constexpr ValueSet kRegions = input(1) | input(2);

void add_channels_last(OpCall& call, const Shape& shape, DType dtype) {
  checked_numel(shape);
  call.add_output(shape, channels_last_strides(shape), dtype);
}

void infer_bins(OpCall& call) {
  const auto& attrs = call.attrs.as<RoiAttrs>();
  const int64_t channels = call.in(0).shape(1) / attrs.channels_per_result();
  add_channels_last(call, {call.in(1).shape(0), channels, attrs.bins[0], attrs.bins[1]},
                    call.in(0).dtype());
}

extern const OpDef kRoiMean;

// The adjoint of roi_mean.
const OpDef kRoiSpread{
    .name = "roi_spread",
    .infer =
        [](OpCall& call) {
          const auto& attrs = call.attrs.as<RoiAttrs>();
          const int64_t channels = call.in(0).shape(1) * attrs.channels_per_result();
          add_channels_last(call, {call.in(2).shape(0), channels, attrs.sizes[0], attrs.sizes[1]},
                            call.in(0).dtype());
        },
    .linear_in = {input(0)},
    .saves = {kRegions},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kRoiMean, {c.g(), c.in(1), c.in(2)}, c.attrs));
        },
};

const OpDef kRoiMean{
    .name = "roi_mean",
    .infer = infer_bins,
    .linear_in = {input(0)},
    .saves = {kRegions},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kRoiSpread, {c.g(), c.in(1), c.in(2)}, c.attrs));
        },
};

// The second result is the row-major position of each maximum; for an empty bin, one past the end.
const OpDef kRoiMax{
    .name = "roi_max",
    .infer =
        [](OpCall& call) {
          infer_bins(call);
          add_channels_last(call, Shape(call.out().shape()), kInt64);
        },
    .first_auxiliary_output = 1,
    .saves = {output(1)},
    .vjp =
        [](Vjp& c) {
          const int64_t count = checked_numel(c.shape(0));
          const Tensor blank = empty_on(c.g().place(), {count + 1}, c.g().dtype()).copy_(0);
          const Tensor sums = index_add(blank, c.out(1), 0, c.g());
          c.set(0, reshape_exactly(narrow(sums, 0, 0, count), c.shape(0)));
        },
};

const OpDef kRoiAlign = composite("roi_align", {AmpClass::kFloat32});
const OpDef kRoiPool = composite("roi_pool", {AmpClass::kFloat32});
const OpDef kPsRoiPool = composite("psroi_pool", {AmpClass::kFloat32});

Tensor pool_regions(const OpDef& function, const OpDef& op, const Tensor& x, const Tensor& boxes,
                    const Tensor& boxes_num, const PerAxis& output_size, RoiAttrs attrs) {
  const std::string_view name = function.name;
  return as_one_op(function, x, boxes, [&](const Tensor& x, const Tensor& boxes) {
    check(x.ndim() == 4, name, "x {} must have 4 axes", x.shape());
    check_pixel_count(x, name);
    check_shape(boxes, name, "boxes", {kAnySize, 4}, "[boxes, 4]");
    check_same_precision(boxes, name, "boxes", x);
    const Dims& bins = output_size.values;
    check((bins.size() == 1 || bins.size() == 2) && std::min(bins[0], bins.back()) > 0 &&
              std::max(bins[0], bins.back()) <= kMostPerAxis,
          name, "output_size {} must be one or two sizes from 1 to {}", bins, kMostPerAxis);
    check(attrs.scale > 0 && std::isfinite(attrs.scale), name,
          "spatial_scale must be positive, got {}", attrs.scale);
    check(attrs.sampling_ratio <= kMostPerAxis, name, "sampling_ratio must be at most {}, got {}",
          kMostPerAxis, attrs.sampling_ratio);
    attrs.sizes = {x.shape(2), x.shape(3)};
    attrs.bins = {bins[0], bins.back()};
    check(x.shape(1) % attrs.channels_per_result() == 0, name,
          "the {} channels are no multiple of the {} bins", x.shape(1),
          attrs.channels_per_result());
    return apply(
        op,
        {x, without_halves(boxes.detach()), as_counts(boxes_num, name, "boxes_num", x.shape(0))},
        attrs);
  });
}

template <auto kFunction>
Tensor pool_row(const Tensor& x, const Tensor& boxes, const Tensor& boxes_num,
                const Dims& output_size, double spatial_scale) {
  return kFunction(x, boxes, boxes_num, output_size, spatial_scale);
}

const Exports kExports{
    "vision.ops",
    {
        {"roi_align",
         +[](const Tensor& x, const Tensor& boxes, const Tensor& boxes_num, const Dims& output_size,
             double spatial_scale, int64_t sampling_ratio, bool aligned) {
           return roi_align(x, boxes, boxes_num, output_size, spatial_scale, sampling_ratio,
                            aligned);
         },
         "x, boxes, boxes_num, output_size, spatial_scale=1.0, sampling_ratio=-1, aligned=True, "
         "name=None",
         kFunction,
         "Cuts each box into bins, and averages interpolated points in each.\n\n"
         "`boxes` holds (x1, y1, x2, y2), and `boxes_num` how many of them each image has. A bin "
         "has `sampling_ratio` points along each axis; by default, about one for each pixel. With "
         "`aligned`, the centre of the first pixel is at 0.5."},
        {"roi_pool", &pool_row<roi_pool>,
         "x, boxes, boxes_num, output_size, spatial_scale=1.0, name=None", kFunction,
         "Cuts each box into bins, and takes the largest pixel of each.\n\n"
         "The arguments are those of `roi_align`. A bin outside the image gives 0."},
        {"psroi_pool", &pool_row<psroi_pool>,
         "x, boxes, boxes_num, output_size, spatial_scale=1.0, name=None", kFunction,
         "Cuts each box into bins, and averages each over channels of its own.\n\n"
         "The arguments are those of `roi_align`. The result has the channels of x divided by the "
         "number of bins."},
    }};

}  // namespace

Tensor roi_align(const Tensor& x, const Tensor& boxes, const Tensor& boxes_num,
                 const PerAxis& output_size, double spatial_scale, int64_t sampling_ratio,
                 bool aligned) {
  return pool_regions(
      kRoiAlign, kRoiMean, x, boxes, boxes_num, output_size,
      {.scale = spatial_scale, .sampling_ratio = sampling_ratio, .aligned = aligned});
}

Tensor roi_pool(const Tensor& x, const Tensor& boxes, const Tensor& boxes_num,
                const PerAxis& output_size, double spatial_scale) {
  return pool_regions(kRoiPool, kRoiMax, x, boxes, boxes_num, output_size,
                      {.scale = spatial_scale});
}

Tensor psroi_pool(const Tensor& x, const Tensor& boxes, const Tensor& boxes_num,
                  const PerAxis& output_size, double spatial_scale) {
  return pool_regions(kPsRoiPool, kRoiMean, x, boxes, boxes_num, output_size,
                      {.scale = spatial_scale, .position_sensitive = 1});
}

}  // namespace oarlock
