"""Stacks of built-in recurrent cells. The recurrence itself is in src/ops/nn/rnn.cc."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock.base.param_attr import ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn.layer._registry import Registry
from oarlock.nn.layer._rnn_cells import WEIGHT_NAMES, GatedCell
from oarlock.nn.layer._rnn_cells import GRUCell as GRUCell
from oarlock.nn.layer._rnn_cells import LSTMCell as LSTMCell
from oarlock.nn.layer._rnn_cells import RNNCellBase as RNNCellBase
from oarlock.nn.layer._rnn_cells import SimpleRNNCell as SimpleRNNCell
from oarlock.nn.layer._rnn_loops import RNN as RNN
from oarlock.nn.layer._rnn_loops import BiRNN as BiRNN
from oarlock.nn.layer.container import LayerList
from oarlock.nn.layer.layers import Layer

_WEIGHT_OF_CELL = re.compile(rf"({'|'.join(WEIGHT_NAMES)})_l(\d+)(_reverse)?")
_MODES = {"tanh": "RNN_TANH", "relu": "RNN_RELU", "gru": "GRU", "lstm": "LSTM"}


def _cells_of(loop: Any) -> list[Any]:
    return [loop.cell_fw, loop.cell_bw] if isinstance(loop, BiRNN) else [loop.cell]


class _Stack(LayerList):
    """One fused call runs all layers, unless the program has replaced or changed one of them.

    As in Paddle, the hooks of sublayers run only if ``could_use_cudnn`` is false.
    """

    _cell_class: ClassVar[type[GatedCell]]
    state_components = 1
    could_use_cudnn = True

    def __init__(
        self,
        make_cell: Callable[[int], GatedCell],
        input_size: int,
        hidden_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
        attrs: Sequence[ParamAttrLike],
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        owner = type(self).__name__
        if direction not in ("forward", "bidirect", "bidirectional"):
            raise ValueError(
                f"{owner}: direction is 'forward' or 'bidirect', got {quote(direction)}"
            )
        if hidden_size <= 0 or num_layers <= 0:
            raise ValueError(f"{owner}: cannot have {num_layers} layers of size {hidden_size}")
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.num_directions = 1 if direction == "forward" else 2
        self.time_major = time_major
        self.dropout = dropout
        self.proj_size = proj_size
        self.could_use_cudnn = not proj_size and attrs[2] is not False and attrs[3] is not False
        for depth in range(num_layers):
            features = self.num_directions * (proj_size or hidden_size) if depth else input_size
            cells = [make_cell(features) for _ in range(self.num_directions)]
            if direction == "forward":
                self.append(RNN(cells[0], False, time_major))
            else:
                self.append(BiRNN(cells[0], cells[1], time_major))
            for cell, suffix in zip(cells, ("", "_reverse"), strict=False):
                for key, attr in zip(WEIGHT_NAMES, attrs, strict=True):
                    if attr is not False or key.startswith("weight"):
                        self.add_parameter(f"{key}_l{depth}{suffix}", getattr(cell, key))

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """Returns the last layer's result at each step, and the final states.

        States are ``[num_layers * directions, batch, size]``, and start at zero unless given. An
        LSTM's are a pair, ``(h, c)``. Steps past a sequence's ``sequence_length`` give zeros and
        leave its state alone.
        """
        if type(registry := self.__dict__["_parameters"]) is not Registry:  # Writes go unseen.
            for name in registry:
                self._registry_changed(registry, name)
        if self._is_fusable():
            return self._cudnn_impl(inputs, initial_states, sequence_length)
        return self._run_layers(inputs, initial_states, sequence_length)

    def flatten_parameters(self) -> None:
        """Does nothing, since the weights are read where they lie. Programs call it for cuDNN."""

    @property
    def mode(self) -> str:
        """The kind of the cells: "RNN_TANH", "RNN_RELU", "GRU" or "LSTM"."""
        return _MODES[self._all_cells()[0]._kind]

    @mode.setter
    def mode(self, mode: str) -> None:
        if mode != self.mode:
            raise NotImplementedError(f"the mode cannot change; make a new layer for {quote(mode)}")

    def _registry_changed(self, registry: Registry, key: Any) -> None:
        """A cell's weight has a second name here, under which it may be replaced too."""
        found = _WEIGHT_OF_CELL.fullmatch(str(key))
        if found and key in registry and found[2] in self._sub_layers:
            cell = _cells_of(self._sub_layers[found[2]])[-1 if found[3] else 0]
            cell._parameters[found[1]] = registry[key]

    @property
    def _all_weights(self) -> tuple[Tensor, ...]:
        """All weights and then all biases. To replace one, assign it to its own name."""
        pairs = WEIGHT_NAMES[:2], WEIGHT_NAMES[2:]
        cells = self._all_cells()
        return tuple(getattr(cell, name) for pair in pairs for cell in cells for name in pair)

    def _all_cells(self) -> list[Any]:
        return [cell for loop in self for cell in _cells_of(loop)]

    def _is_fusable(self) -> bool:
        """Whether the fused call computes what the sublayers would."""
        loop_class = RNN if self.num_directions == 1 else BiRNN
        forms = set()
        for loop in self:
            if not self._is_plain(loop, loop_class) or (loop_class is RNN and loop.is_reverse):
                return False
            for cell in _cells_of(loop):
                if not (self._is_plain(cell, self._cell_class) and cell._is_fusable()):
                    return False
                forms.add((cell._kind, cell.hidden_size, len(cell._weight_names)))
        return len(forms) == 1

    def _is_plain(self, sublayer: Layer, kind: type) -> bool:
        is_changed = type(sublayer) is not kind or "forward" in sublayer.__dict__
        return not is_changed and (self.could_use_cudnn or not sublayer._is_hooked)

    def _split_states(self, states: Any) -> Sequence[Any]:
        """The tensors h, or h and c."""
        if states is None:
            return [None] * self.state_components
        is_listed = self.state_components == 2 or isinstance(states, list | tuple)
        parts = list(states) if is_listed else [states]
        if len(parts) != self.state_components:
            wanted = self.state_components
            raise ValueError(f"{type(self).__name__} takes {wanted} states, got {len(parts)}")
        return parts

    def _cudnn_impl(
        self, inputs: Tensor, initial_states: Any, sequence_length: Tensor | None
    ) -> tuple[Tensor, Any]:
        """The fused call, under Paddle's name for it."""
        cells = self._all_cells()
        weights = [weight for cell in cells for weight in cell._weights()]
        states = self._split_states(initial_states)
        dropout = self.dropout if self.training else 0.0
        options = sequence_length, self.num_directions == 2, self.time_major, dropout
        if self.state_components == 1:
            outputs, h = _C.rnn(inputs, weights, cells[0]._kind, states[0], *options)
            return outputs, h
        outputs, h, c = _C.lstm(
            inputs, weights, cells[0].proj_size > 0, states[0], states[1], *options
        )
        return outputs, (h, c)

    def _run_layers(self, x: Tensor, states: Any, lengths: Tensor | None) -> tuple[Tensor, Any]:
        is_lstm, both_ways = self.state_components == 2, self.num_directions == 2
        starts: Any = itertools.repeat(None)
        if states is not None:
            by_cell = [part.unbind() for part in self._split_states(states)]
            starts = zip(*by_cell, strict=True) if is_lstm else iter(by_cell[0])
        ends: list[Any] = []
        for depth, loop in enumerate(self):
            if depth:
                x = F.dropout(x, self.dropout, training=self.training)
            start = (next(starts), next(starts)) if both_ways else next(starts)
            swaps = getattr(loop, "time_major", self.time_major) != self.time_major
            x, end = loop(x.transpose([1, 0, 2]) if swaps else x, start, lengths)
            x = x.transpose([1, 0, 2]) if swaps else x
            ends += end if both_ways else [end]
        if lengths is not None:
            steps = _C.arange(x.shape[0 if self.time_major else 1]).astype(lengths.dtype)
            is_past = steps >= lengths.reshape([-1, 1])
            x = x.masked_fill((is_past.t() if self.time_major else is_past).unsqueeze(2), 0)
        if is_lstm:
            return x, tuple(_C.stack(parts) for parts in zip(*ends, strict=True))
        return x, _C.stack(ends)

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = (name for name, value in defaults.items() if getattr(self, name) != value)
        options = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.input_size}, {self.hidden_size}{options}"


