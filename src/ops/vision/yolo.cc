// The head of YOLOv3.
#include "oarlock/ops/vision/yolo.h"

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/pointwise_loss.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "op/attrs/detection.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/spatial_helpers.h"
#include "ops/vision/operands.h"

namespace oarlock {
namespace {

Tensor integer_vector(const Dims& values) {
  return constant_vector(std::vector<int64_t>(values.begin(), values.end()));
}

Tensor anchor_sizes(std::string_view op, const Dims& anchors) {
  check(!anchors.empty() && anchors.size() % 2 == 0, op,
        "anchors {} must list widths and heights in turn", anchors);
  return integer_vector(anchors);
}

void check_head(std::string_view op, const Tensor& x, int64_t anchors, const YoloAttrs& attrs) {
  check_floating(x, op);
  check(attrs.classes > 0 && attrs.downsample_ratio > 0, op,
        "class_num and downsample_ratio must be positive, got {} and {}", attrs.classes,
        attrs.downsample_ratio);
  const int64_t entries = checked_add(attrs.classes, 5 + attrs.iou_aware, op);
  check_shape(x, op, "x", {kAnySize, checked_multiply(anchors, entries, op), kAnySize, kAnySize},
              attrs.iou_aware != 0 ? "[images, anchors * (6 + classes), height, width]"
                                   : "[images, anchors * (5 + classes), height, width]");
}

void infer_yolo_box(OpCall& call) {
  const auto& attrs = call.attrs.as<YoloAttrs>();
  const Tensor& x = call.in(0);
  const int64_t anchors = call.in(2).numel() / 2;
  check_head({}, x, anchors, attrs);
  check_shape(call.in(1), {}, "img_size", {x.shape(0), 2}, "[images, 2]");
  const int64_t boxes = anchors * x.shape(2) * x.shape(3);
  call.add_output({x.shape(0), boxes, 4}, x.dtype());
  call.add_output({x.shape(0), boxes, attrs.classes}, x.dtype());
}

const OpDef kYoloBox{
    .name = "yolo_box",
    .infer = infer_yolo_box,
    .amp = {AmpClass::kFloat32},
    .vjp = NoRule::kNotDifferentiable,
};

// From the predictions, the true boxes, their scores, all anchors and this head's among them, to:
//   0. for each prediction, the score of the box that it is to find; else -1 to ignore it, or 0;
//   1. for each true box, the image, anchor, row and column of its prediction;
//   2. for each true box, the four numbers to predict, the weight of their loss, and that of the
//      classes' loss. All are 0 if it is not this head's.
const OpDef kYoloTargets{
    .name = "yolo_targets",
    .infer =
        [](OpCall& call) {
          const Shape& x = call.in(0).shape();
          const int64_t truths = call.in(1).shape(1);
          call.add_output({x[0], call.in(4).numel(), x[2], x[3]}, call.in(0).dtype());
          call.add_output({x[0], truths, 4}, kInt64);
          call.add_output({x[0], truths, 6}, call.in(0).dtype());
        },
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kYoloLoss = composite("yolo_loss", {AmpClass::kFloat32, "yolov3_loss"});

Tensor logistic_loss(const Tensor& logits, const Tensor& labels) {
  return binary_cross_entropy_with_logits(logits, labels, {}, LossReduction::kNone);
}

// `entries` is [N, A, H, W, 5 + classes], and `targets` the results of yolo_targets.
Tensor loss_of(const Tensor& entries, const Tensors& targets, const Tensor& labels, bool smooths) {
  constexpr double kLeastScore = 1e-5;
  const Tensor& objectness = targets[0];
  const Tensor is_object = objectness > kLeastScore;
  const Tensor weights = where(is_object, objectness, (objectness > -0.5).astype(entries.dtype()));
  const Tensor confidence = squeeze(narrow(entries, -1, 4, 1), {-1});
  const Tensor of_confidence =
      sum(logistic_loss(confidence, is_object.astype(entries.dtype())) * weights, {1, 2, 3});

  const int64_t classes = entries.shape(-1) - 5;
  const Tensor found = gather_nd(entries, targets[1]);
  const auto wanted = [&](int64_t first, int64_t count) {
    return narrow(targets[2], -1, first, count);
  };
  const Tensor of_boxes = logistic_loss(narrow(found, -1, 0, 2), wanted(0, 2)) +
                          abs(narrow(found, -1, 2, 2) - wanted(2, 2));
  const double doubt = smooths ? 1 / std::max(static_cast<double>(classes), 40.0) : 0;
  const Tensor is_class = (unsqueeze(labels, {-1}) == arange(classes)).astype(entries.dtype());
  const Tensor of_classes =
      logistic_loss(narrow(found, -1, 5, classes), is_class * (1 - 2 * doubt) + doubt);
  return of_confidence + sum(of_boxes * wanted(4, 1), {1, 2}) +
         sum(of_classes * wanted(5, 1), {1, 2});
}

const Exports kExports{
    "vision.ops",
    {
        {"yolo_box",
         +[](const Tensor& x, const Tensor& img_size, const Dims& anchors, int64_t class_num,
             double conf_thresh, int64_t downsample_ratio, bool clip_bbox, double scale_x_y,
             bool iou_aware, double iou_aware_factor) -> TensorOrTuple {
           const auto [boxes, scores] =
               yolo_box(x, img_size, anchors, class_num, conf_thresh, downsample_ratio,
                        {clip_bbox, scale_x_y, iou_aware, iou_aware_factor});
           return std::vector{boxes, scores};
         },
         "x, img_size, anchors, class_num, conf_thresh, downsample_ratio, clip_bbox=True, "
         "name=None, scale_x_y=1.0, iou_aware=False, iou_aware_factor=0.5",
         kFunction,
         "The boxes and the scores of each class that a YOLOv3 head predicts.\n\n"
         "x is [N, A * (5 + class_num), H, W], for A `anchors` of a width and a height; with "
         "`iou_aware`, A channels of predicted overlaps come first. Boxes are in pixels of "
         "`img_size`, (height, width). Predictions with a confidence below `conf_thresh` are "
         "zeros."},
        {"yolo_loss", &yolo_loss,
         "x, gt_box, gt_label, anchors, anchor_mask, class_num, ignore_thresh, downsample_ratio, "
         "gt_score=None, use_label_smooth=True, name=None, scale_x_y=1.0",
         kFunction,
         "The loss of a YOLOv3 head, for each image.\n\n"
         "`gt_box` is [N, B, 4], and holds centres and sizes as fractions of the image. Each box "
         "is matched with the anchor of the nearest shape, if `anchor_mask` lists it. Other "
         "predictions count as background, unless they overlap a box by over `ignore_thresh`."},
    }};

}  // namespace

ScoredBoxes yolo_box(const Tensor& x, const Tensor& img_size, const Dims& anchors,
                     int64_t class_num, double conf_thresh, int64_t downsample_ratio,
                     const YoloBoxOptions& options) {
  constexpr std::string_view kOp = "yolo_box";
  const Tensors results = apply_with_casts(
      kYoloBox, {x, as_integers(img_size, kOp, "img_size"), anchor_sizes(kOp, anchors)},
      YoloAttrs{class_num, downsample_ratio, options.scale_x_y, conf_thresh, options.clip_bbox,
                options.iou_aware, options.iou_aware_factor});
  return {results[0], results[1]};
}

Tensor yolo_loss(const Tensor& x, const Tensor& gt_box, const Tensor& gt_label, const Dims& anchors,
                 const Dims& anchor_mask, int64_t class_num, double ignore_thresh,
                 int64_t downsample_ratio, const Tensor& gt_score, bool use_label_smooth,
                 double scale_x_y) {
  constexpr std::string_view kOp = "yolo_loss";
  const YoloAttrs attrs{class_num, downsample_ratio, scale_x_y, ignore_thresh};
  const Tensor sizes = anchor_sizes(kOp, anchors);
  const auto is_anchor = [&](int64_t i) { return i >= 0 && i < anchors.size() / 2; };
  check(!anchor_mask.empty() && std::ranges::all_of(anchor_mask, is_anchor), kOp,
        "anchor_mask {} must choose among {} anchors", anchor_mask, anchors.size() / 2);
  check_head(kOp, x, anchor_mask.size(), attrs);
  check(x.shape(2) > 0 && x.shape(3) > 0, kOp, "x {} has no cells", x.shape());
  check_shape(gt_box, kOp, "gt_box", {x.shape(0), kAnySize, 4}, "[images, boxes, 4]");
  const Shape per_box{x.shape(0), gt_box.shape(1)};
  check_shape(gt_label, kOp, "gt_label", per_box, "[images, boxes]");
  const auto body = [&](const Tensor& x, const Tensor& boxes, const Tensor& given_scores) {
    const Tensor head = without_halves(x);
    const Tensor scores = given_scores.defined() ? given_scores : ones(per_box, head.dtype());
    check_shape(scores, kOp, "gt_score", per_box, "[images, boxes]");
    check_same_precision(boxes, kOp, "gt_box", x);
    check_same_precision(scores, kOp, "gt_score", x);
    const Tensors targets = apply_all(
        kYoloTargets,
        {head, without_halves(boxes), without_halves(scores), sizes, integer_vector(anchor_mask)},
        attrs);
    const Tensor entries = transpose(reshape_exactly(head, {x.shape(0), anchor_mask.size(),
                                                            5 + class_num, x.shape(2), x.shape(3)}),
                                     {0, 1, 3, 4, 2});
    return loss_of(entries, targets, as_integers(gt_label, kOp, "gt_label"), use_label_smooth)
        .astype(x.dtype());
  };
  return as_one_op(kYoloLoss, x, gt_box, gt_score, body);
}

}  // namespace oarlock
