"""DataLoader's worker processes."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
import traceback

import numpy as np
import pytest

import oarlock as paddle
from oarlock.io import DataLoader, Dataset, IterableDataset, TensorDataset, get_worker_info
from support.graphs import run_alone


class Computed(Dataset):
    def __init__(self, sample, length=8):
        self.sample, self.length = sample, length

    def __getitem__(self, index):
        return self.sample(index)

    def __len__(self):
        return self.length


@pytest.fixture(autouse=True)
def no_process_is_left():
    yield
    assert multiprocessing.active_children() == []


def values(loader):
    return [batch.tolist() for batch in loader]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_order_is_kept_when_the_first_worker_is_slow():
    def sample(at):
        time.sleep(0.1 * (at == 0))
        return at, get_worker_info().id, os.getpid()

    batches = [values(batch) for batch in DataLoader(Computed(sample), batch_size=2, num_workers=3)]
    positions, workers, pids = np.concatenate(batches, 1).tolist()
    assert (positions, workers) == (list(range(8)), [0, 0, 1, 1, 2, 2, 0, 0])
    assert len(set(pids) - {os.getpid()}) == 3
    assert get_worker_info() is None


def test_requests_and_batches_larger_than_a_pipe():
    data = TensorDataset([paddle.arange(600_000), paddle.ones([600_000], "bfloat16")])
    batches = list(DataLoader(data, batch_size=200_000, num_workers=1, timeout=60))
    assert np.array_equal(paddle.concat([ids for ids, _ in batches]).numpy(), np.arange(600_000))
    assert batches[0][1].dtype == paddle.bfloat16


def test_workers_load_ahead_but_only_so_far(tmp_path):
    data = Computed(lambda at: (tmp_path / str(at)).touch() or at, 99)
    batches = iter(DataLoader(data, num_workers=2, prefetch_factor=3))
    assert eventually(lambda: len(os.listdir(tmp_path)) == 6)
    next(batches)
    assert eventually(lambda: len(os.listdir(tmp_path)) >= 7)
    time.sleep(0.1)
    assert len(os.listdir(tmp_path)) == 7


def test_a_pass_that_gives_no_batch_leaves_no_worker():
    batches = iter(DataLoader(range(8), num_workers=2))
    assert len(multiprocessing.active_children()) == 2
    del batches
    assert multiprocessing.active_children() == []


def test_generators_differ_by_worker_and_epoch_and_follow_numpys_seed():
    data = Computed(lambda _: np.array([random.random(), np.random.rand(), paddle.rand([]).item()]))
    loader = DataLoader(data, batch_size=4, num_workers=2)
    np.random.seed(1)
    first, second = values(loader), values(loader)
    assert len(np.unique([first, second])) == 2 * 8 * 3
    np.random.seed(1)
    assert values(loader) == first


class Range(IterableDataset):
    start, end = 0, 7

    def __iter__(self):
        return iter(range(self.start, self.end))


@pytest.mark.parametrize("persistent", [False, True])
def test_worker_init_fn_splits_a_stream_unevenly(persistent):
    def split(number):
        mine = get_worker_info().dataset
        mine.start, mine.end = [(0, 5), (5, 5), (5, 7)][number]

    options = {"worker_init_fn": split, "persistent_workers": persistent}
    loader = DataLoader(Range(), batch_size=2, num_workers=3, **options)
    next(iter(loader))
    assert values(loader) == values(loader) == [[0, 1], [5, 6], [2, 3], [4]]


def test_persistent_workers_outlast_a_break_and_end_with_the_loader():
    data = Computed(lambda at: np.array([at, os.getpid()]))
    loader = DataLoader(data, num_workers=2, persistent_workers=True)
    first = values(loader)
    next(iter(loader))
    assert values(loader) == first
    assert [(a[0, 0].item(), b[0, 0].item()) for a, b in zip(loader, loader, strict=True)] == [
        (at, at) for at in range(8)
    ]
    assert len(multiprocessing.active_children()) == 2


def test_a_break_ends_even_a_worker_that_is_stuck():
    loader = DataLoader(Computed(lambda at: time.sleep(999) if at else 0), num_workers=2)
    for _ in loader:
        assert len(multiprocessing.active_children()) == 2
        break
    assert multiprocessing.active_children() == []


def test_an_exception_arrives_in_its_turn_with_its_traceback():
    def faulty_sample(at):
        return {0: 0, 1: 1}[at]

    batches = iter(DataLoader(Computed(faulty_sample), num_workers=2))
    assert [next(batches).item(), next(batches).item()] == [0, 1]
    with pytest.raises(KeyError) as caught:
        next(batches)
    assert caught.value.args == (2,)
    assert "in faulty_sample" in "".join(traceback.format_exception(caught.value))
    del batches  # The pass could go on, so it has its workers still.


def raise_what_cannot_be_pickled(_):
    raise ValueError("broken", threading.Lock())


@pytest.mark.parametrize(
    ("sample", "options", "error", "words"),
    [
        (raise_what_cannot_be_pickled, {}, RuntimeError, "ValueError.*broken"),
        (sys.exit, {}, RuntimeError, "SystemExit"),
        (int, {"worker_init_fn": lambda number: 1 / number}, ZeroDivisionError, "zero"),
        (int, {"collate_fn": lambda _: threading.Lock()}, TypeError, "pickle"),
        (lambda _: os._exit(3), {}, RuntimeError, "worker 0 .* exit code 3"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "signal 9"),
        (lambda _: time.sleep(999), {"timeout": 0.1}, RuntimeError, "timed out"),
    ],
)
def test_failures_are_errors(sample, options, error, words):
    with pytest.raises(error, match=words):
        list(DataLoader(Computed(sample), num_workers=2, persistent_workers=True, **options))


def test_a_program_may_end_in_the_middle_of_a_pass():
    script = """
        print("once")
        batches = iter(paddle.io.DataLoader(range(99), num_workers=2, persistent_workers=True))
        next(batches)
    """
    assert run_alone(script) == "once\n"


def test_workers_end_when_their_parent_is_killed():
    script = """
import time, oarlock
def stick(_):
    print(flush=True)
    time.sleep(60)
list(oarlock.io.DataLoader(range(9), num_workers=2, collate_fn=stick))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b"\n\n"
        parent.kill()
        parent.communicate(timeout=30)  # The workers hold the pipe open for as long as they live.


class Reusing(Dataset):
    """Large samples, each in the array of the one before."""

    def __init__(self):
        self.array = np.zeros((300, 400), "float32")

    def __len__(self):
        return 40

    def __getitem__(self, index):
        self.array[:] = index
        return {"whole": self.array, "columns": self.array.T, "part": self.array[:2], "at": index}


def test_large_arrays_arrive_whole_and_leave_no_file_open():
    loader = DataLoader(Reusing(), batch_size=None, num_workers=2, persistent_workers=True)
    next(iter(loader))
    before = len(os.listdir("/proc/self/fd"))
    samples = list(loader)
    assert len(os.listdir("/proc/self/fd")) <= before
    assert len(samples) == 40
    for index, sample in enumerate(samples):
        for name, shape in {"whole": (300, 400), "columns": (400, 300), "part": (2, 400)}.items():
            np.testing.assert_array_equal(
                sample[name], np.full(shape, index, "float32"), strict=True
            )
