"""Each trait that an op states holds on the calls that the op table makes of it.

Transforms trust these traits in place of rules of their own, so a false one gives wrong results.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pytest

import oarlock
from oarlock import _C
from op_table import all_rows, checks
from op_table.samples import assert_close, draw, dtype_of, place, to_array, to_tensor, uniform

OPS = _C.registered_ops()
CALLS_PER_OP = 12
# These ops only carry a rule. Each maps to what computes its result.
STAND_INS = {
    "split_copy": lambda inputs, attrs: oarlock.split(inputs[0], attrs[1:], attrs[0]),
    "sparse_lookup": lambda inputs, attrs: _C.apply_op("index", inputs, attrs),
}


class Call(NamedTuple):
    name: str
    inputs: list
    attrs: list
    wants_grad: bool

    def results(self, inputs=None, attrs=None):
        """The op's outputs and written inputs, as arrays, perhaps on other operands."""
        inputs, attrs = list(inputs or self.inputs), attrs or self.attrs
        written = [i for i in OPS[self.name]["writes"] if i < len(inputs)]
        with oarlock.no_grad():
            for i in written:
                inputs[i] = inputs[i].clone()
            if self.name in STAND_INS:
                outputs = STAND_INS[self.name](inputs, attrs)
            else:
                outputs = _C.apply_op(self.name, inputs, attrs)
        return [to_array(y) for y in outputs + [inputs[i] for i in written] if y is not None]

    def present(self, positions):
        return [i for i in positions if i < len(self.inputs) and self.inputs[i] is not None]

    def replaced(self, arrays):
        """The inputs, with other values at the positions in the dict `arrays`."""
        return [
            to_tensor(oarlock, arrays[i], dtype_of(x)) if i in arrays else x
            for i, x in enumerate(self.inputs)
        ]


def run_with_gradients(row, samples):
    """The row, and its first two gradients: fused, and with a graph."""
    for create_graph in (False, True):
        tensors = [place(oarlock, sample, grad=True) for sample in samples]
        outputs = checks.inexact_outputs(oarlock, row)(*tensors)
        for _ in range(1 + create_graph):
            if any(sample.grad for sample in samples):
                seeds = [place(oarlock, s, grad=True) for s in checks.incoming_gradients(outputs)]
                outputs = checks.vjp(oarlock, outputs, tensors, seeds, create_graph)
                tensors += seeds


@pytest.fixture(scope="module")
def all_calls():
    """The calls that the rows make in 64 bits, by op."""
    found = defaultdict(list)

    def record(function, *args, **kwargs):
        for name, inputs, attrs, wants_grad, _ in _C.op_calls(lambda: function(*args, **kwargs)):
            found[name].append(Call(name, inputs, attrs, wants_grad))

    for row in all_rows():
        for dtype in sorted(row.dtypes & {"float64", "complex128"} or row.dtypes & {"int64"}):
            if samples := draw(row, dtype):
                record(run_with_gradients, row, samples)
    # No row has a row-sparse gradient.
    table = oarlock.ones([3, 2], "float64", requires_grad=True)
    record(oarlock.nn.functional.embedding, oarlock.to_tensor([2, 0, 2]), table, sparse=True)
    # Transforms make the same call on a copy.
    found["with_slices"] = [call._replace(name="with_slices") for call in found["index_put"]]
    return found


