"""Choosing kernels by timing them."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from oarlock import _C
from oarlock._arguments import quote

__all__ = ["set_config", "status"]

_OPTIONS = {
    "kernel": ("enable", "tuning_range"),
    "layout": ("enable",),
    "dataloader": ("enable", "tuning_steps"),
}


def set_config(config: Mapping[str, Any] | str | os.PathLike[str] | None = None) -> None:
    """Configures autotuning from a dict, or from the JSON file at a path. None turns it on.

    The form is ``{"kernel": {"enable": True, "tuning_range": [start, stop]}}``, and what is left
    out stays as it is. ``enable``, of either value, forgets every choice and goes back to step 0.
    Kernels are timed while ``start <= step < stop``, where the step counts finished calls of
    ``backward``. The sections ``layout`` and ``dataloader`` may only be switched off.
    """
    if config is None:
        config = {"kernel": {"enable": True}}
    elif isinstance(config, (str, os.PathLike)):
        config = _read(config)
    if not isinstance(config, Mapping):
        raise TypeError(
            f"set_config takes a dict, a JSON file of one, or None, not {quote(config)}"
        )
    for section, options in config.items():
        _check_section(section, options)

    kernel = config.get("kernel", {})
    if "tuning_range" in kernel:
        _C.set_autotune_range(*_two_steps(kernel["tuning_range"]))
    if "enable" in kernel:
        _C.set_autotune_enabled(kernel["enable"])


def status() -> dict[str, Any]:
    """The settings ``enable`` and ``tuning_range``, the ``step``, and the ``choices`` made so far.

    A choice is a dict: ``op``, ``dtype``, the operands' ``shapes``, ``threads``, the ``winner``,
    and the best ``seconds`` of each implementation.
    """
    return _C.autotune_status()


def _read(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as file:
        try:
            return json.load(file)
        except ValueError as error:
            raise ValueError(f"set_config: {os.fspath(path)} is not JSON: {error}") from None


def _check_section(section: str, options: object) -> None:
    if section not in _OPTIONS:
        raise ValueError(f"set_config: there is no section {section!r}, only {list(_OPTIONS)}")
    if not isinstance(options, Mapping):
        raise TypeError(f"set_config: {section!r} takes a dict, not {quote(options)}")
    for name in options:
        if name not in _OPTIONS[section]:
            raise ValueError(
                f"set_config: {section!r} has no option {name!r}, only {list(_OPTIONS[section])}"
            )
    enable = options.get("enable", False)
    if not isinstance(enable, bool):
        raise TypeError(f"set_config: 'enable' of {section!r} takes a bool, not {enable!r}")
    if enable and section != "kernel":
        raise NotImplementedError(f"set_config: {section!r} cannot be tuned, only 'kernel'")


def _two_steps(steps: object) -> tuple[int, int]:
    if not isinstance(steps, (list, tuple)) or any(type(step) is not int for step in steps):
        raise TypeError(f"set_config: 'tuning_range' takes a list of integers, not {quote(steps)}")
    if len(steps) != 2 or any(step.bit_length() > 63 for step in steps):
        raise ValueError(
            f"set_config: 'tuning_range' takes two 64-bit integers, not {quote(steps)}"
        )
    return steps[0], steps[1]
