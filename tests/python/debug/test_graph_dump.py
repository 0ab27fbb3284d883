"""The files that a pass writes about its graph."""

import copy
import gc
import os
import re
import subprocess

import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.utils import capture_backward_subgraph_guard
from support.debugging import HOSTILE, Dump, Model, batch, line_of, names_line
from support.graphs import leaf, run_alone


@pytest.fixture(autouse=True)
def no_earlier_models():
    gc.collect()


def test_the_files_and_their_edges(tmp_path):
    x = leaf([[3.0, 4.0]])
    (x * x).astype("float32").sum().backward(dump_backward_graph_path=str(tmp_path / "new/dir"))
    assert x.grad.tolist() == [[6, 8]]
    names = sorted(os.listdir(tmp_path / "new/dir"))
    stamp = r"\d{4}-\d\d-\d\d_\d\d:\d\d:\d\d\.\d{6}_"
    assert [re.sub(stamp, "", name) for name in names] == [
        *("backward_graph.dot", "call_stack.log", "graph.html", "ref_forward_graph.dot")
    ]
    dump = Dump(tmp_path / "new/dir")
    assert dump.edges() == [
        ("sum", "copy", "float32[1, 2] norm 1.414"),
        ("copy", "multiply", "float64[1, 2] norm 1.414"),
        *[("multiply", "leaf", "float64[1, 2] norm 5")] * 2,
    ]
    assert dump.edges(dump.forward) == [(b, a, label) for a, b, label in dump.edges()]
    for name, address in dump.nodes().values():
        assert f"{name} ({address})\n  No stack: set FLAGS_call_stack_level=3" in dump.stacks


def test_every_call_writes_its_own_files(tmp_path):
    x = leaf([1.0])
    x.exp().backward(dump_backward_graph_path=tmp_path)
    paddle.autograd.backward([x.exp(), x.sin()], dump_backward_graph_path=tmp_path)
    paddle.grad(x.exp(), x, dump_backward_graph_path=tmp_path)
    assert len(os.listdir(tmp_path)) == 12


def test_norms_do_not_overflow(tmp_path):
    (leaf([1.0, 1.0]) * 1e300).backward(dump_backward_graph_path=tmp_path)
    assert Dump(tmp_path).edges() == [("multiply", "leaf", "float64[2] norm 1.414e+300")]


def test_nodes_are_grouped_by_layer(tmp_path, set_flags):
    def function(x):
        return x.sin()  # sine

    set_flags(call_stack_level=3)
    model = Model(function)
    model(batch()).backward(dump_backward_graph_path=tmp_path)
    dump = Dump(tmp_path)
    path, found = [], {}
    for line in dump.backward.splitlines():
        if cluster := re.match(r'  subgraph cluster_\d+ { label="(.*)"', line):
            path.append(cluster[1])
        elif line == "  }":
            path.pop()
        elif node := re.match(r"  (n\d+) \[", line):
            found.setdefault(".".join(path[1:]), []).append(dump.nodes()[node[1]])
    ((op, _, location),) = found["encoder.layers.2.attn"]
    assert (op, location) == ("sin", f"test_graph_dump.py:{line_of('sine')}")
    assert sorted(label[0] for label in found["head"]) == ["bias", "linear", "weight"]
    assert names_line(dump.stacks, "sine")


def test_a_failing_pass_is_dumped_with_its_node_marked(tmp_path):
    x = leaf([1.0])
    y = x.sin().exp()
    z = y.cos()
    with paddle.no_grad():
        x.add_(x)
    with pytest.raises(RuntimeError, match="changed in place"):
        z.backward(dump_backward_graph_path=tmp_path)
    dump = Dump(tmp_path)
    assert [label[0] for label in dump.nodes().values() if "FAILED" in label] == ["sin"]
    assert dump.edges()[-1] == ("sin", "leaf", "float64[1] no gradient")
    assert "changed in place" in dump.finding("The pass failed in sin")


@pytest.mark.parametrize("by_grad", [False, True])
def test_a_freed_graph_is_dumped(by_grad, tmp_path):
    x = leaf([1.0])
    y = x.exp()
    y.backward()
    run = (lambda z, **path: paddle.grad(z, x, **path)) if by_grad else paddle.Tensor.backward
    with pytest.raises(RuntimeError, match="retain_graph"):
        run(y.sin(), dump_backward_graph_path=tmp_path)
    labels = Dump(tmp_path).nodes().values()
    assert [label[0] for label in labels if "freed by an earlier pass" in label] == ["exp"]


def test_a_pass_over_nothing_says_so(tmp_path):
    paddle.ones([1]).backward(dump_backward_graph_path=tmp_path)
    assert "stop_gradient=True" in Dump(tmp_path).finding("The graph is empty")