@pytest.fixture(scope="module")
def calls(all_calls):
    """For each op, a few calls that differ in attributes or shapes, and have finite operands."""

    def pick(name):
        distinct = {}
        for call in all_calls[name]:
            operands = [x for x in call.inputs if x is not None]
            key = (*call.attrs, *((dtype_of(x), *x.shape) for x in operands))
            if key not in distinct and operands[0].size > 1 and is_precise(operands):
                distinct[key] = call
        assert distinct, f"no row of the op table calls {name}"
        return list(distinct.values())[:: -(-len(distinct) // CALLS_PER_OP)]

    return pick


def is_precise(operands):
    inexact = [x for x in operands if checks.is_inexact(x)]
    return all(
        dtype_of(x) in ("float64", "complex128") and not np.isnan(to_array(x)).any()
        for x in inexact
    )


def assert_same(got, want, call):
    for y, expected in zip(got, want, strict=True):
        assert_close(y, expected, "float64", f"{call.name} {call.attrs}")


def check_linear(call, positions):
    """f(2 u - 3 v) is 2 f(u) - 3 f(v). False if the call has an integer where it would vary."""
    positions = call.present(positions)
    if not all(checks.is_inexact(call.inputs[i]) for i in positions):
        return False
    rng = np.random.default_rng(0)
    operands = [(i, call.inputs[i]) for i in positions]
    # Sixteenths, so that a copy to a narrower dtype is exact.
    u, v = (
        {i: np.round(16 * uniform(rng, x.shape, dtype_of(x))) / 16 for i, x in operands}
        for _ in range(2)
    )
    mixed = {i: 2 * u[i] - 3 * v[i] for i in positions}
    at_u, at_v, got = (
        [y for y in call.results(call.replaced(arrays)) if y.dtype.kind in "fc"]
        for arrays in (u, v, mixed)
    )
    assert_same(got, [2 * a - 3 * b for a, b in zip(at_u, at_v, strict=True)], call)
    return bool(got)


def check_elementwise(call):
    """Any selection of the operands' elements gives the same selection of the result's."""
    (whole,) = call.results()
    picks = np.random.default_rng(0).integers(0, whole.size, whole.size + 3)
    picked = {
        i: np.broadcast_to(to_array(x), whole.shape).reshape(-1)[picks]
        for i, x in enumerate(call.inputs)
    }
    assert_same(call.results(call.replaced(picked)), [whole.reshape(-1)[picks]], call)


def check_axes(call, index_cells, mask_cells, batched):
    """With a leading axis and the cells moved up, the op gives a stack of its results."""
    attrs = [
        cell + 1 if i in index_cells else cell << 1 if i in mask_cells else cell
        for i, cell in enumerate(call.attrs)
    ]
    if len(index_cells) == 32:  # A permutation.
        attrs = [0, *attrs]
    first = {i: to_array(call.inputs[i]) for i in call.present(batched)}
    second = {i: x * 0.5 + 0.25 if x.dtype.kind in "fc" else x for i, x in first.items()}
    stacked = {i: np.stack([first[i], second[i]]) for i in first}
    parts = [call.results(call.replaced(arrays)) for arrays in (first, second)]
    want = [np.stack(pair) for pair in zip(*parts, strict=True)]
    got = call.results(call.replaced(stacked), attrs)
    assert got[0].shape == want[0].shape
    # Statistics, which only a rule reads, may be flat.
    assert_same([y.reshape(-1) for y in got], [y.reshape(-1) for y in want], call)


def ops_where(has_trait):
    return pytest.mark.parametrize("name", [name for name, op in OPS.items() if has_trait(op)])


@ops_where(lambda op: op["linear_in"])
def test_linear(calls, name):
    for positions in OPS[name]["linear_in"]:
        checked = [check_linear(call, positions) for call in calls(name)]
        assert any(checked)


@ops_where(lambda op: op["kind"] == "elementwise")
def test_elementwise(calls, name):
    for call in calls(name):
        check_elementwise(call)


@ops_where(lambda op: op["axis_cells"] or op["axis_mask_cells"])
def test_axes(calls, name):
    op = OPS[name]
    for call in calls(name):
        check_axes(call, op["axis_cells"], op["axis_mask_cells"], op["axes_of"])


@ops_where(lambda op: op["is_step_function"])
def test_step_function(calls, name):
    for call in calls(name):
        x = to_array(call.inputs[0]) + 0.013  # Off any step that the row aims at.
        if x.dtype.kind == "f" and checks.is_inexact(call.inputs[0]):
            here, near = (call.results(call.replaced({0: x + shift})) for shift in (0, 1e-6))
            assert_same(near, here, call)


def test_no_derivative_is_lost_in_an_op_without_a_rule(all_calls):
    helpers = {
        n for n, op in OPS.items() if op["gradient"] in ("first_order_only", "outside_graph")
    }
    assert not {name for name in helpers if any(call.wants_grad for call in all_calls[name])}
    assert all(all_calls[name] for name in helpers if OPS[name]["gradient"] == "first_order_only")


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("tanh", lambda call: check_linear(call, [0])),
        ("add", lambda call: check_linear(call, [0])),
        ("multiply", lambda call: check_linear(call, [0, 1])),
        ("cumsum", lambda call: check_axes(call, [], [], [0])),
        ("sum", lambda call: check_axes(call, [0], [], [0])),
        ("cumsum", lambda call: check_elementwise(call._replace(attrs=[0, 0]))),
    ],
)
def test_a_false_trait_is_noticed(calls, name, check):
    picked = calls(name)
    with pytest.raises(AssertionError):
        for call in picked:
            check(call)
