"""``StaticFunction.main_program``, as far as PaddleDetection's export looks into it.

That prunes the program and searches it for inputs. Under PIR it finds none, on Paddle too, and so
passes an empty ``input_spec``, for which ``jit.save`` keeps the inputs that the model uses.
"""

from __future__ import annotations

from typing import Any


class _PrunedProgram:
    ops = ()

    def global_block(self) -> _PrunedProgram:
        return self

    def var(self, name: str) -> None:
        raise ValueError(f"a pruned program has no variable {name!r}")


class MainProgram:
    """It can only be cloned and pruned."""

    def clone(self) -> MainProgram:
        return self

    def _prune(self, targets: Any) -> _PrunedProgram:
        return _PrunedProgram()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise NotImplementedError(f"main_program.{name} needs Paddle's static graph")


class Outputs:
    """Stands for a program's outputs, and can only be passed to ``_prune``."""
