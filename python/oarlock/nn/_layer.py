"""The base class of layers and models.

Parameters, buffers and sublayers are listed in three registries, and are ordinary attributes as
well. So the class needs no ``__getattr__``, which would slow down every read in ``forward``.
"""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import oarlock
from oarlock._C import (
    Tensor,
    advance_program_epoch,
    convert_in_place,
    forward_of,
    place_of,
    to_dtype,
)
from oarlock._model_names import add_layer
from oarlock._names import snake_case, unique_name
from oarlock._parameter import (
    FLOATING_DTYPES,
    InitializerLike,
    ParamAttrLike,
    Parameter,
    new_parameter,
    to_param_attr,
)
from oarlock.device._places import place_id
from oarlock.nn._forward_hooks import ForwardHook, HookRemoveHelper, add_hook, look_for_hooks

if TYPE_CHECKING:
    from oarlock._typing import DTypeLike

_Self = TypeVar("_Self", bound="Layer")
_Member = TypeVar("_Member")


class _CallForward(property):
    """``__call__`` as a descriptor that hands out ``forward``: a call adds no Python frame."""

    def __call__(self, layer: Layer, /, *inputs: Any, **kwargs: Any) -> Any:
        """Runs ``forward``."""
        return forward_of(layer)(*inputs, **kwargs)


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _distinct(named: Iterable[tuple[str, _Member]]) -> Iterator[tuple[str, _Member]]:
    seen = set()
    for name, member in named:
        if id(member) not in seen:
            seen.add(id(member))
            yield name, member


def _present(registry: Mapping[str, _Member | None]) -> list[tuple[str, _Member]]:
    return [(name, member) for name, member in registry.items() if member is not None]


def _check_type(role: str, name: str, value: object, expected: type) -> None:
    if value is not None and not isinstance(value, expected):
        raise TypeError(
            f"{role} {name!r} must be a {expected.__name__} or None, got {type(value).__name__}"
        )


def _as_saved(tensor: Tensor, dtype: str) -> Tensor:
    if tensor.dtype not in FLOATING_DTYPES or tensor.dtype == to_dtype(dtype):
        return tensor
    copy = tensor.detach().astype(dtype)
    copy.name = tensor.name
    return copy


