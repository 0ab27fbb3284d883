// Non-maximum suppression. Boxes are (x1, y1, x2, y2), and no result has a gradient. The results'
// lengths depend on the values, so each function waits for them.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

// The positions of the boxes [M, 4] that overlap no better one that is kept, best first. Without
// scores, earlier is better. With `category_idxs`, boxes compete only within each of `categories`,
// and those of other categories are dropped.
Tensor nms(const Tensor& boxes, double iou_threshold = 0.3, const Tensor& scores = {},
           const Tensor& category_idxs = {}, const Dims& categories = {},
           std::optional<int64_t> top_k = {});

// What is kept of a batch, one image after another.
struct Detections {
  Tensor rows;    // [K, 6]: the class, the score and the box.
  Tensor index;   // [K, 1], int32: the position among all boxes of the batch.
  Tensor counts;  // [N], int32.
};

// A negative limit is no limit.
struct DetectionOptions {
  double score_threshold = 0;
  int64_t nms_top_k = -1;   // The most candidates for each class of an image.
  int64_t keep_top_k = -1;  // The most results for each image.
  int64_t background_label = 0;
  bool normalized = true;  // If not, a box's width is x2 - x1 + 1.
};

// `bboxes` is [N, M, 4] and `scores` [N, C, M]; or with `rois_num`, which counts each image's rows,
// [M, C, 4] and [M, C]. Each kept box multiplies a threshold above 0.5 by `nms_eta`. An image's
// results are ordered by class.
Detections multiclass_nms(const Tensor& bboxes, const Tensor& scores, const Tensor& rois_num = {},
                          const DetectionOptions& options = {}, double nms_threshold = 0.3,
                          double nms_eta = 1);
// Lowers each score by the box's overlap with better ones, and keeps those above `post_threshold`.
// The decay is linear, unless `gaussian_sigma` is given. An image's results are ordered by score.
Detections matrix_nms(const Tensor& bboxes, const Tensor& scores,
                      const DetectionOptions& options = {}, double post_threshold = 0,
                      std::optional<double> gaussian_sigma = {});

struct ProposalOptions {
  int64_t pre_nms_top_n = 6000;
  int64_t post_nms_top_n = 1000;
  double nms_thresh = 0.5;
  double min_size = 0.1;  // It counts as 1 at least.
  double eta = 1;
  bool pixel_offset = false;  // A box's width is x2 - x1 + 1.
};

struct Proposals {
  Tensor boxes;   // [K, 4]
  Tensor scores;  // [K, 1]
  Tensor counts;  // [N], int32.
};

// Decodes the best anchors, clips them to their image, and suppresses overlaps. `scores` is
// [N, A, H, W], `bbox_deltas` [N, 4 * A, H, W] and `img_size` [N, 2]; `anchors` and `variances` are
// [H, W, A, 4], or flat. An image without a proposal gets one of zeros.
Proposals generate_proposals(const Tensor& scores, const Tensor& bbox_deltas,
                             const Tensor& img_size, const Tensor& anchors, const Tensor& variances,
                             const ProposalOptions& options = {});

}  // namespace oarlock
