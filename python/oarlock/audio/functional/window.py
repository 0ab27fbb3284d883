"""Window functions.

Each takes the number of points, which is at least 2, and then its own parameters. It gives the
symmetric window.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.audio.functional._constants import to_constant, to_count


def _offsets(points: int) -> np.ndarray:
    """Each sample's distance from the middle."""
    return np.abs(np.arange(points) - (points - 1) / 2)


def _radii(points: int) -> np.ndarray:
    """The same, from 0 to 1 at the ends."""
    return _offsets(points) / ((points - 1) / 2)


def _cosine_series(angles: np.ndarray, weights: Any) -> np.ndarray:
    series: np.ndarray = np.cos(np.outer(angles, np.arange(len(weights)))) @ np.asarray(weights)
    return series


def _general_cosine(points: int, weights: Sequence[float]) -> np.ndarray:
    return _cosine_series(np.pi * _radii(points), weights)


def _general_gaussian(points: int, p: float, sigma: float) -> np.ndarray:
    return np.exp(-((_offsets(points) / abs(sigma)) ** (2 * p)) / 2)


def _exponential(points: int, center: float | None = None, tau: float = 1.0) -> np.ndarray:
    distances = _offsets(points) if center is None else np.abs(np.arange(points) - center)
    return np.exp(-distances / tau)


def _bohman(points: int) -> np.ndarray:
    radii = _radii(points)
    return np.where(
        radii < 1, (1 - radii) * np.cos(np.pi * radii) + np.sin(np.pi * radii) / np.pi, 0
    )


def _tukey(points: int, alpha: float = 0.5) -> np.ndarray:
    if alpha <= 0:
        return np.ones(points)
    return np.sin(np.pi / 2 * np.minimum((1 - _radii(points)) / min(alpha, 1), 1)) ** 2


def _taylor(points: int, nbar: int = 4, sll: float = 30, norm: bool = True) -> np.ndarray:
    """``nbar`` side lobes lie about ``sll`` decibels below the main one."""
    spread = (np.arccosh(10 ** (sll / 20)) / np.pi) ** 2
    orders = np.arange(1, nbar)
    # The squared zeros of the spectrum, which take the place of a rectangle's at 1, 2, ...
    zeros = nbar**2 * (spread + (orders - 0.5) ** 2) / (spread + (nbar - 0.5) ** 2)
    weights = [1.0]
    for m in orders:
        replaced = np.prod(1 - m**2 / orders[orders != m] ** 2)
        weights.append((-1) ** (m + 1) * np.prod(1 - m**2 / zeros) / replaced)
    return _cosine_series(2 * np.pi / points * _offsets(points), weights) / (
        sum(weights) if norm else 1
    )


_WINDOWS: dict[str, Callable[..., np.ndarray]] = {
    "bartlett": lambda points: 1 - _radii(points),
    "blackman": lambda points: _general_cosine(points, [0.42, 0.5, 0.08]),
    "bohman": _bohman,
    "cosine": lambda points: np.cos(np.pi / points * _offsets(points)),
    "exponential": _exponential,
    "gaussian": lambda points, std: _general_gaussian(points, 1, std),
    "general_cosine": _general_cosine,
    "general_gaussian": _general_gaussian,
    "general_hamming": lambda points, alpha: _general_cosine(points, [alpha, 1 - alpha]),
    "hamming": lambda points: _general_cosine(points, [0.54, 0.46]),
    "hann": lambda points: _general_cosine(points, [0.5, 0.5]),
    "kaiser": lambda points, beta: np.kaiser(points, beta),
    "nuttall": lambda points: _general_cosine(points, [0.3635819, 0.4891775, 0.1365995, 0.0106411]),
    "taylor": _taylor,
    "triang": lambda points: 1 - _offsets(points) / ((points + 1) // 2),
    "tukey": _tukey,
}


def get_window(
    window: str | tuple[Any, ...],
    win_length: int,
    fftbins: bool = True,
    dtype: DTypeLike = "float64",
) -> Tensor:
    """The ``win_length`` weights of a window: periodic with ``fftbins``, and else symmetric.

    ``window`` is a name, or a tuple of a name and its parameters: "bartlett", "blackman", "bohman",
    "cosine", "hamming", "hann", "nuttall", "triang", ("exponential", center=None, tau=1),
    ("gaussian", std), ("general_cosine", weights), ("general_gaussian", p, sigma),
    ("general_hamming", alpha), ("kaiser", beta), ("taylor", nbar=4, sll=30, norm=True) or
    ("tukey", alpha=0.5).
    """
    name, *parameters = window if isinstance(window, tuple) and window else (window,)
    if not isinstance(name, str) or name not in _WINDOWS:
        raise ValueError(f"get_window: {quote(window)} is none of {', '.join(_WINDOWS)}")
    signature = inspect.signature(_WINDOWS[name])
    length = to_count("get_window", "win_length", win_length)
    try:
        signature.bind(length, *parameters)
    except TypeError:
        form = ", ".join([repr(name), *list(signature.parameters)[1:]])
        raise ValueError(f"get_window: expected ({form}), got {quote(window)}") from None
    # A periodic window is a symmetric one without its last point.
    weights = _WINDOWS[name](length + bool(fftbins), *parameters) if length > 1 else np.ones(1)
    return to_constant("get_window", weights[:length], dtype)
