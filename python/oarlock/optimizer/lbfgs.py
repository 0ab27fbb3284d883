"""L-BFGS, which treats all parameters as one vector."""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from oarlock import _C
from oarlock._C import Tensor, is_shard
from oarlock._overrides import refuse_overrides
from oarlock.base._cast_policy import casting
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer.optimizer import Optimizer, ParametersLike
from oarlock.regularizer import WeightDecayRegularizer
from oarlock.tensor.creation import to_tensor

_HISTORY = ("old_sk", "old_yk", "ro")
_TENSORS = ("d", "prev_flat_grad", "H_diag")
_NEVER_CALLED = (
    "_numel",
    "_gather_flat_grad",
    "_add_grad",
    "_clone_param",
    "_set_param",
    "_directional_evaluate",
)


def _limit(count: float) -> int:
    """Programs also give floats, such as 1e4 or infinity."""
    return math.ceil(min(count, sys.maxsize))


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
        self.stop_reason = None
        parameters = self._params
        engine = _C.LBFGS(parameters)
        engine.load_state(self.state, self._weights)
        from oarlock.distributed import parallel

        group = parallel.group_that_averages(parameters)
        losses: list[Tensor] = []

        # The closure may read the state, and change the options.
        def evaluate() -> Tensor:
            self._take_state(engine)
            loss = closure()
            if loss is None:
                raise TypeError("LBFGS: the closure must return the loss")
            self._give_options(engine)
            if group is not None:  # Ranks average the loss too, so their line searches agree.
                from oarlock.distributed import ReduceOp, all_reduce

                with casting(None):
                    all_reduce(loss := to_tensor(loss), ReduceOp.AVG, group)
            if not losses:
                losses.append(loss)
            return loss if isinstance(loss, Tensor) else to_tensor(float(loss), "float64")

        before = self.state.copy(), self._weights
        try:
            self.stop_reason = engine.step(evaluate)
        except MemoryError:
            self.state, self._weights = before
            raise
        except BaseException:
            self._take_state(engine)
            raise
        self._take_state(engine)
        return losses[0]

    def _give_options(self, engine: _C.LBFGS) -> None:
        engine.set_options(
            self._current_rate(),
            _limit(self.max_iter),
            _limit(self.max_eval),
            float(self.tolerance_grad),
            float(self.tolerance_change),
            _limit(self.history_size),
            self.line_search_fn is not None,
        )

    def _take_state(self, engine: _C.LBFGS) -> None:
        fields, self._weights = engine.state()
        self.state.update(fields)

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
            if missing := [key for key in (*_HISTORY, *_TENSORS, "alpha") if key not in state]:
                raise AssertionError(f"set_state_dict: the state lacks {missing}")
            state |= {key: [to_tensor(x) for x in state[key]] for key in _HISTORY}
            state |= {key: to_tensor(state[key]) for key in _TENSORS}
            state |= {key: float(state[key]) for key in ("alpha", "prev_loss") if key in state}
            state |= {key: int(state[key]) for key in ("n_iter", "func_evals") if key in state}
            engine = _C.LBFGS(self._params)  # Checks the sizes, and converts the dtypes.
            engine.load_state(state, weights)
            state |= engine.state()[0]
        super().set_state_dict(state_dict)
        self.state, self._weights = defaultdict(dict, state), weights
