"""Places, moves, memory, streams, fallback and faults."""

import copy
import pickle
import threading

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from device_cases import DEVICE, allow_fallback, counting, on_both, values
from oarlock import device, nn
from support.manual import blocks_of

KIND = DEVICE.partition(":")[0]


def name_of(x):
    return repr(x.place)[len("Place(") : -1]


def test_places():
    place = paddle.set_device(KIND)
    assert paddle.get_device() == DEVICE and DEVICE in device.get_available_device()
    assert place == paddle.CustomPlace(KIND, 0) == paddle.ones([1]).place != paddle.CPUPlace()
    assert (place.is_cpu_place(), place.is_gpu_place()) == (False, KIND == "gpu")
    assert paddle.get_device(paddle.ones([1])) == 0 and pickle.loads(pickle.dumps(place)) == place
    assert device.get_device_name() and device.get_device_properties().total_memory > 1 << 20


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tpu", f"the types are 'cpu'.*'{KIND}'"),
        (f"{KIND}:99", "the last is"),
        (f"{KIND}:x", "a number"),
        (1.5, "a Place"),
    ],
)
def test_an_unknown_device_changes_nothing(name, message):
    with pytest.raises(ValueError, match=message):
        paddle.set_device(name)
    assert paddle.get_device() == DEVICE


def test_moves_keep_values_and_pass_gradients():
    x = paddle.to_tensor([[1.0, 2], [3, 4]], place="cpu", stop_gradient=False)
    y = x.T.to(DEVICE, "float64")
    assert (name_of(y), y.tolist(), y.to(DEVICE) is y) == (DEVICE, [[1, 3], [2, 4]], True)
    assert name_of(x.to(y)) == DEVICE and name_of(y.cpu()) == name_of(copy.deepcopy(x)) == "cpu"
    (y * y).sum().backward()
    assert (name_of(x.grad), x.grad.tolist()) == ("cpu", [[2, 4], [6, 8]])
    assert (
        name_of(paddle.ones([1], device="cpu"))
        == name_of(paddle.ones_like(y, device="cpu"))
        == "cpu"
    )


def test_a_write_from_another_place_leaves_the_gaps():
    for source, target in (("cpu", DEVICE), (DEVICE, "cpu")):
        x = paddle.zeros([3, 12], device=target)
        x[:, ::2] = paddle.ones([3, 6], device=source)
        x[1] = paddle.full([12], 5, device=source)
        assert (name_of(x), x.tolist()) == (target, [[1, 0] * 6, [5] * 12, [1, 0] * 6])


def test_ops_on_the_cpus_tensors_stay_there():
    x = paddle.to_tensor(np.eye(4, dtype="float32"), place="cpu", stop_gradient=False)
    labels = paddle.arange(4, device="cpu")
    with counting() as counted:
        y = (
            F.cross_entropy(F.dropout(x.tril(), axis=0), labels, label_smoothing=0.1)
            + x.split(2)[0][[0]].sum()
        )
        y.backward()
        paddle.optimizer.Adam(parameters=[x]).step()
    assert name_of(y) == name_of(x.grad) == "cpu" and not any(counted.values())


def test_a_layer_moves_with_its_gradients_and_its_optimizers_state():
    def train(*places):
        paddle.set_device("cpu")
        paddle.seed(0)
        net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1D(4))
        sgd = paddle.optimizer.Momentum(0.1, parameters=net.parameters())
        for place in places:
            (net(values(5, 3)) * values(5, 4)).sum().backward()
            net.to(place)
            assert {name_of(x) for x in (*net.state_dict().values(), net[0].weight.grad)} == {place}
            sgd.step()
            sgd.clear_grad()
            assert name_of(net[0].weight.grad) == place
        return np.concatenate([x.numpy().ravel() for x in net.state_dict().values()])

    np.testing.assert_allclose(train("cpu", DEVICE, DEVICE, "cpu"), train(*["cpu"] * 4), atol=1e-5)


@pytest.mark.parametrize("suffix", ["pdparams", "safetensors"])
def test_checkpoints_name_no_device(tmp_path, suffix):
    x, path = values(3, 2).T, str(tmp_path / f"x.{suffix}")
    paddle.save({"x": x}, path)
    for place in (DEVICE, "cpu"):
        with device.device_guard(place):
            loaded = paddle.load(path)["x"]
        assert (name_of(loaded), loaded.tolist()) == (place, x.tolist())


def test_a_saved_program_runs_on_either_place(tmp_path):
    net, x = nn.Sequential(nn.Linear(3, 2), nn.Tanh()), values(4, 3)
    paddle.jit.save(net, str(tmp_path / "net"), [paddle.static.InputSpec([None, 3])])
    (y,) = on_both(lambda: paddle.jit.load(str(tmp_path / "net"))(values(4, 3)))
    assert (name_of(y), y.tolist()) == (DEVICE, net(x).tolist())


def test_sparse_gradients_update_their_rows():
    def train():
        table = nn.Embedding(9, 4, sparse=True)
        adam = paddle.optimizer.Adam(0.1, parameters=table.parameters(), lazy_mode=True)
        table(paddle.to_tensor([3, 1, 3])).square().sum().backward()
        adam.step()
        return table.weight

    on_both(train)


