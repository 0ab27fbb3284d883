"""Static functions on a device, their replay as graphs, and the capture of eager code."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from device_cases import DEVICE, IS_THOROUGH, allow_fallback, counting, values
from oarlock import device, nn
from oarlock.device.cuda.graphs import CUDAGraph, is_cuda_graph_supported
from oarlock.distributed.fleet.utils import recompute
from oarlock.jit import explain, to_static
from op_table import all_rows, checks
from op_table.samples import draw
from support.static_cases import varied

both_modes = pytest.mark.parametrize("full_graph", [False, True], ids=["default", "full_graph"])
CALLS = 7
# These two give their result on the host.
ROWS = [row for row in all_rows() if row.name not in ("Tensor.cpu", "shape")]


def replayed(function, full_graph=False):
    return to_static(function, full_graph=full_graph, device_graph=True)


def assert_equal(got, expected):
    for x, y in zip(got, expected, strict=True):
        np.testing.assert_array_equal(x.numpy(), y.numpy())


@pytest.mark.parametrize("row", ROWS[:: 1 if IS_THOROUGH else 12], ids=lambda row: row.name)
def test_an_op_and_its_gradient_replay_as_they_run(row):
    dtype = checks.usual_dtype(row)

    def eager(P, *tensors):
        return row(P, *tensors or [dtype])

    static, drawn = replayed(eager), draw(row, dtype)
    allow_fallback()
    before = device.fallback_counts()
    with counting() as eagerly:
        expected = [checks.both_passes(paddle, eager, varied(drawn, call)) for call in range(4)]
    if device.fallback_counts() != before:
        with pytest.raises(RuntimeError, match="cannot capture work on the CPU"):
            [checks.both_passes(paddle, static, drawn) for _ in range(2)]
        return
    with counting() as counted:
        got = [checks.both_passes(paddle, static, varied(drawn, call)) for call in range(4)]
    assert counted["replays"] >= 3 or not eagerly["launches"] or not explain(static).kernels
    for call in range(4):
        checks.assert_all_close(got[call], expected[call], f"call {call}")


@pytest.mark.parametrize(
    ("shape", "dtype"), [((5, 4), "float32"), ((300, 256), "float32"), ((5, 4), "bfloat16")]
)
def test_a_fused_chain_is_one_launch_with_the_eager_bits(shape, dtype):
    def chain(x, row):
        y = paddle.tanh(x * row + 0.3)
        x += y
        return paddle.where(y > 0, x * x, y), y.astype("int32")

    x, row = values(*shape, dtype=dtype), values(shape[1], dtype=dtype)
    other = x.clone()
    with counting() as counted:
        got = to_static(chain)(x, row)
    assert counted["launches"] == 1
    assert_equal([*got, x], [*chain(other, row), other])


def test_slices_of_one_tensor_share_a_program():
    data, function = values(40, 3), to_static(lambda x: x * x + 1)
    for start in range(0, 40, 5):
        assert_equal([function(data[start : start + 5])], [data[start : start + 5].square() + 1])
    assert explain(function).compiles == 1


@both_modes
def test_forward_and_backward_are_graphs_whose_results_stay(full_graph):
    net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    static = replayed(lambda x: net(x), full_graph)

    def run(function):
        inputs = [values(5, 3, grad=True, seed=call) for call in range(CALLS)]
        outputs = [function(x) for x in inputs]  # All before any backward.
        return outputs + [
            paddle.grad(y, [x, net[0].weight])[k]
            for x, y in zip(inputs, outputs, strict=True)
            for k in (0, 1)
        ]

    assert_equal(run(static), run(net))
    with counting() as counted:
        run(static)
    assert (counted["replays"], counted["captures"]) == (3 * CALLS, 0)


@both_modes
def test_each_shape_has_its_graph(full_graph):
    static = replayed(lambda x: (x * 2).sum(), full_graph)
    inputs = [paddle.ones([size]) for size in (3, 4)]
    with counting() as counted:
        assert [float(static(x)) for x in inputs * CALLS] == [6, 8] * CALLS
    assert counted["captures"] == 2


def test_numbers_and_host_tensors_may_change_between_replays():
    def function(x, number, host):
        return x * number + paddle.exp(host).to(DEVICE)

    static, x = replayed(function), values(20)
    with counting() as counted:
        for call in range(CALLS):
            host = values(20, seed=call).cpu()
            assert_equal([static(x, call / 3, host)], [function(x, call / 3, host)])
    assert (counted["captures"], counted["replays"]) == (1, CALLS - 1)


def test_writes_reach_an_input_that_starts_to_move():
    static = replayed(lambda x: x[::2].add_(paddle.ones([2])))
    first, second = paddle.zeros([4]), paddle.zeros([6])
    for x in [first] * 3 + [second[1:5], first] * 2:
        static(x)
    assert (first.tolist(), second.tolist()) == ([5, 0, 5, 0], [0, 2, 0, 2, 0, 0])


def training(wrap, optimizer):
    paddle.seed(0)
    net = nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.BatchNorm1D(4), nn.Linear(4, 1))
    schedule = paddle.optimizer.lr.ExponentialDecay(0.1, 0.5)
    adam, x = (
        getattr(paddle.optimizer, optimizer)(schedule, parameters=net.parameters()),
        values(8, 3),
    )

    def step():
        loss = net(x).square().mean()
        loss.backward()
        adam.step()
        adam.clear_grad(set_to_zero=False)
        return loss

    losses = [step()]
    step = wrap(step)
    for _ in range(CALLS):
        schedule.step()
        losses.append(step().clone())
    return [*losses, *net.state_dict().values()]


def captured(function):
    graph = CUDAGraph()
    graph.capture_begin()
    try:
        result = function()
        graph.capture_end()
    except BaseException:
        graph.reset()
        raise

    def replay():
        graph.replay()
        return result

    replay.graph = graph
    return replay


WAYS = {
    "default": replayed,
    "full_graph": lambda step: replayed(step, True),
    "eager": captured,
    "static in eager": lambda step: captured(replayed(step, True)),
}


@pytest.mark.parametrize("optimizer", ["Adam", "RMSProp"])
@pytest.mark.parametrize("way", WAYS)
def test_replayed_steps_draw_anew_and_follow_the_schedule(way, optimizer):
    def wrap(step):
        wrapped = WAYS[way](step)
        paddle.seed(1)  # A capture takes a draw too.
        return wrapped

    with counting() as counted:
        got = training(wrap, optimizer)
    assert counted["replays"] >= CALLS - 3
    assert_equal(got, training(lambda step: paddle.seed(1) and step, optimizer))


def test_a_value_that_python_reads_splits_the_work_into_two_graphs():
    static = replayed(lambda x: x * 2 if x.sum() > 0 else x * 3)
    assert [float(static(paddle.full([1], sign))) for sign in (1, -1) * 3] == [2, -3] * 3


def test_a_bad_index_in_a_replay_is_raised():
    static, x = replayed(lambda x, ids: x[ids]), values(4)
    for index in range(4):
        assert float(static(x, paddle.to_tensor([index]))) == float(x[index])
    with pytest.raises(IndexError, match="index 4"):
        float(static(x, paddle.to_tensor([4])))


def test_what_a_static_graph_cannot_hold_is_named():
    with pytest.raises(RuntimeError, match=r"copy.*reads the device's values on the host"):
        replayed(lambda x: (x * 2).cpu())(values(3))
    allow_fallback()
    static, x = replayed(lambda x: paddle.polygamma(x, 1)), values(3)
    static(x)
    with pytest.raises(RuntimeError, match=r"polygamma.*cannot capture work on the CPU"):
        static(x)


def test_an_eager_graph_runs_only_when_replayed_and_keeps_its_memory(tmp_path):
    assert is_cuda_graph_supported()
    before = device.memory_allocated()
    x, factor = paddle.zeros([300]), [paddle.full([300], 2)]
    replay = captured(lambda: x.add_(paddle.to_tensor(np.ones(300, "float32")) * factor.pop() + 1))  # noqa: F821
    others = [paddle.full([300], 9) for _ in range(8)]
    assert float(x.max()) == 0
    for stream in (None, device.Stream(), None):
        with device.stream_guard(stream):
            replay()
    assert x.tolist() == [9] * 300 and all(y.tolist() == [9] * 300 for y in others)
    replay.graph.print_to_dot_files(tmp_path)
    assert (tmp_path / "segment_0.dot").read_text().count("elementwise") == 3
    del x, others, replay
    assert device.memory_allocated() == before


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda x: x.item(), "item.*cannot read a tensor"),
        (lambda x: x.numpy(), "numpy.*cannot read a tensor"),
        (lambda x: float(x), "float.*cannot read a tensor"),
        (lambda x: bool(x), "bool.*cannot read a tensor"),
        (lambda x: x.cpu(), "cpu.*cannot read a tensor"),
        (lambda x: x.masked_select(x > 0), "masked_select.*cannot read a tensor"),
        (lambda x: paddle.randperm(3), "randperm.*same order"),
        (lambda x: recompute(F.dropout, x), "recompute.*random draws"),
        (lambda x: device.synchronize(), "synchronize.*cannot be captured"),
        (lambda x: device.Event().record(), "record_event.*cannot be captured"),
        (lambda x: CUDAGraph().capture_begin(), "capturing another graph"),
        (
            lambda x: (x.backward(), paddle.optimizer.Adam(parameters=[x]).step()),
            "take a step first",
        ),
    ],
)
def test_what_an_eager_graph_cannot_hold_is_named(work, message):
    x = values(1, grad=True)
    with pytest.raises(RuntimeError, match=message):
        captured(lambda: work(x))
    assert float(captured(lambda: F.relu(x) * 0 + 1)()) == 1


def test_a_graph_is_used_in_order():
    graph = CUDAGraph()
    for misuse in (graph.replay, graph.capture_end):
        with pytest.raises(RuntimeError, match=r"no graph has been|not capturing"):
            misuse()
    for _ in range(2):
        graph.capture_begin()
        graph.capture_end()
        graph.replay()
        with pytest.raises(RuntimeError, match="reset it first"):
            graph.capture_begin()
        graph.reset()


def test_a_captured_static_step_follows_its_optimizer_until_that_is_reloaded():
    weight = paddle.create_parameter([1], "float32", is_bias=True)
    sgd = paddle.optimizer.Momentum(1.0, 0.0, parameters=[weight])

    @to_static(full_graph=True)
    def step():
        weight.sum().backward()
        sgd.step()
        sgd.clear_grad()

    for _ in range(5):
        step()
    replay = captured(step)
    sgd.set_lr(0.25)
    replay()
    assert explain(step).skips > 0 and float(weight) == -5.25
    sgd.set_state_dict(sgd.state_dict())
    with pytest.raises(RuntimeError, match="capture it again"):
        replay()


def test_backward_notices_that_a_replay_changed_what_it_saved():
    x, factor = values(3, grad=True), paddle.ones([3])
    replay = captured(lambda: factor.add_(factor))
    y = (x * factor).sum()
    replay()
    with pytest.raises(RuntimeError, match="in place"):
        y.backward()