class Layer:
    """A piece of a model: subclass it, assign its parts in ``__init__`` and write ``forward``.

    A Parameter or Layer that is assigned to an attribute is registered under that name. Any other
    tensor becomes a buffer that stays out of ``state_dict``.
    """

    training: bool
    _full_name: str
    _dtype: DTypeLike
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _sub_layers: dict[str, Layer | None]
    _saved_buffers: set[str]
    _call_hooks: Sequence[ForwardHook] = ()
    _save_dtype: str | None = None  # Set by amp.decorate.

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike = "float32") -> None:
        scope = snake_case(type(self).__name__) if name_scope is None else name_scope
        vars(self).update(
            training=True,
            _full_name=unique_name(scope),
            _dtype=dtype,
            _parameters={},
            _buffers={},
            _sub_layers={},
            _saved_buffers=set(),
        )
        add_layer(self)

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        vars(self).update(attributes or {})
        for name, value in slots.items():
            setattr(self, name, value)
        if "_call_hooks" in vars(self):
            look_for_hooks()
        add_layer(self)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """The layer's computation, which calling the layer runs."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    if TYPE_CHECKING:

        def __call__(self, *inputs: Any, **kwargs: Any) -> Any: ...

    else:
        __call__ = _CallForward(forward_of)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Calls ``hook(layer, inputs)`` before ``forward``. Any result but None replaces them.

        ``with_kwargs``, it is ``hook(layer, inputs, kwargs)``, and returns None or both.
        """
        return add_hook(self, ForwardHook(hook, True, with_kwargs, False), prepend)

    def register_forward_post_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookRemoveHelper:
        """Calls ``hook(layer, inputs, output)`` after ``forward``. Any result but None replaces it.

        ``with_kwargs`` passes them before ``output``. ``always_call`` runs it after an error too.
        """
        return add_hook(self, ForwardHook(hook, False, with_kwargs, always_call), prepend)

    def full_name(self) -> str:
        """The layer's unique name, such as ``linear_0``."""
        return self._full_name

    def train(self: _Self, mode: bool = True) -> _Self:
        """Sets ``training`` to ``mode``, here and in every sublayer."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode must be True or False, got {mode!r}")
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self: _Self) -> _Self:
        """Switches this layer and every sublayer to inference."""
        return Layer.train(self, False)

    def apply(self: _Self, fn: Callable[[Layer], object]) -> _Self:
        """Calls ``fn`` on every sublayer, children before parents, and last on this layer."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def to(
        self: _Self,
        device: Any = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> _Self:
        """Moves or casts every parameter, gradient and buffer in place, integer ones too.

        A tensor whose dtype changes loses its gradient hooks and its optimizer state. Later ops
        always wait for the copy, whether it is ``blocking`` or not.
        """
        place = None if device is None else place_id(device)
        for name, value in (("blocking", blocking), ("non_blocking", non_blocking)):
            if not isinstance(value, bool | None):
                raise AssertionError(f"to: {name} must be True, False or None, got {value!r}")
        for layer in self.sublayers(include_self=True):
            if dtype is not None:
                layer._cast_own(dtype, only_floating=False)
            if place is not None:
                for _, tensor in (*_present(layer._parameters), *_present(layer._buffers)):
                    convert_in_place(tensor, tensor.dtype, place)
        return self

    def astype(self: _Self, dtype: DTypeLike | None = None) -> _Self:
        """The same as ``to(dtype=dtype)``."""
        if dtype is None:
            raise ValueError("astype: give a dtype")
        return Layer.to(self, dtype=dtype)

    def float(
        self: _Self, excluded_layers: type[Layer] | Sequence[type[Layer]] | None = None
    ) -> _Self:
        """Casts floating parameters and buffers to float32, except in layers of these classes."""
        excluded = excluded_layers or ()
        classes = (excluded,) if isinstance(excluded, type) else tuple(excluded)
        for layer in self.sublayers(include_self=True):
            if not isinstance(layer, classes):
                layer._cast_own("float32", only_floating=True)
        return self

    def _cast_own(self, dtype: DTypeLike, only_floating: bool) -> None:
        target = to_dtype(dtype)
        for _, tensor in (*_present(self._parameters), *_present(self._buffers)):
            if not only_floating or tensor.dtype in FLOATING_DTYPES:
                convert_in_place(tensor, target, place_of(tensor))
        self._dtype = dtype

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: ParamAttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: InitializerLike | None = None,
        device: Any = None,
    ) -> Any:
        """A Parameter named after this layer, or None if ``attr`` is False.

        Assign it to an attribute to register it. Without an initializer, a bias is zero and a
        weight is Xavier uniform.
        """
        place = place_id(device)
        if attr is False:
            return None
        options = to_param_attr(attr)
        made = new_parameter(self._full_name, shape, dtype, options, is_bias, default_initializer)
        if device is not None:
            convert_in_place(made, made.dtype, place)
        return made

    def add_parameter(self, name: str, parameter: _Member) -> _Member:
        """Registers ``parameter`` under ``name``, and returns it."""
        self._check_new_name("parameter", name, self._parameters)
        _check_type("parameter", name, parameter, Parameter)
        self._register(self._parameters, name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: _Member) -> _Member:
        """Registers ``sublayer`` under ``name``, and returns it."""
        _check_type("sublayer", name, sublayer, Layer)
        if isinstance(name, str) and not hasattr(type(self), name):
            self._register(self._sub_layers, name, sublayer)
        else:
            # A sublayer that is called "apply" or "train" must not hide the method.
            advance_program_epoch()
            self._sub_layers[str(name)] = sublayer  # type: ignore[assignment]
        return sublayer

    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Registers state that is not trained. If ``persistable``, it is in ``state_dict``."""
        self._check_new_name("buffer", name, self._buffers)
        _check_type("buffer", name, tensor, Tensor)
        self._register(self._buffers, name, tensor)
        if persistable:
            self._saved_buffers.add(name)
        else:
            self._saved_buffers.discard(name)

    def __setattr__(self, name: str, value: Any) -> None:
        state = vars(self)
        if name not in state or state[name] is not value:
            advance_program_epoch()
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif "_parameters" not in state:
            if isinstance(value, Parameter | Layer):
                raise ValueError(f"call super().__init__() before assigning {name!r}")
            state[name] = value
        elif isinstance(value, Parameter) or name in self._parameters:
            _check_type("parameter", name, value, Parameter)
            self._register(self._parameters, name, value)
        elif isinstance(value, Layer) or name in self._sub_layers:
            _check_type("sublayer", name, value, Layer)
            self._register(self._sub_layers, name, value)
        elif isinstance(value, Tensor) or name in self._buffers:
            _check_type("buffer", name, value, Tensor)
            state[name] = self._buffers[name] = value
        else:
            state[name] = value

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        self._unregister(name)

    def _register(self, registry: dict[str, Any], name: str, value: object) -> None:
        if name not in registry:
            self._unregister(name)
        elif registry[name] is not value:
            advance_program_epoch()
        vars(self)[name] = registry[name] = value

    def _unregister(self, name: str) -> None:
        advance_program_epoch()
        for registry in (self._parameters, self._buffers, self._sub_layers):
            registry.pop(name, None)
        self._saved_buffers.discard(name)

    def _check_new_name(self, role: str, name: str, registry: Mapping[str, object]) -> None:
        if not isinstance(name, str):
            raise TypeError(f"the name of a {role} must be a string, got {name!r}")
        if not name or "." in name:
            raise KeyError(f"the name of a {role} cannot be empty or hold a dot, got {name!r}")
        if name not in registry and hasattr(self, name):
            raise KeyError(f"cannot add {role} {name!r}: the attribute exists already")

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """Yields each direct sublayer once, with its name."""
        return _distinct(_present(self._sub_layers))

    def children(self) -> Iterator[Layer]:
        """Yields each direct sublayer once."""
        return (child for _, child in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Layer] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Layer]]:
        """Yields the sublayers at any depth, parents first, with their dotted paths.

        Layers in ``layers_set`` are left out, and those yielded are added to it.
        """
        seen = set() if layers_set is None else layers_set
        if self in seen and remove_duplicate:
            return
        if remove_duplicate:
            seen.add(self)
        if include_self:
            yield prefix, self
        for name, child in _present(self._sub_layers):
            yield from child.named_sublayers(_join(prefix, name), True, seen, remove_duplicate)

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        """The sublayers at any depth, parents first."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def _named_members(
        self, registry: str, prefix: str, include_sublayers: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        layers: Iterable[tuple[str, Layer]] = [(prefix, self)]
        if include_sublayers:
            layers = self.named_sublayers(prefix, True, remove_duplicate=remove_duplicate)
        members = (
            (_join(path, name), member)
            for path, layer in layers
            for name, member in _present(getattr(layer, registry))
        )
        return _distinct(members) if remove_duplicate else members

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yields the parameters, frozen ones too, with their dotted paths."""
        return self._named_members("_parameters", prefix, include_sublayers, remove_duplicate)

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """The parameters, frozen ones too. One that is shared appears once."""
        return [member for _, member in self.named_parameters(include_sublayers=include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yields the buffers with their dotted paths."""
        return self._named_members("_buffers", prefix, include_sublayers, remove_duplicate)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """The buffers, persistable or not."""
        return [member for _, member in self.named_buffers(include_sublayers=include_sublayers)]

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Zeroes the gradients of the trainable parameters, or frees them."""
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
        *,
        prefix: str | None = None,
    ) -> dict[str, Tensor]:
        """The parameters and persistable buffers by dotted path. Nothing is copied.

        ``keep_vars=False`` detaches them. ``prefix`` is another name for
        ``structured_name_prefix``. The ``save_dtype`` of ``amp.decorate`` gives cast copies
        instead, unless ``use_hook`` is false.
        """
        state: dict[str, Tensor] = OrderedDict() if destination is None else destination
        start = structured_name_prefix if prefix is None else prefix
        layers: Iterable[tuple[str, Layer]] = [("", self)]
        if include_sublayers:
            layers = self.named_sublayers(include_self=True, remove_duplicate=False)
        for path, layer in layers:
            saved = [item for item in _present(layer._buffers) if item[0] in layer._saved_buffers]
            for name, tensor in (*_present(layer._parameters), *saved):
                if use_hook and layer._save_dtype is not None:
                    tensor = _as_saved(tensor, layer._save_dtype)
                state[start + _join(path, name)] = tensor if keep_vars else tensor.detach()
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copies tensors or arrays into the layer; returns the missing and the unexpected keys.

        A value that is absent or has another shape is skipped with a warning. One of another dtype
        is an AssertionError, raised before anything is written. With
        ``use_structured_name=False`` the keys are tensor names instead of paths.
        """
        missing, matched, writes = [], set(), []
        for path, target in Layer.state_dict(self, use_hook=False).items():
            key = path if use_structured_name else target.name
            if key not in state_dict:
                warnings.warn(f"{path} is not loaded: there is no key {key!r}", stacklevel=2)
                missing.append(key)
                continue
            value = state_dict[key]
            value = value if isinstance(value, Tensor) else oarlock.to_tensor(value)
            if value.shape != target.shape:
                shapes = f"its shape is {list(target.shape)}, not {list(value.shape)}"
                warnings.warn(f"{path} is not loaded: {shapes}", stacklevel=2)
                missing.append(key)
                continue
            was_cast = self._save_dtype is not None and value.dtype == to_dtype(self._save_dtype)
            if was_cast and target.dtype in FLOATING_DTYPES:
                value = value.astype(target.dtype)
            if value.dtype != target.dtype:
                raise AssertionError(f"{path} has dtype {target.dtype}, not {value.dtype}")
            matched.add(key)
            writes.append((target, value))
        for target, value in writes:
            target.set_value(value)
        return missing, [key for key in state_dict if key not in matched]

    load_dict = set_dict = set_state_dict

    def extra_repr(self) -> str:
        """The settings that ``repr`` shows between the parentheses."""
        return ""

    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}" for name, child in self._sub_layers.items()]
        body = "".join(f"\n{line}" for line in lines).replace("\n", "\n  ")
        end = "\n)" if lines else ")"
        return f"{type(self).__name__}({self.extra_repr()}{body}{end}"
