"""The batch normalisation layer of Paddle 1, which model zoos still use."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from oarlock._arguments import quote
from oarlock._C import Tensor, to_dtype
from oarlock._initializer import Constant
from oarlock._parameter import ParamAttr, ParamAttrLike, Parameter
from oarlock.nn import functional as F
from oarlock.nn._layer import Layer

if TYPE_CHECKING:
    from oarlock._typing import DTypeLike

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    **{name: getattr(F, name) for name in ("elu", "gelu", "mish", "relu", "relu6", "selu")},
    **{name: getattr(F, name) for name in ("sigmoid", "silu", "softmax", "softsign", "swish")},
    **{name: getattr(F, name) for name in ("celu", "softshrink", "thresholded_relu", "tanh")},
    "log_softmax": F.log_softmax,
    "logsigmoid": F.log_sigmoid,
    "tanh_shrink": F.tanhshrink,
    "hard_sigmoid": functools.partial(F.hardsigmoid, slope=0.2),
    "hard_swish": F.hardswish,
}


class BatchNorm(Layer):
    """``BatchNorm2D`` for any number of axes, followed by the activation that ``act`` names.

    The running statistics are used with ``use_global_stats``. They are also used in eval mode,
    which ``is_test`` starts in, unless ``trainable_statistics``. As in Paddle, ``in_place`` only
    permits the reuse of memory, and the input stays as it is.
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        # Sixteen bits are too few for slowly moving statistics.
        dtype = "float64" if to_dtype(dtype) == to_dtype("float64") else "float32"
        super().__init__(dtype=dtype)
        if act is not None and act not in _ACTIVATIONS:
            raise ValueError(
                f"BatchNorm: act must be one of {sorted(_ACTIVATIONS)}, got {quote(act)}"
            )
        self._act = act
        self._param_attr = param_attr
        self._bias_attr = bias_attr
        self._is_test = is_test
        self.training = not is_test
        self._momentum = momentum
        self._epsilon = epsilon
        self._data_layout = data_layout
        self._use_global_stats = use_global_stats
        self._trainable_statistics = trainable_statistics

        def statistic(name: str | None, start: float) -> Parameter:
            averaged = do_model_average_for_mean_and_var
            attr = ParamAttr(name, Constant(start), trainable=False, do_model_average=averaged)
            return self.create_parameter(shape=[num_channels], attr=attr, dtype=dtype)

        self.weight = self.create_parameter(
            shape=[num_channels], attr=param_attr, dtype=dtype, default_initializer=Constant(1)
        )
        self.bias = self.create_parameter(
            shape=[num_channels], attr=bias_attr, dtype=dtype, is_bias=True
        )
        self._mean = statistic(moving_mean_name, 0)
        self._variance = statistic(moving_variance_name, 1)

    def forward(self, input: Tensor) -> Tensor:
        is_training = self._trainable_statistics or self.training
        y = F.batch_norm(
            input,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            is_training and not self._use_global_stats,
            self._momentum,
            self._epsilon,
            self._data_layout,
        )
        return y if self._act is None else _ACTIVATIONS[self._act](y)
