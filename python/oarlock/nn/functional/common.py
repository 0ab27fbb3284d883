"""Dropout, padding and resizing."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor, to_integer
from oarlock._C import Tensor
from oarlock._C.api.nn.functional.common import *
from oarlock.nn.functional._one_process import check_one_process


def class_center_sample(
    label: Tensor, num_classes: int, num_samples: int, group: Any = None
) -> tuple[Tensor, Tensor]:
    """Chooses classes for a partial softmax; gives each label's position among them, and them.

    Those in ``label`` come first, in order. Random others fill up to ``num_samples``.
    """
    caller = "class_center_sample"
    check_tensor(caller, label, "label")
    check_one_process(caller, group)
    num_classes, num_samples = to_integer(num_classes), to_integer(num_samples)
    if not 0 < num_samples <= num_classes:
        raise ValueError(f"{caller}: cannot choose {num_samples} of {num_classes} classes")
    if label.dtype not in (_C.to_dtype("int32"), _C.to_dtype("int64")):
        raise TypeError(f"{caller}: labels must be int32 or int64, not {label.dtype}")
    if label.ndim != 1:
        raise ValueError(f"{caller}: the labels must be a vector, got {list(label.shape)}")
    present, positions = label.unique(return_inverse=True)
    if label.size and not 0 <= int(present[0]) <= int(present[-1]) < num_classes:
        bounds = f"{int(present[0])} to {int(present[-1])}"
        raise ValueError(f"{caller}: labels from {bounds} are not all among {num_classes} classes")
    is_absent = _C.ones([num_classes], "bool")
    is_absent[present] = False
    shuffled = _C.randperm(num_classes, label.dtype)
    others = shuffled[is_absent[shuffled]][: max(num_samples - len(present), 0)]
    return positions.astype(label.dtype), _C.concat([present, others])
