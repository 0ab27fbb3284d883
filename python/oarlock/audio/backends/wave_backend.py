"""Loading and saving WAV files."""

from __future__ import annotations

import contextlib
import io
import operator
import os
from collections.abc import Iterator
from typing import BinaryIO, TypeAlias

import numpy as np

import oarlock
from oarlock._arguments import check_tensor, quote
from oarlock._atomic_files import replacing
from oarlock._C import Tensor
from oarlock.audio.backends import _wav
from oarlock.audio.backends.backend import AudioInfo

_File: TypeAlias = str | os.PathLike[str] | BinaryIO
_INT16 = np.iinfo(np.int16)


@contextlib.contextmanager
def _opened(source: _File) -> Iterator[tuple[BinaryIO, AudioInfo]]:
    """The file at its first sample, and its header. A stream stays open."""
    with contextlib.ExitStack() as cleanup:
        if isinstance(source, str | bytes | os.PathLike):
            file: BinaryIO = cleanup.enter_context(open(source, "rb"))
        elif hasattr(source, "read"):
            file = source
        else:
            raise TypeError(f"expected a path or a binary file, got {type(source).__name__}")
        name = str(getattr(file, "name", "the stream"))
        if not (hasattr(file, "seekable") and file.seekable()):
            file = io.BytesIO(file.read())
        yield file, _wav.read_header(file, name)


def info(filepath: _File) -> AudioInfo:
    """A WAV file's sample rate, length, channels and encoding."""
    with _opened(filepath) as (_, header):
        return header


def load(
    filepath: _File,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
) -> tuple[Tensor, int]:
    """A WAV file's samples as float32, and its sample rate.

    They are [channels, frames], or the transpose without ``channels_first``: up to ``num_frames``
    from ``frame_offset`` on, or all with -1. ``normalize`` scales integer samples to [-1, 1].
    """
    skipped, wanted = operator.index(frame_offset), operator.index(num_frames)
    if skipped < 0 or wanted < -1:
        raise ValueError(f"load: frame_offset={skipped} or num_frames={wanted} is negative")
    with _opened(filepath) as (file, header):
        skipped = min(skipped, header.num_samples)
        left = header.num_samples - skipped
        frames = _wav.read_frames(file, header, skipped, left if wanted < 0 else min(wanted, left))
    samples = np.array(frames.T if channels_first else frames, np.float32, order="C")
    if normalize and header.encoding != "PCM_F":
        samples /= 2.0 ** (header.bits_per_sample - 1)
    return oarlock.to_tensor(samples), header.sample_rate


def _to_int16(src: Tensor) -> np.ndarray:
    if oarlock.is_floating_point(src):
        samples = src.detach().astype("float64").numpy()
        if not np.isfinite(samples).all():
            raise ValueError("save: the samples hold NaN or infinity")
        return (samples.clip(-1, _INT16.max / -_INT16.min) * -_INT16.min).astype(np.int16)
    if not oarlock.is_integer(src):
        raise TypeError(f"save: the samples must be floats or integers, got {src.dtype}")
    samples = src.numpy()
    if not (samples.astype(np.int16) == samples).all():
        raise ValueError(
            "save: integer samples must fit in 16 bits; scale them to floats in [-1, 1]"
        )
    return samples.astype(np.int16)


def save(
    filepath: _File,
    src: Tensor,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Writes a WAV file of 16-bit integers. A failure leaves the old file.

    ``src`` is [channels, frames], or the transpose without ``channels_first``. Floats are clipped
    to [-1, 1] and scaled, and integers are written as they are.
    """
    check_tensor("save", src, "src")
    if src.ndim != 2:
        raise AssertionError(f"save: src needs axes of channels and frames, got {list(src.shape)}")
    if bits_per_sample not in (16, None) or encoding not in (None, "PCM_S", "PCM_16"):
        raise ValueError(
            f"save: writes only PCM_S with 16 bits, got encoding={quote(encoding)} and "
            f"bits_per_sample={quote(bits_per_sample)}"
        )
    frames = _to_int16(src).T if channels_first else _to_int16(src)
    if not (sample_rate > 0 and sample_rate % 1 == 0) or frames.shape[1] == 0:
        raise ValueError(
            f"save: needs a channel and a whole, positive sample_rate, got {frames.shape[1]} "
            f"channels at {sample_rate}"
        )
    contents = _wav.encode(frames, int(sample_rate))
    if isinstance(filepath, str | bytes | os.PathLike):
        with replacing(os.fsdecode(filepath)) as (file,):
            file.write(contents)
    elif hasattr(filepath, "write"):
        filepath.write(contents)
    else:
        raise TypeError(f"save: expected a path or a binary file, got {type(filepath).__name__}")
