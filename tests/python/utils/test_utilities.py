"""The small functions of `utils`, and `batch` and `flops`."""

import pytest

import oarlock
from oarlock import nn, utils


def test_deprecated():
    def old(x):
        """Doubles."""
        return 2 * x

    for quiet in (utils.deprecated("paddle.new"), utils.deprecated(since="9.0", level=1)):
        with pytest.warns(UserWarning) as caught:
            assert quiet(old)(2) == utils.deprecated("paddle.new", "2.0.0", "why", 1)(old)(2) == 4
        assert len(caught) == 1
        assert "since 2.0.0" in str(caught[0].message)
        assert quiet(old).__doc__.startswith("Warning") and quiet(old).__doc__.endswith("Doubles.")
    with pytest.raises(RuntimeError, match="deprecated"):
        utils.deprecated(level=2)(old)(2)


def test_require_version():
    for bounds in (["3"], ["3.3.1.0"], ["2.10", "3.3.1"]):
        utils.require_version(*bounds)
    for bounds in (["3.3.1.1"], ["3.10"], ["2", "3.3"]):
        with pytest.raises(RuntimeError, match=r"this is 3\.3\.1"):
            utils.require_version(*bounds)
    with pytest.raises(ValueError, match="rc0"):
        utils.require_version("2.0.0rc0")


def test_try_import():
    assert utils.try_import("oarlock.nn") is nn
    with pytest.raises(ImportError, match=r"pip install absent$"):
        utils.try_import("absent.part")
    with pytest.raises(ImportError, match=r"^my words$"):
        utils.try_import("absent", "my words")


def test_run_check(capsys):
    utils.run_check()
    assert "works on cpu" in capsys.readouterr().out


def test_switching_names():
    names = utils.unique_name
    with names.guard(b"in_"):
        assert names.generate("x") == "in_x_0"
        before = names.switch()
        assert names.generate("x") == "x_0"
        names.switch(*before)
        assert names.generate("x") == "in_x_1"


def test_batch():
    assert list(oarlock.batch(lambda: range(5), 2)()) == [[0, 1], [2, 3], [4]]
    assert list(oarlock.batch(lambda: range(5), 2, True)()) == [[0, 1], [2, 3]]
    with pytest.raises(ValueError, match="got 0"):
        oarlock.batch(list, 0)


def test_flops(capsys):
    def count_tanh(layer, inputs, output):
        layer.total_ops += 1000

    shared = nn.Linear(4, 4)
    layers = nn.Conv2D(4, 6, 3, groups=2), nn.BatchNorm2D(6), nn.AdaptiveAvgPool2D((2, 4))
    net = nn.Sequential(*layers, shared, nn.Tanh(), shared)
    keys = list(net.state_dict())
    expected = 210 * 19 + 210 * 2 + 48 * 3 + 2 * 48 * 4
    assert oarlock.flops(net, [1, 4, 7, 9]) == expected
    assert oarlock.flops(net, [1, 4, 7, 9], {nn.Tanh: count_tanh}, True) == expected + 1000
    assert "Total Params: 158" in capsys.readouterr().out
    assert net.training and list(net.state_dict()) == keys
