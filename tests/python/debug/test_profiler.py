"""The profiler. Times are checked only against each other, and against a sleep as a floor."""

import gc
import json
import os
import re
import threading
import time

import pytest

import oarlock as paddle
from oarlock import nn, profiler
from oarlock.profiler import Profiler, ProfilerState, RecordEvent, SummaryView
from support.debugging import HOSTILE, Model, batch, line_of
from support.graphs import leaf

NAP = 20_000_000  # Nanoseconds.


def quiet(**options):
    return Profiler(on_trace_ready=lambda _: None, **options)


def rows(recorded, table):
    return {re.sub(r"#\d+", "", row.name): row for row in recorded.rows(table)}


def trace(recorded, tmp_path):
    recorded.export(tmp_path / "trace.json")
    return json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


def tree(events):
    """The names of the events directly inside each span. They must nest, as Perfetto demands."""
    inside, open_spans = {}, []
    for event in (x for x in events if x["ph"] == "X"):
        start, end = round(event["ts"] * 1000), round((event["ts"] + event["dur"]) * 1000)
        while open_spans and open_spans[-1][1] <= start:
            open_spans.pop()
        if open_spans:
            assert end <= open_spans[-1][1]
            inside.setdefault(open_spans[-1][0], []).append(event["name"])
        open_spans.append((event["name"], end))
    return inside


def test_the_events_of_an_op_and_of_a_pass(tmp_path):
    x = leaf([1.0, 2.0])
    with quiet(record_shapes=True) as recorded, RecordEvent("mine"):
        x.exp().backward()  # profiled
    events = trace(recorded, tmp_path)
    inside = tree(events)
    assert inside["ProfileStep#0"] == ["mine"] and inside["mine"] == ["exp dygraph", "backward"]
    assert inside["exp dygraph"] == ["exp infer_meta", "exp kernel launch", "exp node_creation"]
    assert inside["backward"] == ["fill dygraph", "Global_exp", "Global_leaf"]
    assert inside["Global_exp"] == ["Local_exp"] and inside["Local_exp"] == ["multiply dygraph"]
    by_name = {event["name"]: event for event in events}
    line = f"{__file__}:{line_of('profiled')}"
    assert by_name["exp dygraph"]["args"] == {"line": line, "inputs": "float64[2]", "bytes": 16}
    assert by_name["multiply dygraph"]["args"]["gradient of"] == "exp"
    assert by_name["mine"]["cat"] == "PythonUserDefined"


def test_calls_bytes_and_parts_by_op():
    x = paddle.ones([1000])
    x.stop_gradient = False
    with quiet() as recorded:
        for _ in range(3):
            (x.exp() * x).reshape([10, 100]).sum().backward()
    ops, nodes = rows(recorded, "ops"), rows(recorded, "nodes")
    assert {name: (row.calls, row.bytes) for name, row in ops.items()} == {
        "exp": (3, 12000),
        "multiply": (3, 12000),
        "reshape": (3, 0),
        "sum": (3, 12),
        "fill": (3, 12),
    }
    exp = ops["exp"]
    assert min(exp.inference, exp.kernel, exp.node_creation) > 0 and ops["reshape"].kernel == 0
    assert exp.inference + exp.kernel + exp.node_creation <= exp.total
    assert 3 * exp.min <= exp.total <= 3 * exp.max
    assert (nodes["multiply"].calls, nodes["multiply"].bytes) == (3, 24000)


