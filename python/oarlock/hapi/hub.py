"""Models that a repository offers in its ``hubconf.py``, and weights by their address."""

from __future__ import annotations

import builtins
import importlib.util
import os
import re
import shutil
import sys
import tempfile
import urllib.parse
from collections.abc import Callable
from types import ModuleType
from typing import Any

from oarlock._arguments import quote
from oarlock.device import device_guard
from oarlock.framework import io
from oarlock.utils import _archives, _fetch

__all__ = ["help", "list", "load", "load_state_dict_from_url"]

HUB_DIR = os.path.expanduser("~/.cache/paddle/hub")
# The address of a branch's archive, and the default branch.
_SOURCES = {
    "github": ("https://github.com/{}/{}/archive/{}.zip", "main"),
    "gitee": ("https://gitee.com/{}/{}/repository/archive/{}.zip", "master"),
}


def _checkout(caller: str, repo: str, source: str, force_reload: bool) -> str:
    if source == "local":
        return repo
    if source not in _SOURCES:
        raise ValueError(f"{caller}: source is 'github', 'gitee' or 'local', not {quote(source)}")
    if not (match := re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::(\S+))?", repo)):
        raise ValueError(f"{caller}: {quote(repo)} is not 'owner/name' or 'owner/name:branch'")
    address, default = _SOURCES[source]
    parts = match.groups(default)
    folder = os.path.join(HUB_DIR, "_".join(parts).replace("/", "_"))
    if force_reload or not os.path.isdir(folder):
        os.makedirs(HUB_DIR, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HUB_DIR) as scratch:
            archive = os.path.join(scratch, "repository.zip")
            _fetch.fetch(caller, address.format(*parts), archive, None)
            fresh = _archives.unpack(caller, archive)
            shutil.rmtree(folder, ignore_errors=True)
            os.rename(fresh, folder)
    return folder


def _hubconf(caller: str, repo: str, source: str, force_reload: bool) -> ModuleType:
    folder = os.fspath(_checkout(caller, repo, source, force_reload))
    path = os.path.join(folder, "hubconf.py")
    if not os.path.isfile(path):
        raise RuntimeError(f"{caller}: there is no file {path}")
    spec: Any = importlib.util.spec_from_file_location("hubconf", path)
    module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, folder)
    try:
        spec.loader.exec_module(module)
    except ImportError as error:
        raise RuntimeError(f"{caller}: cannot run {path}: {error}") from error
    finally:
        sys.path.remove(folder)
    return module


def _entry(caller: str, hubconf: ModuleType, model: str) -> Callable[..., Any]:
    if not isinstance(model, str):
        raise ValueError(f"{caller}: model must be the name of a function, got {quote(model)}")
    if not callable(entry := getattr(hubconf, model, None)):
        raise RuntimeError(f"{caller}: {hubconf.__file__} has no function {model!r}")
    return entry


def _can_import(name: str) -> bool:
    try:
        importlib.import_module(name)
    except ImportError:
        return False
    return True


def list(repo_dir: str, source: str = "github", force_reload: bool = False) -> builtins.list[str]:
    """The names that ``load`` takes for this repository. **It runs the repository's code.**"""
    members = vars(_hubconf("hub.list", repo_dir, source, force_reload))
    return sorted(name for name, x in members.items() if callable(x) and not name.startswith("_"))


def help(
    repo_dir: str, model: str, source: str = "github", force_reload: bool = False
) -> str | None:
    """The docstring of ``model``. **It runs the repository's code.**"""
    return _entry("hub.help", _hubconf("hub.help", repo_dir, source, force_reload), model).__doc__


def load(
    repo_dir: str, model: str, source: str = "github", force_reload: bool = False, **kwargs: Any
) -> Any:
    """Calls the function ``model`` of a repository's ``hubconf.py``. **It runs that code.**

    ``repo_dir`` is "owner/name[:branch]" on "github" or "gitee", or a folder if ``source`` is
    "local". A download is kept in ``~/.cache/paddle/hub``, until ``force_reload``.
    """
    hubconf = _hubconf("hub.load", repo_dir, source, force_reload)
    if missing := [x for x in getattr(hubconf, "dependencies", None) or () if not _can_import(x)]:
        raise RuntimeError(f"hub.load: {repo_dir} needs the modules {', '.join(missing)}")
    return _entry("hub.load", hubconf, model)(**kwargs)


def get_dir() -> str:
    """The folder ``hub`` of ``$PADDLE_HOME``, or else of ``paddle`` in the user's cache."""
    cache = os.path.join(os.getenv("XDG_CACHE_HOME", "~/.cache"), "paddle")
    return os.path.expanduser(os.path.join(os.getenv("PADDLE_HOME", cache), "hub"))


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    check_hash: bool = False,
    file_name: str | None = None,
    map_location: str | None = None,
) -> Any:
    """Downloads a checkpoint, or an archive of one, unless it is in ``model_dir``, and loads it.

    With ``check_hash``, a name such as ``net-5c106cde.pdparams`` gives the start of its SHA-256
    sum. ``map_location`` is a device, or "numpy" for arrays.
    """
    caller = "load_state_dict_from_url"
    name = file_name or _fetch.file_name(caller, urllib.parse.urlparse(url).path)
    checksum = None
    if check_hash:
        if not (match := re.search(r"-([0-9a-f]{8,})\.", name)):
            raise ValueError(f"{caller}: check_hash needs a name like net-<sha256>.ext, not {name}")
        checksum = _fetch.Checksum("sha256", match[1], is_prefix=True)
    path = os.path.join(model_dir or os.path.join(get_dir(), "checkpoints"), name)
    _fetch.fetch_if_needed(caller, url, path, checksum)
    if _archives.is_archive(path):
        path = _archives.unpack(caller, path)
    if map_location in (None, "numpy", "np"):
        return io.load(path, return_numpy=map_location is not None)
    with device_guard(map_location):
        return io.load(path)
