"""Reading Python and NumPy data, and the arguments of ``Tensor(...)`` and ``Tensor.to``."""

from __future__ import annotations

import array as array_module
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._arguments import MOST_AXES, quote
from oarlock._C import Tensor
from oarlock._typing import DTypeLike
from oarlock.device._places import Place, moved, place_id

_NAMES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
# NumPy has no bfloat16; as in Paddle, uint16 carries its bits.
NUMPY_DTYPES = {_C.to_dtype(name): np.dtype(name) for name in _NAMES}
NUMPY_DTYPES[_C.to_dtype("bfloat16")] = np.dtype("uint16")
TENSOR_DTYPES = {numpy: ours for ours, numpy in NUMPY_DTYPES.items()}
_PLAIN = frozenset({bool, int, float, complex})
_MOST_REPEATS = 1 << 27
# Sequences that NumPy reads as a whole.
_FLAT = (str, bytes, bytearray, memoryview, array_module.array)


def is_pandas(value: Any) -> bool:
    """Whether it is a column, a table or an index of pandas, which is not imported to find out."""
    return hasattr(type(value), "__pandas_priority__")


def array_if_pandas(value: Any) -> Any:
    """pandas looks rows up by their labels, and an array by their positions."""
    return np.asarray(value) if is_pandas(value) else value


def dtype_name(value: Any) -> str | None:
    """Our name for whatever NumPy takes as a dtype."""
    if value is None or isinstance(value, (Tensor, np.generic, np.ndarray, list, tuple, dict)):
        return None
    try:
        name = np.dtype(value).name
    except TypeError:
        return None
    return "bfloat16" if name == "uint16" else name


def numbers_of(tensor: Tensor) -> np.ndarray[Any, Any]:
    """As numpy(), but bfloat16 comes as numbers instead of bits."""
    is_bfloat16 = tensor.dtype == _C.to_dtype("bfloat16")
    return (tensor.astype("float32") if is_bfloat16 else tensor).numpy()


def whole_array(tensor: Tensor) -> np.ndarray[Any, Any]:
    """As numpy(), for what is to be stored: a row-sparse tensor would lose its indices."""
    if tensor.is_selected_rows():
        raise NotImplementedError(
            "a row-sparse tensor (SelectedRows) cannot be saved; convert it with to_dense()"
        )
    return tensor.numpy()


class _ListReader:
    """Readies nested lists for NumPy, which visits a list once for each place where it occurs."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self._known: dict[int, tuple[Any, int, Any]] = {}  # By id. Keeps each list alive.
        self._repeats = 0

    def read(self, data: Any, depth: int = 0) -> tuple[Any, int]:
        """The data with arrays for its tensors, and how many items it holds at all depths."""
        if isinstance(data, Tensor):
            self.tensors.append(data)
            return numbers_of(data), 0
        if not isinstance(data, Sequence) or isinstance(data, _FLAT):
            return data, 0
        if known := self._known.get(id(data)):
            plain, count, _ = known
            self._repeats += count
            if self._repeats > _MOST_REPEATS:
                raise ValueError(
                    "to_tensor: the lists share their items, and repeat more than the limit of "
                    f"{_MOST_REPEATS}; use tile or expand"
                )
            return plain, count
        plain, count = data, len(data)
        if not isinstance(data, range) and not _PLAIN.issuperset(map(type, data)):
            if depth > MOST_AXES:
                raise ValueError(f"to_tensor: the lists are nested more than {MOST_AXES} deep")
            plain = []
            for item in data:
                part, items = self.read(item, depth + 1)
                plain.append(part)
                count += items
        self._known[id(data)] = plain, count, data
        return plain, count


def as_array(data: Any, dtype: Any = None) -> np.ndarray[Any, Any]:
    """As ``np.asarray``, within the limits that ``to_tensor`` sets on nested lists."""
    return np.asarray(_ListReader().read(data)[0], dtype)


def _is_number(kind: type) -> bool:
    return issubclass(kind, (numbers.Number, np.bool_)) and kind is not np.timedelta64


def _numbers_in(objects: np.ndarray[Any, Any], dtype: DTypeLike | None) -> np.ndarray[Any, Any]:
    """NumPy keeps as objects what it has no one type for: decimals, or a table's mixed columns."""
    items = objects.ravel().tolist()
    kinds = set(map(type, items))
    if others := {kind for kind in kinds if not _is_number(kind)}:
        at = next(i for i, item in enumerate(items) if type(item) in others)
        position = [int(i) for i in np.unravel_index(at, objects.shape)]
        where = f" at {position}" if position else ""
        raise TypeError(f"to_tensor: {quote(items[at])}{where} is not a number")
    are_whole = all(issubclass(kind, (numbers.Integral, np.bool_)) for kind in kinds)
    wants_whole = are_whole if dtype is None else "INT" in _C.to_dtype(dtype).name
    if any(issubclass(kind, (complex, np.complexfloating)) for kind in kinds):
        common = "complex128"
    elif kinds and wants_whole:
        common = "bool" if kinds <= {bool, np.bool_} else "int64"
    else:
        common = "float64"
    try:
        return objects.astype(common)
    except OverflowError:
        raise ValueError(f"to_tensor: a number is too large for {common}") from None


