"""Fetches one file over HTTP."""

from __future__ import annotations

import os
from typing import NamedTuple

from oarlock._arguments import quote
from oarlock._atomic_files import replacing

_CHUNK = 1 << 20


class Checksum(NamedTuple):
    """A file's expected digest."""

    algorithm: str
    digits: str
    is_prefix: bool = False

    def fits(self, found: str) -> bool:
        return (found[: len(self.digits)] if self.is_prefix else found) == self.digits.lower()


def is_url(path: str) -> bool:
    """Whether ``path`` starts with http:// or https://."""
    return path.startswith(("http://", "https://"))


def file_name(caller: str, url: str) -> str:
    if (name := url.rpartition("/")[2]) in ("", ".", ".."):
        raise ValueError(f"{caller}: {quote(url)} does not end in the name of a file")
    return name


def digest_of(path: str | os.PathLike[str], algorithm: str) -> str:
    import hashlib

    digest = hashlib.new(algorithm, usedforsecurity=False)
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def _fetch_once(url: str, path: str, checksum: Checksum | None) -> None:
    import hashlib
    import string
    import urllib.parse
    import urllib.request

    from tqdm import tqdm

    digest = hashlib.new(checksum.algorithm if checksum else "md5", usedforsecurity=False)
    name = os.path.basename(path)
    url = urllib.parse.quote(url, safe=string.punctuation)
    with urllib.request.urlopen(url, timeout=60) as reply, replacing(path) as (file,):
        with tqdm.wrapattr(reply, "read", reply.length, desc=name, disable=None) as source:
            while chunk := source.read(_CHUNK):
                digest.update(chunk)
                file.write(chunk)
        if reply.length:  # What is left of the length that the server announced.
            raise OSError(f"the connection closed {reply.length} bytes before the end")
        if checksum and not checksum.fits(found := digest.hexdigest()):
            kind = checksum.algorithm.upper()
            raise OSError(f"what came has the {kind} sum {found}, not {checksum.digits}")


def fetch(caller: str, url: str, path: str, checksum: Checksum | None, attempts: int = 3) -> None:
    """Replaces ``path`` by the whole of ``url``, or leaves it as it was."""
    import http.client

    if not is_url(url):
        raise AssertionError(f"{caller}: {quote(url)} is no http:// or https:// address")
    for left in reversed(range(max(attempts, 1))):
        try:
            return _fetch_once(url, path, checksum)
        except (OSError, http.client.HTTPException) as error:
            is_refused = 400 <= getattr(error, "code", 0) < 500
            if is_refused or not left:
                raise RuntimeError(
                    f"{caller}: cannot download {url}: {error}. Fetch it some other way, and save "
                    f"it as {path}"
                ) from error


def fetch_if_needed(
    caller: str, url: str, path: str, checksum: Checksum | None, attempts: int = 3
) -> str:
    """Keeps what is at ``path``, unless it has another sum."""
    is_there = os.path.exists(path)
    if not is_there or (checksum and not checksum.fits(digest_of(path, checksum.algorithm))):
        fetch(caller, url, path, checksum, attempts)
    return path


def md5(digits: str | None) -> Checksum | None:
    return Checksum("md5", digits) if digits else None