class SimpleRNN(_Stack):
    """Stacked ``SimpleRNNCell``s. It is like ``LSTM``, but its state is one tensor."""

    _cell_class = SimpleRNNCell

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        options = input_size, hidden_size, num_layers, direction, time_major, dropout, attrs
        super().__init__(lambda n: SimpleRNNCell(n, hidden_size, activation, *attrs), *options)
        self.activation = activation


class GRU(_Stack):
    """Stacked ``GRUCell``s. It is like ``LSTM``, but its state is one tensor."""

    _cell_class = GRUCell

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        options = input_size, hidden_size, num_layers, direction, time_major, dropout, attrs
        super().__init__(lambda n: GRUCell(n, hidden_size, *attrs), *options)


class LSTM(_Stack):
    """Stacked long short-term memory, run ``"forward"`` or ``"bidirect"``.

    Sequences are ``[batch, steps, features]``, or with ``time_major`` ``[steps, batch, features]``.
    In training, ``dropout`` acts between layers. A ``proj_size`` above zero projects each step's
    result to that size. Weights start uniform within ``1 / sqrt(hidden_size)`` of zero.

    As in Paddle, a weight has two state-dict keys, such as ``weight_ih_l0`` and
    ``0.cell.weight_ih``. The gates are stacked in the order input, forget, cell, output.
    """

    _cell_class = LSTMCell
    state_components = 2

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        options = input_size, hidden_size, num_layers, direction, time_major, dropout, attrs
        super().__init__(lambda n: LSTMCell(n, hidden_size, *attrs, proj_size), *options, proj_size)
