"""The op table and the random programs, as static functions in both modes."""

import pytest

import oarlock as paddle
from oarlock.jit import explain, to_static
from op_table import all_rows, checks
from op_table.samples import LAYOUTS, draw, place, row_major
from support.random_programs import SEEDS, Program, assert_close
from support.static_cases import both_modes, varied

CALLS = 4
# With these, the Python must run each time.
EXCUSES = {"it read a tensor's value", "it seeded the generator"}
# And with these on some strided arguments: one gets new memory, and the other is not aligned.
STRIDED_EXCUSES = {
    "Tensor.contiguous": {"it keeps a tensor that it does not return"},
    "as_real": {"it viewed a slice of an input as another dtype"},
    "view_as_real": {"it viewed a slice of an input as another dtype"},
}


def assert_replayed(function, full_graph, calls, excuses=()):
    report = explain(function)
    if not report.breaks:
        assert report.replays == calls - min(report.compiles, 1) and report.compiles <= 1
        assert report.skips > 0 or not full_graph
    assert {entry.reason for entry in report.breaks} <= {*EXCUSES, *excuses}, report


@both_modes
@pytest.mark.parametrize("row", all_rows(), ids=lambda row: row.name)
def test_an_op_equals_eager(row, full_graph):
    usual = checks.usual_dtype(row)
    cases = [(dtype, None, row_major) for dtype in sorted(row.dtypes)]
    cases += [(usual, shapes, row_major) for shapes in row.also]
    cases += [(usual, None, layout) for layout in LAYOUTS]
    for dtype, shapes, layout in cases:

        def eager(P, *tensors, dtype=dtype):
            return row(P, *tensors or [dtype])

        static = to_static(eager, full_graph=full_graph)
        drawn = draw(row, dtype, shapes)
        kept = []  # So that each call gets other memory.
        for call in range(CALLS):
            samples = varied(drawn, call)
            arguments = samples, [layout] * len(samples)
            kept.append(checks.both_passes(paddle, static, *arguments))
            expected = checks.both_passes(paddle, eager, *arguments)
            checks.assert_all_close(kept[-1], expected, f"{dtype} {shapes} call {call}")
            assert [y.stop_gradient for y in kept[-1]] == [y.stop_gradient for y in expected]
        excuses = () if layout is row_major else STRIDED_EXCUSES.get(row.name, ())
        assert_replayed(static, full_graph, CALLS, excuses)


@both_modes
@pytest.mark.parametrize("inside", [False, True], ids=["outside", "inside"])
@pytest.mark.parametrize(
    "row",
    [row for row in all_rows() if "float64" in row.dtypes and any(s.grad for s in row.inputs)],
    ids=lambda row: row.name,
)
def test_third_derivatives_equal_eager(row, inside, full_graph):
    def third(function, *tensors):
        values = function(*tensors)
        for _ in range(3):
            values = checks.vjp(paddle, values, tensors, [y.tanh() for y in values], True)
        return [y.detach() for y in values]

    eager = checks.inexact_outputs(paddle, row)
    static = to_static((lambda *xs: third(eager, *xs)) if inside else eager, full_graph=full_graph)
    kept = []
    for call in range(CALLS):
        kept.append([place(paddle, s, grad=True) for s in varied(draw(row, "float64"), call)])
        got = static(*kept[-1]) if inside else third(static, *kept[-1])
        checks.assert_all_close(got, third(eager, *kept[-1]), f"call {call}")
    assert_replayed(static, full_graph, CALLS)


def observe(program, run, call):
    """The results, and the gradients of each alone and of the square of their sum."""
    leaves = [paddle.to_tensor(a * (1 - call / 64), stop_gradient=False) for a in program.inputs]
    results = list(run(*leaves))
    losses = [paddle.real(y * y).sum() for y in results]
    seen = list(results)
    for loss in losses:
        seen += paddle.grad(loss, leaves, allow_unused=True)
    first = paddle.grad(sum(losses), leaves, allow_unused=True, create_graph=True)
    sum(paddle.real(g * g).sum() for g in [*first, *results] if g is not None).backward()
    return leaves, [None if y is None else y.numpy() for y in seen + [x.grad for x in leaves]]


@both_modes
def test_random_programs_equal_eager(full_graph):
    skipped = 0
    for seed in SEEDS:
        program = Program(seed)

        def eager(*tensors, program=program):
            return program.run(list(tensors))

        static, kept = to_static(eager, full_graph=full_graph), []
        for call in range(CALLS):
            kept.append(observe(program, static, call))
            for got, want in zip(kept[-1][1], observe(program, eager, call)[1], strict=True):
                assert (got is None) == (want is None), f"seed {seed}\n{program}"
                if got is not None:
                    assert_close(got, want, 1e-12)
        report = explain(static)
        assert report.replays >= CALLS - 1, f"seed {seed}\n{report}"
        skipped += report.skips > 0
    # The others have hooks or PyLayers.
    assert skipped > len(SEEDS) / 4 or not full_graph
