"""Each layer maps [batch, samples] to [batch, features, frames]. The batch is optional.

Each holds the one before it, under the names that Paddle's checkpoints have.
"""

from __future__ import annotations

from typing import Any

import oarlock
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.audio.functional import compute_fbank_matrix, create_dct, get_window, power_to_db
from oarlock.nn import Layer
from oarlock.signal import stft


class Spectrogram(Layer):
    """The magnitude of ``signal.stft``, raised to ``power``. ``window`` is for ``get_window``."""

    fft_window: Tensor

    def __init__(
        self,
        n_fft: int = 512,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: str | tuple[Any, ...] = "hann",
        power: float = 1.0,
        center: bool = True,
        pad_mode: str = "reflect",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        if not power > 0:
            raise AssertionError(f"Spectrogram: power must be positive, got {power}")
        self.power = power
        win_length = n_fft if win_length is None else win_length
        self._sizes = (n_fft, hop_length, win_length)
        self._center, self._pad_mode = center, pad_mode
        self.register_buffer("fft_window", get_window(window, win_length, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        spectra = stft(x, *self._sizes, self.fft_window, self._center, self._pad_mode)
        return spectra.abs() ** self.power


class MelSpectrogram(Layer):
    """A ``Spectrogram``, summed by the ``n_mels`` filters of ``compute_fbank_matrix``."""

    fbank_matrix: Tensor

    def __init__(
        self,
        sr: float = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: str | tuple[Any, ...] = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        self._spectrogram = Spectrogram(
            n_fft, hop_length, win_length, window, power, center, pad_mode, dtype
        )
        self.n_mels, self.f_min, self.f_max, self.htk, self.norm = n_mels, f_min, f_max, htk, norm
        # Paddle's layer rounds the default down, and trained weights depend on it.
        highest = sr // 2 if f_max is None else f_max
        filters = compute_fbank_matrix(sr, n_fft, n_mels, f_min, highest, htk, norm, dtype)
        self.register_buffer("fbank_matrix", filters)

    def forward(self, x: Tensor) -> Tensor:
        return oarlock.matmul(self.fbank_matrix, self._spectrogram(x))


class LogMelSpectrogram(Layer):
    """A ``MelSpectrogram`` in decibels, by ``power_to_db``."""

    def __init__(
        self,
        sr: float = 22050,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: str | tuple[Any, ...] = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        spectrum = (n_fft, hop_length, win_length, window, power, center, pad_mode)
        self._melspectrogram = MelSpectrogram(sr, *spectrum, n_mels, f_min, f_max, htk, norm, dtype)
        self.ref_value, self.amin, self.top_db = ref_value, amin, top_db

    def forward(self, x: Tensor) -> Tensor:
        return power_to_db(self._melspectrogram(x), self.ref_value, self.amin, self.top_db)


class MFCC(Layer):
    """The first ``n_mfcc`` coefficients of the cosine transform of a ``LogMelSpectrogram``."""

    dct_matrix: Tensor

    def __init__(
        self,
        sr: float = 22050,
        n_mfcc: int = 40,
        n_fft: int = 512,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: str | tuple[Any, ...] = "hann",
        power: float = 2.0,
        center: bool = True,
        pad_mode: str = "reflect",
        n_mels: int = 64,
        f_min: float = 50.0,
        f_max: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        ref_value: float = 1.0,
        amin: float = 1e-10,
        top_db: float | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        if n_mfcc > n_mels:
            raise AssertionError(f"MFCC: n_mfcc={n_mfcc} exceeds n_mels={n_mels}")
        spectrum = (n_fft, hop_length, win_length, window, power, center, pad_mode)
        self._log_melspectrogram = LogMelSpectrogram(
            sr, *spectrum, n_mels, f_min, f_max, htk, norm, ref_value, amin, top_db, dtype
        )
        self.register_buffer("dct_matrix", create_dct(n_mfcc, n_mels, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        return oarlock.matmul(self.dct_matrix, self._log_melspectrogram(x), transpose_x=True)
