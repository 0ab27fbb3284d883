"""The layers of ``vision.ops``."""

from __future__ import annotations

from oarlock._C import Tensor, deform_conv2d, psroi_pool, roi_align, roi_pool
from oarlock._typing import Sizes
from oarlock.base.param_attr import ParamAttrLike
from oarlock.nn.layer.conv import _Filters, _per_axis
from oarlock.nn.layer.layers import Layer


class DeformConv2D(_Filters):
    """``deform_conv2d`` with a weight and a bias of its own, which start as those of ``Conv2D``."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        self._kernel_size = _per_axis("DeformConv2D", "kernel_size", kernel_size, 2)
        self._stride = _per_axis("DeformConv2D", "stride", stride, 2)
        self._dilation = _per_axis("DeformConv2D", "dilation", dilation, 2)
        self._padding = padding
        self._deformable_groups = deformable_groups
        self._weight_attr = weight_attr
        self._make_filters(in_channels, out_channels, groups, weight_attr, bias_attr, None, None)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        window = self._stride, self._padding, self._dilation
        groups = self._deformable_groups, self._groups
        return deform_conv2d(x, offset, self.weight, self.bias, *window, *groups, mask)


class RoIAlign(Layer):
    """``roi_align`` with a fixed size and scale."""

    def __init__(self, output_size: Sizes, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size = output_size
        self._spatial_scale = spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(
            x, boxes, boxes_num, self._output_size, self._spatial_scale, aligned=aligned
        )


class RoIPool(Layer):
    """``roi_pool`` with a fixed size and scale."""

    def __init__(self, output_size: Sizes, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size = output_size
        self._spatial_scale = spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, spatial_scale={self._spatial_scale}"


class PSRoIPool(Layer):
    """``psroi_pool`` with a fixed size and scale."""

    def __init__(self, output_size: Sizes, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self.output_size = output_size
        self.spatial_scale = spatial_scale

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self.output_size, self.spatial_scale)