def test_memory_is_counted_reused_and_given_back():
    device.empty_cache()
    device.reset_peak_memory()
    before = device.memory_stats()
    for _ in range(5):
        x = paddle.ones([1 << 18])
        assert device.memory_allocated() == before["allocated_bytes"] + (1 << 20)
        del x
    after = device.memory_stats()
    assert after["system_allocations"] - before["system_allocations"] == 1
    assert (
        device.max_memory_allocated()
        == device.memory_reserved()
        == device.memory_allocated() + (1 << 20)
    )
    device.empty_cache()
    assert device.memory_reserved() == before["allocated_bytes"]


@pytest.mark.parametrize("size", [1 << 36, 1 << 50])
def test_too_much_memory_is_an_error(size):
    with pytest.raises(MemoryError, match=f"{DEVICE} could not allocate"):
        paddle.ones([size])
    assert paddle.ones([2]).tolist() == [1, 1]


def test_streams_that_share_a_tensor_wait_for_each_other():
    first, second = device.Stream(), device.Stream()
    assert first != second != device.current_stream()
    x = paddle.zeros([1 << 20])
    for stream in [first, second] * 10:
        with device.stream_guard(stream):
            assert device.current_stream() == stream
            x = x + 1
    assert (float(x.min()), float(x.max())) == (20, 20)


def test_events_order_and_time_work():
    stream, start, end = device.Stream(), device.Event(enable_timing=True), device.Event()
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(end)
    start.record()
    paddle.ones([1 << 22]) + 1
    stream.wait_stream(device.current_stream())
    stream.wait_event(start)
    stream.record_event(end).synchronize()
    assert end.query() and start.query() and start.elapsed_time(end) > 0
    with pytest.raises(ValueError, match="needs an accelerator"):
        device.Stream("cpu")


def test_threads_share_a_device():
    results = {}

    def count_up(step):
        with device.stream_guard(device.Stream() if step % 2 else None):
            x = paddle.zeros([100])
            for _ in range(200):
                x = x + step
            results[step] = float(x.max())

    threads = [threading.Thread(target=count_up, args=[step]) for step in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert results == {step: 200 * step for step in range(4)}


def test_a_fallback_is_refused_or_counted_and_profiled(tmp_path, capsys):
    x = paddle.to_tensor([1 + 2j])
    with pytest.raises(
        RuntimeError, match=rf"multiply.*\({DEVICE}, dense, complex64\).*fallback is off"
    ):
        x * x
    allow_fallback()
    before = device.fallback_counts().get("multiply", 0)
    with paddle.profiler.Profiler(on_trace_ready=lambda _: None) as profiler:
        y = x * x
    assert (name_of(y), y.tolist()) == (DEVICE, [-3 + 4j])
    assert device.fallback_counts()["multiply"] == before + 1
    profiler.summary()
    assert "CPU fallback: multiply" in capsys.readouterr().out


def ids(*numbers):
    return paddle.to_tensor(numbers)


FAULTS = [
    (lambda x: x[ids(0, 4)], IndexError, r"index 4 is outside \[-4, 4\)"),
    (lambda x: x[ids(9), ids(0)], IndexError, "index 9 is outside"),
    (lambda x: F.embedding(ids(-1), x), IndexError, r"index -1 is outside \[0, 4\)"),
    (lambda x: x.__setitem__(ids(4, -5), 7.0), IndexError, "is outside"),
    (lambda x: x.take_along_axis(ids([1 << 40]), 1), IndexError, "index 1099511627776"),
    (
        lambda x: F.cross_entropy(x, ids(0, 1, 3, 0)),
        IndexError,
        r"cross_entropy: label 3 is outside \[0, 3\)",
    ),
    (lambda x: F.nll_loss(x, ids(0, 1, -2, 0)), ValueError, "nll_loss: label -2"),
    (lambda x: F.binary_cross_entropy(x + 1.5, x), ValueError, "but has 1.5"),
    (lambda x: ids(1) // ids(0), ValueError, "floor_divide: integer division by zero"),
    (lambda x: ids(2) ** ids(-3), ValueError, "negative power -3"),
]


@pytest.mark.parametrize("is_static", [False, True])
@pytest.mark.parametrize(("fault", "kind", "message"), FAULTS)
def test_a_bad_value_is_raised_once_and_touches_no_memory(fault, kind, message, is_static):
    whole = paddle.zeros([12, 3])
    function = paddle.jit.to_static(fault) if is_static else fault
    function(whole[4:8])
    with pytest.raises(kind, match=message):
        whole.numpy()
    assert not whole.numpy().any()
    paddle.set_flags({"FLAGS_benchmark": True})
    with pytest.raises(kind, match=message):
        function(whole[4:8])


def test_the_check_for_nan_sees_the_devices_values():
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    with pytest.raises(RuntimeError, match="log"):
        paddle.log(paddle.to_tensor([1.0, -1.0]))


def test_the_code_of_the_manual_runs():
    blocks = blocks_of("devices.md", "python")
    with counting() as counted:
        exec("\n".join(blocks).replace("opencl:0", DEVICE), {})
    assert counted["captures"] == 2


def test_cuda_is_available_only_with_an_nvidia_gpu():
    assert paddle.cuda.is_available() == (device.cuda.device_count() > 0)
