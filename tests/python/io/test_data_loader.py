"""Datasets, samplers and DataLoader."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import io
from oarlock.io import BatchSampler, DataLoader, Dataset, RandomSampler, TensorDataset


class Computed(Dataset):
    def __init__(self, sample):
        self.sample = sample

    def __getitem__(self, index):
        return self.sample(index)

    def __len__(self):
        return 5


class Stream(io.IterableDataset):
    def __iter__(self):
        return iter(range(3))


def contents(loader):
    return [[(t.dtype, t.stop_gradient, t.tolist()) for t in batch] for batch in loader]


@pytest.mark.parametrize(
    ("drop_last", "batches"), [(False, [[0, 1], [2, 3], [4]]), (True, [[0, 1], [2, 3]])]
)
def test_batches_come_in_order_every_epoch(drop_last, batches):
    loader = DataLoader(Computed(int), batch_size=2, drop_last=drop_last)
    assert len(loader) == len(batches)
    assert [b.tolist() for b in loader] == [b.tolist() for b in loader()] == batches


def test_shuffling_follows_numpys_seed():
    np.random.seed(3)
    expected = [np.random.permutation(5).tolist() for _ in range(2)]
    np.random.seed(3)
    loader = DataLoader(Computed(int), batch_size=5, shuffle=True)
    assert [batch.tolist() for _ in range(2) for batch in loader] == expected


@pytest.mark.parametrize("workers", [0, 1])
def test_a_pass_is_shuffled_by_iter_and_not_by_its_first_batch(workers):
    loader = DataLoader(range(20), batch_size=20, shuffle=True, num_workers=workers)
    np.random.seed(3)
    expected = [batch.tolist() for batch in loader], np.random.rand()
    np.random.seed(3)
    batches, drawn = iter(loader), np.random.rand()
    assert ([batch.tolist() for batch in batches], drawn) == expected


def test_whole_batch_indexing_matches_collating():
    tracked = paddle.to_tensor(np.arange(10.0).reshape(2, 5), stop_gradient=False)
    dataset = TensorDataset([tracked.transpose([1, 0]), paddle.arange(5), np.arange(5) > 2])
    batches = [[4, 0, 0], [-2]]
    one_by_one = DataLoader(Computed(dataset.__getitem__), batch_sampler=batches)
    assert contents(DataLoader(dataset, batch_sampler=batches)) == contents(one_by_one)


def test_batches_do_not_alias_the_dataset():
    column = paddle.zeros([2, 1])
    for (batch,) in DataLoader(TensorDataset([column]), batch_size=2):
        batch[0] = 1
    assert column.tolist() == [[0], [0]]


def test_a_tensor_dataset_subclass_is_asked_for_its_samples():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)[0]

    (batch,) = DataLoader(Doubled([paddle.arange(3)]), batch_size=3)
    assert batch.tolist() == [0, 2, 4]


def test_collating_keeps_structure_and_dtypes():
    dataset = Computed(lambda i: {"a": (i / 2, np.float32([i, i]), np.True_), "text": str(i)})
    batch = next(iter(DataLoader(dataset, batch_size=2)))
    assert batch["text"] == ["0", "1"]
    assert contents([batch["a"]]) == [
        [
            (paddle.float64, True, [0, 0.5]),
            (paddle.float32, True, [[0, 0], [1, 1]]),
            (paddle.bool, True, [True, True]),
        ]
    ]


def test_collate_fn_and_single_samples():
    loader = DataLoader(Computed(int), batch_size=5, collate_fn=lambda b: (np.array(b[::-1]), 7))
    ((reverse, plain),) = loader
    assert (reverse.tolist(), plain) == ([4, 3, 2, 1, 0], 7)
    single = DataLoader(Computed(np.ones), batch_size=None)
    assert len(single) == 5
    assert [sample.shape for sample in single] == [[0], [1], [2], [3], [4]]
    with pytest.raises(ValueError, match="shuffle"):
        DataLoader(Computed(np.ones), batch_size=None, shuffle=True)


def test_samplers():
    assert len(set(RandomSampler(range(9), num_samples=4))) == 4
    assert set(RandomSampler(range(2), replacement=True, num_samples=99)) == {0, 1}
    given = RandomSampler(range(3), generator=iter([2, 1, 0, 1]))
    assert list(BatchSampler(sampler=given, batch_size=2)) == [[2, 1], [0]]
    assert list(DataLoader([], shuffle=True)) == []


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (AssertionError, lambda: TensorDataset([paddle.ones([2]), paddle.ones([3])])),
        (AssertionError, lambda: DataLoader([1], batch_size=0)),
        (AssertionError, lambda: DataLoader([1], batch_sampler=[[0]], shuffle=True)),
        (AssertionError, lambda: DataLoader([1], timeout=-1)),
        (AssertionError, lambda: DataLoader([1], prefetch_factor=0)),
        (ValueError, lambda: DataLoader(Stream(), shuffle=True)),
        (ValueError, lambda: [len(DataLoader(Stream()))]),
        (AssertionError, lambda: io.DistributedBatchSampler([1], 1, num_replicas=2, rank=2)),
        (AssertionError, lambda: io.ConcatDataset([Stream()])),
        (AssertionError, lambda: io.WeightedRandomSampler([1, -1], 2)),
        (ValueError, lambda: io.random_split(range(7), [3, 3])),
        (ValueError, lambda: io.random_split(range(7), [8, -1])),
        (ValueError, lambda: DataLoader([1], places=["gpu:0"])),
        (TypeError, lambda: DataLoader([None])),
        (RuntimeError, lambda: DataLoader([[1], [1, 2]], batch_size=2)),
        (IndexError, lambda: DataLoader(TensorDataset([paddle.ones([1])]), batch_sampler=[[1]])),
        (ValueError, lambda: RandomSampler([1], num_samples=2)),
    ],
)
def test_bad_input(error, make):
    with pytest.raises(error):
        list(make())


def test_ragged_samples_are_named():
    with pytest.raises(ValueError, match=r"DataLoader.*\(1,\), \(2,\)"):
        list(DataLoader([np.ones(1), np.ones(2)], batch_size=2))


def test_a_stream_is_batched_as_it_comes():
    twice = io.ChainDataset([Stream(), Stream()])
    assert list(twice) == list(DataLoader(twice, batch_size=None)) == [0, 1, 2, 0, 1, 2]
    assert [b.tolist() for b in DataLoader(twice, batch_size=4)] == [[0, 1, 2, 0], [1, 2]]
    assert len(list(DataLoader(twice, batch_size=4, drop_last=True))) == 1


def test_datasets_made_of_datasets():
    joined = io.ConcatDataset([[5, 6], [], [7]])
    assert [joined[at] for at in range(-3, len(joined))] == [5, 6, 7] * 2
    assert io.ComposeDataset([[(1, 2)], [3]])[0] == (1, 2, 3)
    parts = io.random_split(range(50, 99), [0.5, 0.5])
    assert [len(part) for part in parts] == [25, 24]
    assert [*parts[0], *parts[1]] != sorted([*parts[0], *parts[1]]) == list(range(50, 99))


@pytest.mark.parametrize("shuffle", [False, True])
def test_replicas_share_out_every_sample(shuffle):
    samplers = [io.DistributedBatchSampler(range(20), 4, 3, rank, shuffle) for rank in range(3)]
    first, second = ([list(sampler) for sampler in samplers] for _ in range(2))
    assert [[len(batch) for batch in share] for share in first] == [[4, 3]] * 3
    assert len(samplers[0]) == 2
    assert sorted(at for share in first for batch in share for at in batch) == [0, *range(20)]
    assert (first != second) == shuffle
    samplers[1].set_epoch(0)
    assert list(samplers[1]) == first[1]


def test_samplers_of_some_positions():
    assert set(io.WeightedRandomSampler([0, 2, 0, 1], 99)) == {1, 3}
    assert sorted(io.SubsetRandomSampler([7, 3, 5])) == [3, 5, 7]


def test_a_pass_has_the_length_of_its_loader():
    batches = DataLoader(range(5), batch_size=2)()
    assert (len(batches), next(batches).tolist()) == (3, [0, 1])
    assert [batch.tolist() for batch in batches] == [[2, 3], [4]]


def test_samplers_join_accumulated_batches():
    plain = paddle.io.BatchSampler(range(7), batch_size=2)
    shared = paddle.io.DistributedBatchSampler(range(11), 2, 2, 1)
    plain._acc_steps = shared._acc_steps = 2
    assert (list(plain), len(plain)) == ([[0, 1, 2, 3], [4, 5, 6]], 2)
    assert (list(shared), len(shared)) == ([[2, 3, 6, 7], [10, 0]], 2)
