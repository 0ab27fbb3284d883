"""Checks of the images, sizes and borders that transforms are given."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Literal

import numpy as np

from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.vision._libraries import is_pil_image, opencv, pillow

_OPENCV_FILTERS = {
    "nearest": "INTER_NEAREST",
    "bilinear": "INTER_LINEAR",
    "bicubic": "INTER_CUBIC",
    "area": "INTER_AREA",
    "lanczos": "INTER_LANCZOS4",
}


def kind_of(caller: str, img: object) -> Literal["pil", "array", "tensor"]:
    if isinstance(img, np.ndarray):
        if img.ndim not in (2, 3):
            raise TypeError(f"{caller}: an array image has 2 or 3 axes, not the shape {img.shape}")
        return "array"
    if isinstance(img, Tensor):
        if img.ndim not in (3, 4):
            raise RuntimeError(f"{caller}: a tensor image has 3 or 4 axes, not {img.shape}")
        return "tensor"
    if is_pil_image(img):
        return "pil"
    raise TypeError(f"{caller}: expected a Pillow image, array or tensor, got {type(img).__name__}")


def height_and_width(caller: str, img: Any) -> tuple[int, int]:
    kind = kind_of(caller, img)
    if kind == "pil":
        return img.height, img.width
    height, width = img.shape[:2] if kind == "array" else img.shape[-2:]
    return height, width


def size_pair(caller: str, size: Any) -> tuple[int, int]:
    pair = list(size) if np.iterable(size) else [size, size]
    if len(pair) != 2 or not all(isinstance(side, Integral) for side in pair):
        raise AssertionError(f"{caller}: a size is one integer or two, got {quote(size)}")
    if min(pair) < 1:
        raise ValueError(f"{caller}: a size must be positive, got {quote(size)}")
    return int(pair[0]), int(pair[1])


def borders(caller: str, padding: Any, mode: str) -> list[int]:
    """Left, top, right and bottom."""
    if mode not in ("constant", "edge", "reflect", "symmetric"):
        raise AssertionError(
            f"{caller}: padding_mode is constant, edge, reflect or symmetric, got {quote(mode)}"
        )
    sides = list(padding) if np.iterable(padding) else [padding]
    if len(sides) not in (1, 2, 4) or not all(isinstance(side, Integral) for side in sides):
        raise ValueError(f"{caller}: padding is 1, 2 or 4 integers, got {quote(padding)}")
    return [int(side) for side in sides] * (4 // len(sides))


def is_channels_first(caller: str, data_format: str) -> bool:
    if data_format not in ("CHW", "HWC"):
        raise ValueError(f"{caller}: data_format must be 'CHW' or 'HWC', got {quote(data_format)}")
    return data_format == "CHW"


def numbers(caller: str, name: str, value: Any, *counts: int) -> list[Any]:
    """``value`` as a list, which must have one of these lengths."""
    wanted = f"{caller}: {name} must be {' or '.join(map(str, counts))} numbers, got {quote(value)}"
    if not np.iterable(value) or isinstance(value, str):
        raise TypeError(wanted)
    if len(items := list(value)) not in counts:
        raise ValueError(wanted)
    return items


def check_fraction(caller: str, name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise AssertionError(f"{caller}: {name}={value} is not between 0 and 1")


def _check_filter(caller: str, name: str, known: tuple[str, ...]) -> None:
    if name not in known:
        raise KeyError(f"{caller}: the interpolation {quote(name)} is not one of {known}")


def pillow_filter(caller: str, name: str) -> Any:
    _check_filter(caller, name, ("nearest", "bilinear", "bicubic", "box", "lanczos", "hamming"))
    return pillow(caller).Resampling[name.upper()]


def opencv_filter(caller: str, name: str) -> int:
    _check_filter(caller, name, tuple(_OPENCV_FILTERS))
    return getattr(opencv(f"{caller} of an array"), _OPENCV_FILTERS[name])