def _array_and_dtype(
    data: Any, dtype: DTypeLike | None
) -> tuple[np.ndarray[Any, Any], DTypeLike | None]:
    """The values, and the dtype that they get if that is not simply the array's."""
    if isinstance(data, range) and data and max(abs(data.start), abs(data.stop)) < 2**62:
        return np.fromiter(data, np.int64, len(data)), None  # A huge range fails fast.
    nest = _ListReader()
    tensors = nest.tensors
    if isinstance(data, np.ndarray) and np.any(getattr(data, "mask", False)):
        raise ValueError("to_tensor: the array has masked elements; choose values with filled()")
    if hasattr(data, "__array__"):
        array = np.asarray(data)
        if array.dtype != object:
            return array, None
    else:
        plain = nest.read(data)[0]
        try:
            array = np.array(plain)
        except ValueError as error:
            raise ValueError(f"to_tensor: the data is not rectangular: {error}") from None
    if array.dtype == object:
        array = _numbers_in(array, dtype)
    dtypes = {tensor.dtype.name.lower() for tensor in tensors}
    if dtypes == {"bfloat16"} and array.dtype.kind == "f":
        return array, "bfloat16"
    if tensors:
        # Plain numbers among float32 tensors must not widen them.
        return array, "float32" if dtypes == {"float32"} and array.dtype.kind == "f" else None
    # In a list, NumPy's floats and int32s count as plain numbers.
    if array.dtype.kind == "f":
        return array, _C.get_default_dtype()
    if array.dtype == np.int32:
        return array, "int64"
    if array.dtype == np.complex128 and _C.get_default_dtype() != "float64":
        return array, "complex64"
    return array, None


def as_tensor(data: Any, dtype: DTypeLike | None = None) -> Tensor:
    """A copy of data that is not a tensor."""
    if (tensor := _C.copy_from_data(data, dtype)) is not None:
        return tensor
    if (recorder := _C.recorder()) is not None and recorder.follows(data):
        return recorder.assemble(data, lambda plain: as_tensor(plain, dtype))
    array, natural = _array_and_dtype(data, dtype)
    array = np.require(np.asarray(array), array.dtype.newbyteorder("="), ["C", "A"])
    stored = TENSOR_DTYPES.get(array.dtype)
    target = natural if dtype is None else _C.to_dtype(dtype)
    if stored is None or (array.dtype == np.uint16 and dtype is not None):
        if target is None or array.dtype.kind not in "uif":
            raise (TypeError if array.dtype.kind in "OSUV" else ValueError)(
                f"to_tensor: a tensor cannot hold {array.dtype} data ({type(data).__name__} given)"
            )
        # With a dtype asked for, unsigned integers are numbers, unless it is bfloat16.
        if stored != target:
            array = array.astype(
                NUMPY_DTYPES[_C.to_dtype(target)]
                if target != _C.to_dtype("bfloat16")
                else "float64"
            )
    tensor = _C.copy_from_data(array, target)
    assert tensor is not None
    return tensor


def construct(*args: Any, **kwargs: Any) -> Tensor:
    """The forms of ``Tensor(...)`` with sizes or options."""
    if args and all(isinstance(size, int) for size in args):
        args = (_C.zeros(args, "float32"),)
    return _with_options(*args, **kwargs)


def _with_options(
    value: Any = (),
    place: Place | str | None = None,
    persistable: bool = False,
    zero_copy: bool = False,  # An array is always copied.
    *,
    name: str | None = None,
    stop_gradient: bool = True,
    data: Any = None,
    device: Place | str | None = None,
) -> Tensor:
    tensor = Tensor(value if data is None else data)
    tensor = moved(tensor, place_id(place or device)) if place or device else tensor
    tensor.stop_gradient, tensor.persistable = stop_gradient, persistable
    if name is not None:
        tensor.name = name
    return tensor


def is_dtype(value: Any) -> bool:
    """Whether ``value`` names a dtype."""
    if isinstance(value, str):
        return value in _NAMES or value in ("bfloat16", "uint16")
    return isinstance(value, (_C.dtype, np.dtype, type))


def destination_of(
    args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, DTypeLike | None, bool]:
    """The device and dtype that a call of Tensor.to asks for, and whether it insists on a copy."""
    if not args and not kwargs:
        raise TypeError("to: needs a device, a dtype or a tensor")
    if args and isinstance(args[0], Tensor):
        names = ["other", "blocking", "copy"]
    else:
        names = ["device", "dtype", "blocking", "copy"][bool(args and is_dtype(args[0])) :]
    if len(args) > len(names):
        raise TypeError(f"to: takes at most {names} by position, not {len(args)} arguments")
    given = dict(zip(names, args, strict=False))
    for name, value in kwargs.items():
        if name not in ("device", "dtype", "other", "blocking", "non_blocking", "copy"):
            raise TypeError(f"to: there is no parameter '{name}'")
        if name in given:
            raise TypeError(f"to: '{name}' is given twice")
        given[name] = value
    other, dtype = given.get("other"), given.get("dtype")
    if other is not None and (dtype is not None or not isinstance(other, Tensor)):
        raise TypeError("to: 'other' must be a Tensor, and takes the place of 'dtype'")
    # Paddle copies whenever the dtype is a string, so programs may write to the result.
    copies = bool(given.get("copy")) or isinstance(dtype, str)
    device = given.get("device")
    if other is None:
        return device, dtype, copies
    return other.place if device is None else device, other.dtype, copies
