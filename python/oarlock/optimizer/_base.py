"""What every optimizer has: parameters in groups, and a learning rate."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from oarlock._C import Tensor, advance_program_epoch, clear_gradients, note_effect
from oarlock.nn._clip import GradientClip
from oarlock.optimizer.lr import LRScheduler
from oarlock.regularizer import L1Decay, L2Decay, WeightDecayRegularizer

Group: TypeAlias = dict[str, Any]
ParametersLike: TypeAlias = Iterable[Tensor] | Iterable[Group] | None

SCHEDULER_KEY = "LR_Scheduler"


def _to_regularizer(
    weight_decay: float | WeightDecayRegularizer | None,
) -> WeightDecayRegularizer | None:
    if weight_decay is None or isinstance(weight_decay, L1Decay | L2Decay):
        return weight_decay
    if not isinstance(weight_decay, numbers.Real):
        raise TypeError(
            f"weight_decay must be a number, an L1Decay or an L2Decay, got {weight_decay!r}"
        )
    return L2Decay(float(weight_decay))


def _checked_clip(grad_clip: GradientClip | None) -> GradientClip | None:
    if not (grad_clip is None or isinstance(grad_clip, GradientClip)):
        raise TypeError(
            f"grad_clip must be a ClipGradByGlobalNorm, ClipGradByNorm or ClipGradByValue, "
            f"got {grad_clip!r}"
        )
    return grad_clip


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


class Optimizer:
    """The base of optimizers.

    ``parameters`` lists tensors, or groups of them. A group is a dict with the key ``params``, and
    any of the optimizer's options that differ for it. Its ``learning_rate`` multiplies the
    optimizer's, and its gradients are clipped apart from those of other groups.

    ``weight_decay`` adds that multiple of each parameter to its gradient, or as an ``L1Decay`` of
    its sign, unless the parameter has a ``regularizer`` of its own.

    A subclass defines ``step``. It finds the tensors, or the groups, in ``_parameter_list``, the
    rate in ``get_lr()``, and the other two options in ``regularization`` and ``_grad_clip``.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        parameters: ParametersLike = None,
        weight_decay: float | WeightDecayRegularizer | None = None,
        grad_clip: GradientClip | None = None,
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
        self.regularization = _to_regularizer(weight_decay)
        self._grad_clip = _checked_clip(grad_clip)
        self._name = name

        listed: list[Any] = list(parameters)
        if not listed:
            raise ValueError(f"{kind}: the list of parameters is empty")
        self._param_groups: list[Any] = []
        if isinstance(listed[0], Mapping):
            for group in listed:
                self._add_param_group(group)
        else:
            self._param_groups = _checked_tensors(listed)
        self._parameter_list = self._param_groups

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
        group = {"grad_clip": self._grad_clip, **param_group, "params": tensors}
        _checked_clip(group["grad_clip"])
        # As in Paddle, a group's settings replace those that its parameters were created with.
        for parameter in tensors:
            attributes = vars(parameter).setdefault("optimize_attr", {})
            attributes["learning_rate"] = group.get("learning_rate", 1.0)
        self._set_group_decay(group)
        self._param_groups.append(group)
        advance_program_epoch()

    def _set_group_decay(self, group: Group) -> None:
        regularizer = _to_regularizer(group.setdefault("weight_decay", self.regularization))
        for parameter in group["params"]:
            parameter.regularizer = regularizer

    def _groups(self) -> list[Group]:
        """The parameter groups. A plain list of tensors is one group."""
        listed = self._param_groups
        return listed if listed and isinstance(listed[0], dict) else [{"params": listed}]

    def step(self) -> None:
        """Updates each parameter that has a gradient."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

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
        trained = [p for group in self._groups() for p in group["params"] if not p.stop_gradient]
        chosen = trained
        if parameters is not None and (listed := list(parameters)):
            own = [p for group in self._groups() for p in group["params"]]
            known = _keys(own) | {p.name for p in own}
            if strangers := [x for x in listed if not _keys([x]) <= known]:
                name = getattr(strangers[0], "name", strangers[0])
                raise ValueError(f"minimize: {name!r} is not among this optimizer's parameters")
            chosen = _partition(chosen, listed)[0]
        if no_grad_set is not None:
            chosen = _partition(chosen, no_grad_set)[1]
        spared = [] if chosen is trained else _partition(trained, chosen)[1]
        try:
            for parameter in spared:
                parameter.stop_gradient = True
            self.step()
        finally:
            for parameter in spared:
                parameter.stop_gradient = False
        return [], [(p, gradient) for p in chosen if (gradient := p.grad) is not None]

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Zeroes the gradients of the parameters, or with ``set_to_zero=False`` frees them."""
        for group in self._groups():
            clear_gradients(group["params"], bool(set_to_zero))

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """An older name of ``clear_grad``."""
        self.clear_grad(set_to_zero)

    def get_lr(self) -> float:
        """The learning rate of the next step."""
        note_effect("it read a learning rate")
        return self._current_rate()

    def _current_rate(self) -> float:
        rate = self._learning_rate
        if not isinstance(rate, LRScheduler):
            return float(rate)
        # Calling it would keep a static step from being skipped.
        return float(rate.last_lr if type(rate).__call__ is LRScheduler.__call__ else rate())

    def set_lr(self, value: float) -> None:
        """Changes the learning rate, which must not come from a scheduler."""
        if not isinstance(value, numbers.Real):
            raise TypeError(f"set_lr: the value must be a number, got {type(value).__name__}")
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("set_lr: this optimizer takes its learning rate from a scheduler")
        note_effect("it set a learning rate")
        self._learning_rate = value

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Takes the learning rate from ``scheduler`` from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"set_lr_scheduler: expected an LRScheduler, got {scheduler!r}")
        note_effect("it set a learning rate")
        self._learning_rate = scheduler

    def state_dict(self) -> dict[str, Any]:
        """What is needed to resume training, apart from the parameters themselves."""
        rate = self._learning_rate
        return {SCHEDULER_KEY: rate.state_dict()} if isinstance(rate, LRScheduler) else {}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resumes from the result of ``state_dict``."""
        if isinstance(self._learning_rate, LRScheduler):
            if SCHEDULER_KEY not in state_dict:
                raise AssertionError(f"set_state_dict: the state lacks '{SCHEDULER_KEY}'")
            self._learning_rate.set_state_dict(state_dict[SCHEDULER_KEY])
