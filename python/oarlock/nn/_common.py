"""Linear maps, lookups, normalisation and dropout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import oarlock
from oarlock._arguments import keyword_alias, to_sizes
from oarlock._C import Tensor
from oarlock._initializer import Constant
from oarlock._overriding import alias_of, fixed_option
from oarlock._parameter import ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn._layer import Layer
from oarlock.nn.functional._embedding import refuse_embedding_options

if TYPE_CHECKING:
    from oarlock._typing import DTypeLike


class Identity(Layer):
    """Returns its input. It accepts any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Flatten(Layer):
    """Merges the axes from ``start_axis`` to ``stop_axis``: by default, all but the batch's."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis = start_axis
        self.stop_axis = stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_axis, self.stop_axis)


class Linear(Layer):
    """``input @ weight + bias``, where ``weight`` is ``[in_features, out_features]``.

    The weight starts Xavier uniform and the bias at zero. ``bias_attr=False`` drops the bias.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=oarlock.get_default_dtype())
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self.weight = self.create_parameter(
            shape=[in_features, out_features], attr=weight_attr, is_bias=False
        )
        self.bias = self.create_parameter(shape=[out_features], attr=bias_attr, is_bias=True)
        self.name = name

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        return f"in_features={rows}, out_features={columns}, dtype={self._dtype}"


class Embedding(Layer):
    """Maps integer ids to rows of ``weight``, which is ``[num_embeddings, embedding_dim]``.

    The id ``padding_idx`` gives zeros and is not trained. ``_weight`` supplies the table, and
    ``_freeze`` keeps it from training. With ``sparse``, its gradient is row-sparse: it holds only
    the rows that were looked up. ``max_norm`` (with its ``norm_type``) and
    ``scale_grad_by_freq`` are not supported.
    """

    _sparse = False  # For a pickled layer that lacks it.
    _max_norm = fixed_option("max_norm", None)
    _scale_grad_by_freq = fixed_option("scale_grad_by_freq", False)
    padding_idx = alias_of("_padding_idx")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        refuse_embedding_options(max_norm, scale_grad_by_freq)
        shape = [num_embeddings, embedding_dim]
        if min(shape) <= 0:
            raise ValueError(f"Embedding: sizes must be positive, got {shape}")
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(f"Embedding: padding_idx {padding_idx} is outside {shape[0]} rows")
        self._num_embeddings = num_embeddings
        self._embedding_dim = embedding_dim
        self._padding_idx = padding_idx
        self._sparse = sparse or False
        self._weight_attr = weight_attr
        if _weight is None:
            self.weight = self.create_parameter(
                shape=shape, attr=weight_attr, dtype=dtype, device=device
            )
        elif list(_weight.shape) == shape:
            self.weight = _weight
        else:
            raise AssertionError(f"Embedding: _weight must be {shape}, got {list(_weight.shape)}")
        if _freeze or _weight is not None:
            self.weight.stop_gradient = _freeze
        if padding_idx is not None:
            self.weight.detach()[padding_idx] = 0

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        return oarlock._C.embedding(x, self.weight, self._padding_idx, self._sparse)

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        sparse = ", sparse=True" if self._sparse else ""
        return f"{self._num_embeddings}, {self._embedding_dim}{padding}{sparse}"


class LayerNorm(Layer):
    """Normalises over the last axes, whose sizes are ``normalized_shape``, then scales and shifts.

    ``weight`` and ``bias`` are flat. ``elementwise_affine=False`` drops both, and ``bias=False``
    the second.
    """

    @keyword_alias("eps", "epsilon")
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        listed = getattr(normalized_shape, "ndim", 0) or isinstance(normalized_shape, Sequence)
        sizes = normalized_shape if listed else [normalized_shape]
        self._normalized_shape = to_sizes("LayerNorm", sizes)
        self._epsilon = epsilon
        flat = [math.prod(self._normalized_shape)]
        self._weight_attr = weight_attr = weight_attr if elementwise_affine else False
        self._bias_attr = bias_attr = bias_attr if elementwise_affine and bias else False
        self.weight = self.create_parameter(
            shape=flat,
            attr=weight_attr,
            dtype=dtype,
            default_initializer=Constant(1),
            device=device,
        )
        self.bias = self.create_parameter(
            shape=flat, attr=bias_attr, dtype=dtype, is_bias=True, device=device
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


class Dropout(Layer):
    """In training, zeroes each element with probability ``p``. See ``functional.dropout``."""

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: int | Sequence[int] | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p = p
        self.inplace = inplace
        self.axis = axis
        self.mode = mode

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)

    def extra_repr(self) -> str:
        return f"p={self.p}, axis={self.axis}, mode={self.mode}, inplace={self.inplace}"
