"""What Paddle programs ask of a static function, and branches over several conditions."""

import pytest

import oarlock as paddle
from oarlock.jit import StaticFunction, to_static


def test_rollback_makes_a_layer_and_its_sublayers_eager():
    class Net(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.inner = to_static(paddle.nn.Tanh())

        @to_static
        def forward(self, x):
            return self.inner(x) + 1

    net, other = Net(), Net()
    assert net(paddle.zeros([1])).item() == 1
    assert net.forward.class_instance is net and net.forward.get_traced_count() == 1
    assert "def forward(self, x)" in net.forward.code
    assert net.forward.rollback() == net.forward
    assert not any(isinstance(layer.forward, StaticFunction) for layer in (net, net.inner))
    assert isinstance(other.forward, StaticFunction) and net(paddle.zeros([1])).item() == 1


def test_the_static_graph_is_refused_by_name():
    with pytest.raises(NotImplementedError, match="concrete_program"):
        _ = to_static(abs).concrete_program
    with pytest.raises(NotImplementedError, match=r"main_program\.global_block"):
        to_static(abs).main_program.global_block()
    assert not hasattr(to_static(abs), "absent")


def choose(index, x):
    switch_case = paddle.static.nn.switch_case
    branches = {3: lambda: x * 3, 1: lambda: x + 1}
    return switch_case(index, branches), switch_case(index, [lambda: x * 0], lambda: -x)


def test_switch_case_runs_and_is_saved_with_all_branches(tmp_path):
    x = paddle.to_tensor([5.0])
    paddle.jit.save(choose, tmp_path / "f", [paddle.to_tensor(1), x])
    for function in (choose, paddle.jit.load(tmp_path / "f")):
        results = [[y.item() for y in function(paddle.to_tensor(i), x)] for i in (0, 1, 3, 7)]
        assert results == [[15, 0], [6, -5], [15, -5], [15, -5]]


def test_bad_branches():
    with pytest.raises(ValueError, match=r"distinct integers, not \[1, 1\]"):
        paddle.static.nn.switch_case(paddle.to_tensor(1), [(1, int), (1, int)])
    with pytest.raises(TypeError, match="case: expected pairs"):
        paddle.static.nn.case([])


def test_a_subclass_may_wrap_the_call():
    class Shifted(type(paddle.jit.to_static(lambda x: x))):
        def __call__(self, *args, **kwargs):
            return super().__call__(*args, **kwargs) + 1

    function = Shifted(lambda x, y: x * y)
    assert [function(paddle.ones([1]), y=2).item() for _ in range(200)] == [3] * 200
