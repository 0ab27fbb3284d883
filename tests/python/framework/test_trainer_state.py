"""The one class of another package that a checkpoint may hold."""

import dataclasses
import io
import pickle
import sys
import types

import pytest

import oarlock as paddle

MODULE = "paddleformers.trainer.trainer_callback"


@pytest.fixture
def kind(monkeypatch):
    made = dataclasses.make_dataclass("TrainerState", ["global_step", "log_history"])
    made.__module__ = MODULE
    for cut in range(3):
        monkeypatch.setitem(sys.modules, MODULE.rsplit(".", cut)[0], types.ModuleType("stand_in"))
    sys.modules[MODULE].TrainerState = made
    return made


def test_only_its_fields_are_loaded_and_none_of_its_code_runs(kind):
    state = kind(4, [{"loss": 0.5}])
    state.save = "would hide a method"
    stored = pickle.dumps(state, 4)
    kind.__init__ = kind.__setstate__ = lambda *_: pytest.fail("the file ran code")
    loaded = paddle.load(io.BytesIO(stored))
    assert type(loaded) is kind
    assert vars(loaded) == {"global_step": 4, "log_history": [{"loss": 0.5}]}


def test_loading_does_not_import_it(kind, monkeypatch):
    stored = pickle.dumps(kind(4, []), 4)
    monkeypatch.delitem(sys.modules, MODULE)
    with pytest.raises(ValueError, match="TrainerState is not allowed"):
        paddle.load(io.BytesIO(stored))
