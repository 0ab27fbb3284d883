"""Layers that hold other layers, or parameters."""

from __future__ import annotations

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, TypeVar

from oarlock._arguments import keyword_alias
from oarlock._overrides import replaces_method
from oarlock.base.framework import Parameter
from oarlock.nn.layer.layers import Layer

_Self = TypeVar("_Self", bound="_LayerSequence")


class _LayerSequence(Layer):
    """The base of lists of layers. Its hot methods read ``__dict__``, to skip a descriptor."""

    def __len__(self) -> int:
        return len(self.__dict__["_sub_layers"])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.__dict__["_sub_layers"].values())

    def __getitem__(self, index: int | str | slice) -> Any:
        if isinstance(index, slice):
            return self._of(list(self._sub_layers.values())[index])
        return self.__dict__["_sub_layers"][self._name_at(index)]

    def __setitem__(self, index: int | str, sublayer: Layer) -> None:
        self.add_sublayer(index if isinstance(index, str) else self._name_at(index), sublayer)

    def append(self: _Self, sublayer: Layer) -> _Self:
        """Adds a layer at the end, under the next free number."""
        self.add_sublayer(self._free_name(), sublayer)
        return self

    def extend(self: _Self, sublayers: Iterable[Layer]) -> _Self:
        """Appends each layer."""
        for sublayer in list(sublayers):
            _LayerSequence.append(self, sublayer)
        return self

    def _free_name(self) -> str:
        layers = self._sub_layers
        return next(name for name in map(str, itertools.count(len(layers))) if name not in layers)

    def _class_of_slices(self, base: type) -> Any:
        """``base`` if a subclass replaces only ``__init__``, whose arguments are unknown."""
        only_fills = replaces_method(self, base, "__init__") and type(self).forward is base.forward  # type: ignore[attr-defined]
        return base if only_fills else type(self)

    def _of(self, layers: list[Layer]) -> _LayerSequence:
        raise NotImplementedError

    def _name_at(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        position = operator.index(index)
        names: list[str] = list(self.__dict__["_sub_layers"])
        if not -len(names) <= position < len(names):
            raise IndexError(f"index {position} is outside {len(names)} layers")
        return names[position]

    def _insert(self, index: int, sublayer: Layer) -> None:
        if not -len(self) <= index <= len(self):
            raise IndexError(f"cannot insert at {index} among {len(self)} layers")
        *layers, added = _LayerSequence.append(self, sublayer)._sub_layers.values()
        layers.insert(index, added)
        self._renumber(layers)

    def _renumber(self, layers: list[Layer]) -> None:
        self._sub_layers.clear()
        self._sub_layers.update((str(number), layer) for number, layer in enumerate(layers))


class LayerList(_LayerSequence):
    """A list whose layers are registered, under the names "0", "1", and so on."""

    @keyword_alias("modules", "sublayers")
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        if sublayers is not None:
            _LayerSequence.extend(self, sublayers)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in ("_get_abs_idx", "_get_abs_string_index"):
            if hasattr(cls, name):
                raise NotImplementedError(
                    f"{cls.__name__}.{name} would never be called; override __getitem__ instead"
                )

    def __getitem__(self, index: int | str | slice) -> Any:
        # Models index their lists in forward, and here the position is the name.
        if (
            type(index) is int
            and (layer := self.__dict__["_sub_layers"].get(str(index))) is not None
        ):
            return layer
        return super().__getitem__(index)

    def __delitem__(self, index: int | slice) -> None:
        layers = list(self._sub_layers.values())
        del layers[index]
        self._renumber(layers)

    def __add__(self, other: Iterable[Layer]) -> LayerList:
        return LayerList([*self, *other])

    def __iadd__(self, other: Iterable[Layer]) -> LayerList:
        return self.extend(other)

    def insert(self, index: int, sublayer: Layer) -> None:
        """Puts a layer before position ``index``."""
        self._insert(index, sublayer)

    def pop(self, key: int | slice) -> Any:
        """Removes and returns the layer at a position, or the layers of a slice."""
        removed = self[key]
        del self[key]
        return removed

    def _of(self, layers: list[Layer]) -> LayerList:
        return self._class_of_slices(LayerList)(layers)


class Sequential(_LayerSequence):
    """Feeds each layer's result to the next.

    Give it layers, which are named "0", "1" and so on; or ``(name, layer)`` pairs; or one dict.
    """

    def __init__(self, *layers: Layer | tuple[str, Layer] | Mapping[str, Layer]) -> None:
        super().__init__()
        entries: Iterable[Any] = layers
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            entries = layers[0].items()
        for number, entry in enumerate(entries):
            name, layer = entry if isinstance(entry, tuple | list) else (str(number), entry)
            self.add_sublayer(name, layer)

    def forward(self, input: Any) -> Any:
        for layer in self.__dict__["_sub_layers"].values():
            input = layer(input)
        return input

    def __delitem__(self, name: int | str) -> None:
        """Removes the layer of that name or number. The others keep theirs."""
        del self._sub_layers[str(name)]

    def append(self, module: Layer) -> Sequential:
        """Adds a layer at the end, under the next free number."""
        return super().append(module)

    def extend(self, sequential: Iterable[Layer]) -> Sequential:
        """Appends each layer."""
        for layer in list(sequential):
            self.append(layer)
        return self

    def insert(self, index: int, module: Layer) -> Sequential:
        """Puts a layer before position ``index``, and numbers all layers afresh."""
        self._insert(index, module)
        return self

    def _of(self, layers: list[Layer]) -> Sequential:
        return self._class_of_slices(Sequential)(*layers)


class LayerDict(Layer):
    """An ordered dict whose layers are registered under their keys."""

    @keyword_alias("modules", "sublayers")
    def __init__(
        self, sublayers: LayerDict | Mapping[str, Layer] | Iterable[tuple[str, Layer]] | None = None
    ) -> None:
        super().__init__()
        if sublayers is not None:
            self.update(sublayers)

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sub_layers)

    def __contains__(self, key: object) -> bool:
        return key in self._sub_layers

    def __getitem__(self, key: str) -> Any:
        return self.__dict__["_sub_layers"][key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        del self._sub_layers[key]

    def pop(self, key: str) -> Any:
        """Removes and returns the layer of that key."""
        return self._sub_layers.pop(key)

    def clear(self) -> None:
        """Removes every layer."""
        self._sub_layers.clear()

    def keys(self) -> KeysView[str]:
        """The keys, in order."""
        return self._sub_layers.keys()

    def values(self) -> ValuesView[Any]:
        """The layers, in order."""
        return self._sub_layers.values()

    def items(self) -> ItemsView[str, Any]:
        """The pairs of key and layer, in order."""
        return self._sub_layers.items()

    def update(
        self, sublayers: LayerDict | Mapping[str, Layer] | Iterable[tuple[str, Layer]]
    ) -> None:
        """Adds or replaces layers, from a dict or from pairs."""
        pairs = sublayers.items() if isinstance(sublayers, LayerDict | Mapping) else sublayers
        for key, sublayer in list(pairs):
            self.add_sublayer(key, sublayer)


class ParameterList(Layer):
    """A list whose parameters are registered, under the names "0", "1", and so on."""

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        for number, parameter in enumerate(() if parameters is None else parameters):
            self.add_parameter(str(number), parameter)

    def __len__(self) -> int:
        return len(self.__dict__["_parameters"])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.__dict__["_parameters"].values())

    def __getitem__(self, idx: int | str) -> Any:
        return self.__dict__["_parameters"][self._name_at(idx)]

    def __setitem__(self, idx: int | str, param: Parameter) -> None:
        self.add_parameter(str(idx) if idx == len(self) else self._name_at(idx), param)

    def append(self, parameter: Parameter) -> ParameterList:
        """Adds a parameter at the end."""
        self.add_parameter(str(len(self)), parameter)
        return self

    def _name_at(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise IndexError(f"index {position} is outside {len(self)} parameters")
        return str(position % len(self))


class ParameterDict(Layer):
    """An ordered dict whose parameters are registered under their keys."""

    def __init__(
        self,
        parameters: ParameterDict
        | Mapping[str, Parameter]
        | Iterable[tuple[str, Parameter]]
        | None = None,
    ) -> None:
        super().__init__()
        if parameters is not None:
            self.update(parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def __getitem__(self, key: str) -> Any:
        return self.__dict__["_parameters"][key]

    def __setitem__(self, key: str, param: Parameter) -> None:
        self.add_parameter(key, param)

    def update(
        self, parameters: ParameterDict | Mapping[str, Parameter] | Iterable[tuple[str, Parameter]]
    ) -> None:
        """Adds or replaces parameters, from a dict or from pairs."""
        entries = parameters._parameters if isinstance(parameters, ParameterDict) else parameters
        for key, parameter in dict(entries).items():
            self.add_parameter(key, parameter)
