"""The op table leaves no gradient unchecked."""

import pytest

import oarlock
from op_table import Caveat, all_rows, checks, variants
from op_table.samples import draw, place

ROWS = all_rows()


def differentiated_ops(function, samples):
    """The ops in the three graphs that `check_orders` runs backward."""
    names = set()
    for _ in checks.ORDERS:
        outputs = function(*(place(oarlock, sample, grad=True) for sample in samples))
        names.update(oarlock._C.recorded_ops(outputs))
        function = checks.derivative(oarlock, function, len(samples))
        samples = samples + checks.incoming_gradients(outputs)
    return names


@pytest.fixture(scope="module")
def reached():
    """The ops that the table differentiates in float64."""
    names = set()
    for row in ROWS:
        samples = draw(row, "float64")
        if "float64" in row.dtypes and any(sample.grad for sample in samples):
            names |= differentiated_ops(checks.inexact_outputs(oarlock, row), samples)
            for _, function, drawn in variants.in_place(oarlock, row):
                names |= differentiated_ops(function, drawn)
    return names


def test_every_gradient_rule_is_reached(reached):
    # Other files check the rest: tests/distributed the collectives, test_py_layer.py "own_rule",
    # and test_derivatives.py the sparse lookup, to third order. Only transforms make the last two.
    with_rules = {
        name
        for name, op in oarlock._C.registered_ops().items()
        if op["gradient"] == "rule" and op["kind"] != "collective"
    }
    others = {"own_rule", "sparse_lookup", "with_slices", "batched_custom_function"}
    assert with_rules - others == reached


def test_every_floating_input_is_differentiated_in_double_precision():
    unchecked = set()
    for row in ROWS:
        for single, double in (("float32", "float64"), ("complex64", "complex128")):
            if not row.inputs or not row.dtypes & {single, double}:
                continue
            assert double in row.dtypes, row.name
            samples = draw(row, double)
            has_output = checks.inexact_outputs(oarlock, row)(*(place(oarlock, s) for s in samples))
            if has_output and any(s.dtype == double and not s.grad for s in samples):
                unchecked.add(row.name)
    assert unchecked == {row.name for row in ROWS if Caveat.FIXED_INPUT in row.caveats}


def test_real_inputs_are_checked_beside_complex_ones():
    mixing = {row.function for row in ROWS if any(variants.real_beside_complex(oarlock, row))}
    assert mixing >= {"add", "subtract", "multiply", "divide", "pow", "where", "matmul"}


@pytest.mark.parametrize("order", checks.ORDERS)
def test_the_table_notices_a_fault_that_first_shows_at(order):
    def faulty(x):
        # The extra term is zero, and so are its derivatives below `order`.
        return [oarlock.sin(x) + 1e-3 * (x - x.detach()) ** order]

    samples = draw(next(row for row in ROWS if row.name == "sin"), "float64")
    with pytest.raises(AssertionError, match=f"order {order}"):
        checks.check_orders(oarlock, faulty, samples, "sin")
