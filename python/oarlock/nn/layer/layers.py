"""The base class of layers and models.

Parameters, buffers and sublayers are listed in three registries, and are ordinary attributes as
well. So no read in ``forward`` goes through ``__getattr__``, which would slow down all of them.

Beside this module, ``_registry`` keeps registries and attributes in step, ``_members`` edits and
lists them, ``_forward_hooks`` runs a call, ``_state_dict`` gathers and loads the state, and
``_module_methods`` has PyTorch's spellings.
"""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, TypeVar

from oarlock._arguments import quote
from oarlock._C import (
    Tensor,
    advance_program_epoch,
    convert_in_place,
    forward_of,
    place_of,
    skip_getattr,
    to_dtype,
)
from oarlock._compat.layer_helper import LayerHelper
from oarlock._dtypes import FLOATING_DTYPES
from oarlock._overrides import alias_of
from oarlock._typing import DTypeLike
from oarlock.autograd import no_grad
from oarlock.base._model_names import add_layer
from oarlock.base._whole_weights import ShardedWeight, build_sharded_state_dict, whole_tensors
from oarlock.base.framework import Parameter
from oarlock.base.param_attr import InitializerLike, ParamAttrLike, new_parameter, to_param_attr
from oarlock.base.unique_name import next_name, snake_case
from oarlock.device._places import place_id
from oarlock.nn.layer._forward_hooks import (
    CallForward,
    HookRemoveHelper,
    Hooks,
    add_hook,
    call_with_hooks,
    look_for_hooks,
)
from oarlock.nn.layer._members import (
    check_new_name,
    check_type,
    distinct,
    is_descriptor,
    join_path,
    members_in,
    named_members,
    register,
    store,
    unregister,
)
from oarlock.nn.layer._module_methods import ModuleMethods
from oarlock.nn.layer._registry import MEMBERS, Registry, RegistryAttribute
from oarlock.nn.layer._state_dict import copy_into, own_state
from oarlock.tensor.creation import create_tensor

_Self = TypeVar("_Self", bound="Layer")
_Member = TypeVar("_Member")
_Classes: TypeAlias = type["Layer"] | Sequence[type["Layer"]] | None
_need_getattr: weakref.WeakSet[type] = weakref.WeakSet()


def speed_up_lookup(cls: type[Layer]) -> None:
    """Lets a class and its subclasses skip ``Layer.__getattr__``, if they have no other."""
    lookup = cls.__getattr__, cls.__getattribute__  # type: ignore[attr-defined]
    if lookup == (vars(Layer)["__getattr__"], object.__getattribute__) and cls not in _need_getattr:
        skip_getattr(cls)
    for subclass in cls.__subclasses__():
        speed_up_lookup(subclass)


