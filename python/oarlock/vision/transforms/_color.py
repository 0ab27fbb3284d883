"""Changes to the colors of an image.

As in Paddle, each kind of image has its own formulas, and arrays are taken as blue, green, red.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock.tensor import creation
from oarlock.tensor.attribute import is_floating_point
from oarlock.vision._libraries import opencv, pillow
from oarlock.vision.transforms._arguments import kind_of

_ARRAY_MID_GRAY = 74


def to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """The brightness of a red, green and blue image, in one channel or in three equal ones."""
    kind = kind_of("to_grayscale", img)
    if num_output_channels not in (1, 3):
        raise ValueError(f"to_grayscale: num_output_channels={num_output_channels} is not 1 or 3")
    if kind == "pil":
        gray = img.convert("L")
        return gray if num_output_channels == 1 else gray.convert("RGB")
    channels = img.shape[-3] if kind == "tensor" else np.atleast_3d(img).shape[2]
    if channels not in (3, 4):
        raise ValueError(f"to_grayscale: needs 3 or 4 channels, got the shape {list(img.shape)}")
    if kind == "tensor":
        red, green, blue = img.unbind(-3)[:3]
        gray = (0.2989 * red + 0.587 * green + 0.114 * blue).astype(img.dtype)
        return _C.stack([gray] * num_output_channels, -3)
    if img.dtype.kind == "f":
        gray = img[..., :3] @ np.array([0.299, 0.587, 0.114], img.dtype)
    else:  # In 15-bit fixed point, to round as OpenCV does.
        gray = (img[..., :3] @ np.array([9798, 19235, 3735], np.int64) + 2**14) >> 15
    return np.stack([gray.astype(img.dtype)] * num_output_channels, -1)


def _is_gray(caller: str, img: Any) -> bool:
    channels = img.shape[-3] if isinstance(img, Tensor) else np.atleast_3d(img).shape[2]
    if channels not in (1, 3):
        raise ValueError(f"{caller}: needs 1 or 3 channels, got the shape {list(img.shape)}")
    return channels == 1


def _blend(caller: str, img: Tensor, other: Tensor | float, factor: float) -> Tensor:
    if not factor >= 0:
        raise AssertionError(f"{caller}: the factor cannot be negative, got {factor}")
    if is_floating_point(img):
        return (other + (img - other) * factor).clip(0, 1)
    other = other.astype("float32") if isinstance(other, Tensor) else other
    return (other + (img.astype("float32") - other) * factor).clip(0, 255).astype(img.dtype)


def _stretch(img: np.ndarray, around: int, factor: float) -> np.ndarray:
    """Gives bytes for any dtype, as Paddle does."""

    def stretched(levels: np.ndarray) -> np.ndarray:
        return ((levels - float(around)) * factor + around).clip(0, 255).astype(np.uint8)

    return stretched(np.arange(256)).take(img) if img.dtype == np.uint8 else stretched(img)


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """0 gives black, 1 the same image, and 2 one that is twice as bright."""
    kind = kind_of(caller := "adjust_brightness", img)
    if kind == "pil":
        return pillow(caller, "ImageEnhance").Brightness(img).enhance(brightness_factor)
    if kind == "array":
        return _stretch(img, 0, brightness_factor)
    return _blend(caller, img, 0.0, brightness_factor)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """0 gives an even gray, 1 the same image, and 2 one of twice the contrast."""
    kind = kind_of(caller := "adjust_contrast", img)
    if kind == "pil":
        return pillow(caller, "ImageEnhance").Contrast(img).enhance(contrast_factor)
    if kind == "array":
        return _stretch(img, _ARRAY_MID_GRAY, contrast_factor)
    gray = img if _is_gray(caller, img) else to_grayscale(img)
    gray = gray if is_floating_point(gray) else gray.astype("float32")
    return _blend(caller, img, gray.mean([-3, -2, -1], keepdim=True), contrast_factor)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """0 gives shades of gray, 1 the same image, and 2 one of twice the saturation.

    As in Paddle, an array gets a random factor, within ``saturation_factor`` of 1.
    """
    kind = kind_of(caller := "adjust_saturation", img)
    if kind == "pil":
        return pillow(caller, "ImageEnhance").Color(img).enhance(saturation_factor)
    if _is_gray(caller, img):
        return img
    if kind == "tensor":
        return _blend(caller, img, to_grayscale(img), saturation_factor)
    cv2 = opencv(f"{caller} of an array")
    factor = np.random.uniform(max(0, 1 - saturation_factor), 1 + saturation_factor)
    colors = img.astype(np.float32)
    gray = cv2.cvtColor(colors, cv2.COLOR_BGR2GRAY)[..., None]
    return (colors * factor + gray * (1 - factor)).clip(0, 255).astype(img.dtype)


def _turn_hue(img: Tensor, turns: float) -> Tensor:
    red, green, blue = img.split(3, -3)
    value = img.max(-3, keepdim=True)
    chroma = value - img.min(-3, keepdim=True)
    divisor = _C.where(chroma == 0, _C.ones_like(chroma), chroma)
    rest = _C.where(value == green, (blue - red) / divisor + 2, (red - green) / divisor + 4)
    sixths = _C.where(value == red, (green - blue) / divisor, rest) + 6 * turns
    phase = (sixths + creation.to_tensor([[[5.0]], [[3.0]], [[1.0]]], img.dtype)) % 6
    return value - chroma * _C.minimum(phase, 4 - phase).clip(0, 1)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turns the color wheel by this part of a whole turn, from -0.5 to 0.5."""
    kind = kind_of(caller := "adjust_hue", img)
    if not -0.5 <= hue_factor <= 0.5:
        error = AssertionError if kind == "tensor" else ValueError
        raise error(f"{caller}: hue_factor={hue_factor} is not between -0.5 and 0.5")
    if img.mode in ("L", "1", "I", "F") if kind == "pil" else _is_gray(caller, img):
        return img
    if kind == "tensor":
        if is_floating_point(img):
            return _turn_hue(img, hue_factor)
        return (_turn_hue(img.astype("float32") / 255, hue_factor) * 255).astype(img.dtype)
    steps = int(hue_factor * 255) % 256
    if kind == "pil":
        hue, *others = img.convert("HSV").split()
        turned = hue.point([(level + steps) % 256 for level in range(256)])
        return pillow(caller).merge("HSV", (turned, *others)).convert(img.mode)
    cv2 = opencv(f"{caller} of an array")
    hsv = cv2.cvtColor(img.astype(np.uint8), cv2.COLOR_BGR2HSV_FULL)
    hsv[..., 0] += np.uint8(steps)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR_FULL).astype(img.dtype)
