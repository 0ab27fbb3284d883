"""Finds, fetches and opens the files of a dataset."""

from __future__ import annotations

import contextlib
import gzip
import hashlib
import os
from collections.abc import Iterator
from typing import IO, Any

from oarlock._C import guess_file_kind
from oarlock.framework.io import replacing

FilePath = str | os.PathLike[str]
_CHUNK = 1 << 20


def _md5(stream: Any, copy: IO[bytes] | None = None) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    while chunk := stream.read(_CHUNK):
        digest.update(chunk)
        if copy is not None:
            copy.write(chunk)
    return digest.hexdigest()


def _fetch(caller: str, url: str, md5: str, path: str) -> None:
    import http.client
    import urllib.request

    from tqdm import tqdm

    try:
        with urllib.request.urlopen(url, timeout=60) as reply, replacing(path) as (file,):
            name = os.path.basename(path)
            with tqdm.wrapattr(reply, "read", reply.length, desc=name, disable=None) as source:
                found = _md5(source, file)
            if found != md5:
                raise OSError(f"what came has the MD5 sum {found}, not {md5}")
    except (OSError, http.client.HTTPException) as error:
        raise RuntimeError(
            f"{caller}: cannot download {url}: {error}. Fetch it some other way, and save it as "
            f"{path}"
        ) from error


def cached(caller: str, folder: str, url: str, md5: str, download: bool) -> str:
    """The file of ``url`` in the cache that Paddle uses too. A damaged one is fetched again."""
    home = os.path.expanduser("~")
    path = os.path.join(home, ".cache", "paddle", "dataset", folder, url.rpartition("/")[2])
    if os.path.isfile(path):
        with open(path, "rb") as file:
            if not download or _md5(file) == md5:
                return path
    if not download:
        raise AssertionError(
            f"{caller}: no path is given and download is False. Pass one, or save {url} as {path}"
        )
    _fetch(caller, url, md5, path)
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
