"""vmap over nests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import leaves
from oarlock.func._trees import (
    Function,
    chunk_length,
    named_after,
    randomness_named,
    spread,
    with_leaves,
)


def _check_mapped(value: Any, axis: Any, role: str) -> None:
    if not isinstance(axis, int):
        raise TypeError(f"vmap: {role} holds integers and None, not {axis!r}")
    if not isinstance(value, Tensor):
        raise ValueError(f"vmap: cannot map a {type(value).__name__}; give it None in {role}")


def _moved(x: Tensor, source: int, destination: int, role: str) -> Tensor:
    if not -x.ndim <= (axis := source or destination) < x.ndim:
        raise ValueError(f"vmap: a tensor of shape {x.shape} has no axis {axis}, for {role}")
    return _C.moveaxis(x, source, destination) if axis else x


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Function:
    """Makes a function of one sample into one of a batch, which calls it only once.

    ``in_dims`` gives the mapped axis of each positional argument, or None for one that all samples
    share, as they do the keywords. ``out_dims`` says where that axis goes in each result. Either is
    one value, or a nest that matches. If ``func`` draws random numbers, ``randomness`` must be
    'same' or 'different'. ``chunk_size`` limits how many samples run at once.
    """
    options = randomness_named(randomness, "vmap"), chunk_length(chunk_size, "vmap")

    @named_after(func, "vmap")
    def mapped(*args: Any, **kwargs: Any) -> Any:
        given = leaves(args)
        batches = {}
        for i, axis in enumerate(spread(in_dims, args, "vmap", "in_dims")):
            if axis is not None:
                _check_mapped(given[i], axis, "in_dims")
                batches[i] = _moved(given[i], axis, 0, "in_dims")
        results: list[Any] = []

        def on_samples(samples: Sequence[Tensor]) -> list[Tensor]:
            replaced = dict(enumerate(given)) | dict(zip(batches, samples, strict=True))
            results[:] = [func(*with_leaves(args, replaced.values()), **kwargs)]
            return [y for y in leaves(results[0]) if isinstance(y, Tensor)]

        found = zip(*_C.vmap(on_samples, list(batches.values()), *options), strict=True)
        (result,) = results
        is_wrapped = isinstance(result, Tensor) and isinstance(out_dims, tuple)
        axes = spread(out_dims, (result,) if is_wrapped else result, "vmap", "out_dims")
        outputs = []
        for y, axis in zip(leaves(result), axes, strict=True):
            batch, is_batched = next(found) if isinstance(y, Tensor) else (y, False)
            if axis is not None:
                _check_mapped(y, axis, "out_dims")
                y = _moved(batch, 0, axis, "out_dims")
            elif is_batched:
                raise ValueError(
                    "vmap: out_dims has None for a result that differs between samples"
                )
            outputs.append(y)
        return with_leaves(result, outputs)

    return mapped


def loop_fallbacks() -> dict[str, int]:
    """For each op that ``vmap`` could only run in a loop over the samples: how often it did."""
    return _C.loop_fallbacks()
