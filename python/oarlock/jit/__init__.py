"""Static functions, and saved programs."""

from oarlock.jit.api import load, save, to_static
from oarlock.jit.dy2static.logging_utils import ignore_module, set_code_level, set_verbosity
from oarlock.jit.dy2static.program_translator import StaticFunction, enable_to_static, explain
from oarlock.jit.marker import not_to_static
from oarlock.jit.translated_layer import TranslatedLayer

__all__ = [
    "StaticFunction",
    "TranslatedLayer",
    "enable_to_static",
    "explain",
    "ignore_module",
    "load",
    "not_to_static",
    "save",
    "set_code_level",
    "set_verbosity",
    "to_static",
]
