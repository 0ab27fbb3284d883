"""Matrix products, and the element-wise steps that follow them."""

from __future__ import annotations

from collections.abc import Callable

from oarlock import _C
from oarlock._arguments import check_tensor, quote
from oarlock._C import Tensor
from oarlock.incubate.nn.functional._quantization import quantized
from oarlock.tensor.attribute import is_floating_point


def _geglu(x: Tensor) -> Tensor:
    gate, value = _C.split(x, 2, -1)
    return _C.gelu(gate) * value


# cuBLAS, which applies them in Paddle, has only the approximate GELU.
_EPILOGUES: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "none": lambda x: x,
    "relu": _C.relu,
    "gelu": lambda x: _C.gelu(x, True),
}
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": _C.gelu,
    "relu": _C.relu,
    "geglu": _geglu,
    "swiglu": _C.swiglu,
}
_COMPUTE_DTYPES = {"default": None, "fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


def _check_choice(caller: str, name: str, value: object, choices: list[object]) -> None:
    if value not in choices:
        raise ValueError(f"{caller}: {name} must be one of {choices}, got {quote(value)}")


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """``x @ y + bias``, after transposing either."""
    if bias is None:
        return _C.matmul(x, y, transpose_x, transpose_y)
    x, y = (
        _C.swapaxes(m, -1, -2) if flips else m for m, flips in [(x, transpose_x), (y, transpose_y)]
    )
    return _C.linear(x, y, bias)


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """``linear``, whose weight may be stored transposed."""
    return fused_matmul_bias(x, weight, bias, False, transpose_weight)


def fused_linear_activation(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str | None = None,
) -> Tensor:
    """``fused_matmul_bias``, and then "relu", the approximate "gelu", or nothing."""
    _check_choice("fused_linear_activation", "activation", activation, [*_EPILOGUES])
    return _EPILOGUES[activation](fused_matmul_bias(x, y, bias, trans_x, trans_y))


def fused_bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    dequant_scales: Tensor | None = None,
    shift: Tensor | None = None,
    smooth: Tensor | None = None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> Tensor:
    """``(activation(x * dequant_scales + bias) + shift) * smooth``, of those that are given.

    ``act_method`` is "gelu" or "relu", or "geglu" or "swiglu", which halve the last axis. Integers
    need ``dequant_scales``, and a ``compute_dtype`` of "fp32", "fp16" or "bf16".
    """
    check_tensor("fused_bias_act", x)
    _check_choice("fused_bias_act", "act_method", act_method, [*_ACTIVATIONS])
    _check_choice("fused_bias_act", "compute_dtype", compute_dtype, [*_COMPUTE_DTYPES])
    dtype = _COMPUTE_DTYPES[compute_dtype]
    if not is_floating_point(x) and (dequant_scales is None or dtype is None):
        raise TypeError(f"fused_bias_act: {x.dtype} needs dequant_scales and a compute_dtype")
    if dequant_scales is not None:
        x = (x.astype("float32") * dequant_scales).astype(dtype or x.dtype)
    out = _ACTIVATIONS[act_method](x if bias is None else x + bias)
    out = out if shift is None else out + shift
    out = out if smooth is None else out * smooth
    return quantized(out, quant_scale, quant_round_type, quant_max_bound, quant_min_bound)


def fused_dropout_add(
    x: Tensor,
    y: Tensor,
    p: float = 0.5,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """``dropout(x) + y``."""
    return _C.add(_C.dropout(x, p, training=training, mode=mode), y)
