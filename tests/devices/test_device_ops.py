"""The op table on the device, against the CPU."""

import pytest

import oarlock as paddle
from device_cases import DEVICE, IS_THOROUGH, allow_fallback, on_both
from op_table import COMPLEX, Caveat, all_rows, checks
from op_table.samples import LAYOUTS, draw, row_major

# With real operands, only these may run on the CPU.
HOST_OPS = {"complex", "cdist_grad"} | {
    row.function.split(".")[-1] for row in all_rows() if row.host_only
}
HOST_OPS |= {"edge_pairs", "propagate_sum", "propagate_extreme", "propagate_extreme_grad"}
HOST_OPS |= {"put_along_multiply", "put_along_max", "put_along_min"}
HOST_OPS |= {"checked_range", "lattice_loss", "max_unpool", "yolo_targets"}
HOST_OPS |= {"sample_points", "sample_points_grad", "spread_points"}
HOST_OPS |= {"roi_max", "roi_mean", "roi_spread"}
HOST_OPS |= {"cholesky_grad", "solve_matrix_grad", "pivots_to_permutation"}
HOST_OPS |= {"pseudoinverse", "checked_weights"}
IN_EVERY_DTYPE = {
    "add",
    "less_than",
    "sum",
    "max",
    "matmul",
    "gather",
    "argsort",
    "cumsum",
    "floor_divide",
}


def cases_of(row):
    usual = checks.usual_dtype(row)
    every = IS_THOROUGH or row.name in IN_EVERY_DTYPE
    cases = [(dtype, None, row_major) for dtype in (sorted(row.dtypes) if every else [usual])]
    cases += [(usual, shapes, row_major) for shapes in row.also]
    return cases + [(usual, None, layout) for layout in LAYOUTS]


@pytest.mark.parametrize("row", all_rows(), ids=lambda row: row.name)
def test_an_op_and_its_gradient_equal_the_cpus(row):
    allow_fallback()
    for dtype, shapes, layout in cases_of(row):
        samples = draw(row, dtype, shapes)

        def call(P, *tensors, dtype=dtype):
            return row(P, *tensors or [dtype])

        def both_passes(samples=samples, layout=layout):
            return checks.both_passes(paddle, call, samples, [layout] * len(samples), layout)

        before = paddle.device.fallback_counts()
        try:
            results = on_both(both_passes)
        except AssertionError as error:
            raise AssertionError(f"{dtype} {shapes} {layout.__name__}: {error}") from None
        fell_back = {op for op, n in paddle.device.fallback_counts().items() if n != before.get(op)}
        is_complex = dtype in COMPLEX or any(y.is_complex() for y in results)
        is_complex |= "fft_c2r" in fell_back  # It takes a real operand as a complex one.
        assert is_complex or fell_back <= HOST_OPS, f"{dtype} {shapes}"
        if samples and Caveat.RESULT_ON_HOST not in row.caveats:
            assert {str(y.place) for y in results} == {f"Place({DEVICE})"}
