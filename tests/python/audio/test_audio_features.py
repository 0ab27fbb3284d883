"""Windows, the mel scale and the layers, against SciPy and against their definitions."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal

import oarlock as paddle
from oarlock.audio import features
from oarlock.audio import functional as AF

WINDOWS = [
    *"bartlett blackman bohman cosine hamming hann nuttall taylor triang tukey".split(),  # noqa: SIM905
    *[("exponential", None, 3.0), ("gaussian", 2.5), ("general_cosine", [0.5, 0.3, 0.2])],
    *[("general_gaussian", 1.5, 4), ("general_hamming", 0.6), ("kaiser", 8.0)],
    *[("taylor", 6, 45, False), ("tukey", 0), ("tukey", 0.3), ("tukey", 1.5)],
]
SOUND = np.random.default_rng(0).standard_normal((2, 1500))


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize("periodic", [False, True])
def test_windows(window, periodic):
    name, *parameters = window if isinstance(window, tuple) else [window]
    for length in (0, 1, 2, 3, 8, 41):
        wanted = getattr(scipy.signal.windows, name)(length, *parameters, sym=not periodic)
        np.testing.assert_allclose(AF.get_window(window, length, periodic), wanted, atol=1e-14)


@pytest.mark.parametrize(
    ("window", "message"),
    [("box", "none of bartlett"), ("kaiser", r"\('kaiser', beta\)"), (("hann", 1), r"\('hann'\)")],
)
def test_bad_windows(window, message):
    with pytest.raises(ValueError, match=message):
        AF.get_window(window, 8)


@pytest.mark.parametrize(
    ("htk", "hertz", "mels"),
    [
        (False, [0, 500, 1000, 6400], [0, 7.5, 15, 42]),
        (True, [0, 6300, 69300], [0, 2595, 5190]),
    ],
)
def test_mel_scales(htk, hertz, mels):
    for convert, given, wanted in [(AF.hz_to_mel, hertz, mels), (AF.mel_to_hz, mels, hertz)]:
        assert [convert(x, htk) for x in given] == pytest.approx(wanted, rel=1e-13)
        x = paddle.to_tensor(given, "float64", stop_gradient=False)
        assert convert(x, htk).tolist() == pytest.approx(wanted, rel=1e-13)
        assert (paddle.grad(convert(x, htk).sum(), x)[0] > 0).all()
    spaced = AF.mel_frequencies(5, 0, hertz[-1], htk, "float64")
    np.testing.assert_allclose(AF.hz_to_mel(spaced, htk), np.linspace(0, mels[-1], 5))


def test_filters_are_triangles_between_mel_frequencies():
    corners = AF.mel_frequencies(12, 100, 3000, dtype="float64").numpy()
    bins = AF.fft_frequencies(8000, 256, "float64").numpy()
    np.testing.assert_allclose(bins, np.fft.rfftfreq(256, 1 / 8000))
    triangles = np.array([np.interp(bins, corners[i : i + 3], [0, 1, 0]) for i in range(10)])
    areas = (corners[2:] - corners[:-2]) / 2
    for norm, divisor in [(None, np.ones(10)), ("slaney", areas), (1, triangles.sum(1))]:
        found = AF.compute_fbank_matrix(8000, 256, 10, 100, 3000, norm=norm, dtype="float64")
        np.testing.assert_allclose(found, triangles / divisor[:, None], atol=1e-14)
    with pytest.raises(ValueError, match="norm must be"):
        AF.compute_fbank_matrix(8000, 256, norm="area")


@pytest.mark.parametrize("norm", ["ortho", None])
def test_dct(norm):
    wanted = scipy.fft.dct(np.eye(9), norm=norm)[:, :4]
    np.testing.assert_allclose(AF.create_dct(4, 9, norm, "float64"), wanted, atol=1e-14)


def test_decibels():
    powers = paddle.to_tensor([0, 1e-2, 1e3], "float64")
    assert AF.power_to_db(powers, 10, top_db=None).tolist() == pytest.approx([-110, -30, 20])
    assert AF.power_to_db(powers, top_db=60).tolist() == pytest.approx([-30, -20, 30])
    assert AF.power_to_db(paddle.zeros([1], "float16")).tolist() == [-100]


def test_each_layer_adds_one_step():
    spectrum = {"n_fft": 128, "hop_length": 50, "power": 2.0, "center": False, "dtype": "float64"}
    mel = {"sr": 8000, "n_mels": 12, **spectrum}
    *_, spectra = scipy.signal.stft(SOUND, 1, "hann", 128, 78, boundary=None, padded=False)
    powers = abs(64 * spectra) ** 2
    bands = AF.compute_fbank_matrix(8000, 128, 12, 50, dtype="float64").numpy() @ powers
    decibels = 10 * np.log10(bands)
    for layer, wanted in [
        (features.Spectrogram(**spectrum), powers),
        (features.MelSpectrogram(**mel), bands),
        (features.LogMelSpectrogram(**mel), decibels),
        (features.MFCC(n_mfcc=5, **mel), scipy.fft.dct(decibels, axis=1, norm="ortho")[:, :5]),
    ]:
        np.testing.assert_allclose(layer(paddle.to_tensor(SOUND)), wanted, atol=1e-10)
        np.testing.assert_allclose(layer(paddle.to_tensor(SOUND[1])), wanted[1], atol=1e-10)


def test_silence_has_a_finite_gradient():
    x = paddle.zeros([1, 1024], requires_grad=True)
    for layer in (features.Spectrogram(), features.MFCC(top_db=80)):
        assert paddle.grad(layer(x).sum(), x)[0].isfinite().all()


def test_features_compile_and_save(tmp_path):
    layer = features.MFCC(8000, 13, 256, n_mels=20, top_db=60.0)
    x = paddle.to_tensor(SOUND, "float32")
    wanted = layer(x).numpy()
    static = paddle.jit.to_static(layer, [paddle.static.InputSpec([None, None])])
    np.testing.assert_allclose(static(x), wanted, rtol=1e-5, atol=1e-5)
    paddle.jit.save(static, str(tmp_path / "mfcc"))
    np.testing.assert_array_equal(paddle.jit.load(str(tmp_path / "mfcc"))(x), wanted)
