"""Static functions give what eager ones do. With full_graph they skip Python, or say why not."""

import copy
import threading

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import explain, not_to_static, to_static
from support.graphs import Exp, in_threads
from support.static_cases import both_modes, compare_with_eager, data, like_eager

F = nn.functional
STEPS = range(8)


class Halving(paddle.optimizer.lr.LRScheduler):
    def get_lr(self):
        return self.base_lr / 2**self.last_epoch


def small_net():
    return nn.Sequential(
        nn.Linear(3, 8), nn.BatchNorm1D(8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 2)
    )


def batch(step):
    return data(step, 6, 3).astype("float32"), paddle.to_tensor([step % 2, 0, 1, 1, 0, 1])


@like_eager()
def test_a_whole_step_follows_its_rate_and_draws(wrap):
    net, rate = small_net(), Halving(0.1)
    clip = nn.ClipGradByGlobalNorm(0.5)
    momentum = paddle.optimizer.Momentum(rate, parameters=net.parameters(), grad_clip=clip)

    def step(x, labels):
        logits = net(x)
        loss = F.cross_entropy(logits, labels)
        loss.backward()
        momentum.step()
        momentum.clear_grad()
        return loss, logits.argmax(1)

    step = wrap(step)
    for i in range(16):
        if i == 10:
            clip.clip_norm = 0.1
        yield step(*batch(i)), net.parameters(), net[0].weight.grad, paddle.rand([2])
        yield net[0].weight.inplace_version
        rate.step()


@like_eager()
def test_loading_an_optimizers_state_is_noticed(wrap):
    w = data(0, grad=True)
    adam = paddle.optimizer.Adam(0.1, parameters=[w])
    step = wrap(lambda x: ((w * x).sin().sum().backward(), adam.step(), adam.clear_grad())[0])
    for i in range(12):
        if i == 6:
            adam.set_state_dict({key: value / 2 for key, value in adam.state_dict().items()})
        step(data(i))
        yield w


@like_eager()
def test_gradients_accumulate_across_calls_and_functions(wrap):
    w = data(0, grad=True)
    sgd = paddle.optimizer.SGD(0.1, parameters=[w])
    accumulate = wrap(lambda x: (w * x).tanh().sum().backward())
    update = wrap(lambda: (sgd.step(), sgd.clear_grad())[0])
    for i in range(24):
        x = data(i, grad=True)
        accumulate(x)
        held = w.grad if i % 12 == 11 else None
        yield x.grad, w.grad.clone()
        if i % 3 == 2:
            update()
        yield w, held
        del held


@like_eager()
def test_layers_may_change_between_calls(wrap):
    net = wrap(small_net())
    changes = [
        net.eval,
        net.train,
        net[3].eval,
        lambda: setattr(net[3], "p", 0.25) or net.train(),
        lambda: setattr(net[0].weight, "stop_gradient", True),
        lambda: net.add_sublayer("2", nn.Tanh()),
        lambda: net[4].weight.register_hook(lambda g: g * 2),
        lambda: net.append(nn.Sigmoid()),
    ]
    for change in changes:
        for i in range(4):
            y = net(batch(i)[0])
            y.square().sum().backward()
            yield y, [p.grad for p in net.parameters()], net[1]._mean
            net.clear_gradients()
        change()


@like_eager()
def test_other_arguments_count_by_type_and_bits(wrap):
    function = wrap(lambda x, by, *, more: (1 / (x * by) + more["add"][0], str(by)))
    for by in [1, 1.0, True, 0.0, -0.0, np.float32(2)] * 3:
        for i in range(2):
            yield function(paddle.to_tensor([i + 1]), by, more={"add": [data(i, 1)[0]]})


@like_eager()
def test_an_argument_that_is_also_captured_stays_apart(wrap):
    captured = data(0)
    function = wrap(lambda x: x - 2 * captured)
    for x in [captured] * 4 + [data(i) for i in (1, 2, 3, 4)] + [captured]:
        yield function(x)


