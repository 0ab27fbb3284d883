"""Static functions: the Python side of tracing a call, and of skipping its Python.

C++ queues, compiles and replays the ops. This module keys a call by its other arguments, keeps its
guards (see ``jit._guards``), and rebuilds the result around the tensors of a replay.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import inspect
import operator
import textwrap
import types
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import TOO_DEEP, quote
from oarlock._C import Report, Tensor
from oarlock._compat.programs import MainProgram, Outputs
from oarlock._nests import map_nest, mutable_ids, split_nest
from oarlock.device._replay import stepped_optimizers
from oarlock.jit._guards.code import Coverage
from oarlock.jit._guards.states import State, States
from oarlock.jit.dy2static._arrays import call_with_tensors, holds_array
from oarlock.jit.dy2static._keys import NoKey, Numbering, identities_in, key_of
from oarlock.nn import Layer

_ONLY_TENSORS = 0
# A failed attempt to skip costs more than the default mode. So after this many misses in a row,
# which is enough to learn 32 shapes, a function backs off: it alternates pauses with a few tries.
_MOST_MISSES = 100
_TRIES, _LONGEST_PAUSE = 8, 1024
_STATIC_GRAPH_ATTRIBUTES = (
    *("concrete_program", "concrete_program_specify_input_spec", "get_concrete_program"),
    *("inputs", "program_cache"),
)

_is_enabled = True


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Inside, this thread runs every static function as plain Python."""
    outer = _C.set_eager(True)
    try:
        yield
    finally:
        _C.set_eager(outer)


class _TensorIndex:
    """A tensor of a result, as an index into the tensor arguments followed by the outputs."""

    def __init__(self, index: int) -> None:
        self.index = index


class _ResultTemplate:
    """A result without its tensors."""

    def __init__(self, result: Any, order: list[int]) -> None:
        places = map(_TensorIndex, order)
        self._nest = map_nest(
            lambda x: next(places) if isinstance(x, Tensor) else x, result, copies_all=True
        )

    def fill(self, arguments: Sequence[Tensor], outputs: list[Tensor]) -> Any:
        if type(self._nest) is _TensorIndex:
            return outputs[0] if outputs else arguments[self._nest.index]
        return self._fill_nest([*arguments, *outputs])

    def _fill_nest(self, tensors: list[Tensor]) -> Any:
        return map_nest(
            lambda x: tensors[x.index] if type(x) is _TensorIndex else x,
            self._nest,
            copies_all=True,
        )


class _Arguments:
    """The key and the tensors of a call whose arguments are more than plain tensors."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.tensors: list[Tensor] = []
        self.key: Hashable = None
        self.obstacle = ""
        objects: list[Any] = []
        try:
            self.key = key_of((args, kwargs), self.tensors, objects)
        except NoKey as error:
            self.obstacle = f"an argument is a {error}"
        except RecursionError:
            self.tensors.clear()
            self.obstacle = "an argument holds itself"
        self.objects = {id(x): x for x in objects}

    def equals(self, other: _Arguments) -> bool:
        return self.key == other.key and all(map(operator.is_, self.tensors, other.tensors))


def _has_arrays(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a ``full_graph`` function has arguments to turn into tensors."""
    is_plain = not kwargs and _C.are_plain_tensors(args)
    return _is_enabled and not is_plain and holds_array((args, kwargs))


