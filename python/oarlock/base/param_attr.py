"""The options of a new parameter, and how they are applied."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TypeAlias

from oarlock import _C
from oarlock._arguments import quote, to_sizes
from oarlock._C import Tensor, is_overridden, to_dtype
from oarlock._dtypes import FLOATING_DTYPES
from oarlock._typing import DTypeLike
from oarlock.autograd import no_grad
from oarlock.base.framework import Parameter
from oarlock.base.initializer import Constant, Initializer, XavierUniform
from oarlock.base.unique_name import next_name
from oarlock.regularizer import WeightDecayRegularizer

InitializerLike: TypeAlias = Callable[[Tensor], object]
# False stands for "no such parameter", and a string for its name.
ParamAttrLike: TypeAlias = (
    "ParamAttr | InitializerLike | WeightDecayRegularizer | str | bool | None"
)


class ParamAttr:
    """How a parameter is named, initialised and trained.

    ``learning_rate`` multiplies the optimizer's rate, ``regularizer`` replaces the optimizer's
    weight decay, and ``need_clip=False`` keeps the gradient out of clipping.
    """

    def __init__(
        self,
        name: str | None = None,
        initializer: InitializerLike | None = None,
        learning_rate: float = 1.0,
        regularizer: WeightDecayRegularizer | None = None,
        trainable: bool = True,
        do_model_average: bool = True,
        need_clip: bool = True,
    ) -> None:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"ParamAttr: name must be a string, got {type(name).__name__}")
        if name == "":
            raise ValueError("ParamAttr: name must not be empty")
        self.name = name
        self.initializer = initializer
        self.learning_rate = learning_rate
        self.regularizer = regularizer
        self.trainable = trainable
        self.do_model_average = do_model_average
        self.need_clip = need_clip

    @staticmethod
    def _to_attr(arg: ParamAttrLike) -> ParamAttr | bool:
        return False if arg is False else to_param_attr(arg)


def to_param_attr(attr: ParamAttrLike) -> ParamAttr:
    """Spells out any shorthand for a ParamAttr other than False."""
    if attr is None or attr is True:
        return ParamAttr()
    if isinstance(attr, ParamAttr):
        return attr
    if isinstance(attr, str):
        return ParamAttr(name=attr or None)
    if isinstance(attr, Initializer):
        return ParamAttr(initializer=attr)
    if isinstance(attr, WeightDecayRegularizer):
        return ParamAttr(regularizer=attr)
    raise TypeError(
        f"expected a ParamAttr, an initializer, a regularizer or a name, got {quote(attr)}"
    )


class _Creation:
    """What a program has set for all new parameters."""

    weight_initializer: Initializer | None = None
    bias_initializer: Initializer | None = None
    lazy_guards = 0


creation = _Creation()


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Replaces every layer's default for new weights and biases. None gives the defaults back.

    The initializer of a ``ParamAttr`` still comes first.
    """
    for initializer in (weight_init, bias_init):
        if not isinstance(initializer, Initializer | None):
            raise TypeError(
                f"set_global_initializer takes initializers or None, got {quote(initializer)}"
            )
    creation.weight_initializer, creation.bias_initializer = weight_init, bias_init


def _initialize(parameter: Parameter, initializer: Callable[..., object]) -> None:
    """Paddle passes a second argument, the block, which an initializer may or may not take."""
    block: list[None] = []
    try:
        inspect.signature(initializer).bind(parameter)
    except ValueError:  # A function in C has no signature.
        pass
    except TypeError:
        block.append(None)
    with no_grad():
        initializer(parameter, *block)


def new_parameter(
    owner: str,
    shape: Sequence[int],
    dtype: DTypeLike | None,
    attr: ParamAttr,
    is_bias: bool,
    default_initializer: InitializerLike | None,
) -> Parameter:
    """A parameter named ``<owner>.w_<n>`` or ``<owner>.b_<n>``, unless ``attr`` names it."""
    shape = to_sizes(owner, shape)
    dtype = to_dtype(_C.get_default_dtype() if dtype is None else dtype)
    for_all = creation.bias_initializer if is_bias else creation.weight_initializer
    initializer = attr.initializer or for_all or default_initializer
    if initializer is None:
        if dtype not in FLOATING_DTYPES:
            raise TypeError(f"create_parameter: a parameter of {dtype} needs an initializer")
        initializer = Constant() if is_bias else XavierUniform()
    is_plain = isinstance(initializer, Initializer) and not is_overridden(initializer)
    if creation.lazy_guards:
        # So that using one before it has values cannot pass unnoticed.
        values = _C.full(shape, float("nan") if dtype in FLOATING_DTYPES else 0, dtype)
    else:
        values = initializer._values(shape, dtype) if is_plain else _C.zeros(shape, dtype)  # type: ignore[attr-defined]
    parameter = Parameter(values, attr.trainable)
    parameter.name = attr.name or next_name(f"{owner}.{'b' if is_bias else 'w'}")
    parameter.optimize_attr["learning_rate"] = attr.learning_rate
    parameter.regularizer = attr.regularizer
    parameter.need_clip = attr.need_clip
    parameter.do_model_average = attr.do_model_average
    if creation.lazy_guards:
        parameter._init_func = functools.partial(_initialize, initializer=initializer)
    elif not is_plain:
        _initialize(parameter, initializer)
    return parameter
