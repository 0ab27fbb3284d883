"""Dropout with a residual."""

from __future__ import annotations

from oarlock._C import Tensor
from oarlock.incubate.nn.functional import fused_dropout_add
from oarlock.nn.layer.layers import Layer


class FusedDropoutAdd(Layer):
    """``dropout(x) + y``."""

    def __init__(
        self, p: float = 0.5, mode: str = "upscale_in_train", name: str | None = None
    ) -> None:
        super().__init__()
        self.p = p
        self.mode = mode
        self.name = name

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return fused_dropout_add(x, y, self.p, self.training, self.mode)

    def extra_repr(self) -> str:
        return f"p={self.p}, mode={self.mode}" + (f", name={self.name}" if self.name else "")
