"""How a tensor would lie on a mesh. Programs make these when they are imported."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Placement:
    """Only a description: the functions that would apply one are not implemented."""

    def is_replicated(self) -> bool:
        """Whether every rank has it all."""
        return isinstance(self, Replicate)

    def is_shard(self, dim: int | None = None) -> bool:
        """Whether it is split, along this axis if one is given."""
        return isinstance(self, Shard) and dim in (None, self.dim)


@dataclass(frozen=True)
class Replicate(Placement):
    """Every rank has it all."""


@dataclass(frozen=True)
class Shard(Placement):
    """Each rank has a part of the axis ``dim``."""

    dim: int

    def get_dim(self) -> int:
        """The axis."""
        return self.dim
