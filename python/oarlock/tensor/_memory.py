"""The methods of Tensor that tell about its memory, or give it other memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock import _C
from oarlock._arguments import check_tensor, to_sizes
from oarlock._compat.dtypes import VarDesc
from oarlock.device._places import CUDAPinnedPlace, Device, DeviceLike, Place, moved, place_id
from oarlock.tensor._conversion import as_tensor
from oarlock.tensor._in_place import become, take_memory

if TYPE_CHECKING:
    from oarlock._C import Tensor


class DenseTensor:
    """A tensor's memory, as ``get_tensor`` gives it. Changes to it are outside the graph."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def set(self, array: Any, place: DeviceLike = None, zero_copy: bool = False) -> None:
        """Gives the tensor the values, shape and dtype of ``array``. It is always copied."""
        x = self._tensor
        value = as_tensor(np.asarray(array))
        value = moved(value, _C.place_of(x) if place is None else place_id(place))
        if (value.shape, value.dtype, value.place) == (x.shape, x.dtype, x.place):
            x.set_value(value)
        else:
            take_memory(x, value)

    def shape(self) -> list[int]:
        """The length of each axis."""
        return list(self._tensor.shape)

    _get_dims = shape

    def _set_dims(self, shape: Sequence[int]) -> None:
        take_memory(self._tensor, _laid_over(self._tensor, to_sizes("_set_dims", shape)))

    def _dtype(self) -> VarDesc.VarType:
        return VarDesc.VarType(self._tensor.dtype.name.lower())

    def _place(self) -> Place:
        return self._tensor.place

    def _numel(self) -> int:
        return self._tensor._numel()

    def _is_initialized(self) -> bool:
        return self._tensor._is_initialized()

    def _clear(self) -> None:
        self._tensor._clear_data()

    def _share_data_with(self, other: DenseTensor) -> DenseTensor:
        if not isinstance(other, DenseTensor):
            raise TypeError(f"_share_data_with: needs a DenseTensor, not {type(other).__name__}")
        take_memory(self._tensor, other._tensor)
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return self._tensor.__array__(dtype, copy)

    def __repr__(self) -> str:
        return f"DenseTensor of {self._tensor!r}"


