"""Paddle's internal names that programs use."""

from oarlock.base.core import eager
from oarlock.device import CPUPlace, CUDAPlace, is_compiled_with_cuda
from oarlock.device._generator import GeneratorState, default_cpu_generator, default_cuda_generator
