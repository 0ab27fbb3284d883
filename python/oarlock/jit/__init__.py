"""Static functions, and saved programs."""

from oarlock.jit._load import TranslatedLayer, load
from oarlock.jit._save import save
from oarlock.jit._static import StaticFunction, enable_to_static, explain, not_to_static, to_static

__all__ = [
    "StaticFunction",
    "TranslatedLayer",
    "enable_to_static",
    "explain",
    "load",
    "not_to_static",
    "save",
    "to_static",
]
