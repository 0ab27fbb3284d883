"""Paddle's interface to the ``FLAGS_check_nan_inf`` flags."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Sequence

from oarlock import _C
from oarlock._arguments import quote
from oarlock.base.framework import set_flags

__all__ = ["DebugMode", "TensorCheckerConfig", "disable_tensor_checker", "enable_tensor_checker"]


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