def test_why_a_parameter_got_no_gradient(tmp_path, set_flags):
    class Cases(nn.Layer):
        def __init__(self):
            super().__init__()
            for name in ("fine", "unused", "frozen", "off", "dropped", "stopped", "zero", "nan"):
                setattr(self, name, self.create_parameter([1]))
            self.frozen.trainable = False

        def forward(self):
            with paddle.no_grad():
                off = self.off * 2  # off
            self.dropped * 2  # dropped
            stopped = self.stopped * 2
            stopped.stop_gradient = True  # stopped
            return self.fine + self.frozen + off + stopped + self.zero * 0 + (self.nan * 0).sqrt()

    model, loose = Cases(), paddle.create_parameter([1], "float32", name="loose")
    set_flags(call_stack_level=3)
    loss = model()
    copy.deepcopy(model)
    with paddle.no_grad():
        model.stopped.norm()
    loss.backward(dump_backward_graph_path=tmp_path)
    dump = Dump(tmp_path)
    assert "# Cases.fine" not in dump.stacks
    assert "No op used it" in dump.finding("Cases.unused")
    assert "No op used it" in dump.finding(loose.name)
    assert "frozen: stop_gradient" in dump.finding("Cases.frozen")
    assert "all zeros" in dump.finding("Cases.zero") and "1 NaN" in dump.finding("Cases.nan")
    for name, words in [("off", "were off"), ("dropped", "do not depend"), ("stopped", "detached")]:
        finding = dump.finding(f"Cases.{name}:")
        assert words in finding and names_line(finding, name)


