"""Normalization layers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from oarlock import _C
from oarlock._arguments import keyword_alias, quote, to_sizes
from oarlock._C import Tensor, to_dtype
from oarlock._overrides import replaces_method
from oarlock._typing import DTypeLike
from oarlock.base.framework import Parameter
from oarlock.base.initializer import Constant
from oarlock.base.param_attr import ParamAttr, ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn.functional.norm import batch_norm
from oarlock.nn.initializer.normal import Normal
from oarlock.nn.layer._spectral import as_matrix, power_iteration, singular_value
from oarlock.nn.layer.layers import Layer


def _scale_and_shift(
    layer: Layer, size: int, weight_attr: ParamAttrLike, bias_attr: ParamAttrLike, **options: Any
) -> tuple[Any, Any]:
    """A norm's weight and bias, which start as ones and zeros."""
    weight = layer.create_parameter(
        shape=[size], attr=weight_attr, default_initializer=Constant(1), **options
    )
    return weight, layer.create_parameter(shape=[size], attr=bias_attr, is_bias=True, **options)


def _statistics_dtype(dtype: DTypeLike) -> str:
    """Sixteen bits are too few for slowly moving statistics."""
    return "float64" if to_dtype(dtype) == to_dtype("float64") else "float32"


class _NormBase(Layer):
    """A norm whose input must have one of the numbers of axes in ``_ndims``."""

    _ndims: ClassVar[tuple[int, ...]]

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ndims:
            counts = " or ".join(map(str, self._ndims))
            raise ValueError(f"{type(self).__name__} takes {counts} axes, got {list(input.shape)}")


class _BatchNorm(_NormBase):
    _formats: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        dtype = _statistics_dtype(_C.get_default_dtype())
        super().__init__(dtype=dtype)
        if not replaces_method(self, _BatchNorm, "_check_data_format"):
            self._check_data_format(data_format)
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self._num_features = num_features
        self._momentum = momentum
        self._epsilon = epsilon
        self._data_format = data_format
        self._use_global_stats = use_global_stats
        self._name = name
        self.weight, self.bias = _scale_and_shift(
            self, num_features, weight_attr, bias_attr, dtype=dtype
        )
        self._mean = self._create_statistic("mean", 0)
        self._variance = self._create_statistic("variance", 1)

    def _create_statistic(self, kind: str, start: float) -> Parameter:
        name = f"{self._name}_{kind}" if self._name else None
        attr = ParamAttr(name, Constant(start), trainable=False)
        return self.create_parameter(shape=[self._num_features], attr=attr, dtype=self._dtype)

    def _check_data_format(self, input: str | None = None) -> None:
        data_format = self._data_format if input is None else input
        if data_format not in self._formats:
            caller = type(self).__name__
            raise ValueError(f"{caller}: data_format {data_format!r} is not in {self._formats}")

    def forward(self, input: Tensor) -> Tensor:
        self._check_data_format(self._data_format)
        self._check_input_dim(input)
        return self._batch_norm(input)

    def _batch_norm(self, input: Tensor) -> Tensor:
        return batch_norm(
            input,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            self.training,
            self._momentum,
            self._epsilon,
            self._data_format,
            self._use_global_stats,
        )

    def extra_repr(self) -> str:
        text = f"num_features={self._num_features}, momentum={self._momentum}"
        text += f", epsilon={self._epsilon}"
        if self._data_format != "NCHW":
            text += f", data_format={self._data_format}"
        return text if self._name is None else f"{text}, name={self._name}"


class BatchNorm1D(_BatchNorm):
    """As ``BatchNorm2D``, for ``[N, C]`` or for sequences in the format "NCL" or "NLC"."""

    _ndims = (2, 3)
    _formats = ("NC", "NCL", "NLC", "NCHW", "NHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(
            num_features, momentum, epsilon, *attrs, data_format, use_global_stats, name
        )


class BatchNorm2D(_BatchNorm):
    """``functional.batch_norm`` of images, by the batch's statistics unless in eval mode.

    The running statistics are the frozen parameters ``_mean`` and ``_variance``.
    ``weight_attr=False`` drops the weight, and ``bias_attr=False`` the bias.
    """

    _ndims = (4,)
    _formats = ("NCHW", "NHWC")


