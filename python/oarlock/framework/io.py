"""``save`` and ``load``, in PaddlePaddle's file format."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from oarlock._arguments import TOO_DEEP, quote
from oarlock._atomic_files import replacing
from oarlock._C import guess_file_kind, load_safetensors, save_safetensors
from oarlock.device._places import moved, place_id

# Files that are saved together end with this marker and the same random bytes. A pickle's reader
# stops before them.
_STAMP, _STAMP_BYTES = b"\nsaved together as ", 16


def save_together(objects: Mapping[str, Any]) -> None:
    """Saves each object under its path. A failure leaves all of the files as they were."""
    from oarlock.framework._pickle.layouts import write

    stamp = _STAMP + os.urandom(_STAMP_BYTES) if len(objects) > 1 else b""
    with replacing(*objects) as streams:
        for obj, stream in zip(objects.values(), streams, strict=True):
            write(obj, stream.write, 4)
            stream.write(stamp)


def _stamp_of(path: str) -> bytes | None:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - len(_STAMP) - _STAMP_BYTES))
        return tail if (tail := file.read()).startswith(_STAMP) else None


def are_from_different_saves(first: str, second: str) -> bool:
    """Whether ``save_together`` wrote ``first``, and ``second`` is left from another save."""
    stamp, other = _stamp_of(first), _stamp_of(second)
    if stamp is None or other is not None:
        return stamp not in (None, other)
    return os.path.getmtime(second) < os.path.getmtime(first)  # A newer one is deliberate.


def _with_tensors_for_arrays(state: Any) -> Any:
    from oarlock.framework._pickle.arrays import tensor_on

    if not isinstance(state, dict):
        return state
    return {key: tensor_on(x) if isinstance(x, np.ndarray) else x for key, x in state.items()}


def _file_name(function: str, path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"{function}: expected a file's path, got {type(path).__name__}")
    name = os.fsdecode(path)
    if not os.path.basename(name):
        raise ValueError(f"{function}: the path {name!r} has no file name")
    return name


def _refuse_options(function: str, configs: dict[str, Any], static_graph: set[str]) -> None:
    for name, value in configs.items():
        if name not in static_graph:
            raise ValueError(f"{function}: there is no option {name!r}")
        if value:
            raise NotImplementedError(f"{function}: {name}={value!r} is not supported")


def save(
    obj: Any, path: str | os.PathLike[str] | io.BytesIO, protocol: int = 4, **configs: Any
) -> None:
    """Writes a state dict, a tensor, or containers of tensors and plain data, as Paddle does.

    Missing directories are created, and a failure leaves an existing file as it was. ``protocol``
    is pickle's, from 2 to 4. With ``safetensors=True`` this is ``save_safetensors``.
    """
    from oarlock.framework._pickle.layouts import (
        write,  # Keeps pickle out of the package's import time.
    )

    protocol = configs.pop("pickle_protocol", None) or protocol
    safetensors = configs.pop("safetensors", False)
    _refuse_options("save", configs, {"use_binary_format"})
    if not isinstance(protocol, int) or not 2 <= protocol <= 4:
        raise ValueError(f"save: protocol must be 2, 3 or 4, got {quote(protocol)}")
    try:
        if safetensors:
            save_safetensors(_with_tensors_for_arrays(obj), _file_name("save", path))
        elif isinstance(path, io.BytesIO):
            write(obj, path.write, protocol)
        else:
            with replacing(_file_name("save", path)) as (stream,):
                write(obj, stream.write, protocol)
    except RecursionError:
        raise RecursionError(f"save: {TOO_DEEP}") from None


def load(path: str | os.PathLike[str] | io.BytesIO, **configs: Any) -> Any:
    """Reads what ``save`` or Paddle wrote, and runs no code from the file.

    ``return_numpy=True`` gives arrays instead of tensors, ``keep_name_table=True`` keeps a state
    dict's table of tensor names, and ``safetensors=True`` reads that format. A file that is
    absent or damaged, or that holds anything but data, is a ValueError. With ``trusted=True`` it
    may hold any object, and **may run any code**.
    """
    from oarlock.framework._pickle.arrays import NotData, array_on
    from oarlock.framework._pickle.layouts import read

    return_numpy = configs.pop("return_numpy", False)
    keep_name_table = configs.pop("keep_name_table", False)
    safetensors = configs.pop("safetensors", False)
    trusted = configs.pop("trusted", False)
    if not isinstance(trusted, bool):
        raise TypeError(f"load: trusted must be True or False, got {trusted!r}")
    _refuse_options("load", configs, {"model_filename", "params_filename"})
    if safetensors:
        state = load_safetensors(_file_name("load", path))
        if return_numpy:
            return {key: array_on(tensor) for key, tensor in state.items()}
        return {key: moved(state.pop(key), place_id(None)) for key in list(state)}
    with contextlib.ExitStack() as cleanup:
        if isinstance(path, io.BytesIO):
            stream: IO[bytes] = path
        elif os.path.isfile(name := _file_name("load", path)):
            stream = cleanup.enter_context(open(name, "rb"))
        else:
            raise ValueError(f"load: there is no file {name!r}")
        start = stream.tell()
        kind = guess_file_kind(stream.read(512))
        stream.seek(start)
        try:
            if "old PyTorch" in kind:  # Its first pickle would load, as a number.
                raise ValueError("it is not in Paddle's format")
            return read(stream, return_numpy, keep_name_table, trusted)
        except (MemoryError, OSError):
            raise
        except RecursionError:
            raise ValueError(f"load: cannot read {path}: {TOO_DEEP}") from None
        except Exception as error:  # A damaged pickle can fail in any way at all.
            # A text file can happen to parse as the opcode that names a class.
            is_pickle = isinstance(error, NotData) and kind != "text"
            seems = f", which seems to be {kind}" if kind and not is_pickle else ""
            cause = "pass safetensors=True" if kind == "a safetensors file" else error
            raise ValueError(f"load: cannot read {path}{seems}: {cause}") from error
