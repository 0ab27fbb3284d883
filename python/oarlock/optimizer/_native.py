"""Optimizers that run in C++, and the translation of their state to and from Paddle's keys.

Each parameter group has an *engine*, a C++ optimizer that holds the group's state and takes its
whole step. Once user code overrides a part of the step, or reads ``_accumulators`` or the like, the
state moves to Python for good. ``Optimizer`` then drives each step, and C++ updates one parameter
at a time.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

from oarlock._C import (
    Tensor,
    advance_program_epoch,
    convert_in_place,
    is_overridden,
    place_of,
    step_together,
)
from oarlock._dtypes import float32, float64
from oarlock._overrides import refuse_overrides
from oarlock.device._replay import stepping
from oarlock.optimizer._accumulators import (
    MASTER_SUFFIX,
    MASTERS_KEY,
    by_stem,
    name_mismatch_error,
    to_state_dict,
)
from oarlock.optimizer.optimizer import Group, Optimizer, Pair
from oarlock.regularizer import L2Decay
from oarlock.tensor.creation import to_tensor

ParameterState: TypeAlias = tuple[Tensor, dict[str, Tensor]]  # A parameter, and its state by slot.

_MASTER_SLOT = "master"  # The C++ optimizers' name for it.
_NO_LIMITS = (None, None)
# If any of these is overridden, updates run one by one, since it may read their results.
_UPDATE_HOOKS = (
    "_apply_optimize",
    "_create_optimization_pass",
    "_append_optimize_op",
    "_finish_update",
)


def attributes(*options: str) -> dict[str, str]:
    """For ``_group_options``: an option's attribute is its name after an underscore."""
    return {option: f"_{option}" for option in options}


def _constant_arguments(given: list[Any]) -> list[Any]:
    """The arguments that a compiled step bakes in: flags and clip limits. Numbers are inputs."""
    return [(limits, [x for x in options if type(x) is bool]) for options, limits in given]


def _working_dtype(parameter: Tensor) -> Any:
    return float64 if parameter.dtype == float64 else float32


def _by_parameter(parameters: list[Tensor], state: dict[str, Tensor]) -> list[ParameterState]:
    """An engine's state, whose keys are ``<position>.<slot>``."""
    slots: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in state.items():
        position, _, slot = key.partition(".")
        slots[int(position)][slot] = value
    return [(parameters[position], slots[position]) for position in sorted(slots)]