class BatchNorm3D(_BatchNorm):
    """As ``BatchNorm2D``, for volumes in the format "NCDHW" or "NDHWC"."""

    _ndims = (5,)
    _formats = ("NCDHW", "NDHWC", "NCHW", "NHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(
            num_features, momentum, epsilon, *attrs, data_format, use_global_stats, name
        )


class SyncBatchNorm(_BatchNorm):
    """As ``BatchNorm2D`` for 2 to 5 axes, but it trains on the statistics of all ranks' batches.

    Those may differ in size. In training, every rank must call it, and its backward, in turn.
    """

    _ndims = (2, 3, 4, 5)
    _formats = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(num_features, momentum, epsilon, *attrs, data_format, None, name)
        # Paddle's checkpoints hold a weight and a bias even when they are switched off.
        if weight_attr is False:
            self.weight = self._create_statistic("weight", 1)
        if bias_attr is False:
            self.bias = self._create_statistic("bias", 0)

    def forward(self, x: Tensor) -> Tensor:
        self._check_data_format()
        self._check_input_dim(x)
        uses_batch = self.training if self._use_global_stats is None else not self._use_global_stats
        is_alone = _C.get_world_size() == 1 or _C.recorder() is not None  # Saved programs too.
        if not uses_batch or is_alone:
            return self._batch_norm(x)
        operands = self._mean, self._variance, self.weight, self.bias
        return _C.sync_batch_norm(x, *operands, self._momentum, self._epsilon, self._data_format)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """``layer``, in which each ``BatchNorm1D``, ``2D`` and ``3D`` is replaced by one of these.

        They keep their parameters and statistics.
        """
        if isinstance(layer, _BatchNorm) and not isinstance(layer, SyncBatchNorm):
            if type(layer).forward is not _BatchNorm.forward:
                raise TypeError(
                    f"convert_sync_batchnorm: {type(layer).__name__} has its own forward"
                )
            twin = cls.__new__(cls)
            twin.__setstate__(vars(layer))
            return twin
        for name, child in list(layer._sub_layers.items()):
            if child is not None and (converted := cls.convert_sync_batchnorm(child)) is not child:
                layer.add_sublayer(name, converted)
        return layer


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    **{name: getattr(F, name) for name in ("elu", "gelu", "mish", "relu", "relu6", "selu")},
    **{name: getattr(F, name) for name in ("sigmoid", "silu", "softmax", "softsign", "swish")},
    **{name: getattr(F, name) for name in ("celu", "softshrink", "thresholded_relu", "tanh")},
    "log_softmax": F.log_softmax,
    "logsigmoid": F.log_sigmoid,
    "tanh_shrink": F.tanhshrink,
    "hard_sigmoid": functools.partial(F.hardsigmoid, slope=0.2),
    "hard_swish": F.hardswish,
}


