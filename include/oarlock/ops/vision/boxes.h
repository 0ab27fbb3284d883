// Making, coding and sorting boxes (x1, y1, x2, y2). No result has a gradient.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

enum class BoxCode : uint8_t { kEncode, kDecode };

// Between boxes and their offsets from priors [M, 4], in units of the variances: [M, 4], [4] or
// none. Encoding takes targets [N, 4] and gives [N, M, 4]. Decoding takes that shape, or with
// axis=1 [M, N, 4]. Unless `box_normalized`, a box's width is x2 - x1 + 1.
Tensor box_coder(const Tensor& prior_box, const Tensor& prior_box_var, const Tensor& target_box,
                 BoxCode code_type = BoxCode::kEncode, bool box_normalized = true,
                 int64_t axis = 0);

struct PriorBoxOptions {
  std::vector<double> max_sizes = {};  // None, or one for each of the least sizes.
  std::vector<double> aspect_ratios = {1};
  std::vector<double> variance = {0.1, 0.1, 0.2, 0.2};
  bool flip = false;  // Adds the reciprocal of each ratio.
  bool clip = false;
  std::vector<double> steps = {0, 0};  // Across and down; with a 0, both follow from the sizes.
  double offset = 0.5;
  bool min_max_aspect_ratios_order = false;  // The larger square comes second, not last.
};

// Both are [H, W, priors, 4].
struct Priors {
  Tensor boxes;
  Tensor variances;
};

// SSD's boxes around each pixel of `input`, as fractions of `image`. Only shapes are read.
Priors prior_box(const Tensor& input, const Tensor& image, const std::vector<double>& min_sizes,
                 const PriorBoxOptions& options = {});

struct PyramidLevels {
  std::vector<Tensor> boxes;   // Of each level, in their first order.
  Tensor restore_index;        // [R, 1], int32: each box's row once the levels are joined.
  std::vector<Tensor> counts;  // Of each level, for each image.
};

// Gives a box of side `refer_scale` to `refer_level`, one of twice that to the next, and so on.
PyramidLevels distribute_fpn_proposals(const Tensor& fpn_rois, const Tensor& rois_num,
                                       int64_t min_level, int64_t max_level, int64_t refer_level,
                                       int64_t refer_scale, bool pixel_offset = false);

}  // namespace oarlock
