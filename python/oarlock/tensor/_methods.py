"""The methods of Tensor that are written in Python. Importing this adds them to the type."""

from __future__ import annotations

import copy
import itertools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from oarlock import _C, autograd
from oarlock._arguments import check_tensor
from oarlock._compat.dtypes import VarDesc
from oarlock._typing import ElementCount, Size, TensorLike
from oarlock.autograd._hook_handles import HookHandle, checked_callable
from oarlock.device._places import CUDAPlace, Place, moved, place_at, place_id
from oarlock.tensor import _conversion
from oarlock.tensor._casts import Casts
from oarlock.tensor._conversion import numbers_of, whole_array
from oarlock.tensor._in_place import become, copy_with_shape
from oarlock.tensor._memory import MemoryMethods
from oarlock.tensor._shapes import broadcast_shape, broadcast_shapes
from oarlock.tensor._sparse import SparseTensor
from oarlock.tensor.attribute import is_complex, is_floating_point, is_integer
from oarlock.tensor.creation import create_parameter, create_tensor, to_tensor
from oarlock.tensor.linalg import histogramdd, t_, transpose_
from oarlock.tensor.logic import (
    equal_,
    greater_equal_,
    greater_than_,
    is_tensor,
    less_,
    less_equal_,
    less_than_,
    logical_and_,
    logical_not_,
    logical_or_,
    logical_xor_,
    not_equal_,
)
from oarlock.tensor.manipulation import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    cast_,
    flatten_,
    reshape_,
    squeeze_,
    tensordot,
    unsqueeze_,
    view,
)
from oarlock.tensor.math import cumprod_, cumsum_, increment
from oarlock.tensor.random import random_
from oarlock.tensor.search import where_
from oarlock.tensor.to_string import format_values

if TYPE_CHECKING:
    from oarlock._C import Tensor


_DLPACK_CPU = (1, 0)
_DLPACK_CUDA, _DLPACK_OTHER = 2, 12
_ABSENT = (
    "num_shard",
    "placements",
    "process_mesh",
    "_local_shape",
    "_place_str",
    "_placements_str",
)
_unnamed = itertools.count()


def _absent(name: str) -> property:
    """Stands for a read-only property of Paddle's, so that assigning it fails as it does there."""

    def refuse(tensor: Tensor, *value: object) -> None:
        raise AttributeError(f"Tensor.{name} is not supported, and cannot be read or set")

    return property(refuse, refuse)


def _refuse_dense(name: str) -> NoReturn:
    raise TypeError(f"{name}: the tensor is not COO or CSR; see to_sparse_coo and to_sparse_csr")


def _checked_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be a bool, not {type(value).__name__}")
    return value


