"""What a model needs in order to be saved as a program: input descriptions and control flow."""

from oarlock.static import nn
from oarlock.static._input_spec import InputSpec

__all__ = ["InputSpec", "nn"]
