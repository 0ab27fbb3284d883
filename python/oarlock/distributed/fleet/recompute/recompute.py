"""``recompute``, and Paddle's helpers for programs that write their own."""

from __future__ import annotations

import contextlib
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock._nests import tensors_in
from oarlock.autograd import recompute as recompute
from oarlock.distributed.fleet.layers.mpu.random import get_rng_state_tracker
from oarlock.framework.random import get_rng_state, set_rng_state


def check_recompute_necessary(inputs: Any) -> None:
    """Warns if none of ``inputs`` needs a gradient."""
    if all(x.stop_gradient for x in tensors_in(inputs)):
        warnings.warn("recompute: none of the inputs needs a gradient", stacklevel=2)


@contextlib.contextmanager
def switch_rng_state_tracker(
    rng_state: Any,
    tracker: Any,
    numpy_state: Any,
    random_state: Any,
    custom_state: Any = None,
    custom_get_state_func: Callable[[], Any] | None = None,
    custom_set_state_func: Callable[[Any], Any] | None = None,
) -> Iterator[None]:
    """Gives our generator, the tracker, NumPy and Python these states, and then their own again."""
    named = get_rng_state_tracker()
    switches: list[tuple[Any, Any, Any]] = [
        (get_rng_state, set_rng_state, rng_state),
        (named.get_states_tracker, named.set_states_tracker, tracker),
        (np.random.get_state, np.random.set_state, numpy_state),
        (random.getstate, random.setstate, random_state),
        (custom_get_state_func, custom_set_state_func, custom_state),
    ]
    with contextlib.ExitStack() as undo:
        for read, write, state in switches:
            if state is not None:
                undo.callback(write, read())
                write(state)
        yield
