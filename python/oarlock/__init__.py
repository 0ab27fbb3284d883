"""Oarlock: a small, fast eager deep-learning runtime with PaddlePaddle's API.

>>> import oarlock as paddle
>>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
>>> (x * x).sum().backward()
>>> x.grad.tolist()
[2.0, 4.0]
"""

import importlib as _importlib
import typing as _typing_module
from math import e, inf, nan, pi

from oarlock import (
    _C,
    _compat,
    _old_pickles,
    amp,
    autograd,
    base,
    device,
    framework,
    linalg,
    nn,
    optimizer,
    random,
    regularizer,
    special,
    static,
    sysconfig,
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
from oarlock._C.api import *
from oarlock._dtypes import (
    bfloat16,
    bool,
    cdouble,
    cfloat,
    complex64,
    complex128,
    double,
    float,
    float16,
    float32,
    float64,
    half,
    int,
    int8,
    int16,
    int32,
    int64,
    long,
    short,
    uint8,
)
from oarlock._typing import Size
from oarlock.amp import (
    autocast,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_enabled,
)
from oarlock.autograd import enable_grad, grad, is_grad_enabled, no_grad, set_grad_enabled
from oarlock.base.dygraph.base import disable_static, enable_static
from oarlock.base.framework import disable_signal_handler, get_flags, in_dynamic_mode, set_flags
from oarlock.base.param_attr import ParamAttr
from oarlock.batch import batch
from oarlock.device import (
    BFloat16Tensor,
    BoolTensor,
    ByteTensor,
    CharTensor,
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    DoubleTensor,
    FloatTensor,
    HalfTensor,
    IntTensor,
    LongTensor,
    ShortTensor,
    get_cudnn_version,
    get_device,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_distribute,
    is_compiled_with_ipu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from oarlock.framework.dtype import finfo, iinfo
from oarlock.framework.framework import set_default_dtype
from oarlock.framework.io import load, save
from oarlock.framework.random import (
    Generator,
    get_cuda_rng_state,
    get_rng_state,
    seed,
    set_cuda_rng_state,
    set_rng_state,
)
from oarlock.framework.random import seed as manual_seed
from oarlock.nn.initializer.lazy_init import LazyGuard
from oarlock.tensor._shapes import broadcast_shape, broadcast_shapes, check_shape
from oarlock.tensor.attribute import is_complex, is_floating_point, is_integer
from oarlock.tensor.creation import (
    as_tensor,
    asarray,
    assign,
    create_parameter,
    from_numpy,
    to_tensor,
)
from oarlock.tensor.linalg import histogramdd, t_, transpose_
from oarlock.tensor.logic import (
    equal_,
    greater_equal_,
    greater_than_,
    is_tensor,
    less_,
    less_equal_,
    less_than_,
    logical_and_,
    logical_not_,
    logical_or_,
    logical_xor_,
    not_equal_,
)
from oarlock.tensor.manipulation import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    cast_,
    flatten_,
    reshape_,
    squeeze_,
    tensordot,
    tolist,
    unsqueeze_,
    view,
)
from oarlock.tensor.math import cumprod_, cumsum_, increment
from oarlock.tensor.search import where_
from oarlock.tensor.to_string import set_printoptions
from oarlock.utils.dlpack import from_dlpack, to_dlpack

newaxis = None

if _typing_module.TYPE_CHECKING:
    from oarlock import (
        audio,
        callbacks,
        compat,
        dataset,
        distributed,
        distribution,
        fft,
        func,
        functional,
        geometric,
        hapi,
        hub,
        incubate,
        inference,
        io,
        jit,
        metric,
        profiler,
        signal,
        sparse,
        vision,
    )
    from oarlock.distributed import DataParallel
    from oarlock.hapi import Model, flops, summary
else:
    # Many programs do without these, so they are imported on first use.
    _LAZY_PACKAGES = (
        *("callbacks", "distributed", "distribution", "geometric", "hapi", "incubate"),
        *("audio", "compat", "dataset", "fft", "func", "functional", "hub", "inference"),
        *("io", "jit", "metric", "profiler", "signal", "sparse", "vision"),
    )
    _LAZY_NAMES = {
        "DataParallel": "distributed",
        "Model": "hapi",
        "flops": "hapi",
        "summary": "hapi",
    }

    def __getattr__(name: str) -> object:
        if name in _LAZY_PACKAGES:
            return _importlib.import_module(f"oarlock.{name}")
        if name in _LAZY_NAMES:
            return globals().setdefault(name, getattr(__getattr__(_LAZY_NAMES[name]), name))
        if name == "__all__":
            # As in Paddle, `import *` leaves the builtin `int` alone.
            return [name for name in __dir__() if not name.startswith("_") and name != "int"]
        raise AttributeError(f"module 'oarlock' has no attribute {name!r}", name=name)

    def __dir__() -> list[str]:
        own = (name for name, value in globals().items() if not _compat.is_placeholder(value))
        return sorted({*own, *_LAZY_PACKAGES, *_LAZY_NAMES})


_compat.install()
