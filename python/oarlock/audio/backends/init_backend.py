"""The choice of a backend."""

from oarlock._arguments import quote

_BACKEND = "wave_backend"


def list_available_backends() -> list[str]:
    """The names that ``set_backend`` takes."""
    return [_BACKEND]


def get_current_backend() -> str:
    """The name of the backend behind ``load``, ``save`` and ``info``."""
    return _BACKEND


def set_backend(backend_name: str) -> None:
    """Refuses every backend but "wave_backend"."""
    if backend_name != _BACKEND:
        raise NotImplementedError(f"the only backend is {_BACKEND!r}, not {quote(backend_name)}")
