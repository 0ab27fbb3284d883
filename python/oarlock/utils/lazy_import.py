"""Imports optional libraries."""

from __future__ import annotations

import importlib
from types import ModuleType

_PACKAGES = {"cv2": "opencv-python-headless", "PIL": "pillow"}


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """The module, or an ImportError that says ``err_msg``, or else what to install."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        top = module_name.partition(".")[0]
        advice = f"cannot import {module_name}: pip install {_PACKAGES.get(top, top)}"
        raise ImportError(advice if err_msg is None else err_msg) from error
