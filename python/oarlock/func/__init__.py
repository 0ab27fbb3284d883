"""Transforms of functions over nests of tensors, with the signatures of ``torch.func``.

They nest in any order, and compile under ``to_static``.
"""

from oarlock.func._derivatives import (
    grad,
    grad_and_value,
    hessian,
    jacfwd,
    jacrev,
    jvp,
    laplacian,
    vjp,
)
from oarlock.func._layers import functional_call
from oarlock.func._vmap import loop_fallbacks, vmap

__all__ = [
    *("functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp"),
    *("laplacian", "loop_fallbacks", "vjp", "vmap"),
]
