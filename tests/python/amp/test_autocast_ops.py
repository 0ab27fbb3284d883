"""The op table under autocast. It finds a composite that should count as one op, but does not."""

import itertools

import numpy as np
import pytest

import oarlock as paddle
from oarlock.amp import auto_cast
from op_table import all_rows, checks
from op_table.samples import Sample, assert_close, draw, dtype_of, place, rounded, to_array

HALF = "float16"
ROWS = [row for row in all_rows() if {HALF, "float32"} <= row.dtypes and "empty" not in row.name]
SETTINGS = {
    "OD": {"level": "OD"},
    "O1": {"level": "O1"},
    "O2": {"level": "O2"},
    "pure": {"level": "O2", "use_promote": False},
}
each_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)


@pytest.fixture(autouse=True)
def on_the_cpu(set_flags):
    set_flags(amp_on_cpu=True)


def run(row, samples, dtype=HALF, grad=False):
    tensors = [place(paddle, sample, grad=grad) for sample in samples]
    paddle.seed(0)
    return tensors, checks.as_list(row(paddle, *tensors or [dtype]))


def widened(samples, which=None):
    return [
        Sample(s.array, "float32", s.grad) if s.dtype == HALF and which in (None, i) else s
        for i, s in enumerate(samples)
    ]


def have_equal_values(results, expected):
    return all(
        np.array_equal(to_array(y), rounded(to_array(want), dtype_of(y)), equal_nan=True)
        for y, want in zip(results, expected, strict=True)
    )


@each_row
def test_nothing_is_rounded_to_16_bits_twice(row):
    """The values are those of the function in 16 bits, or those of it in float32."""
    samples = draw(row, HALF)
    narrow, wide = run(row, samples)[1], run(row, widened(samples), "float32")[1]
    with auto_cast(**SETTINGS["pure"]):
        results = run(row, samples)[1]
    assert have_equal_values(results, narrow) or have_equal_values(results, wide)


@pytest.mark.parametrize("setting", SETTINGS)
@each_row
def test_any_mix_of_dtypes_works(row, setting):
    samples = draw(row, HALF)
    if not samples:
        return
    in_place = row.function.endswith("_") and not row.function.endswith("__")
    expected = run(row, widened(samples))[1]
    mixes = [] if in_place else range(len(samples))
    for drawn in itertools.chain([samples, widened(samples)], (widened(samples, i) for i in mixes)):
        with auto_cast(**SETTINGS[setting]):
            tensors, results = run(row, drawn, grad=not in_place)
        for y, want in zip(results, expected, strict=True):
            assert_close(to_array(y), rounded(to_array(want), dtype_of(y)), "bfloat16", row.name)
        if tracked := [y.sum() for y in results if not y.stop_gradient]:
            paddle.autograd.backward(tracked)
        assert all(x.grad is None or x.grad.dtype == x.dtype for x in tensors)


@each_row
def test_float64_is_left_alone(row):
    samples = draw(row, "float64")
    if "float64" in row.dtypes:
        expected = run(row, samples, "float64")[1]
        with auto_cast(**SETTINGS["pure"]):
            results = run(row, samples, "float64")[1]
        assert [y.dtype for y in results] == [y.dtype for y in expected]
        assert have_equal_values(results, expected)


def widens_under_autocast(function):
    """Whether `function` itself casts 16 bits to float32 while its ops are subject to autocast."""
    with auto_cast(**SETTINGS["O2"]):
        calls = paddle._C.op_calls(function)
    return any(
        name == "copy"
        and is_autocast
        and dtype_of(inputs[0]) == HALF
        and paddle._C.apply_op(name, inputs, attrs)[0].dtype == paddle.float32
        for name, inputs, attrs, _, is_autocast in calls
    )


def test_a_composite_that_widens_its_operands_runs_as_one_op():
    """Autocast would narrow its steps again. The cure is as_one_op(), in ops/autocast/one_op.h."""
    widening = {
        row.name for row in ROWS if widens_under_autocast(lambda row=row: run(row, draw(row, HALF)))
    }
    assert widening == {"cast/float32"}  # Widening is all that it does.
