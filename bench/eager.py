"""What the eager frameworks have in common."""

from collections.abc import Callable
from typing import Any

# Takes that many steps, and returns the last result once it is computed.
Run = Callable[[int], Any]


def adding(a: Any, b: Any) -> Run:
    def run(steps: int) -> Any:
        for _ in range(steps):
            result = a + b
        return result

    return run


def calling(step: Callable, *arguments: Any) -> Run:
    def run(steps: int) -> Any:
        for _ in range(steps):
            result = step(*arguments)
        return result.detach()

    return run


def training_step(forward: Callable[[], Any], update: Callable, clear: Callable) -> Callable:
    def step() -> Any:
        loss = forward()
        loss.backward()
        update()
        clear()
        return loss

    return step


def derivatives(grad: Callable, net: Callable, x: Any, t: Any) -> tuple:
    """u, u_t, u_x and u_xx at each point."""
    u = net(x, t)
    u_x, u_t = grad(u.sum(), [x, t], create_graph=True)
    (u_xx,) = grad(u_x.sum(), [x], create_graph=True)
    return u, u_t, u_x, u_xx