class NativeOptimizer(Optimizer):
    """Holds one C++ optimizer per parameter group, and hands it the options at each step."""

    _engine_type: ClassVar[type]
    # The options that a group may set, each with the optimizer's attribute.
    _group_options: ClassVar[Mapping[str, str]] = {}
    _decouples_decay: ClassVar[bool] = False
    _given: list[Any] | None = None  # Each group's arguments, as `_configure` last saw them.
    _listed: Sequence[list[Tensor]] = ()  # The parameters that each engine was made for.
    _unlisted: Sequence[ParameterState] = ()  # State of parameters that left the groups.
    _postponed: list[Any] | None = None  # Engines whose updates are to be taken as one step.

    # What subclasses pass to _get_accumulator.
    _velocity_acc_str, _moment_acc_str, _inf_norm_acc_str = "velocity", "moment", "inf_norm"
    _moment1_acc_str, _moment2_acc_str, _moment2_acc_max_str = "moment1", "moment2", "moment2_max"
    _beta1_pow_acc_str, _beta2_pow_acc_str = "beta1_pow_acc", "beta2_pow_acc"
    _momentum_acc_str, _mean_square_acc_str, _mean_grad_acc_str = (
        "momentum",
        "mean_square",
        "mean_grad",
    )
    _avg_squared_grad_acc_str, _avg_squared_update_acc_str = (
        "_avg_squared_grad",
        "_avg_squared_update",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._engines: list[Any] = []

    def _slots(self) -> tuple[str, ...]:
        """The names of the tensors that are kept for each parameter."""
        return ()

    def _own_options(self, group: Group) -> tuple[Any, ...]:
        """The options that follow the common five, in the order of the binding."""
        return ()

    def _built_in_decay(self, group: Group) -> float:
        """The decay that is part of the algorithm, apart from ``regularization``."""
        return 0.0

    def _parameter_rules(self, group: Group) -> tuple[Any, ...]:
        """Each parameter's factor on the learning rate, and whether it decays, if they differ."""
        return ()

    def _options(
        self, group: Group, rate: float = 0.0, decay: float = 0.0, clip_norm: float | None = None
    ) -> tuple[Any, ...]:
        return (
            None,
            rate,
            decay,
            clip_norm,
            bool(self._multi_precision),
            *self._own_options(group),
        )

    def _arguments(self, group: Group) -> tuple[tuple[Any, ...], Any] | None:
        """The options and the limits of each gradient, or None if the step needs Python."""
        limits, l1_decay, decay = _NO_LIMITS, None, self._built_in_decay(group)
        clip = group.get("grad_clip", self._grad_clip)
        if clip is not None and (is_overridden(clip) or (limits := clip._limits()) is None):
            return None
        if (regularizer := self.regularization) is not None:
            if (
                self._decouples_decay
                or decay
                or is_overridden(regularizer)
                or not regularizer._order
            ):
                return None
            if regularizer._order == 1:
                l1_decay = regularizer._coeff
            else:
                decay = regularizer._coeff
        rate, is_mastered = self._current_rate(), bool(self._multi_precision)
        return (l1_decay, rate, decay, limits[0], is_mastered, *self._own_options(group)), limits[1]

    def _check_options(self) -> None:
        """Lets C++ refuse bad options now, instead of at the first step."""
        rate = self._current_rate()
        for group in self._groups():
            self._engine_type().load(
                [], self._options(group, rate, self._built_in_decay(group)), {}
            )

    def _parameter_states(self) -> list[ParameterState]:
        states = list(self._unlisted)
        for parameters, engine in zip(self._listed, self._engines, strict=True):
            states += _by_parameter(parameters, engine.state())
        return states

    def _make_engines(self, states: Sequence[ParameterState]) -> dict[str, Any]:
        """The attributes for new engines, which hold today's groups and a copy of ``states``."""
        self._complete_groups()
        waiting = {id(parameter): (parameter, slots) for parameter, slots in states}
        engines, listed = [], []
        for group in self._groups():
            state = {
                f"{position}.{slot}": value
                for position, parameter in enumerate(group["params"])
                for slot, value in waiting.pop(id(parameter), (None, {}))[1].items()
            }
            listed.append(list(group["params"]))
            engines.append(self._engine_type())
            engines[-1].load(listed[-1], self._options(group), state)
        # State is saved by name, so a new parameter displaces the state of its namesake.
        names = {p.name for p in self._parameters_in_order()} if waiting else ()
        unlisted = [entry for entry in waiting.values() if entry[0].name not in names]
        return {"_engines": engines, "_listed": listed, "_unlisted": unlisted}

    def _sync_engines(self) -> bool:
        """Rebuilds the engines if the groups have changed, and says whether they had."""
        groups, engines = self._groups(), self._engines
        if len(groups) == len(engines) and all(
            engine.holds(group["params"]) for group, engine in zip(groups, engines, strict=True)
        ):
            return False
        vars(self).update(self._make_engines(self._parameter_states()))
        if engines:
            advance_program_epoch()
        return True

    def _configure(self, is_guarded: bool = False) -> None:
        """Sends the current rate and options to the engines, before a step is replayed.

        A change to anything but a number invalidates the traces. Pass ``is_guarded`` if the
        caller's guards would notice a new override.
        """
        groups, engines = self._groups(), self._engines
        if not (is_guarded and len(engines) == len(groups)):
            if is_overridden(self):
                return self._move_state_to_python()
            self._sync_engines()
            engines = self._engines
        given: list[tuple[tuple[Any, ...], Any]] = []
        for group in groups:
            if (arguments := self._arguments(group)) is None:
                return self._move_state_to_python()
            engines[len(given)].prepare(
                group["params"], arguments[0], *self._parameter_rules(group)
            )
            given.append(arguments)
        if given != self._given:
            if self._given is not None and _constant_arguments(given) != _constant_arguments(
                self._given
            ):
                advance_program_epoch()
            self._given = given

    def step(self) -> None:
        """Updates each parameter that has a gradient, or none if memory runs out."""
        for stepped in stepping.collectors:
            stepped.append(self)
        if not is_overridden(self):
            groups, engines = self._groups(), self._engines
            if len(engines) != len(groups):
                self._sync_engines()
                engines = self._engines
            for index, group in enumerate(groups):
                arguments = self._arguments(group)
                if arguments is None or not engines[index].take(
                    group["params"], *arguments, *self._parameter_rules(group)
                ):
                    break
            else:
                return step_together(engines)
            if self._sync_engines():
                return NativeOptimizer.step(self)
        self._step_in_python(None, None)

    def _plain_step(self) -> Callable[[], None] | None:
        if (
            is_overridden(self)
            or type(self).backward is not Optimizer.backward
            or "backward" in vars(self)
        ):
            return None
        return functools.partial(NativeOptimizer.step, self)

    def _step_in_python(self, loss: Tensor | None, chosen: list[Pair] | None) -> None:
        owners: dict[str, Tensor] = {}
        for parameter in self._parameters_in_order() if self._slots() else ():
            if owners.setdefault(parameter.name, parameter) is not parameter:
                raise ValueError(
                    f"step: state is kept by name, and two parameters are named '{parameter.name}'"
                )
        if is_overridden(self, _UPDATE_HOOKS):
            return super()._step_in_python(loss, chosen)
        self._postponed = []
        try:
            super()._step_in_python(loss, chosen)
            step_together(self._postponed)
        finally:
            self._postponed = None

    def _engine_state(self) -> tuple[dict[str, dict[str, Tensor]], dict[str, Tensor]]:
        """The engines' accumulators and master weights."""
        tables: dict[str, dict[str, Tensor]] = {self._slot_name(slot): {} for slot in self._slots()}
        masters = {}
        for parameter, state in self._parameter_states():
            owner = parameter.name
            if (master := state.get(_MASTER_SLOT)) is not None:
                masters[parameter.name] = master
                owner = master.name = owner + MASTER_SUFFIX
            for slot, table in zip(self._slots(), tables.values(), strict=True):
                if (value := state.get(slot)) is None:
                    continue
                if owner in table:
                    raise ValueError(f"two parameters are named '{parameter.name}'")
                table[owner] = value
        return {slot: table for slot, table in tables.items() if table}, masters

    def _move_state_to_python(self) -> None:
        """Moves the state to Python, apart from what the program has assigned there."""
        if (
            "_accumulators" not in vars(self)
            or "_master_weights" not in vars(self)
            or self._engines
        ):
            tables, masters = self._engine_state()
            vars(self).setdefault("_accumulators", defaultdict(dict, tables))
            vars(self).setdefault("_master_weights", masters)
            self._engines, self._listed, self._unlisted = [], (), ()

    @functools.cached_property
    def _accumulators(self) -> dict[str, dict[str, Tensor]]:
        self._move_state_to_python()
        return self._accumulators

    @functools.cached_property
    def _master_weights(self) -> dict[str, Tensor]:
        self._move_state_to_python()
        return self._master_weights

    @functools.cached_property
    def _default_dict(self) -> dict[str, Any]:
        return {key: getattr(self, name) for key, name in self._group_options.items()}

    def _update_param_group(self, parameters: Group) -> Any:
        defaults = self._default_dict
        for key, name in self._group_options.items():
            setattr(self, name, parameters.get(key, defaults.get(key, getattr(self, name))))
        return parameters["params"]

    def _create_accumulators(self, block: object, parameters: Any) -> None:
        if isinstance(parameters, dict):
            parameters = self._update_param_group(parameters)
        self._move_state_to_python()
        for parameter in parameters:
            owner, former = parameter, parameter.name + MASTER_SUFFIX
            if self._needs_master(parameter):
                owner, former = self._create_master_weight(parameter), parameter.name
            else:
                self._master_weights.pop(parameter.name, None)
            tables = [self._accumulators.get(self._slot_name(slot), {}) for slot in self._slots()]
            for table in tables:
                if former in table:  # It was cast, and has gained or lost its master weight.
                    table[owner.name] = table.pop(former)
            if not all(owner.name in table for table in tables):
                self._add_moments_pows(owner)

    def _add_moments_pows(self, p: Tensor) -> None:
        described = self._engine_type().describe_slots(self._options({}), p)
        for slot in self._slots():
            first, shape = described[slot]
            self._add_accumulator(slot, p, dtype=_working_dtype(p), fill_value=first, shape=shape)

    def _rate_and_decay(self, param_and_grad: Pair) -> tuple[float, float]:
        """For the update of one parameter, whose gradient already has its penalty."""
        factors, decays = self._parameter_rules({"params": [param_and_grad[0]]}) or (None, None)
        rate = float(self._create_param_lr(param_and_grad)) * (factors[0] if factors else 1)
        return rate, self._built_in_decay({}) if decays is None or decays[0] else 0.0

    def _append_optimize_op(self, block: object, param_and_grad: Any) -> None:
        if isinstance(param_and_grad, dict):
            param_and_grad = self._update_param_group(param_and_grad)
        parameter, gradient = param_and_grad
        state = {slot: self._get_accumulator_master(slot, parameter) for slot in self._slots()}
        master = self._master_weights[parameter.name] if self._needs_master(parameter) else None
        for tensor in (*state.values(), *([] if master is None else [master])):
            convert_in_place(tensor, _working_dtype(parameter), place_of(parameter))
        engine = self._engine_type()
        options = self._options({}, *self._rate_and_decay(param_and_grad))
        engine.take_one(parameter, gradient, options, state, master)
        if self._postponed is None:
            step_together([engine])
        else:
            self._postponed.append(engine)

    def _is_in_python(self) -> bool:
        return "_accumulators" in vars(self) or "_master_weights" in vars(self)

    def state_dict(self) -> dict[str, Any]:
        """The live state, under keys such as ``linear_0.w_0_moment1_0``.

        A parameter has none before its first update.
        """
        if self._is_in_python():
            return super().state_dict()
        return (
            self._unclaimed_state() | to_state_dict(*self._engine_state()) | self._saved_schedule()
        )

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resumes from a copy of ``state_dict``. Parameters are matched by their names."""
        unused = by_stem(state_dict)
        masters = dict(state_dict.get(MASTERS_KEY, {}))
        states, stateless = [], []
        for parameter in self._parameters_in_order():
            own = self._take_slots(parameter, unused)
            if not own and not parameter.stop_gradient:
                stateless.append(parameter.name)
            if parameter.name in masters:
                own[_MASTER_SLOT] = masters.pop(parameter.name)
            tensors = {k: x if isinstance(x, Tensor) else to_tensor(x) for k, x in own.items()}
            states.append((parameter, tensors))
        engines = self._make_engines(states)
        if unused and stateless and self._slots():
            raise name_mismatch_error(stateless[0], next(iter(unused)))
        slots = set(map(self._slot_name, self._slots()))
        added = {k: x for k, x in vars(self).get("_accumulators", {}).items() if k not in slots}
        pairs = self._match_accumulators(unused, added)
        self._load_schedule(state_dict)
        was_in_python = self._is_in_python()
        # Extra accumulators are kept only for a subclass or override, which may ask for them.
        if is_overridden(self) or "_own_hooks" not in vars(type(self)):
            self._load_accumulators(pairs, unused)
        vars(self).update(engines)
        if was_in_python:
            for name in ("_accumulators", "_master_weights"):
                vars(self).pop(name, None)
            self._accumulators.update(added)

    def _take_slots(self, parameter: Tensor, unused: dict[str, Any]) -> dict[str, Any]:
        """Moves all the slots of one parameter out of ``unused``, or none."""
        for owner in (parameter.name + MASTER_SUFFIX, parameter.name):
            stems = {slot: f"{owner}_{self._slot_name(slot)}" for slot in self._slots()}
            missing = [stem for stem in stems.values() if stem not in unused]
            if not missing:
                return {slot: unused.pop(stem) for slot, stem in stems.items()}
            if len(missing) < len(stems):
                raise AssertionError(f"set_state_dict: the state lacks '{missing[0]}_0'")
        return {}

    def __getstate__(self) -> dict[str, Any]:
        state = {"_engines": [engine.state() for engine in self._engines]}
        return vars(self) | state | {"_names": [p.name for p in self._parameters_in_order()]}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _engines=[])
        if names := vars(self).pop("_names", None):
            self._rename_state(names)
        if attributes["_engines"]:
            states = list(self._unlisted)
            listed = self._listed or [group["params"] for group in self._groups()]
            for parameters, state in zip(listed, attributes["_engines"], strict=False):
                states += _by_parameter(parameters, state)
            vars(self).update(self._make_engines(states))

    def _rename_state(self, former: list[str]) -> None:
        """State in Python is kept by name, and a deep copy renames the parameters."""
        renamed = {
            old + suffix: parameter.name + suffix
            for old, parameter in zip(former, self._parameters_in_order(), strict=True)
            for suffix in ("", MASTER_SUFFIX)
        }
        own = vars(self)
        for table in (*own.get("_accumulators", {}).values(), own.get("_master_weights", {})):
            for old in table.keys() & renamed.keys():
                table[renamed[old]] = table.pop(old)


def group_numbers(optimizer: NativeOptimizer, group: Group, *names: str) -> tuple[float, ...]:
    """These options, as the group has them, or else the optimizer."""
    own = optimizer._group_options
    return tuple([float(group.get(name, getattr(optimizer, own[name]))) for name in names])


def is_plain_l2(regularizer: object) -> bool:
    return isinstance(regularizer, L2Decay) and not is_overridden(regularizer)


def check_multi_tensor(optimizer: NativeOptimizer, use_multi_tensor: bool) -> None:
    if use_multi_tensor:
        refuse_overrides(optimizer, ("_multi_tensor_init", "_append_optimize_multi_tensor_op"))