class TensorMethods(Casts, MemoryMethods):
    _name: str | None
    grad: Tensor | None
    _persistable = False
    # NumPy's ufuncs would drop gradients and read bfloat16 as bits, so they refuse tensors, and
    # `array + tensor` is a tensor op. SciPy's sparse matrices go by the priority.
    __array_ufunc__ = None
    __array_priority__ = 1000
    _construct = staticmethod(_conversion.construct)
    _from_data = staticmethod(_conversion.as_tensor)

    @property
    def name(self) -> str:
        """The name under which optimizers and checkpoints know this tensor."""
        if self._name is None:
            self._name = f"generated_tensor_{next(_unnamed)}"
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a tensor's name is a string, not {type(name).__name__}")
        self._name = name

    @property
    def place(self) -> Place:
        """Where the memory is."""
        return place_at(_C.place_of(self))

    @property
    def size(self: Any) -> ElementCount:
        """The number of elements. ``size()`` is the shape, and ``size(dim)`` one length."""
        count = self._count  # Under jit.save it is a traced size, which is callable too.
        count = ElementCount(count) if type(count) is int else count
        count._shape = self.shape
        return count

    @property
    def T(self: Any) -> Tensor:
        """A view with the axes in reverse order."""
        return _C.transpose(self, range(self.ndim - 1, -1, -1))

    @property
    def mT(self: Any) -> Tensor:
        """A view with the last two axes exchanged."""
        return _C.matrix_transpose(self)

    @property
    def type(self: Any) -> VarDesc.VarType:
        """Whether the tensor is dense or row-sparse. The type of its elements is ``dtype``."""
        return VarDesc.VarType.DENSE_TENSOR if self.is_dense() else VarDesc.VarType.SELECTED_ROWS

    @property
    def block(self) -> None:
        """None, since there is no static graph. Programs pass it on to initializers."""

    @property
    def grad_fn(self: Any) -> _C.GradNode | None:
        """The node that this tensor's gradient goes to. As in Paddle, a leaf has one too."""
        return _C.grad_node(self)

    @property
    def data(self: Any) -> Tensor:
        """The same memory, outside the graph. Setting it shares the new value's memory instead."""
        return self.detach()

    @data.setter
    def data(self: Any, value: Tensor) -> None:
        if not isinstance(value, _C.Tensor):
            raise TypeError(f"data must be a Tensor, not {type(value).__name__}")
        if (recorder := _C.recorder()) is not None:
            recorder.refuse("sets a tensor's data")
        _C.replace_data(self, value.detach() if _C.is_transformed() else value)

    @property
    def trainable(self: Any) -> bool:
        """The opposite of ``stop_gradient``."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self: Any, value: bool) -> None:
        self.stop_gradient = not value

    @property
    def requires_grad(self: Any) -> bool:
        """The opposite of ``stop_gradient``."""
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self: Any, value: bool) -> None:
        self.stop_gradient = not _checked_flag("requires_grad", value)

    def requires_grad_(self: Any, requires_grad: bool = True) -> Tensor:
        """Sets ``requires_grad``, and returns this tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def grad_(self: Any) -> Tensor | None:
        """As ``grad``, but a tensor that is assigned shares its memory instead of being copied."""
        return self.grad

    @grad_.setter
    def grad_(self: Any, value: Tensor) -> None:
        if not isinstance(value, _C.Tensor):
            raise ValueError(f"grad_ must be a Tensor, not {type(value).__name__}")
        if not value.is_contiguous() or value.place != self.place:
            raise ValueError(
                "grad_ must be contiguous and on the tensor's place; grad takes a copy"
            )
        self.grad = value  # Checks the shape and dtype.
        if self.grad.dtype != value.dtype:
            raise ValueError(f"grad_ must be {self.grad.dtype}; grad takes a converted copy")
        self.grad.data = value

    @property
    def persistable(self) -> bool:
        """A mark for the program's own use. As in Paddle's dygraph mode, no op or file reads it."""
        return self._persistable

    @persistable.setter
    def persistable(self, value: bool | None) -> None:
        self._persistable = value is not None and _checked_flag("persistable", value)

    def to(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        """This tensor on a ``device``, in a ``dtype``, or as an ``other`` tensor is.

        It is itself if nothing changes, unless ``copy=True`` or the dtype is a string.
        Later ops always wait for the copy, whether it is ``blocking`` or not.
        """
        device, dtype, copies = _conversion.destination_of(args, kwargs)
        result = self if device is None else moved(self, place_id(device))
        if dtype is not None and _C.to_dtype(dtype) != self.dtype:
            return result.astype(dtype)
        return self.clone() if copies and result is self else result

    def cuda(self: Any, device_id: int | None = None, blocking: bool = True) -> Tensor:
        """This tensor on a GPU: by default the current one, or else the first."""
        current = place_at(_C.get_device())
        is_current = device_id is None and current.is_gpu_place()
        return moved(self, place_id(current if is_current else CUDAPlace(device_id or 0)))

    def element_size(self: Any) -> int:
        """The bytes that one element takes."""
        return _conversion.NUMPY_DTYPES[self.dtype].itemsize

    def dim(self: Any) -> int:
        """The number of axes."""
        return self.ndim

    ndimension = dim

    def is_contiguous(self: Any) -> bool:
        """Whether the elements lie in row-major order, without gaps."""
        return _C.is_contiguous(self)

    def contiguous(self: Any) -> Tensor:
        """Makes this tensor row-major and returns it. If it was not, it stops sharing memory."""
        row_major = _C.contiguous(self)
        if row_major is not self:
            if _C.recorder() is not None:
                return become(self, "contiguous", lambda: row_major)
            _C.move_to_copy(self, row_major)
        return self

    def is_selected_rows(self: Any) -> bool:
        """Whether this is a row-sparse gradient, which stores only some rows of a table."""
        return _C.is_selected_rows(self)

    def is_dense(self: Any) -> bool:
        """Whether every element is stored."""
        return not _C.is_selected_rows(self)

    def is_sparse(self) -> bool:
        """Whether it is in the COO or CSR format."""
        return False

    is_sparse_coo = is_sparse_csr = is_sparse

    def to_sparse_coo(self: Any, sparse_dim: int) -> SparseTensor:
        """A COO tensor of the slices along the first ``sparse_dim`` axes that are not all zero."""
        return SparseTensor(_C.sparse_from_dense(self, sparse_dim))

    def to_sparse_csr(self: Any) -> SparseTensor:
        """A CSR tensor of the elements that are not zero, from a matrix or a batch of them."""
        return self.to_sparse_coo(self.ndim).to_sparse_csr()

    def sparse_dim(self) -> int:
        """The number of axes that a sparse tensor's indices address; 0 for a dense one."""
        return 0

    def dense_dim(self: Any) -> int:
        """The number of axes that are stored whole."""
        return self.ndim

    def is_same_shape(self: Any, y: Tensor, /) -> bool:
        """Whether y, which may be sparse, has this shape."""
        check_tensor("is_same_shape", y, "y")
        return self.shape == y.shape

    # SparseTensor has the working forms of these.

    def indices(self) -> Tensor:
        """The coordinates of a COO tensor's entries."""
        _refuse_dense("indices")

    def crows(self) -> Tensor:
        """Where each row of a CSR tensor starts among the entries of its matrix."""
        _refuse_dense("crows")

    def cols(self) -> Tensor:
        """The column of each entry of a CSR tensor."""
        _refuse_dense("cols")

    def nnz(self) -> int:
        """The number of entries of a sparse tensor."""
        _refuse_dense("nnz")

    def coalesce(self, name: str | None = None) -> Tensor:
        """A sparse tensor with its entries in row-major order, and those at one position summed."""
        _refuse_dense("coalesce")

    def is_coalesced(self) -> bool:
        """Whether a sparse tensor's entries are known to be in order, without repeats."""
        _refuse_dense("is_coalesced")

    def is_dist(self) -> bool:
        """Whether it is spread over a mesh of processes, which is never."""
        return False

    def rows(self: Any) -> list[int]:
        """Where each row of a row-sparse gradient belongs in the table. Repeats add up."""
        return _C.rows_of(self).tolist()

    def gradient(self: Any) -> Any:
        """``.grad`` as an array, or None. A row-sparse one gives the arrays (values, rows)."""
        if (grad := self.grad) is None:
            return None
        return grad.numpy() if grad.is_dense() else (grad.numpy(), _C.rows_of(grad).numpy())

    def tolist(self: Any) -> Any:
        """The values as nested lists of Python numbers."""
        if (recorder := _C.recorder()) is not None:
            return recorder.tolist(self)
        return numbers_of(self).tolist()

    def set_value(self: Any, value: Any) -> None:
        """Overwrites the values, outside the graph. The shape and dtype must be the same."""
        _C.set_value(self, value if isinstance(value, _C.Tensor) else _conversion.as_tensor(value))

    def copy_(
        self: Any, other: TensorLike, blocking: bool = True, non_blocking: bool = False
    ) -> Tensor:
        """Overwrites the values with those of ``other``, which gets no gradient through them.

        As in Paddle, it takes the shape of a tensor; ``x[...] = other`` broadcasts instead. A
        parameter stays trainable. Later ops always wait for the copy, ``blocking`` or not.
        """
        if not isinstance(other, _C.Tensor):
            return _C.copy_(self, other, blocking)
        if other.shape == self.shape or not (self.is_dense() and other.is_dense()):
            return _C.copy_(self, other.detach(), blocking)
        if _C.shares_memory(self) and other.size != self.size:
            raise ValueError(
                f"copy_: a tensor of shape {self.shape} whose memory others share cannot take the "
                f"shape {other.shape}; x[...] = other broadcasts"
            )
        return copy_with_shape(self, "copy_", other.detach().to(self.place, self.dtype))

    def apply(self: Any, func: Callable[[Tensor], Tensor]) -> Tensor:
        """``func(self)``, for a tensor that needs no gradient."""
        if not self.stop_gradient:
            raise RuntimeError("apply: the tensor has stop_gradient=False; detach it first")
        return func(self)

    def apply_(self: Any, func: Callable[[Tensor], Tensor]) -> Tensor:
        """As ``apply``, but makes this tensor the result, and returns it."""
        result = self.apply(func)
        check_tensor("apply_", result, "the result of func")
        return become(self, "apply_", lambda: result)

    def detach_(self: Any) -> Tensor:
        """Takes this tensor out of the graph, and returns it."""
        if _C.recorder() is not None or not self.is_leaf:
            return become(self, "detach_", self.detach)
        self.stop_gradient = True
        return self

    def _grad_ivar(self: Any) -> Tensor | None:
        return self.grad

    _grad_value = _grad_ivar

    def _set_grad_ivar(self: Any, value: Tensor) -> None:
        self.grad = value

    _copy_gradient_from = _set_grad_ivar

    def backward(
        self: Any,
        grad_tensor: Tensor | None = None,
        retain_graph: bool | None = False,
        create_graph: bool = False,
        *,
        dump_backward_graph_path: str | os.PathLike[str] | None = None,
    ) -> None:
        """Adds this tensor's gradient to ``.grad`` of every leaf that it depends on.

        ``grad_tensor`` is the starting gradient, all ones by default. The graph is freed unless
        ``retain_graph`` is set. With ``create_graph``, each ``.grad`` can be differentiated again.
        ``dump_backward_graph_path`` is a directory for pictures of the graph and its gradients.
        """
        path = dump_backward_graph_path
        if grad_tensor is None and retain_graph is create_graph is False and path is None:
            _C.backward([self], [], False, False, b"")
        else:
            retain = False if retain_graph is None else retain_graph
            autograd.backward(
                self, [grad_tensor], retain, create_graph, dump_backward_graph_path=path
            )

    def register_hook(self: Any, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Calls ``hook`` with this tensor's summed gradient, once in each pass.

        A tensor that it returns replaces the gradient. ``grad`` calls no hook of a leaf.
        """
        return HookHandle(_C.register_hook(self, checked_callable(hook, "a hook")))

    def _register_backward_hook(self: Any, hook: Callable[[], object]) -> HookHandle:
        """Calls ``hook`` in each ``backward``, as soon as this leaf's ``.grad`` is final."""
        return HookHandle(_C.register_reduce_hook(self, checked_callable(hook, "a hook")))

    def retain_grads(self: Any) -> None:
        """Makes ``.grad`` of a tensor that is no leaf hold its gradient from the latest pass."""
        _C.retain_grads(self)

    def clear_gradient(self: Any, set_to_zero: bool = True) -> None:
        """Makes ``.grad`` zeros, or None without ``set_to_zero``. The next gradient replaces it.

        A row-sparse gradient always becomes None.
        """
        _C.clear_gradient(self, bool(set_to_zero))

    clear_grad = clear_gradient

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if copy is False:
            raise ValueError("converting a tensor copies it; np.from_dlpack shares its memory")
        return self.numpy() if dtype is None else numbers_of(self).astype(dtype, copy=False)

    def __dlpack__(
        self: Any,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if not self.stop_gradient:
            raise BufferError("a tensor with stop_gradient=False is not shared; detach() it first")
        if not self.place.is_cpu_place():
            raise BufferError(f"a tensor on {self.place} is not shared; move it with cpu() first")
        if stream is not None or dl_device not in (None, _DLPACK_CPU):
            raise BufferError(f"a CPU tensor has no stream {stream} or device {dl_device}")
        return _C.to_dlpack(self.clone() if copy else self).__dlpack__(max_version=max_version)

    def __dlpack_device__(self) -> tuple[int, int]:
        place = self.place
        if place.is_cpu_place():
            return _DLPACK_CPU
        return _DLPACK_CUDA if place.is_gpu_place() else _DLPACK_OTHER, place.get_device_id()

    def __iter__(self: Any) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __reversed__(self: Any) -> Iterator[Tensor]:
        return (self[i] for i in reversed(range(len(self))))

    def __complex__(self: Any) -> complex:
        return complex(self.item())

    def __format__(self: Any, specification: str) -> str:
        return format(self.item(), specification) if specification or self.ndim == 0 else repr(self)

    def __repr__(self: Any) -> str:
        indent = " " * len("Tensor(")
        shown = self.detach() if _C.is_transformed() else self  # Which has no tangent to lose.
        is_batched = _C.is_stand_in(shown)
        values = "<batched by vmap>" if is_batched else format_values(numbers_of(shown), indent)
        rows = "" if self.is_dense() else f", rows={self.rows()}"
        return (
            f"Tensor(shape={self.shape}, dtype={self.dtype.name.lower()}, place={self.place}, "
            f"stop_gradient={self.stop_gradient}{rows},\n{indent}{values})"
        )

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Tensor:
        twin = memo[id(self)] = to_tensor(self, None, self.place, self.stop_gradient)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return (
            to_tensor,
            (whole_array(self), None, None, self.stop_gradient),
            vars(self),
        )


for _name, _member in (vars(Casts) | vars(MemoryMethods) | vars(TensorMethods)).items():
    if _name not in ("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__"):
        setattr(_C.Tensor, _name, _member)
for _method in (
    *(is_tensor, is_floating_point, is_complex, is_integer, increment, view, random_),
    *(reshape_, squeeze_, unsqueeze_, flatten_, t_, transpose_, cast_, where_),
    *(atleast_1d, atleast_2d, atleast_3d),
    # Paddle has these on the class too, though they take no tensor first.
    *(broadcast_shape, broadcast_shapes, create_parameter, create_tensor),
    *(_C.add_n, _C.block_diag, _C.broadcast_tensors, _C.concat, _C.multiplex, _C.stack),
    *(cumprod_, cumsum_, histogramdd, tensordot),
    *(equal_, not_equal_, less_than_, less_equal_, less_),
    *(greater_than_, greater_equal_, logical_and_, logical_or_, logical_xor_, logical_not_),
):
    setattr(_C.Tensor, _method.__name__, _method)
for _name in _ABSENT:
    setattr(_C.Tensor, _name, _absent(_name))
_C.set_hooks(Size, _conversion.as_tensor, _conversion.dtype_name, place_id)
