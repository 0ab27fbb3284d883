// The attributes of ops on boxes. `pixel_offset` is 1 if both corners of a box are pixels inside
// it, so that its width is x2 - x1 + 1, and else 0. A negative limit is no limit.
#pragma once

#include <cstdint>

namespace oarlock {

struct NmsAttrs {
  double iou_threshold;
};

// For multiclass_nms and matrix_nms.
struct DetectionAttrs {
  double score_threshold;
  int64_t nms_top_k;
  int64_t keep_top_k;
  int64_t background_label;
  int64_t pixel_offset;
  double threshold;  // Of the overlap, or for matrix_nms of the decayed score.
  double eta = 1;
  int64_t use_gaussian = 0;
  double gaussian_sigma = 0;
};

struct ProposalAttrs {
  int64_t pre_nms_top_n;
  int64_t post_nms_top_n;
  double nms_thresh;
  double min_size;
  double eta;
  int64_t pixel_offset;
};

struct BoxCoderAttrs {
  int64_t decodes;
  int64_t axis;
  int64_t pixel_offset;
};

struct PyramidAttrs {
  int64_t min_level;
  int64_t max_level;
  int64_t refer_level;
  int64_t refer_scale;
  int64_t pixel_offset;
};

// For yolo_box and yolo_targets.
struct YoloAttrs {
  int64_t classes;
  int64_t downsample_ratio;
  double scale_x_y;
  double threshold;  // Of the confidence, or for yolo_targets of the overlap.
  int64_t clips = 0;
  int64_t iou_aware = 0;
  double iou_aware_factor = 0;
};

}  // namespace oarlock
