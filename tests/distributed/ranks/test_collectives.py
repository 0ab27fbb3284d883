"""Each collective against NumPy."""

import ctypes
import os
import threading

import numpy as np
import pytest

import oarlock as paddle
import oarlock.distributed as dist
from in_ranks import (
    DEVICE,
    LAST,
    RANK,
    RANKS,
    SIZE,
    all_values,
    assert_close,
    leaf,
    own,
    several_ranks,
    values_of,
)

Op = dist.ReduceOp
REDUCTIONS = {Op.SUM: np.sum, Op.MAX: np.max, Op.MIN: np.min, Op.PROD: np.prod, Op.AVG: np.mean}
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE


def call_all(x, blocks, **options):
    """Starts every collective, then waits in the reverse order."""
    stream = dist.stream
    reduced, shared, at_last, part, handed = (x.clone() for _ in range(5))
    gathered, swapped = [], paddle.zeros_like(blocks)
    tasks = [
        stream.all_reduce(reduced, **options),
        stream.broadcast(shared, LAST, **options),
        stream.reduce(at_last, LAST, **options),
        stream.all_gather(gathered, x, **options),
        stream.reduce_scatter(part, blocks, **options),
        stream.scatter(handed, blocks if RANK == LAST else None, LAST, **options),
        stream.alltoall(swapped, blocks, **options),
    ]
    for task in reversed(tasks):
        task.wait()
    return [reduced, shared, at_last, paddle.stack(gathered), part, handed, swapped]


def expected_of_all(xs, blocks):
    at_last = xs.sum(0) if RANK == LAST else xs[RANK]
    return [
        xs.sum(0),
        xs[LAST],
        at_last,
        xs,
        blocks.sum(0)[RANK],
        blocks[LAST, RANK],
        blocks[:, RANK],
    ]


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5), (300_000,)])
@pytest.mark.parametrize("options", [{}, {"sync_op": False}, {"use_calc_stream": True}])
def test_every_collective_on_any_device(shape, options):
    results = call_all(own(*shape), own(SIZE, *shape), **options)
    expected = expected_of_all(all_values(*shape), all_values(SIZE, *shape))
    for result, wanted in zip(results, expected, strict=True):
        assert_close(result, wanted)
        assert result.place == own().place


@pytest.mark.parametrize("full_graph", [False, True])
@pytest.mark.parametrize("sync_op", [True, False])
def test_in_a_static_function_on_any_device(full_graph, sync_op):
    @paddle.jit.to_static(full_graph=full_graph)
    def static(x, blocks):
        return call_all(x * 2, blocks + 1, sync_op=sync_op)

    for step in range(1, 7):
        results = static(own(4) * step, own(SIZE, 4) * step)
        expected = expected_of_all(all_values(4) * step * 2, all_values(SIZE, 4) * step + 1)
        for result, wanted in zip(results, expected, strict=True):
            assert_close(result, wanted)
    assert (paddle.jit.explain(static).skips > 0) == full_graph


def test_a_program_neither_drops_nor_shares_a_collective():
    def step(x):
        dist.all_reduce(x * 3)
        dist.all_reduce(paddle.ones([2]))
        first, second = x + 1, x + (1 if RANK == 0 else 2)
        dist.all_reduce(first)
        dist.all_reduce(second)
        return first + second

    # The other ranks run eagerly, so every call must be there.
    run = paddle.jit.to_static(step, full_graph=True) if RANK == 0 else step
    for _ in range(5):
        assert_close(run(own(2)), 2 * all_values(2).sum(0) + 3 * SIZE - 1)


