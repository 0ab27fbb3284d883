"""Losses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor, quote
from oarlock._C import Tensor
from oarlock._C.api.nn.functional.loss import *
from oarlock.nn.functional._one_process import check_one_process


def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """``triplet_margin_loss`` with a distance of one's own."""
    caller = "triplet_margin_with_distance_loss"
    if distance_function is None:
        return _C.triplet_margin_loss(
            input, positive, negative, margin, swap=swap, reduction=reduction
        )
    if margin < 0:
        raise ValueError(f"{caller}: margin must not be negative, got {margin}")
    near, far = distance_function(input, positive), distance_function(input, negative)
    if swap:
        far = _C.minimum(far, distance_function(positive, negative))
    return _C.margin_ranking_loss(far, near, _C.ones_like(near), margin, reduction)


def margin_cross_entropy(
    logits: Tensor,
    label: Tensor,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """ArcFace and its kin: the cross-entropy of cosines, ``[samples, classes]``, with a margin.

    The label's ``cos(t)`` becomes ``cos(margin1 * t + margin2) - margin3``, and then all are
    multiplied by ``scale``. With ``return_softmax``, the result is the loss and the softmax.
    This process must hold all classes.
    """
    check_one_process("margin_cross_entropy", group)
    margins = margin1, margin2, margin3
    return _C.margin_cross_entropy(logits, label, *margins, scale, return_softmax, reduction)


def adaptive_log_softmax_with_loss(
    input: Tensor,
    label: Tensor,
    head_weight: Tensor,
    tail_weights: Sequence[Sequence[Tensor]],
    cutoffs: Sequence[int],
    head_bias: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The log-probability of each label under a two-level softmax, and minus their mean.

    The head scores the classes below ``cutoffs[0]``, and then each cluster. Cluster ``i`` has the
    classes up to ``cutoffs[i + 1]``, and scores them through the two matrices ``tail_weights[i]``.
    """
    caller = "adaptive_log_softmax_with_loss"
    check_tensor(caller, input, "input")
    check_tensor(caller, label, "label")
    if input.ndim not in (1, 2) or label.shape != input.shape[:-1]:
        shapes = f"{list(input.shape)} and {list(label.shape)}"
        raise ValueError(f"{caller}: needs a label for each row of the input, got {shapes}")
    if not 0 < len(cutoffs) <= len(tail_weights) + 1:
        raise ValueError(f"{caller}: {quote(cutoffs)} do not bound {len(tail_weights)} clusters")
    rows, labels = input.reshape([-1, input.shape[-1]]), label.reshape([-1])
    # A program that is being saved cannot read them. There, cross_entropy refuses them.
    if _C.recorder() is None and bool(((labels < 0) | (labels >= cutoffs[-1])).any()):
        bounds = f"{int(labels.min())} to {int(labels.max())}"
        raise ValueError(f"{caller}: labels from {bounds} are not all among {cutoffs[-1]} classes")

    def log_probabilities(logits: Tensor, classes: Tensor) -> Tensor:
        return -_C.cross_entropy(logits, classes, reduction="none")

    in_head, in_tails = labels, []
    for cluster, (projection, weight) in enumerate(tail_weights[: len(cutoffs) - 1]):
        is_inside = (labels >= cutoffs[cluster]) & (labels < cutoffs[cluster + 1])
        members = _C.nonzero(is_inside).reshape([-1])
        in_head = _C.where(is_inside, cutoffs[0] + cluster, in_head)
        logits = rows[members] @ projection @ weight
        in_tails.append((members, log_probabilities(logits, labels[members] - cutoffs[cluster])))
    output = log_probabilities(_C.linear(rows, head_weight, head_bias), in_head)
    for members, values in in_tails:
        output = _C.index_add(output, members, 0, values)
    return output.reshape(label.shape), -output.mean()
