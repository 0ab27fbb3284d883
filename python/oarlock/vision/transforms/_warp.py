"""Rotations, and affine and perspective maps.

A matrix here is 3 by 3 and takes a point (x, y, 1) of the result to where it lies in the image,
whose first pixel has its middle at (0.5, 0.5). OpenCV's matrices go the other way.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.nn import functional
from oarlock.tensor import creation
from oarlock.tensor.attribute import is_floating_point
from oarlock.vision._libraries import opencv, pillow
from oarlock.vision.transforms._arguments import (
    height_and_width,
    kind_of,
    numbers,
    opencv_filter,
    pillow_filter,
)

_Points = Sequence[Sequence[float]]


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def _about(center: Sequence[float], linear: Any) -> np.ndarray:
    matrix = np.eye(3)
    matrix[:2, :2] = linear
    return _shift(*center) @ matrix @ _shift(-center[0], -center[1])


def _turn(degrees: float) -> np.ndarray:
    """Clockwise, since y points down. Rounding makes right angles exact."""
    cos, sin = (round(f(math.radians(degrees)), 15) for f in (math.cos, math.sin))
    return np.array([[cos, -sin], [sin, cos]])


def _center(caller: str, img: Any, center: Any) -> Sequence[float]:
    height, width = height_and_width(caller, img)
    return (width / 2, height / 2) if center is None else numbers(caller, "center", center, 2)


def _pillow_color(img: Any, fill: Any) -> Any:
    bands = min(len(img.getbands()), 3)
    if isinstance(fill, int) and bands > 1:
        return (fill,) * bands
    if isinstance(fill, list | tuple):
        return tuple(fill) if bands > 1 else fill[0]
    return fill


def _warp_pillow(caller: str, img: Any, matrix: np.ndarray, method: str, fill: Any) -> Any:
    kinds = pillow(caller).Transform
    kind, count = (kinds.PERSPECTIVE, 8) if matrix[2, :2].any() else (kinds.AFFINE, 6)
    resample = pillow_filter(caller, method)
    cells = matrix.ravel()[:count].tolist()
    color = _pillow_color(img, fill) if fill else None  # The default leaves it transparent.
    return img.transform(img.size, kind, cells, resample, fillcolor=color)


def _warp_array(
    caller: str, img: np.ndarray, forward: np.ndarray, size: Sequence[int], method: str, fill: Any
) -> np.ndarray:
    cv2 = opencv(f"{caller} of an array")
    warp = cv2.warpAffine if len(forward) == 2 else cv2.warpPerspective
    warped = warp(img, forward, size[::-1], flags=opencv_filter(caller, method), borderValue=fill)
    return warped.reshape(*size, *img.shape[2:])


def _grid(img: Tensor, matrix: np.ndarray, size: Sequence[int]) -> Tensor:
    """Where each pixel of the result lies in the image, which spans -1 to 1."""
    x, y = np.arange(size[1]) + 0.5, np.arange(size[0])[:, None] + 0.5

    def plane(row: np.ndarray) -> Tensor:
        across, down = (creation.to_tensor(v) for v in (x * row[0], y * row[1] + row[2]))
        return across + down

    planes = [plane(row) for row in matrix[:2]]
    if matrix[2, :2].any() or matrix[2, 2] != 1:
        depth = plane(matrix[2])
        planes = [each / depth for each in planes]
    # Scaled only now, so that points halfway between pixels are still exact.
    scaled = (planes[i] / (img.shape[3 - i] / 2) - 1 for i in (0, 1))
    return _C.stack([each.astype(img.dtype) for each in scaled], -1)


def _warp_tensor(
    img: Tensor, matrix: np.ndarray, size: Sequence[int], method: str, fill: Any
) -> Tensor:
    if img.ndim == 3:
        return _warp_tensor(img.unsqueeze(0), matrix, size, method, fill).squeeze(0)
    if not is_floating_point(img):
        warped = _warp_tensor(img.astype("float32"), matrix, size, method, fill)
        return warped.round().astype(img.dtype)
    grids = _grid(img, matrix, size).expand([len(img), *size, 2])

    def sample(source: Tensor) -> Tensor:
        return functional.grid_sample(source, grids, method, "zeros", align_corners=False)

    if fill is None or (method == "nearest" and isinstance(fill, Real) and fill == 0):
        return sample(img)
    cover = sample(_C.ones_like(img[:, :1]))
    color = creation.to_tensor(fill, img.dtype).reshape([-1, 1, 1])
    return sample(img) * cover + color * (1 - cover)


def rotate(
    img: Any,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Any = 0,
) -> Any:
    """Turns counter-clockwise by degrees, about the middle or about ``center``, which is (x, y).

    ``expand`` makes room for the corners. As in Paddle, one number as ``fill`` is only the first
    channel's in an array.
    """
    kind = kind_of("rotate", img)
    pivot = _center("rotate", img, center)
    if kind == "pil":
        resample, color = pillow_filter("rotate", interpolation), _pillow_color(img, fill)
        return img.rotate(angle, resample, expand, center and tuple(pivot), fillcolor=color)
    size = height, width = height_and_width("rotate", img)
    matrix = _about(pivot, _turn(angle))
    if expand:
        corners = matrix[:2] @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]]
        if kind == "tensor":  # Paddle rounds these from the middle.
            corners -= [[width / 2], [height / 2]]
        columns, rows = np.ceil(corners.max(1)) - np.floor(corners.min(1))
        size = int(rows), int(columns)
    margin = np.array([size[1] - width, size[0] - height]) / 2
    if kind == "tensor":
        return _warp_tensor(img, matrix @ _shift(*-margin), size, interpolation, fill)
    forward = opencv("rotate of an array").getRotationMatrix2D(tuple(pivot), angle, 1)
    forward[:, 2] += margin
    return _warp_array("rotate", img, forward, size, interpolation, fill)


def affine(
    img: Any,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Any,
    interpolation: str = "nearest",
    fill: Any = 0,
    center: Sequence[float] | None = None,
) -> Any:
    """Shears, turns clockwise and scales about ``center``, then moves by ``translate`` pixels.

    Angles are in degrees. As in Paddle, an array turns the other way, its two shears change places,
    and its default center is the top left corner instead of the middle.
    """
    kind = kind_of("affine", img)
    if not isinstance(angle, Real):
        raise TypeError(f"affine: angle must be a number, got {quote(angle)}")
    if not scale > 0:
        raise ValueError(f"affine: scale must be positive, got {scale}")
    x, y = numbers("affine", "translate", translate, 2)
    shears = (shear, 0) if isinstance(shear, Real) else numbers("affine", "shear", shear, 1, 2)
    along_x, along_y = math.radians(shears[0]), math.radians(shears[-1])
    size, pivot = height_and_width("affine", img), _center("affine", img, center)
    if kind == "array":
        slant = np.array([[1, math.tan(along_y)], [math.tan(along_x), 1]])
        linear = slant @ _turn(-angle) * scale
        forward = _shift(x, y) @ _about((0, 0) if center is None else pivot, linear)
        color = (fill,) * 3 if isinstance(fill, Real) else fill
        return _warp_array("affine", img, forward[:2], size, interpolation, color)
    undo_x, undo_y = [[1, math.tan(along_x)], [0, 1]], [[1, 0], [math.tan(along_y), 1]]
    linear = np.linalg.multi_dot([undo_x, undo_y, _turn(-angle)]) / scale
    matrix = _about(pivot, linear) @ _shift(-x, -y)
    if kind == "pil":
        return _warp_pillow("affine", img, matrix, interpolation, fill)
    return _warp_tensor(img, matrix, size, interpolation, fill)


def _homography(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    equations = []
    for (x, y), (u, v) in zip(sources, targets, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    # Least squares, since three of the corners may lie on a line.
    cells = np.linalg.lstsq(np.array(equations), targets.ravel(), rcond=-1)[0]
    return np.append(cells, 1).reshape(3, 3)


def perspective(
    img: Any,
    startpoints: _Points,
    endpoints: _Points,
    interpolation: str = "nearest",
    fill: Any = 0,
) -> Any:
    """The projection that takes four points (x, y) of the image to four others.

    As in Paddle, one number as ``fill`` is only the first channel's in an array.
    """
    kind = kind_of("perspective", img)
    start, end = np.asarray(startpoints, np.float64), np.asarray(endpoints, np.float64)
    if not (start.shape == end.shape == (4, 2) and np.isfinite([start, end]).all()):
        raise ValueError(
            f"perspective: needs twice four points, got {quote(startpoints)} and {quote(endpoints)}"
        )
    size = height_and_width("perspective", img)
    if kind == "pil":
        return _warp_pillow("perspective", img, _homography(end, start), interpolation, fill)
    if kind == "tensor":
        return _warp_tensor(img, _homography(end, start), size, interpolation, fill)
    cv2 = opencv("perspective of an array")
    forward = cv2.getPerspectiveTransform(start.astype(np.float32), end.astype(np.float32))
    return _warp_array("perspective", img, forward, size, interpolation, fill)
