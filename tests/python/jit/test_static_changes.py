"""What changes between the calls of a static function, or fails in one, leaves nothing stale."""

import dataclasses
import types
import weakref

import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import to_static
from support.static_cases import both_modes, compare_with_eager, data, like_eager
from test_static_behaviour import STEPS, Halving


@like_eager()
def test_a_tensor_that_replaced_an_equal_one_is_no_constant(wrap):
    layer = nn.Layer()
    layer.mask = data(0)
    function = wrap(lambda x: x * layer.mask.exp())
    for i in range(12):
        if i == 4:
            layer.mask = data(0)
        if i == 8:
            layer.mask.zero_()
        yield function(data(i))


@like_eager()
def test_freezing_is_noticed_where_no_op_reads_the_parameter(wrap):
    first, second = data(0, grad=True), data(1)
    sgd = paddle.optimizer.SGD(0.1, parameters=[first, second])
    update = wrap(lambda: (sgd.step(), sgd.clear_grad())[0])
    for i in range(12):
        second.stop_gradient = i < 6
        (first * second).sum().backward()
        update()
        yield first, second


@like_eager()
def test_a_first_gradient_is_noticed(wrap):
    captured = data(0)
    function = wrap(lambda x: x * 2 if captured.grad is None else x * captured.grad)
    for i in STEPS:
        if i == 5:
            captured.grad = data(9)
        yield function(data(i))


@like_eager(reason="argument's graph")
def test_an_argument_may_come_to_depend_on_what_is_differentiated(wrap):
    w = data(0, grad=True)
    function = wrap(lambda h: paddle.grad((h * w).sum(), w)[0])
    for i in STEPS:
        yield function((w if i == 5 else data(i, grad=True)) * 2)


@like_eager()
def test_a_computed_argument_may_be_differentiated_by(wrap):
    def function(h):
        own = h.detach()
        own.stop_gradient = False
        return paddle.grad((h * own).sin().sum(), [h, own])

    function = wrap(function)
    for i in STEPS:
        yield function(data(i, grad=True) * 2)


@like_eager()
def test_an_arguments_gradient_may_be_stopped_after_its_use(wrap):
    def function(x, h):
        x.stop_gradient = False
        y = (x * h).sin().sum()
        x.stop_gradient = h.stop_gradient = True
        return y

    function = wrap(function)
    for i in STEPS:
        x, w = data(i), data(i + 9, grad=True)
        function(x, w * 2).backward()
        yield x, x.grad, w.grad


@like_eager()
def test_a_new_hook_on_a_leaf_that_an_argument_aliases(wrap):
    w = data(0, grad=True)
    function = wrap(lambda x: (x * w).sum().backward())
    for i in STEPS:
        if i == 6:
            w.register_hook(lambda g: g * 2)
        function(w.detach())
        yield w.grad


@like_eager(reason="did not compute")
def test_returning_the_tensor_that_an_argument_views(wrap):
    table = data(0, 2, 3)
    function = wrap(lambda row: (row * 2, table))
    for _ in STEPS:
        yield function(table[0])[1] is table


@dataclasses.dataclass
class Batch:
    x: paddle.Tensor
    factor: float = 2


@like_eager()
def test_a_record_counts_by_its_contents(wrap):
    function, kept = wrap(lambda batch: batch.x * batch.factor), Batch(data(0))
    for i in range(12):
        if i == 4:
            kept.x = data(i)
        if i == 6:
            kept.factor = 3
        yield function(kept)


@like_eager()
def test_new_records_share_a_trace(wrap):
    function = wrap(lambda batch, more: batch.x * more.x)
    for i in STEPS:
        yield function(Batch(data(i)), types.SimpleNamespace(x=data(i + 9)))


@like_eager(reason="keep differing")
def test_an_argument_that_is_new_on_each_call(wrap):
    function = wrap(lambda x, step: x * step)
    for i in range(40):
        yield function(data(i), i)


@like_eager(reason="holds itself")
def test_an_argument_that_holds_itself(wrap):
    function, batch = wrap(lambda batch: batch.x * 2), Batch(data(0))
    batch.factor = batch
    for _ in STEPS:
        yield function(batch)


