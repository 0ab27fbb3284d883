"""Runs every check of op_table/checks.py on every row."""

import pytest

import oarlock
from op_table import all_rows, checks, transforms, variants

ROWS = all_rows()
DIFFERENTIABLE = [row for row in ROWS if any(spec.grad for spec in row.inputs)]


def for_each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row.name)


def test_row_names_are_unique():
    names = [row.name for row in ROWS]
    assert {name for name in names if names.count(name) > 1} == set()


@for_each(ROWS)
def test_values(row):
    checks.check_values(oarlock, row)


@for_each(DIFFERENTIABLE)
def test_gradients(row):
    checks.check_gradients(oarlock, row)


@for_each(DIFFERENTIABLE)
def test_gradient_variants(row):
    variants.check_variants(oarlock, row)
    variants.check_mixed_precision(oarlock, row)


@for_each([row for row in ROWS if row.inputs])
def test_strides(row):
    checks.check_strides(oarlock, row)


@for_each([row for row in ROWS if hasattr(oarlock.Tensor, row.function + "_")])
def test_in_place(row):
    checks.check_in_place(oarlock, row)


@for_each(DIFFERENTIABLE)
def test_tangents(row):
    transforms.check_tangents(oarlock, row)


@for_each(DIFFERENTIABLE)
def test_laplacian(row):
    transforms.check_laplacian(oarlock, row)


@for_each([row for row in ROWS if row.inputs])
def test_batching(row):
    transforms.check_batching(oarlock, row)
