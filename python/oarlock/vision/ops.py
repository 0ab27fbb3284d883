"""The operators of object detection: sampling, regions of interest, boxes and their suppression."""

from oarlock._C.api.vision.ops import (
    deform_conv2d,
    nms,
    prior_box,
    psroi_pool,
    roi_align,
    roi_pool,
    yolo_box,
    yolo_loss,
)
from oarlock.vision._detection import (
    box_coder,
    distribute_fpn_proposals,
    generate_proposals,
    matrix_nms,
)
from oarlock.vision._jpeg import decode_jpeg, read_file
from oarlock.vision._layers import DeformConv2D, PSRoIPool, RoIAlign, RoIPool

__all__ = [
    "DeformConv2D",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "decode_jpeg",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "nms",
    "prior_box",
    "psroi_pool",
    "read_file",
    "roi_align",
    "roi_pool",
    "yolo_box",
    "yolo_loss",
]
