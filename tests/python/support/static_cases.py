"""Comparing what a program observes with and without to_static."""

import re

import numpy as np
import pytest

import oarlock as paddle
from oarlock.jit import explain, to_static
from op_table.samples import rounded

both_modes = pytest.mark.parametrize("full_graph", [False, True], ids=["default", "full_graph"])


def data(seed, *shape, grad=False):
    values = np.random.default_rng(seed).standard_normal(shape or (3,))
    return paddle.to_tensor(values, stop_gradient=not grad)


def snapshot(value):
    if isinstance(value, paddle.Tensor):
        return value.numpy(), value.stop_gradient
    return [snapshot(item) for item in value] if isinstance(value, list | tuple) else value


def assert_same(got, want):
    if isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif isinstance(want, np.ndarray):
        tolerance = 1e-12 if want.dtype == np.float64 else 1e-5
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
    else:
        assert got == want


def compare_with_eager(case, full_graph):
    """`case(wrap)` yields observations. Returns the report of each function that it wrapped."""
    wrapped = []

    def wrap(function):
        wrapped.append(to_static(function, full_graph=full_graph))
        return wrapped[-1]

    streams = []
    for choice in (lambda function: function, wrap):
        paddle.seed(1)
        streams.append([snapshot(value) for value in case(choice)])
    assert streams[0]
    assert_same(streams[1], streams[0])
    return [explain(function) for function in wrapped]


def like_eager(reason=None):
    """Makes a case a test of both modes. With full_graph it must skip, or else give `reason`."""

    def decorate(case):
        @both_modes
        def test(full_graph):
            for report in compare_with_eager(case, full_graph):
                assert report.replays > 0
                assert (report.skips > 0) == (full_graph and reason is None), report
                if full_graph and reason is not None:
                    assert reason in report.breaks[0].reason

        return test

    return decorate


def varied(samples, call):
    """Other values for each call. Integers stay, since they may be indices."""
    scale = 1 - call / 64
    return [s._replace(array=rounded(s.array * scale, s.dtype)) if s.grad else s for s in samples]


def assert_identical(got, want):
    if isinstance(want, tuple):
        for pair in zip(got, want, strict=True):
            assert_identical(*pair)
        return
    assert got.dtype == want.dtype
    got, want = (x.astype("float64").numpy() for x in (got, want))
    np.testing.assert_array_equal(got, want, strict=True)


def compiled(function, *arguments):
    """The report of a function that gave eager's bits, also when its Python was skipped."""
    static = to_static(function, full_graph=True)
    want = function(*arguments)
    for _ in range(4):
        assert_identical(static(*arguments), want)
    report = explain(static)
    assert report.skips > 0
    # Memory that nothing wrote may hold the right values by chance.
    written = set(re.findall(r"\b(t\d+):", str(report)))
    assert set(re.findall(r"\b(t\d+)\[", str(report))) <= written
    return report
