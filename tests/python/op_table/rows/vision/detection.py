"""Ops on boxes."""

import numpy as np

from op_table import FLOAT, Caveat, Row, data, given, same
from support import detection
from support.detection import best_first, distinct_scores, random_boxes, suppress

COUNTED = same, "int32", "int32"
SCORED = [given(random_boxes(2, 9)), given(distinct_scores(2, 3, 9))]
PRIORS = given(random_boxes(5, seed=2))
VARIANCES = [0.125, 0.25, 0.5, 2.0]
ANCHORS = [4, 6, 10, 8, 16, 20]
IMAGE_SIZES = given([[40, 50], [30, 20]], "int32")
TRUTHS = [
    [[0.25, 0.5, 0.375, 0.375], [0.75, 0.125, 0.625, 0.875], [0.5, 0.875, 0.125, 0.25]],
    [[0.625, 0.375, 0.5, 0.25], [0, 0, 0, 0], [0, 0, 0, 0]],
]
LABELS = given([[0, 1, 1], [1, 0, 0]], "int32")


def row(name, reference, inputs, **others):
    return Row("vision.ops." + name, reference, inputs, FLOAT, host_only=True, **others)


def nms_by_category(boxes, scores, categories):
    order = best_first(scores)
    kept = [suppress(boxes, order[categories[order] == each], 0.25) for each in (0, 2)]
    return order[np.isin(order, np.concatenate(kept))][:4]


def pyramid(boxes, counts):
    levels = np.floor(np.log2(np.sqrt(detection.sizes(boxes).prod(1)) / 8 + 1e-6) + 3).clip(2, 4)
    images = np.repeat(range(len(counts)), counts)
    return [
        *(boxes[levels == level] for level in (2, 3, 4)),
        np.argsort(np.argsort(levels, kind="stable"))[:, None],
        *(np.bincount(images[levels == level], minlength=len(counts)) for level in (2, 3, 4)),
    ]


def call_pyramid(P, boxes, counts):
    levels, index, counts = P.vision.ops.distribute_fpn_proposals(
        boxes, 2, 4, 3, 8, rois_num=counts
    )
    return [*levels, index, *counts]


def priors(features, image, sizes, steps=None, offset=0.5, limits=(-np.inf, np.inf)):
    cells, pixels = features.shape[:1:-1], np.array(image.shape[:1:-1])
    centres = (np.stack(np.meshgrid(*map(range, cells)), -1) + offset) * (steps or pixels / cells)
    boxes = detection.around(centres[:, :, None] / pixels, np.array(sizes) / pixels)
    return boxes.clip(*limits), np.broadcast_to(VARIANCES, boxes.shape)


