"""Stacks of built-in recurrent cells. The recurrence itself is in src/ops/rnn.cc."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._parameter import ParamAttrLike
from oarlock.nn._containers import LayerList
from oarlock.nn._rnn_cells import WEIGHT_NAMES, GatedCell, GRUCell, LSTMCell, SimpleRNNCell
from oarlock.nn._rnn_loops import RNN, BiRNN


class _Stack(LayerList):
    """Its sublayers only hold the weights: one call runs them all."""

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
            raise ValueError(f"{owner}: direction is 'forward' or 'bidirect', got {direction!r}")
        if hidden_size <= 0 or num_layers <= 0:
            raise ValueError(f"{owner}: cannot have {num_layers} layers of size {hidden_size}")
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.num_directions = 1 if direction == "forward" else 2
        self.time_major = time_major
        self.dropout = dropout
        self.proj_size = proj_size
        self._cells: list[GatedCell] = []
        for depth in range(num_layers):
            features = self.num_directions * (proj_size or hidden_size) if depth else input_size
            cells = [make_cell(features) for _ in range(self.num_directions)]
            if direction == "forward":
                self.append(RNN(cells[0], False, time_major))
            else:
                self.append(BiRNN(cells[0], cells[1], time_major))
            self._cells += cells
            for cell, suffix in zip(cells, ("", "_reverse"), strict=False):
                for key, attr in zip(WEIGHT_NAMES, attrs, strict=True):
                    if attr is not False or key.startswith("weight"):
                        self.add_parameter(f"{key}_l{depth}{suffix}", getattr(cell, key))

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """Returns the last layer's result at each step, and the final states.

        States are ``[num_layers * directions, batch, size]``, and start at zero unless given. Steps
        past a sequence's ``sequence_length`` give zeros and leave its state alone.
        """
        if isinstance(initial_states, list | tuple):
            (initial_states,) = initial_states
        kind, options = self._cells[0]._kind, self._options()
        outputs, h = _C.rnn(
            inputs, self._weights(), kind, initial_states, sequence_length, *options
        )
        return outputs, h

    def flatten_parameters(self) -> None:
        """Does nothing, since the weights are read where they lie. Programs call it for cuDNN."""

    def _weights(self) -> list[Tensor]:
        return [weight for cell in self._cells for weight in cell._weights()]

    def _options(self) -> tuple[bool, bool, float]:
        return self.num_directions == 2, self.time_major, self.dropout if self.training else 0.0

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = (name for name, value in defaults.items() if getattr(self, name) != value)
        options = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.input_size}, {self.hidden_size}{options}"


class SimpleRNN(_Stack):
    """Stacked ``SimpleRNNCell``s. It is like ``LSTM``, but its state is one tensor."""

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

    def forward(
        self,
        inputs: Tensor,
        initial_states: Sequence[Tensor] | None = None,
        sequence_length: Tensor | None = None,
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Returns ``outputs, (h, c)``: the last layer's result at each step, and the final states.

        States are ``[num_layers * directions, batch, size]``, and start at zero unless given. Steps
        past a sequence's ``sequence_length`` give zeros and leave its state alone.
        """
        h, c = (None, None) if initial_states is None else initial_states
        outputs, h, c = _C.lstm(
            inputs, self._weights(), self.proj_size > 0, h, c, sequence_length, *self._options()
        )
        return outputs, (h, c)
