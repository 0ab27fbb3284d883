"""All parameters as one vector, and back."""

from __future__ import annotations

from collections.abc import Iterable

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor


def _listed(caller: str, parameters: Iterable[Tensor]) -> list[Tensor]:
    listed = list(parameters)
    for parameter in listed:
        check_tensor(caller, parameter, "parameters")
    return listed


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """A copy of their elements, end to end. As in Paddle, it is a leaf of its own."""
    vector = _C.concat([p.detach().flatten() for p in _listed("parameters_to_vector", parameters)])
    vector.stop_gradient = False
    return vector


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Overwrites the parameters with successive pieces of ``vec``."""
    check_tensor("vector_to_parameters", vec, "vec")
    listed = _listed("vector_to_parameters", parameters)
    sizes = [parameter.size for parameter in listed]
    if list(vec.shape) != [sum(sizes)]:
        raise ValueError(
            f"vector_to_parameters: {list(vec.shape)} is not a vector of {sum(sizes)} elements"
        )
    for parameter, piece in zip(listed, vec.detach().split(sizes), strict=True):
        parameter.set_value(piece.reshape(parameter.shape) if piece.size else parameter.detach())
