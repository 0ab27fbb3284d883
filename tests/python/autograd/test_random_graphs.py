"""Random programs agree with NumPy, and their gradients with finite differences.

For a longer search, give the seeds: OARLOCK_GRAPH_SEEDS=1000:50000 pytest test_random_graphs.py
"""

import numpy as np
import pytest

import oarlock as paddle
from support.random_programs import SEEDS, Program, assert_close

STEP = 1e-6


def inner(values, weights):
    """The real inner product, of arrays or of tensors with arrays."""
    if isinstance(values[0], np.ndarray):
        return sum(np.vdot(w, v).real for v, w in zip(values, weights, strict=True))
    pairs = zip(values, weights, strict=True)
    return sum(paddle.real(v * paddle.to_tensor(np.array(w.conj()))).sum() for v, w in pairs)


def differences(function, arrays, position):
    """The gradient of a real function of arrays with respect to one of them."""
    gradient = np.zeros_like(arrays[position])
    for at in np.ndindex(gradient.shape):
        for unit in (1, 1j) if np.iscomplexobj(gradient) else (1,):
            for sign in (1, -1):
                moved = [array.copy() for array in arrays]
                moved[position][at] += sign * unit * STEP
                gradient[at] += sign * unit * function(moved) / (2 * STEP)
    return gradient


def plainly(program, tensors):
    return program.run(tensors)


def recomputed(program, tensors):
    return paddle.autograd.recompute(lambda *inputs: program.run(inputs), *tensors)


def saving_copies(program, tensors):
    with paddle.autograd.saved_tensors_hooks(paddle.clone, lambda copy: copy):
        return program.run(tensors)


def check_program(program, run):
    arrays = program.inputs
    expected = program.run(arrays)
    weights = [program.draw(y.shape, np.iscomplexobj(y)) for y in expected]
    # An input that needs no gradient changes what the ops save.
    wanted = [i for i in range(len(arrays)) if i == 0 or program.chance(0.8)]

    def loss_at(point):
        tensors = [paddle.to_tensor(a, stop_gradient=i not in wanted) for i, a in enumerate(point)]
        results = run(program, tensors)
        return inner([y * y for y in results], weights), [tensors[i] for i in wanted], results

    def gradients(loss, leaves, **options):
        found = paddle.grad(loss, leaves, allow_unused=True, **options)
        return [
            paddle.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)
        ]

    def numpy_loss(point):
        return inner([np.array(y * y) for y in program.run(point)], weights)

    loss, leaves, results = loss_at(arrays)
    for got, want in zip(results, expected, strict=True):
        assert_close(got.numpy(), want, 1e-12)

    first = gradients(loss, leaves, create_graph=True)
    directions = [
        program.draw(x.shape, np.iscomplexobj(x)) * (i in wanted) for i, x in enumerate(arrays)
    ]
    second = gradients(inner(first, [directions[i] for i in wanted]), leaves)
    loss.backward()
    for position, leaf, recorded in zip(wanted, leaves, first, strict=True):
        assert_close(recorded.numpy(), differences(numpy_loss, arrays, position), 1e-6)
        accumulated = paddle.zeros_like(leaf) if leaf.grad is None else leaf.grad
        assert_close(accumulated.numpy(), recorded.numpy(), 1e-12)

    above, below = (
        gradients(
            *loss_at([np.array(x + step * d) for x, d in zip(arrays, directions, strict=True)])[:2]
        )
        for step in (STEP, -STEP)
    )
    for got, high, low in zip(second, above, below, strict=True):
        assert_close(got.numpy(), (high - low).numpy() / (2 * STEP), 1e-6)


def check_seed(seed, run, reckless=False, may_refuse=False):
    """Returns whether a gradient was refused because of a write."""
    program = Program(seed, reckless)
    try:
        check_program(program, run)
    except Exception as error:
        if may_refuse and isinstance(error, RuntimeError) and "changed in place" in str(error):
            return True
        pytest.fail(f"seed {seed}: {error!r}\n{program}")
    return False


@pytest.mark.parametrize("run", [plainly, recomputed])
def test_gradients_agree_with_finite_differences(run):
    for seed in SEEDS:
        check_seed(seed, run)


def test_a_write_to_a_saved_value_is_refused_or_harmless():
    refused = sum(check_seed(seed, plainly, reckless=True, may_refuse=True) for seed in SEEDS)
    assert 0 < refused < len(SEEDS) / 2


def test_any_write_is_harmless_if_copies_are_saved():
    for seed in SEEDS:
        check_seed(seed, saving_copies, reckless=True)


def test_the_programs_write_through_views_and_read_them_afterwards():
    reached = []
    for seed in range(100):
        program = Program(seed)
        leaves = [paddle.to_tensor(x, stop_gradient=False) for x in program.inputs]
        reached += set(paddle._C.recorded_ops(program.run(leaves)))
    for op in ("write_view", "read_view", "overwrite", "index_put"):
        assert reached.count(op) >= 10, op
