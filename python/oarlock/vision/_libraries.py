"""The optional libraries that decode and resample images."""

from __future__ import annotations

import importlib
import sys
from typing import Any


def _load(module: str, package: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {module}: pip install {package}") from error


def pillow(purpose: str) -> Any:
    """The module ``PIL.Image``."""
    return _load("PIL.Image", "pillow", purpose)


def opencv(purpose: str) -> Any:
    """The module ``cv2``."""
    return _load("cv2", "opencv-python-headless", purpose)


def is_pil_image(value: object) -> bool:
    """Imports nothing: whoever made such an image has imported Pillow."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)
