"""The WAV format. Python's own module reads neither floats nor, before 3.12, extensible headers."""

from __future__ import annotations

import io
import struct
from typing import BinaryIO

import numpy as np

from oarlock.audio.backends.backend import AudioInfo

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_ENCODINGS = {
    (_PCM, 8): "PCM_U",
    **{(_PCM, bits): "PCM_S" for bits in (16, 24, 32)},
    **{(_FLOAT, bits): "PCM_F" for bits in (32, 64)},
}
_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_EXTENSIBLE_SIZE, _SUBFORMAT_AT = 40, 24
# A program that writes to a pipe cannot go back to fill in the size, and leaves one about this big.
_UNKNOWN_SIZE = 0x7FFF0000
_OTHER_FORMATS = {
    b"fLaC": "FLAC",
    b"OggS": "Ogg",
    b"ID3": "MP3",
    b"FORM": "AIFF",
    b"RF64": "RF64",
    b"RIFX": "big-endian WAV",
}
_ADVICE = "convert it to WAV with integer or floating PCM samples"


def _parse_format(chunk: bytes, name: str) -> AudioInfo:
    if len(chunk) < _FORMAT.size:
        raise ValueError(f"{name} is damaged: its format chunk has only {len(chunk)} bytes")
    tag, channels, rate, _, frame_bytes, bits = _FORMAT.unpack_from(chunk)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(chunk[_SUBFORMAT_AT : _SUBFORMAT_AT + 2], "little")
    bits += -bits % 8  # Narrower samples fill the high bits of whole bytes.
    if (tag, bits) not in _ENCODINGS:
        raise NotImplementedError(f"{name} has the encoding {tag:#06x} with {bits} bits; {_ADVICE}")
    if channels == 0 or frame_bytes != channels * bits // 8:
        raise ValueError(
            f"{name} is damaged: {channels} channels of {bits} bits do not take {frame_bytes} bytes"
        )
    return AudioInfo(rate, 0, channels, bits, _ENCODINGS[tag, bits])


def _frame_bytes(info: AudioInfo) -> int:
    return info.num_channels * info.bits_per_sample // 8


def read_header(file: BinaryIO, name: str) -> AudioInfo:
    """Leaves ``file`` at its first sample."""
    start = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(start)
    head = file.read(12)
    if head[:4] != b"RIFF" or head[8:] != b"WAVE":
        kinds = (kind for magic, kind in _OTHER_FORMATS.items() if head.startswith(magic))
        kind = next(kinds, "not WAV" if head else "empty")
        raise NotImplementedError(f"{name} is {kind}; {_ADVICE}")
    declared_end = start + _CHUNK.size + _CHUNK.unpack_from(head)[1]
    info = None
    while len(head := file.read(_CHUNK.size)) == _CHUNK.size:
        label, size = _CHUNK.unpack(head)
        at = file.tell()
        if label == b"fmt ":
            info = _parse_format(file.read(min(size, _EXTENSIBLE_SIZE)), name)
        elif label == b"data":
            if info is None:
                raise ValueError(f"{name} is damaged: no format chunk precedes its samples")
            # A recorder that was stopped leaves the header of an empty file.
            if (size >= _UNKNOWN_SIZE and size > end - at) or (size == 0 and declared_end <= at):
                size = end - at
            if size > end - at:
                raise ValueError(f"{name} is cut short: it has {end - at} of {size} bytes of sound")
            info.num_samples = size // _frame_bytes(info)
            return info
        file.seek(at + size + size % 2)
    raise ValueError(f"{name} is cut short: it ends before its samples")


def read_frames(file: BinaryIO, info: AudioInfo, skipped: int, count: int) -> np.ndarray:
    """[count, channels], as floats or as integers around zero. Call ``read_header`` first."""
    file.seek(skipped * _frame_bytes(info), io.SEEK_CUR)
    raw = np.frombuffer(file.read(count * _frame_bytes(info)), np.uint8)
    samples: np.ndarray
    if info.encoding == "PCM_U":
        samples = raw.astype(np.int16) - 128
    elif info.bits_per_sample == 24:
        samples = np.pad(raw.reshape(-1, 3), [(0, 0), (1, 0)]).view("<i4") >> 8
    else:
        samples = raw.view(
            f"<{'f' if info.encoding == 'PCM_F' else 'i'}{info.bits_per_sample // 8}"
        )
    return samples.reshape(count, info.num_channels)


def encode(frames: np.ndarray, rate: int) -> bytes:
    """The file for 16-bit integers of the shape [frames, channels]."""
    channels, size = frames.shape[1], 2 * frames.size
    try:
        form = _FORMAT.pack(_PCM, channels, rate, 2 * channels * rate, 2 * channels, 16)
        chunks = b"WAVE" + _CHUNK.pack(b"fmt ", len(form)) + form + _CHUNK.pack(b"data", size)
        header = _CHUNK.pack(b"RIFF", len(chunks) + size) + chunks
    except struct.error:
        raise ValueError(
            f"a WAV file cannot hold {channels} channels of {len(frames)} samples at {rate} Hz; "
            "is channels_first right?"
        ) from None
    return header + frames.astype("<i2").tobytes()
