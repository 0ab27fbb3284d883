// Making, coding and sorting boxes.
#include "oarlock/ops/vision/boxes.h"

#include <cmath>

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/slicing.h"
#include "op/attrs/detection.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/arguments.h"
#include "ops/nn/spatial_helpers.h"
#include "ops/vision/operands.h"

namespace oarlock {
namespace {

void infer_box_coder(OpCall& call) {
  const auto& attrs = call.attrs.as<BoxCoderAttrs>();
  const Tensor& priors = call.in(0);
  const Tensor& variances = call.in(1);
  const Tensor& targets = call.in(2);
  check_shape(priors, {}, "prior_box", {kAnySize, 4}, "[priors, 4]");
  check_same_dtype(targets, {}, "target_box", priors);
  if (variances.defined()) {
    check_shape(variances, {}, "prior_box_var", variances.ndim() == 1 ? Shape{4} : priors.shape(),
                "[priors, 4] or [4]");
    check_same_precision(variances, {}, "prior_box_var", priors);
  }
  if (attrs.decodes == 0) {
    check_shape(targets, {}, "target_box", {kAnySize, 4}, "[boxes, 4]");
    return call.add_output({targets.shape(0), priors.shape(0), 4}, priors.dtype());
  }
  Shape wanted{kAnySize, kAnySize, 4};
  wanted[1 - attrs.axis] = priors.shape(0);
  check_shape(targets, {}, "target_box", wanted,
              attrs.axis == 0 ? "[boxes, priors, 4]" : "[priors, boxes, 4]");
  call.add_output(targets.shape(), priors.dtype());
}

const OpDef kBoxCoder{
    .name = "box_coder",
    .infer = infer_box_coder,
    .amp = {AmpClass::kFloat32},
    .vjp = NoRule::kNotDifferentiable,
};

// From the boxes and their count in each image, to the boxes level by level, each box's row among
// those, and the counts [levels, images].
void infer_levels(OpCall& call) {
  constexpr int64_t kHighestLevel = 1024;
  const auto& attrs = call.attrs.as<PyramidAttrs>();
  const Tensor& boxes = call.in(0);
  check_shape(boxes, {}, "fpn_rois", {kAnySize, 4}, "[boxes, 4]");
  check_floating(boxes, {});
  check(boxes.shape(0) <= INT32_MAX, {}, "fpn_rois {} has too many boxes", boxes.shape());
  check(attrs.min_level >= 0 && attrs.min_level <= attrs.max_level &&
            attrs.max_level <= kHighestLevel,
        {}, "the levels {} to {} must ascend, between 0 and {}", attrs.min_level, attrs.max_level,
        kHighestLevel);
  check(attrs.refer_scale > 0, {}, "refer_scale must be positive, got {}", attrs.refer_scale);
  call.add_output(boxes.shape(), boxes.dtype());
  call.add_output({boxes.shape(0), 1}, kInt32);
  call.add_output({attrs.max_level - attrs.min_level + 1, call.in(1).shape(0)}, kInt32);
}

const OpDef kSortIntoLevels{
    .name = "distribute_fpn_proposals",
    .infer = infer_levels,
    .amp = {AmpClass::kFloat32},
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kPriorBox = composite("prior_box", {AmpClass::kFloat32});

// The ratios without repeats, beginning with 1.
std::vector<double> distinct_ratios(const PriorBoxOptions& options) {
  std::vector<double> ratios{1};
  for (const double ratio : options.aspect_ratios) {
    check(ratio > 0, "prior_box", "aspect_ratios must be positive, got {}", ratio);
    if (std::ranges::any_of(ratios, [&](double seen) { return std::abs(seen - ratio) < 1e-6; })) {
      continue;
    }
    ratios.push_back(ratio);
    if (options.flip) ratios.push_back(1 / ratio);
  }
  return ratios;
}

// The corners of each prior around the origin, in pixels.
std::vector<double> prior_corners(const std::vector<double>& min_sizes,
                                  const PriorBoxOptions& options) {
  const std::vector<double>& max_sizes = options.max_sizes;
  check(!min_sizes.empty() && (max_sizes.empty() || max_sizes.size() == min_sizes.size()),
        "prior_box", "needs min_sizes, and as many max_sizes or none; got {} and {}",
        min_sizes.size(), max_sizes.size());
  const std::vector<double> ratios = distinct_ratios(options);
  const size_t larger_after = options.min_max_aspect_ratios_order ? 0 : ratios.size() - 1;
  std::vector<double> corners;
  const auto add = [&](double width, double height) {
    corners.insert(corners.end(), {-width / 2, -height / 2, width / 2, height / 2});
  };
  for (size_t i = 0; i < min_sizes.size(); ++i) {
    const double size = min_sizes[i];
    check(size > 0, "prior_box", "min_sizes must be positive, got {}", size);
    for (size_t r = 0; r < ratios.size(); ++r) {
      add(size * std::sqrt(ratios[r]), size / std::sqrt(ratios[r]));
      if (r != larger_after || max_sizes.empty()) continue;
      check(max_sizes[i] > 0, "prior_box", "max_sizes must be positive, got {}", max_sizes[i]);
      add(std::sqrt(size * max_sizes[i]), std::sqrt(size * max_sizes[i]));
    }
  }
  return corners;
}

TensorOrTuple prior_box_row(const Tensor& input, const Tensor& image,
                            const std::vector<double>& min_sizes, std::vector<double> max_sizes,
                            const std::vector<double>& aspect_ratios,
                            const std::vector<double>& variance, bool flip, bool clip,
                            const std::vector<double>& steps, double offset, bool in_caffe_order) {
  // As in Paddle, a list that starts with no size is none.
  if (!max_sizes.empty() && max_sizes[0] <= 0) max_sizes.clear();
  const auto [boxes, variances] =
      prior_box(input, image, min_sizes,
                {max_sizes, aspect_ratios, variance, flip, clip, steps, offset, in_caffe_order});
  return std::vector{boxes, variances};
}

const Exports kExports{
    "vision.ops",
    {
        {"prior_box", &prior_box_row,
         "input, image, min_sizes, max_sizes=None, aspect_ratios=[1.0], "
         "variance=[0.1, 0.1, 0.2, 0.2], flip=False, clip=False, steps=[0.0, 0.0], offset=0.5, "
         "min_max_aspect_ratios_order=False, name=None",
         kFunction,
         "SSD's prior boxes around each pixel of `input`, and their variances.\n\n"
         "Both are [H, W, priors, 4], and the boxes are fractions of `image`. Each of `min_sizes` "
         "gives a square, a box for each of `aspect_ratios` (with `flip`, also its reciprocal), "
         "and a square between it and its entry of `max_sizes`. `steps` are the distances between "
         "centres, across and down."},
    }};

// `vision.ops` and `_C_ops` arrange these arguments and results as Paddle does.
const Exports kInternalExports{
    {"box_coder",
     +[](const Tensor& prior_box, const Tensor& target_box, const Tensor& prior_box_var,
         std::string_view code_type, bool box_normalized, int64_t axis,
         const std::vector<double>& variance) {
       constexpr std::string_view kCodes[] = {"encode_center_size", "decode_center_size"};
       const auto code =
           static_cast<BoxCode>(find_choice("box_coder", "code_type", code_type, kCodes));
       const Tensor variances = prior_box_var.defined() || variance.empty()
                                    ? prior_box_var
                                    : constant_vector(variance).astype(
                                          prior_box.dtype() == kFloat64 ? kFloat64 : kFloat32);
       return box_coder(prior_box, variances, target_box, code, box_normalized, axis);
     },
     "prior_box, target_box, prior_box_var=None, code_type='encode_center_size', "
     "box_normalized=True, axis=0, variance=None",
     kInternal, "Encodes or decodes boxes. `variance` stands in for `prior_box_var`."},
    {"distribute_fpn_proposals",
     +[](const Tensor& fpn_rois, const Tensor& rois_num, int64_t min_level, int64_t max_level,
         int64_t refer_level, int64_t refer_scale, bool pixel_offset) {
       auto [all, restore_index, counts] = distribute_fpn_proposals(
           fpn_rois, rois_num, min_level, max_level, refer_level, refer_scale, pixel_offset);
       all.push_back(restore_index);
       all.insert(all.end(), counts.begin(), counts.end());
       return all;
     },
     "fpn_rois, rois_num, min_level, max_level, refer_level, refer_scale, pixel_offset=True",
     kInternal,
     "Each level's boxes, the index that restores their order, and each level's counts."},
};

}  // namespace

Tensor box_coder(const Tensor& prior_box, const Tensor& prior_box_var, const Tensor& target_box,
                 BoxCode code_type, bool box_normalized, int64_t axis) {
  check(axis == 0 || axis == 1, kBoxCoder.name, "axis must be 0 or 1, got {}", axis);
  const bool decodes = code_type == BoxCode::kDecode;
  return apply_with_casts(kBoxCoder, {prior_box, prior_box_var, target_box},
                          BoxCoderAttrs{decodes, decodes ? axis : 0, box_normalized ? 0 : 1})[0];
}

Priors prior_box(const Tensor& input, const Tensor& image, const std::vector<double>& min_sizes,
                 const PriorBoxOptions& options) {
  constexpr std::string_view kOp = "prior_box";
  check(input.ndim() == 4 && image.ndim() == 4, kOp, "input {} and image {} must have 4 axes",
        input.shape(), image.shape());
  check_floating(input, kOp);
  const std::vector<double>& steps = options.steps;
  check(options.variance.size() == 4 && steps.size() == 2, kOp,
        "needs 4 variances and 2 steps, got {} and {}", options.variance.size(), steps.size());
  const std::vector<double> corners = prior_corners(min_sizes, options);
  const Shape shape{input.shape(2), input.shape(3), std::ssize(corners) / 4, 4};
  checked_numel(shape, kOp);
  return as_one_op(kPriorBox, input, [&](const Tensor& input) {
    const Tensor around = reshape_exactly(constant_vector(corners), {shape[2], 2, 2});
    // Both corners' x, or both corners' y.
    const auto coordinates = [&](int i, const Shape& line) {
      const auto pixels = static_cast<double>(image.shape(3 - i));
      const int64_t cells = shape[1 - i];
      const double step =
          steps[0] != 0 && steps[1] != 0 ? steps[i] : pixels / static_cast<double>(cells);
      const Tensor centres = (arange(cells).astype(kFloat64) + options.offset) * step;
      const Tensor all = (reshape_exactly(centres, line) + narrow(around, 2, i, 1)) / pixels;
      return expand((options.clip ? clip(all, 0, 1) : all).astype(input.dtype()),
                    {shape[0], shape[1], shape[2], 2, 1});
    };
    const Tensor boxes =
        concat({coordinates(0, {shape[1], 1, 1, 1}), coordinates(1, {shape[0], 1, 1, 1, 1})}, -1);
    const Tensor variances = constant_vector(options.variance).astype(input.dtype());
    return Priors{as_result(reshape_exactly(boxes, shape)).to(input.place()),
                  clone(expand(variances, shape)).to(input.place())};
  });
}

PyramidLevels distribute_fpn_proposals(const Tensor& fpn_rois, const Tensor& rois_num,
                                       int64_t min_level, int64_t max_level, int64_t refer_level,
                                       int64_t refer_scale, bool pixel_offset) {
  const Tensors results = apply_with_casts(
      kSortIntoLevels, {fpn_rois, as_counts(rois_num, kSortIntoLevels.name, "rois_num")},
      PyramidAttrs{min_level, max_level, refer_level, refer_scale, pixel_offset});
  PyramidLevels levels{.restore_index = results[1], .counts = unstack(results[2])};
  int64_t first = 0;
  for (const int64_t count : sum(results[2], {1}).to_vector<int64_t>()) {
    levels.boxes.push_back(clone(narrow(results[0], 0, first, count)));
    first += count;
  }
  return levels;
}

}  // namespace oarlock
