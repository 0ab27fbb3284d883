"""The corners of the ops of detection, and those that only `_C_ops` has."""

import numpy as np
import paddle
from paddle import _C_ops, _legacy_C_ops
from paddle.vision import ops

from support.detection import distinct_scores, random_boxes

from . import constant, sample


def _floats(values):
    return constant(values, "float32")


def suppression():
    boxes, scores = _floats(random_boxes(2, 300)), _floats(distinct_scores(2, 3, 300))
    own = _floats(random_boxes(40, 3)), _floats(distinct_scores(40, 3))
    for label, settings in [
        ("limited", (0.25, 50, 20, 0.5, True, 1.0, 0)),
        ("adaptive", (0.125, -1, -1, 0.875, False, 0.96875, -1)),
    ]:
        yield label, _C_ops.multiclass_nms3(boxes, scores, None, *settings)
        counts = constant([15, 0, 25], "int32")
        yield f"{label} by class", _C_ops.multiclass_nms3(*own, counts, *settings)
    points = paddle.ones([1, 300, 4])
    yield "no area", _C_ops.multiclass_nms3(points, scores[:1], None, 0.0, 9, 9, 0.5, True, 1.0, 0)
    yield "no area in nms", ops.nms(points[0, :3])
    yield "top_k without categories", ops.nms(boxes[0], 0.5, scores[0, 0], top_k=2)
    twins, labels = _floats([[0, 0, 1, 1]] * 2), constant([0, 1], "int64")
    yield "categories without scores", ops.nms(twins, 0.5, None, labels, [0, 1])
    inverted = _floats([[[0, 0, 1, 1], [0.875, 0.875, 0.125, 0.125]]]), _floats([[[0.5, 0.25]]])
    found = _C_ops.multiclass_nms3(*inverted, None, 0.0, 9, 9, 0.5, True, 1.0, -1)
    yield "inverted box", found[0]


def slopes():
    image, box = _floats(sample(1, 1, 6, 6)), _floats([[3.25, 3.25, 3.5, 3.5]])
    image.stop_gradient = False
    ops.roi_align(image, box, constant([1], "int32"), 1).sum().backward()
    yield "small region", image.grad
    grid = paddle.to_tensor([[[[1.0, 0.25]]]], stop_gradient=False)
    paddle.nn.functional.grid_sample(image, grid, padding_mode="border").sum().backward()
    yield "last pixel", grid.grad
    weight = paddle.to_tensor([[2.0, 1, 0], [0, 1, 5]], stop_gradient=False)
    paddle.nn.SpectralNorm([2, 3], power_iters=50)(weight)[0, 1].backward()
    yield "spectral norm", weight.grad


def proposals():
    scores, deltas = _floats(distinct_scores(2, 3, 4, 5)), _floats(sample(2, 12, 4, 5))
    anchors = _floats(random_boxes(4, 5, 3))
    operands = scores, deltas, _floats([[20, 24], [16, 12]]), anchors, paddle.ones_like(anchors)
    yield "offset", ops.generate_proposals(*operands, 50, 9, 0.75, 3.0, 0.875, True, True)
    yield "none", ops.generate_proposals(*operands, min_size=99.0, return_rois_num=True)
    sizes = "anchor_sizes", [32.0, 50.0], "aspect_ratios", [0.5, 1.0, 3.0]
    places = "variances", [0.125, 0.25, 0.5, 1.0], "stride", [16.0, 8.0], "offset", 0.25
    yield "anchors", _legacy_C_ops.anchor_generator(scores, *sizes, *places)


def resting_offsets():
    offset = paddle.zeros([1, 18, 4, 5])
    offset.stop_gradient = False
    x, weight = _floats(sample(1, 2, 4, 5)), _floats(sample(3, 2, 3, 3))
    ops.deform_conv2d(x, offset, weight, padding=1).sum().backward()
    yield "gradient", offset.grad


def single_pixels():
    theta = _floats(np.eye(2, 3)[None])
    yield "affine_grid", paddle.nn.functional.affine_grid(theta, [1, 1, 1, 2])
