"""Optimizers that run in C++, and the translation of their state to and from Paddle's keys."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from oarlock._C import Tensor, advance_program_epoch
from oarlock._conversion import to_tensor
from oarlock.nn._clip import ClipGradByGlobalNorm
from oarlock.optimizer._base import SCHEDULER_KEY, Group, Optimizer

_MASTERS_KEY = "master_weights"
_MASTER_SLOT = "master"  # The C++ optimizers' name for it.


class _Thread(threading.local):
    collectors: tuple[list[NativeOptimizer], ...] = ()


_thread = _Thread()


@contextlib.contextmanager
def stepped_optimizers() -> Iterator[list[NativeOptimizer]]:
    """Collects the optimizers that step inside: a replay of that code needs their options."""
    outer = _thread.collectors
    _thread.collectors = (*outer, [])
    try:
        yield _thread.collectors[-1]
    finally:
        _thread.collectors = outer


class NativeOptimizer(Optimizer):
    """Holds one C++ optimizer per parameter group, and hands it the options at each step."""

    _engine_type: ClassVar[type]
    _multi_precision = False
    _fixed: list[Any] | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._engines: list[Any] = []

    def _slots(self) -> tuple[str, ...]:
        """The names of the tensors that are kept for each parameter."""
        return ()

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        """The options that follow the common five, in the order of the binding."""
        return ()

    def _weight_decay_of(self, group: Group) -> float:
        decay = self.regularization
        return 0.0 if decay is None or decay._order == 1 else decay._coeff

    def _parameter_rules(self, group: Group) -> tuple[Any, ...]:
        """Each parameter's factor on the learning rate, and whether it decays, if they differ."""
        return ()

    def _options(self, group: Group) -> tuple[Any, ...]:
        clip = group.get("grad_clip", self._grad_clip)
        decay = self.regularization
        return (
            decay._coeff if decay is not None and decay._order == 1 else None,
            self._current_rate() if type(self).get_lr is Optimizer.get_lr else self.get_lr(),
            self._weight_decay_of(group),
            clip.clip_norm if isinstance(clip, ClipGradByGlobalNorm) else None,
            bool(self._multi_precision),
            *self._own_options(group),
        )

    def _check_options(self) -> None:
        """Lets C++ refuse bad options now, instead of at the first step."""
        for group in self._groups():
            self._engine_type().load([], self._options(group), {})

    def _groups_and_engines(self) -> zip[tuple[Group, Any]]:
        groups = self._groups()
        while len(self._engines) < len(groups):
            self._engines.append(self._engine_type())
        return zip(groups, self._engines, strict=False)

    def _configure(self) -> None:
        """Hands a skipped step its numbers. Any other change makes its Python run again."""
        fixed: list[Any] = []
        for group, engine in self._groups_and_engines():
            parameters, options = group["params"], self._options(group)
            engine.prepare(parameters, options, *self._parameter_rules(group))
            fixed += [option for option in options if type(option) is bool]
            if (clip := group.get("grad_clip", self._grad_clip)) is not None:
                fixed += clip, *vars(clip).values()
        if self._fixed is not None and fixed != self._fixed:
            advance_program_epoch()
        self._fixed = fixed

    def step(self) -> None:
        """Updates each parameter that has a gradient."""
        for stepped in _thread.collectors:
            stepped.append(self)
        for group, engine in self._groups_and_engines():
            parameters = group["params"]
            clip_each = getattr(group.get("grad_clip", self._grad_clip), "_clip_one", None)
            engine.step(parameters, self._options(group), clip_each, *self._parameter_rules(group))

    def _stem(self, parameter: Tensor, slot: str, mastered: bool) -> str:
        """A key of the state, up to the counter that ends it."""
        parts = (parameter.name, "fp32_master_0" if mastered else None, self._name, slot)
        return "_".join(filter(None, parts))

    def state_dict(self) -> dict[str, Any]:
        """The live state, under keys such as ``linear_0.w_0_moment1_0``.

        A parameter has none before its first update.
        """
        states = [
            (parameter, position, state)
            for group, engine in self._groups_and_engines()
            for state in [engine.state()]
            for position, parameter in enumerate(group["params"])
        ]
        result: dict[str, Any] = {}
        for slot in self._slots():
            for parameter, position, state in states:
                if (value := state.get(f"{position}.{slot}")) is None:
                    continue
                key = self._stem(parameter, slot, f"{position}.{_MASTER_SLOT}" in state) + "_0"
                if key in result:
                    raise ValueError(f"state_dict: two parameters are named '{parameter.name}'")
                value.name = key
                result[key] = value
        masters = {p.name: state.get(f"{at}.{_MASTER_SLOT}") for p, at, state in states}
        if masters := {name: value for name, value in masters.items() if value is not None}:
            result[_MASTERS_KEY] = masters
        return result | super().state_dict()

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resumes from a copy of ``state_dict``. Parameters are matched by their names."""
        # The counters in the keys only tell how many optimizers the saving process had made.
        unused = {
            re.sub(r"(?<=_fp32_master_)\d+", "0", key).rpartition("_")[0]: value
            for key, value in state_dict.items()
            if key not in (SCHEDULER_KEY, _MASTERS_KEY) and not isinstance(value, Mapping)
        }
        masters = dict(state_dict.get(_MASTERS_KEY, {}))
        engines = []
        stateless = []
        for group in self._groups():
            state = {}
            for position, parameter in enumerate(group["params"]):
                own = self._take_slots(parameter, unused)
                if not own and not parameter.stop_gradient:
                    stateless.append(parameter.name)
                if parameter.name in masters:
                    own[_MASTER_SLOT] = masters.pop(parameter.name)
                for slot, value in own.items():
                    tensor = value if isinstance(value, Tensor) else to_tensor(value)
                    state[f"{position}.{slot}"] = tensor
            engines.append(self._engine_type())
            engines[-1].load(group["params"], self._options(group), state)
        if unused and stateless and self._slots():
            raise AssertionError(
                f"set_state_dict: found no state for '{stateless[0]}', and no parameter for "
                f"'{next(iter(unused))}'; the names depend on the order in which layers are made"
            )
        super().set_state_dict(state_dict)
        self._engines = engines

    def _take_slots(self, parameter: Tensor, unused: dict[str, Any]) -> dict[str, Any]:
        """Moves all the slots of one parameter out of ``unused``, or none."""
        for mastered in (True, False):
            stems = {slot: self._stem(parameter, slot, mastered) for slot in self._slots()}
            missing = [stem for stem in stems.values() if stem not in unused]
            if not missing:
                return {slot: unused.pop(stem) for slot, stem in stems.items()}
            if len(missing) < len(stems):
                raise AssertionError(f"set_state_dict: the state lacks '{missing[0]}_0'")
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engines": [engine.state() for engine in self._engines]}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _engines=[])
        pairs = zip(self._groups_and_engines(), attributes["_engines"], strict=False)
        for (group, engine), state in pairs:
            engine.load(group["params"], self._options(group), state)
