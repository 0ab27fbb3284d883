"""The functions of ``vision.ops`` whose arguments or results are nested or optional."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Turns boxes into their offsets from the priors [M, 4], or with "decode_center_size" back.

    The offsets are in units of ``prior_box_var``: four numbers, or four for each prior. Encoding
    takes targets [N, 4] and gives [N, M, 4]. Decoding takes that shape, or with ``axis=1``
    [M, N, 4]. Unless ``box_normalized``, a box's width is ``x2 - x1 + 1``.
    """
    settings = code_type, box_normalized, axis
    if isinstance(prior_box_var, Tensor):
        return _C.box_coder(prior_box, target_box, prior_box_var, *settings)
    return _C.box_coder(prior_box, target_box, None, *settings, prior_box_var)


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """Shares out boxes among the levels of a feature pyramid, by their size.

    A box of side ``refer_scale`` goes to ``refer_level``, and one of twice that to the next.
    ``rois_num`` counts the boxes of each image. Returns each level's boxes, each box's row once
    the levels are joined, and each level's counts.
    """
    if rois_num is None:
        raise AssertionError("distribute_fpn_proposals: rois_num must be given")
    results = _C.distribute_fpn_proposals(
        fpn_rois, rois_num, min_level, max_level, refer_level, refer_scale, pixel_offset
    )
    levels = len(results) // 2
    return results[:levels], results[levels], results[levels + 1 :]


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The boxes that a region proposal network offers, their scores, and each image's count.

    ``scores`` is [N, A, H, W], ``bbox_deltas`` [N, 4 * A, H, W], and ``anchors`` and ``variances``
    [H, W, A, 4]. The ``pre_nms_top_n`` best are decoded, clipped to ``img_size``, (height, width),
    and dropped if smaller than ``min_size``; suppression leaves ``post_nms_top_n`` at most. An
    image without a proposal gets one of zeros.
    """
    settings = pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset
    boxes, best, counts = _C.generate_proposals(
        scores, bbox_deltas, img_size, anchors, variances, *settings
    )
    return boxes, best, counts if return_rois_num else None


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lowers each box's score by its overlap with better boxes of its class.

    ``bboxes`` is [N, M, 4] and ``scores`` [N, C, M]. In each class, the ``nms_top_k`` best above
    ``score_threshold`` compete; each image keeps the ``keep_top_k`` best that stay above
    ``post_threshold``. Returns rows of (class, score, x1, y1, x2, y2), each image's count of
    them, and their positions among all boxes.
    """
    limits = score_threshold, nms_top_k, keep_top_k, post_threshold
    rows, index, counts = _C.matrix_nms(
        bboxes, scores, *limits, use_gaussian, gaussian_sigma, background_label, normalized
    )
    return rows, counts if return_rois_num else None, index if return_index else None
