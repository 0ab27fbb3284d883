"""Default `to_static` beside eager mode, where recording cannot pay."""

import timeit
from collections.abc import Callable
from functools import partial
from statistics import median

import oarlock as paddle
from turns import microseconds, print_row

TURNS = 15
SECONDS = 0.05
Tensor = paddle.Tensor


def ops(count: int) -> Callable[[Tensor], Tensor]:
    def function(x: Tensor) -> Tensor:
        for _ in range(count):
            x = x + x
        return x

    return function


def adaptive_ode(y: Tensor) -> Tensor:
    """Heun's method, whose error chooses each step."""
    time, step = 0.0, 0.1
    while time < 1:
        slope = paddle.sin(y) - y * y
        guess = y + step * slope
        change = (paddle.sin(guess) - guess * guess - slope) * (step / 2)
        error = change.abs().max().item()
        if error < 1e-3:
            y, time = guess + change, time + step
        step *= min(2.0, 0.9 * (1e-3 / (error + 1e-12)) ** 0.5)
    return y


def newton(x: Tensor) -> Tensor:
    root = x + 1
    while (root * root - x).abs().max() > 1e-5:
        root = (root + x / root) / 2
    return root


def main() -> None:
    cases = {f"{count} ops": (ops(count), 16) for count in (1, 10, 100)}
    for size in (16, 10_000):
        cases |= {f"ODE {size}": (adaptive_ode, size), f"Newton {size}": (newton, size)}
    print("\nMicroseconds a call, and the speed under to_static over that of eager mode")
    print_row("", ["eager", "to_static", "ratio"])
    for name, (function, size) in cases.items():
        x = paddle.linspace(0.1, 2, size)
        timers = [timeit.Timer(partial(f, x)) for f in (function, paddle.jit.to_static(function))]
        count = max(1, round(SECONDS * 10 / timers[0].timeit(10)))
        timers[1].timeit(2000)  # Until its rests have their full length.
        turns = [[timer.timeit(count) / count for timer in timers] for _ in range(TURNS)]
        eager, static = (median(times) for times in zip(*turns, strict=True))
        ratio = median(first / second for first, second in turns)
        print_row(name, [microseconds(eager), microseconds(static), f"{ratio:.2f}"])


if __name__ == "__main__":
    main()
