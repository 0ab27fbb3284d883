"""Paddle's internal names that programs use."""

from oarlock.base.core import eager
from oarlock.device import CPUPlace, CUDAPlace, is_compiled_with_cuda
