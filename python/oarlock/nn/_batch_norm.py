"""Batch normalisation layers."""

from __future__ import annotations

from typing import ClassVar

import oarlock
from oarlock._C import Tensor
from oarlock._initializer import Constant
from oarlock._overriding import is_overridden
from oarlock._parameter import ParamAttr, ParamAttrLike, Parameter
from oarlock.nn._layer import Layer
from oarlock.nn.functional._batch_norm import batch_norm


class NormOfRanks(Layer):
    """A norm whose input must have one of these numbers of axes."""

    _ranks: ClassVar[tuple[int, ...]]

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"{type(self).__name__} takes {ranks} axes, got {list(input.shape)}")


class _BatchNorm(NormOfRanks):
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
        # Sixteen bits are too few for slowly moving statistics.
        dtype = "float64" if oarlock.get_default_dtype() == "float64" else "float32"
        super().__init__(dtype=dtype)
        if not is_overridden(self, _BatchNorm, "_check_data_format"):
            self._check_data_format(data_format)
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self._num_features = num_features
        self._momentum = momentum
        self._epsilon = epsilon
        self._data_format = data_format
        self._use_global_stats = use_global_stats
        self._name = name
        self.weight = self.create_parameter(
            shape=[num_features], attr=weight_attr, dtype=dtype, default_initializer=Constant(1)
        )
        self.bias = self.create_parameter(
            shape=[num_features], attr=bias_attr, dtype=dtype, is_bias=True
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

    _ranks = (2, 3)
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

    _ranks = (4,)
    _formats = ("NCHW", "NHWC")


class BatchNorm3D(_BatchNorm):
    """As ``BatchNorm2D``, for volumes in the format "NCDHW" or "NDHWC"."""

    _ranks = (5,)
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
