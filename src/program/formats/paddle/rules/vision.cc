// Resizing, sampling and detection.
#include "program/formats/paddle/op.h"

namespace oarlock::program::paddle_format {
namespace {

void interpolate(Op& op) {
  const int axes = std::clamp(op["x"].rank() - 2, 1, 3);
  const std::string mode = op.text("interp_method");
  const bool is_last = op.text("data_format").ends_with('C');
  const std::string_view spatial = std::string_view("DHW").substr(3 - axes);
  Values fixed{op["out_d"], op["out_h"], op["out_w"]};
  fixed.erase(fixed.begin(), fixed.end() - axes);
  Value size = op.get("size_tensor", op["out_size"]);
  Value scale = op.get("scale", {});
  // The op's first version has one scale, of 0 if unused, and samples by the ratio of the sizes.
  const bool is_first_version = scale.json.is_number();
  const std::optional<Json> factors = scale.literal();
  const bool is_unused = factors && (factors->empty() || factors->front() <= 0);
  if (!size.is_absent() || is_unused) scale = {};
  if (size.is_absent() && scale.is_absent()) size = fixed;
  if (scale.items.size() == 1) scale = Value(scale.items[0]);
  const Value align_mode = op["align_mode"];
  op.give("interpolate", {op["x"], size, scale, mode, op["align_corners"],
                          mode.ends_with("linear") ? align_mode : 0,
                          is_last ? fmt::format("N{}C", spatial) : fmt::format("NC{}", spatial),
                          is_first_version && size.is_absent() ? true : Value()});
}

void deformable_conv(Op& op) {
  op.ignore("im2col_step");
  op.give("deform_conv2d",
          {op["x"], op["offset"], op["filter"], Value(), op["strides"], op["paddings"],
           op["dilations"], op["deformable_groups"], op["groups"], op["mask"]});
}

void pool_regions(Op& op) {
  check(!op["boxes_num"].is_absent(), {}, "its boxes are counted by sequence offsets");
  Arguments arguments{op["x"], op["boxes"], op["boxes_num"],
                      Values{op["pooled_height"], op["pooled_width"]}, op["spatial_scale"]};
  if (op.name == "roi_align") {
    arguments.insert(arguments.end(), {op["sampling_ratio"], op.flag("aligned")});
  }
  op.give(op.name, arguments);
}

void prior_box(Op& op) {
  op.give("prior_box",
          {op["input"], op["image"], op["min_sizes"], op["max_sizes"], op["aspect_ratios"],
           op["variances"], op["flip"], op["clip"], Values{op["step_w"], op["step_h"]},
           op["offset"], op["min_max_aspect_ratios_order"]},
          2);
}

void distribute_proposals(Op& op) {
  check(!op["rois_num"].is_absent(), {}, "its boxes are counted by sequence offsets");
  const int levels = op.result_type().count;
  const Values results =
      op.builder().call_for(2 * levels + 1, op.name,
                            {op["fpn_rois"], op["rois_num"], op["min_level"], op["max_level"],
                             op["refer_level"], op["refer_scale"], op["pixel_offset"]});
  const auto order = results.begin() + levels;
  op.results = {Values(results.begin(), order), Values(order + 1, results.end()), *order};
}

}  // namespace

std::vector<Rule> vision_rules() {
  return {
      {"bicubic_interp bilinear_interp linear_interp nearest_interp trilinear_interp",
       "x out_size size_tensor scale", interpolate},
      {"grid_sample", "x grid", "grid_sample x grid mode padding_mode align_corners"},
      {"affine_grid", "theta output_shape", "affine_grid theta output_shape align_corners"},
      {"pixel_shuffle", "x", "pixel_shuffle x upscale_factor data_format"},
      {"pixel_unshuffle", "x", "pixel_unshuffle x downscale_factor data_format"},
      {"channel_shuffle", "x", "channel_shuffle x groups data_format"},
      {"unfold", "x", "nn.functional.unfold x kernel_sizes strides paddings dilations"},
      {"deformable_conv", "x offset filter mask", deformable_conv},
      {"roi_align roi_pool", "x boxes boxes_num", pool_regions},
      {"prior_box", "input image", prior_box},
      {"box_coder", "prior_box prior_box_var target_box",
       "box_coder prior_box target_box prior_box_var code_type box_normalized axis variance"},
      {"yolo_box", "x img_size",
       "yolo_box x img_size anchors class_num conf_thresh downsample_ratio clip_bbox scale_x_y "
       "iou_aware iou_aware_factor",
       2},
      {"nms", "x", "nms x threshold"},
      {"multiclass_nms3", "bboxes scores rois_num",
       "multiclass_nms bboxes scores rois_num score_threshold nms_top_k keep_top_k nms_threshold "
       "normalized nms_eta background_label",
       3},
      {"matrix_nms", "bboxes scores",
       "matrix_nms bboxes scores score_threshold nms_top_k keep_top_k post_threshold use_gaussian "
       "gaussian_sigma background_label normalized",
       3},
      {"generate_proposals", "scores bbox_deltas im_shape anchors variances",
       "generate_proposals scores bbox_deltas im_shape anchors variances pre_nms_top_n "
       "post_nms_top_n nms_thresh min_size eta pixel_offset",
       3},
      {"distribute_fpn_proposals", "fpn_rois rois_num", distribute_proposals},
  };
}

}  // namespace oarlock::program::paddle_format
