"""Solves Poisson's equation with a physics-informed network that is trained by Gauss-Newton.

The equation is -(u_xx + u_yy) = f on the unit square, with u = 0 on its edge. Each step takes the
Jacobian of all residuals by all weights, and solves the damped normal equations.
The plot needs matplotlib.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import trange

import oarlock as paddle
from oarlock import Tensor, func, nn


def exact(point: Tensor) -> Tensor:
    x, y = point
    return paddle.sin(math.pi * x) * paddle.sin(2 * math.pi * y) * paddle.exp(x * y)


class Solution:
    """u at one point, as a function of a vector of all weights."""

    def __init__(self, width: int = 16) -> None:
        layers = nn.Linear(2, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()
        self.net = nn.Sequential(*layers, nn.Linear(width, 1))
        self.first_weights = paddle.concat([x.detach().flatten() for x in self.net.parameters()])

    def __call__(self, weights: Tensor, point: Tensor) -> Tensor:
        own = dict(self.net.named_parameters())
        parts = paddle.split(weights, [x.size for x in own.values()])
        named = {path: x.reshape(own[path].shape) for path, x in zip(own, parts, strict=True)}
        # The first factor makes it zero on the edge, whatever the weights.
        bubble = 16 * (point * (1 - point)).prod()
        return bubble * func.functional_call(self.net, named, 2 * point - 1).sum()


def train(u: Solution, steps: int, count: int = 600) -> tuple[Tensor, list[float]]:
    """Levenberg-Marquardt: the damping falls after a step that helps, and rises otherwise."""
    points = paddle.rand([count, 2])
    sources = func.vmap(func.laplacian(exact))(points)

    def residual(weights: Tensor, point: Tensor, source: Tensor) -> Tensor:
        return func.laplacian(u, argnums=1)(weights, point) - source

    @paddle.jit.to_static(full_graph=True)
    def propose(weights: Tensor, damping: Tensor) -> tuple[Tensor, Tensor]:
        both = func.vmap(func.grad_and_value(residual), (None, 0, 0))
        jacobian, residuals = both(weights, points, sources)
        normal = jacobian.T @ jacobian + damping * paddle.eye(len(weights))
        moved = weights - paddle.linalg.solve(normal, jacobian.T @ residuals)
        return moved, func.vmap(residual, (None, 0, 0))(moved, points, sources).square().mean()

    weights, damping, losses = u.first_weights, 1e4, [math.inf]
    for _ in trange(steps, desc="training", unit="step"):
        moved, loss = propose(weights, paddle.to_tensor(damping))
        helps = float(loss) < losses[-1]
        weights, damping = (moved, damping / 3) if helps else (weights, damping * 4)
        losses.append(float(loss) if helps else losses[-1])
    return weights, losses[1:]


def plot(found: np.ndarray, wanted: np.ndarray, losses: list[float], path: Path) -> None:
    figure = Figure(figsize=(13, 3.8), layout="constrained")
    *maps, history = figure.subplots(1, 3)
    fields = [("Network's u(x, y)", found, "RdBu_r"), ("Absolute error", abs(found - wanted), None)]
    for axes, (title, values, colors) in zip(maps, fields, strict=True):
        figure.colorbar(axes.imshow(values.T, colors, origin="lower", extent=(0, 1, 0, 1)))
        axes.set(title=title, xlabel="x", ylabel="y")
    history.semilogy(losses)
    history.set(title="Mean squared residual", xlabel="step")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=150, help="default 150")
    parser.add_argument("--plot", type=Path, default="poisson.png", help="default poisson.png")
    options = parser.parse_args()
    if options.steps <= 0:
        parser.error("--steps must be positive")
    if not options.plot.parent.is_dir():
        parser.error(f"there is no folder {options.plot.parent}")

    paddle.seed(0)
    paddle.set_default_dtype("float64")
    u = Solution()
    weights, losses = train(u, options.steps)

    side = paddle.linspace(0, 1, 101)
    grid = paddle.stack(paddle.meshgrid(side, side), -1)
    found = func.vmap(func.vmap(lambda point: u(weights, point)))(grid).numpy()
    wanted = func.vmap(func.vmap(exact))(grid).numpy()
    plot(found, wanted, losses, options.plot)
    print(f"wrote {options.plot}")
    print(f"relative L2 error: {np.linalg.norm(found - wanted) / np.linalg.norm(wanted):.2e}")


if __name__ == "__main__":
    main()
