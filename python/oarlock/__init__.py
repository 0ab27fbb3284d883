"""Oarlock: a small, fast eager deep-learning runtime with PaddlePaddle's API.

>>> import oarlock as paddle
>>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
>>> (x * x).sum().backward()
>>> x.grad.tolist()
[2.0, 4.0]
"""

import importlib as _importlib
import typing as _typing_module

# isort: off
# First, since it completes the Tensor type that all other modules use.
from oarlock import _tensor_methods

# isort: on
from oarlock import (
    _C,
    amp,
    autograd,
    base,
    callbacks,
    device,
    distributed,
    framework,
    hapi,
    incubate,
    io,
    linalg,
    metric,
    nn,
    optimizer,
    profiler,
    regularizer,
    static,
    tensor,
    utils,
    version,
)
from oarlock._as_paddle import install_as_paddle
from oarlock._C import (
    Tensor,
    __version__,
    dtype,
    get_default_dtype,
    get_num_threads,
    load_safetensors,
    save_safetensors,
    set_num_threads,
)
from oarlock._checkpoint import load, save
from oarlock._conversion import from_dlpack, to_dlpack, to_tensor
from oarlock._einsum import einsum
from oarlock._functions import *  # noqa: F403
from oarlock._overloads import (
    add_n,
    assign,
    increment,
    is_complex,
    is_floating_point,
    is_integer,
    is_tensor,
    kthvalue,
    meshgrid,
    nonzero,
    norm,
    rot90,
    tolist,
    topk,
    unique,
    unique_consecutive,
    view,
    where,
)
from oarlock._parameter import ParamAttr, create_parameter
from oarlock._reshaping import flatten_, reshape_, squeeze_, t_, unsqueeze_
from oarlock._settings import get_flags, set_default_dtype, set_flags
from oarlock._typing import Size
from oarlock.amp import get_autocast_dtype, is_autocast_enabled
from oarlock.autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from oarlock.device import (
    CPUPlace,
    CUDAPlace,
    CustomPlace,
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from oarlock.distributed import DataParallel
from oarlock.framework import disable_signal_handler, disable_static, enable_static, in_dynamic_mode
from oarlock.hapi import Model, summary

bool = _C.to_dtype("bool")
uint8 = _C.to_dtype("uint8")
int8 = _C.to_dtype("int8")
int16 = _C.to_dtype("int16")
int32 = _C.to_dtype("int32")
int64 = _C.to_dtype("int64")
float16 = _C.to_dtype("float16")
bfloat16 = _C.to_dtype("bfloat16")
float32 = _C.to_dtype("float32")
float64 = _C.to_dtype("float64")
complex64 = _C.to_dtype("complex64")
complex128 = _C.to_dtype("complex128")

if _typing_module.TYPE_CHECKING:
    from oarlock import distribution, jit, vision
else:

    def __getattr__(name: str) -> object:
        """Packages that many programs do without are imported on first use."""
        if name in ("distribution", "jit", "vision"):
            return _importlib.import_module(f"oarlock.{name}")
        raise AttributeError(f"module 'oarlock' has no attribute {name!r}", name=name)
