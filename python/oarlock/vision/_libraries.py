"""The optional libraries that decode and resample images."""

from __future__ import annotations

import sys
from typing import Any

from oarlock.utils.lazy_import import try_import


def pillow(purpose: str, module: str = "Image") -> Any:
    """A module of ``PIL``."""
    return try_import(f"PIL.{module}", f"{purpose} needs PIL.{module}: pip install pillow")


def opencv(purpose: str) -> Any:
    """The module ``cv2``."""
    return try_import("cv2", f"{purpose} needs cv2: pip install opencv-python-headless")


def is_pil_image(value: object) -> bool:
    """Imports nothing: whoever made such an image has imported Pillow."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)
