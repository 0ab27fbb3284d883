"""Finds, fetches and opens the files of a dataset."""

from __future__ import annotations

import contextlib
import gzip
import os
import tarfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oarlock._C import guess_file_kind
from oarlock.dataset import common
from oarlock.utils import _fetch

FilePath = str | os.PathLike[str]
_CHUNK = 1 << 20


def cached(caller: str, folder: str, url: str, md5: str, download: bool) -> str:
    """The file of ``url`` in the cache that Paddle uses too. A damaged one is fetched again."""
    path = os.path.join(common.DATA_HOME, folder, _fetch.file_name(caller, url))
    if download:
        return _fetch.fetch_if_needed(caller, url, path, _fetch.md5(md5))
    if not os.path.isfile(path):
        raise AssertionError(
            f"{caller}: no path is given and download is False. Pass one, or save {url} as {path}"
        )
    return path


@contextlib.contextmanager
def opened(caller: str, path: FilePath) -> Iterator[Any]:
    """The file's contents, through gzip if need be. A failure to parse them names the file."""
    with open(path, "rb") as file:
        start = file.read(512)
        file.seek(0)
        is_packed = start.startswith(b"\x1f\x8b")
        try:
            with gzip.open(file) if is_packed else contextlib.nullcontext(file) as stream:
                yield stream
                while stream.read(_CHUNK):  # gzip checks its sum only at the end.
                    pass
        except MemoryError:
            raise
        except Exception as error:  # Damaged archives and pickles can fail in any way at all.
            kind = "" if is_packed else guess_file_kind(start)
            seems = f", which seems to be {kind}" if kind else ""
            raise ValueError(f"{caller}: cannot read {path}{seems}: {error}") from error


def files_in(stream: Any, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each wanted file of a tar archive."""
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.isfile() and is_wanted(member.name) and (file := archive.extractfile(member)):
                yield member.name, file.read()
        # tarfile takes a cut between two members for the end, which is a block of zeros.
        if stream.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise ValueError("the archive is cut short")


def read_files(caller: str, path: FilePath, names: Iterable[str]) -> dict[str, bytes]:
    """The contents of these files of a tar archive."""
    wanted = set(names)
    with opened(caller, path) as stream:
        files = dict(files_in(stream, wanted.__contains__))
        if missing := wanted - files.keys():
            raise ValueError(f"it has no file {min(missing)}")
    return files
