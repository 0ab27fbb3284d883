"""Checkpoints, the default dtype, and the mode of execution."""

from oarlock.base import core
from oarlock.base.dygraph.base import disable_static, enable_static
from oarlock.base.framework import (
    disable_signal_handler,
    get_flags,
    in_dygraph_mode,
    in_dynamic_mode,
    set_flags,
)
from oarlock.base.param_attr import ParamAttr
from oarlock.device import CPUPlace, CUDAPlace
from oarlock.framework.framework import get_default_dtype, set_default_dtype
from oarlock.framework.io import load, save
from oarlock.framework.random import (
    get_cuda_rng_state,
    get_rng_state,
    seed,
    set_cuda_rng_state,
    set_rng_state,
)
