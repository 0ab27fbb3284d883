"""Models as programs: saving them, and loading them without their source."""

from oarlock.jit._load import TranslatedLayer, load
from oarlock.jit._save import save

__all__ = ["TranslatedLayer", "load", "save"]
