"""Counts of ops by dtype, and checks of single tensors and layers."""

import math

import pytest

import oarlock as paddle
from oarlock.amp import debugging


def test_ops_are_counted_in_the_dtype_that_they_ran_in(capsys):
    x = paddle.ones([2, 2])
    half, whole = x.astype("float16"), x.astype("int32")
    product = paddle.jit.to_static(lambda x: x @ x, full_graph=True)
    with debugging.collect_operator_stats():
        for operand in (half, x, x, x, x, whole):
            product(operand)
    x @ x
    debugging.disable_operator_stats_collection()
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows == [["Op", "float16", "bfloat16", "float32", "other"], ["matmul", *"1041"]]


def test_check_numerics(capsys):
    counts, values = debugging.check_numerics(paddle.to_tensor([1.0, 0, 3, -2]), "op", "x")
    assert (counts.tolist(), values.tolist()) == ([0, 0, 1], [3, -2, 0.5])
    assert capsys.readouterr().out == ""
    bad = paddle.to_tensor([1, 0, math.inf, math.nan])
    counts, values = debugging.check_numerics(bad, "op", "x", debugging.DebugMode.CHECK_NAN_INF)
    assert (counts.tolist(), values.tolist()[:2]) == ([1, 1, 1], [math.inf, 0])
    assert "num_nan=1, num_inf=1" in capsys.readouterr().out
    with pytest.raises(RuntimeError, match="op=op, tensor=x"):
        debugging.check_numerics(bad, "op", "x")


def test_check_layer_numerics():
    class Log(paddle.nn.Layer):
        @debugging.check_layer_numerics
        def forward(self, x):
            return {"y": x.log()}

    assert Log()(paddle.ones([1]))["y"].item() == 0
    with pytest.raises(RuntimeError, match="op=Log, tensor=output 0"):
        Log()(paddle.zeros([1]))
    with pytest.raises(RuntimeError, match="tensor=input 0"):
        Log()(x=paddle.full([1], math.nan))
