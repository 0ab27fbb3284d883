"""The random generator and its state. One generator serves every device."""

from __future__ import annotations

import operator
import os
from typing import Any

from oarlock import _C
from oarlock._arguments import quote
from oarlock.device._places import DeviceLike, place_id


def _signed(bits: int) -> int:
    """The int64 with the same bits, which is what C++ functions take."""
    return bits - 2**64 if 2**63 <= bits < 2**64 else bits


class GeneratorState:
    """All that decides the draws to come: the seed, and how many random ops have run since."""

    def __init__(self, seed: int = 0, draws: int = 0) -> None:
        self._seed, self._draws = operator.index(seed), operator.index(draws)
        if not (0 <= self._seed < 2**64 and 0 <= self._draws < 2**64):
            raise ValueError("GeneratorState: the seed and the draws must be in [0, 2^64)")

    def current_seed(self) -> int:
        """The seed that the generator was last given."""
        return self._seed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GeneratorState) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._seed, self._draws))

    def __reduce__(self) -> tuple[Any, ...]:
        return GeneratorState, (self._seed, self._draws)

    def __repr__(self) -> str:
        return f"GeneratorState(seed={self._seed}, draws={self._draws})"


class Generator:
    """The generator of a device. As in Paddle this is the default one, and no new stream."""

    def __init__(self, device: DeviceLike = None) -> None:
        place_id(device)

    def manual_seed(self, seed: int) -> Generator:
        """Restarts the generator, and returns it."""
        _C.seed(_signed(seed) if isinstance(seed, int) else seed)
        return self

    def seed(self) -> int:
        """Restarts the generator from a seed that the system chooses, and returns that."""
        self.manual_seed(chosen := int.from_bytes(os.urandom(8), "little") >> 11)
        return chosen

    def initial_seed(self) -> int:
        """The seed that the generator was last given."""
        return self.get_state().current_seed()

    def random(self) -> int:
        """Draws 64 bits, as an integer that is not negative."""
        return int(_C.randint(-(2**63), 2**63 - 1, [])) % 2**64

    def get_state(self) -> GeneratorState:
        """A snapshot, which can be pickled and saved."""
        return GeneratorState(*_C.get_rng_state())

    def set_state(self, state: GeneratorState) -> None:
        """Makes the draws that followed a snapshot come again."""
        if not isinstance(state, GeneratorState):
            raise TypeError(f"set_state: expected a GeneratorState, got {quote(state)}")
        _C.set_rng_state(_signed(state._seed), _signed(state._draws))


_DEFAULT = Generator()


def default_cpu_generator() -> Generator:
    """The generator."""
    return _DEFAULT


def default_cuda_generator(device_id: int, /) -> Generator:
    """The generator, if there is such a GPU."""
    return Generator(f"gpu:{device_id}")


def get_rng_state(device: DeviceLike = None) -> GeneratorState:
    """A snapshot of the generator."""
    return Generator(device).get_state()


def set_rng_state(new_state: GeneratorState, device: DeviceLike = None) -> None:
    """Puts the generator back to a snapshot."""
    Generator(device).set_state(new_state)


def manual_seed(seed: int) -> None:
    """Restarts the generator."""
    _DEFAULT.manual_seed(seed)
