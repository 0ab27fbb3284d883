"""Repeating draws from the global generators of Python and NumPy."""

from __future__ import annotations

import contextlib
import ctypes
import pickle
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

_TWISTER_BYTES = 625 * 4  # The words of a Mersenne Twister, and its position.


class _NumPyGenerator:
    """NumPy takes 60 us to give its state, so that is kept while the raw words stay the same."""

    def __init__(self) -> None:
        self._latest: tuple[bytes | None, bytes] = None, b""

    def getstate(self) -> bytes:
        source = np.random.get_bit_generator()  # type: ignore[attr-defined]
        is_known = type(source) is np.random.MT19937
        words = ctypes.string_at(source.ctypes.state_address, _TWISTER_BYTES) if is_known else None
        latest = self._latest
        if words is None or words != latest[0]:
            state: Any = np.random.get_state(legacy=False)
            # A spare normal number can be drawn without moving the words.
            latest = self._latest = None if state["has_gauss"] else words, pickle.dumps(state)
        return latest[1]

    def setstate(self, state: bytes) -> None:
        self._latest = None, b""
        np.random.set_state(pickle.loads(state))


_GENERATORS: tuple[Any, ...] = (random, _NumPyGenerator())


class HostDraws:
    """Where the generators stand before a call, if ``preserved``."""

    def __init__(self, preserved: bool) -> None:
        self._starts = [(each, each.getstate()) for each in _GENERATORS] if preserved else []

    def forget_unused(self) -> None:
        """Follows the call. Other threads may draw too, so only what moved is ever rewound."""
        self._starts = [(each, start) for each, start in self._starts if each.getstate() != start]

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for generator, start in self._starts:
                undo.callback(generator.setstate, generator.getstate())
                generator.setstate(start)
            yield
