"""Running ops in 16 bits, and casting models and optimizers for it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from oarlock import _C, nn
from oarlock._arguments import quote
from oarlock._nests import as_optional_list
from oarlock._typing import DTypeLike
from oarlock.amp._support import half_dtype, name_of, takes_effect, warn_of_no_effect
from oarlock.base._cast_policy import casting
from oarlock.device._places import Place, place_id
from oarlock.optimizer import Optimizer
from oarlock.optimizer._native import NativeOptimizer

_LEVELS = ("O0", "OD", "O1", "O2")  # In the order of C++'s enum.


def _names(role: str, given: Iterable[str] | None) -> list[str]:
    names = [given] if isinstance(given, str) else list(given or ())
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"auto_cast: {role} holds the names of ops, not {name!r}")
    return names


@contextlib.contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Iterable[str] | None = None,
    custom_black_list: Iterable[str] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """Casts the operands of this thread's ops, in a ``with`` block or a decorated function.

    Products, convolutions and the ops of ``custom_white_list`` run in ``dtype``, and those of
    ``custom_black_list`` in float32. At level "O1" so do sums, exponentials and losses, and at "OD"
    all others. The rest run in float32 if an operand is; at "O2" without ``use_promote``, in
    ``dtype``. "O0", or ``enable=False``, switches an outer block off.
    """
    if not isinstance(level, str) or level.upper() not in _LEVELS:
        raise ValueError(f"auto_cast: level must be 'O0', 'OD', 'O1' or 'O2', got {quote(level)}")
    policy = _C.cast_policy(
        _LEVELS.index(level.upper()) if enable else 0,
        half_dtype(dtype, "auto_cast") if enable else "float16",
        _names("custom_white_list", custom_white_list),
        _names("custom_black_list", custom_black_list),
        bool(use_promote),
    )
    if policy is not None and not takes_effect():
        warn_of_no_effect("auto_cast", stacklevel=3)
        policy = None
    if policy is not None and (recorder := _C.recorder()) is not None:
        recorder.refuse("enters auto_cast, whose casts a program cannot hold")
    with casting(policy):
        yield


def is_autocast_enabled(device_type: Place | str | None = None) -> bool:
    """Whether this thread's ops cast their operands now. That holds for all devices or none."""
    place_id(device_type)
    return _C.current_cast_policy() is not None


def get_autocast_dtype(device_type: Place | str | None = None) -> str:
    """The 16-bit dtype that this thread casts to; "float16" if it does not cast."""
    place_id(device_type)
    policy = _C.current_cast_policy()
    return "float16" if policy is None else policy.dtype


get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype


def autocast(
    device_type: Place | str | None,
    dtype: DTypeLike = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> Any:
    """``auto_cast`` at level "O1", as PyTorch spells it. As in Paddle, it holds on any device."""
    return auto_cast(enabled, dtype=dtype)


_BATCH_NORMS = (nn.BatchNorm, nn.BatchNorm1D, nn.BatchNorm2D, nn.BatchNorm3D, nn.SyncBatchNorm)
_OTHER_NORMS = (nn.LayerNorm, nn.InstanceNorm1D, nn.InstanceNorm2D, nn.InstanceNorm3D)
_KEPT_IN_FLOAT32 = {"float16": _BATCH_NORMS + _OTHER_NORMS, "bfloat16": _BATCH_NORMS}


def _checked(role: str, given: Any, kind: type) -> list[Any]:
    items = as_optional_list(given)
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(
                f"decorate: {role} must be one {kind.__name__} or a list, got {type(item).__name__}"
            )
    return items


def _layers_to_cast(layers: list[nn.Layer], dtype: str, excluded: Any) -> list[nn.Layer]:
    classes: list[type] = list(_KEPT_IN_FLOAT32[dtype])
    spared: set[int] = set()
    for item in as_optional_list(excluded):
        if isinstance(item, nn.Layer):
            spared.update(map(id, item.sublayers(include_self=True)))
        elif isinstance(item, type) and issubclass(item, nn.Layer):
            classes.append(item)
        else:
            raise TypeError(
                f"decorate: excluded_layers holds layers or their classes, got {item!r}"
            )
    spared.update(id(layer) for layer in layers if not layer._cast_to_low_precision)
    return [x for x in layers if id(x) not in spared and not isinstance(x, tuple(classes))]


def decorate(
    models: nn.Layer | Sequence[nn.Layer],
    optimizers: Optimizer | Sequence[Optimizer] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: DTypeLike | None = None,
    master_grad: bool = False,
    excluded_layers: nn.Layer | type | Sequence[nn.Layer | type] | None = None,
) -> Any:
    """At level "O2", casts the models to ``dtype`` in place. At "O1" nothing changes.

    Batch norms stay in float32, and with float16 so do layer and instance norms. So does a layer in
    ``excluded_layers``, with its sublayers, and one of a class there, without them.

    Unless ``master_weight`` is false, the optimizers update float32 copies of the parameters. With
    ``master_grad``, gradients are kept in float32. ``state_dict`` gives tensors in ``save_dtype``.
    Returns ``models``, or with ``optimizers`` both.
    """
    if level not in ("O1", "O2"):
        raise ValueError(f"decorate: level must be 'O1' or 'O2', got {quote(level)}")
    dtype = half_dtype(dtype, "decorate")
    result = models if optimizers is None else (models, optimizers)
    if level == "O1" or not takes_effect():
        return result

    saved_as = None if save_dtype is None else name_of(save_dtype)
    if saved_as not in (None, "float16", "bfloat16", "float32", "float64"):
        raise ValueError(f"decorate: save_dtype must be floating, got {quote(save_dtype)}")
    roots = _checked("models", models, nn.Layer)
    layers = [layer for root in roots for layer in root.sublayers(include_self=True)]
    to_cast = _layers_to_cast(layers, dtype, excluded_layers)
    masters = []
    for optimizer in _checked("optimizers", optimizers, Optimizer):
        if isinstance(optimizer, NativeOptimizer) or "_multi_precision" in vars(optimizer):
            masters.append(optimizer)
        elif master_weight:
            raise NotImplementedError(
                f"decorate: {type(optimizer).__name__} cannot keep master weights"
            )

    for layer in to_cast:
        layer._cast_own(dtype, only_floating=True)
    for optimizer in masters:
        optimizer._multi_precision = master_weight is not False
    for layer in layers:
        if saved_as is not None:
            layer._save_dtype = saved_as
        for parameter in layer.parameters(include_sublayers=False) if master_grad else ():
            _C.keep_gradient_wide(parameter)
    return result