class Slow(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        return x * 1

    @staticmethod
    def backward(ctx, gradient):
        time.sleep(NAP / 1e9)
        return gradient


def test_a_nodes_own_time_is_apart_from_the_rest_of_its_turn():
    with quiet() as recorded:
        y = Slow.apply(leaf([1.0])).exp()
        y.register_hook(lambda _: time.sleep(NAP / 1e9))
        y.backward()
    nodes = rows(recorded, "nodes")
    assert nodes["Slow"].own >= NAP and nodes["exp"].accumulation >= NAP
    assert all(row.own + row.accumulation == row.total for row in nodes.values())


def test_layers_are_charged_with_their_backward_and_their_sublayers():
    model = Model(Slow.apply)
    with quiet() as recorded:
        for _ in range(2):
            model(batch()).backward()
    layers = rows(recorded, "layers")
    slow = layers["Model.encoder.layers.2.attn"]
    assert slow.calls == 2 and slow.backward >= 2 * NAP and slow.forward > 0
    blocks = [layers[f"Model.encoder.layers.{i}"] for i in range(3)]
    assert layers["Model.encoder"].total == sum(row.total for row in blocks)
    assert layers["Model.encoder"].bytes == sum(row.bytes for row in blocks) > 0
    work = sum(row.total for table in ("ops", "nodes") for row in recorded.rows(table))
    assert layers["Model"].total + layers["(outside any Layer)"].total == work
    assert sum(row.total for row in recorded.rows("lines")) == work


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_static_function_stays_compiled_and_its_kernels_know_their_lines(full_graph, tmp_path):
    def function(x):
        y = x.exp()  # first
        return y.sin()  # second

    model = paddle.jit.to_static(Model(function), full_graph=full_graph)
    for _ in range(3):
        model(batch()).backward()
    scheduler = profiler.make_scheduler(closed=0, ready=2, record=3, repeat=1)
    with quiet(scheduler=scheduler) as recorded:
        for _ in range(5):
            model(batch()).backward()
            recorded.step()
    call = "to_static, function skipped" if full_graph else "to_static"
    assert rows(recorded, "overview")[call].calls == rows(recorded, "nodes")["program"].calls == 3
    assert rows(recorded, "program_kernels")["exp+sin"].calls == 3
    kernels = [x for x in trace(recorded, tmp_path) if x.get("cat") == "StaticKernelLaunch"]
    fused = next(x["args"] for x in kernels if x["name"] == "exp+sin kernel launch")
    assert fused["layer"].endswith(".encoder.layers.2.attn")
    lines = [
        f"{op} at {__file__}:{line_of(label)}"
        for op, label in [("exp", "first"), ("sin", "second")]
    ]
    assert fused["ops"].splitlines() == lines
    backward = [x["args"] for x in kernels if x["args"].get("gradient of") == "sin"]
    assert backward and backward[0]["line"] == f"{__file__}:{line_of('second')}"
    head = rows(recorded, "layers")["Model.head"]
    assert head.forward > 0 and head.backward > 0


def test_profiling_breaks_no_contract_and_leaves_the_programs_of_before(set_flags):
    static = paddle.jit.to_static(lambda x: x.exp().sum(), full_graph=True)
    x = leaf([0.0])
    for _ in range(3):
        static(x)
    set_flags(check_static=True)
    with quiet():
        assert [static(x).item() for _ in range(4)] == [1] * 4
    set_flags(check_static=False)
    skips = paddle.jit.explain(static).skips
    static(x)
    assert paddle.jit.explain(static).skips == skips + 1


@pytest.mark.parametrize(
    ("scheduler", "windows"),
    [
        (None, [(9, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9])]),
        ((2, 4), [(4, [2, 3])]),
        ([0, 1], [(1, [0])]),
        ((7, 20), [(9, [7, 8, 9])]),
        ({"closed": 1, "ready": 1, "record": 2, "skip_first": 1}, [(5, [3, 4]), (9, [7, 8])]),
        ({"closed": 0, "ready": 0, "record": 1, "repeat": 2}, [(1, [0]), (2, [1])]),
        (lambda step: ProfilerState(2 if step == 3 else 0), [(4, [3])]),
    ],
)
def test_the_scheduler_cuts_windows(scheduler, windows):
    def collect(recorded):
        found.append((recorded.step_num, sorted(int(x.name) for x in recorded.rows("user_events"))))

    found = []
    if isinstance(scheduler, dict):
        scheduler = profiler.make_scheduler(**scheduler)
    with Profiler(scheduler=scheduler, on_trace_ready=collect) as recorded:
        for step in range(10):
            with RecordEvent(str(step)):
                pass
            if step < 9:
                recorded.step()
    assert found == windows and recorded.current_state is ProfilerState.CLOSED


def test_each_window_is_exported(tmp_path, monkeypatch):
    handler = profiler.export_chrome_tracing(tmp_path / "new", "worker")
    scheduler = profiler.make_scheduler(closed=1, ready=0, record=1)
    with Profiler(scheduler=scheduler, on_trace_ready=handler) as recorded:
        for _ in range(4):
            recorded.step()
    assert len(list(tmp_path.glob("new/worker_time_*.paddle_trace.json"))) == 2
    monkeypatch.chdir(tmp_path)
    with Profiler():
        pass
    assert len(list(tmp_path.glob("profiler_log/host_*.json"))) == 1


def test_names_stay_text(tmp_path, capsys):
    model = nn.Sequential((HOSTILE, nn.Tanh()))
    with quiet() as recorded, RecordEvent(HOSTILE + "\udcff"):
        model(batch())
    events = trace(recorded, tmp_path)
    assert HOSTILE + "\\udcff" in {x["name"] for x in events}
    assert any(x["args"].get("layer", "").endswith(HOSTILE) for x in events)
    recorded.summary(views=SummaryView.UDFView)
    assert len(capsys.readouterr().out.strip().splitlines()) == 2


def test_summary(capsys):
    model = Model()
    sgd = paddle.optimizer.SGD(parameters=model.parameters())
    with quiet() as recorded:
        model(batch()).backward()
        sgd.step()

    def summary(**options):
        recorded.summary(**options)
        return [re.split(r"\s\s+", line.strip()) for line in capsys.readouterr().out.splitlines()]

    lines = summary(time_unit="ns")
    parts = ["inference", "kernel", "node creation", "bytes", "Op"]
    assert ["calls", "total ns", "average", *parts] in lines
    assert [
        "calls",
        "total ns",
        "average",
        "own",
        "accumulation",
        "bytes",
        "Backward node",
    ] in lines
    assert {"backward", "SGD", "sgd_update", "Line"} < {line[-1] for line in lines}
    linear = rows(recorded, "ops")["linear"]
    assert ["4", str(linear.total)] in [line[:2] for line in lines if line[-1] == "linear"]
    for key, column in [("CPUTotal", 1), ("CPUAvg", 2)]:
        options = {"sorted_by": profiler.SortedKeys[key], "op_detail": False, "time_unit": "us"}
        head, *body = summary(views=[SummaryView.OperatorView], **options)
        assert head == ["calls", "total us", "average", "bytes", "Op"]
        times = [float(line[column]) for line in body[: body.index([""])]]
        assert times == sorted(times, reverse=True)


