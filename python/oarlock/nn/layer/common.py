"""Linear maps, embeddings, dropout, padding and resizing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import is_listed, keyword_alias
from oarlock._C import Tensor
from oarlock._overrides import alias_of
from oarlock._typing import DTypeLike, IntsLike, Scales, Sizes
from oarlock.base.param_attr import ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn.functional.common import fold, interpolate, pad, unfold
from oarlock.nn.layer.layers import Layer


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


class Unflatten(Layer):
    """Splits ``axis`` into axes of the sizes ``shape``, one of which may be -1."""

    def __init__(self, axis: int, shape: IntsLike, name: str | None = None) -> None:
        super().__init__()
        self.axis = axis
        self.shape = shape

    def forward(self, input: Tensor) -> Tensor:
        return _C.unflatten(input, self.axis, self.shape)

    def extra_repr(self) -> str:
        return f"axis={self.axis}, shape={self.shape}"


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
        super().__init__(dtype=_C.get_default_dtype())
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


class Bilinear(Layer):
    """``functional.bilinear`` with a weight and a bias of its own."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=_C.get_default_dtype())
        self._in1_features = in1_features
        self._in2_features = in2_features
        self._out_features = out_features
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self.weight = self.create_parameter(
            shape=[out_features, in1_features, in2_features], attr=weight_attr
        )
        self.bias = self.create_parameter(shape=[1, out_features], attr=bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.bilinear(x1, x2, self.weight, self.bias)

    def extra_repr(self) -> str:
        inputs = f"in1_features={self._in1_features}, in2_features={self._in2_features}"
        return f"{inputs}, out_features={self._out_features}, dtype={self._dtype}"


class CosineSimilarity(Layer):
    """``functional.cosine_similarity`` with fixed settings."""

    dim = alias_of("_axis")

    @keyword_alias("dim", "axis")
    def __init__(self, axis: int = 1, eps: float = 1e-08) -> None:
        super().__init__()
        self._axis = axis
        self._eps = eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self._axis, self._eps)

    def extra_repr(self) -> str:
        return f"axis={self._axis}, eps={self._eps}"


class Embedding(Layer):
    """Maps integer ids to rows of ``weight``, which is ``[num_embeddings, embedding_dim]``.

    The id ``padding_idx`` gives zeros and is not trained. ``_weight`` supplies the table, and
    ``_freeze`` keeps it from training. With ``sparse``, its gradient is row-sparse: it holds only
    the rows that were looked up. ``max_norm``, ``norm_type`` and ``scale_grad_by_freq`` are as in
    ``functional.embedding``.
    """

    # For a pickled layer that lacks them.
    _sparse = _scale_grad_by_freq = False
    _max_norm: float | None = None
    _norm_type = 2.0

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
        shape = [num_embeddings, embedding_dim]
        if min(shape) <= 0:
            raise ValueError(f"Embedding: sizes must be positive, got {shape}")
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(f"Embedding: padding_idx {padding_idx} is outside {shape[0]} rows")
        self._num_embeddings = num_embeddings
        self._embedding_dim = embedding_dim
        self._padding_idx = padding_idx
        self._max_norm = max_norm
        self._norm_type = norm_type
        self._scale_grad_by_freq = scale_grad_by_freq or False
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
        return _C.embedding(
            x,
            self.weight,
            self._padding_idx,
            self._max_norm,
            self._norm_type,
            self._sparse,
            self._scale_grad_by_freq,
        )

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        sparse = ", sparse=True" if self._sparse else ""
        return f"{self._num_embeddings}, {self._embedding_dim}{padding}{sparse}"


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


class _ChannelDropout(Layer):
    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self.p = p
        self.data_format = data_format

    def extra_repr(self) -> str:
        return f"p={self.p}, data_format={self.data_format}"


class Dropout2D(_ChannelDropout):
    """In training, zeroes each channel of each image with probability ``p``."""

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.data_format)


class Dropout3D(_ChannelDropout):
    """In training, zeroes each channel of each volume with probability ``p``."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(p, data_format)

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout3d(input, self.p, self.training, self.data_format)


class _AlphaDropout(Layer):
    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.p = p

    def extra_repr(self) -> str:
        return f"p={self.p}"


class AlphaDropout(_AlphaDropout):
    """Dropout that keeps a mean of 0 and a variance of 1. See ``functional.alpha_dropout``."""

    def forward(self, input: Tensor) -> Tensor:
        return F.alpha_dropout(input, self.p, self.training)


class FeatureAlphaDropout(_AlphaDropout):
    """``AlphaDropout`` of whole channels."""

    def forward(self, input: Tensor) -> Tensor:
        return F.feature_alpha_dropout(input, self.p, self.training)


class _Pad(Layer):
    padding = alias_of("_pad")
    value = alias_of("_value")

    def __init__(
        self, axes: int, padding: Any, mode: str, value: float, data_format: str, name: str | None
    ) -> None:
        super().__init__()
        self._pad = padding if is_listed(padding) else [padding] * (2 * axes)
        self._mode = mode
        self._value = value
        self._data_format = data_format
        self._name = name

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        return pad(x, self._pad, self._mode, self._value, self._data_format)

    def extra_repr(self) -> str:
        return (
            f"padding={self._pad}, mode={self._mode}, value={self._value}, "
            f"data_format={self._data_format}"
        )


class Pad1D(_Pad):
    """``functional.pad`` of sequences, with fixed settings. One width serves for every side."""

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(1, padding, mode, value, data_format, name)


class Pad2D(_Pad):
    """``functional.pad`` of images, with fixed settings. One width serves for every side."""

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(2, padding, mode, value, data_format, name)


class Pad3D(_Pad):
    """``functional.pad`` of volumes, with fixed settings. One width serves for every side."""

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(3, padding, mode, value, data_format, name)


class ZeroPad1D(Pad1D):
    """``Pad1D`` with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, data_format=data_format, name=name)


