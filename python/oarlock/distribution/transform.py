"""Functions of random variables, with their inverses and the determinants of their Jacobians."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import oarlock.distribution.constraint as constraint
import oarlock.distribution.variable as variable
from oarlock import _C
from oarlock._arguments import check_tensor, quote, to_sizes
from oarlock._C import Tensor, log_sigmoid
from oarlock.distribution.distribution import Distribution
from oarlock.distribution.transformed_distribution import (
    TransformedDistribution,
    checked_transforms,
    log_det_of_events,
)
from oarlock.distribution.variable import Variable

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ChainTransform",
    "ExpTransform",
    "IndependentTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
]


class Type(enum.Enum):
    """Whether a function is one-to-one, and whether it reaches all of its codomain."""

    BIJECTION = "bijection"
    INJECTION = "injection"
    SURJECTION = "surjection"
    OTHER = "other"

    @classmethod
    def is_injective(cls, _type: Type) -> bool:
        """Whether no two inputs give the same output."""
        return _type in (cls.BIJECTION, cls.INJECTION)


class Transform:
    """The base of transforms.

    A subclass defines ``_forward``, ``_inverse``, and ``_forward_log_det_jacobian`` or
    ``_inverse_log_det_jacobian``. Unless it is element-wise, it also defines ``_domain``,
    ``_codomain``, ``_forward_shape`` and ``_inverse_shape``.
    """

    _type = Type.INJECTION

    def __call__(self, input: Any) -> Any:
        """Transforms a tensor or a distribution. Another transform is chained after this one."""
        if isinstance(input, Distribution):
            return TransformedDistribution(input, [self])
        if isinstance(input, Transform):
            return ChainTransform([self, input])
        return self.forward(input)

    def forward(self, x: Tensor) -> Tensor:
        """The function itself."""
        return self._forward(self._checked(x, self._domain))

    def inverse(self, y: Tensor) -> Tensor:
        """What ``forward`` turns into y."""
        return self._inverse(self._checked(y, self._codomain))

    def forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        """The logarithm of the factor by which ``forward`` stretches volumes at x."""
        self._checked(x, self._domain)
        if not self._is_injective():
            raise NotImplementedError(f"{type(self).__name__} is not injective")
        if hasattr(self, "_forward_log_det_jacobian"):
            return self._forward_log_det_jacobian(x)
        if hasattr(self, "_inverse_log_det_jacobian"):
            return -self._inverse_log_det_jacobian(self.forward(x))
        raise self._lacks("a log-determinant")

    def inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        """The same for ``inverse``, at y."""
        self._checked(y, self._codomain)
        if hasattr(self, "_inverse_log_det_jacobian"):
            return self._inverse_log_det_jacobian(y)
        return -self.forward_log_det_jacobian(self.inverse(y))

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape that ``forward`` gives for this one."""
        return self._forward_shape(self._checked_shape(shape, self._domain))

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape that ``inverse`` gives for this one."""
        return self._inverse_shape(self._checked_shape(shape, self._codomain))

    def _is_injective(self) -> bool:
        return Type.is_injective(self._type)

    @property
    def _domain(self) -> Variable:
        return variable.real

    @property
    def _codomain(self) -> Variable:
        return variable.real

    def _forward(self, x: Tensor) -> Tensor:
        raise self._lacks("_forward")

    def _inverse(self, y: Tensor) -> Tensor:
        raise self._lacks("_inverse")

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return shape

    def _checked(self, x: Tensor, space: Variable) -> Tensor:
        check_tensor(type(self).__name__, x)
        self._checked_shape(x.shape, space)
        return x

    def _checked_shape(self, shape: Sequence[int], space: Variable) -> Sequence[int]:
        if len(to_sizes(type(self).__name__, shape)) < space.event_rank:
            raise ValueError(
                f"{type(self).__name__}: events have {space.event_rank} axes, but the shape is "
                f"{list(shape)}"
            )
        return shape

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {what}")


def _broadcast(shape: Sequence[int], *parameters: Tensor) -> tuple[int, ...]:
    return np.broadcast_shapes(tuple(shape), *(tuple(x.shape) for x in parameters))


class AbsTransform(Transform):
    """``abs(x)``. Its inverse, and that one's log-determinant, are pairs: for -y and for y."""

    _type = Type.SURJECTION

    @property
    def _codomain(self) -> Variable:
        return variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Any:
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> Any:
        return _C.zeros([], y.dtype), _C.zeros([], y.dtype)


