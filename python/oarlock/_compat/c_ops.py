"""The ops that programs call below the public API: ``_C_ops``, and ``_legacy_C_ops``."""

from __future__ import annotations

from typing import Any

from oarlock import _C
from oarlock._C import Tensor


def legacy_attributes(names_and_values: tuple[Any, ...]) -> dict[str, Any]:
    """``_legacy_C_ops`` take their attributes as a name, a value, a name, a value."""
    return dict(zip(names_and_values[::2], names_and_values[1::2], strict=True))


def argsort(
    x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False
) -> tuple[Tensor, Tensor]:
    """The sorted values, and their indices."""
    indices = _C.argsort(x, axis, descending, stable)
    return _C.take_along_axis(x, indices, axis), indices


def legacy_argsort(x: Tensor, *attributes: Any) -> tuple[Tensor, Tensor]:
    """As ``argsort``."""
    return argsort(x, **legacy_attributes(attributes))


def fill_constant(
    shape: Any,
    dtype: Any,
    value: Any,
    force_cpu: bool = False,
    out: Tensor | None = None,
    place: Any = None,
    name: str | None = None,
) -> Tensor:
    """The older spelling of ``full``."""
    return _C.full(shape, value, dtype, out=out, device="cpu" if force_cpu else place)
