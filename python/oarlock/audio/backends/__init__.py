"""The readers and writers of sound files. There is one, for WAV."""

from oarlock.audio.backends.init_backend import (
    get_current_backend,
    list_available_backends,
    set_backend,
)

__all__ = ["get_current_backend", "list_available_backends", "set_backend"]
