"""What a program sets or overrides on datasets, loaders, Model and callbacks, and bad samples."""

import multiprocessing
import os

import numpy as np
import pytest

import oarlock as paddle
from oarlock import callbacks, io, nn
from oarlock.vision import datasets

DATA = io.TensorDataset([paddle.ones([3, 1]), paddle.zeros([3, 1])])
WORKERS = [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]


class Numbers(io.Dataset):
    def __init__(self, bad=None, error=OSError):
        self.bad, self.error = bad, error

    def __getitem__(self, index):
        if index == self.bad:
            raise self.error
        return index

    def __len__(self):
        return 8


class Stream(io.IterableDataset):
    def __init__(self, numbers):
        self.numbers = numbers

    def __iter__(self):
        return map(self.numbers.__getitem__, range(8))


def outcomes(loader):
    batches, seen = iter(loader), []
    while len(seen) < 20:
        try:
            seen.append(next(batches).tolist())
        except OSError:
            seen.append("error")
        except StopIteration:
            break
    assert next(batches, None) is None
    return seen


@pytest.mark.parametrize("workers", WORKERS, ids=str)
def test_a_pass_goes_on_after_an_error_and_ends_on_stop_iteration(workers):
    loader = io.DataLoader(Numbers(2), batch_size=2, **workers)
    assert outcomes(loader) == outcomes(loader) == [[0, 1], "error", [4, 5], [6, 7]]
    loader = io.DataLoader(Numbers(3, StopIteration), batch_size=2, **workers)
    assert outcomes(loader) == outcomes(loader) == [[0, 1]]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stream_goes_on_after_an_error(workers):
    loader = io.DataLoader(Stream(Numbers(3)), batch_size=2, num_workers=workers)
    assert outcomes(loader) == [[0, 1], "error", [4, 5], [6, 7]]


def test_a_worker_that_cannot_begin_ends_the_pass():
    loader = io.DataLoader(Numbers(), num_workers=1, worker_init_fn=Numbers(0).__getitem__)
    assert outcomes(loader) == ["error"]


def test_an_exception_that_is_kept_keeps_no_workers():
    with pytest.raises(OSError) as caught:
        list(io.DataLoader(Numbers(2), num_workers=2))
    assert caught.tb and multiprocessing.active_children() == []


def test_attributes_of_a_loader():
    loader = io.DataLoader(Stream(Numbers()), batch_size=2)
    loader.batch_sampler.batch_size, loader.drop_last = 3, True
    assert outcomes(loader) == [[0, 1, 2], [3, 4, 5]]
    loader = io.DataLoader(Numbers(), batch_size=2)
    loader.auto_collate_batch = False
    assert list(loader) == list(io.DataLoader(Numbers(), batch_size=None, drop_last=True))
    assert loader.places == [paddle.CPUPlace()]
    with pytest.raises(ValueError, match="nowhere"):
        loader.places = ["nowhere"]


def test_samples_may_mix_arrays_and_tensors():
    samples = [np.ones(1, "float32"), paddle.zeros([1])]
    assert outcomes(io.DataLoader(samples, batch_size=2)) == [[[1], [0]]]
    assert outcomes(io.DataLoader(samples[::-1], batch_size=2)) == [[[0], [1]]]


def test_a_split_draws_from_the_generator_that_it_is_given():
    first, _ = io.random_split(range(9), [5, 4], np.random.default_rng(1))
    assert list(first) == np.random.default_rng(1).permutation(9)[:5].tolist()


def test_a_distributed_sampler_refuses_to_drop_a_longer_datasets_samples():
    sampler = io.DistributedBatchSampler(range(4), 2, 2, 0)
    sampler.dataset = range(6)
    with pytest.raises(AssertionError, match="total_size"):
        list(sampler)


def test_overrides_of_datasets(tmp_path):
    class FirstSamples(io.ConcatDataset):
        cumsum = staticmethod(lambda parts: [1, 2])

    class OnlyCats(datasets.DatasetFolder):
        def _find_classes(self, dir):
            return ["cat"], {"cat": 7}

    class OneDigit(datasets.MNIST):
        def _parse_dataset(self):
            self.images, self.labels = [np.zeros(784)], [[4]]

    class Flagged(datasets.Cifar10):
        def _load_data(self):
            self.data = [self.flag]

    assert list(FirstSamples([[1, 2], [3, 4]])) == [1, 3]
    for name in ("cat", "dog"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.png").touch()
    assert OnlyCats(tmp_path).targets == [7]
    assert OneDigit("images", "labels", backend="cv2")[0][1] == [4]
    assert Flagged("archive", "test").data == ["test_batch"]


def prepared(kind=paddle.Model):
    model = kind(nn.Linear(1, 1))
    model.prepare(paddle.optimizer.SGD(0.0, parameters=model.parameters()), nn.MSELoss())
    return model


def test_overrides_of_a_model():
    calls = set()

    def noting(name):
        return lambda *arguments: calls.add(name) or getattr(paddle.Model, name)(*arguments)

    names = {"train_batch", "eval_batch", "_reset_metrics", "_metrics_name", "_len_data_loader"}
    prepared(type("Noting", (paddle.Model,), {n: noting(n) for n in names})).fit(DATA, DATA)
    assert calls == names
    with pytest.raises(NotImplementedError, match="_run_one_epoch"):
        type("Custom", (paddle.Model,), {"_run_one_epoch": print})


def test_overrides_of_callbacks(tmp_path):
    lines = []

    class Logger(callbacks.ProgBarLogger):
        def _updates(self, logs, mode):
            lines.append((mode, self.epoch, self.train_step))

    class SecondOnly(callbacks.ModelCheckpoint):
        def _is_save(self):
            return self.epoch == 1

    stopper = callbacks.EarlyStopping(patience=1)
    stopper.monitor_op = lambda value, best: True
    chosen = [Logger(2), SecondOnly(1, tmp_path), stopper]
    prepared().fit(DATA, DATA, epochs=3, callbacks=chosen)
    assert lines[-4:] == [("train", 2, 2), ("train", 2, 3), ("eval", 2, 3), ("eval", 2, 3)]
    assert os.listdir(tmp_path) == ["1.pdparams"]


def test_frequencies_of_what_never_happens_are_not_checked():
    prepared().fit(DATA, eval_freq=0, log_freq=0, save_freq=0, verbose=0)
