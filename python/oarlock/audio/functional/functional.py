"""The mel scale, filter banks, decibels and the cosine transform."""

from __future__ import annotations

import math
from typing import Any, TypeVar

import numpy as np

import oarlock
from oarlock._arguments import check_tensor, quote
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.amp import auto_cast
from oarlock.audio.functional._constants import to_constant, to_count

_Values = TypeVar("_Values", Tensor, float, np.ndarray)

# Slaney's scale is linear up to the knee. Above it, 27 mels multiply a frequency by 6.4.
_KNEE_HZ = 1000.0
_KNEE_MEL = 15.0
_LOG_PER_MEL = math.log(6.4) / 27
# HTK's scale is 2595 log10(1 + f / 700).
_HTK_HZ = 700.0
_HTK_MEL = 2595 / math.log(10)


def _library_for(values: Any) -> tuple[Any, Any]:
    """The module that computes on ``values``, and them as floats."""
    if not isinstance(values, Tensor):
        return np, np.asarray(values, np.float64)
    if oarlock.is_complex(values):
        raise TypeError(f"frequencies must be real, got {values.dtype}")
    is_float = oarlock.is_floating_point(values)
    return oarlock, values if is_float else values.astype(oarlock.get_default_dtype())


def _like(given: Any, result: Any) -> Any:
    return result if isinstance(given, Tensor | np.ndarray) else result.tolist()


def hz_to_mel(freq: _Values, htk: bool = False) -> _Values:
    """Frequencies on Slaney's mel scale, or with ``htk`` on HTK's."""
    library, hertz = _library_for(freq)
    if htk:
        mels = library.log1p(hertz / _HTK_HZ) * _HTK_MEL
    else:
        above = library.log(hertz.clip(min=_KNEE_HZ) / _KNEE_HZ) / _LOG_PER_MEL + _KNEE_MEL
        mels = library.where(hertz > _KNEE_HZ, above, hertz * (_KNEE_MEL / _KNEE_HZ))
    result: _Values = _like(freq, mels)
    return result


def mel_to_hz(mel: _Values, htk: bool = False) -> _Values:
    """The inverse of ``hz_to_mel``."""
    library, mels = _library_for(mel)
    if htk:
        hertz = library.expm1(mels / _HTK_MEL) * _HTK_HZ
    else:
        above = library.exp((mels - _KNEE_MEL) * _LOG_PER_MEL) * _KNEE_HZ
        hertz = library.where(mels > _KNEE_MEL, above, mels * (_KNEE_HZ / _KNEE_MEL))
    result: _Values = _like(mel, hertz)
    return result


def _even_in_mels(count: int, f_min: float, f_max: float, htk: bool) -> np.ndarray:
    low, high = (hz_to_mel(float(end), htk) for end in (f_min, f_max))
    return mel_to_hz(np.linspace(low, high, count), htk)


def _bin_frequencies(caller: str, sr: float, n_fft: int) -> np.ndarray:
    return np.linspace(0, float(sr) / 2, to_count(caller, "n_fft", n_fft, 1) // 2 + 1)


def mel_frequencies(
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float = 11025.0,
    htk: bool = False,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """``n_mels`` frequencies from ``f_min`` to ``f_max``, evenly spaced on the mel scale."""
    count = to_count("mel_frequencies", "n_mels", n_mels)
    return to_constant("mel_frequencies", _even_in_mels(count, f_min, f_max, htk), dtype)


def fft_frequencies(sr: float, n_fft: int, dtype: DTypeLike = "float32") -> Tensor:
    """n_fft // 2 + 1 evenly spaced frequencies, from 0 to half the sample rate ``sr``."""
    return to_constant("fft_frequencies", _bin_frequencies("fft_frequencies", sr, n_fft), dtype)


def compute_fbank_matrix(
    sr: float,
    n_fft: int,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    htk: bool = False,
    norm: str | float | None = "slaney",
    dtype: DTypeLike = "float32",
) -> Tensor:
    """[n_mels, n_fft // 2 + 1]: triangular filters, evenly spaced on the mel scale.

    ``f_max`` is by default half the sample rate ``sr``. Each filter has an area of 1 with the
    ``norm`` "slaney", a p-norm of 1 with a number p, and a peak of 1 with None.
    """
    caller = "compute_fbank_matrix"
    if isinstance(norm, str) and norm != "slaney":
        raise ValueError(f"{caller}: norm must be 'slaney', a number or None, got {quote(norm)}")
    f_max = sr / 2 if f_max is None else f_max
    if not f_min < f_max:
        raise ValueError(f"{caller}: f_min={f_min} must be below f_max={f_max}")
    corners = _even_in_mels(to_count(caller, "n_mels", n_mels) + 2, f_min, f_max, htk)[:, None]
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = _bin_frequencies(caller, sr, n_fft)
    filters = np.minimum((bins - left) / (peak - left), (right - bins) / (right - peak)).clip(0)
    if isinstance(norm, str):
        filters *= 2 / (right - left)
    elif norm is not None:
        filters /= np.linalg.norm(filters, float(norm), axis=1, keepdims=True).clip(1e-12)
    return to_constant(caller, filters, dtype)


def power_to_db(
    spect: Tensor, ref_value: float = 1.0, amin: float = 1e-10, top_db: float | None = 80.0
) -> Tensor:
    """10 log10(spect / ref_value), with both raised to at least ``amin``.

    No result lies more than ``top_db`` below the largest of the whole tensor.
    """
    check_tensor("power_to_db", spect, "spect")
    if not (amin > 0 and ref_value > 0):
        raise ValueError(f"power_to_db: amin={amin} and ref_value={ref_value} must be positive")
    if top_db is not None and not top_db >= 0:
        raise ValueError(f"power_to_db: top_db={top_db} must not be negative")
    if not oarlock.is_floating_point(spect):
        raise TypeError(f"power_to_db: needs real powers as floats, got {spect.dtype}")
    with auto_cast(enable=False):
        # float16 would round the usual `amin` to zero.
        powers = spect.astype("float32") if spect.element_size() < 4 else spect
        decibels = 10 * oarlock.log10(powers.clip(min=amin)) - 10 * math.log10(max(ref_value, amin))
        if top_db is not None and spect.size > 0:
            decibels = oarlock.maximum(decibels, decibels.max() - top_db)
    return decibels.astype(spect.dtype)


def create_dct(
    n_mfcc: int, n_mels: int, norm: str | None = "ortho", dtype: DTypeLike = "float32"
) -> Tensor:
    """[n_mels, n_mfcc]: the first basis vectors of the DCT-II. ``norm`` is "ortho" or None."""
    if norm not in ("ortho", None):
        raise AssertionError(f"create_dct: norm must be 'ortho' or None, got {quote(norm)}")
    centres = np.arange(to_count("create_dct", "n_mels", n_mels, 1)) + 0.5
    orders = np.arange(to_count("create_dct", "n_mfcc", n_mfcc))
    scales = 2 if norm is None else np.sqrt(np.where(orders == 0, 1, 2) / n_mels)
    basis = np.cos(np.outer(centres, orders) * (math.pi / n_mels))
    return to_constant("create_dct", basis * scales, dtype)
