"""stft and istft at the sizes of real sound, and what they refuse."""

import numpy as np
import pytest
import scipy.signal

import oarlock as paddle
from oarlock.signal import istft, stft

SOUND = np.random.default_rng(0).standard_normal((2, 4000))


def hann(length):
    return paddle.audio.functional.get_window("hann", length)


def test_stft_agrees_with_scipy():
    window = hann(400)
    found = stft(paddle.to_tensor(SOUND), 400, 160, window=window, center=False).numpy()
    *_, wanted = scipy.signal.stft(SOUND, 1, "hann", 400, 240, boundary=None, padded=False)
    np.testing.assert_allclose(found, wanted * float(window.sum()), atol=1e-12)


@pytest.mark.parametrize("sizes", [(512, 128, 512), (512, 160, 400), (401, 100, 401)])
@pytest.mark.parametrize("normalized", [False, True])
def test_istft_recovers_the_signal(sizes, normalized):
    spectra = stft(paddle.to_tensor(SOUND), *sizes, hann(sizes[2]), normalized=normalized)
    found = istft(spectra, *sizes, hann(sizes[2]), normalized=normalized, length=4000)
    np.testing.assert_allclose(found.numpy(), SOUND, atol=1e-12)


def test_istft_pads_to_the_length():
    found = istft(stft(paddle.to_tensor(SOUND), 16, center=False), 16, center=False, length=4005)
    np.testing.assert_allclose(found.numpy(), np.pad(SOUND, [(0, 0), (0, 5)]), atol=1e-12)


@pytest.mark.parametrize("wrap", [lambda f: f, paddle.jit.to_static], ids=["eager", "static"])
def test_a_sample_that_no_window_covers_is_refused(wrap):
    invert = wrap(lambda x, window: istft(x, 16, window=window, center=False))
    spectra = paddle.ones([9, 5], "complex128")
    for _ in range(4):
        assert invert(spectra, hann(16) + 1).shape == [32]
    with pytest.raises(ValueError, match=r"sample 0 .*NOLA"):
        invert(spectra, hann(16))


@pytest.mark.parametrize(
    ("function", "shape", "arguments", "message"),
    [
        (stft, [2, 2, 32], {}, "batch, samples"),
        (stft, [15], {}, "exceeds the 15 samples"),
        (stft, [32], {"hop_length": 0}, "hop_length must be positive"),
        (stft, [32], {"win_length": 17}, "win_length must be from 1"),
        (stft, [32], {"window": paddle.ones([8])}, "win_length=16 weights"),
        (stft, [32], {"pad_mode": "circular"}, "'reflect' or 'constant'"),
        (stft, [32], {"window": paddle.ones([16], "complex64"), "onesided": True}, "onesided"),
        (istft, [8, 3], {}, "needs 9 bins"),
        (istft, [9, 0], {}, "not empty"),
        (istft, [9, 3], {"hop_length": 17}, "exceeds win_length"),
        (istft, [9, 3], {"return_complex": True}, "needs onesided=False"),
        (istft, [9, 3], {"window": paddle.ones([16], "complex64")}, "needs return_complex"),
    ],
)
def test_bad_arguments(function, shape, arguments, message):
    with pytest.raises(AssertionError, match=message):
        function(paddle.ones(shape), 16, **arguments)
