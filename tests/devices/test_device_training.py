"""The benchmark's workloads and the demo, with no fallback."""

import numpy as np
import pytest

import oarlock as paddle
from device_cases import counting
from oarlock._cli import demo
from support.benchmarks import WORKLOADS, start

STEPS = 7


def losses_of(workload, mode):
    run, _, _ = start(workload, mode)
    return [float(run(1)) for _ in range(STEPS)], run


@pytest.mark.parametrize("workload", [name for name in WORKLOADS if name != "add"])
def test_a_workload_trains_to_the_cpus_losses(workload):
    with paddle.device.device_guard("cpu"):
        expected, _ = losses_of(workload, "eager")
    assert expected[-1] < expected[0]
    for mode in ("eager", "device_graph"):
        losses, run = losses_of(workload, mode)
        np.testing.assert_allclose(losses, expected, rtol=1e-3, err_msg=mode)
        with counting() as counted:
            run(1)
        assert counted["downloads"] == counted["compiles"] == counted["captures"] == 0
        if mode == "eager":
            assert counted["uploads"] == 0
        else:
            assert (counted["replays"], counted["launches"], counted["uploads"]) == (1, 1, 1)


@pytest.mark.parametrize("is_static", [False, True], ids=["eager", "graph"])
def test_the_demo_trains_as_on_the_cpu(is_static, monkeypatch):
    monkeypatch.setattr(demo, "BATCH", 16)
    rng = np.random.default_rng(0)
    labels = rng.integers(10, size=96)
    images = rng.integers(60, size=(96, 1, 28, 28), dtype="uint8")
    images[np.arange(96), 0, 2 * labels + 3] = 255

    def train():
        paddle.seed(0)
        model, x, y = demo.make_model(), paddle.to_tensor(images), paddle.to_tensor(labels)
        loss = paddle.nn.functional.cross_entropy
        before = float(loss(model(demo.standardized(x)), y))
        demo.train(model, x, y)
        return before, float(loss(model(demo.standardized(x)), y)), demo.accuracy(model, x, y)

    with paddle.device.device_guard("cpu"):
        expected = train()
    assert expected[1] < expected[0] / 2
    paddle.jit.enable_to_static(is_static)
    try:
        with counting() as counted:
            got = train()
    finally:
        paddle.jit.enable_to_static(True)
    np.testing.assert_allclose(got, expected, rtol=0.02, atol=0.002)
    assert (counted["replays"] > 0) == is_static
