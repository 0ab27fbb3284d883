"""Model, its callbacks, and summary."""

import os

import numpy as np
import pytest

import oarlock as paddle
from oarlock import callbacks, nn
from oarlock.hapi import Model, summary
from oarlock.metric import Accuracy
from oarlock.static import InputSpec

X = np.random.default_rng(0).normal(size=(10, 3)).astype("float32")
Y = (X[:, :1] > 0).astype("int64")
DATA = paddle.io.TensorDataset([X, Y])


class Decay(paddle.optimizer.lr.LRScheduler):
    def get_lr(self):
        return self.base_lr * 0.9**self.last_epoch


def make():
    paddle.seed(0)
    net = nn.Linear(3, 2)
    model = Model(net)
    optimizer = paddle.optimizer.Adam(Decay(0.1), parameters=model.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), Accuracy())
    return model, net, optimizer


@pytest.mark.parametrize(("every", "workers"), [(1, 0), (2, 2)])
def test_fit_takes_the_steps_of_a_plain_loop(every, workers, capsys):
    model, net, _ = make()
    options = {"accumulate_grad_batches": every, "num_workers": workers}
    model.fit(DATA, batch_size=4, epochs=2, shuffle=False, verbose=0, **options)
    assert capsys.readouterr().out == ""
    _, twin, optimizer = make()
    for step in [0, 1, 2] * 2:
        x, y = (paddle.to_tensor(column[4 * step : 4 * step + 4]) for column in (X, Y))
        nn.functional.cross_entropy(twin(x), y).backward()
        if (step + 1) % every == 0 or step == 2:
            optimizer.step()
            optimizer.clear_grad()
        optimizer._learning_rate.step()
    assert net.weight.tolist() == twin.weight.tolist()


def test_a_stream_applies_its_last_accumulated_gradients():
    class Stream(paddle.io.IterableDataset):
        def __iter__(self):
            return zip(X, Y, strict=True)

    weights = []
    for data in (DATA, Stream()):
        model, net, _ = make()
        model._optimizer = paddle.optimizer.SGD(0.1, parameters=net.parameters())
        model.fit(data, batch_size=4, epochs=2, shuffle=False, verbose=0, accumulate_grad_batches=2)
        weights.append(net.weight.tolist())
    assert weights[0] == weights[1]


def test_fit_does_not_pass_over_epochs_without_batches():
    model, _, _ = make()
    with pytest.raises(ValueError, match="no batches in epoch 1"):
        model.fit(DATA, batch_size=11, drop_last=True, verbose=0)
    with pytest.raises(ValueError, match="no batches in epoch 2"):
        model.fit(iter([(X, Y)]), epochs=2, verbose=0)


def test_fit_explains_data_that_leaves_no_labels():
    model, _, _ = make()
    with pytest.raises(AssertionError, match="Dataset or a DataLoader, got ndarray"):
        model.fit(X, Y)
    model.network.forward = lambda x, mask=None: x
    with pytest.raises(TypeError, match="all 2 fields of the batch as inputs"):
        model.fit(DATA, verbose=0)


def test_num_iters_counts_across_epochs():
    model, _, optimizer = make()
    model.fit(DATA, batch_size=4, num_iters=7, verbose=0)
    assert optimizer._learning_rate.last_epoch == 7


def test_evaluate_and_predict():
    model, net, _ = make()
    model.train_batch(X[:1], 1 - Y[:1])
    logits = net(paddle.to_tensor(X))
    loss = nn.functional.cross_entropy(logits[8:], paddle.to_tensor(Y[8:])).item()
    right = (logits.numpy().argmax(1) == Y[:, 0]).mean()
    assert model.evaluate(DATA, 4, verbose=0) == {"loss": [pytest.approx(loss)], "acc": right}
    (pieces,) = model.predict(DATA, 4, verbose=0)
    assert [len(piece) for piece in pieces] == [4, 4, 2]
    (whole,) = model.predict(DATA, 10, stack_outputs=True, verbose=0)
    assert whole.tolist() == logits.tolist()
    assert not net.training


@pytest.mark.parametrize(("verbose", "bar"), [(1, f" [{'=' * 30}]"), (2, "")])
def test_progress(verbose, bar, capsys):
    make()[0].fit(DATA, DATA, batch_size=[2, 10], log_freq=3, verbose=verbose)
    lines = capsys.readouterr().out.splitlines()[1:]
    heads = ["Epoch 1/1", "step 3/5", f"step 5/5{bar} - loss: ", "Eval begin", "step 1/1"]
    for line, head in zip(lines, [*heads, "Eval samples: 10"], strict=True):
        assert line.startswith(head)
    assert " - acc: " in lines[2]


