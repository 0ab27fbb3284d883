"""Input descriptions and control flow for saving a model, and an executor for exported ones."""

from oarlock.static import nn
from oarlock.static._scopes import cpu_places, cuda_places, device_guard, name_scope
from oarlock.static.input import InputSpec
from oarlock.static.io import Executor, load_inference_model

__all__ = [
    "Executor",
    "InputSpec",
    "cpu_places",
    "cuda_places",
    "device_guard",
    "load_inference_model",
    "name_scope",
    "nn",
]
