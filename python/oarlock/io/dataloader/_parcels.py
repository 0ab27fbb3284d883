"""A worker's replies on their way to the parent.

Large arrays travel in an anonymous file, whose descriptor follows the pickle through the pipe. That
is several times as fast as the pipe itself, and needs no room in /dev/shm.
"""

from __future__ import annotations

import os
import pickle
from multiprocessing import reduction
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

# Smaller arrays stay in the pickle. So do all where Python was built without anonymous files.
_LARGE_BYTES = 1 << 18 if hasattr(os, "memfd_create") else float("inf")


class Parcel(NamedTuple):
    """A pickle, and the sizes of its arrays in the file ``descriptor``."""

    pickled: bytes
    sizes: list[int]
    descriptor: int | None


def pack(value: Any) -> Parcel:
    """It copies all arrays now, since the dataset may reuse them."""
    large: list[memoryview] = []

    def stays(buffer: pickle.PickleBuffer) -> bool:
        if (view := buffer.raw()).nbytes >= _LARGE_BYTES:
            large.append(view)
        return view.nbytes < _LARGE_BYTES

    pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=stays)
    if not large:
        return Parcel(pickled, [], None)
    with open(os.memfd_create("batch"), "wb") as file:
        file.writelines(large)
        return Parcel(pickled, [view.nbytes for view in large], os.dup(file.fileno()))


def send(pipe: Connection, parcel: Parcel) -> None:
    """Also closes the parcel's file."""
    pipe.send((parcel.pickled, parcel.sizes))
    if parcel.descriptor is not None:
        reduction.send_handle(pipe, parcel.descriptor, None)
        os.close(parcel.descriptor)


def receive(pipe: Connection) -> tuple[bytes, list[Any]]:
    """The pickle, and its ``buffers``."""
    pickled, sizes = pipe.recv()
    buffers = [np.empty(size, np.uint8) for size in sizes]
    if buffers:
        with open(reduction.recv_handle(pipe), "rb") as file:
            file.seek(0)
            for buffer in buffers:
                file.readinto(buffer.data)
    return pickled, buffers
