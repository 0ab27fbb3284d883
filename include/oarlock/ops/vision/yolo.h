// The head of YOLOv3. x is [N, A * (5 + classes), H, W]: for each of A anchors, the logits of a
// box's centre, the logarithms of its size, and the logits of its confidence and classes.
// `anchors` lists widths and heights in turn.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

struct YoloBoxOptions {
  bool clip_bbox = true;
  double scale_x_y = 1;
  bool iou_aware = false;  // x begins with A more channels, the logits of each box's overlap.
  double iou_aware_factor = 0.5;
};

struct ScoredBoxes {
  Tensor boxes;   // [N, A * H * W, 4]
  Tensor scores;  // [N, A * H * W, classes]
};

// Boxes in pixels of `img_size`, [N, 2]; zeros where the confidence is below `conf_thresh`. They
// have no gradient.
ScoredBoxes yolo_box(const Tensor& x, const Tensor& img_size, const Dims& anchors,
                     int64_t class_num, double conf_thresh, int64_t downsample_ratio,
                     const YoloBoxOptions& options = {});

// The loss of each image. `gt_box` is [N, B, 4], and holds centres and sizes as fractions of the
// image; one without an area is padding. `anchor_mask` picks the A anchors of this head.
Tensor yolo_loss(const Tensor& x, const Tensor& gt_box, const Tensor& gt_label, const Dims& anchors,
                 const Dims& anchor_mask, int64_t class_num, double ignore_thresh,
                 int64_t downsample_ratio, const Tensor& gt_score = {},
                 bool use_label_smooth = true, double scale_x_y = 1);

}  // namespace oarlock
