"""A network together with its optimizer, loss and metrics."""

from __future__ import annotations

import inspect
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._nests import as_optional_list, leaves
from oarlock.autograd import no_grad
from oarlock.distributed import DataParallel, barrier
from oarlock.framework.io import are_from_different_saves, load, save_together
from oarlock.hapi import _distributed
from oarlock.hapi.callbacks import (
    Callback,
    EarlyStopping,
    LRScheduler,
    ModelCheckpoint,
    ProgBarLogger,
)
from oarlock.hapi.model_summary import summary
from oarlock.io import DataLoader, Dataset, DistributedBatchSampler, IterableDataset
from oarlock.metric import Metric
from oarlock.nn import Layer
from oarlock.static import InputSpec
from oarlock.tensor._conversion import is_pandas
from oarlock.tensor.creation import to_tensor


def _tensors(values: Any) -> list[Tensor]:
    return [x.detach() if isinstance(x, Tensor) else to_tensor(x) for x in as_optional_list(values)]


def _batches(
    data: Any, batch_size: int, num_workers: int, shuffle: bool = False, drop_last: bool = False
) -> Iterable[Any]:
    if isinstance(data, IterableDataset):
        return DataLoader(data, batch_size=batch_size, drop_last=drop_last, num_workers=num_workers)
    if isinstance(data, Dataset):
        ranks, rank = (None, None) if _distributed.is_distributed() else (1, 0)
        sampler = DistributedBatchSampler(data, batch_size, ranks, rank, shuffle, drop_last)
        return DataLoader(data, batch_sampler=sampler, num_workers=num_workers)
    if not isinstance(data, Iterable) or isinstance(data, np.ndarray | Tensor) or is_pandas(data):
        raise AssertionError(f"expected a Dataset or a DataLoader, got {type(data).__name__}")
    return data


def _all_batches(data: Any, batch_size: int, num_workers: int) -> Iterable[Any]:
    batches: Iterable[Any] = _distributed.with_all_samples(_batches(data, batch_size, num_workers))
    return batches


def _argument_names(network: Layer) -> list[str]:
    if isinstance(network, DataParallel):
        network = network._layers
    forward = getattr(network.forward, "dygraph_function", network.forward)
    return [
        name
        for name, p in inspect.signature(forward).parameters.items()
        if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) and name != "self"
    ]


class _CallbackList:
    """Tells each callback of each event. A logger comes first, unless one was given."""

    def __init__(
        self, model: Any, callbacks: Sequence[Callback], log_freq: int, verbose: int, **params: Any
    ) -> None:
        self._callbacks = list(callbacks)
        if _distributed.is_follower():
            verbose = 0
        if verbose and not any(isinstance(given, ProgBarLogger) for given in callbacks):
            self._callbacks.insert(0, ProgBarLogger(log_freq, verbose))
        params = {"batch_size": None, "epochs": None, "steps": None, "verbose": verbose} | params
        for callback in self._callbacks:
            callback.set_model(model)
            callback.set_params(params)

    def __call__(self, event: str, *arguments: Any) -> None:
        for callback in self._callbacks:
            getattr(callback, f"on_{event}")(*arguments)


