"""Runs every check of op_table/checks.py on every row."""

import pytest

import oarlock
from op_table import all_rows, checks, variants

ROWS = all_rows()
DIFFERENTIABLE = [row for row in ROWS if any(spec.grad for spec in row.inputs)]
# Public functions that do not map tensors to predictable tensors. Other files test them.
WITHOUT_ROWS = {
    *("is_autocast_enabled", "get_autocast_dtype"),
    *("to_tensor", "from_dlpack", "to_dlpack", "is_tensor", "create_parameter"),
    *("grad", "no_grad", "enable_grad", "is_grad_enabled"),
    *("install_as_paddle", "in_dynamic_mode", "enable_static", "disable_static"),
    *(f"is_compiled_with_{name}" for name in ("cuda", "rocm", "xpu", "custom_device")),
    *("disable_signal_handler", "summary"),
    *("save", "load", "save_safetensors", "load_safetensors"),
    *("get_device", "set_device", "get_default_dtype", "set_default_dtype"),
    *("get_flags", "set_flags", "get_num_threads", "set_num_threads"),
    *("seed", "rand", "randn", "randint", "randperm", "uniform", "normal"),
    *("bernoulli", "multinomial", "is_floating_point", "is_complex", "is_integer"),
    *("reshape_", "squeeze_", "unsqueeze_", "flatten_", "t_", "tolist"),
}


def for_each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row.name)


def test_row_names_are_unique():
    names = [row.name for row in ROWS]
    assert {name for name in names if names.count(name) > 1} == set()


def test_every_public_function_has_a_row():
    covered = {row.function.rpartition(".")[2] for row in ROWS} | WITHOUT_ROWS
    public = {
        name
        for module in (oarlock, oarlock.nn.functional)
        for name, value in vars(module).items()
        if callable(value) and not isinstance(value, type) and not name.startswith("_")
    }
    assert public - covered == set()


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
