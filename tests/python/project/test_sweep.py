"""The benchmark's sweep has a case for each row of the op table. Nothing here judges a time."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

import oarlock
from op_table import FLOAT, Row, all_rows, checks, data, index
from support import ROOT
from support.benchmarks import cases, default_cases, op_cases, sweep_worker

ROWS = all_rows()


def test_the_sweep_covers_the_op_table():
    assert {case.row for case in op_cases.all_cases()} == {row.name for row in ROWS} | {""}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_a_default_case_makes_the_call_of_its_row(row):
    case = default_cases.case_of(row)
    names = cases.names_for(oarlock, case)
    inputs = [names[name] for name in case.arrays] or [checks.usual_dtype(row)]
    results = checks.as_list(eval(case.ours, names))
    for got, want in zip(results, checks.as_list(row(oarlock, *inputs)), strict=True):
        np.testing.assert_array_equal(got.numpy(), want.numpy(), strict=True)
    assert "forward" in sweep_worker.time_case(oarlock, case, seconds=0)


def test_every_small_written_case_runs():
    for case in op_cases.all_cases():
        if not case.row and all(math.prod(x.shape) < 2000 for x in case.arrays.values()):
            eval(case.ours, cases.names_for(oarlock, case))


def large_shapes(*row, **options):
    row = Row(row[0], None, row[1:], FLOAT, **options)
    factors = default_cases.factors_of(row)
    return factors and [x.shape for x in default_cases.case_of(row, factors[-1]).arrays.values()]


def test_a_row_grows_until_its_largest_input_or_result_has_a_million_elements():
    assert large_shapes("add", data(4, 1), data(4, 25)) == [(400, 1), (400, 2500)]
    assert large_shapes("outer", data(2), data(2)) == [(1000,), (1000,)]
    assert large_shapes("F.embedding", index(5, high=2), data(2, 5)) == [(1000,), (400, 1000)]
    assert large_shapes("reshape", data(2, 3), kwargs={"shape": [6]}) == []


# Oarlock stands in for PyTorch, but lacks `asin`, and means something else by two more.
TORCH = """
import oarlock
def __getattr__(name): return getattr(oarlock, name.replace("asin", "none"))
def tensor(values, requires_grad): return oarlock.to_tensor(values, stop_gradient=not requires_grad)
def atan(x): return x * 9
def isclose(x, y): return x * 9
"""


def sweep(folder, pattern):
    (folder / "torch.py").write_text(TORCH)
    variables = {"OARLOCK_BENCH_TORCH": sys.executable, "OMP_NUM_THREADS": "1"}
    variables["PYTHONPATH"] = os.pathsep.join([str(folder), *sys.path])
    command = [sys.executable, ROOT / "bench/run.py", "--sweep", pattern]
    options = {"env": os.environ | variables, "capture_output": True, "text": True, "timeout": 120}
    done = subprocess.run(command, **options)
    return done.stdout + done.stderr


def test_a_default_case_has_a_ratio_only_if_pytorch_agrees(tmp_path):
    lines = sweep(tmp_path, r"^(acos|asin|atan) \[3,23\]").splitlines()
    ratios = {cells[4]: cells[2] for cells in map(str.split, lines) if "forward" in cells}
    assert float(ratios.pop("acos")) > 0 and ratios == {"asin": "-", "atan": "-"}


def test_a_written_case_must_agree_with_pytorch(tmp_path):
    assert "the results disagree" in sweep(tmp_path, r"P.isclose\(x, y\) \[7,9\]")
