"""Paddle's exported programs on a device, with no fallback."""

import pytest

import oarlock as paddle
from device_cases import DEVICE
from oarlock import inference
from support import exported_cases as cases
from support.exported import assert_same_outputs, predictor_of, unpack


@pytest.mark.parametrize("name", ["classifier", "encoder", "growing_list", "sizes"])
def test_a_predictor_runs_where_its_config_says(tmp_path, name):
    prefix, sizes = unpack("3.3", tmp_path) / name, cases.SIZES[1]
    config = inference.Config(prefix)
    kind, _, number = DEVICE.partition(":")
    config.enable_custom_device(kind, int(number or 0))
    predictor, on_host = inference.create_predictor(config), predictor_of(prefix)
    assert_same_outputs(cases.predict(predictor, name, sizes), cases.predict(on_host, name, sizes))
    inputs = [paddle.to_tensor(x) for x in cases.inputs(name, sizes).values()]
    assert not any(y.place.is_cpu_place() for y in predictor.run(inputs))
    assert all(y.place.is_cpu_place() for y in on_host.run(inputs))
    layer = paddle.jit.load(prefix)
    assert_same_outputs(cases.outputs(layer, name, sizes), cases.predict(on_host, name, sizes))
