"""Functions with a gradient rule written in Python."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import Skeleton, split_nest
from oarlock.autograd._kept_numbers import may_keep_numbers


class _Setting:
    """An attribute of a context that the engine reads once, when ``forward`` returns."""

    def __init__(self, default: Any, convert: Callable[[Any, str], Any]) -> None:
        self._default = default
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, context: PyLayerContext | None, owner: type) -> Any:
        return self if context is None else context._settings.get(self._name, self._default)

    def __set__(self, context: PyLayerContext, value: Any) -> None:
        context._check_is_running(self._name)
        context._settings[self._name] = self._convert(value, self._name)


def _marked(value: Any, name: str) -> tuple[Tensor, ...]:
    return tuple(_only_tensors(value if isinstance(value, (list, tuple)) else [value], name))


class PyLayerContext:
    """What one call of a PyLayer hands from ``forward`` to ``backward``. It takes any attribute."""

    non_differentiable = _Setting(None, _marked)
    not_inplace_tensors = _Setting(None, _marked)
    materialize_grads = _Setting(True, lambda value, name: bool(value))
    grad_in_dtype_consistent = _Setting(True, lambda value, name: bool(value))

    def __init__(self) -> None:
        # Has an entry for each thread that is in forward or backward.
        self._saved_by_thread: dict[int, Any] = {threading.get_ident(): None}
        self._settings: dict[str, Any] = {}

    def _check_is_running(self, name: str) -> None:
        if threading.get_ident() not in self._saved_by_thread:
            raise RuntimeError(f"{name} works only inside forward and backward")

    @property
    def container(self) -> Any:
        """What ``save_for_backward`` got, or None."""
        self._check_is_running("saved_tensor()")
        return self._saved_by_thread[threading.get_ident()]

    @container.setter
    def container(self, tensors: Any) -> None:
        self._check_is_running("save_for_backward()")
        self._saved_by_thread[threading.get_ident()] = tensors

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps ``tensors`` for ``saved_tensor()``. Changing one in place makes backward fail."""
        self.container = tensors

    def saved_tensor(self) -> Any:
        """What ``save_for_backward`` got. Inputs and outputs come with their history."""
        saved = self.container
        return () if saved is None else saved

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Says that these inputs are returned unchanged."""
        marked = _only_tensors(args, "mark_not_inplace")
        self.not_inplace_tensors = [*(self.not_inplace_tensors or ()), *marked]

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Says that these outputs carry no gradient."""
        marked = _only_tensors(args, "mark_non_differentiable")
        self.non_differentiable = [*(self.non_differentiable or ()), *marked]

    def set_materialize_grads(self, value: bool) -> None:
        """Whether a gradient that never came arrives as zeros (the default), or as None."""
        self.materialize_grads = value

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """Whether gradients are cast to the dtypes of the outputs (the default)."""
        self.grad_in_dtype_consistent = flag


def _only_tensors(values: Sequence[Any], method: str) -> list[Tensor]:
    for value in values:
        if not (value is None or isinstance(value, Tensor) or _tensors_in(value)):
            raise TypeError(f"{method} takes tensors, not {type(value).__name__}")
    return [tensor for value in values for tensor in _tensors_in(value)]


def _tensors_in(value: Any) -> list[Tensor]:
    items = value if isinstance(value, (list, tuple)) else (value,)
    return [item for item in items if isinstance(item, Tensor)]


class _Slot(NamedTuple):
    """An argument or result that has a gradient: a tensor, or a list or tuple with some."""

    is_list: bool
    stop_gradients: list[bool]


def _slots_of(values: Sequence[Any]) -> tuple[list[Tensor], list[_Slot]]:
    tensors, slots = [], []
    for value in values:
        if found := _tensors_in(value):
            tensors += found
            slots.append(_Slot(found[0] is not value, [x.stop_gradient for x in found]))
    return tensors, slots


def _with_outputs(value: Any, outputs: list[Tensor], depth: int = 2) -> Any:
    """``value`` with its tensors replaced by those that are popped off ``outputs``."""
    if isinstance(value, Tensor):
        output = outputs.pop()
        return value if _C.is_same(value, output) else output
    if depth == 0 or not isinstance(value, (list, tuple)):
        return value
    items = [_with_outputs(item, outputs, depth - 1) for item in value]
    return getattr(value, "_make", type(value))(items)


