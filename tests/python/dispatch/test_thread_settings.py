"""What decides how many threads run and where, and the libraries' share of them."""

import importlib.util
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import oarlock as paddle
from support.convolution import check_geometry

CORES = sorted(os.sched_getaffinity(0))
several_cores = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
PRELUDE = """
import os, signal
import oarlock as paddle
threads = lambda: set(map(int, os.listdir("/proc/self/task")))
def started_by(work=lambda: paddle.ones([1 << 20]).exp()):
    before = threads()
    work()
    return threads() - before
"""


def printed_by(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    command = [sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(
        command, env=inherited | variables, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_threadpoolctl_limits_threads_until_the_program_chooses(set_threads):
    set_threads(3)
    for limit, expected in [(1, 1), (2, 2), (64, 3)]:
        with threadpool_limits(limit):
            assert paddle.get_num_threads() == expected
        assert paddle.get_num_threads() == 3
    with threadpool_limits(1):
        set_threads(2)
        assert paddle.get_num_threads() == 2


def test_no_thread_starts_under_a_limit_of_one():
    code = """
    from threadpoolctl import threadpool_limits
    with threadpool_limits(1):
        print(len(started_by()))
    print(len(started_by()))
    """
    assert printed_by(code, OMP_NUM_THREADS="3") == ["0", "2"]


def test_a_forked_child_has_one_thread_until_it_asks_for_more():
    code = """
    def work():
        for dtype in "float32", "float64":
            x = paddle.ones([1024, 1024], dtype)
            assert (x @ x == 1024).all()
    print(len(started_by(work)))
    if os.fork() == 0:
        signal.alarm(100)
        print(paddle.get_num_threads(), len(started_by()))
        paddle.set_num_threads(3)
        started = started_by(work)
        print(paddle.get_num_threads(), len(started) > 0)
        os._exit(0)
    print(os.wait()[1], paddle.get_num_threads())
    """
    # The libraries add no threads of their own to the one worker.
    assert printed_by(code, OMP_NUM_THREADS="2") == ["1", "1", "0", "3", "True", "0", "2"]


@several_cores
@pytest.mark.parametrize("policy", ["true", "close", "spread"])
def test_bound_threads_get_a_place_each(policy):
    code = """
    import time
    paddle.set_num_threads(2)
    (worker,) = started_by()
    signal.alarm(60)
    while os.sched_getaffinity(worker) == os.sched_getaffinity(0):
        time.sleep(0.01)  # It binds itself as it starts.
    print(*os.sched_getaffinity(0), *os.sched_getaffinity(worker))
    if os.fork() == 0:
        print(*sorted(os.sched_getaffinity(0)))
        os._exit(0)
    os.wait()
    """
    first, second = map(str, CORES[:2])
    output = printed_by(code, OMP_PROC_BIND=policy, OMP_PLACES=f"{{{second}}},{{{first}}}")
    assert output == [second, first, first, second]


# The shapes of x and the weight, the stride, the padding and the dilation.
CUT_BY = {
    "images": ((5, 16, 20, 20), (4, 16, 3, 3), [1, 1], [1, 1, 1, 1], [1, 1]),
    "rows": ((1, 32, 61, 40), (32, 1, 3, 3), [1, 1], [1, 1, 1, 1], [1, 1]),
    "strided rows": ((1, 6, 90, 70), (7, 6, 5, 3), [2, 1], [3, 0, 1, 1], [1, 1]),
    "dilated rows": ((3, 6, 63, 40), (7, 6, 3, 3), [1, 2], [0, 2, 1, 1], [2, 1]),
    "a sequence": ((1, 64, 1000), (6, 64, 7), [1], [3, 3], [1]),
    "depth": ((1, 5, 24, 12, 12), (6, 5, 3, 3, 3), [1, 1, 1], [1] * 6, [1, 1, 1]),
    "channels": ((1, 168, 5, 5), (200, 168, 3, 3), [1, 1], [1, 1, 1, 1], [1, 1]),
    "images and channels": ((6, 176, 9, 9), (176, 176, 3, 3), [1, 1], [1, 1, 1, 1], [1, 1]),
}


@pytest.mark.parametrize("threads", [2, 12])
@pytest.mark.parametrize("name", CUT_BY)
def test_a_librarys_convolution_is_cut_between_threads(name, threads, set_threads, set_flags):
    set_flags(use_onednn=True)
    set_threads(threads)
    check_geometry(*CUT_BY[name])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_librarys_product_is_cut_between_threads(dtype, set_threads):
    rng = np.random.default_rng(0)
    x, y = rng.integers(-2, 3, (1030, 1025)), rng.integers(-2, 3, (1025, 1100))
    x, y, bias = x.astype(dtype), y.astype(dtype), np.arange(1100, dtype=dtype)
    expected = x @ y + bias
    for threads, lay_out in [(3, paddle.to_tensor), (6, lambda a: paddle.to_tensor(a.T.copy()).T)]:
        set_threads(threads)
        got = paddle.nn.functional.linear(lay_out(x), lay_out(y), paddle.to_tensor(bias))
        np.testing.assert_array_equal(got.numpy(), expected)


def test_long_kernels_run_after_a_subinterpreter_was_made():
    names = [n for n in ("_interpreters", "_xxsubinterpreters") if importlib.util.find_spec(n)]
    if not names:
        pytest.skip("needs subinterpreters")
    code = f"""
    import {names[0]} as interpreters
    interpreters.destroy(interpreters.create())
    paddle.set_flags({{"FLAGS_call_stack_level": level}})
    step = paddle.jit.to_static(lambda x: (x @ x).sum(), full_graph=True)
    x = paddle.ones([512, 512], requires_grad=True)
    for _ in range(4):
        step(x).backward()
    print(int(x.grad[0, 0]))
    """
    for level in (1, 3):
        assert printed_by(f"\n    level = {level}{code}") == ["4096"]


def test_no_library_is_looked_for_in_the_working_directory():
    loaded = set(re.findall(r"/\S*/liboarlock\.so", Path("/proc/self/maps").read_text()))
    libraries = [paddle._C.__file__, *Path(loaded.pop()).parent.glob("liboarlock*.so")]
    command = ["readelf", "--dynamic", *libraries]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", output)
    assert paths
    assert all(entry.startswith(("/", "$ORIGIN")) for path in paths for entry in path.split(":"))
