"""Layers that run any cell over a sequence, by calling it once for each step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor, recorder
from oarlock._nests import tensors_in, with_tensors
from oarlock.nn.layer.layers import Layer
from oarlock.static.nn.control_flow import while_loop
from oarlock.tensor.search import where


def _zip_nests(combine: Callable[[Sequence[Tensor]], Tensor], nests: Sequence[Any]) -> Any:
    """One nest from several of the same structure, by combining their matching tensors."""
    groups = zip(*map(tensors_in, nests), strict=True)
    return with_tensors(nests[0], map(combine, groups))


def _update_active(active: Tensor, new_states: Any, old_states: Any) -> Any:
    def choose(pair: Sequence[Tensor]) -> Tensor:
        new, old = pair
        return where(active.reshape([0] + [1] * (new.ndim - 1)), new, old)

    return _zip_nests(choose, [new_states, old_states])


def _run(
    cell: Any,
    inputs: Any,
    states: Any,
    is_reverse: bool,
    time_major: bool,
    sequence_length: Tensor | None,
    kwargs: dict[str, Any],
) -> tuple[Any, Any]:
    axis = 0 if time_major else 1
    counts = [x.shape[axis] for x in tensors_in(inputs)]
    if not counts or counts[0] == 0 or any(count != counts[0] for count in counts[1:]):
        raise ValueError("RNN: the input must be tensors of one length, with at least one step")
    if states is None:
        states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - axis)

    def step(t: Any, slices: Sequence[Tensor], states: Any) -> tuple[Any, Any]:
        output, new_states = cell(with_tensors(inputs, slices), states, **kwargs)
        if sequence_length is not None:
            new_states = _update_active(sequence_length > t, new_states, states)
        return output, new_states

    if recorder() is not None:
        return _run_as_saved(step, tensors_in(inputs), states, axis, is_reverse)
    steps = list(zip(*(_C.unbind(x, axis) for x in tensors_in(inputs)), strict=True))
    outputs: list[Any] = [None] * len(steps)
    for t in range(len(steps))[:: -1 if is_reverse else 1]:
        outputs[t], states = step(t, steps[t], states)
    return _zip_nests(lambda parts: _C.stack(parts, axis), outputs), states


def _run_as_saved(
    step: Callable[..., Any], sequences: list[Tensor], states: Any, axis: int, is_reverse: bool
) -> tuple[Any, Any]:
    """The same as a loop that ``jit.save`` stores, so that the length can stay free."""
    count = sequences[0].shape[axis]

    def body(done: Tensor, outputs: Any, states: Any) -> tuple[Any, ...]:
        # Saving runs the body even when the first step was the only one.
        t = (-1 - done if is_reverse else done) % count
        output, states = step(t, [x[:, t] if axis else x[t] for x in sequences], states)
        parts = [_zip_nests(lambda one: one[0].unsqueeze(axis), [output])]
        if outputs is not None:
            parts = [*parts, outputs] if is_reverse else [outputs, *parts]
        return done + 1, _zip_nests(lambda pair: _C.concat(pair, axis), parts), states

    first = body(_C.zeros([], "int64"), None, states)
    _, outputs, states = while_loop(lambda done, *_: done < count, body, first)
    return outputs, states


class RNN(Layer):
    """Runs ``cell`` over ``[batch, steps, ...]``, or if ``time_major`` ``[steps, batch, ...]``."""

    def __init__(self, cell: Any, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell = cell
        self.is_reverse = is_reverse
        self.time_major = time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Any = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        """Returns each step's outputs and the final states. ``kwargs`` go to the cell.

        Steps past a sequence's ``sequence_length`` leave its state alone, but still give outputs.
        """
        options = self.is_reverse, self.time_major, sequence_length, kwargs
        return _run(self.cell, inputs, initial_states, *options)


class BiRNN(Layer):
    """Runs one cell forward and one backward, and joins their outputs on the last axis."""

    def __init__(self, cell_fw: Any, cell_bw: Any, time_major: bool = False) -> None:
        super().__init__()
        if cell_fw.input_size != cell_bw.input_size:
            sizes = f"{cell_fw.input_size} and {cell_bw.input_size}"
            raise ValueError(f"BiRNN: the cells must have one input size, got {sizes}")
        self.cell_fw = cell_fw
        self.cell_bw = cell_bw
        self.time_major = time_major

    def forward(
        self,
        inputs: Any,
        initial_states: Sequence[Any] | None = None,
        sequence_length: Tensor | None = None,
        **kwargs: Any,
    ) -> tuple[Any, tuple[Any, Any]]:
        """Like ``RNN``. The states are a pair: the forward cell's and the backward cell's."""
        first, second = (None, None) if initial_states is None else initial_states
        options = self.time_major, sequence_length, kwargs
        ahead, first = _run(self.cell_fw, inputs, first, False, *options)
        back, second = _run(self.cell_bw, inputs, second, True, *options)
        return _zip_nests(lambda pair: _C.concat(pair, -1), [ahead, back]), (first, second)
