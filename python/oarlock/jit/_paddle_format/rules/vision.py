"""Resizing, sampling and detection."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.jit._paddle_format.emitter import (
    Call,
    Emitter,
    Unsupported,
    attributes,
    direct,
    fixed,
    listed,
    rule,
    values_in,
)
from oarlock.jit._paddle_format.pir import FREE, Value

for _name, _recipe in {
    "grid_sample": "grid_sample x grid mode:str padding_mode:str align_corners:bool",
    "affine_grid": "affine_grid theta ints@out_shape align_corners:bool",
    "pixel_shuffle": "pixel_shuffle x upscale_factor:i32 data_format:str",
    "pixel_unshuffle": "pixel_unshuffle x downscale_factor:i32 data_format:str",
    "channel_shuffle": "channel_shuffle x groups:i32 data_format:str",
    "box_coder": "box_coder prior_box prior_box_var target_box code_type:str box_normalized:bool "
    "axis:i32 variance:f32[]",
    "yolo_box": "yolo_box x img_size anchors:i32[] class_num:i32 conf_thresh:f32 "
    "downsample_ratio:i32 clip_bbox:bool scale_x_y:f32 iou_aware:bool iou_aware_factor:f32",
    "nms": "nms boxes threshold=iou_threshold:f32",
    "multiclass_nms": "multiclass_nms3 bboxes scores rois_num score_threshold:f32 nms_top_k:i32 "
    "keep_top_k:i32 nms_threshold:f32 normalized:bool nms_eta:f32 background_label:i32",
    "matrix_nms": "matrix_nms bboxes scores score_threshold:f32 nms_top_k:i32 keep_top_k:i32 "
    "post_threshold:f32 use_gaussian:bool gaussian_sigma:f32 background_label:i32 normalized:bool",
    "generate_proposals": "generate_proposals scores bbox_deltas img_size anchors variances "
    "pre_nms_top_n:i32 post_nms_top_n:i32 nms_thresh:f32 min_size:f32 eta:f32 pixel_offset:bool",
}.items():
    direct(_name, _recipe)


def _rounded_up(scale: float) -> float:
    """Paddle stores a scale as float32, and the nearest to 0.7 would make 6 pixels of 10."""
    nearest = np.float32(scale)
    return float(nearest if float(nearest) >= scale else np.nextafter(nearest, np.float32(np.inf)))


@rule("interpolate upsample")
def interpolate(e: Emitter, c: Call) -> Value:
    axes, mode, is_last = c.x.rank - 2, c.mode.lower(), (c.data_format or "").upper().endswith("C")
    if mode == "area":
        c.ignore("align_mode")
        if c.size is None or is_last:
            raise Unsupported("with mode='area' and a scale, or with channels last")
        return e.call(f"adaptive_avg_pool{axes}d", c.x, c.size)
    size: Any = c.size if isinstance(c.size, Value) and c.size.rank else listed(c.size, axes)
    scales = listed(fixed(c.scale_factor), axes)
    if mode == "nearest" and (
        axes == 1 or any(float(np.float32(scale)) != scale for scale in scales)
    ):
        raise Unsupported("with mode='nearest', on lines or by a scale that no float32 holds")
    is_computed = bool(values_in(size))
    plain = [FREE] * axes if is_computed or not size else size
    given = attributes(
        data_format=("str", "NHWC" if is_last else "NCHW"),
        **{
            f"out_{axis}": ("i32", n)
            for axis, n in zip("dhw", [FREE] * (3 - axes) + plain, strict=True)
        },
        scale=("f32[]", [_rounded_up(n) for n in scales]),
        interp_method=("str", mode),
        align_corners=("bool", c.align_corners),
        align_mode=("i32", c.align_mode),
    )
    sizes = [c.x.sizes[0], *plain, c.x.sizes[-1]] if is_last else [*c.x.sizes[:2], *plain]
    operands = [c.x, e.cast(e.ints(size), "int32") if is_computed else None, None, None]
    return e.op(f"{mode}_interp", operands, given, c.result, sizes)


@rule("roi_align roi_pool")
def regions(e: Emitter, c: Call) -> Value:
    height, width = listed(c.output_size, 2)
    given = attributes(
        pooled_height=("i32", height),
        pooled_width=("i32", width),
        spatial_scale=("f32", c.spatial_scale),
    )
    operands = [c.x, c.boxes, e.cast(c.boxes_num, "int32")]
    if c.function == "roi_pool":
        return e.op("roi_pool", operands, given, [c.result, c.result.astype("int64")])[0]
    given |= attributes(sampling_ratio=("i32", c.sampling_ratio), aligned=("bool", c.aligned))
    return e.op("roi_align", operands, given, c.result)


@rule("prior_box")
def prior_box(e: Emitter, c: Call) -> list[Value]:
    given = attributes(
        **{
            name: ("f32[]", listed(getattr(c, name)))
            for name in ("min_sizes", "max_sizes", "aspect_ratios")
        },
        **{
            name: ("bool", getattr(c, name))
            for name in ("flip", "clip", "min_max_aspect_ratios_order")
        },
        variances=("f32[]", c.variance),
        step_w=("f32", c.steps[0]),
        step_h=("f32", c.steps[1]),
        offset=("f32", c.offset),
    )
    return e.op("prior_box", [c.input, c.image], given, c.result)


@rule("distribute_fpn_proposals")
def distribute_proposals(e: Emitter, c: Call) -> list[Value]:
    names = "min_level", "max_level", "refer_level", "refer_scale"
    given = attributes(
        **{name: ("i32", getattr(c, name)) for name in names}, pixel_offset=("bool", c.pixel_offset)
    )
    levels = len(c.result) // 2
    samples = [list(c.result[:levels]), list(c.result[levels + 1 :]), c.result[levels]]
    boxes, counts, order = e.op(
        c.function, [c.fpn_rois, e.cast(c.rois_num, "int32")], given, samples
    )
    return [*boxes, order, *counts]
