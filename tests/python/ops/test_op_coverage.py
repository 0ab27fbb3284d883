"""The op table leaves no gradient unchecked."""

import re

import pytest

import oarlock
from op_table import Caveat, all_rows, checks, variants
from op_table.samples import draw, place
from support import ROOT

ROWS = all_rows()
OPS = ROOT / "src" / "ops"


def top_level_of(text):
    """What lies inside the bracket that `text` starts with, without nested brackets."""
    kept, depth = "", 0
    for character in text:
        depth += character in "({["
        kept += character if depth == 1 else ""
        depth -= character in ")}]"
        if depth == 0:
            return kept
    raise ValueError("unbalanced brackets")


def ops_with_rules():
    """The name of each op that has a gradient rule. Ops are constants that no list holds."""
    ops = []
    for path in OPS.rglob("*.cc"):
        source = re.sub(r"//.*", "", path.read_text())
        constants = dict(re.findall(r'const char\* (k\w+) = "(\w+)"', source))
        for found in re.finditer(r"const OpDef k\w+\s*(=\s*\w+)?(?=[{(])", source):
            fields = top_level_of(source[found.end() :])
            name = re.match(r'.\s*(?:\.name = )?"?(\w+)', fields)[1]
            has_fifth_field = ".name" not in fields and fields.count(",") > 3
            is_from_template = found[1] and "update_op" not in found[1]  # That one adds no rule.
            if is_from_template or ".vjp" in fields or has_fifth_field:
                ops.append(constants.get(name, name))
    return ops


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
    # The sparse lookup is a second "index". test_derivatives.py takes it to third order.
    assert sorted(ops_with_rules()) == sorted([*reached, "index"])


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
