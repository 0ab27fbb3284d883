"""Functions of the bits of integers, of the parts of floats, and of polar coordinates."""

import numpy as np

from op_table import (
    ALL,
    ANY_SHAPE,
    BOOL,
    FLOAT,
    HALF,
    INTEGER,
    REAL,
    Caveat,
    Row,
    data,
    floating,
    real_part,
)

VALUES = data(3, 23)
WHOLE = data(3, 23, low=-60, high=60)
COUNTS = data(3, 23, low=0, high=7)


def logical_shift(x, y):
    return (x.view(f"u{x.itemsize}") >> y.astype(f"u{x.itemsize}")).view(x.dtype)


def wide(dtype):
    return "float64" if dtype == "float64" else "float32"


ROWS = [
    Row("bitwise_left_shift", np.left_shift, [WHOLE, COUNTS], INTEGER, also=ANY_SHAPE),
    Row("bitwise_right_shift", np.right_shift, [WHOLE, COUNTS], INTEGER, also=ANY_SHAPE),
    Row(
        "bitwise_right_shift/logical",
        logical_shift,
        [WHOLE, COUNTS],
        INTEGER,
        kwargs={"is_arithmetic": False},
    ),
    Row("Tensor.__lshift__", np.left_shift, [WHOLE, COUNTS], INTEGER, lambda P, x, y: x << y),
    Row("Tensor.__rshift__", np.right_shift, [WHOLE, COUNTS], INTEGER, lambda P, x, y: x >> y),
    Row("gcd", np.gcd, [WHOLE, WHOLE], INTEGER, also=ANY_SHAPE),
    Row("lcm", np.lcm, [data(3, 23, low=-11, high=11), data(23, low=-11, high=11)], INTEGER),
    Row("signbit", np.signbit, [VALUES], REAL, result="bool", also=ANY_SHAPE),
    Row(
        "copysign",
        lambda x, y: np.copysign(x * 1.0, y * 1.0),
        [VALUES, data(23)],
        REAL,
        also=ANY_SHAPE,
    ),
    Row("frac", lambda x: x - np.trunc(x * 1.0), [VALUES], REAL, also=ANY_SHAPE),
    Row("frexp", np.frexp, [WHOLE], FLOAT, also=ANY_SHAPE),
    Row("ldexp", lambda x, y: x * 2.0**y, [VALUES, data(23)], REAL, result=wide, also=ANY_SHAPE),
    Row("nextafter", np.nextafter, [data(3, 23, grad=False)] * 2, FLOAT - HALF, also=ANY_SHAPE),
    Row("isposinf", np.isposinf, [VALUES], REAL, result="bool"),
    Row("isneginf", np.isneginf, [VALUES], REAL, result="bool"),
    Row("nan_to_num", np.nan_to_num, [VALUES], ALL, also=ANY_SHAPE),
    Row(
        "hypot",
        lambda x, y: np.hypot(x * 1.0, y * 1.0),
        [VALUES, data(23)],
        REAL,
        result=floating,
        also=ANY_SHAPE,
    ),
    Row(
        "angle",
        lambda x: np.angle(x + 0.0),
        [VALUES],
        ALL,
        result=lambda dtype: real_part(floating(dtype)),
        also=ANY_SHAPE,
    ),
    Row("sgn", lambda x: x / np.where(x == 0, 1, abs(x)), [VALUES], ALL - BOOL, also=ANY_SHAPE),
    Row(
        "polar",
        lambda radius, angle: radius * np.exp(1j * angle),
        [data(3, 5, low=0), data(3, 5)],
        FLOAT,
        result=lambda dtype: "complex128" if dtype == "float64" else "complex64",
    ),
    Row("isreal", np.isreal, [VALUES], ALL, result="bool"),
]

CAVEATS = {
    Caveat.FIXED_INPUT: ["nextafter"],
    Caveat.ORDINARY_VALUES: ["sgn", "nan_to_num"],
}
