"""Spectral features and WAV files."""

import tempfile
from pathlib import Path

import paddle
from paddle import audio

from . import sample


def windows():
    names = ["bartlett", "blackman", "bohman", "cosine", "hamming", "hann", "nuttall", "taylor"]
    for window in [
        *names,
        "triang",
        "tukey",
        ("gaussian", 2),
        ("exponential", 1, 2),
        ("kaiser", 8),
    ]:
        yield str(window), audio.functional.get_window(window, 9)
    yield "symmetric", audio.functional.get_window("hamming", 8, False, "float32")


def matrices():
    functional = audio.functional
    yield "mel frequencies", functional.mel_frequencies(9, 20, 4000, dtype="float64")
    yield "odd bins", functional.fft_frequencies(8000, 7)
    yield "dct", (functional.create_dct(4, 9), functional.create_dct(4, 9, None, "float64"))
    for norm in ("slaney", None, 2.0):
        yield f"filters {norm}", functional.compute_fbank_matrix(8000, 64, 6, htk=True, norm=norm)


def layers():
    x = paddle.to_tensor(sample(2, 700), "float32")
    mel = {"sr": 11025, "n_fft": 128, "hop_length": 40, "n_mels": 10}
    for layer in [
        audio.features.Spectrogram(64, 30, 48, "hamming", pad_mode="constant"),
        audio.features.MelSpectrogram(**mel),
        audio.features.LogMelSpectrogram(**mel, ref_value=2.0, top_db=10.0),
        audio.features.MFCC(**mel, n_mfcc=5, center=False),
    ]:
        yield type(layer).__name__, (layer(x), list(layer.state_dict().items()))


def inverse():
    spectra = paddle.signal.stft(paddle.to_tensor(sample(20)), 8)
    yield "as long", paddle.signal.istft(spectra, 8, length=20)
    yield "too long", paddle.signal.istft(spectra, 8, length=30)


def files():
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "sound.wav"))

        def saved(samples, dtype="float32"):
            audio.save(path, paddle.to_tensor(samples, dtype), 8000)
            return audio.load(path)

        yield "samples", saved([[0.3, -0.7, 1e-4], [-1, 0.99, -1e-4]])
        yield "bytes", Path(path).read_bytes().hex()
        yield "info", list(vars(audio.info(path)).items())
        yield "part", audio.load(path, 1, 1, normalize=False, channels_first=False)
        yield "offset alone", audio.load(path, 1)
        yield "too loud", saved([[1, 1.5]])
        yield "float64", saved([[0.5]], "float64")
