"""What a model needs in order to be saved as a program: input descriptions and control flow."""

from oarlock.static import nn
from oarlock.static._scopes import cpu_places, cuda_places, device_guard, name_scope
from oarlock.static.input import InputSpec

__all__ = ["InputSpec", "cpu_places", "cuda_places", "device_guard", "name_scope", "nn"]
