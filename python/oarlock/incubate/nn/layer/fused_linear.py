"""A linear layer whose weight may be stored transposed."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock.base.param_attr import ParamAttrLike
from oarlock.incubate.nn.functional import fused_linear
from oarlock.nn.layer.layers import Layer


class FusedLinear(Layer):
    """As ``Linear``. With ``transpose_weight``, the weight is ``[out_features, in_features]``."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        transpose_weight: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=_C.get_default_dtype())
        shape = [out_features, in_features] if transpose_weight else [in_features, out_features]
        self.weight = self.create_parameter(shape, weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self.transpose_weight = transpose_weight
        self.name = name

    def forward(self, input: Tensor) -> Tensor:
        return fused_linear(input, self.weight, self.bias, self.transpose_weight)
