"""What the datasets that are held in memory share."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock._arguments import quote
from oarlock._C import get_default_dtype
from oarlock.io import Dataset
from oarlock.vision._libraries import pillow
from oarlock.vision.image import chosen_backend

Transform = Callable[[Any], Any] | None


class ImagesInMemory(Dataset[tuple[Any, np.ndarray]]):
    _MODES: tuple[str, ...] = ("train", "test")

    def __init__(self, mode: str, transform: Transform, backend: str | None) -> None:
        self.mode = mode.lower()
        if self.mode not in self._MODES:
            raise AssertionError(
                f"{type(self).__name__}: mode={quote(mode)} is not one of {self._MODES}"
            )
        self.backend = chosen_backend(type(self).__name__, backend)
        self.transform = transform
        self.dtype = get_default_dtype()

    def _present(self, pixels: np.ndarray) -> Any:
        """Always a copy, since a transform may write to it."""
        image = pixels.copy()
        if self.backend == "pil":
            library = pillow(f"{type(self).__name__}, unless backend='cv2' asks for arrays,")
            image = library.fromarray(image.astype(np.uint8, copy=False))
        return self._transformed(image)

    def _decode(self, file: bytes) -> Any:
        image = pillow(type(self).__name__).open(io.BytesIO(file))
        return image if self.backend == "pil" else np.array(image)

    def _transformed(self, image: Any) -> Any:
        return self._as_sample(image if self.transform is None else self.transform(image))

    def _as_sample(self, image: Any) -> Any:
        return image if self.backend == "pil" else image.astype(self.dtype)
