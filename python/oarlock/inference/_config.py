"""What to load, and how to run it."""

from __future__ import annotations

import enum
import operator
import os
from collections.abc import Callable
from typing import Any, TypeAlias

from oarlock import _C
from oarlock.device._places import place_id

Path: TypeAlias = "str | os.PathLike[str]"


class PrecisionType(enum.IntEnum):
    """Only ``Float32`` is supported, which runs a model in the dtypes that it has."""

    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


def _tuning(*args: Any, **kwargs: Any) -> None:
    """Tunes Paddle's engine, and cannot change a result. It does nothing."""


def _never(self: Config) -> bool:
    """False: that engine or mode cannot be enabled."""
    return False


def _refused(what: str) -> Callable[..., None]:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"inference.Config: {what} is not supported")

    refuse.__doc__ = f"Refused: {what} is not supported."
    return refuse


def _switch(name: str, fixed: bool | None = None) -> Callable[..., None]:
    def switch(self: Config, x: bool = True) -> None:
        """Sets an option of Paddle's engine, which is only read back."""
        self._switches[name] = bool(x) if fixed is None else fixed

    return switch


def _reading(name: str, default: bool) -> Callable[..., bool]:
    def read(self: Config) -> bool:
        """That option of Paddle's engine, as it was set."""
        return self._switches.get(name, default)

    return read


class PassBuilder:
    """Paddle's list of passes. It is empty, and changing it does nothing."""

    append_pass = insert_pass = delete_pass = set_passes = turn_on_debug = _tuning

    def all_passes(self) -> list[str]:
        """An empty list."""
        return []


