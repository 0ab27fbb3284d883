"""The callbacks that lower the learning rate and that write logs."""

import sys
from unittest import mock

import pytest

import oarlock
from oarlock import callbacks, nn


def prepared(rate):
    model = oarlock.Model(nn.Linear(1, 1))
    model.prepare(oarlock.optimizer.SGD(rate, model.parameters()), nn.MSELoss())
    return model


@pytest.mark.parametrize(("monitor", "sign"), [("loss", 1), ("acc", -1)])
def test_the_rate_falls_on_a_plateau(monitor, sign):
    callback = callbacks.ReduceLROnPlateau(monitor, 0.5, 2, 0, min_delta=0.1, cooldown=2, min_lr=3)
    callback.set_model(model := prepared(8.0))
    rates = []
    for value in (5, 4, 3.95, 4, 4, 4, 4, 4, 4, 4):
        callback.on_eval_end({monitor: [sign * value]})
        rates.append(model._optimizer.get_lr())
    assert rates == [8, 8, 8, 4, 4, 4, 3, 3, 3, 3]


def test_a_scheduler_is_left_alone():
    callback = callbacks.ReduceLROnPlateau()
    callback.set_model(prepared(oarlock.optimizer.lr.StepDecay(0.1, 1)))
    with pytest.warns(UserWarning, match="fixed rate"):
        callback.on_eval_end({"loss": 1.0})


def test_visualdl_gets_each_step_and_each_evaluation(monkeypatch):
    monkeypatch.setitem(sys.modules, "visualdl", library := mock.Mock())
    data = oarlock.io.TensorDataset([oarlock.ones([2, 1])] * 2)
    prepared(0.1).fit(data, data, epochs=2, verbose=0, callbacks=[callbacks.VisualDL("logs")])
    library.LogWriter.assert_called_once_with("logs")
    writer = library.LogWriter.return_value
    written = [(x.kwargs["tag"], x.kwargs["step"]) for x in writer.add_scalar.call_args_list]
    assert [step for tag, step in written if tag == "train/loss"] == [1, 2, 3, 4]
    assert [step for tag, step in written if tag == "eval/loss"] == [0, 1]
    writer.close.assert_called_once()
