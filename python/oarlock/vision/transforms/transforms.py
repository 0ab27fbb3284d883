"""The transforms as objects, for a dataset's ``transform``.

The random ones draw from ``random`` and ``numpy.random`` in Paddle's order, so that the same seeds
give the same images.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from oarlock._arguments import quote
from oarlock._C import Tensor, randn
from oarlock.tensor.creation import to_tensor
from oarlock.vision.transforms import functional
from oarlock.vision.transforms._arguments import (
    borders,
    check_fraction,
    height_and_width,
    numbers,
    size_pair,
)

_Keys = Sequence[str] | None


class Compose:
    """Applies ``transforms`` one after the other."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        lines = "".join(f"\n    {transform}" for transform in self.transforms)
        return f"{type(self).__name__}({lines}\n)"


class BaseTransform:
    """Takes an image, or a tuple whose first items ``keys`` names. The rest pass unchanged.

    A subclass defines ``_apply_image``, and ``_apply_coords``, ``_apply_boxes`` or ``_apply_mask``
    for those keys. What they share, ``_get_params`` returns; they find it in ``params``.
    """

    def __init__(self, keys: _Keys = None) -> None:
        keys = ("image",) if keys is None else keys
        if not isinstance(keys, Sequence):
            raise ValueError(f"{type(self).__name__}: keys must be a sequence, got {quote(keys)}")
        for key in keys:
            if key not in ("image", "coords", "boxes", "mask"):
                self._get_apply(key)
        self.keys = keys
        self.params: Any = None

    def __call__(self, inputs: Any) -> Any:
        items = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(items)
        pairs = zip(map(self._get_apply, self.keys), items, strict=False)
        results = [x if method is None else method(x) for method, x in pairs]
        results += items[len(results) :]
        return results[0] if len(results) == 1 else tuple(results)

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def _get_apply(self, key: str) -> Callable[[Any], Any] | None:
        """The method for items of this key. An override may give None, to pass them on."""
        method = getattr(self, f"_apply_{key}", None)
        if method is None:
            raise NotImplementedError(f"{type(self).__name__} does not define _apply_{key}")
        return method


class ToTensor(BaseTransform):
    """Makes a tensor with an axis of channels. Bytes become float32 from 0 to 1."""

    def __init__(self, data_format: str = "CHW", keys: _Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: Any) -> Tensor:
        return functional.to_tensor(img, self.data_format)


