"""The counters behind the names of layers and parameters."""

from oarlock.base.unique_name import generate, guard, switch

__all__ = ["generate", "guard", "switch"]