ROWS = [
    row(
        "nms",
        lambda boxes: suppress(boxes, range(len(boxes)), 0.3),
        [given(random_boxes(12))],
        result="int64",
    ),
    row(
        "nms/categories",
        nms_by_category,
        [given(random_boxes(20)), given(distinct_scores(20)), given(np.arange(20) % 3, "int64")],
        call=lambda P, boxes, *others: P.vision.ops.nms(boxes, 0.25, *others, [0, 2], 4),
        result="int64",
    ),
    row(
        "matrix_nms",
        lambda boxes, scores: detection.matrix_nms(boxes, scores, 0.125, 0.25, 6, 7),
        SCORED,
        call=lambda P, *x: P.vision.ops.matrix_nms(*x, 0.125, 0.25, 6, 7, return_index=True),
        result=COUNTED,
    ),
    row(
        "matrix_nms/gaussian",
        lambda boxes, scores: detection.matrix_nms(boxes, scores, 0, 0.125, None, None, 1.5),
        SCORED,
        call=lambda P, *x: P.vision.ops.matrix_nms(
            *x, 0.0, 0.125, -1, -1, True, 1.5, return_index=True
        ),
        result=COUNTED,
    ),
    row(
        "generate_proposals",
        lambda *operands: detection.generate_proposals(*operands, 10, 5, 0.5, 3),
        [
            given(distinct_scores(2, 2, 2, 3)),
            data(2, 8, 2, 3, low=-1, high=1, grad=False),
            given([[20, 24], [16, 12]]),
            given(random_boxes(2, 3, 2)),
            data(2, 3, 2, 4, low=0.25, high=1, grad=False),
        ],
        call=lambda P, *x: P.vision.ops.generate_proposals(
            *x, 10, 5, 0.5, 3.0, return_rois_num=True
        ),
        result=(same, same, "int32"),
    ),
    row(
        "distribute_fpn_proposals",
        pyramid,
        [given(random_boxes(7) * np.c_[[1, 2, 1, 4, 0.25, 1, 0.5]]), given([4, 0, 3], "int32")],
        call=call_pyramid,
        result=(same,) * 3 + ("int32",) * 4,
    ),
    row(
        "box_coder",
        lambda priors, variances, boxes: detection.encoded(priors, boxes[:, None]) / variances,
        [PRIORS, data(5, 4, low=0.5, grad=False), given(random_boxes(3))],
    ),
    row(
        "box_coder/decode",
        lambda priors, codes: detection.decoded(priors[:, None], codes * VARIANCES, 1),
        [PRIORS, data(5, 3, 4, low=-1, high=1, grad=False)],
        call=lambda P, priors, codes: P.vision.ops.box_coder(
            priors, VARIANCES, codes, "decode_center_size", False, 1
        ),
        also=[[(), (5, 0, 4)], [(), (5, 700, 4)]],
    ),
    row(
        "prior_box",
        lambda features, image: priors(features, image, [[4, 4], [8, 2], [2, 8], [6, 6]]),
        [data(1, 2, 2, 3, grad=False), data(1, 3, 8, 12, grad=False)],
        kwargs={
            "min_sizes": [4.0],
            "max_sizes": [9.0],
            "aspect_ratios": [4.0, 1.0],
            "variance": VARIANCES,
            "flip": True,
        },
    ),
    row(
        "prior_box/clipped",
        lambda *x: priors(*x, [[4, 4], [6, 6], [8, 2]], (3, 5), 0.25, (0, 1)),
        [data(1, 2, 2, 3, grad=False), data(1, 3, 8, 12, grad=False)],
        call=lambda P, *x: P.vision.ops.prior_box(
            *x, [4.0], [9.0], [4.0], VARIANCES, False, True, [3.0, 5.0], 0.25, True
        ),
    ),
    row(
        "yolo_box",
        lambda x, sizes: detection.yolo_box(x, sizes, ANCHORS, 0.3, 8),
        [data(2, 21, 2, 3, grad=False), IMAGE_SIZES],
        kwargs={"anchors": ANCHORS, "class_num": 2, "conf_thresh": 0.3, "downsample_ratio": 8},
        also=[[(2, 21, 15, 17), ()]],
    ),
    row(
        "yolo_box/iou aware",
        lambda x, sizes: detection.yolo_box(x, sizes, ANCHORS, 0.3, 8, False, 1.25, 0.25),
        [data(2, 24, 2, 3, grad=False), IMAGE_SIZES],
        call=lambda P, *x: P.vision.ops.yolo_box(
            *x, ANCHORS, 2, 0.3, 8, False, None, 1.25, True, 0.25
        ),
    ),
    row(
        "yolo_loss",
        lambda *x: detection.yolo_loss(*x, np.ones((2, 3)), ANCHORS, [2, 1], 0.25, 8, True),
        [data(2, 14, 3, 3, low=-1, high=1), given(TRUTHS), LABELS],
        call=lambda P, *x: P.vision.ops.yolo_loss(*x, ANCHORS, [2, 1], 2, 0.25, 8),
    ),
    row(
        "yolo_loss/scored",
        lambda *x: detection.yolo_loss(*x, ANCHORS, [0, 1], 0.5, 8, False),
        [data(2, 14, 3, 3), given(TRUTHS), LABELS, data(2, 3, low=0.25, high=1, grad=False)],
        call=lambda P, x, boxes, labels, scores: P.vision.ops.yolo_loss(
            x, boxes, labels, ANCHORS, [0, 1], 2, 0.5, 8, scores, False
        ),
    ),
]

NAMES = [row.name for row in ROWS]
CAVEATS = {
    Caveat.READS_VALUES: [
        "vision.ops.nms",
        "vision.ops.nms/categories",
        "vision.ops.matrix_nms",
        "vision.ops.matrix_nms/gaussian",
        "vision.ops.generate_proposals",
        "vision.ops.distribute_fpn_proposals",
    ],
    Caveat.FIXED_INPUT: [name for name in NAMES if ".nms" not in name],
    Caveat.OWN_SIZES: NAMES,
    Caveat.ORDINARY_VALUES: NAMES,
}
