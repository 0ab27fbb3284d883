"""Learning rates that change during training."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from oarlock._arguments import quote
from oarlock._C import Tensor, note_effect

__all__ = [
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearLR",
    "LinearWarmup",
    "MultiStepDecay",
    "MultiplicativeDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "StepDecay",
]


class LRScheduler:
    """The base of schedules. Give one to an optimizer as ``learning_rate``, and call its ``step``.

    A subclass defines ``get_lr`` from ``base_lr`` and ``last_epoch``. It sets its own attributes
    before calling this constructor, which computes the first rate.
    """

    base_lr: float
    last_lr: float
    last_epoch: int
    verbose: bool

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if not isinstance(learning_rate, numbers.Real):
            raise TypeError(
                f"LRScheduler: learning_rate must be a number, got {quote(learning_rate)}"
            )
        if learning_rate < 0:
            raise ValueError(f"LRScheduler: learning_rate must not be negative: {learning_rate}")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch = last_epoch
        self.verbose = verbose
        self.step()

    def __call__(self) -> float:
        """The current rate."""
        note_effect("it read a learning rate")
        return self.last_lr

    def get_lr(self) -> float:
        """Computes the rate of epoch ``last_epoch``."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Moves on to the next epoch, or to the given one."""
        note_effect("it stepped a learning rate scheduler")
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # A schedule whose get_lr builds on last_lr needs another formula after a jump.
        closed_form = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self._set_rate(self.get_lr() if closed_form is None else closed_form())

    def _set_rate(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            name = type(self).__name__
            print(f"Epoch {self.last_epoch}: {name} set learning rate to {self.last_lr}.")

    def state_keys(self) -> None:
        """Sets ``keys`` to the attributes that a checkpoint holds. A subclass may list more."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """What is needed to resume the schedule."""
        self.state_keys()
        state = {key: vars(self)[key] for key in self.keys if key in vars(self)}
        return {key: float(x) if isinstance(x, Tensor) else x for key, x in state.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resumes from the result of ``state_dict``."""
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise RuntimeError(f"{type(self).__name__}: the state lacks {missing}")
        vars(self).update({key: state_dict[key] for key in self.keys})

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """An older name of ``set_state_dict``."""
        self.set_state_dict(state_dict)

    def _require(self, holds: object, error: type[Exception], demand: str, got: object) -> None:
        if not holds:
            raise error(f"{type(self).__name__}: {demand}, got {quote(got)}")

    def _require_count(
        self,
        name: str,
        value: int,
        error: type[Exception],
        too_low: type[Exception] = AssertionError,
    ) -> None:
        """``error`` is for a value that is no integer."""
        self._require(isinstance(value, numbers.Integral), error, f"{name} must be an int", value)
        self._require(value > 0, too_low, f"{name} must be positive", value)

    def _require_rate(self, name: str, value: float) -> None:
        self._require(isinstance(value, numbers.Real), TypeError, f"{name} must be a number", value)
        self._require(value >= 0, ValueError, f"{name} must not be negative", value)


def _half_cosine(share: float) -> float:
    """Falls from 1 to 0 as ``share`` goes from 0 to 1."""
    return (1 + math.cos(math.pi * share)) / 2


class NoamDecay(LRScheduler):
    """Rises for ``warmup_steps``, then falls as ``learning_rate / sqrt(d_model * epoch)``."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(d_model > 0, ValueError, "d_model must be positive", d_model)
        self._require(warmup_steps > 0, ValueError, "warmup_steps must be positive", warmup_steps)
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch = self.last_epoch
        shape = epoch * self.warmup_steps**-1.5 if epoch < self.warmup_steps else epoch**-0.5
        return float(self.base_lr * self.d_model**-0.5 * shape)


class PiecewiseDecay(LRScheduler):
    """``values[i]`` before epoch ``boundaries[i]``, and the last value after them all."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(len(boundaries), ValueError, "boundaries must not be empty", boundaries)
        self._require(
            len(values) > len(boundaries),
            ValueError,
            "there must be more values than boundaries",
            values,
        )
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        pieces = zip(self.boundaries, self.values, strict=False)
        return next((value for end, value in pieces if self.last_epoch < end), self.values[-1])


class NaturalExpDecay(LRScheduler):
    """``learning_rate * exp(-gamma * epoch)``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._require(gamma > 0, AssertionError, "gamma must be positive", gamma)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(LRScheduler):
    """``learning_rate / (1 + gamma * epoch)``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class PolynomialDecay(LRScheduler):
    """Falls to ``end_lr`` over ``decay_steps``, as a ``power`` of the share of them that is left.

    Then it stays there, or with ``cycle`` the span grows by another ``decay_steps``.
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_count("decay_steps", decay_steps, AssertionError)
        self._require(power > 0, AssertionError, "power must be positive", power)
        self.decay_steps, self.end_lr, self.power, self.cycle = decay_steps, end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        span = self.decay_steps
        if self.cycle:
            span *= max(1, math.ceil(self.last_epoch / span))
        left = 1 - min(self.last_epoch, span) / span
        return float((self.base_lr - self.end_lr) * left**self.power + self.end_lr)


class LinearWarmup(LRScheduler):
    """Rises from ``start_lr`` towards ``end_lr`` for ``warmup_steps``.

    Then it is ``learning_rate``: a number, or a schedule whose epochs count from there.
    """

    _INNER_KEY = "LinearWarmup_LR"

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(
            isinstance(learning_rate, numbers.Real | LRScheduler),
            TypeError,
            "learning_rate must be a number or an LRScheduler",
            learning_rate,
        )
        self._require_count("warmup_steps", warmup_steps, AssertionError)
        self._require(end_lr > start_lr, AssertionError, "end_lr must exceed start_lr", end_lr)
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.start_lr, self.end_lr = start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            rise = (self.end_lr - self.start_lr) * self.last_epoch / self.warmup_steps
            return self.start_lr + rise
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state[self._INNER_KEY] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self.learning_rate, LRScheduler):
            if self._INNER_KEY not in state_dict:
                raise RuntimeError(f"LinearWarmup: the state lacks '{self._INNER_KEY}'")
            self.learning_rate.set_state_dict(state_dict[self._INNER_KEY])
        super().set_state_dict(state_dict)


class ExponentialDecay(LRScheduler):
    """``learning_rate * gamma ** epoch``."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._require(0 < gamma < 1, AssertionError, "gamma must be between 0 and 1", gamma)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class MultiStepDecay(LRScheduler):
    """Multiplies the rate by ``gamma`` at each epoch of ``milestones``."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(
            isinstance(milestones, Sequence), TypeError, "milestones must be a list", milestones
        )
        rises = all(a < b for a, b in itertools.pairwise(milestones))
        self._require(rises, ValueError, "milestones must increase", milestones)
        self._require(gamma < 1, ValueError, "gamma must be below 1", gamma)
        self.milestones, self.gamma = milestones, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** sum(self.last_epoch >= at for at in self.milestones)


class StepDecay(LRScheduler):
    """Multiplies the rate by ``gamma`` every ``step_size`` epochs."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_count("step_size", step_size, TypeError)
        self._require(gamma < 1, ValueError, "gamma must be below 1", gamma)
        self.step_size, self.gamma = step_size, gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class LambdaDecay(LRScheduler):
    """``learning_rate * lr_lambda(epoch)``."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(callable(lr_lambda), TypeError, "lr_lambda must be a function", lr_lambda)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(LRScheduler):
    """Multiplies the rate by ``lr_lambda(epoch)`` at each epoch after the first."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(callable(lr_lambda), TypeError, "lr_lambda must be a function", lr_lambda)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return math.prod(map(self.lr_lambda, range(1, self.last_epoch + 1)), start=self.base_lr)


class CosineAnnealingDecay(LRScheduler):
    """Follows a cosine down to ``eta_min`` over ``T_max`` epochs, and then up again."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_count("T_max", T_max, TypeError)
        self.T_max, self.eta_min = T_max, float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def _height(self, epoch: int) -> float:
        return _half_cosine(epoch / self.T_max)

    def get_lr(self) -> float:
        # Each rate follows from the last, so a run that resumes with another T_max does not jump.
        epoch, span = self.last_epoch, self.base_lr - self.eta_min
        if epoch == 0:
            return self.base_lr
        if (epoch - 1) % (2 * self.T_max) == self.T_max:
            return self.last_lr + span * self._height(epoch)
        ratio = self._height(epoch) / self._height(epoch - 1)
        return self.eta_min + (self.last_lr - self.eta_min) * ratio

    def _get_closed_form_lr(self) -> float:
        return self.eta_min + (self.base_lr - self.eta_min) * self._height(self.last_epoch)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Follows a cosine down to ``eta_min`` over ``T_0`` epochs, and then starts from the top.

    Each run is ``T_mult`` times as long as the last. ``step`` also takes fractions of epochs.
    """

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_count("T_0", T_0, ValueError, ValueError)
        self._require_count("T_mult", T_mult, ValueError, ValueError)
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self._fraction = 0.0  # Of an epoch, beyond last_epoch.
        super().__init__(learning_rate, last_epoch, verbose)

    def _position(self) -> tuple[float, int]:
        # Found from the epoch, which is all that a checkpoint holds.
        passed, length = self.last_epoch + self._fraction, self.T_0
        if self.T_mult == 1:
            return passed % length, length
        while passed >= length:
            passed, length = passed - length, length * self.T_mult
        return passed, length

    @property
    def T_cur(self) -> float:
        """The epochs since the last restart."""
        return self._position()[0]

    @property
    def T_i(self) -> int:
        """The length of the current run."""
        return self._position()[1]

    def get_lr(self) -> float:
        return self.eta_min + (self.base_lr - self.eta_min) * _half_cosine(self.T_cur / self.T_i)

    def step(self, epoch: float | None = None) -> None:
        if epoch is not None:
            self._require(epoch >= 0, ValueError, "the epoch must not be negative", epoch)
            self._fraction = epoch % 1
        super().step(None if epoch is None else math.floor(epoch))


class LinearLR(LRScheduler):
    """Multiplies the rate by a factor that goes from one value to another in ``total_steps``."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(total_steps > 0, ValueError, "total_steps must be positive", total_steps)
        self._require(
            0 < start_factor <= 1, ValueError, "start_factor must be in (0, 1]", start_factor
        )
        self._require(0 <= end_factor <= 1, ValueError, "end_factor must be in [0, 1]", end_factor)
        self.total_steps, self.start_factor, self.end_factor = total_steps, start_factor, end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        share = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * (self.start_factor + (self.end_factor - self.start_factor) * share)


class CyclicLR(LRScheduler):
    """Rises in a line to ``max_learning_rate`` and falls back, again and again.

    The mode "triangular2" halves the height with each cycle, and "exp_range" multiplies it by
    ``exp_gamma`` with each step. ``scale_fn`` replaces the mode. It gives the height's factor from
    the number of the cycle, counted from 1, or if ``scale_mode`` is "iterations" of the step.
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: Literal["triangular", "triangular2", "exp_range"] = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: Literal["cycle", "iterations"] = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        step_size_down = step_size_up if step_size_down is None else step_size_down
        self._require_rate("max_learning_rate", max_learning_rate)
        self._require_rate("exp_gamma", exp_gamma)
        self._require_count("step_size_up", step_size_up, TypeError, ValueError)
        self._require_count("step_size_down", step_size_down, TypeError, ValueError)
        self._require(
            scale_fn is not None or mode in ("triangular", "triangular2", "exp_range"),
            ValueError,
            "mode must be triangular, triangular2 or exp_range",
            mode,
        )
        self._require(
            scale_mode in ("cycle", "iterations"),
            ValueError,
            "scale_mode must be cycle or iterations",
            scale_mode,
        )
        self.max_lr, self.mode, self.gamma = float(max_learning_rate), mode, exp_gamma
        self.step_size_up, self.step_size_down = step_size_up, step_size_down
        self.scale_fn, self.scale_mode = scale_fn, scale_mode
        super().__init__(base_learning_rate, last_epoch, verbose)

    def _scale(self, finished_cycles: int) -> float:
        if self.scale_fn is not None:
            by_cycle = self.scale_mode == "cycle"
            return self.scale_fn(finished_cycles + 1 if by_cycle else self.last_epoch)
        if self.mode == "exp_range":
            return self.gamma**self.last_epoch
        return 0.5**finished_cycles if self.mode == "triangular2" else 1.0

    def get_lr(self) -> float:
        up, down = self.step_size_up, self.step_size_down
        cycles, passed = divmod(self.last_epoch, up + down)
        height = min(passed / up, (up + down - passed) / down)
        return self.base_lr + (self.max_lr - self.base_lr) * height * self._scale(cycles)


class OneCycleLR(LRScheduler):
    """Rises from ``max_learning_rate / divide_factor``, then falls to ``end_learning_rate``.

    The rise takes the share ``phase_pct`` of ``total_steps``. With ``three_phase``, the rate first
    returns to its start in as many steps. Going past ``total_steps`` is an error.
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_rate("max_learning_rate", max_learning_rate)
        self._require_rate("end_learning_rate", end_learning_rate)
        self._require_rate("divide_factor", divide_factor)
        self._require(divide_factor, ValueError, "divide_factor must be positive", divide_factor)
        self._require_count("total_steps", total_steps, TypeError, ValueError)
        self._require(
            0 <= phase_pct < 0.5 if three_phase else 0 <= phase_pct <= 1,
            ValueError,
            "phase_pct must be in [0, 1], and with three_phase below 0.5",
            phase_pct,
        )
        self._require(
            anneal_strategy in ("cos", "linear"),
            ValueError,
            "anneal_strategy must be cos or linear",
            anneal_strategy,
        )
        self.total_steps, self.anneal_strategy = total_steps, anneal_strategy
        first, peak = max_learning_rate / divide_factor, phase_pct * total_steps - 1
        # The steps at which the phases begin and end, with the rates there.
        self._corners = [
            (0.0, first),
            (peak, max_learning_rate),
            *([(2 * peak, first)] if three_phase else []),
            (total_steps - 1, end_learning_rate),
        ]
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        step, total = self.last_epoch, self.total_steps
        self._require(step <= total, ValueError, f"there are only {total} steps", step)
        phases = list(itertools.pairwise(self._corners))
        (begin, first), (end, last) = next((p for p in phases if step <= p[1][0]), phases[-1])
        share = (step - begin) / (end - begin) if end > begin else 1
        left = _half_cosine(share) if self.anneal_strategy == "cos" else 1 - share
        return last + (first - last) * left


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by ``factor`` once a metric has stalled for over ``patience`` epochs.

    An improvement must exceed ``threshold``, as a share of the best value or as an amount. After a
    cut, ``cooldown`` epochs are not looked at. A cut of at most ``epsilon`` is not made.
    """

    def __init__(
        self,
        learning_rate: float,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        self._require(self.mode in ("min", "max"), ValueError, "mode must be min or max", mode)
        self._require(
            self.threshold_mode in ("rel", "abs"),
            ValueError,
            "threshold_mode must be rel or abs",
            threshold_mode,
        )
        self._require(factor < 1, ValueError, "factor must be below 1", factor)
        self._require(
            isinstance(learning_rate, numbers.Real),
            TypeError,
            "learning_rate must be a number",
            learning_rate,
        )
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon = cooldown, min_lr, epsilon
        self.best: float | None = None
        self.cooldown_counter = self.num_bad_epochs = 0
        # The base's constructor would take a step, which here needs a metric.
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch, self.verbose = 0, verbose

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def _is_better(self, current: float, best: float) -> bool:
        margin = self.threshold * (best if self.threshold_mode == "rel" else 1)
        return current < best - margin if self.mode == "min" else current > best + margin

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Ends an epoch. ``metrics`` is a number, or a tensor or an array that holds one."""
        is_numeric = isinstance(metrics, numbers.Real) or hasattr(metrics, "item")
        self._require(is_numeric, TypeError, "metrics must be a number or a tensor", metrics)
        size = getattr(metrics, "size", 1)
        self._require(size == 1, AssertionError, "the size of metrics must be 1", size)
        value = float(metrics.item() if hasattr(metrics, "item") else metrics)
        note_effect("it stepped a learning rate scheduler")
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
        elif self.best is None or self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        elif self.num_bad_epochs < self.patience:
            self.num_bad_epochs += 1
        else:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lower > self.epsilon:
                self._set_rate(lower)
