"""Paddle's flags that cannot change a result."""

import pytest

import oarlock as paddle
from oarlock._compat import flags
from support import public_names


@pytest.fixture(autouse=True)
def fresh_flags(monkeypatch):
    monkeypatch.setattr(flags, "_given", {})


def test_they_keep_what_they_are_given(monkeypatch):
    values = {
        "FLAGS_allocator_strategy": "naive_best_fit",
        "FLAGS_fraction_of_gpu_memory_to_use": 0.25,
        "FLAGS_cudnn_batchnorm_spatial_persistent": True,
    }
    assert list(paddle.get_flags(list(values)).values()) == ["auto_growth", 0.92, False]
    monkeypatch.setenv("FLAGS_fraction_of_gpu_memory_to_use", "0.5")
    assert list(paddle.get_flags(list(values)).values()) == ["auto_growth", 0.5, False]
    paddle.set_flags(values)
    assert paddle.get_flags(list(values)) == values


def test_a_wrong_type_and_a_flag_that_would_change_results_are_refused():
    with pytest.raises(TypeError, match="takes a number"):
        paddle.set_flags({"FLAGS_eager_delete_tensor_gb": "much"})
    with pytest.raises(ValueError, match="FLAGS_set_to_1d"):
        paddle.set_flags({"FLAGS_set_to_1d": True})


def test_none_hides_a_flag_that_has_an_effect():
    assert not flags.INERT_FLAGS.keys() & set(public_names.flags())