class Config:
    """``Config(program_file, weights_file)``, ``Config(folder, name)`` or ``Config(folder)``.

    The program is a ``.json``, ``.pdmodel`` or ``.oarlock`` file. ``Config(other)`` is a copy.
    """

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    def __init__(self, model: Path | Config = "", params: Path | None = None) -> None:
        self._folder = self._program = self._weights = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._device = "cpu"
        self._threads = 0
        self._optimizes = True
        self._switches: dict[str, bool] = {}
        if isinstance(model, Config):
            vars(self).update(vars(model), _switches=dict(model._switches))
        else:
            self.set_model(model, params)

    # The model.

    def set_model(self, model: Path, params: Path | None = None) -> None:
        """Takes what the constructor takes."""
        self._folder = self._program = self._weights = ""
        self._buffers = None
        if params is None:
            self._folder = os.fspath(model)
        elif os.path.isdir(model):
            prefix = os.path.join(model, params)
            is_old = os.path.exists(f"{prefix}.pdmodel") and not os.path.exists(f"{prefix}.json")
            self._folder = prefix
            self._program = f"{prefix}.pdmodel" if is_old else f"{prefix}.json"
            self._weights = f"{prefix}.pdiparams"
        else:
            self._program, self._weights = os.fspath(model), os.fspath(params)

    def set_prog_file(self, path: Path) -> None:
        """The ``.json`` or ``.pdmodel`` file."""
        self._folder, self._program, self._buffers = "", os.fspath(path), None

    def set_params_file(self, path: Path) -> None:
        """The ``.pdiparams`` file."""
        self._folder, self._weights, self._buffers = "", os.fspath(path), None

    def set_model_buffer(
        self, program: bytes | str, program_size: int, params: bytes, params_size: int
    ) -> None:
        """Takes the contents of both files, each with its length in bytes."""
        program = program.encode() if isinstance(program, str) else bytes(program)
        for name, data, size in (
            ("program", program, program_size),
            ("params", params, params_size),
        ):
            if not 0 <= size <= len(data):
                raise ValueError(f"set_model_buffer: the {name} has {len(data)} bytes, not {size}")
        self._buffers = program[:program_size], bytes(params[:params_size])

    def model_dir(self) -> str:
        """The folder, if only that was given."""
        return "" if self._program else self._folder

    def prog_file(self) -> str:
        """The program's file, if one was named."""
        return self._program

    def params_file(self) -> str:
        """The weights' file, if one was named."""
        return self._weights

    def model_from_memory(self) -> bool:
        """Whether ``set_model_buffer`` gave the model."""
        return self._buffers is not None

    # How it runs.

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        """Runs on that GPU, and is an error if there is none. Memory is taken as it is needed."""
        self.enable_custom_device("gpu", device_id, precision_mode)

    def enable_custom_device(
        self, device_type: str, device_id: int = 0, precision: PrecisionType = PrecisionType.Float32
    ) -> None:
        """Runs on a plug-in's device, such as "opencl"."""
        if precision != PrecisionType.Float32:
            _refused(f"the precision {PrecisionType(precision).name}")()
        self._device = _C.place_name(place_id(f"{device_type}:{device_id}"))

    def disable_gpu(self) -> None:
        """Runs on the CPU, as it does by default."""
        if self.use_gpu():
            self._device = "cpu"

    def use_gpu(self) -> bool:
        """Whether it runs on an NVIDIA GPU."""
        return self._device.startswith("gpu")

    def gpu_device_id(self) -> int:
        """That GPU's number."""
        return int(self._device.partition(":")[2]) if self.use_gpu() else 0

    def set_cpu_math_library_num_threads(self, count: int) -> None:
        """The most threads that one run uses. By default it uses all of ``get_num_threads``."""
        self._threads = min(max(operator.index(count), 0), 1 << 20)

    def cpu_math_library_num_threads(self) -> int:
        """That limit."""
        return self._threads or _C.get_num_threads()

    def switch_ir_optim(self, x: bool = True) -> None:
        """With False, no pass folds or fuses the model's ops."""
        self._optimizes = bool(x)

    def ir_optim(self) -> bool:
        """Whether passes fold and fuse the model's ops."""
        return self._optimizes

    def summary(self) -> str:
        """These settings, one to a line."""
        settings = {
            "model": "in memory" if self._buffers else self._program or self._folder,
            "device": self._device,
            "threads": self.cpu_math_library_num_threads(),
            "ir_optim": self._optimizes,
        }
        return "".join(f"{name}: {value}\n" for name, value in settings.items())

    def _load(self) -> _C.FrozenProgram:
        source: tuple[str, bytes, bytes]
        if self._buffers is not None:
            source = "bytes", *self._buffers
        elif self._folder or self._program.endswith(".oarlock"):
            source = "path", os.fsencode(self._folder or self._program), b""
        elif self._program:
            source = "files", os.fsencode(self._program), os.fsencode(self._weights)
        else:
            raise ValueError("create_predictor: the Config names no model")
        return _C.freeze_program(*source, place_id(self._device), self._optimizes)

    # What only tunes Paddle's engine.

    def pass_builder(self) -> PassBuilder:
        """Paddle's list of passes, which has no effect here."""
        return PassBuilder()

    enable_mkldnn = enable_onednn = _switch("onednn", True)
    disable_mkldnn = disable_onednn = _switch("onednn", False)
    mkldnn_enabled = onednn_enabled = _reading("onednn", True)
    disable_glog_info, glog_info_disabled = _switch("quiet", True), _reading("quiet", False)
    enable_new_ir, new_ir_enabled = _switch("pir"), _reading("pir", True)
    switch_use_feed_fetch_ops, use_feed_fetch_ops_enabled = _switch("feed"), _reading("feed", False)
    switch_specify_input_names, specify_input_name = _switch("names"), _reading("names", False)
    delete_pass = enable_custom_passes = set_optimization_level = switch_ir_debug = _tuning
    enable_memory_optim = enable_new_executor = enable_cinn = enable_profile = _tuning
    set_mkldnn_cache_capacity = set_onednn_cache_capacity = set_mkldnn_op = set_onednn_op = _tuning
    disable_mkldnn_fc_passes = disable_onednn_fc_passes = disable_onnxruntime = _tuning
    set_optim_cache_dir = use_optimized_model = exp_enable_use_cutlass = _tuning
    enable_save_optim_model = exp_disable_mixed_precision_ops = set_bfloat16_op = _tuning

    # Other engines, and other precisions.

    enable_tensorrt_engine = enable_tuned_tensorrt_dynamic_shape = _refused("TensorRT")
    set_trt_dynamic_shape_info = collect_shape_range_info = _refused("TensorRT")
    enable_tensorrt_dla = enable_tensorrt_varseqlen = exp_disable_tensorrt_ops = _refused(
        "TensorRT"
    )
    enable_tensorrt_memory_optim = enable_tensorrt_inspector = _refused("TensorRT")
    enable_xpu = set_xpu_config = set_xpu_device_id = _refused("XPU")
    enable_ipu = _refused("IPU")
    enable_onnxruntime = _refused("ONNX Runtime")
    enable_openvino_engine = _refused("OpenVINO")
    enable_mkldnn_bfloat16 = enable_onednn_bfloat16 = _refused("bfloat16 inference")
    enable_mkldnn_int8 = enable_onednn_int8 = _refused("int8 inference")
    tensorrt_engine_enabled = tensorrt_dynamic_shape_enabled = use_xpu = _never
    onnxruntime_enabled = openvino_engine_enabled = shape_range_info_collected = _never
    mkldnn_int8_enabled = onednn_int8_enabled = _never
