"""Decoding a sequence step by step."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import leaves
from oarlock.utils.layers_utils import map_structure

# A log-probability that loses to every real one, and stays finite in sums.
_IMPOSSIBLE = -1e9


class Decoder:
    """What ``dynamic_decode`` drives."""

    def initialize(self, inits: Any) -> Any:
        """The first inputs and states, and which sequences have finished."""
        raise NotImplementedError

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> Any:
        """This step's outputs, the next states and inputs, and which sequences have finished."""
        raise NotImplementedError

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> Any:
        """The final outputs and states, from the stacked outputs. A decoder need not have this."""
        raise NotImplementedError

    @property
    def tracks_own_finished(self) -> bool:
        """Whether ``step`` remembers what has finished, as it must if it reorders sequences."""
        return False


class BeamSearchDecoder(Decoder):
    """Keeps the ``beam_size`` likeliest sequences that ``cell`` gives for each sample.

    The cell sees samples and beams as one batch axis. ``embedding_fn`` turns tokens into its
    inputs, and ``output_fn`` its outputs into logits.
    """

    class OutputWrapper(NamedTuple):
        """One step of each beam."""

        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        """What each beam carries to the next step."""

        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    def __init__(
        self,
        cell: Callable[..., Any],
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Tensor], Any] | None = None,
        output_fn: Callable[[Any], Tensor] | None = None,
    ) -> None:
        if beam_size < 1:
            raise ValueError(f"BeamSearchDecoder: beam_size must be positive, got {beam_size}")
        self.cell = cell
        self.start_token = start_token
        self.end_token = end_token
        self.beam_size = beam_size
        self.embedding_fn = embedding_fn
        self.output_fn = output_fn

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Repeats each sample for its beams, as whatever else the cell reads must be."""
        return _C.repeat_interleave(x, beam_size, 0)

    def _split_batch_beams(self, x: Tensor) -> Tensor:
        return x.unsqueeze(1).reshape([x.shape[0] // self.beam_size, self.beam_size, *x.shape[1:]])

    def _merge_batch_beams(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1)

    def _expand_to_beam_size(self, x: Tensor) -> Tensor:
        return _C.repeat_interleave(x.unsqueeze(1), self.beam_size, 1)

    def _gather(self, x: Tensor, indices: Tensor, batch_size: Any) -> Tensor:
        return x[_C.arange(indices.shape[0]).unsqueeze(1), indices]

    def _embed(self, tokens: Tensor) -> Any:
        return self.embedding_fn(tokens) if self.embedding_fn else tokens

    def initialize(self, initial_cell_states: Any) -> tuple[Any, StateWrapper, Tensor]:
        """Starts every beam at ``start_token``. Only the first counts, since they are alike."""
        self.batch_size = leaves(initial_cell_states)[0].shape[0]
        shape = [self.batch_size, self.beam_size]
        log_probs = _C.full(shape, _IMPOSSIBLE, "float32").astype(_C.get_default_dtype())
        log_probs[:, 0] = 0
        finished = _C.zeros(shape, "bool")
        cell_states = map_structure(self._expand_to_beam_size, initial_cell_states)
        states = self.StateWrapper(cell_states, log_probs, finished, _C.zeros(shape, "int64"))
        return self._embed(_C.full(shape, self.start_token, "int64")), states, finished

    def _beam_search_step(
        self, time: Tensor, logits: Tensor, next_cell_states: Any, beam_state: StateWrapper
    ) -> tuple[OutputWrapper, StateWrapper]:
        self.vocab_size = vocabulary = logits.shape[-1]
        only_end = _C.full([vocabulary], _IMPOSSIBLE, beam_state.log_probs.dtype)
        only_end[self.end_token] = 0
        steps = _C.log_softmax(logits).astype(only_end.dtype)
        steps = _C.where(beam_state.finished.unsqueeze(2), only_end, steps)
        totals = steps + beam_state.log_probs.unsqueeze(2)
        scores, choices = _C.topk(totals.flatten(1), self.beam_size)
        parents, tokens = choices // vocabulary, choices % vocabulary
        cell_states, finished, lengths = map_structure(
            lambda x: self._gather(x, parents, self.batch_size),
            (next_cell_states, beam_state.finished, beam_state.lengths),
        )
        lengths = lengths + (~finished).astype("int64")
        states = self.StateWrapper(
            cell_states, scores, finished | (tokens == self.end_token), lengths
        )
        return self.OutputWrapper(scores, tokens, parents), states

    def step(
        self, time: Tensor, inputs: Any, states: Any, **kwargs: Any
    ) -> tuple[OutputWrapper, StateWrapper, Any, Tensor]:
        """Runs the cell, and keeps the likeliest extensions of all beams."""
        merged = map_structure(self._merge_batch_beams, (inputs, states.cell_states))
        results = tuple(self.cell(*merged, **kwargs))
        outputs, cell_states = map_structure(self._split_batch_beams, results)
        logits = outputs if self.output_fn is None else self.output_fn(outputs)
        chosen, states = self._beam_search_step(
            time=time, logits=logits, next_cell_states=cell_states, beam_state=states
        )
        return chosen, states, self._embed(chosen.predicted_ids), states.finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Tensor) -> Any:
        """Traces the beams back to whole sequences of tokens."""
        return _C.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states

    @property
    def tracks_own_finished(self) -> bool:
        """True, because beams change places."""
        return True


def _unless_finished(finished: Tensor, old: Any, new: Any) -> Any:
    def choose(before: Tensor, after: Tensor) -> Tensor:
        extra_axes = (None,) * (after.ndim - finished.ndim)
        return _C.where(finished[(..., *extra_axes)], before, after)

    return map_structure(choose, old, new)


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> Any:
    """Steps ``decoder`` until all sequences finish, or step number ``max_step_num`` has run.

    It returns the stacked outputs, the last states, and with ``return_length`` the lengths. With
    ``impute_finished``, a sequence's states stay as they were before the step that ended it.
    """
    inputs, states, finished = decoder.initialize(inits)
    lengths = _C.zeros_like(finished, "int64")
    steps: list[Any] = []
    while not steps or not (
        finished.all() or (max_step_num is not None and len(steps) > max_step_num)
    ):
        time = _C.full([1], len(steps), "int64")
        outputs, next_states, inputs, next_finished = decoder.step(time, inputs, states, **kwargs)
        if decoder.tracks_own_finished:
            lengths = getattr(next_states, "lengths", lengths)
        else:
            next_finished = next_finished | finished
            # As in Paddle, the step that ends a sequence counts for neither of these.
            lengths = lengths + (~next_finished).astype("int64")
            if impute_finished:
                next_states = _unless_finished(next_finished, states, next_states)
        states, finished = next_states, next_finished
        steps.append(outputs)
    outputs = map_structure(lambda *each: _C.stack(each), *steps)
    with contextlib.suppress(NotImplementedError):
        outputs, states = decoder.finalize(outputs, states, lengths)
    if not output_time_major:
        outputs = map_structure(lambda x: x.transpose([1, 0, *range(2, x.ndim)]), outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
