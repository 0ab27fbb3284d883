"""What every optimizer has: parameters in groups, and a learning rate."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from oarlock._arguments import quote
from oarlock._C import Tensor, advance_program_epoch, clear_gradients, is_overridden, note_effect
from oarlock._dtypes import float64
from oarlock._overrides import refuse_overrides
from oarlock.autograd import no_grad
from oarlock.base._cast_policy import casting
from oarlock.device import CPUPlace
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer._accumulators import MASTER_SUFFIX, MASTERS_KEY, Accumulators, by_stem
from oarlock.optimizer.lr import LambdaDecay, LRScheduler
from oarlock.regularizer import L2Decay, WeightDecayRegularizer
from oarlock.tensor.creation import to_tensor

Group: TypeAlias = dict[str, Any]
ParametersLike: TypeAlias = Iterable[Tensor] | Iterable[Group] | None
Pair: TypeAlias = tuple[Tensor, Tensor]  # A parameter and its gradient.

SCHEDULER_KEY = "LR_Scheduler"
_PLAIN_CALL = LRScheduler.__call__
_UPDATES = ("_apply_optimize", "_create_optimization_pass", "_append_optimize_op")
_NEVER_CALLED = (
    "_create_master_grad",
    "_gen_master_weight_var_name",
    "_get_device_for_param",
    "_maybe_refuse",
)


class Block:
    """Where Paddle's static graph would put an update's ops. Subclasses check for its type."""


_BLOCK = Block()


def to_regularizer(weight_decay: Any) -> Any:
    if weight_decay is None or callable(weight_decay):
        return weight_decay
    if not isinstance(weight_decay, numbers.Real):
        raise TypeError(
            f"weight_decay must be a number or a regularizer, got {quote(weight_decay)}"
        )
    return L2Decay(float(weight_decay))


def _check_clip(grad_clip: object) -> None:
    if not (grad_clip is None or callable(grad_clip)):
        raise TypeError(
            f"grad_clip must be a clipper, such as a ClipGradByNorm, got {quote(grad_clip)}"
        )


def _has_groups(listed: list[Any]) -> bool:
    return bool(listed) and isinstance(listed[0], dict)


def _pairs_of(parameters: Iterable[Tensor]) -> list[Pair]:
    return [(p, g) for p in parameters if not p.stop_gradient and (g := p.grad) is not None]


def _with_params(given: Any, params: Any) -> Any:
    """``params``, as a copy of the group if ``given`` is one."""
    return given | {"params": params} if isinstance(given, dict) else params


def _params_of(given: Any) -> Any:
    return given["params"] if isinstance(given, dict) else given


def _checked_tensors(parameters: Iterable[Any]) -> list[Tensor]:
    tensors = list(parameters)
    for item in tensors:
        if not isinstance(item, Tensor):
            raise TypeError(f"parameters must be tensors, got {type(item).__name__}")
    return tensors


def _keys(items: Iterable[Tensor | str]) -> set[int | str]:
    return {item if isinstance(item, str) else id(item) for item in items}


def _partition(
    tensors: list[Tensor], wanted: Iterable[Tensor | str]
) -> tuple[list[Tensor], list[Tensor]]:
    """Those that are in ``wanted``, themselves or by name, and the others."""
    keys = _keys(wanted)
    inside: list[Tensor] = []
    outside: list[Tensor] = []
    for tensor in tensors:
        (inside if id(tensor) in keys or tensor.name in keys else outside).append(tensor)
    return inside, outside


class Optimizer(Accumulators):
    """The base of optimizers.

    ``parameters`` lists tensors, or groups of them. A group is a dict with the key ``params``, and
    any of the optimizer's options that differ for it. Its ``learning_rate`` multiplies the
    optimizer's, and its gradients are clipped apart from those of other groups.

    ``weight_decay`` adds that multiple of each parameter to its gradient, or as an ``L1Decay`` of
    its sign, unless the parameter has a ``regularizer`` of its own.

    A subclass may define ``step``. It finds the tensors, or the groups, in ``_parameter_list``, the
    rate in ``get_lr()``, and the other two options in ``regularization`` and ``_grad_clip``.

    Or it overrides Paddle's parts of a step. For each group, ``_apply_optimize`` clips,
    calls ``append_regularization_ops``, and then ``_create_optimization_pass``. That calls
    ``_create_accumulators``, ``_append_optimize_op`` for each parameter, and ``_finish_update``.
    Where there are groups, these get a copy of the group, with their argument as its ``params``.
    ``block`` is an empty ``Block``.
    """

    _hooks = (
        "_apply_optimize",
        "append_regularization_ops",
        "_create_regularization_of_grad",
        "_create_optimization_pass",
        "_create_global_learning_rate",
        "_global_learning_rate",
        "_create_param_lr",
        "_update_param_group",
        "_create_accumulators",
        "_add_moments_pows",
        "_add_accumulator",
        "_get_accumulator",
        "_get_accumulator_master",
        "_create_master_weight",
        "_is_dtype_fp16_or_bf16",
        "_append_optimize_op",
        "_finish_update",
        "_get_auxiliary_var",
        # Reading one of these counts as an override, since the reader may change it.
        "_accumulators",
        "_master_weights",
        "_default_dict",
        "_auxiliary_vars",
        "_rate_tensor",
        *_NEVER_CALLED,
    )
    _first_list: list[Any] | None = None
    _rate_in_tensor: float | None = None

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        kind = type(self).__name__
        if parameters is None:
            raise AttributeError(f"{kind}: pass the tensors to update as `parameters`")
        if isinstance(parameters, Tensor | Mapping):
            raise TypeError(f"{kind}: parameters must be a list, got {type(parameters).__name__}")
        if not isinstance(learning_rate, numbers.Real | LRScheduler):
            raise TypeError(
                f"{kind}: learning_rate must be a number or an LRScheduler, "
                f"got {type(learning_rate).__name__}"
            )
        self._learning_rate = learning_rate
        self.regularization = to_regularizer(weight_decay)
        _check_clip(grad_clip)
        self._grad_clip = grad_clip
        self._name = name

        listed: list[Any] = list(parameters)
        self._param_groups: list[Any] = []
        if listed and isinstance(listed[0], Mapping):
            for group in listed:
                self._add_param_group(group)
        else:
            self._param_groups = _checked_tensors(listed)
        self._parameter_list = self._first_list = self._param_groups

    def _add_param_group(self, param_group: Group) -> None:
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError("each parameter group must be a dict with the key 'params'")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("the parameters of a group must keep their order, but a set does not")
        tensors = _checked_tensors([given] if isinstance(given, Tensor) else given)
        taken = {id(p) for group in self._param_groups for p in group["params"]}
        if any(id(p) in taken for p in tensors):
            raise ValueError("some parameters appear in more than one parameter group")
        group = {**param_group, "params": tensors}
        self._complete_group(group)
        self._param_groups.append(group)

    def _complete_group(self, group: Group) -> None:
        _check_clip(group.setdefault("grad_clip", self._grad_clip))
        # As in Paddle, a group's settings replace those that its parameters were created with.
        for parameter in group["params"]:
            attributes = vars(parameter).setdefault("optimize_attr", {})
            attributes["learning_rate"] = group.get("learning_rate", 1.0)
        self._inherit_options(group)
        advance_program_epoch()

    def _complete_groups(self) -> None:
        """Fills in the defaults of groups that user code appended to the list directly."""
        for group in self._current_list():
            if isinstance(group, dict) and "grad_clip" not in group:
                group["params"] = _checked_tensors(group["params"])
                self._complete_group(group)

    def _inherit_options(self, group: Group) -> None:
        regularizer = to_regularizer(group.setdefault("weight_decay", self.regularization))
        for parameter in group["params"]:
            parameter.regularizer = regularizer

    def _groups(self) -> list[Group]:
        """The parameter groups. A plain list of tensors is one group."""
        listed = self._param_groups
        if self._parameter_list is not listed:
            listed = self._current_list()
        return listed if listed and isinstance(listed[0], dict) else [{"params": listed}]

    def _current_list(self) -> list[Any]:
        """``_param_groups`` or ``_parameter_list``, whichever user code has reassigned."""
        groups, listed = self._param_groups, list(self._parameter_list or ())
        flattens = _has_groups(groups) and not _has_groups(listed)
        return listed if groups is self._first_list and not flattens else groups

    def _parameters_in_order(self) -> list[Tensor]:
        return [parameter for group in self._groups() for parameter in group["params"]]

    def step(self) -> None:
        """Updates each parameter that has a gradient."""
        if not is_overridden(self, _UPDATES):
            raise NotImplementedError(f"{type(self).__name__} must define step")
        self._step_in_python(None, None)

    def _step_in_python(self, loss: Tensor | None, chosen: list[Pair] | None) -> None:
        """Takes a step through all the methods that a program may override."""
        refuse_overrides(self, _NEVER_CALLED)
        self._complete_groups()
        has_groups = _has_groups(self._current_list())
        with no_grad(), casting(None):
            if chosen is not None and not has_groups:
                self._apply_optimize(loss, startup_program=None, params_grads=chosen)
                return
            for index, group in enumerate(self._groups()):
                own = _keys(group["params"])
                pairs = (
                    _pairs_of(group["params"])
                    if chosen is None
                    else [pair for pair in chosen if id(pair[0]) in own]
                )
                given = _with_params(group, pairs) if has_groups else pairs
                self._apply_optimize(
                    loss=loss, startup_program=None, params_grads=given, param_group_idx=index
                )

    def _apply_optimize(
        self,
        loss: Tensor | None,
        startup_program: None,
        params_grads: Any,
        param_group_idx: int = 0,
    ) -> Any:
        group = params_grads if isinstance(params_grads, dict) else {}
        pairs = _params_of(params_grads)
        with no_grad(), casting(None):
            if (clip := group.get("grad_clip", self._grad_clip)) is not None:
                pairs = clip(pairs)
            pairs = self.append_regularization_ops(pairs, self.regularization)
            given = _with_params(params_grads, pairs)
            return self._create_optimization_pass(given, param_group_idx=param_group_idx)

    def apply_gradients(self, params_grads: Iterable[Pair]) -> Any:
        """Takes a step with these pairs of a parameter and a gradient."""
        return Optimizer._apply_optimize(self, None, None, list(params_grads))

    def append_regularization_ops(
        self, parameters_and_grads: Iterable[Pair], regularization: Any = None
    ) -> list[Pair]:
        """The pairs with each parameter's own penalty, or else this one, added to its gradient."""
        return [
            (param, self._create_regularization_of_grad(param, grad, regularization))
            for param, grad in parameters_and_grads
        ]

    def _create_regularization_of_grad(
        self, param: Tensor, grad: Tensor, regularization: Any = None
    ) -> Tensor:
        own = getattr(param, "regularizer", None)
        regularizer = regularization if own is None else own
        if grad is None or regularizer is None:
            return grad
        if not callable(regularizer):
            raise TypeError(
                f"the regularizer of '{param.name}' must be callable, got {regularizer!r}"
            )
        # With a decay of zero, a row-sparse gradient stays sparse.
        if not is_overridden(regularizer) and regularizer._order and regularizer._coeff == 0:
            return grad
        penalty: Tensor = regularizer(param, grad, None)
        return (grad if grad.is_dense() else grad.to_dense()) + penalty.astype(grad.dtype)

    def _create_optimization_pass(
        self, parameters_and_grads: Any, param_group_idx: int = 0
    ) -> list[Any]:
        note_effect("it stepped an optimizer in Python")
        given = parameters_and_grads
        pairs = [pair for pair in _params_of(given) if not pair[0].stop_gradient]
        self._create_global_learning_rate()
        self._create_accumulators(_BLOCK, _with_params(given, [param for param, _ in pairs]))
        if not self._get_auxiliary_var("found_inf"):
            for pair in pairs:
                if pair[1] is not None:
                    self._append_optimize_op(_BLOCK, _with_params(given, pair))
        self._finish_update(_BLOCK, given)
        return []

    def _create_accumulators(self, block: object, parameters: Any) -> None:
        """Calls ``_add_accumulator`` for all that these parameters need."""

    def _append_optimize_op(self, block: object, param_and_grad: Any) -> Any:
        """Updates one parameter."""
        raise NotImplementedError(f"{type(self).__name__} must define _append_optimize_op")

    def _finish_update(self, block: object, parameters_and_grads: Any) -> None:
        """Comes after the updates of a group."""

    def _update_param_group(self, parameters: Group) -> Any:
        """Makes the group's options the optimizer's attributes, and returns its ``params``."""
        return parameters["params"]

    @functools.cached_property
    def _default_dict(self) -> dict[str, Any]:
        """The options of groups that do not set them."""
        return {"weight_decay": self.regularization, "grad_clip": self._grad_clip}

    @functools.cached_property
    def _auxiliary_vars(self) -> dict[str, Any]:
        return {}

    def _set_auxiliary_var(self, key: str, val: Any) -> None:
        """While ``found_inf`` is true, steps update nothing."""
        self._auxiliary_vars[key] = val

    def _get_auxiliary_var(self, key: str) -> Any:
        return self._auxiliary_vars.get(key)

    @functools.cached_property
    def _rate_tensor(self) -> Tensor:
        is_double = any(p.dtype == float64 for p in self._parameters_in_order())
        return to_tensor(0.0, "float64" if is_double else "float32", CPUPlace())

    def _create_global_learning_rate(self) -> None:
        self._global_learning_rate()

    def _global_learning_rate(self, program: None = None) -> Tensor:
        """The rate as a tensor. What is written to it holds until the rate next changes."""
        note_effect("it read a learning rate")
        rate = self._current_rate()
        if rate != self._rate_in_tensor or isinstance(self._learning_rate, LRScheduler):
            self._rate_tensor[...] = self._rate_in_tensor = rate
        return self._rate_tensor

    def _create_param_lr(self, param_and_grad: Pair) -> Tensor:
        """One parameter's rate. A tensor in its ``optimize_attr`` is the rate, not a factor."""
        own = (getattr(param_and_grad[0], "optimize_attr", None) or {}).get("learning_rate", 1.0)
        return own if isinstance(own, Tensor) else self._global_learning_rate() * float(own)

    def backward(
        self,
        loss: Tensor,
        startup_program: None = None,
        parameters: Iterable[Tensor | str] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
        callbacks: object = None,
    ) -> list[Pair]:
        """The parameters that ``minimize`` updates, each with the gradient that it already has."""
        chosen = self._parameters_in_order()
        if parameters is not None and (listed := list(parameters)):
            own = _keys(chosen) | {p.name for p in chosen}
            others = [x for x in listed if not _keys([x]) <= own]
            if unknown := [x for x in others if isinstance(x, str)]:
                raise ValueError(
                    f"minimize: {unknown[0]!r} is not among this optimizer's parameters"
                )
            chosen = _partition(chosen, listed)[0] + _checked_tensors(others)
        return _pairs_of(chosen if no_grad_set is None else _partition(chosen, no_grad_set)[1])

    def minimize(
        self,
        loss: Tensor,
        startup_program: None = None,
        parameters: Iterable[Tensor | str] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[Any], list[tuple[Tensor, Tensor]]]:
        """Takes a step. As in Paddle's eager mode, call ``loss.backward()`` first.

        Only ``parameters`` change, if given, and none of ``no_grad_set``; both hold tensors or
        their names. Returns an empty list, and each updated parameter with its gradient.
        """
        if not isinstance(loss, Tensor):
            raise AssertionError(f"minimize: the loss must be a tensor, got {type(loss).__name__}")
        if startup_program is not None:
            raise NotImplementedError("minimize: startup_program belongs to the static graph")
        pairs = self.backward(
            loss, startup_program=None, parameters=parameters, no_grad_set=no_grad_set
        )
        own = _keys(self._parameters_in_order())
        others = [p for p, _ in pairs if id(p) not in own]
        step = self._plain_step()
        if others and (step == self.step or _has_groups(self._current_list())):
            raise ValueError(
                f"minimize: {others[0].name!r} is not among this optimizer's parameters"
            )
        if step is None or others:
            self._step_in_python(loss, pairs)
            return [], pairs
        chosen = _keys(p for p, _ in pairs)
        spared = [p for p, _ in _pairs_of(self._parameters_in_order()) if id(p) not in chosen]
        try:
            for parameter in spared:
                parameter.stop_gradient = True
            step()
        finally:
            for parameter in spared:
                parameter.stop_gradient = False
        return [], pairs

    def _plain_step(self) -> Callable[[], None] | None:
        """How ``minimize`` steps, unless it must go through the overridable methods."""
        return None if is_overridden(self, _UPDATES) else self.step

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Zeroes the gradients of the parameters, or with ``set_to_zero=False`` frees them."""
        for group in self._groups():
            clear_gradients(group["params"], bool(set_to_zero))

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """An older name of ``clear_grad``."""
        self.clear_grad(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """``clear_grad``, which by default frees the gradients."""
        self.clear_grad(not set_to_none)

    def get_lr(self) -> float:
        """The learning rate of the next step."""
        note_effect("it read a learning rate")
        return self._current_rate()

    def _current_rate(self) -> float:
        rate = self._learning_rate
        if not isinstance(rate, LRScheduler):
            return float(rate)
        # Calling the scheduler notes an effect, so a static step could not be skipped.
        return float(rate.last_lr if type(rate).__call__ is _PLAIN_CALL else rate())

    def set_lr(self, value: float) -> None:
        """Changes the learning rate, which must not come from a scheduler."""
        if not isinstance(value, numbers.Real):
            raise TypeError(f"set_lr: the value must be a number, got {type(value).__name__}")
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("set_lr: this optimizer takes its learning rate from a scheduler")
        note_effect("it set a learning rate")
        self._learning_rate, self._rate_in_tensor = value, None

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Takes the learning rate from ``scheduler`` from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"set_lr_scheduler: expected an LRScheduler, got {quote(scheduler)}")
        note_effect("it set a learning rate")
        self._learning_rate = scheduler

    def state_dict(self) -> dict[str, Any]:
        """What is needed to resume training, apart from the parameters themselves."""
        return self._saved_accumulators() | self._saved_schedule()

    def _saved_schedule(self) -> dict[str, Any]:
        rate = self._learning_rate
        return {SCHEDULER_KEY: rate.state_dict()} if isinstance(rate, LRScheduler) else {}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resumes from a copy of the result of ``state_dict``."""
        stems = by_stem(state_dict)
        pairs = self._match_accumulators(stems, self._accumulators)
        masters = {name: to_tensor(x) for name, x in state_dict.get(MASTERS_KEY, {}).items()}
        self._load_schedule(state_dict)
        self._load_accumulators(pairs, stems)
        for name, master in masters.items():
            master.name = name + MASTER_SUFFIX
            self._master_weights[name] = master

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Another name of ``set_state_dict``."""
        self.set_state_dict(state_dict)

    def _load_schedule(self, state_dict: Mapping[str, Any]) -> None:
        rate = self._learning_rate
        if not isinstance(rate, LRScheduler):
            return
        if SCHEDULER_KEY in state_dict:
            rate.set_state_dict(state_dict[SCHEDULER_KEY])
        elif not isinstance(rate, LambdaDecay):  # Paddle requires the key for all others.
            raise AssertionError(f"set_state_dict: the state lacks '{SCHEDULER_KEY}'")
