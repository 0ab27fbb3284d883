"""What the datasets that are held in memory share."""

from __future__ import annotations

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
    def __init__(self, mode: str, transform: Transform, backend: str | None) -> None:
        self.mode = mode.lower()
        if self.mode not in ("train", "test"):
            raise AssertionError(
                f"{type(self).__name__}: mode={quote(mode)} is not 'train' or 'test'"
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
        if self.transform is not None:
            image = self.transform(image)
        return image if self.backend == "pil" else image.astype(self.dtype)