class _Rule:
    """What the graph keeps of one call."""

    outputs: list[_Slot]
    saved: Skeleton
    numbers: list[float]  # The floats among the arguments.

    def __init__(self, layer: type[PyLayer], inputs: list[_Slot]) -> None:
        self.layer = layer
        self.inputs = inputs
        self.context = PyLayerContext()

    def run_forward(self, args: Any, kwargs: Any) -> tuple[Any, tuple[Any, ...]]:
        """The result, and the report that the engine expects."""
        context = self.context
        self.numbers = [x for x in (*args, *kwargs.values()) if isinstance(x, float)]
        result = self.layer.forward(context, *args, **kwargs)
        outputs, self.outputs = _slots_of(result if isinstance(result, (list, tuple)) else [result])
        saved, self.saved = split_nest(context._saved_by_thread.pop(threading.get_ident()))
        settings = context._settings
        return result, (
            outputs,
            saved,
            settings.pop("non_differentiable", ()),
            settings.pop("not_inplace_tensors", ()),
            settings.get("materialize_grads", True),
            settings.get("grad_in_dtype_consistent", True),
        )

    def may_keep_numbers(self, saved: list[Tensor]) -> bool:
        attributes = {**vars(self.context), "_saved_by_thread": self.saved.fill(saved)}
        return may_keep_numbers(self.layer, attributes.values(), self.numbers)

    def __call__(self, grads: list[Tensor | None], saved: list[Tensor]) -> list[Tensor | None]:
        remaining = iter(grads)
        arguments = [
            tuple(next(remaining) for _ in slot.stop_gradients) if slot.is_list else next(remaining)
            for slot in self.outputs
        ]
        by_thread, thread = self.context._saved_by_thread, threading.get_ident()
        # `backward` may run a nested pass through this same node, so restore the outer entry.
        outer = {thread: by_thread[thread]} if thread in by_thread else {}
        by_thread[thread] = self.saved.fill(saved)
        try:
            return self._flat_gradients(self.layer.backward(self.context, *arguments))
        finally:
            del by_thread[thread]
            by_thread.update(outer)

    def _flat_gradients(self, result: Any) -> list[Tensor | None]:
        values = list(result) if isinstance(result, (list, tuple)) else [result]
        is_lone_list = len(self.inputs) == 1 and self.inputs[0].is_list
        if is_lone_list and values and not isinstance(values[0], (list, tuple)):
            values = [result]
        left_out = self.inputs[len(values) :]
        if len(values) > len(self.inputs) or not all(all(s.stop_gradients) for s in left_out):
            raise self._error(f"{len(values)} values for {len(self.inputs)} tensor arguments")
        values += [None] * len(left_out)
        gradients = []
        for position, (slot, value) in enumerate(zip(self.inputs, values, strict=True)):
            gradients += self._gradients_of(slot, value, f"for tensor argument {position}")
        return gradients

    def _gradients_of(self, slot: _Slot, value: Any, where: str) -> list[Tensor | None]:
        count = len(slot.stop_gradients)
        if value is None:
            return [None] * count
        if not slot.is_list and slot.stop_gradients[0]:
            raise self._error(f"a gradient {where}, which has stop_gradient=True; return None")
        items = list(value) if slot.is_list and isinstance(value, (list, tuple)) else [value]
        if len(items) != count:
            raise self._error(f"{len(items)} gradients {where}, which holds {count} tensors")
        for item in items:
            if not (item is None or isinstance(item, Tensor)):
                raise self._error(f"a {type(item).__name__} {where}, and not a Tensor or None")
        return items

    def _error(self, what: str) -> ValueError:
        return ValueError(f"(InvalidArgument) {self.layer.__name__}: backward returned {what}")


class PyLayer:
    """A function with its own gradient. Define two static methods, and call ``apply``.

    ``forward(ctx, ...)`` is not recorded. ``backward(ctx, *grads)`` gets one gradient per tensor
    result and returns one per tensor argument. If it is written with tensor ops on those gradients
    and on saved inputs and outputs, it can be differentiated again. If it also reads other values
    that depend on the inputs, a pass that needs their derivatives raises an error.
    """

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        """Computes the results."""
        raise NotImplementedError("a PyLayer must define forward")

    @staticmethod
    def backward(ctx: Any, *args: Any) -> Any:
        """Computes the gradients of the tensor arguments."""
        raise NotImplementedError("a PyLayer must define backward")

    @classmethod
    def apply(cls, /, *args: Any, **kwargs: Any) -> Any:
        """Calls ``forward``, and records ``backward`` as its gradient rule."""
        inputs, slots = _slots_of((*args, *kwargs.values()))
        rule = _Rule(cls, slots)
        result = None

        def forward() -> tuple[Any, ...]:
            nonlocal result
            result, report = rule.run_forward(args, kwargs)
            return report

        outputs = _C.call_function(cls.__name__, inputs, forward, rule)
        return _with_outputs(result, outputs[::-1])