class AffineTransform(Transform):
    """``loc + scale * x``."""

    _type = Type.BIJECTION

    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        check_tensor("AffineTransform", loc, "loc")
        check_tensor("AffineTransform", scale, "scale")
        self._loc, self._scale = loc, scale

    @property
    def loc(self) -> Tensor:
        return self._loc

    @property
    def scale(self) -> Tensor:
        return self._scale

    def _forward(self, x: Tensor) -> Tensor:
        return self._loc + self._scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self._loc) / self._scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._scale.abs().log()

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _broadcast(shape, self._loc, self._scale)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._forward_shape(shape)


class ChainTransform(Transform):
    """Each of ``transforms`` in turn."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = checked_transforms("ChainTransform", transforms)

    def _is_injective(self) -> bool:
        return all(transform._is_injective() for transform in self.transforms)

    def _event_ranks(self) -> list[int]:
        """Before each transform and after the last: the least that suit them all."""
        ranks = [0]
        for transform in self.transforms:
            lacking = max(transform._domain.event_rank - ranks[-1], 0)
            ranks = [rank + lacking for rank in ranks]
            ranks.append(ranks[-1] - transform._domain.event_rank + transform._codomain.event_rank)
        return ranks

    @property
    def _domain(self) -> Variable:
        first = self.transforms[0]._domain if self.transforms else variable.real
        return variable.Independent(first, self._event_ranks()[0] - first.event_rank)

    @property
    def _codomain(self) -> Variable:
        last = self.transforms[-1]._codomain if self.transforms else variable.real
        return variable.Independent(last, self._event_ranks()[-1] - last.event_rank)

    def _forward(self, x: Tensor) -> Tensor:
        return functools.reduce(lambda x, step: step.forward(x), self.transforms, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return functools.reduce(lambda y, step: step.inverse(y), self.transforms[::-1], y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        total = _C.zeros([], x.dtype)
        for transform, rank in zip(self.transforms, self._event_ranks(), strict=False):
            total, x = total + log_det_of_events(transform, x, rank), transform.forward(x)
        return total

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return functools.reduce(lambda s, step: step.forward_shape(s), self.transforms, shape)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return functools.reduce(lambda s, step: step.inverse_shape(s), self.transforms[::-1], shape)


class ExpTransform(Transform):
    """``exp(x)``."""

    _type = Type.BIJECTION

    @property
    def _codomain(self) -> Variable:
        return variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class IndependentTransform(Transform):
    """``base``, whose log-determinant is summed over ``reinterpreted_batch_rank`` more axes."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        if not isinstance(base, Transform):
            raise TypeError(f"IndependentTransform: base is no Transform: {quote(base)}")
        if reinterpreted_batch_rank <= 0:
            raise ValueError(f"IndependentTransform: cannot take {reinterpreted_batch_rank} axes")
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank

    def _is_injective(self) -> bool:
        return self._base._is_injective()

    @property
    def _domain(self) -> Variable:
        return variable.Independent(self._base._domain, self._reinterpreted_batch_rank)

    @property
    def _codomain(self) -> Variable:
        return variable.Independent(self._base._codomain, self._reinterpreted_batch_rank)

    def _forward(self, x: Tensor) -> Tensor:
        return self._base.forward(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._base.inverse(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return log_det_of_events(self._base, x, self._domain.event_rank)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._base.forward_shape(shape)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._base.inverse_shape(shape)


class PowerTransform(Transform):
    """``x ** power``."""

    _type = Type.BIJECTION

    def __init__(self, power: Tensor) -> None:
        check_tensor("PowerTransform", power, "power")
        self._power = power

    @property
    def power(self) -> Tensor:
        return self._power

    @property
    def _codomain(self) -> Variable:
        return variable.positive

    def _forward(self, x: Tensor) -> Tensor:
        return x**self._power

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self._power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return (self._power * x ** (self._power - 1)).abs().log()

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _broadcast(shape, self._power)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._forward_shape(shape)


class ReshapeTransform(Transform):
    """Gives each event another shape."""

    _type = Type.BIJECTION

    def __init__(self, in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> None:
        self._in_event_shape = tuple(to_sizes("ReshapeTransform", in_event_shape))
        self._out_event_shape = tuple(to_sizes("ReshapeTransform", out_event_shape))
        if math.prod(self._in_event_shape) != math.prod(self._out_event_shape):
            raise ValueError(
                f"ReshapeTransform: {in_event_shape} and {out_event_shape} differ in size"
            )

    @property
    def in_event_shape(self) -> tuple[int, ...]:
        return self._in_event_shape

    @property
    def out_event_shape(self) -> tuple[int, ...]:
        return self._out_event_shape

    @property
    def _domain(self) -> Variable:
        return variable.Independent(variable.real, len(self._in_event_shape))

    @property
    def _codomain(self) -> Variable:
        return variable.Independent(variable.real, len(self._out_event_shape))

    def _forward(self, x: Tensor) -> Tensor:
        return x.reshape(self._forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self._inverse_shape(y.shape))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return _C.zeros(self._batch_of(x.shape, self._in_event_shape), x.dtype)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._batch_of(shape, self._in_event_shape) + self._out_event_shape

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._batch_of(shape, self._out_event_shape) + self._in_event_shape

    def _batch_of(self, shape: Sequence[int], event: tuple[int, ...]) -> tuple[int, ...]:
        batch = tuple(shape)[: len(shape) - len(event)]
        if batch + event != tuple(shape):
            raise ValueError(f"ReshapeTransform: the shape {tuple(shape)} does not end in {event}")
        return batch


class SigmoidTransform(Transform):
    """``1 / (1 + exp(-x))``."""

    @property
    def _codomain(self) -> Variable:
        return Variable(False, 0, constraint.Range(0.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log() - _C.log1p(-y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return log_sigmoid(x) + log_sigmoid(-x)


class SoftmaxTransform(Transform):
    """The softmax of the last axis. It is not injective; ``inverse`` takes logarithms."""

    _type = Type.OTHER

    @property
    def _domain(self) -> Variable:
        return variable.Independent(variable.real, 1)

    @property
    def _codomain(self) -> Variable:
        return Variable(False, 1, constraint.simplex)

    def _forward(self, x: Tensor) -> Tensor:
        return _C.softmax(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StackTransform(Transform):
    """Applies ``transforms[i]`` at index i of ``axis``."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        self._transforms = checked_transforms("StackTransform", transforms)
        if not self._transforms or not isinstance(axis, int):
            raise TypeError("StackTransform: needs at least one transform, and an integer axis")
        self._axis = axis

    @property
    def transforms(self) -> Sequence[Transform]:
        return self._transforms

    @property
    def axis(self) -> int:
        return self._axis

    def _is_injective(self) -> bool:
        return all(transform._is_injective() for transform in self._transforms)

    @property
    def _domain(self) -> Variable:
        return variable.Stack([part._domain for part in self._transforms], self._axis)

    @property
    def _codomain(self) -> Variable:
        return variable.Stack([part._codomain for part in self._transforms], self._axis)

    def _forward(self, x: Tensor) -> Tensor:
        return self._on_slices("forward", x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._on_slices("inverse", y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._on_slices("forward_log_det_jacobian", x)

    def _on_slices(self, method: str, x: Tensor) -> Tensor:
        slices = x.unbind(self._axis)
        if len(slices) != len(self._transforms):
            raise ValueError(
                f"StackTransform: there are {len(self._transforms)} transforms for axis "
                f"{self._axis} of the shape {x.shape}"
            )
        results = []
        for transform, part in zip(self._transforms, slices, strict=True):
            result = getattr(transform, method)(part)
            # An element-wise transform may give one log-determinant for all elements.
            is_elementwise = transform._domain.event_rank == transform._codomain.event_rank == 0
            results.append(result + _C.zeros_like(part) if is_elementwise else result)
        return _C.stack(results, self._axis)


class StickBreakingTransform(Transform):
    """Turns K numbers into K + 1 shares: each breaks a piece off what is left of a stick.

    Zeros give equal shares.
    """

    _type = Type.BIJECTION

    @property
    def _domain(self) -> Variable:
        return variable.Independent(variable.real, 1)

    @property
    def _codomain(self) -> Variable:
        return Variable(False, 1, constraint.simplex)

    def _forward(self, x: Tensor) -> Tensor:
        pieces, left = self._log_pieces_and_left(x)
        return _C.concat([pieces, left[..., -1:]], -1).exp()

    def _inverse(self, y: Tensor) -> Tensor:
        left = y.flip(-1).cumsum(-1).flip(-1)[..., 1:]
        return y[..., :-1].log() - left.log() + self._offsets(left)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        pieces, left = self._log_pieces_and_left(x)
        return pieces.sum(-1) + left[..., -1]

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return (*shape[:-1], shape[-1] + 1)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return (*shape[:-1], shape[-1] - 1)

    def _offsets(self, x: Tensor) -> Tensor:
        return _C.arange(x.shape[-1], 0, -1, x.dtype).log()

    def _log_pieces_and_left(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logarithms of the K pieces, and of the stick before each break and after the last."""
        logits = x - self._offsets(x)
        whole = _C.zeros([*x.shape[:-1], 1], x.dtype)
        left = _C.concat([whole, log_sigmoid(-logits).cumsum(-1)], -1)
        return log_sigmoid(logits) + left[..., :-1], left


class TanhTransform(Transform):
    """``tanh(x)``."""

    _type = Type.BIJECTION

    @property
    def _codomain(self) -> Variable:
        return Variable(False, 0, constraint.Range(-1.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return 2 * (math.log(2) - x + log_sigmoid(2 * x))
