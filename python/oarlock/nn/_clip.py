"""Gradient clipping."""

from __future__ import annotations

from collections.abc import Iterable

from oarlock._C import Tensor, clip_by_global_norm


class ClipGradByGlobalNorm:
    """Scales all gradients by one factor, so that their joint 2-norm is at most ``clip_norm``.

    Give it to an optimizer as ``grad_clip``. Parameters with ``need_clip=False`` take no part.
    ``group_name`` serves only static graphs, and ``auto_skip_clip`` only speed: gradients within
    the limit keep their values either way.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = float(clip_norm)
        if not self.clip_norm >= 0:
            raise ValueError(f"ClipGradByGlobalNorm: clip_norm must not be negative: {clip_norm}")
        self.group_name = group_name
        self.auto_skip_clip = auto_skip_clip

    def __call__(
        self, params_grads: Iterable[tuple[Tensor, Tensor | None]]
    ) -> list[tuple[Tensor, Tensor]]:
        """Clips the gradients in place, and returns the pairs that have one."""
        pairs = [(parameter, grad) for parameter, grad in params_grads if grad is not None]
        clipped = [grad for parameter, grad in pairs if getattr(parameter, "need_clip", True)]
        clip_by_global_norm(clipped, self.clip_norm)
        return pairs

    def __str__(self) -> str:
        return f"Gradient Clip By GlobalNorm, global_norm={self.clip_norm:f}"
