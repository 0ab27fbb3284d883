"""What the tests of a device share."""

import contextlib
import os

import numpy as np

import oarlock as paddle
from op_table.checks import as_list, assert_all_close

DEVICE = os.environ.get("OARLOCK_TEST_DEVICE", "opencl:0")
# PoCL takes up to a second for each kernel, so it gets every op in one dtype, and some in all.
IS_THOROUGH = not DEVICE.startswith("opencl") or "OARLOCK_TEST_ALL_DTYPES" in os.environ


def on_both(function):
    """Checks that it gives on the device what it gives on the CPU, from the same seed."""
    results = []
    for device in ("cpu", DEVICE):
        with paddle.device.device_guard(device):
            paddle.seed(0)
            results.append(as_list(function()))
    expected, got = results
    assert [y.dtype for y in got] == [y.dtype for y in expected]
    assert_all_close(got, expected, "on the device")
    return got


def values(*shape, dtype="float32", grad=False, seed=0):
    array = np.random.default_rng(seed).uniform(-2, 2, shape).astype("float32")
    x = paddle.to_tensor(array, place="cpu").astype(dtype).to(paddle.get_device())
    x.stop_gradient = not grad
    return x


def with_gradients(function, *inputs):
    """Its result, and the gradients of the inputs that want one."""
    y = function(*inputs)
    wanted = [x for x in inputs if not x.stop_gradient]
    return [y, *paddle.grad(y, wanted, values(*y.shape, dtype=y.dtype, seed=1))]


@contextlib.contextmanager
def counting():
    """Yields a dict, which afterwards holds what the device did inside."""
    before, counted = paddle.device.counts(DEVICE), {}
    yield counted
    counted.update(
        {key: count - before[key] for key, count in paddle.device.counts(DEVICE).items()}
    )


def allow_fallback():
    paddle.set_flags({"FLAGS_enable_api_kernel_fallback": True})
