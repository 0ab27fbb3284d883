"""What ops each function becomes. Importing these files registers their rules."""

from oarlock.jit._paddle_format.rules import (
    composites,
    creation,
    elementwise,
    layers,
    reductions,
    shapes,
    vision,
    windows,
)
