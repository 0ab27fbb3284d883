"""What a function that is being saved draws from Python's and NumPy's global generators."""

from __future__ import annotations

import copy
import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

_GENERATORS: dict[Any, Any] = {
    random: random.random.__self__,  # type: ignore[attr-defined]
    np.random: np.random.rand.__self__,  # type: ignore[attr-defined]
}
_UNIFORM = ("rand", "random", "random_sample", "uniform")


def generator_functions() -> Iterator[tuple[Any, str]]:
    """The module and the name of each function that uses one of the generators."""
    for module, generator in _GENERATORS.items():
        for name in module.__all__:
            if name == "seed" or getattr(getattr(module, name), "__self__", None) is generator:
                yield module, name


class PrivateDraws:
    """Draws from copies of the generators."""

    def __init__(self) -> None:
        self._copies: dict[Any, Any] = {}
        self._used: set[str] = set()
        self._quantile: float | None = None

    def call(self, module: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if module not in self._copies:
            self._copies[module] = copy.deepcopy(_GENERATORS[module])
        self._used.add(name)
        result = getattr(self._copies[module], name)(*args, **kwargs)
        if self._quantile is None or name not in _UNIFORM or type(result) is not float or kwargs:
            return result
        low, high = args if len(args) == 2 else (0, 1)
        return low + (high - low) * self._quantile

    def extremes(self) -> Iterator[None]:
        """Makes uniform draws the least, then the greatest, so that a rare branch on one shows."""
        if "seed" in self._used or self._used.isdisjoint(_UNIFORM):
            return
        try:
            for quantile in (math.ulp(0), 1 - 1e-12):
                self._quantile = quantile
                yield
        finally:
            self._quantile = None