@like_eager()
def test_arguments_may_alias_and_be_written(wrap):
    def function(a, b):
        a.add_(1)
        return a * b, a, b[1:]

    function = wrap(function)
    for i in range(16):
        x = data(i, 4)
        a, b = [(x[:3], data(0)), (x[:3], x[:3]), (x[:3], x[1:]), (x, x)][i // 4]
        product, same, view = function(a, b)
        view.scale_(3)
        yield product, x, b, same is a, x.inplace_version


@like_eager()
def test_slices_of_one_tensor_share_a_program(wrap):
    table, function = data(0, 16, 3), wrap(lambda x: x.exp().sum(1))
    for i in STEPS:
        yield function(table[2 * i : 2 * i + 2])
    assert not hasattr(function, "dygraph_function") or explain(function).compiles == 1


@like_eager()
def test_outputs_are_differentiated_apart_and_by_each_other(wrap):
    def function(x, y):
        hidden = (x * 2).tanh()
        return hidden, (hidden * hidden).sum(), y.exp()

    function = wrap(function)
    for i in STEPS:
        x, y = data(i, grad=True), data(i + 9, grad=True)
        hidden, loss, apart = function(x, y * 1)
        hidden.register_hook(lambda g: g * 3)
        (slope,) = paddle.grad(apart, y, create_graph=True)
        yield paddle.grad(loss, hidden), paddle.grad(slope, apart)
        loss.backward()
        yield x.grad, y.grad
        apart.backward()
        yield y.grad


@like_eager()
def test_returned_views_stay_tied_to_each_other(wrap):
    function = wrap(lambda x: [*(x * x).reshape([2, 2]).unbind(), x.sin().reshape([2, 2])])
    for i in STEPS:
        x = data(i, 4, grad=True)
        first, second, alone = function(x)
        first.scale_(2)
        alone[0] = second
        (first + second + alone).sum().backward()
        yield alone, x.grad


@like_eager()
def test_several_forwards_come_before_one_backward(wrap):
    w = data(0, 80, grad=True)
    cell = wrap(lambda h: (h * w).tanh() + h.sin())
    h = data(1, 80, grad=True)
    for _ in STEPS:
        h = cell(h)
    h.sum().backward(retain_graph=True)
    h.sum().backward()
    yield h, w.grad


@like_eager()
def test_a_function_may_differentiate_by_its_argument(wrap):
    w = data(0, grad=True)

    def residual(x, t):
        x.stop_gradient = False
        t = t.detach()
        t.stop_gradient = False
        by_x, by_t = paddle.grad((x * w + t).sin(), [x, t], create_graph=True)
        return (by_x * by_t).sum()

    residual = wrap(residual)
    for i in STEPS:
        x = data(i)
        residual(x, data(i + 9)).backward()
        yield x, x.grad, w.grad


@like_eager()
def test_a_sparse_table_is_trained(wrap):
    table = nn.Embedding(10, 3, sparse=True)
    forward = wrap(lambda ids: table(ids).square().sum())
    for i in STEPS:
        forward(paddle.to_tensor([i, 2, 2])).backward()
        yield table.weight.grad.rows(), table.weight.grad
        table.clear_gradients()


@like_eager()
def test_static_functions_nest(wrap):
    inner = to_static(lambda x: x.sin() * 2, full_graph=True)
    outer = wrap(lambda x: inner(inner(x)))
    for i in STEPS:
        yield outer(data(i))


@like_eager(reason="read a tensor's value")
def test_a_branch_on_a_value(wrap):
    function = wrap(lambda x: x * 2 if x.sum() > 0 else x[x < 0].exp())
    for i in range(24):
        x = data(i, grad=True)
        function(x).sum().backward()
        yield x.grad


@like_eager(reason="differs from the call before")
def test_a_number_that_changes_with_each_call(wrap):
    numbers = iter(STEPS)
    function = wrap(lambda x: x * next(numbers))
    for i in STEPS:
        yield function(data(i))


@like_eager(reason="keeps a tensor")
def test_a_tensor_that_is_kept_elsewhere(wrap):
    log = []
    function = wrap(lambda x: log.append(x.exp()))
    for i in STEPS:
        function(data(i))
    yield log


@like_eager(reason="keeps a part of its graph")
def test_a_hidden_value_that_is_kept_elsewhere(wrap):
    log = []
    function = wrap(lambda x: log.append(x.exp()) or (log[-1] * x).sum())
    for i in STEPS:
        x = data(i, grad=True)
        yield paddle.grad(function(x), [log[-1], x])


@like_eager(reason="PyLayer")
def test_a_py_layer(wrap):
    function = wrap(lambda x: Exp.apply(x * 2).sin())
    for i in STEPS:
        x = data(i, grad=True)
        yield paddle.grad(function(x), x)


@like_eager(reason="packed")
def test_recompute_inside(wrap):
    function = wrap(lambda x: paddle.autograd.recompute(F.dropout, x.sin()).exp())
    for i in STEPS:
        x = data(i, 32, grad=True)
        yield paddle.grad(function(x), x)


@like_eager(reason="scheduler")
def test_a_scheduler_that_is_stepped_inside(wrap):
    rate = Halving(1.0)
    function = wrap(lambda x: rate.step() or x + 1)
    for i in STEPS:
        yield function(data(i)), rate()


@like_eager(reason="did not build")
def test_backward_into_the_callers_graph(wrap):
    function = wrap(lambda y: y.sin().sum().backward())
    for i in STEPS:
        x = data(i, grad=True)
        function(x * x)
        yield x.grad


@like_eager(reason="history")
def test_a_recorded_write_to_an_argument(wrap):
    function = wrap(lambda y, x: y.multiply_(x).sum())
    for i in STEPS:
        x = data(i, grad=True)
        y = x.sin()
        yield paddle.grad(function(y, x) + y.sum(), x)


@like_eager()
def test_an_array_argument(wrap):
    array, function = np.zeros(3), wrap(lambda array: paddle.to_tensor(array) * 2)
    for i in STEPS:
        array[0] = i // 4
        yield function(array)


@like_eager(reason="another library")
def test_memory_that_numpy_shares(wrap):
    array = np.zeros(3)
    shared = paddle.from_dlpack(array)

    def function(x):
        before = shared + x
        array[0] += 1
        shared.add_(x)
        return before, array.tolist(), np.from_dlpack(x * 2).tolist()

    function = wrap(function)
    for i in STEPS:
        yield function(data(i))


@like_eager(reason="not_to_static")
def test_not_to_static(wrap):
    function = wrap(lambda x: not_to_static(paddle.sin)(x * 2) + 1)
    for i in STEPS:
        x = data(i, grad=True)
        yield paddle.grad(function(x), x)


def test_a_layer_marked_not_to_static_stays_a_layer():
    original = nn.Sequential(not_to_static(nn.Linear(1, 1)))
    net = to_static(copy.deepcopy(original))
    assert len(net.parameters()) == 2
    net[0].bias.set_value(paddle.full([1], 3.0))
    assert net(paddle.zeros([1])).item() == 3
    assert "not_to_static" in explain(net).breaks[0].reason


@both_modes
def test_class_and_static_methods_in_either_order(full_graph):
    static = to_static(full_graph=full_graph)

    class Base:
        factor = 2
        inner = classmethod(static(lambda cls, x: x * cls.factor))
        outer = static(classmethod(lambda cls, x: x * cls.factor))
        plain = static(staticmethod(lambda x: x + 1))
        eager = not_to_static(staticmethod(lambda x: x + 1))

    class Derived(Base):
        factor = 3

    x = paddle.ones([])
    for owner in [Base, Base(), Derived, Derived()] * 3:
        assert owner.inner(x).item() == owner.outer(x).item() == owner.factor
        assert owner.plain(x).item() == owner.eager(x).item() == 2
    assert explain(Base.outer).replays > 0


@both_modes
def test_a_loop_over_batches_does_not_keep_them_all(full_graph):
    batch = np.ones(2**20, "float32")
    total = to_static(
        lambda: sum(paddle.to_tensor(batch).mean() for _ in range(40)), full_graph=full_graph
    )
    paddle.device.reset_peak_memory()
    before = paddle.device.memory_stats()["peak_allocated_bytes"]
    assert total().item() == 40
    assert paddle.device.memory_stats()["peak_allocated_bytes"] - before < 20 * batch.nbytes


@like_eager(reason="another thread")
def test_another_thread_reads_and_writes(wrap):
    def in_thread(work):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()

    def function(x):
        seen, doubled = [], x * 2
        in_thread(lambda: x.add_(1))
        tripled = x * 3
        in_thread(lambda: seen.append(tripled.tolist()))
        return doubled, seen

    function = wrap(function)
    for i in STEPS:
        yield function(data(i))


@both_modes
@pytest.mark.parametrize(
    "fail",
    [
        lambda x, index: x + paddle.ones([2], "float64"),
        lambda x, index: paddle.gather(x, index + 0),
        lambda x, index: paddle.gather(x, index),
        lambda x, index: F.cross_entropy(x[None], index),
        lambda x, index: index // (index - 7),
        lambda x, index: {}[0],
    ],
)
def test_an_error_leaves_the_state_that_eager_does(fail, full_graph):
    def case(wrap):
        before, after = paddle.zeros([]), paddle.zeros([])

        def function(x, index):
            before.add_(1)
            fail(x, index)
            after.add_(1)

        function = wrap(function)
        for index in [7, 1, 1, 1, 1, 7, 1]:
            try:
                function(data(0), paddle.to_tensor([index]))
            except (ValueError, IndexError, KeyError) as error:
                yield type(error), str(error).partition(": ")[2]
            yield before, after

    compare_with_eager(case, full_graph)


def test_a_bad_index_is_raised_at_its_line_if_it_is_known():
    @to_static
    def function(x, index):
        try:
            return paddle.gather(x * 2, index)
        except IndexError:
            return x * 3

    assert function(paddle.ones([1]), paddle.to_tensor([5])).item() == 3


def test_a_tensor_whose_op_never_ran_cannot_be_read():
    kept = []

    @to_static
    def function(x, index):
        kept.append(x * 2)
        kept.append(paddle.gather(x, index + 5) + 1)

    with pytest.raises(IndexError, match="index 5"):
        function(paddle.ones([100]).reshape([1, 100]), paddle.to_tensor([0]))
    assert kept[0].sum().item() == 200
    for use in (paddle.Tensor.numpy, paddle.exp, paddle.Tensor.zero_, to_static(paddle.exp)):
        with pytest.raises(RuntimeError, match="has no values"):
            use(kept[1])


@both_modes
def test_freed_and_changed_values_are_refused_as_in_eager(full_graph):
    function = to_static(lambda x, w: (x * w).exp().sum(), full_graph=full_graph)
    step = to_static(lambda x: (y := x.exp(), y.backward())[0], full_graph=full_graph)
    for i in STEPS:
        x, w = data(i, grad=True), data(i)
        loss = function(x, w)
        w.add_(1)
        with pytest.raises(RuntimeError, match=r"multiply: .*changed in place"):
            loss.backward()
        loss = function(x, w)
        loss.backward()
        for freed in (loss, step(x)):
            with pytest.raises(RuntimeError, match="retain_graph"):
                freed.backward()
            with pytest.raises(RuntimeError, match="retain_graph"):
                paddle.grad(freed * x, x)


@both_modes
def test_threads_call_one_function(full_graph):
    w = paddle.ones([300, 300], requires_grad=True)
    function = to_static(lambda x: ((x @ w) * 2).sum(), full_graph=full_graph)

    def work():
        for i in range(10):
            loss = function(paddle.full([300, 300], i % 2))
            loss.backward()
            assert loss.item() == i % 2 * 2 * 300**3

    assert in_threads(work) == []
    assert set(w.grad.flatten().tolist()) == {4 * 5 * 600}
    assert explain(function).compiles <= 4 and explain(function).breaks == []
