"""Small internals of Paddle that trainers use."""

from __future__ import annotations

import logging
import os
from types import SimpleNamespace

from oarlock.amp.auto_cast import get_autocast_dtype, is_autocast_enabled
from oarlock.utils._fetch import digest_of

# Trainers begin their messages with these.
LOSS_INF_ERROR = "PaddleRecall error(104): LossInf"
LOSS_NAN_ERROR = "PaddleRecall error(102): LossNan"

logger = logging.getLogger("oarlock.fleet")


def amp_state() -> dict[str, object] | None:
    """The settings of the ``auto_cast`` that is in effect, if any is."""
    return {"enable": True, "dtype": get_autocast_dtype()} if is_autocast_enabled() else None


def amp_global_state() -> SimpleNamespace:
    """Has the dtype that products now run in, as ``amp_dtype``."""
    return SimpleNamespace(amp_dtype=get_autocast_dtype() if is_autocast_enabled() else "float32")


def md5file(fname: str | os.PathLike[str]) -> str:
    """A file's MD5 sum, in hexadecimal."""
    return digest_of(fname, "md5")
