"""The registry is consistent, and is the only list of ops."""

import re

import pytest

from oarlock import _C
from support import ROOT

OPS = _C.registered_ops()
# A string compared with the name of an op, kernel or formula, or a part of such a name tested.
OP_NAME = r"(?:\bop(?:\.|->)name|\b(?:kernel|formula)(?:\.|->)op)\b\)?"
BY_NAME = re.compile(
    rf"{OP_NAME}\s*(?:[=!]=\s*\"|\.(?:starts|ends)_with)|\"\s*[=!]=\s*[\w.>-]*{OP_NAME}"
    rf"|strcmp\([\w.>-]*{OP_NAME}, \""
)
LISTED = re.compile(r'"\w+"(?:\s*,\s*"\w+")+|(?:\{"\w+", \w+\},?\s*){2,}')
COMPARED = re.compile(r'(?:\b[\w.]+ [=!]= "\w+"\s*(?:\|\||&&)\s*)+[\w.]+ [=!]= "\w+"')


def lists_of_ops(text):
    """Tests of an op's name, and runs of string literals that name several ops."""
    runs = [re.findall(r'"(\w+)"', run) for run in LISTED.findall(text) + COMPARED.findall(text)]
    return BY_NAME.findall(text) + [run for run in runs if len(set(run) & OPS.keys()) > 1]


def test_no_list_of_op_names_lives_outside_the_registry():
    """State a trait in the op's definition instead, or refer to one op by an OpHandle."""
    paths = [p for folder in ("src", "python/bindings") for p in (ROOT / folder).rglob("*.[ch]*")]
    # These name public functions and Paddle's ops, many of which are spelt like ops of ours.
    exempt = ("program/passes/", "program/frozen.cc", "program/formats/paddle/")
    paths = [p for p in paths if not any(part in p.as_posix() for part in exempt)]
    assert len(paths) > 300
    found = {p.name: lists for p in paths if (lists := lists_of_ops(p.read_text()))}
    assert found == {  # These are options, which happen to be spelt like ops.
        "arithmetic.cc": [["trunc", "divide"]],
        "grid.cc": [["grid_sample", "mode"]],
        "interpolate.cc": [["nearest", "area", "linear", "bilinear", "bicubic", "trilinear"]],
        "kernels.cc": [["sum", "max", "min", "product"]],
        "message_passing.cc": [["sum", "mean", "max", "min"]],
        "order_statistics.cc": [["min", "median"]],
        "pointwise_loss.cc": [["mean", "sum", "none"]],
        "put_along.cc": [["add", "sum"], ["mul", "multiply", "prod"]],
        "rnn.cc": [["tanh", "rnn"]],
        "signature.cc": [["p", "min", "max", "alpha", "epsilon"]],
    }


@pytest.mark.parametrize(
    "text",
    [
        'constexpr std::array kSteps = {"sign", "floor",\n "ceil"};',
        'return name == "copy" || name == "neg";',
        '{"matmul", "linear", "unknown", "exp"}',
        '{{"sum", 1}, {"mean", 2}}',
        'strcmp(op.name, "sum")',
        'if (call.op.name == "sum")',
        'std::string_view(instruction.op->name).ends_with("_update")',
    ],
)
def test_a_list_of_op_names_is_noticed(text):
    assert lists_of_ops(text)


def test_only_ops_that_run_a_kernel_have_one():
    assert len(OPS) > 200
    for name, op in OPS.items():
        assert op["cpu_kernel"] == op["needs_kernel"], name
        assert op["needs_kernel"] or not op["device_kernel"], name


def test_only_composites_take_their_gradient_from_their_parts():
    for name, op in OPS.items():
        assert (op["kind"] == "composite") == (op["gradient"] == "from_parts"), name


def test_an_amp_class_is_stated_only_where_autocast_reads_it():
    for name, op in OPS.items():
        is_cast = op["gradient"] in ("rule", "from_parts") and op["kind"] != "view"
        is_cast |= op["gradient"] == "not_differentiable" and op["amp"] == "float32"
        assert is_cast or (op["amp"], op["amp_aliases"]) == ("follows", []), name


def test_our_plugins_have_kernels_only_for_ops_that_exist():
    """A plug-in is asked for its kernels by name, so a misspelt one would never be used."""
    sources = "".join(p.read_text() for p in (ROOT / "plugins").rglob("*.c*") if p.is_file())
    names = set(re.findall(r'(?:\bop\)? [=!]= |strcmp\(op, )"(\w+)"', sources))
    assert {"gemm", "dense_conv"} <= names <= OPS.keys()
