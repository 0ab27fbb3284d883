"""Activation functions as layers."""

from __future__ import annotations

from typing import Literal

from oarlock import _C
from oarlock._arguments import keyword_alias, quote
from oarlock._C import Tensor, gelu
from oarlock._overrides import alias_of
from oarlock.base.initializer import Constant
from oarlock.base.param_attr import ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn.layer.layers import Layer


class _Activation(Layer):
    def __init__(self, name: str | None = None) -> None:
        super().__init__()


class ReLU(_Activation):
    """``max(x, 0)``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class Sigmoid(_Activation):
    """``1 / (1 + exp(-x))``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Tanh(_Activation):
    """The hyperbolic tangent."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class GELU(Layer):
    """``x`` times the Gaussian distribution function of ``x``, or the tanh approximation."""

    def __init__(
        self, approximate: Literal["tanh", "none"] | bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        if approximate not in (False, True, None, "none", "tanh"):
            raise ValueError(
                f"GELU: approximate is a bool, 'tanh' or 'none', got {quote(approximate)}"
            )
        self._approximate = approximate in (True, "tanh")

    def forward(self, x: Tensor) -> Tensor:
        return gelu(x, self._approximate)

    def extra_repr(self) -> str:
        return f"approximate={self._approximate}"


class Softmax(Layer):
    """``exp(x)``, divided by its sum along ``axis``."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)

    def extra_repr(self) -> str:
        return f"axis={self._axis}"


class LogSoftmax(Layer):
    """The logarithm of the softmax along ``axis``."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)

    def extra_repr(self) -> str:
        return f"axis={self._axis}"


class LeakyReLU(Layer):
    """``x`` where it is not negative, else ``x * negative_slope``."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)

    def extra_repr(self) -> str:
        return f"negative_slope={self._negative_slope}"


class ELU(Layer):
    """``x`` where it is positive, else ``alpha * (exp(x) - 1)``."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)

    def extra_repr(self) -> str:
        return f"alpha={self._alpha}"


class CELU(Layer):
    """``x`` where it is positive, else ``alpha * (exp(x / alpha) - 1)``."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.celu(x, self._alpha)

    def extra_repr(self) -> str:
        return f"alpha={self._alpha}"


class SELU(Layer):
    """``scale * elu(x, alpha)``"""

    def __init__(
        self,
        scale: float = 1.0507009873554805,
        alpha: float = 1.6732632423543772,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._scale = scale
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.selu(x, self._scale, self._alpha)

    def extra_repr(self) -> str:
        return f"scale={self._scale:.16f}, alpha={self._alpha:.16f}"


class Softplus(Layer):
    """``log(1 + exp(beta * x)) / beta``, or ``x`` where ``beta * x`` is above ``threshold``."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__()
        self._beta = beta
        self._threshold = threshold

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)

    def extra_repr(self) -> str:
        return f"beta={self._beta}, threshold={self._threshold}"


class LogSigmoid(_Activation):
    """``log(sigmoid(x))``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.log_sigmoid(x)


class Silu(Layer):
    """``x * sigmoid(x)``, written over ``x`` if ``inplace``."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)

    def extra_repr(self) -> str:
        return f"inplace={self._inplace}"


class Swish(_Activation):
    """``x * sigmoid(x)``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


class Mish(_Activation):
    """``x * tanh(softplus(x))``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


class Softsign(_Activation):
    """``x / (1 + abs(x))``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.softsign(x)


class ReLU6(_Activation):
    """Limits ``x`` to [0, 6]."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class Hardtanh(Layer):
    """Limits ``x`` to [min, max]."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._min = min
        self._max = max

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, self._min, self._max)

    def extra_repr(self) -> str:
        return f"min={self._min}, max={self._max}"


class Hardsigmoid(_Activation):
    """``x / 6 + 0.5``, limited to [0, 1]."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


class Hardswish(_Activation):
    """``x * relu6(x + 3) / 6``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


class Hardshrink(Layer):
    """0 where ``abs(x) < threshold``, else ``x``."""

    lambd = alias_of("_threshold")

    @keyword_alias("lambd", "threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        return F.hardshrink(x, self._threshold)

    def extra_repr(self) -> str:
        return f"threshold={self._threshold}"


class Softshrink(Layer):
    """Moves ``x`` towards 0 by at most ``threshold``."""

    lambd = alias_of("_threshold")

    @keyword_alias("lambd", "threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        return F.softshrink(x, self._threshold)

    def extra_repr(self) -> str:
        return f"threshold={self._threshold}"


class Tanhshrink(_Activation):
    """``x - tanh(x)``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanhshrink(x)


class ThresholdedReLU(Layer):
    """``x`` where it is above ``threshold``, else ``value``."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold
        self._value = value

    def forward(self, x: Tensor) -> Tensor:
        return F.thresholded_relu(x, self._threshold, self._value)

    def extra_repr(self) -> str:
        return f"threshold={self._threshold}, value={self._value}"


class GLU(Layer):
    """The first half along ``axis``, times the sigmoid of the second."""

    dim = alias_of("_axis")

    @keyword_alias("dim", "axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    @keyword_alias("input", "x")
    def forward(self, x: Tensor) -> Tensor:
        return F.glu(x, self._axis)

    def extra_repr(self) -> str:
        return f"axis={self._axis}"


class PReLU(Layer):
    """``LeakyReLU`` with learned slopes, ``_weight``: one, or one for each channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=_C.get_default_dtype())
        self._num_parameters = num_parameters
        self._init = init
        self._weight_attr = weight_attr
        self._data_format = data_format
        self._weight = self.create_parameter(
            shape=[num_parameters], attr=weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        text = f"num_parameters={self._weight.shape[0]}, data_format={self._data_format}"
        return f"{text}, init={self._init}, dtype={self._dtype}"


class RReLU(Layer):
    """``LeakyReLU`` with slopes drawn from ``[lower, upper)``, or in eval mode their mean."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__()
        self._lower = lower
        self._upper = upper

    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)

    def extra_repr(self) -> str:
        bounds = f"lower={self._lower}, upper={self._upper}"
        return f"{bounds}, training={self.training}, dtype={self._dtype}"


class Maxout(Layer):
    """The maximum of each run of ``groups`` channels."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__()
        self._groups = groups
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.maxout(x, self._groups, self._axis)

    def extra_repr(self) -> str:
        return f"groups={self._groups}, axis={self._axis}"


class Softmax2D(_Activation):
    """The softmax over the channels of each pixel, of one image or a batch."""

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise AssertionError(f"Softmax2D takes 3 or 4 axes, got {list(x.shape)}")
        return F.softmax(x, -3)