class ZeroPad2D(Pad2D):
    """``Pad2D`` with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, data_format=data_format, name=name)


class ZeroPad3D(Pad3D):
    """``Pad3D`` with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, data_format=data_format, name=name)


class ConstantPad1D(Pad1D):
    """``Pad1D`` with ``value``."""

    def __init__(
        self, padding: IntsLike, value: float, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ConstantPad2D(Pad2D):
    """``Pad2D`` with ``value``."""

    def __init__(
        self, padding: IntsLike, value: float, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ConstantPad3D(Pad3D):
    """``Pad3D`` with ``value``."""

    def __init__(
        self, padding: IntsLike, value: float, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ReflectionPad1D(Pad1D):
    """``Pad1D`` with a mirror image."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReflectionPad2D(Pad2D):
    """``Pad2D`` with a mirror image."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReflectionPad3D(Pad3D):
    """``Pad3D`` with a mirror image."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReplicationPad1D(Pad1D):
    """``Pad1D`` with copies of the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class ReplicationPad2D(Pad2D):
    """``Pad2D`` with copies of the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class ReplicationPad3D(Pad3D):
    """``Pad3D`` with copies of the edge."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class CircularPad1D(Pad1D):
    """``Pad1D`` with the other end."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


class CircularPad2D(Pad2D):
    """``Pad2D`` with the other end."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


class CircularPad3D(Pad3D):
    """``Pad3D`` with the other end."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


class Upsample(Layer):
    """``functional.interpolate`` with fixed settings."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: Scales | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size = size
        self.scale_factor = scale_factor
        self.mode = mode.lower()
        self.align_corners = align_corners
        self.align_mode = align_mode
        self.data_format = data_format
        self.recompute_scale_factor = recompute_scale_factor
        self.name = name

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        sampling = self.mode, self.align_corners, self.align_mode
        return interpolate(
            x,
            self.size,
            self.scale_factor,
            *sampling,
            self.data_format,
            self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        target = "size" if self.scale_factor is None else "scale_factor"
        shown = target, "mode", "align_corners", "align_mode", "data_format"
        return ", ".join(f"{name}={getattr(self, name)}" for name in shown)


class UpsamplingNearest2D(Upsample):
    """``Upsample`` of images, by the nearest pixel."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: Scales | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "nearest", data_format=data_format, name=name)


class UpsamplingBilinear2D(Upsample):
    """``Upsample`` of images, bilinear and with aligned corners."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: Scales | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", True, data_format=data_format, name=name)


class _Patches(Layer):
    def __init__(
        self,
        kernel_sizes: Sizes,
        dilations: Sizes = 1,
        paddings: Sizes = 0,
        strides: Sizes = 1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.kernel_sizes = kernel_sizes
        self.dilations = dilations
        self.paddings = paddings
        self.strides = strides
        self.name = name

    def extra_repr(self) -> str:
        return (
            f"kernel_size={self.kernel_sizes}, dilation={self.dilations}, "
            f"padding={self.paddings}, stride={self.strides}"
        )


class Unfold(_Patches):
    """``functional.unfold`` with fixed settings."""

    def forward(self, input: Tensor) -> Tensor:
        return unfold(input, self.kernel_sizes, self.strides, self.paddings, self.dilations)


class Fold(_Patches):
    """``functional.fold`` with fixed settings."""

    output_size = alias_of("output_sizes")
    kernel_size = alias_of("kernel_sizes")
    dilation = alias_of("dilations")
    padding = alias_of("paddings")
    stride = alias_of("strides")

    @keyword_alias("output_size", "output_sizes")
    @keyword_alias("kernel_size", "kernel_sizes")
    @keyword_alias("dilation", "dilations")
    @keyword_alias("padding", "paddings")
    @keyword_alias("stride", "strides")
    def __init__(
        self,
        output_sizes: Sizes,
        kernel_sizes: Sizes,
        dilations: Sizes = 1,
        paddings: Sizes = 0,
        strides: Sizes = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_sizes, dilations, paddings, strides, name)
        self.output_sizes = output_sizes

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_sizes, self.strides, self.paddings, self.dilations
        return fold(input, self.output_sizes, *window)
