"""L-BFGS, which treats all parameters as one vector."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from oarlock import _C
from oarlock._C import Tensor, current_cast_policy, is_shard, lbfgs_direction, note_effect
from oarlock._dtypes import bfloat16, float16, float32, float64
from oarlock._overrides import refuse_overrides
from oarlock.autograd import enable_grad, no_grad
from oarlock.base._cast_policy import casting
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._line_search import Point, strong_wolfe
from oarlock.optimizer.optimizer import Optimizer, ParametersLike
from oarlock.regularizer import WeightDecayRegularizer
from oarlock.tensor.creation import to_tensor

# A step along which the gradient changed less than this says nothing reliable about curvature.
_LEAST_CURVATURE = 1e-10
_FINEST = 1e-9  # The line search does not tell apart points that are closer in every element.
_HISTORY = ("old_sk", "old_yk", "ro")
_VECTORS = ("d", "prev_flat_grad")
_NEVER_CALLED = (
    "_numel",
    "_gather_flat_grad",
    "_add_grad",
    "_clone_param",
    "_set_param",
    "_directional_evaluate",
)


class _Objective:
    """The closure as a function of one flat vector."""

    def __init__(self, parameters: list[Tensor], closure: Callable[[], Tensor]) -> None:
        self._parameters, self._closure = parameters, closure
        self._dtype = _working_dtype(parameters)
        self.position = self._flat(parameters)
        self._buffer = self.position.clone()
        self._pieces = []
        start = 0
        for parameter in parameters:
            piece = self._buffer[start : start + parameter.size].reshape(parameter.shape)
            start += parameter.size
            if not parameter.stop_gradient:
                self._pieces.append((parameter, piece))
        self.evaluations = 0
        from oarlock.distributed.parallel import group_that_averages

        self._group = group_that_averages(parameters)

    def _flat(self, tensors: list[Tensor]) -> Tensor:
        dtype = self._dtype
        return _C.concat([(x if x.dtype == dtype else x.astype(dtype)).flatten() for x in tensors])

    def place(self, position: Tensor) -> None:
        self._buffer.copy_(position)
        for parameter, piece in self._pieces:
            dtype = parameter.dtype
            parameter.copy_(piece if dtype == self._dtype else piece.astype(dtype))

    def evaluate(self) -> tuple[Tensor, Tensor]:
        """The loss and its gradient, where the parameters now are."""
        with enable_grad():
            loss = self._closure()
        if loss is None:
            raise TypeError("LBFGS: the closure must return the loss")
        if self._group is not None:  # Ranks average the loss too, so their line searches agree.
            from oarlock.distributed import ReduceOp, all_reduce

            loss = to_tensor(loss).detach().clone()
            all_reduce(loss, ReduceOp.AVG, self._group)
        self.evaluations += 1
        gradients = []
        for parameter in self._parameters:
            gradient = None if parameter.stop_gradient else parameter.grad
            if gradient is None:
                gradient = _C.zeros_like(parameter)
            gradients.append(gradient.to_dense() if gradient.is_selected_rows() else gradient)
        return loss, self._flat(gradients)

    def along(self, direction: Tensor, length: float) -> Point:
        self.place(self.position + direction * length)
        loss, gradient = self.evaluate()
        return Point(length, float(loss), float((gradient * direction).sum()), gradient)


def _working_dtype(parameters: list[Tensor]) -> Any:
    floats = (float16, bfloat16, float32, float64)
    if others := [p.dtype for p in parameters if p.dtype not in floats]:
        raise TypeError(f"LBFGS: only floating parameters can be updated, got {others[0]}")
    is_double = any(p.dtype == float64 for p in parameters)
    return float64 if is_double else float32


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max()) if vector.size else 0.0


class LBFGS(Optimizer):
    """A quasi-Newton method that learns curvature from its last ``history_size`` steps.

    ``line_search_fn="strong_wolfe"`` searches for each step's length, starting from
    ``learning_rate``. After ``step``, ``stop_reason`` says why it returned:

    - ``"max_iter"``, ``"max_eval"``: it used up its iterations, or its calls of the closure.
    - ``"tolerance_grad"``: no element of the gradient is larger than that.
    - ``"tolerance_change"``: the step, or the change of the loss, fell below that.
    - ``"line_search"``: no length lowered the loss, as at the limit of the dtype's precision.
    - ``"not_finite"``: the loss or the gradient is NaN or infinite.
    """

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        if history_size < 1:
            raise ValueError(f"LBFGS: history_size must be positive, got {history_size}")
        self.max_iter = max_iter
        self.max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        self.tolerance_grad = tolerance_grad
        self.tolerance_change = tolerance_change
        self.history_size = history_size
        self.line_search_fn = line_search_fn
        self.state: dict[str, Any] = defaultdict(dict)
        self.stop_reason: str | None = None
        self._weights: list[float] = []  # The two-loop recursion's alphas: Paddle's "al".
        self._check_options()

    @property
    def learning_rate(self) -> float:
        return Optimizer.get_lr(self)

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        self.set_lr(value)

    @property
    def _params(self) -> list[Tensor]:
        return list({id(p): p for group in self._groups() for p in group["params"]}.values())

    def _check_options(self) -> None:
        refuse_overrides(self, _NEVER_CALLED)
        if self.line_search_fn not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"LBFGS: line_search_fn must be None or 'strong_wolfe', got {self.line_search_fn!r}"
            )
        for group in self._groups():
            if any(map(is_shard, group["params"])):
                raise NotImplementedError("LBFGS: parameters cannot be split between ranks")
            decay = group.get("weight_decay", self.regularization)
            if getattr(decay, "_coeff", decay):
                raise NotImplementedError(
                    "LBFGS: weight_decay is not supported; add it to the loss"
                )
            if group.get("grad_clip", self._grad_clip) is not None:
                raise NotImplementedError("LBFGS: grad_clip is not supported")
            if group.get("learning_rate", 1) != 1:
                raise NotImplementedError("LBFGS: a group's own learning_rate is not supported")

    def step(self, closure: Callable[[], Tensor]) -> Tensor:  # type: ignore[override]
        """Takes up to ``max_iter`` steps, and returns the loss from before them.

        ``closure`` clears the gradients, computes the loss, calls its ``backward`` and returns it.
        If memory runs out, the parameters and the state are as they were before the call.
        """
        self._check_options()
        note_effect("it stepped LBFGS")
        self.stop_reason = None
        # Only the closure runs under the caller's auto_cast.
        closure = casting(current_cast_policy())(closure)
        with no_grad(), casting(None):
            objective = _Objective(self._params, closure)
            start, state, weights = objective.position, self.state.copy(), self._weights
            try:
                return self._take_steps(objective)
            except MemoryError:
                self.state, self._weights = state, weights
                objective.place(start)
                raise
            except BaseException:
                objective.place(objective.position)  # Undoes the line search's last trial.
                raise

    def _take_steps(self, objective: _Objective) -> Tensor:
        self.state.setdefault("func_evals", 0)
        self.state.setdefault("n_iter", 0)
        try:
            loss, gradient = objective.evaluate()
            self.stop_reason = self._descend(objective, float(loss), gradient)
        finally:
            self.state["func_evals"] += objective.evaluations
        return loss

    def _descend(self, objective: _Objective, loss: float, gradient: Tensor) -> str:
        state = self.state
        if math.isfinite(loss) and _largest(gradient) <= self.tolerance_grad:
            return "tolerance_grad"
        for iteration in range(1, self.max_iter + 1):
            self._remember(gradient)
            direction, slope, self._weights = lbfgs_direction(
                gradient, state["old_sk"], state["old_yk"], state["ro"], float(state["H_diag"])
            )
            length = self._current_rate()
            if state["n_iter"] == 0:
                length /= max(1.0, float(gradient.abs().sum()))
            state["n_iter"] += 1
            state.update(d=direction, alpha=0.0, prev_flat_grad=gradient, prev_loss=loss)
            if not (math.isfinite(loss) and math.isfinite(slope)):
                return "not_finite"
            if slope > -self.tolerance_change or slope == 0:
                return "tolerance_change"

            reach = _largest(direction)
            if self.line_search_fn is not None:
                evaluate = functools.partial(objective.along, direction)
                start = Point(0.0, loss, slope, gradient)
                length, loss, _, gradient = strong_wolfe(evaluate, start, length, _FINEST / reach)
            state["alpha"] = length
            objective.position = objective.position + direction * length
            objective.place(objective.position)
            if self.line_search_fn is None:
                if iteration == self.max_iter:
                    break
                value, gradient = objective.evaluate()
                loss = float(value)
            elif length == 0:
                return "line_search"

            if not math.isfinite(loss):
                return "not_finite"
            if _largest(gradient) <= self.tolerance_grad:
                return "tolerance_grad"
            change = abs(loss - state["prev_loss"])
            if reach * abs(length) <= self.tolerance_change or change < self.tolerance_change:
                return "tolerance_change"
            if iteration < self.max_iter and objective.evaluations >= self.max_eval:
                return "max_eval"
        return "max_iter"

    def _remember(self, gradient: Tensor) -> None:
        """Adds the last step, and the change of the gradient along it, to the history."""
        state = self.state
        if state["n_iter"] == 0:
            state.update({key: [] for key in _HISTORY}, H_diag=_C.ones([], gradient.dtype))
            return
        step, change = state["d"] * state["alpha"], gradient - state["prev_flat_grad"]
        curvature = (change * step).sum()
        if _LEAST_CURVATURE < float(curvature) < math.inf:
            for key, value in zip(_HISTORY, (step, change, 1 / curvature), strict=True):
                state[key] = [*state[key], value][-self.history_size :]
            state["H_diag"] = curvature / change.square().sum()

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
    ) -> NoReturn:
        """Refused: one loss is not enough, since each step evaluates it anew."""
        raise NotImplementedError("LBFGS: call step(closure) instead of minimize")

    def state_dict(self) -> dict[str, Any]:
        """The counters and the history, under the key ``state``."""
        state = dict(self.state)
        if state.get("n_iter", 0) > 1:
            weights = [_C.full([], x, state["d"].dtype) for x in self._weights]
            state["al"] = weights + [None] * (self.history_size - len(weights))
        return {"state": state} | super().state_dict()

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resumes from a copy of ``state_dict``."""
        if state_dict and "state" not in state_dict:
            raise AssertionError("set_state_dict: the state lacks 'state'")
        state = dict(state_dict.get("state", {}))
        weights = [float(x) for x in state.pop("al", ()) if x is not None]
        if state.get("n_iter"):
            needed = (*_HISTORY, *_VECTORS, "H_diag", "alpha")
            if missing := [key for key in needed if key not in state]:
                raise AssertionError(f"set_state_dict: the state lacks {missing}")
            copy = functools.partial(to_tensor, dtype=_working_dtype(self._params))
            state |= {key: [copy(x) for x in state[key]] for key in _HISTORY}
            state |= {key: copy(state[key]) for key in (*_VECTORS, "H_diag")}
            state["alpha"] = float(state["alpha"])
            size = sum(p.size for p in self._params)
            if state["d"].size != size:
                raise ValueError(
                    f"set_state_dict: the state is for {state['d'].size} numbers, "
                    f"but the parameters have {size}"
                )
        super().set_state_dict(state_dict)
        self.state, self._weights = defaultdict(dict, state), weights
