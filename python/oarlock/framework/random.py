"""Seeding the random generator, and saving its state."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import _C
from oarlock.device._generator import Generator, GeneratorState, default_cpu_generator
from oarlock.device._places import DeviceLike, place_at, place_id


def seed(seed: int) -> Generator:
    """Restarts the random generator. A seed gives the same draws at any thread count."""
    return default_cpu_generator().manual_seed(seed)


def _position_and_count(device: DeviceLike) -> tuple[int, int]:
    """Which of the devices of its type this is, and how many there are."""
    place = place_at(place_id(device))
    if place.is_cpu_place():
        return 0, 1
    return place.get_device_id(), _C.device_count(place.get_device_type())


def get_rng_state(device: DeviceLike = None) -> list[GeneratorState]:
    """The generator's state, once for each device of that type: they all share it."""
    return [default_cpu_generator().get_state()] * _position_and_count(device)[1]


def set_rng_state(state_list: Sequence[GeneratorState], device: DeviceLike = None) -> None:
    """Puts the generator back to a result of ``get_rng_state``."""
    position, count = _position_and_count(device)
    if len(state_list) != count:
        raise ValueError(f"set_rng_state: got {len(state_list)} states for {count} devices")
    default_cpu_generator().set_state(state_list[position])


def get_cuda_rng_state() -> list[GeneratorState]:
    """The generator's state, once for each NVIDIA GPU."""
    return [default_cpu_generator().get_state() for _ in range(_C.device_count("gpu"))]


def set_cuda_rng_state(state_list: Sequence[GeneratorState]) -> None:
    """Puts the generator back to a result of ``get_cuda_rng_state``, if there is such a GPU."""
    if _C.device_count("gpu"):
        set_rng_state(state_list, None if place_at(place_id(None)).is_gpu_place() else "gpu")
