"""Loss scaling."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock.amp._support import takes_effect, warn_of_no_effect
from oarlock.optimizer import Optimizer

# The keys of a state dict, in the order of the binding.
_OPTIONS = {
    "incr_ratio": float,
    "decr_ratio": float,
    "incr_every_n_steps": operator.index,
    "decr_every_n_nan_or_inf": operator.index,
    "use_dynamic_loss_scaling": bool,
}


def _parameters_of(optimizer: Any) -> list[Tensor]:
    """As in Paddle, any object that lists parameters as an optimizer does is accepted."""
    if isinstance(optimizer, Optimizer) and hasattr(optimizer, "_param_groups"):
        return optimizer._parameters_in_order()
    listed = getattr(optimizer, "_param_groups", None) or getattr(
        optimizer, "_parameter_list", None
    )
    if listed is None:
        raise TypeError(f"GradScaler: expected an optimizer, got {type(optimizer).__name__}")
    return [p for item in listed for p in (item["params"] if isinstance(item, dict) else [item])]


def _option(key: str) -> Any:
    """Paddle's attribute for an option."""
    return property(lambda self: self._options[key], lambda self, x: self._change(**{key: x}))


def _count(position: int) -> Any:
    """Paddle's attribute for a count in the engine's state."""

    def write(self: GradScaler, value: int) -> None:
        state: list[Any] = list(self._engine.state())
        state[position] = value
        self._engine.set_state(*state)

    return property(lambda self: self._engine.state()[position], write)


