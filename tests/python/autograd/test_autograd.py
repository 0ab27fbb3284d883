"""The backward engine: passes, accumulation, modes, and writes to tensors in a graph."""

import threading

import numpy as np
import pytest

import oarlock as paddle
from support.graphs import leaf


def test_gradients_add_up_over_passes_and_paths():
    x = leaf([1, 2])
    assert x.grad is None
    (x * x + x).backward()
    x.backward(paddle.to_tensor([10.0, 20.0]))
    assert x.grad.tolist() == [13, 25]
    assert x.grad.dtype == paddle.float64


def test_leaves_share_no_gradient_buffer_with_each_other_or_the_seed():
    x, y, seed = leaf([0, 0]), leaf([0, 0]), paddle.ones([2], "float64")
    for _ in range(2):
        (x + y).backward(seed)
    x.grad.zero_()
    assert (y.grad.tolist(), seed.tolist()) == ([2, 2], [1, 1])


def test_cleared_gradient_reads_as_zero_and_is_replaced():
    x = leaf([1])
    (x * 2).backward()
    held = x.grad
    x.clear_gradient()
    assert held.item() == x.grad.item() == 0
    x.grad.fill_(100)
    (x * 3).backward()
    assert x.grad.item() == 3
    x.clear_gradient(False)
    assert x.grad is None


def test_one_root_may_be_an_ancestor_of_another():
    x = leaf(3)
    y = x * x
    paddle.autograd.backward([y, y * 2, paddle.ones([2])])
    assert x.grad.item() == 18


def test_a_freed_graph_names_the_remedy():
    loss = leaf([1]).exp().sum()
    loss.backward(retain_graph=True)
    loss.backward(retain_graph=None)
    with pytest.raises(SystemError, match=r"sum: .*retain_graph=True") as caught:
        loss.backward()
    assert isinstance(caught.value, RuntimeError)


@pytest.mark.parametrize("later_graphs", [0, 1, 3])
def test_grad_never_leaves_out_a_freed_part(later_graphs):
    x = leaf(1)
    freed = x.exp()
    freed.backward()
    for _ in range(later_graphs):
        (x * 2).backward()
    for y in (freed * x, freed):
        with pytest.raises(SystemError, match=r"exp: .*input 1 may lie behind.*retain_graph=True"):
            paddle.grad(y, [leaf(1), x], allow_unused=True)


def test_grad_stops_at_a_freed_part_that_it_does_not_need():
    generator, critic = leaf(2), leaf(3)
    for _ in range(3):
        fake = generator * 5
        (fake * critic).backward()
        assert paddle.grad(fake * critic, critic)[0].item() == 10
    y = generator * fake
    assert paddle.grad(y, generator, no_grad_vars=fake)[0].item() == 10


def test_backward_frees_saved_values():
    x = leaf(np.ones(10_000))
    loss = x.exp().exp().sum()
    before = paddle.device.memory_stats()["allocated_bytes"]
    loss.backward()
    x.clear_gradient(False)
    assert before - paddle.device.memory_stats()["allocated_bytes"] >= 2 * 80_000


def test_grad_reaches_inner_tensors_and_leaves_no_trace():
    x, w = leaf(2), leaf(5)
    hidden = x * w
    y = hidden * hidden
    assert [g.item() for g in paddle.grad(y, [hidden, x, y])] == [20, 100, 1]
    assert x.grad is None
    y.backward()
    assert w.grad.item() == 40


def test_grad_refuses_unused_and_repeated_inputs():
    x, unused = leaf(2), leaf(3)
    with pytest.raises(ValueError, match="allow_unused"):
        paddle.grad(x * 2, [x, unused])
    assert paddle.grad(x * 2, [x, unused], allow_unused=True)[1] is None
    with pytest.raises(RuntimeError, match="duplicate"):
        paddle.grad(x * 2, [x, x])
    with pytest.raises(AssertionError, match="only_inputs"):
        paddle.grad(x * 2, x, only_inputs=False)


def test_no_grad_vars_cut_their_paths():
    x = leaf(2)
    cut = x * 10
    assert paddle.grad(cut + x, x, no_grad_vars=cut)[0].item() == 1