def test_memory(tmp_path):
    gc.collect()
    before = paddle.device.memory_stats()["allocated_bytes"]
    with quiet(profile_memory=True) as recorded:
        paddle.ones([1 << 18]).exp().sum()
    most = recorded.rows("memory")[0]
    assert most.name == "exp" and most.bytes - before == 2 << 20
    counters = [x["args"]["allocated bytes"] for x in trace(recorded, tmp_path) if x["ph"] == "C"]
    assert [(n - before) >> 20 for n in counters] == [1, 2, 1]


def test_threads(tmp_path, capsys):
    @RecordEvent("work")
    def work():
        for _ in range(200):
            leaf([1.0]).exp().backward()

    threads = [threading.Thread(target=work) for _ in range(3)]
    with quiet() as recorded:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert rows(recorded, "ops")["exp"].calls == rows(recorded, "nodes")["exp"].calls == 600
    ids = {x["tid"] for x in trace(recorded, tmp_path) if x["name"] == "work"}
    assert ids == {thread.native_id for thread in threads}
    recorded.summary(thread_sep=True)
    assert capsys.readouterr().out.count("== Thread ") == 4


def test_step_info_and_data_loading():
    class Sleepy(paddle.io.Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            time.sleep(NAP / 1e9)
            return paddle.ones([1])

    for timer_only in (True, False):
        with quiet(timer_only=timer_only) as recorded:
            for _ in paddle.io.DataLoader(Sleepy()):
                recorded.step(num_samples=8)
            form = r" reader_cost: (\S+) s batch_cost: (\S+) s ips: (\S+) images/s"
            loading, step, rate = map(
                float, re.fullmatch(form, recorded.step_info("images")).groups()
            )
            assert NAP / 1e9 <= loading <= step and rate == pytest.approx(8 / step, rel=1e-3)
            assert recorded.step_info() == ""
    assert rows(recorded, "user_events")["Dataloader"].total >= 2 * NAP


def test_a_profile_that_is_full_says_so(capsys):
    x = paddle.ones([1])
    with quiet() as recorded:
        for _ in range(1_400_000):
            x.neg()
    recorded.summary(views=SummaryView.OverView)
    assert "cut short: it was full at 4194304 events, and 5697 more" in capsys.readouterr().out


def test_misuse(tmp_path):
    first = quiet()
    with pytest.raises(RuntimeError, match="after start"):
        first.step()
    first.start()
    with pytest.raises(RuntimeError, match="started already"):
        quiet().start()
    with pytest.raises(RuntimeError, match="nothing is recorded yet"):
        first.summary()
    event = RecordEvent("outlives its window")
    event.begin()
    del first
    gc.collect()
    with quiet() as recorded:
        event.end()
    assert recorded.rows("user_events") == []
    for error, call in [
        (NotImplementedError, lambda: Profiler(with_flops=True)),
        (NotImplementedError, lambda: recorded.export(tmp_path / "trace", "pb")),
        (NotImplementedError, lambda: recorded.summary(profiler.SortedKeys.GPUTotal)),
        (NotImplementedError, lambda: recorded.summary(views=SummaryView.DistributedView)),
        (ValueError, lambda: recorded.summary(time_unit="min")),
        (ValueError, lambda: recorded.rows("op")),
        (OSError, lambda: recorded.export(tmp_path)),
        (AssertionError, lambda: Profiler(scheduler=(4, 2))),
        (AssertionError, lambda: profiler.make_scheduler(closed=0, ready=0, record=0)),
        (TypeError, lambda: RecordEvent(5)),
    ]:
        with pytest.raises(error):
            call()
    with pytest.warns(UserWarning, match="no GPU"):
        Profiler(targets=[profiler.ProfilerTarget.CPU, profiler.ProfilerTarget.GPU])


def test_a_handler_that_raises_leaves_the_profiler_usable():
    def refuse(recorded):
        raise KeyError

    recorded = Profiler(scheduler=lambda _: ProfilerState.RECORD_AND_RETURN, on_trace_ready=refuse)
    recorded.start()
    for call in (recorded.step, recorded.stop):
        paddle.ones([1])
        with pytest.raises(KeyError):
            call()
        assert rows(recorded, "ops")["fill"].calls == 1
    with quiet():
        pass


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_profile_itself():
    with quiet():
        if (child := os.fork()) == 0:
            status = 1
            try:
                with quiet() as own:
                    paddle.ones([1])
                status = int([row.name for row in own.rows("ops")] != ["fill"])
            finally:
                os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