def test_a_replayed_task_leaves_its_callers_alone():
    @paddle.jit.to_static(full_graph=True)
    def summed(x):
        y = x.clone()
        dist.all_reduce(y, sync_op=False).wait()
        return y

    for _ in range(4):
        summed(own(3))
    outer = own(5)
    task = dist.all_reduce(outer, sync_op=False)
    assert_close(summed(own(3)), all_values(3).sum(0))
    task.wait()
    assert_close(outer, all_values(5).sum(0))


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize("dtype", DTYPES.split())
def test_reductions_of_every_dtype(dtype, op):
    numbers = np.array([[rank % 2, 1, 0, 3 - rank] for rank in RANKS])
    if dtype.startswith("complex"):
        numbers = numbers * (1 + 2j)
    elif dtype != "uint8":
        numbers[:, 1] = [-1 - rank for rank in RANKS]
    numbers = numbers != 0 if dtype == "bool" else numbers
    x = paddle.to_tensor(numbers[RANK]).astype(dtype)
    is_integer, is_complex = dtype[0] in "ui" or dtype == "bool", dtype.startswith("complex")
    if (is_integer and op == Op.AVG) or (is_complex and op not in (Op.SUM, Op.AVG)):
        with pytest.raises(TypeError, match=dtype):
            dist.all_reduce(x, op)
        return
    dist.all_reduce(x, op)
    assert x.tolist() == paddle.to_tensor(REDUCTIONS[op](numbers, 0)).astype(dtype).tolist()
    moved = []
    dist.all_gather(moved, paddle.to_tensor(numbers[RANK]).astype(dtype))
    assert paddle.stack(moved).tolist() == numbers.tolist()


def test_small_integers_wrap():
    x = paddle.full([200], 127, "int8")
    dist.all_reduce(x)
    assert x.tolist() == np.full([SIZE, 200], 127, "int8").sum(0, dtype="int8").tolist()


@pytest.mark.parametrize("op", [Op.MAX, Op.MIN])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_wins_from_any_rank_on_any_device(op, dtype):
    values = all_values(SIZE + 3, dtype=dtype)
    values[RANKS, RANKS] = np.nan
    values[0, -1], values[LAST, -2] = np.inf, -np.inf
    x = paddle.to_tensor(values[RANK])
    dist.all_reduce(x, op)
    np.testing.assert_array_equal(x.numpy(), REDUCTIONS[op](values, 0))


def test_views_are_read_and_written_in_place():
    x, expected = own(4, 6), values_of(RANK, 4, 6)
    dist.all_reduce(x.T[::2])
    expected[:, ::2] = all_values(4, 6).sum(0)[:, ::2]
    assert_close(x, expected)


def test_blocks_as_lists_and_as_joined_tensors():
    joined, blocks = paddle.zeros([SIZE * 2, 3]), all_values(SIZE, 2, 3)
    dist.stream.all_gather(joined, own(2, 3))
    assert_close(joined, all_values(2, 3).reshape(-1, 3))
    dist.alltoall_single(joined, own(SIZE, 2, 3).reshape([-1, 3]))
    assert_close(joined, blocks[:, RANK].reshape(-1, 3))
    listed, result = [], paddle.zeros([2, 3])
    dist.alltoall(listed, own(SIZE, 2, 3).unbind())
    assert_close(paddle.stack(listed), blocks[:, RANK])
    dist.reduce_scatter(result, own(SIZE, 2, 3).unbind(), Op.MAX)
    assert_close(result, blocks.max(0)[RANK])
    dist.scatter(result, own(SIZE, 2, 3).unbind())
    assert_close(result, blocks[0, RANK])


def test_the_write_is_outside_the_graph_and_backward_notices_it():
    x = leaf(own(3))
    loss = (x * 2).sum()
    dist.all_reduce(loss)
    loss.backward()
    assert x.grad.tolist() == [2] * 3
    saved = x.exp()
    dist.all_reduce(saved)
    with pytest.raises(RuntimeError, match="version"):
        saved.sum().backward()


def test_objects():
    gathered, shared = [], [{"from": RANK}] * (RANK + 1)
    dist.all_gather_object(gathered, "é" * RANK * 1000)
    dist.broadcast_object_list(shared, LAST)
    assert gathered == ["é" * rank * 1000 for rank in RANKS]
    assert shared == [{"from": LAST}] * SIZE


