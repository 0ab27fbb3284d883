"""The methods of ``Layer`` that Paddle has from PyTorch's ``Module``, written with its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from oarlock._C import Tensor
from oarlock._typing import DTypeLike

if TYPE_CHECKING:
    from oarlock.nn.layer.layers import Layer


class IncompatibleKeys(NamedTuple):
    """What ``load_state_dict`` did not find, and what it had no place for."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def _member(layer: Layer, target: str, registry: str, kind: str) -> Any:
    path, _, name = target.rpartition(".")
    owner = layer.get_sublayer(path)
    if name not in getattr(owner, registry):
        raise AttributeError(f"{type(owner).__name__} has no {kind} {name!r}")
    return getattr(owner, registry)[name]


class ModuleMethods:
    """A base of ``Layer``."""

    def add_module(self: Any, name: str, module: Layer | None) -> None:
        """As ``add_sublayer``."""
        self.add_sublayer(name, module)

    register_module = add_module

    def register_parameter(self: Any, name: str, param: Tensor | None) -> None:
        """As ``add_parameter``."""
        self.add_parameter(name, param)

    def named_modules(
        self: Any, memo: set[Layer] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Layer]]:
        """As ``named_sublayers``, with this layer first."""
        yield from self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Layer]:
        """Yields this layer, and then its sublayers at any depth."""
        return (layer for _, layer in self.named_modules())

    def get_sublayer(self: Any, target: str) -> Layer:
        """The sublayer at a dotted path. The empty path is this layer."""
        return _member(self, target, "_sub_layers", "sublayer") if target else self

    def get_parameter(self: Any, target: str) -> Tensor:
        """The parameter at a dotted path. As in Paddle, it finds a buffer too."""
        path, _, name = target.rpartition(".")
        is_buffer = name in self.get_sublayer(path)._buffers
        return _member(self, target, "_buffers" if is_buffer else "_parameters", "parameter")

    def get_buffer(self: Any, target: str) -> Tensor:
        """The buffer at a dotted path."""
        return _member(self, target, "_buffers", "buffer")

    def set_sublayer(self: Any, target: str, layer: Layer, strict: bool = False) -> None:
        """Replaces the sublayer at a dotted path or, unless ``strict``, adds one there."""
        if not target or not isinstance(layer, ModuleMethods):
            given = f"{target!r} and a {type(layer).__name__}"
            raise ValueError(f"set_sublayer: expected a path and a Layer, not {given}")
        path, _, name = target.rpartition(".")
        owner = self.get_sublayer(path)
        if strict or hasattr(owner, name):
            owner.get_sublayer(name)
        setattr(owner, name, layer)

    get_submodule, set_submodule = get_sublayer, set_sublayer

    def load_state_dict(
        self: Any, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """As ``set_state_dict``. If ``strict``, a wrong key or shape fails before any write."""
        if assign:
            raise NotImplementedError("load_state_dict: assign=True; values are always copied")
        own = self._state_dict_impl(use_hook=False) if strict else {}
        shapes = {key: list(x.shape) for key, x in state_dict.items() if hasattr(x, "shape")}
        faults = {
            "Missing keys": [key for key in own if key not in state_dict],
            "Unexpected keys": [key for key in state_dict if strict and key not in own],
            "Other shapes": [key for key, x in own.items() if shapes.get(key, x.shape) != x.shape],
        }
        if listed := "".join(f"\n{title}: {keys}" for title, keys in faults.items() if keys):
            raise RuntimeError(f"load_state_dict: it does not fit {type(self).__name__}{listed}")
        return IncompatibleKeys(*self.set_state_dict(state_dict))

    def get_extra_state(self) -> NoReturn:
        """For subclasses to replace. As in Paddle, ``state_dict`` does not call it."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state")

    def requires_grad_(self: Any, requires_grad: bool = True) -> Any:
        """Makes all parameters need a gradient, or none, and returns the layer."""
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    def zero_grad(self: Any, set_to_none: bool = True) -> None:
        """Frees the gradients of all parameters, or zeroes them."""
        for parameter in self.parameters():
            parameter.clear_gradient(not set_to_none)

    def cpu(self: Any) -> Any:
        """Moves the layer to the CPU, and returns it."""
        return self._to_impl(device="cpu")

    def cuda(self: Any, device: Any = None) -> Any:
        """Moves the layer to a GPU, which may be given by its number, and returns it."""
        if isinstance(device, int):
            device = f"gpu:{device}"
        return self._to_impl(device="gpu" if device is None else device)

    def half(self: Any) -> Any:
        """Casts floating parameters and buffers to float16, and returns the layer."""
        return self._to_impl(dtype="float16", floating_only=True)

    def double(self: Any) -> Any:
        """Casts floating parameters and buffers to float64, and returns the layer."""
        return self._to_impl(dtype="float64", floating_only=True)

    def type(self: Any, dst_type: DTypeLike) -> Any:
        """Casts all parameters and buffers, integer ones too, and returns the layer."""
        return self._to_impl(dtype=dst_type)
