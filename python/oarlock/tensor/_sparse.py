"""The type of COO and CSR tensors. src/ops/sparse/exports.cc describes its three dense parts."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import DTypeLike, Size
from oarlock.tensor._conversion import destination_of, numbers_of
from oarlock.tensor.attribute import is_complex, is_floating_point
from oarlock.tensor.to_string import format_values

# The header's axes.
_IS_CSR, _ORDER, _SHAPE = 1, 2, 3
_ASCENDING = 2


def _of_values(name: str) -> property:
    return property(lambda x: getattr(x.values(), name), doc=f"The ``{name}`` of the values.")


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Number) or (is_dense(value) and value.ndim == 0)


def is_dense(value: object) -> bool:
    return issubclass(type(value), Tensor)


def checked_sparse(caller: str, x: object, name: str = "x") -> SparseTensor:
    if not isinstance(x, SparseTensor):
        kind = "a dense one" if is_dense(x) else type(x).__name__
        raise TypeError(f"sparse.{caller}: '{name}' must be a COO or CSR tensor, not {kind}")
    return x


class SparseTensor:
    """A tensor in the COO or CSR format. Its gradient is that of its values.

    ``isinstance`` takes it for a Tensor, as Paddle's programs expect. It is no subclass, so no
    dense function can mistake its values for its elements.
    """

    __array_ufunc__ = None

    def __init__(self, parts: Sequence[Tensor]) -> None:
        self._parts = tuple(parts)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return Tensor

    def _with_values(self, values: Tensor) -> SparseTensor:
        coordinates, own, header = self._parts
        return SparseTensor((coordinates, values.clone() if values is own else values, header))

    def _mapped(self, function: Callable[[Tensor], Tensor]) -> SparseTensor:
        """For a function that is not linear, and so must see each element whole."""
        distinct = SparseTensor(_C.sparse_without_repeats(self._parts))
        return distinct._with_values(function(distinct.values()))

    def _seed(self, gradient: SparseTensor | None) -> Tensor | None:
        """A starting gradient of this tensor, as that of its values."""
        if gradient is None:
            return None
        parts = checked_sparse("backward", gradient, "grad_tensor")._parts
        return _C.sparse_values_at(parts, self._parts)

    # What it is.

    dtype, place, is_leaf = map(_of_values, ("dtype", "place", "is_leaf"))

    @property
    def shape(self) -> Size:
        """That of the dense form."""
        return Size(self._parts[2].shape[_SHAPE:])

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._parts[2].ndim - _SHAPE

    @property
    def size(self) -> int:
        """The number of elements, stored or not."""
        return math.prod(self.shape)

    def dim(self) -> int:
        """The number of axes."""
        return self.ndim

    def is_sparse(self) -> bool:
        """True."""
        return True

    def is_dense(self) -> bool:
        """False."""
        return False

    is_selected_rows = is_dist = is_dense

    def is_sparse_csr(self) -> bool:
        """Whether the format is CSR."""
        return self._parts[2].shape[_IS_CSR] == 1

    def is_sparse_coo(self) -> bool:
        """Whether the format is COO."""
        return not self.is_sparse_csr()

    def is_coalesced(self) -> bool:
        """Whether the entries are known to be in row-major order, without repeats."""
        return self._parts[2].shape[_ORDER] == _ASCENDING

    def is_same_shape(self, y: Tensor | SparseTensor) -> bool:
        """Whether y, which may be dense, has this shape."""
        return self.shape == y.shape

    def dense_dim(self) -> int:
        """The number of trailing axes that each entry holds whole."""
        return self.values().ndim - 1

    def sparse_dim(self) -> int:
        """The number of axes that the indices address. The batch of CSR does not count."""
        return 2 if self.is_sparse_csr() else self.ndim - self.dense_dim()

    def nnz(self) -> int:
        """The number of entries, among which zeros and repeats count."""
        return self.values().shape[0]

    # Its parts and forms.

    def values(self) -> Tensor:
        """The stored values. A write to them changes this tensor."""
        return self._parts[1]

    def indices(self) -> Tensor:
        """A copy of a COO tensor's coordinates, as [sparse axes, entries]."""
        return _C.sparse_indices(self._parts)

    def crows(self) -> Tensor:
        """Where each row of a CSR tensor starts among the entries of its matrix."""
        return _C.sparse_crows(self._parts)

    def cols(self) -> Tensor:
        """A copy of the column of each entry of a CSR tensor."""
        return _C.sparse_cols(self._parts)

    def to_dense(self) -> Tensor:
        """All elements, with repeated entries summed."""
        return _C.sparse_to_dense(self._parts)

    def to_sparse_coo(self, sparse_dim: int) -> SparseTensor:
        """This tensor as COO. As in Paddle, it keeps its sparse axes, whatever is asked for."""
        return SparseTensor(_C.sparse_to_coo(self._parts)) if self.is_sparse_csr() else self

    def to_sparse_csr(self) -> SparseTensor:
        """This tensor as CSR."""
        return self if self.is_sparse_csr() else SparseTensor(_C.sparse_to_csr(self._parts))

    def coalesce(self, name: str | None = None) -> SparseTensor:
        """A copy with the entries in row-major order, and those at one position summed."""
        return SparseTensor(_C.sparse_coalesce(self._parts))

    def clone(self) -> SparseTensor:
        """A copy, through which gradients flow."""
        return self._with_values(self.values().clone())

    def astype(self, dtype: DTypeLike) -> SparseTensor:
        """A copy whose values have another dtype."""
        probe = _C.empty([0], dtype)
        if is_floating_point(probe) or is_complex(probe):
            return self._with_values(self.values().astype(dtype))
        return self._mapped(lambda values: values.astype(dtype))

    def to(self, *args: Any, **kwargs: Any) -> SparseTensor:
        """This tensor on another device or in another dtype, as for a dense one."""
        device, dtype, copies = destination_of(args, kwargs)
        result = self if dtype is None else self.astype(dtype)
        if device is not None:
            result = SparseTensor([part.to(device) for part in result._parts])
        return result.clone() if copies else result

    def cpu(self) -> SparseTensor:
        """This tensor on the CPU."""
        return self.to("cpu")

    # Gradients.

    @property
    def stop_gradient(self) -> bool:
        """False if gradients flow to this tensor."""
        return self.values().stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, value: bool) -> None:
        self.values().stop_gradient = value

    @property
    def grad(self) -> SparseTensor | None:
        """The gradient of the values, at the same indices."""
        gradient = self.values().grad
        return None if gradient is None else self._with_values(gradient)

    def detach(self) -> SparseTensor:
        """The same memory, outside the graph."""
        return self._with_values(self.values().detach())

    def backward(
        self, grad_tensor: SparseTensor | None = None, retain_graph: bool | None = False
    ) -> None:
        """As for a dense tensor. By default, each stored value starts with a gradient of 1."""
        self.values().backward(self._seed(grad_tensor), retain_graph)

    def retain_grads(self) -> None:
        """Makes ``grad`` of a tensor that is no leaf hold its gradient from the latest pass."""
        self.values().retain_grads()

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        """Makes ``grad`` zeros, or None without ``set_to_zero``."""
        self.values().clear_gradient(set_to_zero)

    clear_grad = clear_gradient

    # Operators.

    def __neg__(self) -> SparseTensor:
        return self._with_values(-self.values())

    def __abs__(self) -> SparseTensor:
        return self._mapped(_C.abs)

    def __pow__(self, factor: float) -> SparseTensor:
        if not _is_number(factor):
            raise TypeError(f"sparse.pow: the factor must be a number, not {type(factor).__name__}")
        return self._mapped(lambda values: values**factor)

    def __add__(self, y: Any) -> SparseTensor:
        if is_dense(y) and y.ndim == 1 and self.dense_dim() > 0 and y.shape == self.shape[-1:]:
            return self._mapped(lambda values: values + y)
        return SparseTensor(_C.sparse_add(self._parts, checked_sparse("add", y, "y")._parts))

    def __sub__(self, y: SparseTensor) -> SparseTensor:
        other = checked_sparse("subtract", y, "y")._parts
        return SparseTensor(_C.sparse_subtract(self._parts, other))

    def __mul__(self, y: Any) -> SparseTensor:
        if _is_number(y):
            return self._with_values(self.values() * y)
        other = checked_sparse("multiply", y, "y")._parts
        return SparseTensor(_C.sparse_multiply(self._parts, other))

    __rmul__ = __mul__

    def __truediv__(self, y: Any) -> SparseTensor:
        if _is_number(y):
            return self._with_values(self.values() / y)
        return SparseTensor(_C.sparse_divide(self._parts, checked_sparse("divide", y, "y")._parts))

    def __matmul__(self, y: Any) -> Any:
        if isinstance(y, SparseTensor):
            return SparseTensor(_C.sparse_times_sparse(self._parts, y._parts))
        return _C.sparse_times_dense(self._parts, y)

    def __rmatmul__(self, x: Tensor) -> Tensor:
        return _C.dense_times_sparse(x, self._parts)

    # Python's protocols.

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("this needs a dense tensor; convert the sparse one with to_dense()")

    __array__ = __bool__ = __eq__ = __ne__ = __getitem__ = _refuse
    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> NoReturn:
        advice = "; see paddle.sparse, or convert it with to_dense()" * hasattr(Tensor, name)
        raise AttributeError(f"a sparse tensor has no attribute {name!r}{advice}")

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        margin = " " * len("Tensor(")
        names = ("crows", "cols") if self.is_sparse_csr() else ("indices",)
        lines = [
            f"Tensor(shape={self.shape}, dtype={self.dtype}, place={self.place}, "
            f"stop_gradient={self.stop_gradient}"
        ]
        for name in (*names, "values"):
            label = f"{margin}{name}="
            lines.append(label + format_values(numbers_of(getattr(self, name)()), " " * len(label)))
        return ", \n".join(lines) + ")"

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return SparseTensor, (self._parts,)
