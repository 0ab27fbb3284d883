"""Solves Burgers' equation with a physics-informed network, and plots it beside the exact solution.

The equation is u_t + u u_x = (0.01 / pi) u_xx for x in [-1, 1] and t in [0, 1], with
u(x, 0) = -sin(pi x) and u = 0 at both ends. The wave steepens into a near-shock at x = 0. The
network sees no solution values: its loss is the equation's residual. The plot needs matplotlib.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import trange

import oarlock as paddle
from oarlock import Tensor, nn

VISCOSITY = 0.01 / math.pi


class Solution(nn.Layer):
    """u(x, t), in a form that meets the initial and boundary conditions whatever the weights."""

    def __init__(self, width: int = 32, depth: int = 4) -> None:
        super().__init__()
        layers = []
        for size in [2] + [width] * (depth - 1):
            layers += [nn.Linear(size, width), nn.Tanh()]
        self.net = nn.Sequential(*layers, nn.Linear(width, 1))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        # Stretching x makes a steep front reachable with weights of ordinary size.
        correction = self.net(paddle.concat([4 * x, 2 * t - 1], axis=1))
        return t * (1 - x * x) * correction - paddle.sin(math.pi * x)


class Cosine(paddle.optimizer.lr.LRScheduler):
    def __init__(self, peak: float, steps: int) -> None:
        self.steps = steps
        super().__init__(peak)

    def get_lr(self) -> float:
        return self.base_lr * math.cos(math.pi / 2 * self.last_epoch / self.steps) ** 2


def residual(model: Solution, x: Tensor, t: Tensor) -> Tensor:
    x.stop_gradient = t.stop_gradient = False
    u = model(x, t)
    u_x, u_t = paddle.grad(u, [x, t], create_graph=True)
    (u_xx,) = paddle.grad(u_x, x, create_graph=True)
    return u_t + u * u_x - VISCOSITY * u_xx


def train(model: Solution, steps: int, points: int = 512) -> None:
    schedule = Cosine(5e-3, steps)
    optimizer = paddle.optimizer.Adam(
        schedule, beta2=0.99, parameters=model.parameters(), grad_clip=nn.ClipGradByGlobalNorm(1.0)
    )

    # One program: the draws, both derivatives, backward, clipping and the update.
    @paddle.jit.to_static(full_graph=True)
    def step() -> Tensor:
        # Fresh points each step, crowded towards the front.
        even = paddle.uniform([points, 1], min=-1, max=1)
        x = 0.2 * even + 0.8 * even**3
        loss = paddle.square(residual(model, x, paddle.rand([points, 1]))).mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    progress = trange(steps, desc="training", unit="step")
    for _ in progress:
        loss = step()
        schedule.step()
        progress.set_postfix_str(f"loss {float(loss):.1e}", refresh=False)
    report = paddle.jit.explain(step)
    print(f"{report.ops} ops in {report.kernels} kernels; steps without Python: {report.skips}")


def exact(x: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The Cole-Hopf solution, its two integrals taken by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite.hermgauss(120)
    y = math.pi * (x[..., None] - np.sqrt(4 * VISCOSITY * t)[..., None] * nodes)
    heat = weights * np.exp(-np.cos(y) / (2 * math.pi * VISCOSITY))
    return -(np.sin(y) * heat).sum(-1) / heat.sum(-1)


def plot(x: np.ndarray, t: np.ndarray, found: np.ndarray, wanted: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    top, bottom = figure.subfigures(2)
    fields = [("Network's u(x, t)", found, "RdBu_r"), ("Absolute error", abs(found - wanted), None)]
    for axes, (title, values, colors) in zip(top.subplots(1, 2), fields, strict=True):
        top.colorbar(axes.pcolormesh(t, x, values, cmap=colors))
        axes.set(title=title, xlabel="t", ylabel="x")
    panels = bottom.subplots(1, 4, sharey=True)
    for quarter, axes in enumerate(panels, 1):
        at = quarter * (len(t) - 1) // 4
        axes.plot(x[at], wanted[at], color="0.7", linewidth=4, label="exact")
        axes.plot(x[at], found[at], color="C3", linewidth=1.2, label="network")
        axes.set(title=f"t = {t[at, 0]:.2f}", xlabel="x")
    panels[0].set_ylabel("u")
    panels[0].legend()
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000, help="default 10000")
    parser.add_argument("--plot", type=Path, default="burgers.png", help="default burgers.png")
    options = parser.parse_args()
    if options.steps <= 0:
        parser.error("--steps must be positive")
    if not options.plot.parent.is_dir():
        parser.error(f"there is no folder {options.plot.parent}")

    paddle.seed(0)
    model = Solution()
    train(model, options.steps)

    x, t = np.meshgrid(np.linspace(-1, 1, 401), np.linspace(0, 1, 101))
    with paddle.no_grad():
        columns = (paddle.to_tensor(a.reshape(-1, 1), "float32") for a in (x, t))
        found = model(*columns).numpy().reshape(x.shape)
    wanted = exact(x, t)
    plot(x, t, found, wanted, options.plot)
    print(f"wrote {options.plot}")
    print(f"relative L2 error: {np.linalg.norm(found - wanted) / np.linalg.norm(wanted):.2e}")


if __name__ == "__main__":
    main()
