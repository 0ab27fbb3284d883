"""The tests for kinds of image that Paddle's transforms keep private."""

from __future__ import annotations

import sys

import numpy as np

from oarlock._C import Tensor


def is_pil_image(img: object) -> bool:
    """Without importing Pillow."""
    return "PIL.Image" in sys.modules and isinstance(img, sys.modules["PIL.Image"].Image)


def is_numpy_image(img: object) -> bool:
    """An array of two or three axes."""
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def is_tensor_image(img: object) -> bool:
    """Any tensor."""
    return isinstance(img, Tensor)
