"""Backward passes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd._debugging import dump_directory


# Paddle reports these mistakes as AssertionError, and programs may catch that.
def _require(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _tensors(value: Any, role: str, may_hold_none: bool = False) -> list[Any]:
    tensors = list(value) if isinstance(value, (list, tuple, set)) else [value]
    for tensor in tensors:
        if not (isinstance(tensor, Tensor) or (may_hold_none and tensor is None)):
            raise AssertionError(f"{role} must be tensors, not {type(tensor).__name__}")
    return tensors


def _starting_gradients(given: Any, outputs: list[Tensor], role: str) -> list[Tensor | None]:
    _require(len(outputs) > 0, "there is no output to differentiate")
    seeds = [] if given is None else _tensors(given, role, may_hold_none=True)
    if seeds and len(seeds) != len(outputs):
        raise AssertionError(f"{role} has {len(seeds)} entries for {len(outputs)} outputs")
    return seeds


def _sparse_grad(
    roots: list[Any],
    targets: list[Any],
    seeds: list[Any],
    create_graph: bool,
    allow_unused: bool,
    cuts: list[Any],
    path: str | os.PathLike[str] | None,
) -> list[Any]:
    """The gradient of a COO or CSR tensor is that of its values."""

    def dense(tensors: list[Any]) -> list[Tensor]:
        return [x.values() if x.is_sparse() else x for x in tensors]

    gradients = grad(
        dense(roots),
        dense(targets),
        [y._seed(g) if y.is_sparse() else g for y, g in zip(roots, seeds, strict=False)],
        create_graph=create_graph,
        allow_unused=allow_unused,
        no_grad_vars=dense(cuts),
        dump_backward_graph_path=path,
    )
    pairs = zip(targets, gradients, strict=True)
    return [x._with_values(g) if x.is_sparse() and g is not None else g for x, g in pairs]


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool = False,
    create_graph: bool = False,
    *,
    dump_backward_graph_path: str | os.PathLike[str] | None = None,
) -> None:
    """Adds the gradient of ``tensors`` to ``.grad`` of every leaf that they depend on.

    A missing starting gradient is all ones. The graph is freed unless ``retain_graph`` is set.
    With ``create_graph`` the graph stays too, and each ``.grad`` can be differentiated again.
    ``dump_backward_graph_path`` is a directory for pictures of the graph and its gradients.
    """
    outputs = _tensors(tensors, "the outputs")
    _require(len(set(map(id, outputs))) == len(outputs), "an output is given twice")
    seeds = _starting_gradients(grad_tensors, outputs, "grad_tensors")
    for output, seed in zip(outputs, seeds, strict=False):
        if seed is not None and seed.shape != output.shape and not seed.size == output.size == 1:
            raise AssertionError(
                f"an output has the shape {output.shape}, and its starting gradient {seed.shape}"
            )
    _require(
        isinstance(retain_graph, bool) and isinstance(create_graph, bool),
        "retain_graph and create_graph must be True or False",
    )
    path = dump_backward_graph_path
    directory = b"" if path is None else dump_directory(path)
    _C.backward(outputs, seeds, retain_graph, create_graph, directory)


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensor | Iterable[Tensor] | None = None,
    *,
    dump_backward_graph_path: str | os.PathLike[str] | None = None,
) -> list[Tensor]:
    """The gradients of ``outputs`` with respect to each of ``inputs``. No ``.grad`` changes.

    With ``create_graph`` the results can be differentiated again. With ``allow_unused`` an input
    that the outputs do not depend on gets None. No gradient flows into ``no_grad_vars``. As in
    Paddle, the graph stays usable whatever ``retain_graph`` says.
    """
    roots, targets = _tensors(outputs, "outputs"), _tensors(inputs, "inputs")
    _require(len(targets) > 0, "inputs is empty")
    switches = (False if retain_graph is None else retain_graph, create_graph, allow_unused)
    _require(
        all(isinstance(switch, bool) for switch in switches),
        "retain_graph, create_graph and allow_unused must be True or False",
    )
    _require(only_inputs is True, "only_inputs=False is not supported")
    seeds = _starting_gradients(grad_outputs, roots, "grad_outputs")
    cuts = [] if no_grad_vars is None else _tensors(no_grad_vars, "no_grad_vars")
    path = dump_backward_graph_path
    for tensor in roots + targets + cuts:
        if type(tensor) is not Tensor and tensor.is_sparse():
            return _sparse_grad(roots, targets, seeds, create_graph, allow_unused, cuts, path)
    if (recorder := _C.recorder()) is not None:
        if path is not None:
            recorder.refuse("dumps a backward graph")
        return recorder.grad(roots, targets, seeds, create_graph, allow_unused, cuts)
    directory = b"" if path is None else dump_directory(path)
    return _C.grad(roots, targets, seeds, create_graph, allow_unused, cuts, directory)