class Model:
    """Trains, evaluates and runs ``network``.

    The first fields of a batch are inputs, and the rest are labels. There are as many inputs as
    ``inputs`` has ``InputSpec``s, or else as ``forward`` has arguments.

    On several ranks, each trains on its share of a dataset, and only the first logs and saves.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in ("_prepare_amp", "_run_one_epoch", "_update_inputs", "_verify_spec"):
            if hasattr(cls, name):
                raise NotImplementedError(
                    f"{cls.__name__} overrides Paddle's Model.{name}, which Oarlock never calls; "
                    "override train_batch, eval_batch or predict_batch, or use a callback"
                )

    def __init__(self, network: Layer, inputs: Any = None, labels: Any = None) -> None:
        if isinstance(inputs, Mapping):
            inputs = [inputs[name] for name in _argument_names(network)]
        self.network = network
        self._parallel: DataParallel | None = None
        self.mode = "train"
        self.stop_training = self._was_stopped = False
        self._inputs = as_optional_list(inputs)
        self._labels = as_optional_list(labels)
        self._seen_inputs: list[InputSpec] = []
        self._optimizer: Any = None
        self._loss: Callable[..., Any] | None = None
        self._metrics: list[Metric] = []

    def prepare(
        self,
        optimizer: Any = None,
        loss: Callable[..., Any] | None = None,
        metrics: Metric | Sequence[Metric] | None = None,
        amp_configs: str | Mapping[str, Any] | None = None,
    ) -> None:
        """Sets what training needs. ``loss`` is called with the outputs, then the labels."""
        if loss is not None and not callable(loss):
            raise TypeError(f"prepare: loss must be a Layer or a function, got {quote(loss)}")
        for metric in as_optional_list(metrics):
            if not isinstance(metric, Metric):
                raise AssertionError(f"prepare: {type(metric).__name__} is not a Metric")
        level = amp_configs.get("level", "O1") if isinstance(amp_configs, Mapping) else amp_configs
        if level not in (None, "O0"):
            raise NotImplementedError(f"prepare: amp_configs={quote(amp_configs)} is not supported")
        self._optimizer, self._loss, self._metrics = optimizer, loss, as_optional_list(metrics)
        self._wrap_network()

    def _wrap_network(self) -> None:
        self._parallel = None
        is_wrapped = isinstance(self.network, DataParallel)
        if _distributed.is_distributed() and self._optimizer and not is_wrapped:
            self._parallel = DataParallel(self.network, find_unused_parameters=True)

    def parameters(self, *args: Any, **kwargs: Any) -> list[Any]:
        """The network's parameters."""
        return self.network.parameters(*args, **kwargs)

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """Prints the layers as ``oarlock.summary`` does, by default for the model's ``inputs``."""
        sizes = input_size or self._inputs or self._seen_inputs
        if not sizes:
            raise AssertionError("summary: give input_size, or give the Model its inputs")
        return summary(self.network, sizes, dtype)

    def _forward(self, mode: str, inputs: Any) -> list[Any]:
        self.mode = mode
        if mode == "train":
            self.network.train()
        else:
            self.network.eval()
        if self._parallel is not None and self._parallel._layers is not self.network:
            self._wrap_network()
        tensors = _tensors(inputs)
        if not self._seen_inputs:
            self._seen_inputs = [
                InputSpec([None, *x.shape[1:]] if x.ndim else [], x.dtype) for x in tensors
            ]
        network = self.network if self._parallel is None else self._parallel
        return as_optional_list(network(*tensors))

    def _score(self, mode: str, inputs: Any, labels: Any) -> tuple[list[Tensor], list[Any]]:
        fields = self._forward(mode, inputs) + _tensors(labels)
        losses = [] if self._loss is None else as_optional_list(self._loss(*fields))
        scores = []
        with no_grad():
            for metric in self._metrics:
                computed = as_optional_list(metric.compute(*fields))
                scores.append(
                    metric.update(*(x.numpy() if isinstance(x, Tensor) else x for x in computed))
                )
        return losses, scores

    @staticmethod
    def _result(losses: list[Tensor], scores: list[Any]) -> Any:
        arrays = [loss.numpy() for loss in losses]
        return (arrays, scores) if arrays and scores else arrays or scores

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """One step; or with ``update=False`` only its gradients, which add up.

        Returns the list of losses, paired with the list of the metrics' results if there are any.
        """
        if self._optimizer is None:
            raise AssertionError("the Model has no optimizer; give one to prepare()")
        if self._loss is None:
            raise TypeError("the Model has no loss; give one to prepare()")
        losses, scores = self._score("train", inputs, labels)
        sum(losses[1:], losses[0]).backward()
        if update:
            self._update()
        return self._result(losses, scores)

    def _update(self) -> None:
        self._optimizer.step()
        self._optimizer.clear_grad()
        self.network.clear_gradients()

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """The losses and the metrics' results of a batch, as from ``train_batch``."""
        with no_grad():
            return self._result(*self._score("eval", inputs, labels))

    def predict_batch(self, inputs: Any) -> list[np.ndarray]:
        """The network's outputs for a batch, as arrays."""
        with no_grad():
            return [output.numpy() for output in self._forward("test", inputs)]

    def _metrics_name(self) -> list[str]:
        names = [name for metric in self._metrics for name in as_optional_list(metric.name())]
        return names if self._loss is None else ["loss", *names]

    def _reset_metrics(self) -> None:
        for metric in self._metrics:
            metric.reset()

    def _len_data_loader(self, data_loader: Any) -> int | None:
        try:
            return len(data_loader)
        except TypeError:
            return None

    def _count_steps(self, batches: Any, limit: int | None = None) -> int | None:
        if limit is not None and limit < 1:
            raise AssertionError(f"num_iters must be at least 1, got {limit}")
        length = self._len_data_loader(batches)
        return length if length is None or limit is None else min(length, limit)

    def _log_scores(self, logs: dict[str, Any], result: Any) -> None:
        if self._loss is not None:
            losses = result[0] if self._metrics else result
            logs["loss"] = [float(np.mean(loss)) for loss in losses]
        for metric in self._metrics:
            names, values = as_optional_list(metric.name()), as_optional_list(metric.accumulate())
            logs.update(zip(names, values, strict=True))

    def _run_pass(
        self,
        mode: str,
        batches: Iterable[Any],
        events: _CallbackList,
        run: Callable[[int, list[Any], list[Any]], Any],
        limit: int | None = None,
    ) -> dict[str, Any]:
        """Calls ``run(step, inputs, labels)`` for each batch, and returns the last logs."""
        inputs = len(self._inputs or _argument_names(self.network)) or 1
        logs: dict[str, Any] = {}
        self._reset_metrics()
        for step, batch in enumerate(itertools.islice(batches, limit)):
            fields = leaves(batch, key=None, mappings=Mapping)
            events(f"{mode}_batch_begin", step, logs)
            try:
                result = run(step, fields[:inputs], fields[inputs:])
            except TypeError as error:
                if mode == "predict" or len(fields) > inputs:
                    raise
                raise TypeError(
                    f"{error}. The Model took all {len(fields)} fields of the batch as inputs, and "
                    "none as labels; if that is wrong, give it `inputs`"
                ) from error
            if mode != "predict":
                self._log_scores(logs, result)
            shape = getattr(fields[0], "shape", [])
            logs.update(step=step, batch_size=shape[0] if len(shape) else 1)
            events(f"{mode}_batch_end", step, logs)
        self._reset_metrics()
        return logs

    def _evaluate(
        self, batches: Iterable[Any], events: _CallbackList, limit: int | None = None
    ) -> dict[str, Any]:
        plan = {"steps": self._count_steps(batches, limit), "metrics": self._metrics_name()}
        events("eval_begin", plan)
        logs = self._run_pass("eval", batches, events, lambda _, x, y: self.eval_batch(x, y), limit)
        events("eval_end", logs)
        return logs

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | Sequence[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Callback | Sequence[Callback] | None = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Trains on a dataset or a loader for ``epochs``, or for ``num_iters`` batches if given.

        The options of batching apply to datasets only; ``batch_size`` may be a pair, for training
        and for evaluation. A scheduler is stepped after each batch.

        Setting ``stop_training``, before or during the call, ends it after an epoch. Unlike
        Paddle, the next call then starts afresh.
        """
        if accumulate_grad_batches < 1 or (eval_freq < 1 and eval_data is not None):
            raise ValueError("fit: eval_freq and accumulate_grad_batches must be at least 1")
        sizes = as_optional_list(batch_size)
        batches = _batches(train_data, sizes[0], num_workers, shuffle, drop_last)
        held_out = None if eval_data is None else _all_batches(eval_data, sizes[-1], num_workers)
        length, steps = self._count_steps(batches), self._count_steps(batches, num_iters)
        if num_iters is not None and length:
            epochs = -(-num_iters // length)

        chosen = as_optional_list(callbacks)
        for default in (ModelCheckpoint(save_freq, save_dir), LRScheduler()):
            if not any(isinstance(given, type(default)) for given in chosen):
                chosen.append(default)
        for stopper in (given for given in chosen if isinstance(given, EarlyStopping)):
            stopper.save_dir = save_dir
            if held_out is None:
                warnings.warn("EarlyStopping does nothing without eval_data", stacklevel=2)
        names = self._metrics_name()
        events = _CallbackList(
            self, chosen, log_freq, verbose, epochs=epochs, steps=steps, metrics=names
        )

        def train(step: int, inputs: list[Any], labels: list[Any]) -> Any:
            update = (step + 1) % accumulate_grad_batches == 0 or step + 1 == length
            return self.train_batch(inputs, labels, update)

        if self._was_stopped:  # The previous fit has honoured stop_training.
            self.stop_training = self._was_stopped = False
        logs: dict[str, Any] = {}
        events("train_begin", None)
        for epoch in range(epochs):
            events("epoch_begin", epoch, None)
            logs = self._run_pass("train", batches, events, train, num_iters)
            if not logs:
                raise ValueError(
                    f"fit: train_data gave no batches in epoch {epoch + 1}; it is empty, smaller "
                    "than a batch with drop_last, or an iterator that is used up"
                )
            if num_iters is not None:
                num_iters -= logs["step"] + 1
            if length is None and num_iters != 0 and (logs["step"] + 1) % accumulate_grad_batches:
                self._update()  # A stream's last batch is known only afterwards.
            _distributed.broadcast_statistics(self.network)
            events("epoch_end", epoch, logs)
            if held_out is not None and epoch % eval_freq == 0:
                logs = self._evaluate(held_out, events)
            if _distributed.any_rank(self.stop_training) or num_iters == 0:
                break
        self._was_stopped = self.stop_training
        events("train_end", logs)
        if _distributed.is_distributed():
            barrier()  # No rank returns before the first has written the checkpoints.

    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Callback | Sequence[Callback] | None = None,
        num_iters: int | None = None,
    ) -> dict[str, Any]:
        """The metrics over all of the data, and, as in Paddle, the ``loss`` of its last batch."""
        names = self._metrics_name()
        events = _CallbackList(self, as_optional_list(callbacks), log_freq, verbose, metrics=names)
        logs = self._evaluate(_all_batches(eval_data, batch_size, num_workers), events, num_iters)
        if not logs:
            raise ValueError("evaluate: eval_data has no batches")
        return {name: logs[name] for name in names}

    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Callback | Sequence[Callback] | None = None,
    ) -> list[Any]:
        """For each output, a tuple with an array per batch; or with ``stack_outputs`` one array."""
        batches = _all_batches(test_data, batch_size, num_workers)
        events = _CallbackList(self, as_optional_list(callbacks), 10, verbose, metrics=[])
        results: list[list[np.ndarray]] = []
        events("predict_begin", {"steps": self._count_steps(batches)})
        logs = self._run_pass(
            "predict", batches, events, lambda _, x, y: results.append(self.predict_batch(x))
        )
        events("predict_end", logs)
        return [np.vstack(o) if stack_outputs else o for o in zip(*results, strict=True)]

    def save(self, path: str, training: bool = True) -> None:
        """Writes ``path.pdparams``, and ``path.pdopt`` if the optimizer has state.

        A failure leaves both files as they were. With ``training=False`` it writes a program for
        inference instead, as ``jit.save`` does.
        """
        path = os.fspath(path)
        if not os.path.basename(path):
            raise AssertionError(f"save: {path!r} names no file; give a path like 'folder/model'")
        if _distributed.is_follower():
            return
        if training:
            files: dict[str, Any] = {f"{path}.pdparams": self.network.state_dict()}
            if self._optimizer is not None:
                state = self._optimizer.state_dict()
                if state or os.path.exists(f"{path}.pdopt"):  # Overwrites a stale file.
                    files[f"{path}.pdopt"] = state
            save_together(files)
        else:
            self._save_inference_model(path)

    def _save_inference_model(self, path: str) -> None:
        if not (specs := self._inputs or self._seen_inputs):
            raise RuntimeError("save: for inference, give the Model its inputs, or run it first")
        from oarlock import jit  # Slow to import, and training does not need it.

        jit.save(self.network, path, specs)

    def load(self, path: str, skip_mismatch: bool = False, reset_optimizer: bool = False) -> None:
        """Reads what ``save`` wrote. Values that are absent or of another shape are a ValueError,
        or with ``skip_mismatch`` a warning."""
        path = os.fspath(path).removesuffix(".pdparams").removesuffix(".pdopt")
        if not os.path.isfile(f"{path}.pdparams"):
            raise AssertionError(f"load: there is no file '{path}.pdparams'")
        state = load(f"{path}.pdparams")
        if not skip_mismatch and (faults := _mismatches(self.network.state_dict(), state)):
            raise ValueError(f"load: '{path}.pdparams' does not fit: {'; '.join(faults)}")
        # The optimizer loads first: if it raises, the weights are still unchanged.
        if self._optimizer is not None and not reset_optimizer and os.path.isfile(f"{path}.pdopt"):
            if are_from_different_saves(f"{path}.pdparams", f"{path}.pdopt"):
                raise ValueError(
                    f"load: '{path}.pdopt' is from another save than '{path}.pdparams', as after "
                    "a kill between the two; pass reset_optimizer=True to load the weights alone"
                )
            if slots := load(f"{path}.pdopt"):
                self._optimizer.set_state_dict(slots)
        self.network.set_state_dict(state)


def _mismatches(needed: Mapping[str, Tensor], found: Mapping[str, Tensor]) -> list[str]:
    return [
        f"{key} has shape {list(found[key].shape)}, not {list(tensor.shape)}"
        if key in found
        else f"{key} is absent"
        for key, tensor in needed.items()
        if key not in found or found[key].shape != tensor.shape
    ]
