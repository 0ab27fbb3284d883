"""Checks of the images, sizes and borders that transforms are given."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Literal

import numpy as np

from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.vision._libraries import is_pil_image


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
