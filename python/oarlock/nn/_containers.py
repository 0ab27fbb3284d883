"""Layers that hold other layers, or parameters."""

from __future__ import annotations

import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, TypeVar

from oarlock._C import advance_program_epoch
from oarlock._parameter import Parameter
from oarlock.nn._layer import Layer

_Self = TypeVar("_Self", bound="_LayerSequence")


class _LayerSequence(Layer):
    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sub_layers.values())

    def __getitem__(self, index: int | str | slice) -> Any:
        if isinstance(index, slice):
            return self._of(list(self)[index])
        return self._sub_layers[self._name_at(index)]

    def __setitem__(self, index: int | str, sublayer: Layer) -> None:
        self.add_sublayer(index if isinstance(index, str) else self._name_at(index), sublayer)

    def append(self: _Self, sublayer: Layer) -> _Self:
        """Adds a layer at the end, under the next free number."""
        number = len(self)
        while str(number) in self._sub_layers:
            number += 1
        self.add_sublayer(str(number), sublayer)
        return self

    def extend(self: _Self, sublayers: Iterable[Layer]) -> _Self:
        """Appends each layer."""
        for sublayer in list(sublayers):
            self.append(sublayer)
        return self

    def _of(self, layers: list[Layer]) -> _LayerSequence:
        raise NotImplementedError

    def _name_at(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        position = operator.index(index)
        if not -len(self) <= position < len(self):
            raise IndexError(f"index {position} is outside {len(self)} layers")
        return list(self._sub_layers)[position]

    def _insert(self, index: int, sublayer: Layer) -> None:
        if not -len(self) <= index <= len(self):
            raise IndexError(f"cannot insert at {index} among {len(self)} layers")
        *layers, added = self.append(sublayer)
        layers.insert(index, added)
        self._renumber(layers)

    def _renumber(self, layers: list[Layer]) -> None:
        for name in self._sub_layers:
            vars(self).pop(name, None)
        self._sub_layers.clear()
        advance_program_epoch()
        self.extend(layers)


class LayerList(_LayerSequence):
    """A list whose layers are registered, under the names "0", "1", and so on."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        if sublayers is not None:
            self.extend(sublayers)

    def __getitem__(self, index: int | str | slice) -> Any:
        # Models index their lists in forward, and here the position is the name.
        if type(index) is int and (layer := self._sub_layers.get(str(index))) is not None:
            return layer
        return super().__getitem__(index)

    def __delitem__(self, index: int | slice) -> None:
        layers = list(self)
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
        return LayerList(layers)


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
        for layer in self._sub_layers.values():
            input = layer(input)  # type: ignore[misc]
        return input

    def __delitem__(self, name: int | str) -> None:
        """Removes the layer of that name or number. The others keep theirs."""
        del self._sub_layers[str(name)]
        advance_program_epoch()
        vars(self).pop(str(name), None)

    def append(self, module: Layer) -> Sequential:
        """Adds a layer at the end, under the next free number."""
        return super().append(module)

    def extend(self, sequential: Iterable[Layer]) -> Sequential:
        """Appends each layer."""
        return super().extend(sequential)

    def insert(self, index: int, module: Layer) -> Sequential:
        """Puts a layer before position ``index``, and numbers all layers afresh."""
        self._insert(index, module)
        return self

    def _of(self, layers: list[Layer]) -> Sequential:
        return Sequential(*layers)


class LayerDict(Layer):
    """An ordered dict whose layers are registered under their keys."""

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
        return self._sub_layers[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def pop(self, key: str) -> Any:
        """Removes and returns the layer of that key."""
        removed = self._sub_layers.pop(key)
        vars(self).pop(key, None)
        advance_program_epoch()
        return removed

    def clear(self) -> None:
        """Removes every layer."""
        for key in list(self):
            self.pop(key)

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
        for parameter in () if parameters is None else parameters:
            self.append(parameter)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parameters.values())

    def __getitem__(self, idx: int | str) -> Any:
        return self._parameters[self._name_at(idx)]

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
