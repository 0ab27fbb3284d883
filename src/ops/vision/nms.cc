// Non-maximum suppression. An op's shapes cannot depend on values, so each of these leaves room for
// the most results that it could have, and its function cuts off the rest.
#include "oarlock/ops/vision/nms.h"

#include "dispatch/host_read.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/sorting.h"
#include "op/attrs/detection.h"
#include "ops/nn/spatial_helpers.h"
#include "ops/vision/operands.h"

namespace oarlock {
namespace {

int64_t at_most(int64_t count, int64_t limit) { return limit < 0 ? count : std::min(count, limit); }

// From boxes, best first, and optionally the group of each, to whether each is kept.
const OpDef kNms{
    .name = "nms",
    .infer =
        [](OpCall& call) {
          call.set_kernel_dtype(call.in(0).dtype());
          call.add_output({call.in(0).shape(0)}, kBool);
        },
    .vjp = NoRule::kNotDifferentiable,
};

// From the boxes, the scores and optionally each image's rows, to the members of Detections.
void infer_detections(OpCall& call) {
  const auto& attrs = call.attrs.as<DetectionAttrs>();
  const Tensor& scores = call.in(1);
  const bool has_box_per_class = call.in(2).defined();
  if (has_box_per_class) {
    check_shape(scores, {}, "scores", {kAnySize, kAnySize}, "[boxes, classes] beside rois_num");
    check_shape(call.in(0), {}, "bboxes", {scores.shape(0), scores.shape(1), 4},
                "[boxes, classes, 4]");
  } else {
    check_shape(scores, {}, "scores", {kAnySize, kAnySize, kAnySize}, "[images, classes, boxes]");
    check_shape(call.in(0), {}, "bboxes", {scores.shape(0), scores.shape(2), 4},
                "[images, boxes, 4]");
  }
  check_same_dtype(scores, {}, "scores", call.in(0));
  check(scores.numel() <= INT32_MAX, {}, "scores {} has too many elements", scores.shape());
  const int64_t images = call.in(has_box_per_class ? 2 : 1).shape(0);
  const int64_t per_class = at_most(scores.shape(has_box_per_class ? 0 : 2), attrs.nms_top_k);
  const int64_t per_image = at_most(scores.shape(1) * per_class, attrs.keep_top_k);
  const int64_t rows = std::min(checked_multiply(images, per_image), scores.numel());
  call.add_output({rows, 6}, scores.dtype());
  call.add_output({rows, 1}, kInt32);
  call.add_output({images}, kInt32);
}

const OpDef kMulticlassNms{
    .name = "multiclass_nms",
    .infer = infer_detections,
    .amp = {AmpClass::kFloat32, "multiclass_nms3"},
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kMatrixNms{
    .name = "matrix_nms",
    .infer = infer_detections,
    .amp = {AmpClass::kFloat32},
    .vjp = NoRule::kNotDifferentiable,
};

void infer_proposals(OpCall& call) {
  const auto& attrs = call.attrs.as<ProposalAttrs>();
  const Tensor& scores = call.in(0);
  check(scores.ndim() == 4, {}, "scores {} must be [images, anchors, height, width]",
        scores.shape());
  const Shape& shape = scores.shape();
  check_shape(call.in(1), {}, "bbox_deltas",
              {shape[0], checked_multiply(4, shape[1]), shape[2], shape[3]},
              "[images, 4 * anchors, height, width]");
  check_shape(call.in(2), {}, "img_size", {shape[0], 2}, "[images, 2]");
  const int64_t anchors = product(shape, 1, 4);
  constexpr std::string_view kNames[] = {"scores", "bbox_deltas", "img_size", "anchors",
                                         "variances"};
  for (int i = 1; i < 5; ++i) {
    const Tensor& x = call.in(i);
    check_same_dtype(x, {}, kNames[i], scores);
    check(i < 3 || (x.ndim() > 0 && x.shape(-1) == 4 && x.numel() / 4 == anchors), {},
          "{} {} must hold 4 numbers for each of {} anchors", kNames[i], x.shape(), anchors);
  }
  check(anchors <= INT32_MAX, {}, "scores {} has too many elements", shape);
  const int64_t per_image = at_most(at_most(anchors, attrs.pre_nms_top_n),
                                    attrs.nms_thresh <= 0 ? -1 : attrs.post_nms_top_n);
  const int64_t rows = shape[0] * std::max<int64_t>(per_image, 1);
  call.add_output({rows, 4}, scores.dtype());
  call.add_output({rows, 1}, scores.dtype());
  call.add_output({shape[0]}, kInt32);
}

const OpDef kGenerateProposals{
    .name = "generate_proposals",
    .infer = infer_proposals,
    .amp = {AmpClass::kFloat32, "generate_proposals_v2"},
    .vjp = NoRule::kNotDifferentiable,
};

// Two padded results and the count of each image, with the padding cut off.
template <class Result>
Result trimmed(const Tensors& results) {
  const int64_t rows = read_scalar(sum(results[2])).to_int();
  return {clone(narrow(results[0], 0, 0, rows)), clone(narrow(results[1], 0, 0, rows)), results[2]};
}

DetectionAttrs detection_attrs(const DetectionOptions& options, double threshold) {
  return {options.score_threshold,  options.nms_top_k,          options.keep_top_k,
          options.background_label, options.normalized ? 0 : 1, threshold};
}

template <class Result>
std::vector<Tensor> listed(const Result& result) {
  const auto& [first, second, counts] = result;
  return {first, second, counts};
}

const Exports kExports{
    "vision.ops",
    {
        {"nms",
         +[](const Tensor& boxes, double iou_threshold, const Tensor& scores,
             const Tensor& category_idxs, const std::optional<Dims>& categories,
             std::optional<int64_t> top_k) {
           if (category_idxs.defined() && !categories) {
             fail(ErrorKind::kAssertion, "nms", "category_idxs needs the list `categories`");
           }
           return nms(boxes, iou_threshold, scores, category_idxs, categories.value_or(Dims()),
                      top_k);
         },
         "boxes, iou_threshold=0.3, scores=None, category_idxs=None, categories=None, top_k=None",
         kFunction,
         "The positions of the boxes that overlap no better one that is kept, best first.\n\n"
         "A box is (x1, y1, x2, y2). Without `scores`, earlier is better. With `category_idxs`, "
         "boxes compete only within each of `categories`, and others are dropped. At most `top_k` "
         "are returned."},
    }};

// `vision.ops` and `_C_ops` arrange these results as Paddle does.
const Exports kInternalExports{
    {"multiclass_nms",
     +[](const Tensor& bboxes, const Tensor& scores, const Tensor& rois_num, double score_threshold,
         int64_t nms_top_k, int64_t keep_top_k, double nms_threshold, bool normalized,
         double nms_eta, int64_t background_label) {
       return listed(
           multiclass_nms(bboxes, scores, rois_num,
                          {score_threshold, nms_top_k, keep_top_k, background_label, normalized},
                          nms_threshold, nms_eta));
     },
     "bboxes, scores, rois_num=None, score_threshold=0.0, nms_top_k=-1, keep_top_k=-1, "
     "nms_threshold=0.3, normalized=True, nms_eta=1.0, background_label=0",
     kInternal, "The detections that suppression leaves in each class, their index and counts."},
    {"matrix_nms",
     +[](const Tensor& bboxes, const Tensor& scores, double score_threshold, int64_t nms_top_k,
         int64_t keep_top_k, double post_threshold, bool use_gaussian, double gaussian_sigma,
         int64_t background_label, bool normalized) {
       return listed(matrix_nms(
           bboxes, scores, {score_threshold, nms_top_k, keep_top_k, background_label, normalized},
           post_threshold, use_gaussian ? std::optional(gaussian_sigma) : std::nullopt));
     },
     "bboxes, scores, score_threshold, nms_top_k, keep_top_k, post_threshold=0.0, "
     "use_gaussian=False, gaussian_sigma=2.0, background_label=0, normalized=True",
     kInternal, "The detections whose decayed scores are high enough, their index and counts."},
    {"generate_proposals",
     +[](const Tensor& scores, const Tensor& bbox_deltas, const Tensor& img_size,
         const Tensor& anchors, const Tensor& variances, int64_t pre_nms_top_n,
         int64_t post_nms_top_n, double nms_thresh, double min_size, double eta,
         bool pixel_offset) {
       return listed(generate_proposals(
           scores, bbox_deltas, img_size, anchors, variances,
           {pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset}));
     },
     "scores, bbox_deltas, img_size, anchors, variances, pre_nms_top_n=6000, post_nms_top_n=1000, "
     "nms_thresh=0.5, min_size=0.1, eta=1.0, pixel_offset=True",
     kInternal, "The proposed boxes, their scores and counts."},
};

}  // namespace

Tensor nms(const Tensor& boxes, double iou_threshold, const Tensor& scores,
           const Tensor& category_idxs, const Dims& categories, std::optional<int64_t> top_k) {
  constexpr std::string_view kOp = "nms";
  check_shape(boxes, kOp, "boxes", {kAnySize, 4}, "[boxes, 4]");
  check_floating(boxes, kOp);
  check(top_k.value_or(0) >= 0, kOp, "top_k must not be negative, got {}", top_k.value_or(0));
  const int64_t count = boxes.shape(0);
  if (scores.defined()) check_shape(scores, kOp, "scores", {count}, "[boxes]");
  const Tensor order = scores.defined() ? argsort(scores.detach(), 0, true) : arange(count);
  Tensor groups;
  if (category_idxs.defined()) {
    check_shape(category_idxs, kOp, "category_idxs", {count}, "[boxes]");
    // Floats come from a row of detections. One that is not whole is in no category.
    const Tensor whole =
        is_floating(category_idxs.dtype())
            ? where(category_idxs == floor(category_idxs), cast(category_idxs, kInt64), INT64_MIN)
            : category_idxs;
    groups = take(as_integers(whole, kOp, "category_idxs"), order);
  }
  Tensor is_kept = apply(kNms, {take(boxes.detach(), order), groups}, NmsAttrs{iou_threshold});
  if (groups.defined()) {
    const Tensor wanted =
        constant_vector(std::vector<int64_t>(categories.begin(), categories.end()));
    is_kept = is_kept & any(unsqueeze(groups, {1}) == wanted, {1});
  }
  const Tensor kept = masked_select(order, is_kept);
  return top_k && *top_k < kept.numel() ? clone(narrow(kept, 0, 0, *top_k)) : kept;
}

Detections multiclass_nms(const Tensor& bboxes, const Tensor& scores, const Tensor& rois_num,
                          const DetectionOptions& options, double nms_threshold, double nms_eta) {
  DetectionAttrs attrs = detection_attrs(options, nms_threshold);
  attrs.eta = nms_eta;
  // Scores for each image say themselves where an image ends.
  const Tensor counts = rois_num.defined() && scores.ndim() != 3
                            ? as_counts(rois_num, "multiclass_nms", "rois_num")
                            : Tensor();
  return trimmed<Detections>(apply_with_casts(kMulticlassNms, {bboxes, scores, counts}, attrs));
}

Detections matrix_nms(const Tensor& bboxes, const Tensor& scores, const DetectionOptions& options,
                      double post_threshold, std::optional<double> gaussian_sigma) {
  DetectionAttrs attrs = detection_attrs(options, post_threshold);
  attrs.use_gaussian = gaussian_sigma.has_value();
  attrs.gaussian_sigma = gaussian_sigma.value_or(0);
  return trimmed<Detections>(apply_with_casts(kMatrixNms, {bboxes, scores, Tensor()}, attrs));
}

Proposals generate_proposals(const Tensor& scores, const Tensor& bbox_deltas,
                             const Tensor& img_size, const Tensor& anchors, const Tensor& variances,
                             const ProposalOptions& options) {
  const auto limit = [](int64_t top_n) { return top_n > 0 ? top_n : -1; };
  const ProposalAttrs attrs{limit(options.pre_nms_top_n),
                            limit(options.post_nms_top_n),
                            options.nms_thresh,
                            options.min_size,
                            options.eta,
                            options.pixel_offset};
  return trimmed<Proposals>(apply_with_casts(
      kGenerateProposals, {scores, bbox_deltas, img_size, anchors, variances}, attrs));
}

}  // namespace oarlock
