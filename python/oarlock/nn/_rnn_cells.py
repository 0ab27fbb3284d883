"""Single steps of recurrent layers. The arithmetic is in src/ops/rnn.cc."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import oarlock
from oarlock import _C
from oarlock._C import Tensor
from oarlock._initializer import Constant, Uniform
from oarlock._parameter import ParamAttr, ParamAttrLike
from oarlock.autograd._nests import split_nest
from oarlock.nn._layer import Layer

if TYPE_CHECKING:
    from oarlock._typing import DTypeLike

WEIGHT_NAMES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
_GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}


def _filled(shape: Any, dtype: Any, batch: int, value: float) -> Any:
    """A tensor for each shape in a nest. ``dtype`` is one for all, or a like nest."""
    if not any(isinstance(part, list | tuple) for part in shape):
        sizes = shape[1:] if shape and shape[0] == -1 else shape
        return oarlock.full([batch, *sizes], value, dtype)
    dtypes = dtype if isinstance(dtype, list | tuple) else [dtype] * len(shape)
    return type(shape)(_filled(*pair, batch, value) for pair in zip(shape, dtypes, strict=True))


class RNNCellBase(Layer):
    """The base of cells, whose ``forward(inputs, states)`` returns ``outputs, new_states``."""

    @property
    def state_shape(self) -> Any:
        """The shape of the state without its batch axis, or a nest of such shapes."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_shape")

    @property
    def state_dtype(self) -> Any:
        """The dtype of the state, or a nest like ``state_shape``."""
        return oarlock.get_default_dtype()

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Sequence[Any] | None = None,
        dtype: DTypeLike | Sequence[Any] | None = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """States full of ``init_value``, for as many samples as the tensor ``batch_ref`` has."""
        return _filled(
            self.state_shape if shape is None else shape,
            self.state_dtype if dtype is None else dtype,
            split_nest(batch_ref)[0][0].shape[batch_dim_idx],
            init_value,
        )


class GatedCell(RNNCellBase):
    """The weights of a built-in cell. They start uniform within ``1 / sqrt(hidden_size)``."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor
    bias_hh: Tensor

    def __init__(
        self,
        kind: str,
        input_size: int,
        hidden_size: int,
        attrs: Sequence[ParamAttrLike],
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        owner = type(self).__name__
        if hidden_size <= 0:
            raise ValueError(f"{owner}: hidden_size must be positive, got {hidden_size}")
        if not 0 <= proj_size < hidden_size:
            raise ValueError(f"{owner}: proj_size must be in [0, {hidden_size}), got {proj_size}")
        self.input_size = input_size
        self.hidden_size = hidden_size
        self._kind = kind
        rows = _GATES[kind] * hidden_size
        shapes = [rows, input_size], [rows, proj_size or hidden_size], [rows], [rows]
        weights = list(zip(WEIGHT_NAMES, shapes, attrs, strict=True))
        if proj_size:
            weights.append(("weight_ho", [hidden_size, proj_size], attrs[1]))
        self._weight_names = [name for name, _, _ in weights]
        limit = 1 / math.sqrt(hidden_size)
        for name, shape, attr in weights:
            is_bias = name.startswith("bias")
            if attr is False:  # Paddle keeps such a tensor, constant.
                attr = ParamAttr(initializer=Constant(0 if is_bias else 1), trainable=False)
            parameter = self.create_parameter(shape, attr, None, is_bias, Uniform(-limit, limit))
            self.add_parameter(name, parameter)

    def _weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._weight_names]

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    @property
    def state_dtype(self) -> Any:
        return self.weight_hh.dtype

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        """Returns the next state twice, as the output and as the state. None stands for zeros."""
        (h,) = _C.rnn_cell(inputs, self._weights(), self._kind, states)
        return h, h

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


class SimpleRNNCell(GatedCell):
    """One step of ``activation(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)``."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise ValueError(f"a simple RNN's activation is 'tanh' or 'relu', got {activation!r}")
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(activation, input_size, hidden_size, attrs)
        self.activation = activation

    def extra_repr(self) -> str:
        return super().extra_repr() + ("" if self.activation == "tanh" else ", activation=relu")


class GRUCell(GatedCell):
    """One step of a gated recurrent unit. Gates are stacked as reset, update, candidate."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("gru", input_size, hidden_size, attrs)


class LSTMCell(GatedCell):
    """One step of a long short-term memory. Gates are stacked as input, forget, cell, output.

    A ``proj_size`` above zero projects ``h`` to that size.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: ParamAttrLike = None,
        weight_hh_attr: ParamAttrLike = None,
        bias_ih_attr: ParamAttrLike = None,
        bias_hh_attr: ParamAttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__("lstm", input_size, hidden_size, attrs, proj_size)
        self.proj_size = proj_size

    @property
    def state_shape(self) -> Any:
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def forward(
        self, inputs: Tensor, states: Sequence[Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Takes the states ``(h, c)``, or None for zeros, and returns the next ``h, (h, c)``."""
        h, c = (None, None) if states is None else states
        h, c = _C.rnn_cell(inputs, self._weights(), self._kind, h, c)
        return h, (h, c)
