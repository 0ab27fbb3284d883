"""Type promotion, errors, flags and memory."""

import gc
import os
import subprocess
import sys

import numpy as np
import pytest

import oarlock as paddle


def operand(description):
    """'int32' is a vector, 'int32()' a 0-d tensor, and a number is itself."""
    if not isinstance(description, str):
        return description
    return paddle.ones([] if description.endswith("()") else [2], description.removesuffix("()"))


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("float16", "float64", "float64"),
        ("float16", "bfloat16", "float32"),
        ("complex64", "float64", "complex128"),
        ("complex64", "int64", "complex64"),
        ("float32", "float64()", "float32"),
        ("int8", "int64()", "int8"),
        ("int64", "float64()", "float64"),
        ("bool", "int32()", "int32"),
        ("float64", "complex64()", "complex128"),
        ("float32()", "float64()", "float64"),
        ("int64()", "float16()", "float16"),
        ("float16()", 2.5, "float16"),
        ("uint8", 3, "uint8"),
        ("int64", 2.5, "float32"),
        ("bool", 2, "int64"),
        ("float64", 1j, "complex128"),
        ("int64", "float32", None),
        ("int32", "int64", None),
        ("bool", "float32", None),
    ],
)
def test_promotion(left, right, result):
    for a, b in [(left, right), (right, left)]:
        if result is None:
            with pytest.raises(TypeError, match=rf"^\(InvalidType\) multiply: {a} and {b}"):
                operand(a) * operand(b)
        else:
            assert (operand(a) * operand(b)).dtype == getattr(paddle, result)


def test_numbers_keep_their_value_beside_narrow_tensors():
    small = paddle.to_tensor([44], "uint8")
    assert (small < 300).item() and (small != 300).item() and (small > -(2**40)).item()
    assert (paddle.to_tensor([2.0**-10], "float16") * 2.0**20).item() == 1024
    assert (paddle.to_tensor([0.1], "float16") == 0.1).item()
    assert (paddle.to_tensor([2**60 + 1]) + 2).scale(1.0).item() == 2**60 + 3
    assert (paddle.to_tensor([1]) / paddle.to_tensor([2])).dtype == paddle.float32