def test_backward_can_record_itself():
    x = leaf([1, 2])
    y = (x**3).sum()
    y.backward(create_graph=True)
    slope = x.grad
    assert paddle.grad(slope.sum(), x)[0].tolist() == [6, 12]
    y.backward(create_graph=True)
    assert paddle.grad(x.grad.sum(), x)[0].tolist() == [12, 24]
    y.backward()
    assert (x.grad.tolist(), slope.tolist()) == ([9, 36], [3, 12])


def test_fifth_derivative():
    x = leaf(0.5)
    y = paddle.sin(x * 2)
    for _ in range(5):
        (y,) = paddle.grad(y, x, create_graph=True)
    assert y.item() == pytest.approx(32 * np.cos(1))


def test_changing_a_saved_value_is_caught_through_any_alias():
    y = leaf([1, 2]).exp()
    y.detach()[1:].add_(1)
    with pytest.raises(RuntimeError, match=r"exp: .*version 0 .* version 1"):
        y.backward()


def test_a_value_that_no_needed_gradient_reads_may_change():
    x = leaf([1, 2])
    y = x * 1
    z = y * paddle.to_tensor([3.0, 4.0], "float64")
    y.add_(1)
    z.backward()
    assert x.grad.tolist() == [3, 4]


@pytest.mark.parametrize(
    "write", [lambda x: x.add_(1), lambda x: x[:1].exp_(), lambda x: x.__setitem__([0], 5.0)]
)
def test_a_leaf_is_written_only_under_no_grad(write):
    x = leaf([1, 2])
    with pytest.raises(ValueError, match="no_grad"):
        write(x)
    assert x.tolist() == [1, 2]
    with paddle.no_grad():
        write(x)
    assert x.tolist() != [1, 2] and x.is_leaf and not x.stop_gradient


def test_a_write_through_one_view_reaches_the_others():
    x, w = leaf([[1, 2], [3, 4]]), leaf(10)
    base = x * 1
    row, spread = base[0], paddle._C.broadcast_view(base[:, ::-1], [3, 2, 2])
    base.T[1].multiply_(w)
    (row.sum() + spread.sum()).backward()
    assert x.grad.tolist() == [[4, 40], [3, 30]]
    assert w.grad.item() == 2 + 3 * 6


def test_a_constant_buffer_and_its_older_views_start_tracking():
    x, buffer = leaf([1, 2]), paddle.zeros([2, 2], "float64")
    column = buffer[:, 1]
    buffer[0] = x * 3
    assert not column.stop_gradient
    column.sum().backward()
    assert x.grad.tolist() == [0, 3]


def test_a_slice_of_data_can_become_a_leaf():
    column = paddle.ones([3, 2])[:, :1]
    column.stop_gradient = False
    (column * column)[1:].sum().backward()
    assert column.grad.tolist() == [[0], [2], [2]]


def test_grad_mode_nests_decorates_and_stays_in_its_thread():
    @paddle.no_grad()
    def modes():
        yield paddle.is_grad_enabled()
        with paddle.enable_grad():
            inner = paddle.is_grad_enabled()
        yield inner

    assert [(mode, paddle.is_grad_enabled()) for mode in modes()] == [(False, True), (True, True)]
    seen = []
    with paddle.set_grad_enabled(False):
        worker = threading.Thread(target=lambda: seen.append(paddle.is_grad_enabled()))
        worker.start()
        worker.join()
        seen.append(paddle.no_grad(paddle.is_grad_enabled)())
    assert seen == [True, False] and paddle.is_grad_enabled()


def test_gradient_of_a_promoted_operand_has_its_dtype_and_shape():
    x = paddle.to_tensor([[1.0], [2.0]], "float16", stop_gradient=False)
    (x * paddle.to_tensor([1 + 5j, 2 - 1j])).real().sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (paddle.float16, [[3], [3]])


def test_gradients_at_singular_points():
    x = leaf([[0, 0], [3, 4]])
    (slope,) = paddle.grad(paddle.norm(x, axis=1), x)
    np.testing.assert_allclose(slope.numpy(), [[0, 0], [0.6, 0.8]], rtol=1e-15)
    assert paddle.grad(x**0, x)[0].tolist() == [[0, 0], [0, 0]]
    z = leaf([[2, 0, 5], [0, 0, 7]])
    assert paddle.grad(z.prod(1), z)[0].tolist() == [[0, 10, 0], [0, 0, 0]]
    assert paddle.grad(z.min(1), z)[0].tolist() == [[0, 1, 0], [0.5, 0.5, 0]]