def test_no_cause_is_named_where_the_graph_is_not_all_known(tmp_path):
    class Reentrant(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            return inner(x)

        @staticmethod
        def backward(ctx, gradient):
            with paddle.enable_grad():
                inner(batch()).backward(gradient)
            return gradient

    inner = type("Inner", (nn.Linear,), {})(2, 2)
    y = Reentrant.apply(leaf(batch()).astype("float32"))
    y.backward(dump_backward_graph_path=tmp_path / "first")
    assert "a pass of its own" in Dump(tmp_path / "first").finding("Inner.weight")
    with pytest.raises(RuntimeError):
        y.backward(dump_backward_graph_path=tmp_path / "second")
    assert "may lie behind" in Dump(tmp_path / "second").finding("Inner.weight")


def test_a_node_is_not_blamed_for_a_nan_that_it_was_given(tmp_path):
    (leaf([-1.0]).log() * leaf([1.0])).backward(dump_backward_graph_path=tmp_path / "forward")
    assert "FLAGS_check_nan_inf" in Dump(tmp_path / "forward").finding("The forward pass left NaN")
    y = leaf([1.0]).exp()
    y.register_hook(lambda gradient: gradient / 0)
    y.sin().backward(dump_backward_graph_path=tmp_path / "hook")
    assert "a hook" in Dump(tmp_path / "hook").finding("came into exp")


def chain_with_region(x, directory, with_values=False):
    y = x.sin().cos()
    with capture_backward_subgraph_guard(directory, with_values):
        y = (y * 3).exp()
    return y.tanh().atan()


def test_a_guard_limits_the_dump_to_its_region_and_the_neighbours(tmp_path):
    x = leaf([0.5, 1.0])
    y = chain_with_region(x, tmp_path / "region")
    y.backward(dump_backward_graph_path=tmp_path / "overridden")
    assert os.listdir(tmp_path / "overridden") == []
    dump = Dump(tmp_path / "region")
    assert dump.ops() == ["cos", "exp", "multiply", "tanh"] and len(dump.edges()) == 3
    assert dump.backward.count("dashed") == 2 and "atan" not in dump.stacks
    x.exp().backward()
    assert len(os.listdir(tmp_path / "region")) == 4


def test_gradient_values_read_back_exactly(tmp_path):
    x = leaf([0.1, 1 / 3])
    with capture_backward_subgraph_guard(tmp_path, need_dump_grad_tensors=True):
        y = x.exp()
    y.sum().backward()
    entries = Dump(tmp_path).read("grad_tensors.log").strip().split("\n\n")
    assert [entry.split()[0] for entry in entries] == ["sum", "exp"]
    assert entries[1].splitlines()[1] == str(x.grad.tolist())


def test_guards_nest_and_keep_their_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with capture_backward_subgraph_guard("outer"):
        y = chain_with_region(leaf([1.0]), "inner")
    monkeypatch.chdir(tmp_path / "inner")
    y.backward()
    assert len(Dump(tmp_path / "outer").ops()) == 7 and len(Dump(tmp_path / "inner").ops()) == 4


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_guard_and_a_dump_inside_a_static_function(full_graph, tmp_path):
    def step(x):
        x.sin().exp().backward(dump_backward_graph_path=tmp_path / "inside")

    region = paddle.jit.to_static(
        lambda x: chain_with_region(x, tmp_path / "region"), full_graph=full_graph
    )
    static_step = paddle.jit.to_static(step, full_graph=full_graph)
    x = leaf([0.0])
    for _ in range(4):
        region(x).backward()
        static_step(x)
        assert {"exp", "multiply"} <= set(Dump(tmp_path / "region").ops())
        assert Dump(tmp_path / "inside").edges()[1] == ("sin", "leaf", "float64[1] norm 1")
        for path in tmp_path.glob("*/*"):
            path.unlink()


def test_names_and_paths_stay_text(tmp_path, set_flags):
    namespace = {}
    exec(compile("def f(x): return x.exp()", "/" + HOSTILE + "\udcff.py", "exec"), namespace)
    model = Model(namespace["f"])
    model.add_sublayer(HOSTILE, model.encoder)
    model._sub_layers.move_to_end("encoder")  # A shared layer goes by its first name.
    model.head.weight.name = HOSTILE * 1000
    directory = tmp_path / 'a "b"\n中文\udcff'
    set_flags(call_stack_level=3)
    loose = paddle.create_parameter([1], "float32", name="\\" * 20001 + "\x00\x1b")
    (model(batch()) * loose).backward(dump_backward_graph_path=directory)
    dump = Dump(directory)
    assert HOSTILE in dump.stacks
    drawn = subprocess.run(["dot", "-Tsvg"], input=dump.backward.encode(), capture_output=True)
    assert (drawn.returncode, drawn.stderr) == (0, b"")
    assert b"<script" not in drawn.stdout and "中文😀" in drawn.stdout.decode()


def test_an_unusable_path_is_reported_before_any_gradient_changes(tmp_path):
    (tmp_path / "file").write_text("")
    x = leaf([1.0])
    y = x.exp()
    for path, error in [
        (tmp_path / "file", NotADirectoryError),
        (tmp_path / "file" / "below", NotADirectoryError),
        ("", OSError),
        ("/proc", OSError),  # It takes no files, not even root's.
        ("a\0b", ValueError),
        (5, AssertionError),
    ]:
        with pytest.raises(error):
            y.backward(dump_backward_graph_path=path)
        with pytest.raises(error), capture_backward_subgraph_guard(path):
            pass
        assert x.grad is None
    y = chain_with_region(x, tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    (tmp_path / "gone").write_text("")
    with pytest.raises(OSError, match="gone"):
        y.backward()
    assert x.grad is None


@pytest.mark.parametrize("fails", [False, True])
def test_a_dump_that_fails_never_hides_the_error_of_the_pass(fails, tmp_path, capfd):
    def spoil(gradient):
        (tmp_path / "dump").rmdir()
        (tmp_path / "dump").write_text("")
        if fails:
            raise KeyError("the first error")

    x = leaf([1.0])
    y = x * 2
    y.register_hook(spoil)
    with pytest.raises(
        KeyError if fails else OSError, match=r"first error|pass itself has finished"
    ):
        y.backward(dump_backward_graph_path=tmp_path / "dump")
    assert ("could not be written" in capfd.readouterr().err) == fails
    assert x.grad is None if fails else x.grad.item() == 2


def test_a_full_disk_under_the_values_lets_the_pass_finish(tmp_path):
    output = run_alone(f"""
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        x = paddle.ones([100000])
        x.stop_gradient = False
        with paddle.utils.capture_backward_subgraph_guard({str(tmp_path)!r}, True):
            y = x * 2 * 3
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))
        try:
            y.backward()
        except OSError as error:
            print(x.grad[0].item(), "only its dump failed" in str(error))
    """)
    assert output == "6.0 True\n" and len(os.listdir(tmp_path)) == 4


def test_sparse_complex_and_half_gradients(tmp_path):
    table = nn.Embedding(5, 1, sparse=True)
    z = paddle.to_tensor([1j], stop_gradient=False)
    with capture_backward_subgraph_guard(tmp_path, True):
        rows = table(paddle.to_tensor([3, 3])).astype("bfloat16").astype("float32")
        y = rows.sum() + paddle.real(z * 2j)
    y.backward()
    dump = Dump(tmp_path)
    assert "float32[5, 1] norm 2" in [label for _, to, label in dump.edges() if to == "weight"]
    values = dump.read("grad_tensors.log")
    assert "rows [3, 3] values [1, 1]" in values and "0-2j]" in values
