"""Frames, and the short-time Fourier transform."""

import numpy as np

from op_table import ALL, COMPLEX, FLOAT, Caveat, Row, data
from op_table.rows.fft.fft import SIGNAL, complex_result, real_result


def frame(x, length, hop):
    starts = range(0, x.shape[-1] - length + 1, hop)
    return np.stack([x[..., start : start + length] for start in starts], -1)


def overlap_add(x, hop):
    length, count = x.shape[-2:]
    signal = np.zeros((*x.shape[:-2], (count - 1) * hop + length), x.dtype)
    for i in range(count):
        signal[..., i * hop : i * hop + length] += x[..., i]
    return signal


def centred(window, n_fft):
    before = (n_fft - len(window)) // 2
    return np.pad(window, (before, n_fft - len(window) - before))[:, None]


def stft(x, window, n_fft, hop, mode="reflect", norm=None, onesided=True):
    if mode:
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], mode)
    spectra = np.fft.fft(frame(x, n_fft, hop) * centred(window, n_fft), axis=-2, norm=norm)
    return spectra[..., : n_fft // 2 + 1, :] if onesided and np.isrealobj(x) else spectra


def istft(x, window, n_fft, hop, inverse=np.fft.irfft, norm=None):
    """With the margins that `center` takes off."""
    weights = centred(window, n_fft)
    frames = inverse(x, n_fft, axis=-2, norm=norm) * weights
    envelope = overlap_add(np.repeat(weights**2, x.shape[-1], 1), hop)
    return overlap_add(frames, hop) / np.where(envelope == 0, 1, envelope)


def on_host(name, reference, inputs, dtypes, **options):
    return Row(f"signal.{name}", reference, inputs, dtypes, host_only=True, **options)


SUMMABLE = FLOAT | COMPLEX | {"int32", "int64"}

ROWS = [
    on_host(
        "frame",
        lambda x: frame(x, 4, 2),
        [data(2, 9)],
        ALL,
        kwargs={"frame_length": 4, "hop_length": 2},
        also=[(4,), (0, 5), (2, 3, 4, 5), (3, 20001)],
    ),
    on_host(
        "frame/first axis",
        lambda x: frame(x.T, 2, 3).T,
        [data(9, 2)],
        ALL,
        kwargs={"frame_length": 2, "hop_length": 3, "axis": 0},
    ),
    on_host(
        "overlap_add",
        lambda x: overlap_add(x, 2),
        [data(2, 5, 3)],
        SUMMABLE,
        kwargs={"hop_length": 2},
        also=[(2, 1), (0, 3, 2), (2, 3, 4, 5), (3, 7, 4500)],
    ),
    on_host(
        "overlap_add/first axis",
        lambda x: overlap_add(x.T, 1).T,
        [data(3, 4, 2)],
        SUMMABLE,
        kwargs={"hop_length": 1, "axis": 0},
    ),
    on_host(
        "stft",
        lambda x: stft(x, np.ones(8), 8, 2),
        [data(2, 11)],
        SIGNAL,
        kwargs={"n_fft": 8},
        result=complex_result,
        also=[(8,), (0, 9), (3, 6000)],
    ),
    on_host(
        "stft/window",
        lambda x, window: stft(x, window, 7, 3, "constant", "ortho"),
        [data(12), data(4)],
        SIGNAL,
        call=lambda P, x, window: x.stft(7, 3, 4, window, pad_mode="constant", normalized=True),
        result=complex_result,
    ),
    on_host(
        "stft/two sides",
        lambda x: stft(x, np.ones(3), 6, 4, None, onesided=False),
        [data(2, 13)],
        SIGNAL,
        call=lambda P, x: P.signal.stft(x, 6, 4, 3, center=False, onesided=False),
        result=complex_result,
    ),
    on_host(
        "istft",
        lambda x: istft(x, np.ones(8), 8, 2)[..., 4:-4],
        [data(2, 5, 3)],
        SIGNAL,
        kwargs={"n_fft": 8},
        result=real_result,
        also=[(5, 2), (3, 5, 3000)],
    ),
    on_host(
        "istft/window",
        lambda x, window: istft(x, window + 1, 6, 2, np.fft.ifft, "ortho")[..., 3:8],
        [data(6, 4), data(4, low=0, high=1)],
        SIGNAL,
        call=lambda P, x, window: x.istft(6, 2, 4, window + 1, True, True, False, 5, True),
        result=complex_result,
    ),
    on_host(
        "istft/odd",
        lambda x: istft(x, np.ones(5), 5, 3),
        [data(3, 3)],
        SIGNAL,
        call=lambda P, x: P.signal.istft(x, 5, 3, center=False),
        result=real_result,
    ),
]
CAVEATS = {Caveat.ORDINARY_VALUES: ["signal.stft/*", "signal.istft/*"]}
