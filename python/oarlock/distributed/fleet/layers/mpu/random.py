"""Named streams of random numbers, so that ranks can share some draws and not others."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterator, Mapping
from typing import Any

from oarlock import _C
from oarlock.distributed.communication.group import get_rank
from oarlock.distributed.fleet.base.topology import model_parallel_group
from oarlock.framework.random import get_rng_state, set_rng_state

MODEL_PARALLEL_RNG = "model_parallel_rng"


class RNGStatesTracker:
    """States of the generator, by name."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forgets every stream."""
        self.states_: dict[str, Any] = {}
        self.seeds_: set[int] = set()

    def add(self, name: str, seed: int) -> None:
        """Starts a stream. Its name and its seed must both be new."""
        if name in self.states_ or seed in self.seeds_:
            raise ValueError(f"RNGStatesTracker: the name {name!r} or the seed {seed} is in use")
        outer = get_rng_state("cpu")
        _C.seed(seed)
        self.states_[name] = get_rng_state("cpu")
        self.seeds_.add(seed)
        set_rng_state(outer, "cpu")

    def get_states_tracker(self) -> dict[str, Any]:
        """A snapshot of all streams."""
        return dict(self.states_)

    def set_states_tracker(self, states: Mapping[str, Any]) -> None:
        """Goes back to a snapshot."""
        self.states_ = dict(states)

    @contextlib.contextmanager
    def rng_state(self, name: str = MODEL_PARALLEL_RNG) -> Iterator[None]:
        """Within it, draws come from this stream, and the generator's own does not advance."""
        if name not in self.states_:
            raise ValueError(f"RNGStatesTracker: there is no stream {name!r}")
        outer = get_rng_state("cpu")
        set_rng_state(self.states_[name], "cpu")
        try:
            yield
        finally:
            self.states_[name] = get_rng_state("cpu")
            set_rng_state(outer, "cpu")


_TRACKER = RNGStatesTracker()


def get_rng_state_tracker() -> RNGStatesTracker:
    """The tracker of this process."""
    return _TRACKER


def model_parallel_random_seed(seed: int | None = None) -> None:
    """Seeds the generator, and restarts the tracker with a stream that differs between shards."""
    seed = random.randrange(2**31) if seed is None else seed
    _TRACKER.reset()
    _TRACKER.add(MODEL_PARALLEL_RNG, seed + 1 + get_rank(model_parallel_group(None)))
    _C.seed(seed)
