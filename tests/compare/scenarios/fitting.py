"""Metrics, Model with its callbacks, and summary."""

import contextlib
import io
import os
import tempfile
from unittest import mock

import numpy as np
import paddle

from . import attempt, constant, sample

nn = paddle.nn


def accuracy():
    scores, labels = constant(sample(9, 4).round()), constant(np.arange(9)[:, None] % 4, "int64")
    yield "function", [paddle.metric.accuracy(constant(sample(9, 4)), labels, k) for k in (1, 2)]
    yield "function with ties", paddle.metric.accuracy(scores, labels, 2)
    yield "large k", attempt(paddle.metric.accuracy, scores, labels, 5)
    for topk in ((1,), (1, 3)):
        metric = paddle.metric.Accuracy(topk)
        hits = [metric.compute(scores, y) for y in (labels, labels[:, 0], constant(sample(9, 4)))]
        yield str(topk), (metric.name(), hits, list(map(metric.update, hits)), metric.accumulate())


def two_classes():
    p, labels = np.linspace(0, 1, 21), (sample(21) > 0).astype("int64")
    for name, preds in (("Precision", p), ("Recall", p), ("Auc", np.stack([1 - p, p], 1))):
        metric = getattr(paddle.metric, name)()
        metric.update(preds, labels)
        yield name, (metric.name(), metric.accumulate())
    yield "PR curve", attempt(lambda: paddle.metric.Auc("PR").name())


def _data():
    labels = constant(sample(7, 1, seed=1) > 0, "int64")
    return paddle.io.TensorDataset([constant(sample(7, 3), "float32"), labels])


def _model(rate=0.1):
    net = nn.Linear(3, 2)
    net.weight.set_value(sample(3, 2).astype("float32"))
    model = paddle.Model(net)
    optimizer = paddle.optimizer.Momentum(rate, parameters=net.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    return model


def _fitted(rate=0.1, **options):
    model = _model(rate)
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(_data(), _data(), **{"batch_size": 2, "epochs": 3} | options)
    return model


def odd_passes():
    class Stream(paddle.io.IterableDataset):
        def __iter__(self):
            return ((x.numpy(), y.numpy()) for x, y in map(_data().__getitem__, range(7)))

    def trained(data, **options):
        model = _model()
        model.fit(data, verbose=0, **options)
        return model.parameters()

    stream = paddle.io.DataLoader(Stream(), batch_size=2)
    yield "no batches", attempt(lambda: trained(_data(), batch_size=8, drop_last=True))
    yield "accumulated stream", attempt(lambda: trained(stream, accumulate_grad_batches=3))
    yield "length", len(paddle.io.DataLoader(_data(), batch_size=2)())


def fit():
    class Halving(paddle.optimizer.lr.LRScheduler):
        def get_lr(self):
            return 0.5**self.last_epoch

    by_epoch = paddle.callbacks.LRScheduler(False, True)
    for label, options in {
        "plain": {},
        "in order": {"shuffle": False, "drop_last": True},
        "accumulated": {"accumulate_grad_batches": 3},
        "scheduled": {"rate": Halving()},
        "scheduled by epoch": {"rate": Halving(), "callbacks": by_epoch},
        "num_iters within an epoch": {"num_iters": 3},
        "num_iters across epochs": {"num_iters": 6},
        "stopped": {"callbacks": paddle.callbacks.EarlyStopping(patience=1, min_delta=9)},
    }.items():
        yield label, _fitted(**options).parameters()
    with tempfile.TemporaryDirectory() as folder:
        _fitted(save_dir=folder, save_freq=2)
        yield "files", sorted(os.listdir(folder))


def events():
    seen = []
    recorder = paddle.callbacks.Callback()
    for name in (name for name in dir(recorder) if name.startswith("on_")):
        setattr(recorder, name, lambda *arguments, name=name: seen.append((name, arguments[:-1])))
    _fitted(callbacks=recorder, eval_freq=2)
    yield "order", seen
    yield "params", sorted(recorder.params.items())


def results():
    model, (x, y) = _model(), _data().tensors
    scores = model.evaluate(_data(), 3, verbose=0)
    yield "evaluate", [list(scores), np.float32(scores["loss"]), scores["acc"]]
    yield "predict", model.predict(_data(), 3, verbose=0)
    yield "stacked", model.predict(_data(), 3, stack_outputs=True, verbose=0)
    yield "batches", [model.train_batch([x], [y]), model.eval_batch([x], [y])]
    yield "predict_batch", model.predict_batch([x])
    yield "evaluate after single batches", model.evaluate(_data(), 3, verbose=0)["acc"]


def summary():
    shared = nn.Linear(6, 6)
    net = nn.Sequential(nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), shared, shared, nn.LSTM(6, 3))
    for label, call in {
        "size": lambda: paddle.summary(nn.Sequential(*list(net)[:4]), (None, 1, 8, 8)),
        "input": lambda: paddle.summary(net[4], input=paddle.ones([2, 5, 6])),
    }.items():
        with contextlib.redirect_stdout(io.StringIO()):
            counts = call()
        yield label, [(name, int(count)) for name, count in counts.items()]


def plateaus():
    for cooldown in (0, 1, 3):
        callback = paddle.callbacks.ReduceLROnPlateau("acc", 0.5, 2, 0, "auto", 0.1, cooldown, 0.01)
        callback.set_model(model := _model())
        rates = []
        for value in (1, 2, 2.05, 2, 2, 3, *[2] * 12):
            callback.on_eval_end({"acc": [value]})
            rates.append(model._optimizer.get_lr())
        yield f"cooldown {cooldown}", rates


def visual_logs():
    library = mock.Mock()
    with mock.patch.dict("sys.modules", visualdl=library):
        _fitted(shuffle=False, callbacks=[paddle.callbacks.VisualDL("logs")])
    calls = [x.kwargs for x in library.LogWriter.return_value.add_scalar.call_args_list]
    yield "scalars", [(x["tag"], x["step"], np.float32(x["value"])) for x in calls]