X = paddle.ones([2, 3])


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (
            lambda: X + paddle.ones([4]),
            ValueError,
            r"^\(InvalidArgument\) add: .*\[2, 3\] and \[4\]",
        ),
        (lambda: X.sum(2), ValueError, "sum: axis 2"),
        (lambda: X.sum([0, -2]), ValueError, r"\[0, -2\]"),
        (lambda: X.reshape([4, -1]), ValueError, r"reshape: .*\[4, -1\]"),
        (lambda: X.transpose([0, 0]), ValueError, r"transpose: .*\[0, 0\]"),
        (lambda: X[2], IndexError, r"^\(OutOfRange\) index: 2 "),
        (lambda: X[1.5], IndexError, "1.5"),
        (lambda: paddle.gather(X, paddle.to_tensor([2**32])), IndexError, "gather .*4294967296"),
        (lambda: paddle.zeros([2**40, 2**40]), ValueError, "zeros.*too many elements"),
        (lambda: paddle.zeros([2**40, 0, 2**40]), ValueError, "too many elements"),
        (
            lambda: paddle.zeros([2**50]),
            MemoryError,
            r"^\(ResourceExhausted\) zeros.*4503599627370496",
        ),
        (lambda: paddle.zeros([2**64]), ValueError, "64 bits"),
        (lambda: paddle.zeros([-1]), ValueError, r"\[-1\]"),
        (lambda: paddle.zeros([1] * 17), ValueError, "limit of 16"),
        (lambda: paddle.zeros([1], "float8"), TypeError, "float8"),
        (lambda: paddle.zeros([1], device="gpu"), ValueError, "'gpu'"),
        (lambda: paddle.full([1], 300, "uint8"), ValueError, "300 does not fit uint8"),
        (lambda: X.tile([2**62, 1]), ValueError, "tile"),
        (lambda: paddle.arange(0, 1, 1e-300), ValueError, "arange"),
        (lambda: paddle.arange(9) // 0, ValueError, "floor_divide: .*by zero"),
        (lambda: paddle.arange(9) ** -1, ValueError, "pow: .*-1"),
        (lambda: paddle.arange(9).add_(0.5), TypeError, "add_.*float32.*int64"),
        (
            lambda: (X > 0) - (X > 0),
            RuntimeError,
            r"^\(NotFound\) subtract: .*\(cpu, dense, bool\)",
        ),
        (lambda: paddle.tanh([1.0]), TypeError, r"tanh: 'x' must be a Tensor, not \[1.0\]"),
        (lambda: paddle.tanh(X, axis=0), TypeError, "tanh: .*'axis'"),
        (lambda: paddle.concat([X, None]), TypeError, "concat: entry 1"),
    ],
)
def test_bad_input_names_the_op_and_the_value(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_a_refused_write_changes_nothing():
    x = paddle.full([50_000], 6, "int64")
    with pytest.raises(IndexError):
        x[[0, 50_000]] = 1
    with pytest.raises(ValueError, match="by zero"):
        x.floor_divide_(paddle.arange(49_999, -1, -1))
    assert x.min().item() == x.max().item() == 6


def test_long_float32_sums_stay_accurate_on_every_axis():
    n, tenth = 1 << 20, float(np.float32(0.1))
    tall = paddle.full([n, 2], 0.1)
    for total in [tall.sum(0), tall.T.contiguous().sum(1), tall[:, 1].sum(), tall.cumsum(0)[-1]]:
        np.testing.assert_allclose(total.numpy(), n * tenth, rtol=1e-5)
    assert paddle.full([n], 100, "float16").mean().item() == 100


def test_extrema_see_nan_at_every_position():
    values = paddle.where(paddle.eye(150) > 0, np.nan, paddle.arange(150.0))
    for extreme in [values.max(0), values.max(1), values.min(0), values.min(1)]:
        assert extreme.isnan().all()
    assert values.argmax(1).tolist() == values.argmin(0).tolist() == list(range(150))


@pytest.fixture
def restore_flags():
    saved = paddle.get_flags(
        ["FLAGS_allocator_cache_mb", "FLAGS_use_stride_kernel", "FLAGS_use_onednn"]
    )
    yield
    paddle.set_flags(saved)


def test_flags_are_checked(restore_flags):
    paddle.set_flags({"FLAGS_use_mkldnn": 0})
    assert paddle.get_flags("FLAGS_use_onednn") == {"FLAGS_use_onednn": False}
    with pytest.raises(ValueError, match="FLAGS_unknown"):
        paddle.set_flags({"FLAGS_unknown": 1})
    with pytest.raises(ValueError, match="-1"):
        paddle.set_flags({"FLAGS_allocator_cache_mb": -1})
    with pytest.raises(TypeError):
        paddle.set_flags(["FLAGS_use_onednn"])


def test_results_are_the_same_without_stride_kernels(restore_flags):
    paddle.set_flags({"FLAGS_use_stride_kernel": False})
    x = paddle.arange(6).reshape([2, 3])
    x[:, ::2].add_(x.T.sum(0, keepdim=True).T)
    x.T[[1]] = -1
    assert x.tolist() == [[3, -1, 5], [15, -1, 17]]


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import oarlock as paddle\n{code}"]
    return subprocess.run(
        command,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )


def test_the_environment_sets_flags():
    code = "print(*paddle.get_flags(['FLAGS_use_onednn', 'FLAGS_allocator_cache_mb']).values())"
    child = run_python(code, FLAGS_use_onednn="false", FLAGS_allocator_cache_mb="lots")
    assert child.stdout == "False 1024\n" and "FLAGS_allocator_cache_mb=lots" in child.stderr


def test_import_loads_no_heavy_library():
    code = "import sys; print('tqdm' in sys.modules, 'libdnnl' in open('/proc/self/maps').read())"
    assert run_python(code).stdout == "False False\n"


def test_a_forked_child_can_compute():
    code = """
import os, signal
work = lambda: int((paddle.ones([400, 400]) @ paddle.ones([400, 400])).exp().isinf().all())
work()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(work())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(code, OMP_NUM_THREADS="2").stdout == "1\n"


def test_forking_while_other_threads_compute():
    code = """
import itertools, os, signal, threading
paddle.incubate.autotune.set_config({"kernel": {"enable": True, "tuning_range": [0, 10**9]}})
def work(size):
    x = paddle.ones([size, 16, 8, 8], requires_grad=True)
    y = paddle.nn.functional.conv2d(x, paddle.ones([16, 16, 1, 1])).reshape([-1, 256])
    (y.astype("float64") @ paddle.ones([256, 256], "float64")).sum().backward()
    return bool((x.grad == 16 * 256).all())
stop, results = threading.Event(), set()
def keep_working():
    for size in itertools.takewhile(lambda _: not stop.is_set(), itertools.cycle(range(1, 100))):
        results.add(work(size))
threads = [threading.Thread(target=keep_working) for _ in range(2)]
for thread in threads: thread.start()
for _ in range(10):
    if os.fork() == 0:
        signal.alarm(60)
        os._exit(not work(100))
    results.add(os.wait()[1] == 0)
stop.set()
for thread in threads: thread.join()
print(results)
"""
    assert run_python(code, OMP_NUM_THREADS="2").stdout == "{True}\n"


def test_exiting_while_a_daemon_thread_computes():
    code = """
import threading
started = threading.Event()
def work():
    while True:
        paddle.ones([100_000]).exp()
        started.set()
threading.Thread(target=work, daemon=True).start()
print(started.wait())
"""
    assert run_python(code).stdout == "True\n"


def test_a_steady_loop_asks_the_system_for_nothing():
    w = paddle.ones([100, 100], requires_grad=True)
    seen = []
    for _ in range(20):
        (w * w).tanh().mean().backward()
        stats = paddle.device.memory_stats()
        seen.append((stats["allocated_bytes"], stats["system_allocations"]))
    assert len(set(seen[2:])) == 1


def test_the_cache_keeps_the_records_of_a_large_graph(restore_flags):
    def cached():
        return paddle.device.memory_stats()["cached_bytes"]

    def chain():
        y = x
        for _ in range(50_000):
            y = y + x
        return y

    x = paddle.ones([1], requires_grad=True)
    paddle.device.empty_cache()
    chain().backward()
    kept = cached()
    assert kept > 4 << 20
    y = chain()
    assert cached() < kept / 4
    paddle.set_flags({"FLAGS_allocator_cache_mb": 4})
    y.backward()
    assert float(x.grad) == 100_002 and 0 < cached() <= 4 << 20
    paddle.device.empty_cache()
    assert cached() == 0


def test_the_cache_is_bounded(restore_flags):
    paddle.set_flags({"FLAGS_allocator_cache_mb": 2})
    paddle.device.reset_peak_memory()
    for size in range(1, 40):
        paddle.empty([size * 20_000])
        stats = paddle.device.memory_stats()
        assert stats["cached_bytes"] <= 2 << 20
    assert stats["cached_bytes"] > 0
    assert stats["peak_allocated_bytes"] - stats["allocated_bytes"] >= 39 * 80_000
    paddle.device.empty_cache()
    assert paddle.device.memory_stats()["cached_bytes"] == 0


def test_each_peak_is_reset_alone():
    device = paddle.device

    def excess():
        return (
            device.max_memory_allocated() - device.memory_allocated(),
            device.max_memory_reserved() - device.memory_reserved(),
        )

    for reset, expected in (
        (device.reset_max_memory_allocated, (0, 1 << 22)),
        (device.reset_max_memory_reserved, (1 << 22, 0)),
        (device.reset_peak_memory, (0, 0)),
    ):
        gc.collect()
        device.empty_cache()
        device.reset_peak_memory()
        paddle.ones([1 << 20])
        device.empty_cache()
        reset()
        assert excess() == expected
