"""save and load stream their data, and keep none of it."""

import argparse
import gc
import tracemalloc

import numpy as np
import pytest

import oarlock as paddle

SIZE = 32 << 20
SLACK = SIZE // 2
FORMATS = [{"protocol": 4}, {"protocol": 2}, {"safetensors": True}]
STATES = {
    "many": lambda: {f"w{i}": paddle.full([SIZE // 4 // 32], i) for i in range(32)},
    "one": lambda: {"w": paddle.arange(SIZE // 4, dtype="int32")},
    "strided": lambda: {"w": paddle.arange(SIZE // 8).reshape([-1, 2, 64]).transpose([1, 2, 0])},
}


def allocated():
    return paddle.device.memory_stats()["allocated_bytes"]


def peak_of(call):
    """Of Python's, NumPy's and Oarlock's allocations together, and the call's result."""
    before = allocated()
    paddle.device.reset_peak_memory()
    tracemalloc.start()
    try:
        result = call()
        python_peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return python_peak + paddle.device.memory_stats()["peak_allocated_bytes"] - before, result


@pytest.mark.parametrize("options", FORMATS, ids=str)
@pytest.mark.parametrize("name", STATES)
def test_peaks(name, options, tmp_path):
    state, path = STATES[name](), tmp_path / "state"
    assert peak_of(lambda: paddle.save(state, path, **options))[0] < SLACK
    for return_numpy in (False, True):
        how = {"return_numpy": return_numpy, "safetensors": "safetensors" in options}
        peak, result = peak_of(lambda how=how: paddle.load(path, **how))
        assert peak < SIZE + SLACK
        assert all(np.array_equal(result[key], tensor.numpy()) for key, tensor in state.items())


def test_peaks_with_arrays_and_trusted_objects(tmp_path):
    state, path = STATES["one"](), tmp_path / "state"
    array = state["w"].numpy()[::-1]
    assert peak_of(lambda: paddle.save([array], path))[0] < SLACK
    with pytest.warns(UserWarning, match="trusted"):
        paddle.save({"model": state, "options": argparse.FileType()}, path)
    assert peak_of(lambda: paddle.load(path, trusted=True))[0] < SIZE + SLACK


@pytest.mark.parametrize("options", [{}, {"trusted": True}, {"return_numpy": True}], ids=str)
@pytest.mark.parametrize("wrap", [dict, lambda state: [state]], ids=["flat", "nested"])
def test_nothing_waits_for_the_cycle_collector(options, wrap, tmp_path):
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        before = allocated()
        paddle.save(wrap({"w": paddle.ones([1 << 20])}), tmp_path / "state")
        paddle.load(tmp_path / "state", **options)
        assert allocated() - before + tracemalloc.get_traced_memory()[0] < 2 << 20
    finally:
        tracemalloc.stop()
        gc.enable()