@several_ranks
@pytest.mark.parametrize("count", [0, 3, 500_000])
def test_a_ring_of_messages_on_any_device(count):
    x, first, second = own(count), paddle.zeros([count]), paddle.zeros([count])
    tasks = [dist.irecv(first, PREVIOUS), dist.irecv(second, PREVIOUS)]
    dist.isend(x, NEXT)  # Nobody waits for it, and its tensor changes at once.
    x += 1
    dist.send(x, NEXT)
    assert [task.wait() for task in tasks] == [True, True]
    assert_close(first, values_of(PREVIOUS, count))
    assert_close(second, values_of(PREVIOUS, count) + 1)


@several_ranks
@pytest.mark.parametrize("sent", [(2, "float32"), (4, "float32"), (3, "int32"), (0, "float32")])
def test_a_message_of_another_size_or_dtype_is_refused(sent):
    x = own(3)
    dist.isend(paddle.zeros([sent[0]], sent[1]), NEXT)
    with pytest.raises(
        ValueError, match=rf"recv .* \[3\], from rank {PREVIOUS}.* {sent[0]} {sent[1]}"
    ):
        dist.recv(x, PREVIOUS)
    assert_close(x, values_of(RANK, 3))


@several_ranks
def test_a_task_returns_before_the_other_ranks_call():
    x, go = own(3), paddle.zeros([1])
    if RANK == 0:
        task = dist.all_reduce(x, sync_op=False)
        assert not task.is_completed()
        dist.send(go, 1)
        while not task.is_completed():
            pass
    else:
        if RANK == 1:
            dist.recv(go, 0)
        dist.all_reduce(x)
    assert_close(x, all_values(3).sum(0))


def test_results_arrive_without_a_call_of_the_tasks_wait():
    dropped, named = own(3), own(4)
    dist.all_reduce(dropped, sync_op=False)
    task = dist.all_reduce(named, sync_op=False)
    dist.wait(named)
    assert_close(dropped, all_values(3).sum(0))
    assert_close(named, all_values(4).sum(0))
    assert task.is_completed()


@pytest.mark.parametrize("wrap", [lambda f: f, paddle.jit.to_static])
def test_a_barrier_orders_side_effects(tmp_path, wrap):
    paths = [tmp_path / "flag"]
    dist.broadcast_object_list(paths, 0)

    @wrap
    def meet():
        if RANK == LAST:
            threading.Event().wait(0.2)
            paths[0].touch()
        dist.barrier()
        assert paths[0].exists()

    meet()


@several_ranks
def test_groups():
    pairs = [dist.new_group([LAST, rank]) for rank in range(LAST)]
    for rank, pair in enumerate(pairs):
        x = own(2)
        assert dist.get_group(pair.id) is pair
        assert pair.ranks == [rank, LAST]
        if RANK not in pair.ranks:
            assert (dist.get_rank(pair), dist.get_world_size(pair)) == (-1, -1)
            with pytest.warns(UserWarning, match="no member"):
                assert dist.all_reduce(x, group=pair) is None
            continue
        assert (dist.get_rank(pair), dist.get_world_size(pair)) == (int(RANK == LAST), 2)
        dist.all_reduce(x, group=pair)
        assert_close(x, values_of(rank, 2) + values_of(LAST, 2))
        dist.broadcast(x := own(2), LAST, pair)
        assert_close(x, values_of(LAST, 2))


@several_ranks
def test_threads_with_a_group_each():
    results = {}

    def work(scale, group):
        for _ in range(30):
            dist.all_reduce(x := own(3) * scale, group=group)
            results[scale] = x

    threads = [threading.Thread(target=work, args=(i, dist.new_group())) for i in (1, 2)]
    for thread in threads[:: 1 if RANK == 0 else -1]:
        thread.start()
    for thread in threads:
        thread.join()
    for scale in (1, 2):
        assert_close(results[scale], all_values(3).sum(0) * scale)


