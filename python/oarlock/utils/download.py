"""Downloads into the cache that Paddle uses too."""

from __future__ import annotations

import os
from collections.abc import Iterable

from oarlock._arguments import quote
from oarlock.utils import _fetch
from oarlock.utils._fetch import is_url

__all__ = ["get_path_from_url", "get_weights_path_from_url", "is_url"]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
DOWNLOAD_RETRY_LIMIT = 3


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """``get_path_from_url`` with the folder ``~/.cache/paddle/hapi/weights``."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)


def get_path_from_url(
    url: str,
    root_dir: str | os.PathLike[str],
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """The path of ``url`` in ``root_dir``. It is downloaded unless it is there with the right sum.

    A tar or zip archive is unpacked, and the path is then that of its contents. One that would
    write or link outside its folder is refused. As in Paddle, ``check_exist`` changes nothing.
    """
    from oarlock.utils._archives import is_archive, unpack

    caller = "get_path_from_url"
    if not is_url(url):
        raise AssertionError(f"{caller}: {quote(url)} is no http:// or https:// address")
    if method not in ("get", "wget"):
        raise AssertionError(f"{caller}: method must be 'get' or 'wget', got {quote(method)}")
    path = os.path.join(root_dir, _fetch.file_name(caller, url))
    _fetch.fetch_if_needed(caller, url, path, _fetch.md5(md5sum), DOWNLOAD_RETRY_LIMIT)
    return unpack(caller, path) if decompress and is_archive(path) else path


def _decompress(fname: str | os.PathLike[str]) -> str:
    from oarlock.utils._archives import unpack

    return unpack("decompress", os.fspath(fname))


def _get_unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """The first "host:port" of each host: the ranks that download for the others."""
    ordered = sorted(trainer_endpoints, reverse=True)
    return set({endpoint.partition(":")[0]: endpoint for endpoint in ordered}.values())
