"""Reads image files."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from oarlock._arguments import quote
from oarlock.vision._libraries import opencv, pillow

__all__ = ["chosen_backend", "get_image_backend", "image_load", "set_image_backend"]

_backend = "pil"


def chosen_backend(caller: str, backend: str | None) -> str:
    backend = _backend if backend is None else backend
    if backend not in ("pil", "cv2"):
        raise ValueError(f"{caller}: the backend must be 'pil' or 'cv2', got {quote(backend)}")
    return backend


def set_image_backend(backend: str) -> None:
    """Whether images are by default loaded as Pillow's ("pil") or as arrays ("cv2")."""
    global _backend
    _backend = chosen_backend("set_image_backend", str(backend))


def get_image_backend() -> str:
    """What ``set_image_backend`` last set; at first "pil"."""
    return _backend


def image_load(path: str | os.PathLike[str], backend: str | None = None) -> Any:
    """A Pillow image, or with "cv2" an array [height, width, 3] in the order blue, green, red."""
    if chosen_backend("image_load", backend) == "cv2":
        cv2 = opencv("image_load with the backend 'cv2'")
        data = np.fromfile(path, np.uint8)
        image = cv2.imdecode(data, cv2.IMREAD_COLOR) if data.size else None
        if image is None:
            raise OSError(f"image_load: {path} is damaged, or is no image")
        return image
    image = pillow("image_load").open(path)
    try:
        image.load()  # Otherwise a cut file fails later, in a message that does not name it.
    except OSError as error:
        image.close()
        raise OSError(f"image_load: cannot read {path}: {error}") from error
    return image