@several_ranks
def test_ranks_that_disagree_on_a_group():
    with pytest.raises(ValueError, match=rf"rank 0 gave the ranks \[0\], but rank {LAST} gave"):
        dist.new_group([RANK])


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "needs a Tensor", lambda: dist.all_reduce(np.zeros(2))),
        (TypeError, "must be a Group", lambda: dist.all_reduce(own(2), group=0)),
        (ValueError, "ReduceOp", lambda: dist.all_reduce(own(2), 9)),
        (ValueError, f"rank {SIZE} is not one", lambda: dist.broadcast(own(2), SIZE)),
        (ValueError, "own peer", lambda: dist.send(own(2), RANK)),
        (ValueError, "name the rank", lambda: dist.irecv(own(2))),
        (ValueError, "for each of the", lambda: dist.all_gather([own(2)] * (SIZE + 1), own(2))),
        (ValueError, r"got \[7\]", lambda: dist.reduce_scatter(own(2), [own(7)] * SIZE)),
        (TypeError, "mixed", lambda: dist.all_gather([own(2, dtype="int32")] * SIZE, own(2))),
        (ValueError, "empty", lambda: dist.alltoall([], [])),
        (ValueError, "at most", lambda: dist.all_reduce(paddle.empty([2**31], "uint8"))),
        (NotImplementedError, "split", lambda: dist.alltoall_single(own(4), own(4), [1, 3])),
        (RuntimeError, "sync_op", lambda: dist.stream.all_reduce(own(), 0, None, False, True)),
        (ValueError, "some of the ranks", lambda: dist.new_group([SIZE])),
        (ValueError, "repeats", lambda: dist.new_group([0, 0])),
        (ValueError, "positive", lambda: dist.new_group(timeout=0)),
        (ValueError, "backend", lambda: dist.new_group(backend="bkcl")),
        (ValueError, "no group 999", lambda: dist.get_group(999)),
    ],
)
def test_bad_arguments_leave_the_ranks_in_step(error, words, call):
    with pytest.raises(error, match=words):
        call()
    dist.all_reduce(x := own(2))
    assert_close(x, all_values(2).sum(0))


@pytest.mark.skipif(DEVICE != "collective", reason="it looks inside that plug-in")
def test_a_plugin_gets_the_stream_that_was_asked_for():
    plugin = ctypes.CDLL(os.environ["OARLOCK_PLUGIN_PATH"] + "/plugin.so")

    def run(**options):
        x = own(100)
        dist.stream.all_reduce(x, **options).wait()
        assert_close(x, all_values(100).sum(0))
        names = "collective_stream", "upload_stream"
        return [ctypes.c_void_p.in_dll(plugin, name).value for name in names]

    own_stream, compute_stream = run()
    assert own_stream != compute_stream
    assert run(sync_op=False)[0] == own_stream
    assert run(use_calc_stream=True)[0] == compute_stream
    assert run(group=dist.new_group())[0] not in (own_stream, compute_stream)

    buffers = paddle.device.memory_stats()["system_allocations"]
    for _ in range(20):
        run(sync_op=False)
    assert paddle.device.memory_stats()["system_allocations"] == buffers

    count = ctypes.c_int.in_dll(plugin, "collective_count")
    before = count.value
    paddle.set_flags({"FLAGS_stage_collectives": True})
    run()
    paddle.set_flags({"FLAGS_stage_collectives": False})
    assert count.value == before


@pytest.mark.skipif(DEVICE == "cpu", reason="only devices have graphs")
def test_a_graph_refuses_a_collective_on_any_device():
    @paddle.jit.to_static(full_graph=True, device_graph=True)
    def step(x):
        dist.all_reduce(y := x * 2)
        return y

    with pytest.raises(RuntimeError, match="other ranks"):
        for _ in range(6):
            step(own(3))
