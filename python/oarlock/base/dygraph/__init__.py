"""The entry to eager mode that older programs use."""

from oarlock.base.dygraph.base import grad, guard, no_grad
