"""Learns to solve Burgers' equation for any initial wave, with a Fourier neural operator.

The equation is u_t + u u_x = 0.02 u_xx on a circle of length 1. The network maps u(x, 0) to
u(x, 0.5). It learns from random waves on 64 points, and is tested on new ones on 256 points: its
weights act on frequencies, so they fit any grid. The plot needs matplotlib.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import trange

import oarlock as paddle
from oarlock import Tensor, fft, nn

VISCOSITY = 0.02
DURATION = 0.5
FINE, COARSE = 256, 64


def random_waves(count: int) -> Tensor:
    """Smooth functions of mean zero, on the fine grid."""
    amplitudes = 0.3 / paddle.arange(1, 9, dtype="float64") ** 1.5
    spectra = paddle.as_complex(paddle.randn([count, 8, 2], "float64")) * amplitudes
    mean = paddle.zeros([count, 1], "complex128")
    return fft.irfft(paddle.concat([mean, spectra], axis=1), FINE, norm="forward")


def solve(u: Tensor) -> Tensor:
    """The exact solution, by Cole and Hopf's substitution, which gives the heat equation."""
    k = 2 * math.pi * fft.rfftfreq(FINE, 1 / FINE, "float64")
    integral = fft.irfft(fft.rfft(u) / (1j * k.clip(min=1)))
    heat = fft.rfft(paddle.exp(-integral / (2 * VISCOSITY))) * paddle.exp(
        -VISCOSITY * DURATION * k**2
    )
    return -2 * VISCOSITY * fft.irfft(1j * k * heat) / fft.irfft(heat)


class SpectralLayer(nn.Layer):
    """Mixes the channels of [batch, points, channels], with one matrix for each low frequency."""

    def __init__(self, width: int, modes: int) -> None:
        super().__init__()
        self.modes = modes
        start = nn.initializer.Normal(std=1 / width)
        self.weight = self.create_parameter([modes, width, width, 2], default_initializer=start)
        self.pointwise = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        low = fft.rfft(x, axis=1)[:, : self.modes]
        mixed = paddle.einsum("bki,kio->bko", low, paddle.as_complex(self.weight))
        # irfft takes the missing frequencies as zero.
        return nn.functional.gelu(fft.irfft(mixed, x.shape[1], axis=1) + self.pointwise(x))


class Operator(nn.Layer):
    def __init__(self, width: int = 16, modes: int = 12, depth: int = 3) -> None:
        super().__init__()
        layers = [SpectralLayer(width, modes) for _ in range(depth)]
        self.net = nn.Sequential(nn.Linear(1, width), *layers, nn.Linear(width, 1))

    def forward(self, u: Tensor) -> Tensor:
        return self.net(u.unsqueeze(-1)).squeeze(-1)


def relative_error(found: Tensor, wanted: Tensor) -> Tensor:
    return paddle.linalg.norm(found - wanted) / paddle.linalg.norm(wanted)


def train(model: Operator, steps: int, waves: int = 2048, batch: int = 32) -> None:
    first = random_waves(waves)
    before, after = (u[:, :: FINE // COARSE].astype("float32") for u in (first, solve(first)))
    schedule = paddle.optimizer.lr.CosineAnnealingDecay(1e-2, steps)
    optimizer = paddle.optimizer.Adam(schedule, parameters=model.parameters())

    # One program: the choice of a batch, the transforms, backward and the update.
    @paddle.jit.to_static(full_graph=True)
    def step() -> Tensor:
        chosen = paddle.randint(0, waves, [batch])
        loss = relative_error(model(before[chosen]), after[chosen])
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


def plot(first: np.ndarray, found: np.ndarray, wanted: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    figure.suptitle(f"New waves on {FINE} points, after training on {COARSE}")
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    x = np.arange(FINE) / FINE
    for i, axes in enumerate(panels.flat):
        axes.plot(x, first[i], color="C0", linestyle=":", label="t = 0")
        axes.plot(x, wanted[i], color="0.7", linewidth=4, label=f"exact, t = {DURATION}")
        axes.plot(x, found[i], color="C3", linewidth=1.2, label="network")
        axes.set(xlabel="x", ylabel="u")
        axes.label_outer()
    panels[0, 0].legend()
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000, help="default 5000")
    parser.add_argument("--plot", type=Path, default="operator.png", help="default operator.png")
    options = parser.parse_args()
    if options.steps <= 0:
        parser.error("--steps must be positive")
    if not options.plot.parent.is_dir():
        parser.error(f"there is no folder {options.plot.parent}")

    paddle.seed(0)
    model = Operator()
    train(model, options.steps)

    first = random_waves(200)
    wanted = solve(first).astype("float32")
    with paddle.no_grad():
        found = model(first.astype("float32"))
    plot(first.numpy(), found.numpy(), wanted.numpy(), options.plot)
    print(f"wrote {options.plot}")
    print(f"relative L2 error: {float(relative_error(found, wanted)):.2e}")


if __name__ == "__main__":
    main()
