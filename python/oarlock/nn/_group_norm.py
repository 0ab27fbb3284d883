"""Layers that normalise each sample by its own statistics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import oarlock
from oarlock._arguments import keyword_alias
from oarlock._C import Tensor
from oarlock._initializer import Constant
from oarlock._parameter import ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn._batch_norm import NormOfRanks
from oarlock.nn._layer import Layer
from oarlock.nn.functional._group_norm import has_channels_last

if TYPE_CHECKING:
    from oarlock._typing import DTypeLike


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
        super().__init__(dtype=oarlock.get_default_dtype() if dtype is None else dtype)
        has_channels_last("GroupNorm", data_format)
        self._num_groups = num_groups
        self._num_channels = num_channels
        self._epsilon = epsilon
        self._data_format = data_format
        if not affine:
            weight_attr = bias_attr = False
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        shape = [num_channels]
        self.weight = self.create_parameter(
            shape=shape,
            attr=weight_attr,
            dtype=dtype,
            default_initializer=Constant(1),
            device=device,
        )
        self.bias = self.create_parameter(
            shape=shape, attr=bias_attr, dtype=dtype, is_bias=True, device=device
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


class _InstanceNorm(NormOfRanks):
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
        super().__init__(dtype=oarlock.get_default_dtype())
        if (weight_attr is False) != (bias_attr is False):
            caller = type(self).__name__
            raise AssertionError(f"{caller}: if weight_attr or bias_attr is False, both must be")
        self._num_features = num_features
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self._momentum = momentum
        self._epsilon = epsilon
        self._data_format = data_format
        self.scale = self.create_parameter(
            shape=[num_features], attr=weight_attr, default_initializer=Constant(1)
        )
        self.bias = self.create_parameter(shape=[num_features], attr=bias_attr, is_bias=True)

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

    _ranks = (2, 3)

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

    _ranks = (4,)


class InstanceNorm3D(_InstanceNorm):
    """As ``InstanceNorm2D``, for volumes."""

    _ranks = (5,)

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
