"""Paddle's internal names that real programs use."""

import importlib
import inspect

import pytest

import oarlock as paddle
from oarlock._compat.internals import INTERNALS


@pytest.mark.parametrize("path", INTERNALS)
def test_each_row_leads_somewhere_and_is_needed(path):
    module = importlib.import_module(f"oarlock.{path}".rstrip("."))
    for words in INTERNALS[path].values():
        for name in (word.partition("=")[0] for word in words.split()):
            assert name not in vars(module), f"{path}.{name} exists, so take it out of the table"
            assert getattr(module, name) is not None


def test_the_mode_is_eager_in_a_static_function_too():
    def modes():
        framework = paddle.base.framework
        return framework.in_dynamic_or_pir_mode(), framework.in_pir_mode(), framework.use_pir_api()

    assert modes() == paddle.jit.to_static(modes)() == (True, False, True)
    assert isinstance(paddle.ones([1]), paddle.static.Variable)


def test_the_switches_for_primitives_keep_their_values_and_change_no_derivative():
    core = paddle.framework.core

    def state():
        x = paddle.to_tensor(2.0, stop_gradient=False)
        y = x**4
        for _ in range(3):
            (y,) = paddle.grad(y, x, create_graph=True)
        assert y.item() == 48
        kinds = ("eager", "fwd", "bwd", "all")
        return [kind for kind in kinds if getattr(core, f"_is_{kind}_prim_enabled")()]

    assert state() == []
    core.set_prim_eager_enabled(True)
    assert state() == ["eager"]
    core.set_prim_eager_enabled(False)
    core._set_prim_all_enabled(True)
    assert state() == ["fwd", "bwd", "all"]
    core._set_prim_forward_enabled(False)
    assert state() == ["bwd"]
    core._set_prim_backward_enabled(False)
    assert state() == []


def test_dtypes():
    from oarlock.common_ops_import import convert_dtype

    from oarlock.base.core import VarDesc

    x = paddle.ones([1], VarDesc.VarType.FP16)
    assert x.dtype == paddle.float16 and not isinstance(x.dtype, VarDesc.VarType)
    names = [convert_dtype(dtype) for dtype in (x.dtype, "bfloat16", VarDesc.VarType.INT8)]
    assert names == ["float16", "uint16", "int8"]


def test_a_layer_helper_fails_only_when_it_would_build_a_graph():
    helper = paddle.common_ops_import.LayerHelper("matrix_nms", name=None)
    with pytest.raises(NotImplementedError, match="matrix_nms"):
        helper.append_op(type="matrix_nms")


def test_argsort_gives_values_with_a_gradient_and_indices():
    x = paddle.to_tensor([2.0, 3.0, 1.0], stop_gradient=False)
    values, indices = paddle._legacy_C_ops.argsort(x, "axis", 0, "descending", True)
    assert (values.tolist(), indices.tolist()) == ([3, 2, 1], [1, 0, 2])
    values[0].backward()
    assert x.grad.tolist() == [0, 1, 0]


def test_fill_constant():
    x = paddle.tensor.fill_constant([2], "int32", 7)
    assert (x.tolist(), x.dtype) == ([7, 7], paddle.int32)


def test_a_wrapped_decorator_keeps_the_signature():
    @paddle.base.wrapped_decorator.wrap_decorator
    def doubled(function):
        return lambda *args: 2 * function(*args)

    @doubled
    def add(a, b=1):
        return a + b

    assert (add(2), add.__name__, str(inspect.signature(add))) == (6, "add", "(a, b=1)")


def test_a_module_does_not_hide_the_function_that_it_is_named_after():
    from oarlock.nn.utils.clip_grad_norm_ import clip_grad_norm_

    assert callable(clip_grad_norm_) and paddle.nn.utils.clip_grad_norm_ is clip_grad_norm_


def test_a_function_that_is_only_for_eager_mode_runs():
    assert paddle.base.framework.non_static_only(lambda x: x + 1)(2) == 3
