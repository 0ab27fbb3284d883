"""WAV files as recorders and editors write them, and the datasets that are made of them."""

import io
import os
import struct
import wave

import numpy as np
import pytest
import scipy.io.wavfile

import oarlock as paddle
from oarlock import audio

# [frames, channels]. Eight bits hold them exactly.
STEREO = np.array([[0, 0.5], [-1, 0.25], [0.75, -0.125]])
SAMPLES = (STEREO * 2**15).astype("<i2").tobytes()


def chunk(label, body, size=None):
    return (
        label
        + struct.pack("<I", len(body) if size is None else size)
        + body
        + b"\0" * (len(body) % 2)
    )


def form(tag=1, bits=16, channels=2, extension=b""):
    block = 2 * bits // 8
    return chunk(
        b"fmt ", struct.pack("<HHIIHH", tag, channels, 8000, 8000 * block, block, bits) + extension
    )


def riff(*chunks, size=None):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks), size)


def by_scipy(samples):
    scipy.io.wavfile.write(file := io.BytesIO(), 8000, samples)
    return file.getvalue()


IN_24_BITS = b"".join(int(x * 2**23).to_bytes(3, "little", signed=True) for x in STEREO.flat)
PCM_GUID = bytes.fromhex("0100000000001000800000aa00389b71")
FILES = {
    "8 bits": by_scipy((STEREO * 128 + 128).astype("uint8")),
    "16 bits": by_scipy((STEREO * 2**15).astype("int16")),
    "32 bits": by_scipy((STEREO * 2**31).astype("int32")),
    "float32": by_scipy(STEREO.astype("float32")),
    "float64": by_scipy(STEREO),
    "24 bits, extensible": riff(
        form(0xFFFE, 24, extension=struct.pack("<HHI", 22, 24, 3) + PCM_GUID),
        chunk(b"data", IN_24_BITS),
    ),
    "with tags": riff(
        chunk(b"JUNK", b"odd"), form(), chunk(b"data", SAMPLES), chunk(b"LIST", b"INFOtags")
    ),
    "from a pipe": riff(form(), chunk(b"data", SAMPLES, 2**32 - 1), size=2**32 - 1),
    "never closed": riff(form(), chunk(b"data", SAMPLES, 0), size=36),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_form_gives_the_same_samples(kind, tmp_path):
    path = tmp_path / "sound é.wav"
    path.write_bytes(FILES[kind])
    samples, rate = audio.load(path)
    assert (samples.tolist(), samples.dtype, rate) == (STEREO.T.tolist(), paddle.float32, 8000)
    header = audio.info(str(path))
    assert (header.sample_rate, header.num_samples, header.num_channels) == (8000, 3, 2)
    assert audio.load(path, 1, channels_first=False)[0].tolist() == STEREO[1:].tolist()
    assert audio.load(path, 1, 1)[0].tolist() == STEREO[1:2].T.tolist()
    assert audio.load(path, 7, 2)[0].shape == [2, 0]


def test_a_pipe_is_read():
    reader, writer = os.pipe()
    os.write(writer, FILES["from a pipe"])
    os.close(writer)
    with open(reader, "rb") as file:
        assert audio.load(file, normalize=False)[0].tolist() == (STEREO.T * 2**15).tolist()


@pytest.mark.parametrize(
    ("contents", "error", "message"),
    [
        (b"", NotImplementedError, "is empty"),
        (b"fLaC" + bytes(40), NotImplementedError, "is FLAC"),
        (b"<html>Not found</html>", NotImplementedError, "is not WAV"),
        (riff(form(7, 8), chunk(b"data", SAMPLES)), NotImplementedError, "encoding 0x0007"),
        (FILES["16 bits"][:-3], ValueError, "cut short: it has 9 of 12 bytes"),
        (FILES["16 bits"][:38], ValueError, "ends before its samples"),
        (FILES["16 bits"][:25], ValueError, "format chunk has only 5 bytes"),
        (riff(chunk(b"data", SAMPLES), form()), ValueError, "no format chunk"),
        (riff(form(channels=3), chunk(b"data", SAMPLES)), ValueError, "3 channels of 16 bits"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_the_cause(contents, error, message, tmp_path):
    (path := tmp_path / "bad.wav").write_bytes(contents)
    with pytest.raises(error, match=f"bad.wav .*{message}"):
        audio.load(path)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_save_clips_floats(dtype, tmp_path):
    loud = paddle.to_tensor([[0.5, 1, 2], [-0.25, -1, -2]], dtype)
    audio.save(tmp_path / "a.wav", loud, 44100)
    rate, samples = scipy.io.wavfile.read(tmp_path / "a.wav")
    assert (rate, samples.T.tolist()) == (44100, [[16384, 32767, 32767], [-8192, -32768, -32768]])


def test_save_writes_integers_as_they_are():
    audio.save(file := io.BytesIO(), paddle.to_tensor(STEREO * 2**15, "int64"), 8000, False)
    with wave.open(io.BytesIO(file.getvalue())) as written:
        assert (written.getnchannels(), written.readframes(9)) == (2, SAMPLES)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([[np.nan]], {}, "NaN"),
        ([[2**15]], {}, "fit in 16 bits"),
        ([[0.0]], {"bits_per_sample": 24}, "only PCM_S with 16 bits"),
        ([[0.0]], {"encoding": "ULAW"}, "only PCM_S with 16 bits"),
        ([[0.0]], {"sample_rate": 0.5}, "sample_rate"),
        (np.zeros((40000, 1)), {}, "is channels_first right"),
    ],
)
def test_a_refused_save_leaves_the_old_file(samples, options, message, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(b"old")
    with pytest.raises(ValueError, match=message):
        audio.save(path, paddle.to_tensor(samples), **{"sample_rate": 8000, **options})
    assert path.read_bytes() == b"old"


def test_there_is_one_backend():
    (name,) = audio.backends.list_available_backends()
    audio.backends.set_backend(name)
    assert audio.backends.get_current_backend() == name
    with pytest.raises(NotImplementedError, match="soundfile"):
        audio.backends.set_backend("soundfile")


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Puts a clip of a constant level into the datasets' cache."""
    monkeypatch.setattr(paddle.dataset.common, "DATA_HOME", str(tmp_path))
    monkeypatch.setattr(audio.datasets._base, "get_path_from_url", lambda *_: None)

    def write(name, level):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        audio.save(tmp_path / name, paddle.full([1, 600], level / 8), 8000)

    return write


def levels_and_labels(dataset):
    return [(float(dataset[i][0][0]) * 8, dataset[i][1]) for i in range(len(dataset))]


def test_esc50(record, tmp_path):
    for level in range(3):
        record(f"ESC-50-master/audio/{level}.wav", level)
    with pytest.raises(FileNotFoundError, match=r"esc50\.csv"):
        audio.datasets.ESC50()
    (tmp_path / "ESC-50-master/meta").mkdir()
    table = "\ufefffilename,fold,target\r\n0.wav,1,7\r\n1.wav,2,49\r\n2.wav,5,0\r\n"
    (tmp_path / audio.datasets.ESC50.meta).write_bytes(table.encode())
    assert levels_and_labels(audio.datasets.ESC50(split=2)) == [(0, 7), (2, 0)]
    assert levels_and_labels(audio.datasets.ESC50("dev", 2)) == [(1, 49)]
    found, _ = audio.datasets.ESC50("dev", 2, "mfcc", n_mfcc=5)[0]
    assert found.equal_all(audio.features.MFCC(8000, 5)(paddle.full([600], 1 / 8)))


def test_tess(record):
    for level, name in enumerate(["a/OAF_back_sad", "a/OAF_bar_fear", "b/YAF_back_ps"]):
        record(f"{audio.datasets.TESS.audio_path}/{name}.wav", level)
    record(f"{audio.datasets.TESS.audio_path}/a/._OAF_back_sad.wav", 7)
    assert levels_and_labels(audio.datasets.TESS("train", 2, 2)) == [(0, 6), (2, 5)]
    assert levels_and_labels(audio.datasets.TESS("dev", 2, 2)) == [(1, 2)]
    with pytest.raises(AssertionError, match="split must be from 1 to 2"):
        audio.datasets.TESS("dev", 2, 3)