def _run(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Puts one Python frame in the call log, so that an empty log means that logging failed."""
    return function(*args, **kwargs)


class StaticFunction(_C.StaticCall):
    """What ``to_static`` makes of a function. ``dygraph_function`` is the original."""

    _guarded_attribute = "__wrapped__"

    def __init__(
        self,
        function: Callable[..., Any],
        input_spec: Any = None,
        full_graph: bool = False,
        device_graph: bool = False,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.input_spec = input_spec
        self._full_graph = full_graph
        self._device_graph = device_graph
        self._capture = _C.Capture(full_graph, device_graph)
        super().__init__(function, None if full_graph else self._capture)
        self._variants = Numbering()
        self._labels = Numbering()
        self._states = States()
        if full_graph and _C.note_collection not in gc.callbacks:
            gc.callbacks.append(_C.note_collection)
        self._templates: dict[int, _ResultTemplate] = {}
        self._optimizers: list[weakref.ref[Any]] = []
        self._misses = self._paused_calls = 0
        self._pause_reason = ""

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        if _C.is_eager() or (self._full_graph and _C.is_recording()):
            if self._full_graph and _has_arrays(args, kwargs):
                return call_with_tensors(self.dygraph_function, args, kwargs)
            return self.dygraph_function(*args, **kwargs)
        if not self._full_graph:
            body = functools.partial(self.dygraph_function, *args, **kwargs)
            return self._capture.defer(body, split_nest, "")
        if self._paused_calls > 0:
            return self._call_paused(args, kwargs)
        for reference in self._optimizers:
            if (optimizer := reference()) is not None:
                optimizer._configure(is_guarded=True)
        if not kwargs and (state := self._states.known.get(())) is not None:
            templates = self._templates
            if skipped := self._capture.try_skip(state.version, state.guards, args):
                self._misses = 0
                return templates[skipped[1]].fill(args, skipped[0])
        return self._trace_or_replay(args, kwargs)

    def _call_paused(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if _has_arrays(args, kwargs):
            return call_with_tensors(self, args, kwargs)
        self._paused_calls -= 1
        body = functools.partial(self.dygraph_function, *args, **kwargs)
        return self._capture.defer(body, split_nest, self._pause_reason)

    def _count_miss(self) -> None:
        self._misses += 1
        pauses, tries = divmod(self._misses - _MOST_MISSES, _TRIES)
        if pauses >= 0 and tries == 0:
            self._paused_calls = min(64 << min(pauses, 16), _LONGEST_PAUSE)
            reasons = [entry.reason for entry in self._capture.explain().breaks]
            self._pause_reason = ": ".join(["it pauses its tries to skip", *reasons[-1:]])
            self._states.end_back_off()

    def _trace_or_replay(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors: Sequence[Tensor] = args
        objects: tuple[int, ...] = ()
        arguments = None
        if kwargs or not _C.are_plain_tensors(args):
            arguments = _Arguments(args, kwargs)
            if arguments.obstacle and _has_arrays(args, kwargs):
                return call_with_tensors(self, args, kwargs)
            tensors, objects = arguments.tensors, tuple(arguments.objects)
        state = self._states.find(objects)
        # An argument that the function also reaches otherwise, as a global, needs its own trace.
        known = state.guards.guarded_among(tensors)
        variant = _ONLY_TENSORS
        if arguments or known:
            key = arguments and arguments.key
            if key and state.reach is not None and state.reach.compares_identity:
                key = key, *identities_in((args, kwargs), state.reach.addresses)
            variant = self._variants[(key, *known)]
        templates = self._templates
        results: list[Any] = []
        body = functools.partial(self._trace, args, kwargs, arguments, state, results)
        outputs, label = self._capture.call(variant, state.version, tensors, body)
        if not results:
            self._misses = 0
            return templates[label].fill(tensors, outputs)
        if _is_enabled:
            self._count_miss()
        return results[0]

    def _trace(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        arguments: _Arguments | None,
        state: State,
        results: list[Any],
    ) -> tuple[list[Tensor], int, _C.Guards | None, str]:
        """Runs the Python, and appends what it returns to ``results``. See ``run_body`` in C++."""
        tensors = arguments.tensors if arguments else args
        if obstacle := arguments and arguments.obstacle:
            _C.note_effect(obstacle)
        is_logged = _C.is_recording() and not obstacle and not self._states.backs_off(state)
        run = functools.partial(_run, self.dygraph_function, args, kwargs)
        with stepped_optimizers() as stepped:
            result, log = _C.call_and_log(run) if is_logged else (run(), [])
        results.append(result)
        if arguments and not obstacle and not arguments.equals(_Arguments(args, kwargs)):
            _C.note_effect("it changed a container among its arguments")
        optimizers = self._track_optimizers(stepped)
        objects = arguments.objects if arguments else {}
        roots = [self, *objects.values(), *optimizers]
        is_covered = bool(log) and self._states.review(
            state, tuple(objects), roots, Coverage(log), optimizers
        )
        outputs, label = self._describe(result, tensors)
        if is_covered and (reach := state.reach) is not None:
            if any(map(reach.reads_attributes_of, tensors)):
                _C.note_effect("it uses the name or an attribute of a tensor among its arguments")
            # A skipped call would return a copy.
            if not (reach.addresses | {*mutable_ids((args, kwargs))}).isdisjoint(
                mutable_ids(result)
            ):
                _C.note_effect("it returns a list or a dict that it did not make")
        return outputs, label, state.guards if is_covered else None, self._states.obstacle

    def _track_optimizers(self, stepped: Sequence[Any]) -> list[Any]:
        """Notes optimizers that each later call must configure, and returns all of them."""
        known = {id(x): x for reference in self._optimizers if (x := reference()) is not None}
        for optimizer in stepped:
            if id(optimizer) not in known:
                known[id(optimizer)] = optimizer
                optimizer._configure()  # The first time changes attributes, so it precedes guards.
        self._optimizers = [weakref.ref(optimizer) for optimizer in known.values()]
        return list(known.values())

    def _describe(self, result: Any, arguments: Sequence[Tensor]) -> tuple[list[Tensor], int]:
        """The tensors in ``result`` that are no arguments, and a number for the rest of it."""
        found: list[Tensor] = []
        try:
            key = key_of(result, found)
        except NoKey as error:
            _C.note_effect(f"it returns a {error}")
            return split_nest(result)[0], 0
        except RecursionError:
            raise RecursionError(TOO_DEEP) from None
        indices = {id(x): i for i, x in enumerate(arguments)}
        outputs = list({id(x): x for x in found if id(x) not in indices}.values())
        if not _C.are_plain_tensors(tuple(outputs)):
            _C.note_effect("it returns a tensor with a name, an attribute or a class of its own")
        indices |= {id(x): i for i, x in enumerate(outputs, len(arguments))}
        order = [indices[id(x)] for x in found]
        label = self._labels[(key, *order)]
        if label not in self._templates:
            self._templates[label] = _ResultTemplate(result, order)
        if len(self._templates) > Numbering.BOUND:
            # Traces refer to templates by label, so dropping the templates invalidates them.
            _C.advance_program_epoch()
            self._templates = {}
        return outputs, label

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        """Each instance has programs of its own, which go when it does."""
        if instance is None:
            return self
        if not isinstance(getattr(instance, "__dict__", None), dict):
            return types.MethodType(self, instance)
        methods = vars(instance).setdefault("_static_methods", _BoundMethods())
        bound = methods.get(self)
        if bound is None or bound.dygraph_function.__self__ is not instance:
            method = types.MethodType(self.dygraph_function, instance)
            bound = methods[self] = StaticFunction(method, *self._options())
        return bound

    @property
    def class_instance(self) -> Any:
        """The object whose method this is, or None."""
        return getattr(self.dygraph_function, "__self__", None)

    @property
    def code(self) -> str:
        """The function's source, which runs as it was written."""
        return textwrap.dedent(inspect.getsource(self.dygraph_function))

    def get_traced_count(self) -> int:
        """How many programs have been compiled."""
        return self._capture.explain().compiles

    def rollback(self) -> Callable[..., Any]:
        """Makes this method eager again, with the ``forward`` of every sublayer, and returns it."""
        owner = self.class_instance
        if owner is not None:
            setattr(owner, self.dygraph_function.__name__, self.dygraph_function)
        for layer in owner.sublayers() if isinstance(owner, Layer) else ():
            if isinstance(layer.forward, StaticFunction):
                layer.forward = layer.forward.dygraph_function  # type: ignore[method-assign]
        return self.dygraph_function

    def __getattr__(self, name: str) -> Any:
        if name in ("_dygraph_function", "_input_spec"):  # Paddle's older spellings.
            return getattr(self, name[1:])
        if name == "__signature__":  # `inspect` cannot read that of a call slot.
            with contextlib.suppress(ValueError):
                return inspect.signature(self.dygraph_function)
        if name in ("main_program", "outputs"):
            return MainProgram() if name == "main_program" else Outputs()
        if name in _STATIC_GRAPH_ATTRIBUTES:
            raise NotImplementedError(f"StaticFunction.{name} needs Paddle's static graph")
        raise AttributeError(f"a StaticFunction has no attribute {name!r}", name=name, obj=self)

    def __reduce__(self) -> tuple[Any, ...]:
        return StaticFunction, (self.dygraph_function, *self._options())

    def _options(self) -> tuple[Any, bool, bool]:
        return self.input_spec, self._full_graph, self._device_graph


class _BoundMethods(dict[StaticFunction, Any]):
    """A copy of the instance starts with none."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _BoundMethods, ()


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, every static function of the process runs eagerly."""
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static takes True or False, not {quote(enable_to_static_bool)}")
    global _is_enabled
    _is_enabled = enable_to_static_bool
    _C.enable_to_static(enable_to_static_bool)


def explain(function: Any) -> Report:
    """What a static function or Layer has done so far. Printing the report lists its program."""
    target = function.forward if isinstance(function, Layer) else function
    target = getattr(target, "__func__", target)
    if not isinstance(target, StaticFunction):
        raise TypeError(f"explain: {quote(function)} is not a result of to_static")
    return target._capture.explain()
