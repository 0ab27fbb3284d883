"""Capturing eager code as a graph, on any accelerator that can."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock.device._places import DeviceLike, place_id
from oarlock.device._replay import stepped_optimizers

__all__ = ["CUDAGraph", "is_cuda_graph_supported"]


def is_cuda_graph_supported() -> bool:
    """Whether the current accelerator, or else a GPU, can capture graphs."""
    current = place_id(None)
    return _C.device_properties(current).can_capture if current else _C.device_count("gpu") > 0


class CUDAGraph:
    """Work that is recorded once, and then run with one call on the tensors that it used then."""

    def __init__(self, place: DeviceLike = None, mode: str = "thread_local") -> None:
        if mode not in ("global", "thread_local", "relaxed"):
            raise ValueError(f"CUDAGraph: there is no mode {quote(mode)}")
        if mode == "global":
            raise NotImplementedError("CUDAGraph: mode 'global'; a capture binds only its thread")
        self._native = _C.DeviceGraph(
            place_id(place) or place_id("gpu" if place is None else place)
        )
        self._capturing = contextlib.ExitStack()
        self._optimizers: list[Any] = []

    def capture_begin(self) -> None:
        """From here on, this thread's ops on the device are recorded, and do not run."""
        self._native.begin_capture()
        self._optimizers = self._capturing.enter_context(stepped_optimizers())

    def capture_end(self) -> None:
        """Ends the recording."""
        try:
            self._native.end_capture()
        finally:
            self._capturing.close()

    def replay(self) -> None:
        """Runs the work, with new random numbers and its optimizers' current learning rates."""
        for optimizer in self._optimizers:
            optimizer._configure()
        self._native.replay()

    def reset(self) -> None:
        """Forgets the graph, even in the middle of its capture, and lets go of its memory."""
        self._capturing.close()
        self._native.reset()
        self._optimizers = []

    def print_to_dot_files(self, dirname: str | os.PathLike[str], flags: None = None) -> None:
        """Writes the kernels in order to ``segment_0.dot`` in that folder."""
        if flags is not None:
            raise NotImplementedError("print_to_dot_files: flags is not supported")
        text = self._native.to_dot()
        os.makedirs(dirname, exist_ok=True)
        with open(os.path.join(dirname, "segment_0.dot"), "w") as file:
            file.write(text)
