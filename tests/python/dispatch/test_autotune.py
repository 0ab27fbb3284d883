"""Autotuning on the real clock, so nothing here depends on which kernel wins.

tests/cpp/dispatch/autotune_test.cc decides the winners with a clock of its own.
"""

import concurrent.futures
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.incubate.autotune import set_config, status

needs_onednn = pytest.mark.skipif(
    not any("oneDNN" in name for name in paddle._C.backends()), reason="needs a second kernel"
)


@pytest.fixture(autouse=True)
def default_settings():
    default = {"kernel": {"enable": False, "tuning_range": [1, 10]}}
    before = paddle.get_flags("FLAGS_use_onednn")
    paddle.set_flags({"FLAGS_use_onednn": True})
    set_config(default)
    yield
    set_config(default)
    paddle.set_flags(before)


def tune(start, stop):
    set_config({"kernel": {"enable": True, "tuning_range": [start, stop]}})


def small_graph():
    x = paddle.ones([2], requires_grad=True)
    return x.exp().sum(), x


def multiply(rows):
    assert (paddle.ones([rows, 3]) @ paddle.ones([3, 2])).tolist() == [[3, 3]] * rows


def test_only_a_finished_backward_advances_the_step():
    paddle.grad(*small_graph())
    assert status()["step"] == 0
    y, _ = small_graph()
    y.backward()
    assert status()["step"] == 1
    with pytest.raises(Exception, match="retain_graph"):
        y.backward()
    assert status()["step"] == 1


@needs_onednn
def test_shapes_are_timed_in_the_default_window():
    paddle.set_flags({"FLAGS_use_autotune": True})
    for step in range(12):
        multiply(100 + step)
        small_graph()[0].backward()
    assert [choice["shapes"][0][0] - 100 for choice in status()["choices"]] == list(range(1, 10))


@needs_onednn
def test_a_choice_says_what_was_timed():
    tune(0, 1)
    multiply(5)
    [choice] = status()["choices"]
    seconds, winner = choice.pop("seconds"), choice.pop("winner")
    assert seconds.keys() == {"plain", "onednn"} and all(0 <= x < np.inf for x in seconds.values())
    assert 0.95 * seconds[winner] <= min(seconds.values())
    assert choice.pop("threads") == paddle.get_num_threads()
    assert choice == {"op": "matmul", "dtype": "float32", "shapes": [[5, 3], [3, 2]]}


@needs_onednn
@pytest.mark.parametrize("enable", [True, False])
def test_enable_starts_again_and_a_range_does_not(enable):
    tune(0, 1)
    multiply(5)
    small_graph()[0].backward()
    set_config({"kernel": {"tuning_range": (2, 4)}})
    assert status()["step"] == len(status()["choices"]) == 1
    set_config({"kernel": {"enable": enable}})
    assert status() == {"enable": enable, "step": 0, "tuning_range": [2, 4], "choices": []}
    assert paddle.get_flags("FLAGS_use_autotune") == {"FLAGS_use_autotune": enable}


def train():
    paddle.seed(0)
    net = nn.Sequential(
        nn.Conv2D(16, 16, 3), nn.Tanh(), nn.Conv2D(16, 16, 3), nn.Flatten(), nn.Linear(256, 3)
    )
    optimizer = paddle.optimizer.SGD(0.01, parameters=net.parameters())
    for _ in range(4):
        net(paddle.randn([4, 16, 8, 8])).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    return np.concatenate([parameter.numpy().ravel() for parameter in net.parameters()])


@needs_onednn
def test_training_gives_the_same_weights():
    expected = train()
    tune(1, 3)
    np.testing.assert_allclose(train(), expected, atol=1e-6)
    tuned = {choice["op"] for choice in status()["choices"]}
    assert tuned == {"conv", "conv_input_grad", "conv_weight_grad", "linear", "matmul"}


@needs_onednn
def test_threads_share_the_choices():
    tune(0, 1)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(multiply, sorted(list(range(1, 31)) * 4)))
    assert sorted(choice["shapes"][0][0] for choice in status()["choices"]) == list(range(1, 31))


def test_onednn_is_not_even_loaded_when_switched_off():
    script = """if True:
        import oarlock
        x = oarlock.ones([4, 4, 4, 4], requires_grad=True)
        for _ in range(3):
            oarlock.nn.functional.conv2d(x @ x, x).sum().backward()
        status = oarlock.incubate.autotune.status()
        assert status == {"enable": True, "step": 3, "tuning_range": [1, 10], "choices": []}
        assert "libdnnl" not in open("/proc/self/maps").read()
    """
    environment = os.environ | {"FLAGS_use_autotune": "1", "FLAGS_use_onednn": "0"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)


def test_none_turns_it_on_and_an_empty_dict_changes_nothing():
    set_config({})
    assert not status()["enable"]
    set_config()
    set_config({"layout": {"enable": False}, "dataloader": {"enable": False, "tuning_steps": 5}})
    assert status()["enable"]


@pytest.mark.parametrize("form", [str, lambda path: path])
def test_a_json_file(tmp_path, form):
    path = tmp_path / "config.json"
    with pytest.raises(FileNotFoundError, match=r"config\.json"):
        set_config(form(path))
    for content in b"{", b"\xff\xff\xff":
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"config\.json is not JSON"):
            set_config(form(path))
    path.write_text(json.dumps({"kernel": {"enable": True, "tuning_range": [2, 5]}}))
    set_config(form(path))
    assert status()["enable"] and status()["tuning_range"] == [2, 5]


GOOD = {"enable": True, "tuning_range": [2, 5]}


@pytest.mark.parametrize(
    ("config", "error", "cause"),
    [
        (3, TypeError, "not 3"),
        ({"kernel": True}, TypeError, "'kernel' takes a dict"),
        ({"kernel": GOOD, "kernels": {}}, ValueError, "no section 'kernels'"),
        ({"kernel": GOOD | {"range": 1}}, ValueError, "no option 'range'"),
        ({"kernel": GOOD | {"enable": 1}}, TypeError, "takes a bool"),
        ({"kernel": GOOD | {"tuning_range": 5}}, TypeError, "list of integers"),
        ({"kernel": GOOD | {"tuning_range": [1, 2.0]}}, TypeError, "list of integers"),
        ({"kernel": GOOD | {"tuning_range": [1]}}, ValueError, "two"),
        ({"kernel": GOOD | {"tuning_range": [1, 2**63]}}, ValueError, "64-bit"),
        ({"kernel": GOOD | {"tuning_range": [5, 2]}}, ValueError, r"start <= stop.*\[5, 2\]"),
        ({"kernel": GOOD | {"tuning_range": [-1, 2]}}, ValueError, "0 <= start"),
        ({"kernel": GOOD, "layout": {"enable": True}}, NotImplementedError, "layout"),
        ({"kernel": GOOD, "dataloader": {"enable": True}}, NotImplementedError, "dataloader"),
    ],
)
def test_a_bad_config_changes_nothing(config, error, cause):
    before = status()
    with pytest.raises(error, match=cause):
        set_config(config)
    assert status() == before


def test_the_accuracy_flag_is_accepted():
    name = "FLAGS_use_accuracy_compatible_kernel"
    for value in True, False:
        paddle.set_flags({name: value})
        assert paddle.get_flags(name) == {name: value}
