"""The transforms as functions. Unless it says otherwise, each returns the kind that it is given."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._dtypes import uint8
from oarlock.nn.functional import interpolate
from oarlock.tensor import creation
from oarlock.tensor._conversion import as_array
from oarlock.tensor.attribute import is_floating_point
from oarlock.vision._libraries import opencv, pillow
from oarlock.vision.transforms._arguments import (
    borders,
    height_and_width,
    is_channels_first,
    kind_of,
    size_pair,
)

_PILLOW_FILTERS = ("nearest", "bilinear", "bicubic", "box", "lanczos", "hamming")
_OPENCV_FILTERS = {
    "nearest": "INTER_NEAREST",
    "bilinear": "INTER_LINEAR",
    "bicubic": "INTER_CUBIC",
    "area": "INTER_AREA",
    "lanczos": "INTER_LANCZOS4",
}


def to_tensor(pic: Any, data_format: str = "CHW") -> Tensor:
    """A tensor with an axis of channels. The bytes of an image become float32 from 0 to 1."""
    kind = kind_of("to_tensor", pic)
    channels_first = is_channels_first("to_tensor", data_format)
    if kind == "tensor":
        return pic if channels_first else pic.moveaxis(-3, -1)
    array = np.atleast_3d(np.asarray(pic))
    if kind == "pil" and pic.mode == "1":
        array = (array.view(np.uint8) != 0).astype(np.float32)
    elif kind == "pil" and pic.mode.startswith("I"):
        array = array.astype(np.int32)
    if channels_first:
        array = array.transpose(2, 0, 1)
    if array.dtype == np.uint8:
        array = np.divide(array, np.float32(255), dtype=np.float32, order="C")
    return creation.to_tensor(np.ascontiguousarray(array))


def normalize(img: Any, mean: Any, std: Any, data_format: str = "CHW", to_rgb: bool = False) -> Any:
    """``(img - mean) / std`` by channel, after ``to_rgb`` has reversed the channels.

    A Pillow image becomes an array.
    """
    channels_first = is_channels_first("normalize", data_format)
    shape = (-1, 1, 1) if channels_first else (1, 1, -1)
    mean, std = (as_array(x, np.float32).reshape(shape) for x in (mean, std))
    axis = -3 if channels_first else -1
    if isinstance(img, Tensor):
        kind_of("normalize", img)
        img = img if is_floating_point(img) else img.astype("float32")
        img = img.flip(axis) if to_rgb else img
        mean, std = creation.to_tensor(mean, img.dtype), creation.to_tensor(std, img.dtype)
    else:
        if not isinstance(img, np.ndarray):
            kind_of("normalize", img)
            img = np.asarray(img, np.float32)
        img = np.flip(img, axis) if to_rgb and img.ndim > 2 else img
    try:
        return (img - mean) / std
    except ValueError:
        raise ValueError(
            f"normalize: {mean.shape[axis]} means and {std.shape[axis]} deviations do not fit an "
            f"image of the shape {list(img.shape)} in the format {data_format}"
        ) from None


def resize(img: Any, size: Any, interpolation: str = "bilinear") -> Any:
    """To (height, width), or so that the shorter side is ``size``.

    As in Paddle, Pillow, OpenCV and ``interpolate`` each resample their kind, with other results.
    """
    kind = kind_of("resize", img)
    old_height, old_width = height_and_width("resize", img)
    height, width = size_pair("resize", size)
    shorter = min(old_height, old_width)
    if shorter == 0:
        raise ValueError(f"resize: the image is empty, {old_height} by {old_width}")
    if isinstance(size, Integral):
        height, width = height * old_height // shorter, width * old_width // shorter
    if kind == "tensor":
        return _resize_tensor(img, [height, width], interpolation.lower())
    known = _PILLOW_FILTERS if kind == "pil" else tuple(_OPENCV_FILTERS)
    if interpolation not in known:
        raise KeyError(f"resize: the interpolation {quote(interpolation)} is not one of {known}")
    if kind == "pil":
        return img.resize((width, height), pillow("resize").Resampling[interpolation.upper()])
    cv2 = opencv("resize of an array")
    method = getattr(cv2, _OPENCV_FILTERS[interpolation])
    resized = cv2.resize(img, (width, height), interpolation=method)
    return resized.reshape(height, width, *img.shape[2:])


def _resize_tensor(img: Tensor, size: list[int], mode: str) -> Tensor:
    if img.ndim == 3:
        return _resize_tensor(img.unsqueeze(0), size, mode).squeeze(0)
    if is_floating_point(img):
        return interpolate(img, size, mode=mode)
    # Fractions are cut off, as in Paddle. The margin keeps a flat area from dropping a level.
    exact = _resize_tensor(img.astype("float64"), size, mode)
    exact = exact + 1e-9 * exact.sign()
    return (exact.clip(0, 255) if img.dtype == uint8 else exact).astype(img.dtype)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """What lies outside is black in a Pillow image, and is left off an array or a tensor."""
    kind = kind_of("crop", img)
    if kind == "pil":
        return img.crop((left, top, left + width, top + height))
    if min(top, left, height, width) < 0:
        raise ValueError(
            f"crop: a box of {height} by {width} at ({top}, {left}) does not lie in an image of "
            f"the shape {list(img.shape)}"
        )
    rows, columns = slice(top, top + height), slice(left, left + width)
    return img[rows, columns] if kind == "array" else img[..., rows, columns]


def center_crop(img: Any, output_size: Any) -> Any:
    """The middle, as a square or as (height, width)."""
    old_height, old_width = height_and_width("center_crop", img)
    height, width = size_pair("center_crop", output_size)
    return crop(
        img, round((old_height - height) / 2), round((old_width - width) / 2), height, width
    )


def _flip(caller: str, img: Any, axis: int) -> Any:
    kind = kind_of(caller, img)
    if kind == "pil":
        ways = pillow(caller).Transpose
        return img.transpose(ways.FLIP_LEFT_RIGHT if axis else ways.FLIP_TOP_BOTTOM)
    return np.flip(img, axis).copy() if kind == "array" else img.flip(axis - 2)


def hflip(img: Any) -> Any:
    """Swaps left and right."""
    return _flip("hflip", img, 1)


def vflip(img: Any) -> Any:
    """Swaps top and bottom."""
    return _flip("vflip", img, 0)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """Adds a border: one width, (left and right, top and bottom), or (left, top, right, bottom).

    As in Paddle, one number as ``fill`` is the first channel's alone, except in a tensor.
    """
    kind = kind_of("pad", img)
    left, top, right, bottom = sides = borders("pad", padding, padding_mode)
    height, width = height_and_width("pad", img)
    outer = [top + height + bottom, left + width + right]
    if kind == "pil" and padding_mode == "constant":
        color = tuple(fill) if isinstance(fill, list) else fill
        canvas = pillow("pad").new(img.mode, outer[::-1], color)
        canvas.paste(img, (left, top))
        return _with_palette_of(img, canvas)
    if min(sides) < 0:
        raise ValueError(f"pad: padding cannot be negative, got {quote(padding)}")
    if padding_mode != "constant":
        mode: Any = padding_mode
        rows = np.pad(np.arange(height), (top, bottom), mode)
        columns = np.pad(np.arange(width), (left, right), mode)
        if kind == "tensor":
            tall = img.index_select(creation.to_tensor(rows), -2)
            return tall.index_select(creation.to_tensor(columns), -1)
        array = np.asarray(img)[rows][:, columns]
        if kind == "array":
            return array
        if img.mode == "1":  # Its bytes hold eight pixels each.
            return pillow("pad").fromarray(array)
        return _with_palette_of(
            img, pillow("pad").frombytes(img.mode, outer[::-1], array.tobytes())
        )
    if kind == "tensor":
        color = creation.to_tensor(fill, img.dtype).reshape([-1, 1, 1])
        canvas = color.expand([*img.shape[:-2], *outer]).clone()
        canvas[..., top : top + height, left : left + width] = img
        return canvas
    canvas = np.zeros([*outer, *img.shape[2:]], img.dtype)
    for channel, value in zip(np.atleast_3d(canvas).T, np.atleast_1d(fill), strict=False):
        channel[...] = value
    canvas[top : top + height, left : left + width] = img
    return canvas


def _with_palette_of(model: Any, image: Any) -> Any:
    if model.mode == "P":
        image.putpalette(model.getpalette())
    return image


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