class GradScaler:
    """Scales a loss up so that its gradients survive in float16, and skips steps that overflow.

    The scale grows by ``incr_ratio`` after ``incr_every_n_steps`` steps in a row without an Inf or
    NaN, and shrinks by ``decr_ratio`` after ``decr_every_n_nan_or_inf`` in a row with one. A scaler
    that is not enabled leaves the loss alone and takes every step.
    """

    _incr_ratio = _option("incr_ratio")
    _decr_ratio = _option("decr_ratio")
    _incr_every_n_steps = _option("incr_every_n_steps")
    _decr_every_n_nan_or_inf = _option("decr_every_n_nan_or_inf")
    _use_dynamic_loss_scaling = _option("use_dynamic_loss_scaling")
    _incr_count = _count(1)
    _decr_count = _count(2)
    _skipped = False

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 65536.0,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        if enable and not takes_effect():
            warn_of_no_effect("GradScaler", stacklevel=2)
            enable = False
        self._enable = bool(enable)
        self._engine = _C.GradScaler()
        self._init_loss_scaling = 1.0
        self._options: dict[str, Any] = {
            "incr_ratio": incr_ratio,
            "decr_ratio": decr_ratio,
            "incr_every_n_steps": incr_every_n_steps,
            "decr_every_n_nan_or_inf": decr_every_n_nan_or_inf,
            "use_dynamic_loss_scaling": self._enable and bool(use_dynamic_loss_scaling),
        }
        if enable:
            self._change()
            GradScaler.set_init_loss_scaling(self, init_loss_scaling)

    def _change(self, **changes: Any) -> None:
        options = self._options | changes
        values: list[Any] = [convert(options[key]) for key, convert in _OPTIONS.items()]
        try:
            self._engine.set_options(*values)
        except ValueError as error:
            raise AssertionError(str(error)) from None  # The exception that Paddle raises.
        self._options = options

    @property
    def _scale(self) -> Tensor | None:
        """The live scale."""
        return self._engine.live_scale() if self._enable else None

    @_scale.setter
    def _scale(self, value: Tensor | float) -> None:
        self._engine.set_state(float(value), *self._engine.state()[1:])

    @property
    def _found_inf(self) -> bool:
        """Whether the latest step was skipped. It cannot be set."""
        return self._skipped

    _cache_founf_inf = _found_inf  # Paddle's spelling.

    def scale(self, var: Tensor) -> Tensor:
        """The loss times the scale, in at least float32."""
        if not self._enable:
            return var
        if not isinstance(var, Tensor):
            raise TypeError(f"GradScaler: the loss must be a tensor, got {type(var).__name__}")
        return self._engine.scale(var)

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divides the gradients by the scale, in place. Needed only to use them before ``step``."""
        self._unscale(optimizer)

    def _unscale(self, optimizer: Optimizer) -> None:
        if self._enable:
            self._engine.unscale(optimizer, _parameters_of(optimizer))

    def _allows_step(self, optimizer: Optimizer) -> bool:
        if not self._enable:
            return True
        if not self._engine.has_unscaled(optimizer):
            self._unscale(optimizer)
        if not self._engine.has_unscaled(optimizer):
            raise NotImplementedError(f"{type(self).__name__}._unscale must call GradScaler's")
        self._skipped = not self._engine.allow_step(optimizer, [])
        return not self._skipped

    def step(self, optimizer: Optimizer) -> None:
        """Unscales the gradients, and steps unless one of them holds an Inf or NaN."""
        if self._allows_step(optimizer):
            optimizer.step()

    def update(self) -> None:
        """Adjusts the scale. Call it after all optimizers have had their ``step``."""
        if not self._enable:
            return
        try:
            if self._options["use_dynamic_loss_scaling"]:
                self._update()
        finally:
            self._engine.end_step()

    def _update(self) -> None:
        if self._enable:
            self._engine.update()

    def minimize(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """As ``step`` and ``update``, but through ``optimizer.minimize(*args, **kwargs)``.

        Returns what that does, or two Nones for a step that is skipped.
        """
        try:
            is_allowed = self._allows_step(optimizer)
            return optimizer.minimize(*args, **kwargs) if is_allowed else (None, None)
        finally:
            GradScaler.update(self)

    def is_enable(self) -> bool:
        """Whether this scaler does anything."""
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        """Whether ``update`` changes the scale."""
        return bool(self._options["use_dynamic_loss_scaling"])

    def get_init_loss_scaling(self) -> float:
        """The scale that was last set. The current one is in ``state_dict``."""
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Sets the scale, from now on."""
        self._scale = new_init_loss_scaling
        self._init_loss_scaling = new_init_loss_scaling

    def get_incr_ratio(self) -> float:
        """The factor by which the scale grows."""
        return float(self._options["incr_ratio"])

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        """Sets the factor by which the scale grows, which must be above 1."""
        self._change(incr_ratio=new_incr_ratio)

    def get_decr_ratio(self) -> float:
        """The factor by which the scale shrinks."""
        return float(self._options["decr_ratio"])

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        """Sets the factor by which the scale shrinks, which must lie between 0 and 1."""
        self._change(decr_ratio=new_decr_ratio)

    def get_incr_every_n_steps(self) -> int:
        """How many good steps in a row make the scale grow."""
        return int(self._options["incr_every_n_steps"])

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        """Sets how many good steps in a row make the scale grow."""
        self._change(incr_every_n_steps=new_incr_every_n_steps)

    def get_decr_every_n_nan_or_inf(self) -> int:
        """How many skipped steps in a row make the scale shrink."""
        return int(self._options["decr_every_n_nan_or_inf"])

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        """Sets how many skipped steps in a row make the scale shrink."""
        self._change(decr_every_n_nan_or_inf=new_decr_every_n_nan_or_inf)

    def state_dict(self) -> dict[str, Any]:
        """The scale, the options and the counts of steps. It is empty unless enabled."""
        if not self._enable:
            return {}
        scale, incr_count, decr_count = self._engine.state()
        counts = {"incr_count": incr_count, "decr_count": decr_count}
        return {"scale": np.array([scale], "float32"), **self._options, **counts}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resumes from the result of ``state_dict``. If that does not fit, nothing changes."""
        if not self._enable:
            return
        if not state_dict:
            raise RuntimeError("GradScaler: the state is empty, as that of a disabled scaler is")
        scale = float(np.asarray(state_dict["scale"]).item())
        state = scale, int(state_dict["incr_count"]), int(state_dict["decr_count"])
        _C.GradScaler().set_state(*state)  # Checks the state before any option changes.
        self._change(**{key: state_dict[key] for key in _OPTIONS})
        self._engine.set_state(*state)
        self._init_loss_scaling = scale

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engine": self._engine.state()}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _engine=_C.GradScaler())
        self._engine.set_state(*attributes["_engine"])
        if self._enable:
            self._change()
