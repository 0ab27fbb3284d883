"""Checks that the installation works."""

from __future__ import annotations

from oarlock import _C
from oarlock.device import get_device
from oarlock.tensor.creation import to_tensor


def run_check() -> None:
    """Computes a product and its gradient on the current device, and checks them."""
    weight = to_tensor([[1.0, 2.0], [3.0, 4.0]], "float32", stop_gradient=False)
    loss = _C.matmul(weight, weight).sum()
    loss.backward()
    found = loss.item(), None if weight.grad is None else weight.grad.tolist()
    if found != (54.0, [[7.0, 11.0], [9.0, 13.0]]):
        raise RuntimeError(f"run_check: {get_device()} computed a wrong loss or gradient, {found}")
    print(f"Oarlock {_C.__version__} works on {get_device()}.")
