"""Single steps of recurrent layers. The arithmetic is in src/ops/nn/rnn.cc."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._nests import tensors_in
from oarlock._overrides import derived, replaces_method
from oarlock._typing import DTypeLike
from oarlock.base.initializer import Constant
from oarlock.base.param_attr import ParamAttr, ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn.initializer.uniform import Uniform
from oarlock.nn.layer.layers import Layer

WEIGHT_NAMES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
_GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}


def _filled(shape: Any, dtype: Any, batch: int, value: float) -> Any:
    """A tensor for each shape in a nest. ``dtype`` is one for all, or a like nest."""
    if not any(isinstance(part, list | tuple) for part in shape):
        sizes = shape[1:] if shape and shape[0] == -1 else shape
        return _C.full([batch, *sizes], value, dtype)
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
        return _C.get_default_dtype()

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
            tensors_in(batch_ref)[0].shape[batch_dim_idx],
            init_value,
        )


class GatedCell(RNNCellBase):
    """The weights of a built-in cell. They start uniform within ``1 / sqrt(hidden_size)``."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None
    bias_hh: Tensor | None
    weight_ho: Tensor
    _gate_activation = staticmethod(F.sigmoid)
    _activation = staticmethod(F.tanh)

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
            if attr is False:  # Paddle still makes the tensor, as a constant.
                attr = ParamAttr(initializer=Constant(0 if is_bias else 1), trainable=False)
            parameter = self.create_parameter(
                shape, attr, is_bias=is_bias, default_initializer=Uniform(-limit, limit)
            )
            setattr(self, name, parameter)

    def _weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._weight_names]

    def _is_fusable(self) -> bool:
        """Whether src/ops/nn/rnn.cc computes this cell's step."""
        has_biases = self.bias_ih is not None and self.bias_hh is not None
        return has_biases and self._gate_activation is F.sigmoid and self._activation is F.tanh

    def _first_states(self, inputs: Tensor) -> Any:
        """None stands for zeros, which the fused step makes itself."""
        if self._is_fusable() and not replaces_method(self, RNNCellBase, "get_initial_states"):
            return None
        return self.get_initial_states(inputs, self.state_shape)

    def _shares_of_gates(self, inputs: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        of_inputs = F.linear(inputs, self.weight_ih.t(), self.bias_ih)
        return of_inputs, F.linear(h, self.weight_hh.t(), self.bias_hh)

    def _unfused_step(self, inputs: Tensor, h: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    @property
    def state_dtype(self) -> Any:
        return self.weight_hh.dtype

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        """Returns the next state twice, as the output and as the state. None stands for zeros."""
        h = self._first_states(inputs) if states is None else states
        if self._is_fusable():
            (h,) = _C.rnn_cell(inputs, self._weights(), self._kind, h)
        else:
            h = self._unfused_step(inputs, h)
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
            raise ValueError(
                f"a simple RNN's activation is 'tanh' or 'relu', got {quote(activation)}"
            )
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(activation, input_size, hidden_size, attrs)
        self.activation = activation

    @derived
    def _activation_fn(self) -> Any:
        return getattr(F, self._kind)

    def _is_fusable(self) -> bool:
        return super()._is_fusable() and self._activation_fn is getattr(F, self._kind)

    def _unfused_step(self, inputs: Tensor, h: Tensor) -> Tensor:
        return self._activation_fn(_C.add(*self._shares_of_gates(inputs, h)))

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

    def _unfused_step(self, inputs: Tensor, h: Tensor) -> Tensor:
        of_x, of_h = (share.split(3, -1) for share in self._shares_of_gates(inputs, h))
        reset, update = (self._gate_activation(of_x[gate] + of_h[gate]) for gate in (0, 1))
        candidate = self._activation(of_x[2] + reset * of_h[2])
        return candidate + update * (h - candidate)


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
        states = self._first_states(inputs) if states is None else states
        h, c = (None, None) if states is None else states
        if self._is_fusable():
            h, c = _C.rnn_cell(inputs, self._weights(), self._kind, h, c)
            return h, (h, c)
        assert h is not None and c is not None
        admit, keep, candidate, emit = _C.add(*self._shares_of_gates(inputs, h)).split(4, -1)
        gate = self._gate_activation
        c = gate(keep) * c + gate(admit) * self._activation(candidate)
        h = gate(emit) * self._activation(c)
        if self.proj_size:
            h = h @ self.weight_ho
        return h, (h, c)
