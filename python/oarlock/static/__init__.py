"""What a model needs in order to be saved as a program: input descriptions and control flow."""

from oarlock.static import nn
from oarlock.static.input import InputSpec

__all__ = ["InputSpec", "nn"]