@like_eager(reason="changed a container")
def test_changing_a_container_among_the_arguments(wrap):
    function = wrap(lambda batch: batch.pop("x") * 2)
    for i in STEPS:
        batch = {"x": data(i)}
        yield function(batch), len(batch)


@like_eager()
def test_each_call_returns_containers_of_its_own(wrap):
    function = wrap(lambda x: (x * 2, x.shape))
    for i in STEPS:
        _, shape = function(data(i))
        shape.append(i)
        yield shape


@both_modes
@pytest.mark.parametrize(
    "mark",
    [
        lambda y: setattr(y, "name", "marked") or y,
        lambda y: setattr(y, "tag", 1) or y,
        lambda y: nn.Parameter(y, requires_grad=False),
    ],
)
def test_a_result_keeps_its_class_and_attributes(mark, full_graph):
    def case(wrap):
        function = wrap(lambda x: mark(x * 2))
        for i in STEPS:
            y = function(data(i))
            yield type(y), y.name == "marked", hasattr(y, "tag")

    compare_with_eager(case, full_graph)


@like_eager(reason="read a learning rate")
def test_reading_a_schedulers_rate(wrap):
    rate = Halving(1.0)
    function = wrap(lambda x: x * rate())
    for i in STEPS:
        if i == 5:
            rate.step()
        yield function(data(i))


@both_modes
@pytest.mark.parametrize(
    "change",
    [
        lambda w, group: w.optimize_attr.update(learning_rate=0.5),
        lambda w, group: setattr(w, "regularizer", paddle.regularizer.L2Decay(0.5)),
        lambda w, group: setattr(w, "need_clip", False),
        lambda w, group: setattr(group["grad_clip"], "clip_norm", 0.3),
        lambda w, group: group.update(grad_clip=None),
        lambda w, group: group.update(use_nesterov=True),
        lambda w, group: group.update(momentum=0.5),
        lambda w, group: group["params"].reverse() or group["params"].pop(),
    ],
)
def test_an_optimizers_settings_may_change(change, full_graph):
    def case(wrap):
        w, v = nn.Parameter(data(0)), nn.Parameter(data(1))
        groups = [{"params": [w, v], "grad_clip": nn.ClipGradByNorm(0.1)}]
        momentum = paddle.optimizer.Momentum(0.1, parameters=groups)

        def step(x):
            (w * v * x).sum().backward()
            momentum.step()
            momentum.clear_grad()

        step = wrap(step)
        for i in range(12):
            if i == 6:
                change(w, momentum._param_groups[0])
            step(data(i))
            yield w, v

    (report,) = compare_with_eager(case, full_graph)
    assert (report.skips > 4) == full_graph


@both_modes
@pytest.mark.parametrize("steps_inside", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_training_goes_on_after_a_bad_first_batch(sparse, steps_inside, full_graph):
    def case(wrap):
        table = nn.Embedding(4, 100, sparse=sparse)
        adam = paddle.optimizer.Adam(0.1, parameters=table.parameters())

        def learn(ids):
            table(ids + 1).square().sum().backward()
            if steps_inside:
                adam.step()
                adam.clear_grad()

        learn = wrap(learn)
        with pytest.raises((IndexError, ValueError)):
            learn(paddle.to_tensor([9]))
        for i in STEPS:
            learn(paddle.to_tensor([i % 3]))
            if not steps_inside:
                adam.step()
            adam.clear_grad()
            yield table.weight

    compare_with_eager(case, full_graph)


@both_modes
def test_an_object_that_is_returned_is_let_go(full_graph):
    function = to_static(lambda x: Batch(x * 2), full_graph=full_graph)
    for i in STEPS:
        reference = weakref.ref(function(data(i)))
        assert reference() is None


@both_modes
def test_an_override_that_comes_after_skips_is_called(full_graph):
    def case(wrap):
        w = nn.Parameter(data(0))
        momentum = paddle.optimizer.Momentum(0.1, parameters=[w])
        step = wrap(lambda x: ((w * x).sum().backward(), momentum.step(), momentum.clear_grad())[0])
        for i in range(12):
            if i == 6:
                momentum._finish_update = lambda *_: w.scale_(0.5)
            step(data(i))
            yield w

    (report,) = compare_with_eager(case, full_graph)
    assert (report.skips > 0) == full_graph