class Transpose(BaseTransform):
    """Reorders the axes. A Pillow image becomes an array, and a gray one gains a last axis."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: _Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: Any) -> Any:
        return (img if isinstance(img, Tensor) else np.atleast_3d(img)).transpose(self.order)


class Normalize(BaseTransform):
    """``(img - mean) / std`` by channel. As in Paddle, one number stands for three channels."""

    def __init__(
        self,
        mean: Any = 0.0,
        std: Any = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: _Keys = None,
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = ([x] * 3 if np.isscalar(x) else x for x in (mean, std))
        self.data_format = data_format
        self.to_rgb = to_rgb

    def _apply_image(self, img: Any) -> Any:
        return functional.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)


class Grayscale(BaseTransform):
    """Keeps the brightness, in one channel or in three equal ones."""

    def __init__(self, num_output_channels: int = 1, keys: _Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: Any) -> Any:
        return functional.to_grayscale(img, self.num_output_channels)


class Resize(BaseTransform):
    """Resamples to (height, width), or so that the shorter side is ``size``."""

    def __init__(self, size: Any, interpolation: str = "bilinear", keys: _Keys = None) -> None:
        super().__init__(keys)
        size_pair("Resize", size)
        self.size = size
        self.interpolation = interpolation

    def _apply_image(self, img: Any) -> Any:
        return functional.resize(img, self.size, self.interpolation)


class Pad(BaseTransform):
    """Adds a border, as ``pad`` does."""

    def __init__(
        self, padding: Any, fill: Any = 0, padding_mode: str = "constant", keys: _Keys = None
    ) -> None:
        super().__init__(keys)
        borders("Pad", padding, padding_mode)
        self.padding = padding
        self.fill = fill
        self.padding_mode = padding_mode

    def _apply_image(self, img: Any) -> Any:
        return functional.pad(img, self.padding, self.fill, self.padding_mode)


class CenterCrop(BaseTransform):
    """Keeps the middle, as a square or as (height, width)."""

    def __init__(self, size: Any, keys: _Keys = None) -> None:
        super().__init__(keys)
        self.size = size_pair("CenterCrop", size)

    def _apply_image(self, img: Any) -> Any:
        return functional.center_crop(img, self.size)


class RandomCrop(BaseTransform):
    """Keeps a box of ``size`` from anywhere in the image, once that has been padded."""

    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
        keys: _Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size = size_pair("RandomCrop", size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = padding_mode

    def _apply_image(self, img: Any) -> Any:
        if self.padding is not None:
            img = functional.pad(img, self.padding, self.fill, self.padding_mode)
        height, width = height_and_width("RandomCrop", img)
        spare_rows, spare_columns = height - self.size[0], width - self.size[1]
        if self.pad_if_needed and min(spare_rows, spare_columns) < 0:
            # Both sides get all that is missing.
            missing = max(-spare_columns, 0), max(-spare_rows, 0)
            img = functional.pad(img, missing, self.fill, self.padding_mode)
        return functional.crop(img, *self._get_param(img, self.size))

    def _get_param(self, img: Any, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        """The box: its top, left, height and width."""
        height, width = height_and_width("RandomCrop", img)
        rows, columns = output_size
        if rows > height or columns > width:
            raise ValueError(
                f"RandomCrop: the size {output_size} does not fit in an image of {height} by "
                f"{width}, and pad_if_needed is False"
            )
        if (height, width) == (rows, columns):
            return 0, 0, rows, columns
        return random.randint(0, height - rows), random.randint(0, width - columns), rows, columns


class RandomResizedCrop(BaseTransform):
    """Resamples a random box to ``size``.

    ``scale`` bounds the box's share of the area, and ``ratio`` its width over its height.
    """

    def __init__(
        self,
        size: Any,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: _Keys = None,
    ) -> None:
        super().__init__(keys)
        if not (0 <= scale[0] <= scale[1] and 0 < ratio[0] <= ratio[1]):
            raise AssertionError(
                f"RandomResizedCrop: scale={scale} and ratio={ratio} must each be positive bounds, "
                "the lower one first"
            )
        self.size = size_pair("RandomResizedCrop", size)
        self.scale = scale
        self.ratio = ratio
        self.interpolation = interpolation

    def _apply_image(self, img: Any) -> Any:
        box = self._dynamic_get_param(img)
        return functional.resize(functional.crop(img, *box), self.size, self.interpolation)

    def _dynamic_get_param(self, image: Any, attempts: int = 10) -> tuple[int, int, int, int]:
        """The box: its top, left, height and width."""
        height, width = height_and_width("RandomResizedCrop", image)
        narrowest, widest = self.ratio
        for _ in range(attempts):
            area = np.random.uniform(self.scale[0], self.scale[1]) * (height * width)
            aspect = math.exp(np.random.uniform(math.log(narrowest), math.log(widest)))
            rows, columns = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
            if 0 < rows <= height and 0 < columns <= width:
                top, left = random.randint(0, height - rows), random.randint(0, width - columns)
                return top, left, rows, columns
        # None fitted, so the largest box of an allowed ratio, from the middle.
        rows, columns = min(height, round(width / narrowest)), min(width, round(height * widest))
        return (height - rows) // 2, (width - columns) // 2, rows, columns


class _RandomFlip(BaseTransform):
    def __init__(self, prob: float = 0.5, keys: _Keys = None) -> None:
        super().__init__(keys)
        check_fraction(type(self).__name__, "prob", prob)
        self.prob = prob

    def _apply_image(self, img: Any) -> Any:
        return self._dynamic_apply_image(img)

    def _dynamic_apply_image(self, img: Any) -> Any:
        raise NotImplementedError


class RandomHorizontalFlip(_RandomFlip):
    """Swaps left and right with the probability ``prob``."""

    def _dynamic_apply_image(self, img: Any) -> Any:
        return functional.hflip(img) if random.random() < self.prob else img


class RandomVerticalFlip(_RandomFlip):
    """Swaps top and bottom with the probability ``prob``."""

    def _dynamic_apply_image(self, img: Any) -> Any:
        return functional.vflip(img) if random.random() < self.prob else img


def _interval(caller: str, name: str, value: Any, *counts: int) -> list[float]:
    """One number stands for as far below zero as above."""
    if not isinstance(value, Real):
        return numbers(caller, name, value, *counts)
    if value < 0:
        raise ValueError(f"{caller}: one number as {name} cannot be negative, got {value}")
    return [-float(value), float(value)]


class _Jitter(BaseTransform):
    _neutral, _limits = 1, (0.0, math.inf)

    def __init__(self, value: Any, keys: _Keys = None) -> None:
        super().__init__(keys)
        caller, (lowest, highest) = type(self).__name__, self._limits
        low, high = _interval(caller, "value", value, 2)
        if isinstance(value, Real):
            low, high = low + self._neutral, high + self._neutral
            low = max(low, 0.0) if self._neutral else low
        elif not lowest <= low <= high <= highest:
            raise ValueError(f"{caller}: {value} is no interval within {self._limits}")
        self.value = None if low == high == self._neutral else [low, high]

    def _jitter(self, adjust: Callable[[Any, float], Any], img: Any) -> Any:
        return img if self.value is None else adjust(img, random.uniform(*self.value))


class BrightnessTransform(_Jitter):
    """``adjust_brightness`` by a random factor within ``value`` of 1, or from (low, high)."""

    def _apply_image(self, img: Any) -> Any:
        return self._jitter(functional.adjust_brightness, img)


class ContrastTransform(_Jitter):
    """``adjust_contrast`` by a random factor within ``value`` of 1, or from (low, high)."""

    def _apply_image(self, img: Any) -> Any:
        return self._jitter(functional.adjust_contrast, img)


class SaturationTransform(_Jitter):
    """``adjust_saturation`` by a random factor within ``value`` of 1, or from (low, high)."""

    def _apply_image(self, img: Any) -> Any:
        return self._jitter(functional.adjust_saturation, img)


class HueTransform(_Jitter):
    """``adjust_hue`` by a random amount within ``value`` of 0, or from (low, high)."""

    _neutral, _limits = 0, (-0.5, 0.5)

    def _apply_image(self, img: Any) -> Any:
        return self._jitter(functional.adjust_hue, img)


class ColorJitter(BaseTransform):
    """Changes brightness, contrast, saturation and hue at random, and in a random order."""

    def __init__(
        self,
        brightness: Any = 0,
        contrast: Any = 0,
        saturation: Any = 0,
        hue: Any = 0,
        keys: _Keys = None,
    ) -> None:
        super().__init__(keys)
        self.brightness = brightness
        self.contrast = contrast
        self.saturation = saturation
        self.hue = hue

    def _get_param(self, brightness: Any, contrast: Any, saturation: Any, hue: Any) -> Compose:
        kinds = BrightnessTransform, ContrastTransform, SaturationTransform, HueTransform
        pairs = zip(kinds, (brightness, contrast, saturation, hue), strict=True)
        steps = [kind(value, self.keys) for kind, value in pairs if value is not None]
        random.shuffle(steps)
        return Compose(steps)

    def _apply_image(self, img: Any) -> Any:
        return self._get_param(self.brightness, self.contrast, self.saturation, self.hue)(img)


class RandomRotation(BaseTransform):
    """``rotate`` by a random angle within ``degrees`` of 0, or from (low, high)."""

    def __init__(
        self,
        degrees: Any,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Any = 0,
        keys: _Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees = _interval("RandomRotation", "degrees", degrees, 2)
        self.interpolation = interpolation
        self.expand = expand
        self.center = center
        self.fill = fill

    def _get_param(self, degrees: Sequence[float]) -> float:
        return random.uniform(*degrees)

    def _apply_image(self, img: Any) -> Any:
        options = self.interpolation, self.expand, self.center, self.fill
        return functional.rotate(img, self._get_param(self.degrees), *options)


class RandomAffine(BaseTransform):
    """``affine`` with random arguments.

    ``degrees``, ``scale`` and ``shear`` are (low, high); ``shear`` may add a second pair, for y.
    ``translate`` bounds the shift, as parts of the width and of the height.
    """

    def __init__(
        self,
        degrees: Any,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Any = None,
        interpolation: str = "nearest",
        fill: Any = 0,
        center: Sequence[float] | None = None,
        keys: _Keys = None,
    ) -> None:
        super().__init__(keys)
        caller = "RandomAffine"
        self.degrees = _interval(caller, "degrees", degrees, 2)
        parts = () if translate is None else numbers(caller, "translate", translate, 2)
        if not all(0 <= part <= 1 for part in parts):
            raise ValueError(f"{caller}: translate={translate} is not between 0 and 1")
        if scale is not None and min(numbers(caller, "scale", scale, 2)) <= 0:
            raise ValueError(f"{caller}: scale={scale} is not positive")
        self.translate = translate
        self.scale = scale
        self.shear = None if shear is None else _interval(caller, "shear", shear, 2, 4)
        self.interpolation = interpolation
        self.fill = 0 if fill is None else fill
        self.center = None if center is None else numbers(caller, "center", center, 2)

    def _get_param(
        self,
        img_size: Sequence[int],
        degrees: Sequence[float],
        translate: Sequence[float] | None = None,
        scale_ranges: Sequence[float] | None = None,
        shears: Sequence[float] | None = None,
    ) -> tuple[float, tuple[int, ...], float, tuple[float, float]]:
        """The angle, shift, scale and shear for an image of (width, height)."""
        angle = random.uniform(*degrees)
        shift: tuple[int, ...] = (0, 0)
        if translate is not None:
            reach = (part * side for part, side in zip(translate, img_size, strict=True))
            shift = tuple(int(random.uniform(-most, most)) for most in reach)
        scale = 1.0 if scale_ranges is None else random.uniform(*scale_ranges)
        along_x = random.uniform(*shears[:2]) if shears else 0.0
        along_y = random.uniform(*shears[2:]) if shears and shears[2:] else 0.0
        return angle, shift, scale, (along_x, along_y)

    def _apply_image(self, img: Any) -> Any:
        size = height_and_width("RandomAffine", img)[::-1]
        drawn = self._get_param(size, self.degrees, self.translate, self.scale, self.shear)
        return functional.affine(img, *drawn, self.interpolation, self.fill, self.center)


class RandomPerspective(BaseTransform):
    """With the probability ``prob``, pulls each corner up to ``distortion_scale`` to the middle."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Any = 0,
        keys: _Keys = None,
    ) -> None:
        super().__init__(keys)
        check_fraction("RandomPerspective", "prob", prob)
        check_fraction("RandomPerspective", "distortion_scale", distortion_scale)
        self.prob = prob
        self.distortion_scale = distortion_scale
        self.interpolation = interpolation
        self.fill = fill

    def get_params(
        self, width: int, height: int, distortion_scale: float
    ) -> tuple[list[list[int]], list[list[int]]]:
        """The four corners, clockwise from the top left, and where they go."""

        def draw(side: int, is_far: int) -> int:
            reach = int(distortion_scale * (side // 2)) + 1
            return int(random.uniform(side - reach, side) if is_far else random.uniform(0, reach))

        corners = (0, 0), (1, 0), (1, 1), (0, 1)
        start = [[x * (width - 1), y * (height - 1)] for x, y in corners]
        return start, [[draw(width, x), draw(height, y)] for x, y in corners]

    def _apply_image(self, img: Any) -> Any:
        height, width = height_and_width("RandomPerspective", img)
        if random.random() >= self.prob:
            return img
        start, end = self.get_params(width, height, self.distortion_scale)
        return functional.perspective(img, start, end, self.interpolation, self.fill)


class RandomErasing(BaseTransform):
    """With the probability ``prob``, overwrites a random box.

    ``scale`` bounds the box's share of the area, and ``ratio`` its height over its width. ``value``
    is a number, one for each channel, or "random" for noise.
    """

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
        keys: _Keys = None,
    ) -> None:
        super().__init__(keys)
        check_fraction("RandomErasing", "prob", prob)
        if not (0 <= scale[0] <= scale[1] <= 1 and 0 < ratio[0] <= ratio[1]):
            raise AssertionError(
                f"RandomErasing: scale={scale} and ratio={ratio} must each be positive bounds, the "
                "lower one first, and scale at most 1"
            )
        if isinstance(value, str) and value != "random":
            raise ValueError(f"RandomErasing: value is numbers or 'random', got {quote(value)}")
        self.prob = prob
        self.scale = scale
        self.ratio = ratio
        self.value = value
        self.inplace = inplace

    def _patch(self, img: Any, rows: int, columns: int) -> Any:
        is_tensor = isinstance(img, Tensor)
        pixels = img if is_tensor else np.atleast_3d(np.asarray(img))
        channels = pixels.shape[-3 if is_tensor else -1]
        if isinstance(self.value, str):
            if is_tensor:
                return randn([channels, rows, columns]).astype(img.dtype)
            return np.random.normal(size=[rows, columns, channels]) * 255
        color = np.ravel(self.value)
        if len(color) not in (1, channels):
            raise ValueError(f"RandomErasing: value={self.value} does not fit {channels} channels")
        return to_tensor(color[:, None, None], img.dtype) if is_tensor else color

    def _apply_image(self, img: Any) -> Any:
        height, width = height_and_width("RandomErasing", img)
        for _ in range(10 if random.random() < self.prob else 0):
            area = np.random.uniform(self.scale[0], self.scale[1]) * (height * width)
            aspect = math.exp(np.random.uniform(math.log(self.ratio[0]), math.log(self.ratio[1])))
            rows, columns = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
            if rows < height and columns < width:
                patch = self._patch(img, rows, columns)
                top = np.random.randint(0, height - rows + 1)
                left = np.random.randint(0, width - columns + 1)
                return functional.erase(img, top, left, rows, columns, patch, self.inplace)
        return img
