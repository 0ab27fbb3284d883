"""Downloads the files of datasets into the cache that Paddle uses too."""

from __future__ import annotations

import os

from oarlock.utils import _fetch

__all__ = ["download", "md5file"]

DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")


def md5file(fname: str | os.PathLike[str]) -> str:
    """The MD5 sum of a file, in hexadecimal."""
    return _fetch.digest_of(fname, "md5")


def download(url: str, module_name: str, md5sum: str | None, save_name: str | None = None) -> str:
    """The path of ``url`` in ``DATA_HOME/module_name``. A damaged file is fetched again."""
    path = os.path.join(DATA_HOME, module_name, save_name or _fetch.file_name("download", url))
    return _fetch.fetch_if_needed("download", url, path, _fetch.md5(md5sum))
