"""Bools of any byte, exact means of integers, and DLPack, on a device."""

import numpy as np
import pytest

import oarlock as paddle
from device_cases import DEVICE, on_both
from support.bool_uses import BYTES, USES


@pytest.mark.parametrize("name", ["sum", "nonzero", "to float", "xor", "argmax"])
def test_any_byte_but_zero_is_true(name):
    mask = paddle.from_dlpack(BYTES.view(bool))
    on_both(lambda: USES[name](mask.to(paddle.get_device())))


def test_the_mean_of_integers_is_exact():
    low, high = np.iinfo("int64").min, np.iinfo("int64").max
    rng = np.random.default_rng(0)
    bounds = [(low, high), (high - 9, high), (low, low + 1), (low, low), (-9, 3)]
    array = np.stack([rng.integers(*pair, 70000, endpoint=True) for pair in bounds])
    wanted = paddle.to_tensor(array, place="cpu").mean(1).tolist()
    assert paddle.to_tensor(array).mean(1).tolist() == wanted


def test_dlpack_names_the_device_and_refuses_to_share_it():
    x = paddle.ones([2])
    assert x.__dlpack_device__() == (2 if DEVICE.startswith("gpu") else 12, x.place.get_device_id())
    with pytest.raises(BufferError, match="move it"):
        x.__dlpack__()
