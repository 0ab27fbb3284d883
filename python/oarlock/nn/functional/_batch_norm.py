"""Batch normalisation."""

from __future__ import annotations

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.nn.functional._window import to_channels_first, to_channels_last

_FORMATS = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")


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
    if data_format not in _FORMATS:
        raise ValueError(f"batch_norm: data_format must be in {_FORMATS}, got {quote(data_format)}")
    channels_last = data_format[1] != "C"
    from_batch = training if use_global_stats is None else not use_global_stats
    if channels_last:
        x = to_channels_first(x)
    y = _C.batch_norm(x, running_mean, running_var, weight, bias, from_batch, momentum, epsilon)
    return to_channels_last(y) if channels_last else y
