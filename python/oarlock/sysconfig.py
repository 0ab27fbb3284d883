"""Where the C++ headers and the library are."""

from pathlib import Path

__all__ = ["get_include", "get_lib"]

_PACKAGE = Path(__file__).resolve().parent
_IS_WHEEL = (_PACKAGE / "include").is_dir()


def get_include() -> str:
    """The folder in which a compiler finds ``oarlock/oarlock.h``."""
    return str((_PACKAGE if _IS_WHEEL else _PACKAGE.parents[1]) / "include")


def get_lib() -> str:
    """The folder of ``liboarlock.so``."""
    return str(_PACKAGE if _IS_WHEEL else _PACKAGE.parents[1] / "build")
