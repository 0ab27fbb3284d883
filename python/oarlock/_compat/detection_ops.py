"""The detection ops of ``_C_ops`` and ``_legacy_C_ops``, with their own orders of arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._compat.c_ops import legacy_attributes
from oarlock.tensor.creation import to_tensor
from oarlock.vision import ops


def multiclass_nms3(bboxes: Tensor, scores: Tensor, *settings: Any) -> tuple[Tensor, ...]:
    """The detections, their positions among all boxes, and each image's count."""
    return tuple(_C.multiclass_nms(bboxes, scores, *settings))


def legacy_multiclass_nms3(
    bboxes: Tensor, scores: Tensor, rois_num: Tensor | None, *attributes: Any
) -> tuple[Tensor, ...]:
    """As ``multiclass_nms3``."""
    return tuple(_C.multiclass_nms(bboxes, scores, rois_num, **legacy_attributes(attributes)))


def legacy_matrix_nms(bboxes: Tensor, scores: Tensor, *attributes: Any) -> tuple[Tensor, ...]:
    """The detections, their positions among all boxes, and each image's count."""
    return tuple(_C.matrix_nms(bboxes, scores, **legacy_attributes(attributes)))


def legacy_box_coder(
    prior_box: Tensor, prior_box_var: Tensor | None, target_box: Tensor, *attributes: Any
) -> Tensor:
    """As ``vision.ops.box_coder``; the attribute ``variance`` stands in for ``prior_box_var``."""
    return _C.box_coder(prior_box, target_box, prior_box_var, **legacy_attributes(attributes))


def legacy_generate_proposals(*arguments: Any) -> tuple[Tensor, ...]:
    """As ``vision.ops.generate_proposals``: its five tensors, then the attributes."""
    given = legacy_attributes(arguments[5:])
    settings = {name.replace("topN", "top_n"): value for name, value in given.items()}
    return tuple(_C.generate_proposals(*arguments[:5], **settings))


def legacy_distribute_fpn_proposals(
    fpn_rois: Tensor, rois_num: Tensor, levels: int, counted_levels: int, *attributes: Any
) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """As ``vision.ops.distribute_fpn_proposals``. The attributes imply both numbers of levels."""
    settings: dict[str, Any] = {"pixel_offset": True} | legacy_attributes(attributes)
    return ops.distribute_fpn_proposals(fpn_rois, rois_num=rois_num, **settings)


def legacy_anchor_generator(input: Tensor, *attributes: Any) -> tuple[Tensor, Tensor]:
    """Faster R-CNN's anchors around each pixel, and their variances: both [H, W, anchors, 4]."""
    given: dict[str, Any] = {"stride": (16, 16), "offset": 0.5} | legacy_attributes(attributes)
    stride, ratios = np.array(given["stride"]), np.array(given["aspect_ratios"])
    # Each ratio has a box of whole pixels with about a cell's area, which each size then scales.
    widths = np.floor(np.sqrt(stride.prod() / ratios) + 0.5)
    bases = np.stack([widths, np.floor(widths * ratios + 0.5)], -1)
    sizes = bases[:, None] * np.array(given["anchor_sizes"])[:, None] / stride
    halves = (sizes.reshape(-1, 2) - 1) / 2
    _, _, rows, columns = input.shape
    cells = np.stack(np.meshgrid(range(columns), range(rows)), -1)[:, :, None]
    centres = cells * stride + given["offset"] * (stride - 1)
    anchors = np.concatenate([centres - halves, centres + halves], -1)
    variances = np.broadcast_to(given["variances"], anchors.shape)
    return to_tensor(anchors, input.dtype, input.place), to_tensor(
        variances, input.dtype, input.place
    )
