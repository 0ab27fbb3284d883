"""The transforms as objects, for a dataset's ``transform``.

The random ones draw from ``random`` and ``numpy.random`` in Paddle's order, so that the same seeds
give the same images.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.vision.transforms import functional
from oarlock.vision.transforms._arguments import borders, height_and_width, size_pair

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
        if not 0 <= prob <= 1:
            raise AssertionError(f"{type(self).__name__}: prob={prob} is not between 0 and 1")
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
