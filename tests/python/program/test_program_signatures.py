"""Every signature that a file may hold is still served, by today's function or by an upgrader."""

import ast
import json
import re
from typing import NamedTuple

import pytest

import oarlock as paddle
from oarlock import _C
from oarlock.static import InputSpec
from support import ROOT

# The types that read every value of another type in the same way.
WIDER = {
    "Tensor": {"Operand"},
    "int": {"float", "Scalar", "int[]", "Literal"},
    "float": {"Scalar", "float[]", "Literal"},
    "int[]": {"float[]", "Literal"},
    "float[]": {"Literal"},
    "bool": {"Literal"},
    "str": {"Literal"},
}


class Parameter(NamedTuple):
    type: str  # Empty for the functions that only programs have.
    default: str | None


class Signature(NamedTuple):
    name: str
    parameters: dict[str, Parameter]
    result: str


def parse(line):
    name, inside, result = re.fullmatch(r"([\w.@]+)\((.*)\)(?: -> (.+))?", line).groups("")
    parameters = {}
    for text in re.findall(r"(?:'[^']*'|\[[^]]*\]|[^,])+", inside):
        declaration, _, default = text.strip().partition("=")
        kind, _, key = declaration.rpartition(" ")
        value = ast.literal_eval(default) if default else None
        value = float(value) if kind == "float" and value is not None else value
        parameters[key] = Parameter(kind, repr(value) if default else None)
    return Signature(name, parameters, result)


def conflicts(stored, served):
    """The ways in which a call that was stored under one signature would fail or change."""
    if served is None:
        yield "the function is gone"
        return
    for key, old in stored.parameters.items():
        if (new := served.parameters.get(key)) is None:
            yield f"'{key}' is gone"
        elif new.type not in {"", old.type, *WIDER.get(old.type, ())}:
            yield f"'{key}' is now {new.type}"
        elif old.default not in (None, new.default):
            yield f"the default of '{key}' is now {new.default}"
    for key, new in served.parameters.items():
        if key not in stored.parameters and new.default is None:
            yield f"'{key}' is new and has no default"
    may_be_one = (stored.result, served.result) == ("Tensor", "Tensor|Tensor[]")
    if served.result not in ("", stored.result) and not may_be_one:
        yield f"the result is now {served.result}"


SERVED = {signature.name: signature for signature in map(parse, _C.program_signatures())}


@pytest.mark.parametrize(
    "path", ["tests/data/programs_v1_signatures.txt", "src/program/formats/oarlock/signatures.txt"]
)
def test_every_stored_signature_is_served(path):
    lines = [line for line in (ROOT / path).read_text().splitlines() if not line.startswith("#")]
    assert len(lines) >= 301
    problems = [
        f"{line}: {conflict}"
        for line, stored in zip(lines, map(parse, lines), strict=True)
        for conflict in conflicts(stored, SERVED.get(stored.name))
    ]
    assert not problems, "\n".join(["See src/program/formats/oarlock/upgraders.h.", *problems])


def test_no_function_or_parameter_of_version_1_is_gone():
    now = {name: signature.parameters for name, signature in SERVED.items()}
    text = (ROOT / "tests/data/program_v1_functions.txt").read_text()
    rows = [line.split() for line in text.splitlines()]
    assert len(rows) > 150
    assert [row for row in rows if row[0] not in now or not set(row[1:]) <= set(now[row[0]])] == []


@pytest.mark.parametrize(
    ("served", "expected"),
    [
        ("f(int[] axes=[0, 1], Operand x, float p=2.0, bool exact=False) -> Tensor", []),
        ("f(Tensor x, Literal axes=[0, 1], float p=2) -> Tensor|Tensor[]", []),
        (None, ["the function is gone"]),
        ("f(Tensor x, float p=2) -> Tensor", ["'axes' is gone"]),
        ("f(Tensor x, int[] axes=[0, 1], int p=2) -> Tensor", ["'p' is now int"]),
        ("f(Tensor x, int[] axes=[0], float p=2) -> Tensor", ["the default of 'axes' is now [0]"]),
        ("f(Tensor x, int[] axes=[0, 1], float p) -> Tensor", ["the default of 'p' is now None"]),
        (
            "f(Tensor x, int n, int[] axes=[0, 1], float p=2) -> Tensor[]",
            ["'n' is new and has no default", "the result is now Tensor[]"],
        ),
    ],
)
def test_which_changes_need_an_upgrader(served, expected):
    stored = parse("f(Tensor x, int[] axes=[0, 1], float p=2) -> Tensor")
    assert list(conflicts(stored, served and parse(served))) == expected


def test_a_function_that_has_an_upgrader_is_stored_under_its_next_revision(tmp_path):
    paddle.jit.save(lambda x: x.view([-1]).tanh(), tmp_path / "model", [InputSpec([2, 3])])
    program, *_ = _C.load_program(bytes(tmp_path / "model"))
    steps = json.loads(program.text)["eval"]["body"]["steps"]
    assert [step["call"] for step in steps] == ["view_shape@2", "tanh"]
    assert paddle.jit.load(tmp_path / "model")(paddle.zeros([2, 3])).shape == [6]
    with pytest.raises(ValueError, match="no function 'view_shape@3'; a newer one may have"):
        _C.SavedProgram(program.text.replace("@2", "@3"))