class Layer(ModuleMethods):
    """A piece of a model: subclass it, assign its parts in ``__init__`` and write ``forward``.

    A Parameter or Layer that is assigned to an attribute is registered under that name. Any other
    tensor becomes a buffer that stays out of ``state_dict``.

    Writes to the dicts ``_parameters``, ``_buffers`` and ``_sub_layers`` change those attributes
    too.
    """

    _helper = LayerHelper("layer")  # Layers written for Paddle ask it for the default dtype.

    training: bool
    _full_name: str
    _dtype: DTypeLike
    _parameters = RegistryAttribute()
    _buffers = RegistryAttribute()
    _sub_layers = RegistryAttribute()
    _modules = alias_of("_sub_layers")
    _non_persistable_buffer_names_set: set[str]
    _non_persistent_buffers_set = alias_of("_non_persistable_buffer_names_set")
    _forward_pre_hooks = RegistryAttribute(Hooks)
    _forward_pre_hooks_with_kwargs_flag = RegistryAttribute(Hooks)
    _forward_post_hooks = RegistryAttribute(Hooks)
    _forward_post_hooks_with_kwargs_flag = RegistryAttribute(Hooks)
    _forward_post_hooks_always_called = RegistryAttribute(Hooks)
    _state_dict_hooks = RegistryAttribute(Hooks)
    _is_hooked = False  # True for a layer with hooks, and for a class with its own `_build_once`.
    _built = False
    _cast_to_low_precision = True  # Read by amp.decorate.
    _save_dtype: str | None = None  # Set by amp.decorate.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        speed_up_lookup(cls)
        if cls._build_once is not Layer._build_once:
            cls._is_hooked = True
            look_for_hooks()

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike = "float32") -> None:
        scope = snake_case(type(self).__name__) if name_scope is None else name_scope
        state = vars(self)
        state.update(
            training=True,
            _full_name=next_name(scope),
            _dtype=dtype,
            _non_persistable_buffer_names_set=set(),
        )
        for kind in MEMBERS:
            state[kind] = registry = Registry()
            registry.owners.append(weakref.ref(self))
        add_layer(self)

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        own = vars(self)
        own.update(attributes or {})
        if "_saved_buffers" in own:  # As version 0.1.0 pickled it.
            saved = own.pop("_saved_buffers")
            own["_non_persistable_buffer_names_set"] = own["_buffers"].keys() - saved
            own.update({kind: Registry(own[kind]) for kind in MEMBERS})
        self._attach_registries()
        for hook in own.pop("_call_hooks", ()):
            hook.register(self)
        for name, value in slots.items():
            setattr(self, name, value)
        add_layer(self)

    def _attach_registries(self, replaced: Registry | None = None) -> None:
        """Becomes an owner of the registries that were written straight into ``__dict__``."""
        for name, registry in list(vars(self).items()):
            attribute = getattr(type(self), name, None)
            is_attached = isinstance(registry, Registry) and weakref.ref(self) in registry.owners
            if isinstance(attribute, RegistryAttribute) and not is_attached:
                attribute.install(self, registry, replaced)

    @classmethod
    def _need_getattr(cls) -> None:
        """Undoes ``speed_up_lookup`` for this class."""
        if cls not in _need_getattr:
            _need_getattr.add(cls)
            is_inherited = "__getattr__" not in vars(cls)
            cls.__getattr__ = cls.__getattr__  # type: ignore[attr-defined]
            if is_inherited:
                del cls.__getattr__  # type: ignore[attr-defined]
            speed_up_lookup(cls)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """The layer's computation, which calling the layer runs."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    if TYPE_CHECKING:

        def __call__(self, *inputs: Any, **kwargs: Any) -> Any: ...

    else:
        __call__ = CallForward(forward_of)

        def __getattr__(self, name: str) -> Any:
            """The member of that name. Most classes skip this; see ``speed_up_lookup``."""
            # Not MEMBERS: the guards of static functions cover only names that code spells out.
            for kind in ("_parameters", "_sub_layers", "_buffers"):
                if name in vars(self).get(kind, ()):
                    return vars(self)[kind][name]
            return object.__getattribute__(self, name)

    def _dygraph_call_func(self, /, *inputs: Any, **kwargs: Any) -> Any:
        """What a call runs while the layer has hooks, or has yet to run ``_build_once``."""
        return call_with_hooks(self, inputs, kwargs)

    def _build_once(self, *inputs: Any, **kwargs: Any) -> None:
        """An override runs once, before the first ``forward`` and with its arguments."""

    def _registry_changed(self, registry: Registry, key: Any) -> None:
        """Runs after an entry of one of the layer's registries was set or deleted."""

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Calls ``hook(layer, inputs)`` before ``forward``. Any result but None replaces them.

        ``with_kwargs``, it is ``hook(layer, inputs, kwargs)``, and returns None or both.
        """
        option = self._forward_pre_hooks_with_kwargs_flag, with_kwargs
        return add_hook(hook, self._forward_pre_hooks, prepend, option)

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
        return add_hook(
            hook,
            self._forward_post_hooks,
            prepend,
            (self._forward_post_hooks_with_kwargs_flag, with_kwargs),
            (self._forward_post_hooks_always_called, always_call),
        )

    register_forward_hook = register_forward_post_hook

    def register_state_dict_hook(self, hook: Callable[..., Any]) -> HookRemoveHelper:
        """Calls ``hook(state)`` once ``state_dict`` has gathered this layer. It may edit ``state``.

        Any result but None replaces it, if ``state_dict`` was called on this very layer.
        """
        return add_hook(hook, self._state_dict_hooks, False)

    def backward(self, *inputs: Any) -> NoReturn:
        """An error: gradients follow from ``forward``. A ``PyLayer`` can define its own."""
        raise ValueError("a Layer has no backward; call it on the loss, or write a PyLayer")

    def full_name(self) -> str:
        """The layer's unique name, such as ``linear_0``."""
        return self._full_name

    def train(self: _Self, mode: bool = True) -> _Self:
        """Sets ``training`` to ``mode``, here and in every sublayer."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode must be True or False, got {quote(mode)}")
        self.training = mode
        for layer in self.sublayers():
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

        Later ops always wait for the copy, whether it is ``blocking`` or not.
        """
        return self._to_impl(
            device=device, dtype=dtype, blocking=blocking, non_blocking=non_blocking
        )

    def astype(self: _Self, dtype: DTypeLike | None = None) -> _Self:
        """The same as ``to(dtype=dtype)``."""
        if dtype is None:
            raise ValueError("astype: give a dtype")
        return Layer.to(self, dtype=dtype)

    def float(self: _Self, excluded_layers: _Classes = None) -> _Self:
        """Casts floating parameters and buffers to float32, except in layers of these classes."""
        return self._cast_except("float32", excluded_layers)

    def float16(self: _Self, excluded_layers: _Classes = None) -> _Self:
        """As ``float``, to float16."""
        return self._cast_except("float16", excluded_layers)

    def bfloat16(self: _Self, excluded_layers: _Classes = None) -> _Self:
        """As ``float``, to bfloat16."""
        return self._cast_except("bfloat16", excluded_layers)

    def _cast_except(self: _Self, dtype: str, excluded_layers: _Classes) -> _Self:
        excluded = excluded_layers or ()
        classes = (excluded,) if isinstance(excluded, type) else tuple(excluded)
        for layer in self.sublayers(include_self=True):
            if not isinstance(layer, classes):
                layer._cast_own(dtype, only_floating=True)
        return self

    def _cast_own(self, dtype: DTypeLike, only_floating: bool) -> None:
        self._to_impl(dtype=dtype, include_sublayers=False, floating_only=only_floating)

    def _to_impl(
        self: _Self,
        device: Any = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
        include_sublayers: bool = True,
        floating_only: bool = False,
    ) -> _Self:
        """All moves and casts come here. ``_apply`` passes each tensor to ``_transform``."""
        # A layer without tensors refuses a wrong device or dtype too.
        if device is not None:
            place_id(device)
        if dtype is not None:
            to_dtype(dtype)
        for name, value in (("blocking", blocking), ("non_blocking", non_blocking)):
            if not isinstance(value, bool | None):
                raise AssertionError(f"to: {name} must be True, False or None, got {value!r}")

        def convert(tensor: Tensor, *target: Any) -> Tensor:
            is_kept = floating_only and tensor.dtype not in FLOATING_DTYPES
            return tensor if is_kept else self._transform(tensor, *target)

        waits = blocking is not False and not non_blocking
        self._apply(convert, device, dtype, waits, include_sublayers)
        return self

    def _apply(
        self,
        func: Callable[..., Tensor | None],
        device: Any,
        dtype: DTypeLike | None,
        blocking: bool | None,
        include_sublayers: bool = True,
    ) -> None:
        """Calls ``func(tensor, device, dtype, blocking)``. Its result replaces a buffer."""
        for child in self.children() if include_sublayers else ():
            child._apply(func, device, dtype, blocking, include_sublayers)
        with no_grad():
            for _, parameter in members_in(self, "_parameters"):
                func(parameter, device, dtype, blocking)
        for name, buffer in members_in(self, "_buffers"):
            if (result := func(buffer, device, dtype, blocking)) is not None:
                self._buffers[name] = result
        if dtype is not None:
            self._dtype = dtype

    def _transform(
        self, t: Tensor, device: Any, dtype: DTypeLike | None, blocking: bool | None
    ) -> Tensor:
        """Moves and casts ``t`` and its gradient in place, and returns it."""
        if t.is_sparse():  # It cannot change in place, so a copy replaces the buffer.
            return t.to(device=device, dtype=dtype)
        if dtype is not None:
            convert_in_place(t, to_dtype(dtype), place_of(t))
        if device is not None:
            convert_in_place(t, t.dtype, place_id(device))
        return t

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

    def create_tensor(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """A tensor without elements that is named after this layer, for ``assign`` to fill."""
        full_name = f"{self._full_name}.{name or next_name('_generated_var')}"
        return create_tensor(dtype or self._dtype, full_name, bool(persistable))

    create_variable = create_tensor

    def add_parameter(self, name: str, parameter: _Member) -> _Member:
        """Registers ``parameter`` under ``name``, and returns it."""
        check_new_name(self, "parameter", name, self._parameters)
        check_type("parameter", name, parameter, Parameter)
        register(self, self._parameters, name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: _Member) -> _Member:
        """Registers ``sublayer`` under ``name``, and returns it."""
        check_type("sublayer", name, sublayer, Layer)
        register(self, self._sub_layers, str(name), sublayer)
        return sublayer

    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Registers state that is not trained. If ``persistable``, it is in ``state_dict``."""
        check_new_name(self, "buffer", name, self._buffers)
        check_type("buffer", name, tensor, Tensor)
        register(self, self._buffers, name, tensor)
        if persistable:
            self._non_persistable_buffer_names_set.discard(name)
        else:
            self._non_persistable_buffer_names_set.add(name)

    def __setattr__(self, name: str, value: Any) -> None:
        state = vars(self)
        if name not in state or state[name] is not value:
            advance_program_epoch()
        registry, in_class = None, getattr(type(self), name, None)
        if isinstance(in_class, property):
            pass
        elif not ("_parameters" in state and "_sub_layers" in state and "_buffers" in state):
            if isinstance(value, Parameter | Layer):
                raise ValueError(f"call super().__init__() before assigning {name!r}")
        elif isinstance(value, Parameter) or name in state["_parameters"]:
            check_type("parameter", name, value, Parameter)
            register(self, registry := self._parameters, name, value)
        elif isinstance(value, Layer) or name in state["_sub_layers"]:
            check_type("sublayer", name, value, Layer)
            register(self, registry := self._sub_layers, name, value)
        elif isinstance(value, Tensor) or name in state["_buffers"]:
            check_type("buffer", name, value, Tensor)
            if name not in state["_buffers"]:
                self._non_persistable_buffer_names_set.add(name)
            store(self, registry := self._buffers, name, value)
        if in_class is not None and is_descriptor(self, name):
            object.__setattr__(self, name, value)
            if name in ("__class__", "__dict__"):
                self._attach_registries()
        elif registry is None or type(registry) is Registry:
            state[name] = value

    def __delattr__(self, name: str) -> None:
        advance_program_epoch()
        if any(name in vars(self).get(kind, ()) for kind in MEMBERS):
            unregister(self, name)
        elif name in vars(self) and not is_descriptor(self, name):
            del vars(self)[name]
        else:
            object.__delattr__(self, name)

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """Yields each direct sublayer once, with its name."""
        return distinct(members_in(self, "_sub_layers"))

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
        for name, child in members_in(self, "_sub_layers"):
            yield from child.named_sublayers(
                prefix=join_path(prefix, name),
                include_self=True,
                layers_set=seen,
                remove_duplicate=remove_duplicate,
            )

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        """The sublayers at any depth, parents first."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yields the parameters, frozen ones too, with their dotted paths."""
        return named_members(self, "_parameters", prefix, include_sublayers, remove_duplicate)

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """The parameters, frozen ones too. One that is shared appears once."""
        return [member for _, member in self.named_parameters(include_sublayers=include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yields the buffers with their dotted paths."""
        return named_members(self, "_buffers", prefix, include_sublayers, remove_duplicate)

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
        return self._state_dict_impl(
            destination=destination,
            include_sublayers=include_sublayers,
            structured_name_prefix=structured_name_prefix if prefix is None else prefix,
            use_hook=use_hook,
            keep_vars=keep_vars,
        )

    def sharded_state_dict(self, structured_name_prefix: str = "") -> dict[str, ShardedWeight]:
        """``state_dict``, as sharded checkpoints describe it. No weight may be split."""
        own = self._state_dict_impl(include_sublayers=False)
        weights = build_sharded_state_dict(own, prefix=structured_name_prefix)
        for name, layer in self._sub_layers.items():
            if layer is not None:
                weights |= layer.sharded_state_dict(f"{structured_name_prefix}{name}.")
        return weights

    def full(
        self, aoa_config: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> Iterator[tuple[str, Tensor]]:
        """The state's names and tensors, rearranged by the statements of ``aoa_config``."""
        kwargs.pop("memory_growth_threshold", None)  # Only one tensor is made at a time.
        if given := [name for name, value in kwargs.items() if value is not None]:
            raise NotImplementedError(f"full: {given} are for split weights, which it cannot join")
        from oarlock.base._renaming import Renaming

        return Renaming(whole_tensors(self.sharded_state_dict()), aoa_config).results()

    def to_static_state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Tensor]:
        """As ``state_dict``, with the buffers that are not persistable too."""
        return self._state_dict_impl(
            destination, include_sublayers, structured_name_prefix, True, use_hook, keep_vars
        )

    def _state_dict_impl(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        include_non_persistable_buffer: bool = False,
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Tensor]:
        """What ``state_dict`` and ``set_state_dict`` ask of this layer, and of each sublayer."""
        state: dict[str, Tensor] = OrderedDict() if destination is None else destination
        for name, tensor in own_state(self, include_non_persistable_buffer, use_hook):
            state[f"{structured_name_prefix}{name}"] = tensor if keep_vars else tensor.detach()
        options = include_non_persistable_buffer, use_hook, keep_vars
        for name, child in members_in(self, "_sub_layers") if include_sublayers else ():
            child._state_dict_impl(state, True, f"{structured_name_prefix}{name}.", *options)
        for hook in list(vars(self).get("_state_dict_hooks", {}).values()) if use_hook else ():
            if (replacement := hook(state)) is not None:
                state = replacement
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copies tensors or arrays into the layer; returns the missing and the unexpected keys.

        A value that is absent or has another shape is skipped with a warning. One of another dtype
        is an AssertionError, raised before anything is written. With
        ``use_structured_name=False`` the keys are tensor names instead of paths.
        """
        targets = self._state_dict_impl(use_hook=False)
        return copy_into(targets, state_dict, use_structured_name, self._save_dtype)

    load_dict = set_dict = set_state_dict

    def extra_repr(self) -> str:
        """The settings that ``repr`` shows between the parentheses."""
        return ""

    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}" for name, child in self._sub_layers.items()]
        body = "".join(f"\n{line}" for line in lines).replace("\n", "\n  ")
        end = "\n)" if lines else ")"
        return f"{type(self).__name__}({self.extra_repr()}{body}{end}"