class SelectedRows:
    """The parts of a row-sparse gradient, as ``get_selected_rows`` gives them."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def rows(self) -> list[int]:
        """Where each stored row belongs in the table."""
        return self._tensor.rows()

    def height(self) -> int:
        """The number of rows of the table."""
        return _C.height_of(self._tensor)

    def get_tensor(self) -> DenseTensor:
        """The stored rows."""
        return DenseTensor(self._tensor.values())


def _laid_over(x: Tensor, shape: Sequence[int]) -> Tensor:
    """A row-major view of the memory from the first element of ``x`` on."""
    return _C.as_strided(x.detach(), shape, _row_major_strides(shape), x.offset)


def _row_major_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class MemoryMethods:
    @property
    def device(self: Any) -> Device:
        """The place by PyTorch's name, such as "cpu" or "cuda:0"."""
        return Device(self.place)

    @property
    def is_cuda(self: Any) -> bool:
        """Whether the memory is on an NVIDIA GPU."""
        return self.place.is_gpu_place()

    def get_device(self: Any) -> int:
        """The number of the device among those of its type; -1 for the CPU."""
        return self.place.get_device_id()

    def pin_memory(self: Any, blocking: bool = True) -> Tensor:
        """An error, as on Paddle without a GPU: tensors cannot lie in page-locked memory."""
        return self.to(CUDAPinnedPlace())

    @property
    def itemsize(self: Any) -> int:
        """The bytes that one element takes."""
        return self.element_size()

    @property
    def layout(self) -> str:
        """Always "NCHW", which is Paddle's name for axes that no tuning has exchanged."""
        return "NCHW"

    @property
    def offset(self: Any) -> int:
        """The bytes from the start of the memory to the first element."""
        return _C.byte_offset(self)

    def stride(self: Any, dim: int | None = None, /) -> Any:
        """The step along each axis, or along one, in elements."""
        if dim is not None and not -self.ndim <= dim < self.ndim:
            raise ValueError(f"stride: the shape {self.shape} has no axis {dim}")
        return self.strides if dim is None else self.strides[dim]

    def get_strides(self: Any) -> list[int]:
        """The step along each axis, in elements."""
        return self.strides

    def data_ptr(self: Any) -> int:
        """The address of the first element. Backward does not notice writes through it."""
        return _C.storage_address(self) + self.offset if self.size else 0

    def value(self: Any) -> Tensor:
        """This tensor."""
        return self

    def get_tensor(self: Any) -> DenseTensor:
        """An object through which the memory can be read and replaced."""
        if not self.is_dense():
            raise ValueError("get_tensor: the tensor is row-sparse; see get_selected_rows")
        return DenseTensor(self)

    def get_selected_rows(self: Any) -> SelectedRows:
        """The parts of a row-sparse gradient."""
        if self.is_dense():
            raise ValueError("get_selected_rows: the tensor is not row-sparse")
        return SelectedRows(self)

    def set_tensor(self: Any, value: Tensor) -> None:
        """Makes this tensor share the memory of ``value``, with its shape and dtype."""
        check_tensor("set_tensor", value, "value")
        take_memory(self, value)

    def reconstruct_from_(self: Any, other: Tensor) -> None:
        """Makes this object stand for ``other``: its memory, its history and its gradient."""
        check_tensor("reconstruct_from_", other, "other")
        (_C.recorder() or _C).rebind(self, other)

    def set_(
        x: Any,
        source: Tensor | None = None,
        shape: Sequence[int] | None = None,
        stride: Sequence[int] | None = None,
        offset: int = 0,
        name: str | None = None,
    ) -> Tensor:
        """Makes ``x`` a view of the memory of ``source``, as ``as_strided`` would, or empty."""
        data = x.new_empty([0]) if source is None else source
        check_tensor("set_", data, "source")
        if data.dtype != x.dtype:
            raise ValueError(f"set_: the source is {data.dtype}, not {x.dtype}")
        data = data.detach()
        if shape is not None or stride is not None or offset != 0:
            sizes = data.shape if shape is None else to_sizes("set_", shape)
            if stride is None:
                stride = data.strides if shape is None else _row_major_strides(sizes)
            data = _C.as_strided(data, sizes, stride, offset)
        take_memory(x, data)
        return x

    def resize_(
        x: Any, shape: Sequence[int], fill_zero: bool = False, name: str | None = None
    ) -> Tensor:
        """Gives ``x`` any shape. It keeps its first elements, and further ones are always zero."""
        sizes = to_sizes("resize_", shape)
        count = math.prod(sizes)

        def resized() -> Tensor:
            flat = x.flatten()
            kept = (
                flat[:count]
                if count <= x.size
                else _C.concat([flat, x.new_zeros([count - x.size])])
            )
            return kept.reshape(sizes)

        return become(x, "resize_", resized)

    # Paddle's private methods that programs call.

    def _numel(self: Any) -> int:
        return self._count

    def _offset(self: Any) -> int:
        return self.offset

    def _holder_size(self: Any) -> int:
        return _C.storage_bytes(self)

    def _inplace_version(self: Any) -> int:
        return self.inplace_version

    def _is_initialized(self: Any) -> bool:
        return self.size > 0

    def _clear_data(self: Any) -> None:
        """Lets go of the memory. Paddle keeps the shape; here the tensor becomes empty."""
        take_memory(self, self.new_empty([0]))

    _clear = _clear_dataptr = _clear_to_zero_allocation = _clear_data

    def _share_buffer_to(self: Any, other: Tensor) -> None:
        """``other`` keeps its shape, unless it is empty, and starts where this tensor does."""
        check_tensor("_share_buffer_to", other, "other")
        take_memory(other, _laid_over(self, other.shape) if other.size else self)

    def _share_underline_tensor_to(self: Any, other: Tensor) -> None:
        check_tensor("_share_underline_tensor_to", other, "other")
        take_memory(other, self)

    def _is_shared_buffer_with(self: Any, other: Tensor) -> bool:
        check_tensor("_is_shared_buffer_with", other, "other")
        return min(self.size, other.size) > 0 and _C.storage_address(self) == _C.storage_address(
            other
        )

    def _slice(self: Any, begin: int, end: int) -> Tensor:
        return self.detach().narrow(0, begin, end - begin)

    def _copy_to(self: Any, place: DeviceLike, blocking: bool = True) -> Tensor:
        return self.detach().to(device=place, copy=True)

    def _to(
        self: Any, device: DeviceLike = None, dtype: Any = None, blocking: Any = None
    ) -> Tensor:
        return self.to(device=device, dtype=None if dtype is None else _C.to_dtype(dtype))

    def _use_gpudnn(self: Any, use_gpudnn: bool = True) -> Tensor:
        """Paddle's choice between two kernels that compute the same."""
        return self

    def _md5sum(self: Any) -> str:
        import hashlib

        return hashlib.md5(self.numpy().tobytes(), usedforsecurity=False).hexdigest()
