"""Fourier transforms, and the order and frequencies of their bins."""

import numpy as np

from op_table import ALL, COMPLEX, FLOAT, HALF, INTEGER, Caveat, Row, data, floating, real_part

REAL_SIGNAL = INTEGER | FLOAT - HALF
SIGNAL = REAL_SIGNAL | COMPLEX


def complex_result(dtype):
    return "complex128" if dtype in ("float64", "complex128") else "complex64"


def real_result(dtype):
    return real_part(floating(dtype))


def reference(function, x, norm="backward", **kwargs):
    """NumPy lacks hfftn and its kin, which are conjugates of the real transforms."""
    opposite = {"backward": "forward", "forward": "backward", "ortho": "ortho"}[norm]
    if function.startswith("hfft"):
        return reference(function.replace("hfft", "irfft"), x.conj(), opposite, **kwargs)
    if function.startswith("ihfft"):
        return reference(function.replace("ihfft", "rfft"), x, opposite, **kwargs).conj()
    if "s" in kwargs:
        kwargs.setdefault("axes", range(-len(kwargs["s"]), 0))
    return getattr(np.fft, function)(x, norm=norm, **kwargs)


def transform(name, shape, also=(), **kwargs):
    function = name.partition("/")[0]
    return Row(
        f"fft.{name}",
        lambda x: reference(function, x * 1.0, **kwargs),
        [data(*shape)],
        REAL_SIGNAL if function.startswith(("rfft", "ihfft")) else SIGNAL,
        kwargs=kwargs,
        result=real_result if function.startswith(("irfft", "hfft")) else complex_result,
        also=also,
        host_only=True,
    )


def frequencies(name, n, d):
    return Row(
        f"fft.{name}",
        lambda: getattr(np.fft, name.partition("/")[0])(n, d),
        [],
        ALL,
        call=lambda P, dtype: getattr(P.fft, name.partition("/")[0])(n, d, dtype),
        result=floating,
    )


def shift(name, also=(), **kwargs):
    function = getattr(np.fft, name.partition("/")[0])
    return Row(
        f"fft.{name}",
        lambda x: function(x, **kwargs),
        [data(3, 4, 5)],
        ALL,
        None,
        kwargs,
        also=also,
    )


LINES = [(0, 4), (2, 3, 4, 5), (3, 101, 227)]
PLANES = [(0, 3, 4), (2, 3, 4, 5), (40, 33, 50)]

ROWS = [
    transform("fft", (3, 6), [*LINES, (1,), (300,)]),
    transform("fft/padded", (3, 2), n=5, axis=0, norm="ortho"),
    transform("ifft", (3, 5), LINES),
    transform("ifft/cut", (2, 7), n=4, norm="forward"),
    transform("rfft", (3, 6), [*LINES, (1,), (600,)]),
    transform("rfft/odd", (7, 2), n=5, axis=0, norm="forward"),
    transform("irfft", (3, 4), LINES),
    transform("irfft/odd", (2, 3), n=7, axis=0, norm="ortho"),
    transform("irfft/cut", (2, 5), n=4),
    transform("hfft", (3, 4), LINES),
    transform("hfft/odd", (2, 3), n=5, norm="forward"),
    transform("ihfft", (3, 6), LINES),
    transform("ihfft/odd", (2, 3), n=5, norm="ortho"),
    transform("fft2", (2, 3, 4), PLANES),
    transform("ifft2", (3, 2, 3), s=[2, 4], axes=[2, 0]),
    transform("rfft2", (2, 3, 4), PLANES, norm="ortho"),
    transform("irfft2", (2, 3, 3), PLANES),
    transform("irfft2/padded", (2, 2, 2), s=[3, 6]),
    transform("hfft2", (2, 3, 3)),
    transform("ihfft2", (2, 3, 4), norm="forward"),
    transform("fftn", (2, 3, 4)),
    transform("ifftn", (2, 3, 4), s=[4, 3], norm="ortho"),
    transform("rfftn", (2, 2, 3, 3)),
    transform("irfftn", (2, 2, 2, 3)),
    transform("hfftn", (3, 2, 3), s=[2, 5], axes=[2, 0]),
    transform("ihfftn", (4, 2, 3), axes=[2, 0]),
    frequencies("fftfreq", 6, 0.125),
    frequencies("fftfreq/odd", 5, 0.1),
    frequencies("rfftfreq", 7, 0.3),
    shift("fftshift", [(0, 3), (1, 2)]),
    shift("fftshift/axes", axes=[0, 2]),
    shift("ifftshift", [(0, 3), (1, 2)]),
    shift("ifftshift/axes", axes=[2, 1]),
]
# Which results of a line an infinity reaches, and which it turns to NaN, depends on the algorithm.
CAVEATS = {Caveat.ORDINARY_VALUES: [row.name for row in ROWS if row.host_only]}
