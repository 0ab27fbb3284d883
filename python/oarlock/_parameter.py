"""Trainable tensors, and the options that they are created with."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import oarlock
from oarlock._arguments import quote, to_sizes
from oarlock._C import Tensor, alias, is_overridden, to_dtype
from oarlock._initializer import Constant, Initializer, XavierUniform
from oarlock._model_names import add_parameter
from oarlock._names import unique_name

if TYPE_CHECKING:
    from oarlock._typing import DTypeLike
    from oarlock.regularizer import WeightDecayRegularizer

FLOATING_DTYPES = tuple(map(to_dtype, ("float16", "bfloat16", "float32", "float64")))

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
    if isinstance(attr, oarlock.regularizer.WeightDecayRegularizer):
        return ParamAttr(regularizer=attr)
    raise TypeError(
        f"expected a ParamAttr, an initializer, a regularizer or a name, got {quote(attr)}"
    )


class Parameter(Tensor):
    """A tensor that a Layer registers when it is assigned to an attribute.

    It shares the memory of ``data``, but not its history.
    """

    optimize_attr: dict[str, float]
    regularizer: WeightDecayRegularizer | None = None
    _persistable = True
    need_clip = True
    do_model_average = True
    is_distributed = False  # Whether other ranks hold other parts of it, along `split_axis`.
    split_axis: int | None = None

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Parameter:
        parameter = super().__new__(cls, oarlock.zeros([0]) if data is None else data)
        add_parameter(parameter)
        return parameter

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        self.stop_gradient = not requires_grad
        self.name = unique_name("parameter")
        self.optimize_attr = {"learning_rate": 1.0}

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        # Optimizers key their state by name, so the copy needs one of its own.
        name = self.name + unique_name("_deepcopy")
        twin = memo[id(self)] = _restore(type(self), alias(self).clone(), name, self.trainable)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), alias(self), self.name, self.trainable), vars(self)


def _restore(cls: type[Parameter], data: Tensor, name: str, trainable: bool) -> Parameter:
    parameter = Parameter.__new__(cls, data)
    parameter.name = name
    parameter.trainable = trainable
    return parameter


def _initialize(parameter: Parameter, initializer: Callable[..., object]) -> None:
    """Paddle passes a second argument, the block, which an initializer may or may not take."""
    block: list[None] = []
    try:
        inspect.signature(initializer).bind(parameter)
    except ValueError:  # A function in C has no signature.
        pass
    except TypeError:
        block.append(None)
    with oarlock.no_grad():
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
    dtype = to_dtype(oarlock.get_default_dtype() if dtype is None else dtype)
    initializer = attr.initializer or default_initializer
    if initializer is None:
        if dtype not in FLOATING_DTYPES:
            raise TypeError(f"create_parameter: a parameter of {dtype} needs an initializer")
        initializer = Constant() if is_bias else XavierUniform()
    is_plain = isinstance(initializer, Initializer) and not is_overridden(initializer)
    values = initializer._values(shape, dtype) if is_plain else oarlock.zeros(shape, dtype)  # type: ignore[attr-defined]
    parameter = Parameter(values, attr.trainable)
    parameter.name = attr.name or unique_name(f"{owner}.{'b' if is_bias else 'w'}")
    parameter.optimize_attr["learning_rate"] = attr.learning_rate
    parameter.regularizer = attr.regularizer
    parameter.need_clip = attr.need_clip
    parameter.do_model_average = attr.do_model_average
    if not is_plain:
        _initialize(parameter, initializer)
    return parameter


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike,
    name: str | None = None,
    attr: ParamAttrLike = None,
    is_bias: bool = False,
    default_initializer: InitializerLike | None = None,
) -> Parameter:
    """A new trainable tensor.

    The initializer of ``attr`` comes first, then ``default_initializer``. With neither, a bias is
    zero and a weight is Xavier uniform. ``name`` counts only when there is no ``attr``.
    """
    options = to_param_attr(name if attr is None else attr)
    owner = unique_name("create_parameter")
    return new_parameter(owner, shape, dtype, options, is_bias, default_initializer)
