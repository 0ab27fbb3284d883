"""Random tensors."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock._C import gaussian as gaussian
from oarlock._C.api.tensor.random import *
from oarlock.device._generator import Generator


def random_(
    x: Tensor, from_: int = 0, to: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Overwrites x with integers drawn uniformly from [from_, to).

    One number alone is the end. With none, they go from 0 as far as the dtype holds every integer.
    """
    if not (generator is None or isinstance(generator, Generator)):
        raise TypeError(f"random_: generator must be a Generator, not {type(generator).__name__}")
    return _C.random_(x, from_, to)
