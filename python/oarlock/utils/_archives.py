"""Unpacks tar and zip archives, and writes nothing outside the folder that they are meant for.

An archive is first unpacked in an empty folder, its links last, and then moved into place without
following any link. So no file is written through a link, and a refused archive leaves nothing.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class _Member(NamedTuple):
    """A file if it has ``contents``, a symbolic link if it has ``link``, and otherwise a folder."""

    name: str
    contents: Callable[[], Any] | None = None
    link: str | None = None
    is_executable: bool = False


def is_archive(path: str) -> bool:
    return os.path.isfile(path) and (tarfile.is_tarfile(path) or zipfile.is_zipfile(path))


def _inside(name: str) -> str:
    path = os.path.normpath(name)
    if os.path.isabs(path) or path.split(os.sep)[0] == "..":
        raise ValueError(f"{name!r} lies outside the archive's folder")
    return path


def _tar_member(archive: tarfile.TarFile, info: tarfile.TarInfo) -> _Member:
    if info.isdir():
        return _Member(info.name)
    if info.issym():
        return _Member(info.name, link=os.path.normpath(info.linkname))
    if info.islnk():  # It becomes a copy of the member that it names.
        _inside(info.linkname)
    elif not info.isfile():
        raise ValueError(f"{info.name!r} is no file, folder or link")
    contents = functools.partial(archive.extractfile, info)
    return _Member(info.name, contents, is_executable=bool(info.mode & 0o100))


@contextlib.contextmanager
def _members(path: str) -> Iterator[list[_Member]]:
    if tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            yield [_tar_member(tar, info) for info in tar]
    else:
        with zipfile.ZipFile(path) as archive:
            yield [
                _Member(x.filename, None if x.is_dir() else functools.partial(archive.open, x))
                for x in archive.infolist()
            ]


def _write(members: list[_Member], root: str) -> None:
    links = {}
    for member in members:
        name = _inside(member.name)
        path = os.path.join(root, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if member.link is not None:
            # Being normalised, it climbs only through real folders, so this check is exact.
            _inside(os.path.join(os.path.dirname(name), member.link))
            links[path] = member.link
        elif member.contents is None:
            os.makedirs(path, exist_ok=True)
        elif (source := member.contents()) is None:
            raise ValueError(f"{member.name!r} is a hard link to what is no file")
        else:
            mode = 0o777 if member.is_executable else 0o666
            with source, open(path, "wb", opener=functools.partial(os.open, mode=mode)) as file:
                shutil.copyfileobj(source, file)
    for path, target in links.items():
        os.symlink(target, path)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _check_room(source: str, target: str) -> None:
    """A file replaces a file and folders merge, but neither takes the other's place."""
    for name in os.listdir(source):
        old, new = os.path.join(source, name), os.path.join(target, name)
        if _is_folder(old) and _is_folder(new):
            _check_room(old, new)
        elif os.path.lexists(new) and (_is_folder(old) or _is_folder(new)):
            kind = "folder" if _is_folder(new) else "link" if os.path.islink(new) else "file"
            raise ValueError(f"the {kind} {new} is in the way")


def _move_contents(source: str, target: str) -> None:
    for name in os.listdir(source):
        old, new = os.path.join(source, name), os.path.join(target, name)
        try:
            os.replace(old, new)
        except OSError:  # Another process may have made the folder just now.
            if not (_is_folder(old) and _is_folder(new)):
                raise
            _move_contents(old, new)


def unpack(caller: str, path: str) -> str:
    """Unpacks beside the archive, and returns the one file or folder that it held.

    Several go into a new folder, named as the archive without its last suffix.
    """
    if not is_archive(path):
        raise TypeError(f"{caller}: {path} is no tar or zip archive")
    folder, name = os.path.split(path)
    stem = os.path.splitext(name)[0]
    try:
        with (
            _members(path) as members,
            tempfile.TemporaryDirectory(prefix=".unpacking-", dir=folder or ".") as staging,
        ):
            root = staging
            if len({member.name.partition("/")[0] for member in members}) > 1:
                root = os.path.join(staging, f"{name}.d" if stem == name else stem)
            _write(members, root)
            made = os.listdir(staging)
            _check_room(staging, folder or ".")
            _move_contents(staging, folder or ".")
    except (ValueError, KeyError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as e:
        raise ValueError(f"{caller}: cannot unpack {path}: {e}") from e
    return os.path.join(folder, made[0]) if len(made) == 1 else folder
