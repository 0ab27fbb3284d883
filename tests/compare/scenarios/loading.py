"""Samplers, streams and worker processes."""

import random

import numpy as np
import paddle

from . import attempt

io = paddle.io


def _load(dataset, **options):
    return [*iter(io.DataLoader(dataset, use_shared_memory=False, **options))]


def distributed_batches():
    for length in (2, 17, 20):
        for options in ({}, {"shuffle": True}, {"drop_last": True}):
            samplers = [
                io.DistributedBatchSampler(range(length), 4, 3, rank, **options)
                for rank in range(3)
            ]
            yield f"{length} {list(options)}", [(len(s), list(s), list(s)) for s in samplers]
    yield "one replica", list(io.DistributedBatchSampler(range(5), 2))
    yield "bad rank", attempt(lambda: len(io.DistributedBatchSampler(range(5), 2, 2, 2)))


def weighted_sampler():
    np.random.seed(1)
    yield "draws", list(io.WeightedRandomSampler(np.array([1.0, 3, 6, 4]), 9))


def streams():
    class Uneven(io.IterableDataset):
        def __iter__(self):
            info = io.get_worker_info()
            for at in range(3 if info and info.id else 7):
                yield np.array([at, info.id if info else -1])

    yield "here", _load(Uneven(), batch_size=2)
    yield "workers", _load(Uneven(), batch_size=2, num_workers=2, drop_last=True)
    yield "length", attempt(len, io.DataLoader(Uneven()))
    yield "shuffled", attempt(io.DataLoader, Uneven(), shuffle=True)


def worker_seeds():
    class Draws(io.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, at):
            return np.array([at, random.random(), np.random.rand()])

    np.random.seed(1)
    drawn = paddle.concat(_load(Draws(), num_workers=2, shuffle=True))
    yield "order", drawn[:, 0]
    yield "Python's generator", drawn[:, 1]
    yield "NumPy's generator", drawn[:, 2]
