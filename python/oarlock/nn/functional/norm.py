"""Normalization."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from oarlock import _C
from oarlock._arguments import keyword_alias, quote
from oarlock._C import Tensor
from oarlock._C.api.nn.functional.norm import *
from oarlock.nn.functional._window import to_channels_first, to_channels_last

_BATCH_NORM_FORMATS = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """``(x - mean) / sqrt(variance + epsilon) * weight + bias``, for each channel.

    Training uses the batch's mean and biased variance, and moves the running ones in place to
    ``momentum * running + (1 - momentum) * batch``. Otherwise the running ones are used.
    ``use_global_stats``, if given, decides this in place of ``training``. As in Paddle, a training
    batch with one value for each channel passes through unchanged.
    """
    if data_format not in _BATCH_NORM_FORMATS:
        raise ValueError(
            f"batch_norm: data_format must be in {_BATCH_NORM_FORMATS}, got {quote(data_format)}"
        )
    channels_last = data_format[1] != "C"
    from_batch = training if use_global_stats is None else not use_global_stats
    if channels_last:
        x = to_channels_first(x)
    y = _C.batch_norm(x, running_mean, running_var, weight, bias, from_batch, momentum, epsilon)
    return to_channels_last(y) if channels_last else y


_Function = TypeVar("_Function", bound=Callable[..., Any])
_FORMATS = ("NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")


def has_channels_last(caller: str, data_format: str) -> bool:
    if data_format not in _FORMATS:
        raise ValueError(f"{caller}: data_format must be in {_FORMATS}, got {quote(data_format)}")
    return data_format[-1] == "C"


def _also_with_epsilon_last(function: _Function) -> _Function:
    """Paddle takes PyTorch's order too, and knows it by a third argument that is no number."""

    @functools.wraps(function)
    def in_either_order(*args: Any, **kwargs: Any) -> Any:
        if 2 < len(args) <= 5 and (args[2] is None or isinstance(args[2], Tensor)):
            named = dict(zip(("weight", "bias", "epsilon"), args[2:], strict=False))
            return function(*args[:2], **named, **kwargs)
        return function(*args, **kwargs)

    return cast(_Function, in_either_order)


@keyword_alias("input", "x")
@keyword_alias("eps", "epsilon")
@_also_with_epsilon_last
def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """``(x - mean) / sqrt(variance + epsilon) * weight + bias``

    The statistics are those of each group of neighbouring channels in each sample. ``weight`` and
    ``bias`` have a value for each channel.
    """
    if has_channels_last("group_norm", data_format):
        y = _C.group_norm(to_channels_first(x), num_groups, weight, bias, epsilon)
        return to_channels_last(y)
    return _C.group_norm(x, num_groups, weight, bias, epsilon)


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """``group_norm`` with each channel as a group.

    As in Paddle, ``running_mean``, ``running_var`` and ``momentum`` are obsolete: the result
    does not depend on them, and they stay as they are.
    """
    if not use_input_stats:
        raise NotImplementedError(
            "instance_norm uses no running statistics, so use_input_stats must be True"
        )
    if data_format != "NC" and has_channels_last("instance_norm", data_format):
        return to_channels_last(_C.instance_norm(to_channels_first(x), weight, bias, eps))
    return _C.instance_norm(x, weight, bias, eps)