class BatchNorm(Layer):
    """``BatchNorm2D`` for any number of axes, followed by the activation that ``act`` names.

    The running statistics are used with ``use_global_stats``. They are also used in eval mode,
    which ``is_test`` starts in, unless ``trainable_statistics``. As in Paddle, ``in_place`` only
    permits the reuse of memory, and the input stays as it is.
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        dtype = _statistics_dtype(dtype)
        super().__init__(dtype=dtype)
        if act is not None and act not in _ACTIVATIONS:
            raise ValueError(
                f"BatchNorm: act must be one of {sorted(_ACTIVATIONS)}, got {quote(act)}"
            )
        self._act = act
        self._param_attr = param_attr
        self._bias_attr = bias_attr
        self._is_test = is_test
        self.training = not is_test
        self._momentum = momentum
        self._epsilon = epsilon
        self._data_layout = data_layout
        self._use_global_stats = use_global_stats
        self._trainable_statistics = trainable_statistics

        def statistic(name: str | None, start: float) -> Parameter:
            averaged = do_model_average_for_mean_and_var
            attr = ParamAttr(name, Constant(start), trainable=False, do_model_average=averaged)
            return self.create_parameter(shape=[num_channels], attr=attr, dtype=dtype)

        self.weight, self.bias = _scale_and_shift(
            self, num_channels, param_attr, bias_attr, dtype=dtype
        )
        self._mean = statistic(moving_mean_name, 0)
        self._variance = statistic(moving_variance_name, 1)

    def forward(self, input: Tensor) -> Tensor:
        is_training = self._trainable_statistics or self.training
        y = F.batch_norm(
            input,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            is_training and not self._use_global_stats,
            self._momentum,
            self._epsilon,
            self._data_layout,
        )
        return y if self._act is None else _ACTIVATIONS[self._act](y)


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
        size = math.prod(self._normalized_shape)
        self._weight_attr = weight_attr = weight_attr if elementwise_affine else False
        self._bias_attr = bias_attr = bias_attr if elementwise_affine and bias else False
        self.weight, self.bias = _scale_and_shift(
            self, size, weight_attr, bias_attr, dtype=dtype, device=device
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


class GroupNorm(Layer):
    """``functional.group_norm``, with a learned ``weight`` and ``bias`` if ``affine``.

    As in Paddle, an attr whose ``learning_rate`` is 0 freezes its parameter.
    """

    @keyword_alias("eps", "epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: Any = None,
        dtype: DTypeLike | None = None,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=_C.get_default_dtype() if dtype is None else dtype)
        _C.check_data_format("GroupNorm", data_format)
        self._num_groups = num_groups
        self._num_channels = num_channels
        self._epsilon = epsilon
        self._data_format = data_format
        if not affine:
            weight_attr = bias_attr = False
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self.weight, self.bias = _scale_and_shift(
            self, num_channels, weight_attr, bias_attr, dtype=dtype, device=device
        )
        for parameter, attr in ((self.weight, weight_attr), (self.bias, bias_attr)):
            if getattr(attr, "learning_rate", None) == 0:
                parameter.stop_gradient = True

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        sizes = f"num_groups={self._num_groups}, num_channels={self._num_channels}"
        return f"{sizes}, epsilon={self._epsilon}"


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=_C.get_default_dtype())
        if (weight_attr is False) != (bias_attr is False):
            caller = type(self).__name__
            raise AssertionError(f"{caller}: if weight_attr or bias_attr is False, both must be")
        self._num_features = num_features
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self._momentum = momentum
        self._epsilon = epsilon
        self._data_format = data_format
        self.scale, self.bias = _scale_and_shift(self, num_features, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        return F.instance_norm(
            input,
            None,
            None,
            self.scale,
            self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNorm):
    """As ``InstanceNorm2D``, for sequences."""

    _ndims = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


class InstanceNorm2D(_InstanceNorm):
    """``functional.instance_norm`` of images, with a learned ``scale`` and ``bias``.

    As in Paddle, there are no running statistics for ``momentum`` to move.
    """

    _ndims = (4,)


class InstanceNorm3D(_InstanceNorm):
    """As ``InstanceNorm2D``, for volumes."""

    _ndims = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


class LocalResponseNorm(Layer):
    """``functional.local_response_norm`` with fixed settings."""

    def __init__(
        self,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size = size
        self.alpha = alpha
        self.beta = beta
        self.k = k
        self.data_format = data_format

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(
            input, self.size, self.alpha, self.beta, self.k, self.data_format
        )

    def extra_repr(self) -> str:
        layout = "" if self.data_format == "NCHW" else f", data_format={self.data_format}"
        return f"size={self.size}, alpha={self.alpha}, beta={self.beta}, k={self.k}{layout}"


class SpectralNorm(Layer):
    """Divides a weight by its largest singular value, as a matrix whose rows lie along ``dim``.

    As in Paddle, each call runs ``power_iters`` steps from the same ``weight_u`` and ``weight_v``.
    ``utils.spectral_norm`` carries its estimates on from call to call.
    """

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        self._weight_shape = shape = to_sizes("SpectralNorm", weight_shape)
        if 0 in shape or not -len(shape) <= dim < len(shape):
            raise AssertionError(f"SpectralNorm: a weight of shape {shape} has no rows along {dim}")
        self._dim = dim
        self._power_iters = power_iters
        self._eps = eps
        self.weight_u, self.weight_v = (
            self.create_parameter(shape=[length], dtype=dtype, default_initializer=Normal())
            for length in (shape[dim], math.prod(shape) // shape[dim])
        )
        self.weight_u.stop_gradient = self.weight_v.stop_gradient = True

    def forward(self, x: Tensor) -> Tensor:
        matrix = as_matrix(x, self._dim)
        u, v = power_iteration(matrix, self.weight_u, self.weight_v, self._power_iters, self._eps)
        return x / singular_value(matrix, u, v)
