"""Tests of an accelerator: OpenCL, or the one that OARLOCK_TEST_DEVICE names.

They have a process of their own, since a driver's threads do not survive the forks of other tests.
"""

import os

import pytest

import oarlock as paddle
from device_cases import DEVICE

# PoCL would compile each kernel a second time.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
FLAGS = ["FLAGS_enable_api_kernel_fallback", "FLAGS_benchmark", "FLAGS_check_nan_inf"]
FLAGS += ["FLAGS_cudnn_deterministic", "FLAGS_cudnn_exhaustive_search"]


@pytest.fixture(autouse=True)
def on_the_device():
    """Makes it the current device, with no fallback, and leaves no error behind."""
    before = paddle.get_flags(FLAGS)
    paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})
    paddle.set_device(DEVICE)
    yield
    paddle.set_flags(before)
    paddle.set_device("cpu")
    paddle.device.synchronize(DEVICE)
