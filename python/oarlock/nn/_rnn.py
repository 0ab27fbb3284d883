"""Recurrent layers. The recurrence itself is in src/ops/rnn.cc."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import _C
from oarlock._C import Tensor
from oarlock._initializer import Constant, Uniform
from oarlock._parameter import ParamAttr, ParamAttrLike
from oarlock.nn._layer import Layer


class _LSTMCell(Layer):
    """The weights of one direction of one layer."""

    def __init__(
        self, input_size: int, hidden_size: int, proj_size: int, attrs: dict[str, ParamAttrLike]
    ) -> None:
        super().__init__("lstm_cell")
        gates = 4 * hidden_size
        shapes = {
            "weight_ih": [gates, input_size],
            "weight_hh": [gates, proj_size or hidden_size],
            "bias_ih": [gates],
            "bias_hh": [gates],
        }
        if proj_size:
            shapes["weight_ho"] = [hidden_size, proj_size]
        limit = 1 / math.sqrt(hidden_size)
        for name, shape in shapes.items():
            is_bias = name.startswith("bias")
            attr = attrs.get(name, attrs["weight_hh"])
            if attr is False:  # Paddle keeps such a tensor, constant.
                attr = ParamAttr(initializer=Constant(0 if is_bias else 1), trainable=False)
            parameter = self.create_parameter(shape, attr, None, is_bias, Uniform(-limit, limit))
            self.add_parameter(name, parameter)


class LSTM(Layer):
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
        super().__init__()
        if direction not in ("forward", "bidirect", "bidirectional"):
            raise ValueError(f"LSTM: direction is 'forward' or 'bidirect', got {direction!r}")
        if hidden_size <= 0 or num_layers <= 0:
            raise ValueError(f"LSTM: cannot have {num_layers} layers of size {hidden_size}")
        if not 0 <= proj_size < hidden_size:
            raise ValueError(f"LSTM: proj_size must be in [0, {hidden_size}), got {proj_size}")
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.num_directions = 1 if direction == "forward" else 2
        self.time_major = time_major
        self.dropout = dropout
        self.proj_size = proj_size
        attrs = {
            "weight_ih": weight_ih_attr,
            "weight_hh": weight_hh_attr,
            "bias_ih": bias_ih_attr,
            "bias_hh": bias_hh_attr,
        }
        suffixes = (
            {"cell": ""} if direction == "forward" else {"cell_fw": "", "cell_bw": "_reverse"}
        )
        self._cells = []
        for depth in range(num_layers):
            features = self.num_directions * (proj_size or hidden_size) if depth else input_size
            level = self.add_sublayer(str(depth), Layer("rnn"))
            for cell_name, suffix in suffixes.items():
                cell = _LSTMCell(features, hidden_size, proj_size, attrs)
                self._cells.append(level.add_sublayer(cell_name, cell))
                for key, attr in attrs.items():
                    if attr is not False or key.startswith("weight"):
                        self.add_parameter(f"{key}_l{depth}{suffix}", getattr(cell, key))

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
        initial_h, initial_c = (None, None) if initial_states is None else initial_states
        outputs, h, c = _C.lstm(
            inputs,
            [w for cell in self._cells for w in cell._parameters.values() if w is not None],
            self.proj_size > 0,
            initial_h,
            initial_c,
            sequence_length,
            self.num_directions == 2,
            self.time_major,
            self.dropout if self.training else 0.0,
        )
        return outputs, (h, c)

    def __repr__(self) -> str:
        direction = "forward" if self.num_directions == 1 else "bidirect"
        sizes = f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}"
        return f"{type(self).__name__}({sizes}, direction={direction})"
