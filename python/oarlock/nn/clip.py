"""Gradient clipping. A row-sparse gradient is clipped as its dense form would be."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from oarlock._C import Tensor, clip_by_global_norm, clip_by_norm, clip_by_value, merge_rows
from oarlock._overrides import Overridable

__all__ = ["ClipGradBase", "ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue"]

Pairs: TypeAlias = Iterable[tuple[Tensor, Tensor | None]]


def _needs_clip(parameter: Tensor) -> bool:
    return getattr(parameter, "need_clip", True)


def _checked_norm(clip_norm: float, kind: str) -> float:
    if not float(clip_norm) >= 0:
        raise ValueError(f"{kind}: clip_norm must not be negative: {clip_norm}")
    return float(clip_norm)


def _owner(parameter: object, grad: Tensor) -> Tensor:
    """Callers also pair gradients with names, or with nothing."""
    return parameter if isinstance(parameter, Tensor) else grad


class ClipGradBase(Overridable):
    """The base of clippers. A subclass defines ``_dygraph_clip``, or ``__call__`` itself."""

    _hooks = ("__call__", "_dygraph_clip", "_clip_gradients")

    def __call__(self, params_grads: Pairs) -> list[tuple[Tensor, Tensor]]:
        """Takes pairs of a parameter and its gradient, and returns them with clipped gradients."""
        return self._dygraph_clip(params_grads)

    def _dygraph_clip(self, params_grads: Pairs) -> list[tuple[Tensor, Tensor]]:
        raise NotImplementedError(f"{type(self).__name__} must define _dygraph_clip")

    def _limits(self) -> tuple[float | None, tuple[float, ...] | None] | None:
        """For a step in C++: the largest joint norm, and the limits of each gradient."""
        return None


class ClipGradByGlobalNorm(ClipGradBase):
    """Scales all gradients by one factor, so that their joint 2-norm is at most ``clip_norm``.

    Give it to an optimizer as ``grad_clip``. Parameters with ``need_clip=False`` take no part.
    ``group_name`` serves only static graphs, and ``auto_skip_clip`` only speed: gradients within
    the limit keep their values either way.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = _checked_norm(clip_norm, "ClipGradByGlobalNorm")
        self.group_name = group_name
        self.auto_skip_clip = auto_skip_clip

    def _limits(self) -> tuple[float, None]:
        return self.clip_norm, None

    def _dygraph_clip(self, params_grads: Pairs) -> list[tuple[Tensor, Tensor]]:
        """Clips the gradients in place, and returns the pairs that have one.

        A row-sparse gradient is left as it is, and its pair holds a merged and clipped copy.
        """
        pairs = [
            (parameter, grad if grad.is_dense() or not _needs_clip(parameter) else merge_rows(grad))
            for parameter, grad in params_grads
            if grad is not None
        ]
        clipped = [pair for pair in pairs if _needs_clip(pair[0])]
        owners = [_owner(*pair) for pair in clipped]
        clip_by_global_norm([grad for _, grad in clipped], self.clip_norm, owners)
        return pairs

    def __str__(self) -> str:
        return f"Gradient Clip By GlobalNorm, global_norm={self.clip_norm:f}"


def _clip_each(
    pairs: Pairs, clip: Callable[[Tensor, Tensor], Tensor]
) -> list[tuple[Tensor, Tensor]]:
    """The pairs that have a gradient, with a clipped copy in its place."""
    return [
        (parameter, clip(parameter, grad) if _needs_clip(parameter) else grad)
        for parameter, grad in pairs
        if grad is not None
    ]


class ClipGradByNorm(ClipGradBase):
    """Scales each gradient down until its own 2-norm is at most ``clip_norm``.

    Give it to an optimizer as ``grad_clip``. Parameters with ``need_clip=False`` take no part.
    """

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = _checked_norm(clip_norm, "ClipGradByNorm")

    def _limits(self) -> tuple[None, tuple[float]]:
        return None, (self.clip_norm,)

    def _dygraph_clip(self, params_grads: Pairs) -> list[tuple[Tensor, Tensor]]:
        return self._clip_gradients(params_grads)

    def _clip_gradients(self, params_grads: Pairs) -> list[tuple[Tensor, Tensor]]:
        return _clip_each(params_grads, lambda p, g: clip_by_norm(g, self.clip_norm, _owner(p, g)))

    def __str__(self) -> str:
        return f"Gradient Clip By Norm, clip_norm={self.clip_norm:f}"


class ClipGradByValue(ClipGradBase):
    """Limits each element of each gradient to ``[min, max]``; ``min`` is ``-max`` by default.

    Give it to an optimizer as ``grad_clip``. Parameters with ``need_clip=False`` take no part.
    """

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max = float(max)
        self.min = -self.max if min is None else float(min)
        if not self.min <= self.max:
            raise ValueError(f"ClipGradByValue: min {self.min} must not exceed max {self.max}")

    def _limits(self) -> tuple[None, tuple[float, float]]:
        return None, (self.min, self.max)

    def _dygraph_clip(self, params_grads: Pairs) -> list[tuple[Tensor, Tensor]]:
        return _clip_each(params_grads, lambda _, grad: clip_by_value(grad, self.min, self.max))

    def __str__(self) -> str:
        return f"Clip Gradient By Value, min = {self.min:f}, max={self.max:f}"
