"""Checks for NaN and Inf: of one tensor, of a layer, or of every op."""

from __future__ import annotations

import enum
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor, quote
from oarlock._C import Tensor
from oarlock._nests import split_nest
from oarlock.amp._op_statistics import (
    collect_operator_stats,
    disable_operator_stats_collection,
    enable_operator_stats_collection,
)
from oarlock.base.framework import set_flags
from oarlock.tensor.attribute import is_floating_point

__all__ = [
    "DebugMode",
    "TensorCheckerConfig",
    "check_layer_numerics",
    "check_numerics",
    "collect_operator_stats",
    "disable_operator_stats_collection",
    "disable_tensor_checker",
    "enable_operator_stats_collection",
    "enable_tensor_checker",
]


class DebugMode(enum.Enum):
    """The values of ``FLAGS_check_nan_inf_level``."""

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


def _names(ops: Sequence[str] | None, role: str) -> list[str]:
    if ops is None:
        return []
    if not isinstance(ops, (list, tuple)) or not all(isinstance(name, str) for name in ops):
        raise ValueError(f"TensorCheckerConfig: {role} must be a list of names, not {quote(ops)}")
    return list(ops)


class TensorCheckerConfig:
    """What ``enable_tensor_checker`` checks.

    Ops go by the names that reports give them: "log" is both directions, "log_grad" the backward
    one. With ``debug_step=[start, end]``, only those calls of ``enable_tensor_checker`` turn the
    check on, counting from 0 and without ``end``.
    """

    current_step_id = 0

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Sequence[str] | None = None,
        skipped_op_list: Sequence[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        if output_dir is not None:
            raise NotImplementedError("TensorCheckerConfig: output_dir is not supported")
        if stack_height_limit != 1:
            raise NotImplementedError("TensorCheckerConfig: stack_height_limit is not supported")
        if debug_step is not None and not (len(debug_step) == 2 and debug_step[0] < debug_step[1]):
            raise ValueError(
                f"TensorCheckerConfig: debug_step is [start, end], not {quote(debug_step)}"
            )
        self.enable = enable
        self.debug_mode = DebugMode(debug_mode)
        self.checked_op_list = _names(checked_op_list, "checked_op_list")
        self.skipped_op_list = _names(skipped_op_list, "skipped_op_list")
        self.debug_step = debug_step
        # A misspelt name would check nothing, and so pass for a clean run.
        for name in self.checked_op_list:
            if not _C.has_kernels(name.removesuffix("_grad")):
                warnings.warn(
                    f"TensorCheckerConfig: {name!r} is no op with a kernel, and checks nothing "
                    "unless it names a backward node or an optimizer",
                    stacklevel=2,
                )


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    """Turns the check for NaN and Inf on, unless ``checker_config`` leaves this step out."""
    config = checker_config
    is_on = config.enable
    if is_on and config.debug_step is not None:
        is_on = TensorCheckerConfig.current_step_id in range(*config.debug_step)
        TensorCheckerConfig.current_step_id += 1
    if not is_on:
        return disable_tensor_checker()
    set_flags(
        {
            "FLAGS_check_nan_inf_level": config.debug_mode.value,
            "FLAGS_check_nan_inf_checked_ops": ",".join(config.checked_op_list),
            "FLAGS_check_nan_inf_skipped_ops": ",".join(config.skipped_op_list),
            "FLAGS_check_nan_inf": True,
        }
    )


def disable_tensor_checker() -> None:
    """Turns the check off, and forgets which ops it was for."""
    set_flags(
        {
            "FLAGS_check_nan_inf": False,
            "FLAGS_check_nan_inf_checked_ops": "",
            "FLAGS_check_nan_inf_skipped_ops": "",
        }
    )


def check_numerics(
    tensor: Tensor,
    op_type: str,
    var_name: str,
    debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
) -> tuple[Tensor, Tensor]:
    """The counts of NaN, Inf and zero; and the maximum and minimum without NaN, and the mean.

    ``debug_mode`` says when they are printed, under the two names, and whether that is an error.
    """
    check_tensor("check_numerics", tensor, "tensor")
    x = tensor.detach().flatten().astype("float64" if tensor.dtype.itemsize > 4 else "float32")
    is_nan = x.isnan()
    counts = _C.stack([is_nan.sum(), x.isinf().sum(), (x == 0).sum()])
    numbers = x.masked_select(~is_nan)
    extremes = [numbers.max(), numbers.min()] if numbers.size else [x.sum()] * 2
    values = _C.stack([*extremes, x.mean()]).astype("float32")
    (nans, infinities, zeros), (high, low, mean) = counts.tolist(), values.tolist()
    level = DebugMode(debug_mode).value
    report = (
        f"in [op={op_type}, tensor={var_name}], numel={x.size}, num_nan={nans}, "
        f"num_inf={infinities}, num_zero={zeros}, max={high:e}, min={low:e}, mean={mean:e}"
    )
    if nans or infinities:
        print(f"[PRECISION] [ERROR] {report}")
        if level == 0:
            raise RuntimeError(f"There are NaN or Inf {report}")
    elif level == 3 or (level == 2 and max(high, -low) > 65504):  # The largest float16.
        print(f"[PRECISION] {report}")
    return counts, values


def check_layer_numerics(func: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a ``forward``, so that NaN or Inf in its inputs or results is an error."""

    def check(layer: object, role: str, nest: object) -> None:
        for i, tensor in enumerate(split_nest(nest)[0]):
            if is_floating_point(tensor):
                check_numerics(tensor, type(layer).__name__, f"{role} {i}")

    @functools.wraps(func)
    def forward(self: object, *args: Any, **kwargs: Any) -> Any:
        check(self, "input", (args, kwargs))
        result = func(self, *args, **kwargs)
        check(self, "output", result)
        return result

    return forward
