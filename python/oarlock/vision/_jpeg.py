"""From files to tensors of bytes, and from those to images."""

from __future__ import annotations

import io
import os

import numpy as np

from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._dtypes import uint8
from oarlock.tensor.creation import to_tensor
from oarlock.vision._libraries import pillow


def read_file(filename: str | os.PathLike[str], name: str | None = None) -> Tensor:
    """The bytes of a file, as a uint8 vector."""
    with open(os.fspath(filename), "rb") as file:
        return to_tensor(np.frombuffer(file.read(), np.uint8))


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """The uint8 image [C, H, W] that the bytes ``x`` hold. It needs Pillow.

    ``mode`` "gray" gives one channel, and "rgb" three.
    """
    if mode not in ("unchanged", "gray", "rgb"):
        raise ValueError(f"decode_jpeg: mode {quote(mode)} is not 'unchanged', 'gray' or 'rgb'")
    if not isinstance(x, Tensor) or x.dtype != uint8 or x.ndim != 1:
        raise TypeError(f"decode_jpeg: x must be a uint8 vector, got {quote(x)}")
    library = pillow("decode_jpeg")
    try:
        with library.open(io.BytesIO(x.numpy().tobytes()), formats=["JPEG"]) as image:
            is_gray = mode == "gray" or (mode == "unchanged" and image.mode == "L")
            pixels = np.atleast_3d(image.convert("L" if is_gray else "RGB"))
    except (OSError, library.DecompressionBombError) as error:
        raise ValueError(f"decode_jpeg: the {len(x)} bytes are no JPEG image: {error}") from error
    return to_tensor(np.ascontiguousarray(pixels.transpose(2, 0, 1)))