def test_early_stopping_keeps_the_best_model(tmp_path):
    class Scripted(callbacks.Callback):
        losses = iter([3, 2, 2.5, 1.95, 0])

        def on_eval_end(self, logs=None):
            logs["loss"] = [next(self.losses)]

    chosen = [Scripted(), callbacks.EarlyStopping(patience=2, min_delta=0.1)]
    make()[0].fit(DATA, DATA, 5, epochs=9, save_dir=tmp_path, callbacks=chosen, verbose=0)
    saved = {path.stem: paddle.load(path)["bias"].tolist() for path in tmp_path.glob("*.pdparams")}
    assert set(saved) == {"0", "1", "2", "3", "best_model", "final"}
    assert saved["1"] == saved["best_model"] != saved["final"]


def test_a_loaded_model_goes_on_as_it_would_have(tmp_path):
    model, net, _ = make()
    model.fit(DATA, verbose=0)
    model.save(tmp_path / "m")
    assert sorted(os.listdir(tmp_path)) == ["m.pdopt", "m.pdparams"]
    ends = []
    for reset in (False, False, True):
        model.load(tmp_path / "m", reset_optimizer=reset)
        model.fit(DATA, verbose=0)
        ends.append(net.weight.tolist())
    assert ends[0] == ends[1] != ends[2]
    other = Model(nn.Linear(4, 2))
    with pytest.raises(ValueError, match=r"weight has shape \[3, 2\], not \[4, 2\]"):
        other.load(tmp_path / "m")
    with pytest.warns(UserWarning, match="weight"):
        other.load(tmp_path / "m", skip_mismatch=True)
    assert other.network.bias.tolist() == paddle.load(tmp_path / "m.pdparams")["bias"].tolist()


def test_saving_for_inference(tmp_path):
    model, net, _ = make()
    with pytest.raises(RuntimeError, match="inputs"):
        model.save(tmp_path / "m", training=False)
    model.train_batch(X[:2], Y[:2])
    model.save(tmp_path / "m", training=False)
    assert net.training
    x = paddle.to_tensor(X)
    assert paddle.jit.load(tmp_path / "m")(x).tolist() == net(x).tolist()


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (NotImplementedError, lambda model: model.prepare(amp_configs="O1")),
        (AssertionError, lambda model: model.fit(DATA, verbose=0)),
        (AssertionError, lambda model: model.fit()),
        (AssertionError, lambda model: model.load("absent")),
        (ValueError, lambda model: model.evaluate([])),
        (ValueError, lambda model: model.summary((0, 3))),
    ],
)
def test_bad_input(error, call):
    with pytest.raises(error):
        call(Model(nn.Linear(3, 2)))


def test_summary_counts_and_changes_nothing(capsys):
    net = nn.Sequential(nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), nn.Sequential(nn.Dropout().eval()))
    assert summary(net, (None, 1, 5, 5)) == {"total_params": 28, "trainable_params": 24}
    row = capsys.readouterr().out.splitlines()[3]
    assert " ".join(row.split()[1:]) == "[[1, 1, 5, 5]] [1, 2, 3, 3] 20"
    assert [layer.training for layer in net.sublayers()] == [True, True, True, False]
    assert net[1]._mean.tolist() == [0, 0]


def test_summary_of_several_inputs():
    class Two(nn.Layer):
        def __init__(self):
            super().__init__()
            self.words, self.linear = nn.Embedding(5, 2), nn.Linear(3, 2)

        def forward(self, ids, x):
            return self.words(ids) + self.linear(x)

    assert summary(Two(), [(4,), (4, 3)], ["int64", "float32"])["total_params"] == 18
    specs = {"x": InputSpec([None, 3]), "ids": InputSpec([None], "int64")}
    assert Model(Two(), specs).summary()["total_params"] == 18


def test_summary_counts_sublayers_that_are_read_but_not_called():
    lstm = nn.LSTM(6, 3)
    assert summary(lstm, (2, 5, 6))["total_params"] == 132
    assert summary(lstm, input=paddle.ones([2, 5, 6]))["total_params"] == 132
    assert summary(nn.Sequential(nn.Linear(1, 6), lstm), (2, 5, 1))["total_params"] == 144


def test_stop_training_ends_one_fit():
    model, _, optimizer = make()
    model.stop_training = True
    for steps in (1, 4):
        model.fit(DATA, batch_size=10, epochs=3, verbose=0)
        assert optimizer._learning_rate.last_epoch == steps


@pytest.mark.parametrize("is_stamped", [False, True])
def test_load_notices_a_parted_pair(is_stamped, tmp_path):
    model, _, optimizer = make()
    path, state = str(tmp_path / "run"), tmp_path / "run.pdopt"
    model.save(path)
    if not is_stamped:
        paddle.save(optimizer.state_dict(), state)
        model.load(path)
    old = state.read_bytes()
    model.save(path)
    state.write_bytes(old)  # As a kill between the two renames leaves it.
    os.utime(state, (0, 0))
    with pytest.raises(ValueError, match="another save"):
        model.load(path)
    model.load(path, reset_optimizer=True)
