"""What ops each function becomes. Importing these files registers their rules."""

from oarlock.jit._paddle_format.rules import (
    creation,
    elementwise,
    layers,
    reductions,
    shapes,
    vision,
    windows,
)
