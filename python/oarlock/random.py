"""The generator's seed, under PyTorch's name."""

from oarlock.device._generator import default_cpu_generator

__all__ = ["initial_seed"]


def initial_seed() -> int:
    """The seed that the generator was last given."""
    return default_cpu_generator().initial_seed()
