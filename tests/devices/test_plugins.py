"""Plug-ins from outside: the example, and sound ones that are altered. Each has a new process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import oarlock as paddle
from device_cases import DEVICE

ROOT = Path(__file__).parents[2]
PRELUDE = """
import numpy as np, pytest, oarlock as paddle
import oarlock.nn.functional as F
"""
CPU_STILL_WORKS = "assert (paddle.to_tensor([1.0], place='cpu') + 1).tolist() == [2]"


def run(code, folder="", **environment):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code) + "\n" + CPU_STILL_WORKS],
        env=os.environ | {"OARLOCK_PLUGIN_PATH": str(folder)} | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done


def build(source, folder, *options, include=ROOT / "include"):
    command = ["cc", "-std=c11", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{include}"]
    subprocess.run([*command, *options, source, "-o", folder / "plugin.so"], check=True)
    return folder


def altered(folder, statements):
    (path,) = [each.path for each in paddle.device.plugins() if DEVICE.startswith(f"{each.type}:")]
    source = Path(__file__).with_name("altered_plugin.c")
    return build(source, folder, f'-DORIGINAL="{path}"', f"-DALTER={statements}")


def test_the_example_trains_with_one_kernel_and_the_installed_header(tmp_path):
    install = ["cmake", "--install", ROOT / "build", "--prefix", tmp_path, "--component", "headers"]
    subprocess.run(install, check=True, capture_output=True)
    code = """
    def train():
        paddle.seed(0)
        net = paddle.nn.Sequential(paddle.nn.Linear(3, 8), paddle.nn.ReLU(), paddle.nn.Linear(8, 1))
        adam, x = paddle.optimizer.Adam(0.1, parameters=net.parameters()), paddle.randn([5, 3])
        step = paddle.jit.to_static(lambda: (net(x) ** 2).mean())
        for _ in range(3):
            loss = step()
            loss.backward()
            adam.step()
            adam.clear_grad()
        return loss

    expected = float(train())
    paddle.set_device("toy")
    loss = train()
    assert (repr(loss.place), float(loss)) == ("Place(toy:0)", pytest.approx(expected))
    assert paddle.device.counts()["vendor_launches"] == 3
    assert paddle.device.fallback_counts()["linear"] == 6
    assert "relu" not in paddle.device.fallback_counts()
    x = paddle.to_tensor([[1.0, -2], [-3, 4], [5, 6]])
    assert F.relu(x.T[:, ::2]).tolist() == [[1, 5], [0, 6]]
    assert F.relu(x.T).tolist() == [[1, 0, 5], [0, 4, 6]]
    with pytest.raises(NotImplementedError, match="no streams"):
        paddle.device.Stream()
    with pytest.raises(NotImplementedError, match="toy:0 cannot capture"):
        paddle.jit.to_static(F.relu, device_graph=True)(x)
    """
    run(code, build(ROOT / "examples/plugin/toy.c", tmp_path, include=tmp_path / "include"))


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("table.version = 99", "built for version 99 of the interface, and this is version 1"),
        ("return OARLOCK_FAILED", "oarlock_plugin_init failed"),
        ("table.upload = NULL", "it lacks one of"),
        ("table.size = 24", "it lacks one of"),
        ("table.load = NULL", "only some of compile, load and launch"),
        ('table.type = "cpu"', "a name other than"),
        (
            'static const char* const ops[] = {"tahn", NULL}; table.unsupported_ops = ops',
            "unsupported_ops lists 'tahn', which is no op",
        ),
    ],
)
def test_an_unsound_plugin_is_named_and_the_others_work(tmp_path, statements, message):
    code = f"""
    with pytest.raises(ValueError, match="(?s)'altered' is not available.*plugin.so.*{message}"):
        paddle.set_device("altered")
    assert paddle.ones([2], device="{DEVICE}").tolist() == [1, 1]
    """
    run(code, altered(tmp_path, statements))


def test_files_that_are_no_plugins_are_named(tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    (tmp_path / "empty.c").write_text("int nothing;")
    code = """
    errors = " ".join(f"{each.path}: {each.error}" for each in paddle.device.plugins())
    assert "text.so: file too short" in errors, errors
    assert "plugin.so: it does not export oarlock_plugin_init" in errors
    assert "absent: No such file or directory" in errors
    """
    run(code, f"{build(tmp_path / 'empty.c', tmp_path)}:{tmp_path / 'absent'}")


def test_a_plugin_that_crashes_never_stops_the_import(tmp_path):
    run("paddle.set_device('cpu')", altered(tmp_path, "__builtin_trap()"))


def test_a_shorter_table_of_an_older_plugin_works(tmp_path):
    code = """
    paddle.set_device("altered")
    assert (paddle.ones([2]) * 3).tolist() == [3, 3] and paddle.device.fallback_counts() == {}
    assert not paddle.device.get_device_properties().can_capture
    """
    run(code, altered(tmp_path, "table.size = offsetof(OarlockPlugin, find_kernel)"))


def test_an_op_that_a_plugin_lists_runs_on_the_cpu(tmp_path):
    code = """
    paddle.set_device("altered")
    x, function = paddle.ones([2]), lambda x: paddle.tanh(x * 2) * 2
    for each in (function, paddle.jit.to_static(function)):
        assert each(x).tolist() == pytest.approx([2 * np.tanh(2)] * 2)
    assert paddle.device.fallback_counts() == {"tanh": 2}
    """
    run(code, altered(tmp_path, "table.unsupported_ops = kWithoutTanh"))


def test_a_full_device_gives_up_its_cache_and_then_says_so(tmp_path):
    code = """
    paddle.set_device("altered")
    held = [paddle.empty([size << 18]) for size in (1, 2, 3)]
    with pytest.raises(MemoryError, match=r"altered:0 could not allocate 4.0 MiB, beside the 6.0"):
        paddle.empty([4 << 18])
    held.pop()
    assert float(paddle.ones([4 << 18])[-1]) == 1
    """
    run(code, altered(tmp_path, "table.allocate = allocate_scarcely, table.free = free_scarcely"))


def test_missing_drivers_are_named(tmp_path):
    code = """
    for plugin in paddle.device.plugins():
        with pytest.raises(ValueError, match="driver is|cuInit: no CUDA-capable device"):
            paddle.set_device(plugin.type)
    assert paddle.device.plugins() and paddle.device.get_available_device() == []
    assert not paddle.is_compiled_with_cuda()
    """
    run(code, OCL_ICD_VENDORS=str(tmp_path), CUDA_VISIBLE_DEVICES="")


def test_binaries_come_from_the_disk_unless_they_are_damaged(tmp_path):
    code = f"""
    assert paddle.ones([2], device="{DEVICE}").tolist() == [1, 1]
    print(paddle.device.counts("{DEVICE}")["compiles"])
    """

    def compiles(folder=tmp_path):
        return int(run(code, OARLOCK_KERNEL_CACHE=str(folder)).stdout)

    assert [compiles(), compiles()] == [1, 0]
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert [compiles(), compiles()] == [1, 0]
    assert compiles(file / "not a folder") == 1


def test_a_fault_that_nobody_read_is_shown_at_exit():
    code = f"paddle.set_device('{DEVICE}'); paddle.ones([2])[paddle.to_tensor([7])]"
    assert "index 7 is outside" in run(code).stderr


def test_a_child_of_a_process_that_only_listed_devices_is_refused_them():
    code = f"""
    import os
    assert paddle.device.get_available_device()
    if os.fork() == 0:
        with pytest.raises(ValueError, match="forked"):
            paddle.set_device("{DEVICE}")
        os._exit(0)
    assert os.wait()[1] == 0
    """
    run(code)


def test_a_forked_child_works_on_the_cpu_and_is_refused_the_device():
    code = f"""
    import os
    paddle.set_device("{DEVICE}")
    x = paddle.ones([2])
    if os.fork() == 0:
        assert paddle.ones([2]).place.is_cpu_place()
        for use in (lambda: x + 1, x.numpy, lambda: paddle.set_device("{DEVICE}")):
            with pytest.raises((RuntimeError, ValueError), match="forked"):
                use()
        del x
        os._exit(0)
    assert os.wait()[1] == 0 and x.tolist() == [1, 1]
    samples = [np.full(2, i, "float32") for i in range(4)]
    batches = list(paddle.io.DataLoader(samples, batch_size=2, num_workers=2))
    assert [batch[:, 0].tolist() for batch in batches] == [[0, 1], [2, 3]]
    assert batches[0].place == x.place
    """
    run(code)
