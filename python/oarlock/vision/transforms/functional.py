"""The transforms as functions. Unless it says otherwise, each returns the kind that it is given."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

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
    opencv_filter,
    pillow_filter,
    size_pair,
)
from oarlock.vision.transforms._color import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    to_grayscale,
)
from oarlock.vision.transforms._warp import affine, perspective, rotate

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "crop",
    "erase",
    "hflip",
    "normalize",
    "pad",
    "perspective",
    "resize",
    "rotate",
    "to_grayscale",
    "to_tensor",
    "vflip",
]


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
    if kind == "pil":
        return img.resize((width, height), pillow_filter("resize", interpolation))
    method = opencv_filter("resize", interpolation)
    resized = opencv("resize").resize(img, (width, height), interpolation=method)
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
        return array if kind == "array" else _from_pixels("pad", img, array)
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


def _from_pixels(caller: str, model: Any, array: np.ndarray) -> Any:
    """A Pillow image with the mode and palette of ``model``."""
    if model.mode == "1":  # Its bytes hold eight pixels each.
        return pillow(caller).fromarray(array)
    image = pillow(caller).frombytes(model.mode, array.shape[1::-1], array.tobytes())
    return _with_palette_of(model, image)


def _with_palette_of(model: Any, image: Any) -> Any:
    if model.mode == "P":
        image.putpalette(model.getpalette())
    return image


def erase(img: Any, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Any:
    """Writes ``v`` over the box of ``h`` by ``w`` whose top left pixel is in row i, column j."""
    kind = kind_of("erase", img)
    rows, columns = slice(i, i + h), slice(j, j + w)
    if kind == "tensor":
        img = img if inplace else img.clone()
        img[..., rows, columns] = v
        return img
    pixels = img if inplace and kind == "array" else np.array(img)
    (pixels if np.ndim(v) < 3 else np.atleast_3d(pixels))[rows, columns] = v
    if kind == "array":
        return pixels
    img = img if inplace else img.copy()
    img.paste(_from_pixels("erase", img, pixels))
    return img
