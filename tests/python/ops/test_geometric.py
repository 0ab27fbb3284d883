"""What the op table leaves out of message passing, and sampling and numbering subgraphs."""

import collections
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oarlock as paddle
from oarlock import geometric

tensor = paddle.to_tensor
# The neighbours of nodes 0, 1 and 2.
ROW, STARTS = tensor([10, 11, 12, 13, 20], "int32"), tensor([0, 4, 4, 5], "int32")


@pytest.mark.parametrize("how", ["sum", "mean", "max", "min"])
def test_a_large_graph_at_any_thread_count(how):
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(300, 3, 11)), rng.normal(size=(3001, 3, 1))
    sources, destinations = rng.integers(0, 300, (2, 3001))

    def run(threads):
        paddle.set_num_threads(threads)
        x, y = (tensor(array, stop_gradient=False) for array in arrays)
        ids = tensor(sources), tensor(destinations)
        results = [
            geometric.send_ue_recv(x, y, *ids, "mul", how),
            geometric.send_u_recv(x, *ids, how),
            geometric.send_uv(x, x, *ids, "mul"),
        ]
        results += paddle.grad(sum(result.square().sum() for result in results), [x, y])
        return [result.numpy() for result in results]

    before = paddle.get_num_threads()
    try:
        alone, shared = run(1), run(3)
    finally:
        paddle.set_num_threads(before)
    for first, second in zip(alone, shared, strict=True):
        assert_array_equal(first, second)
    messages = arrays[0][sources] * arrays[1]
    want = [getattr(messages[destinations == node], how)(0) for node in range(300)]
    assert_allclose(alone[0], want, atol=1e-12)


def test_ties_nan_and_unsorted_segments():
    x = tensor([1.0, 5.0, 1.0, -np.inf], stop_gradient=False)
    largest = geometric.segment_max(x, tensor([2, 0, 2, 3]))
    assert largest.tolist() == [5, 0, 1, -np.inf]
    assert paddle.grad(largest.sum(), x)[0].tolist() == [1, 1, 1, 1]
    for reduce in (geometric.segment_max, geometric.segment_min):
        assert reduce(tensor([1, np.nan, 2, np.nan, 1]), tensor([0, 0, 0, 1, 1])).isnan().all()


def test_graphs_without_edges():
    x, none = paddle.ones([2, 3]).requires_grad_(), paddle.zeros([0], "int64")
    assert geometric.segment_mean(x[:0], none).shape == [0, 3]
    assert geometric.send_uv(x, x, none, none).shape == [0, 3]
    for how in ("mean", "max"):
        received = geometric.send_ue_recv(x, x[:0], none, none, "mul", how, tensor([4]))
        assert received.tolist() == [[0] * 3] * 4
        assert paddle.grad(received.sum(), x)[0].tolist() == [[0] * 3] * 2


def test_older_names():
    x, ids = tensor([1.0, 2.0, 6.0]), tensor([0, 0, 1])
    assert paddle.incubate.graph_send_recv(x, paddle.arange(3), ids, "mean").tolist() == [1.5, 6, 0]
    assert paddle.incubate.segment_sum(x, ids).tolist() == [3, 6]
    losses = [paddle.incubate.identity_loss(x, how).tolist() for how in (0, "mean", "none")]
    assert losses == [9, 3, [1, 2, 6]]


def test_sampling_takes_all_of_few_neighbours():
    found = geometric.sample_neighbors(ROW, STARTS, tensor([2, 1, 0]), -1, ROW * 2, True)
    assert [x.tolist() for x in found] == [[20, 10, 11, 12, 13], [1, 0, 4], [40, 20, 22, 24, 26]]
    assert [x.tolist() for x in geometric.sample_neighbors(ROW, STARTS, tensor([0]), 0)] == [
        [],
        [0],
    ]


@pytest.mark.parametrize("weights", [None, [1.0, 2.0, 5.0, 0.0, 1.0]])
def test_pairs_of_neighbours_come_as_often_as_they_should(weights):
    paddle.seed(1)
    nodes = paddle.zeros([20_000], "int32")
    if weights is None:
        drawn, counts = geometric.sample_neighbors(ROW, STARTS, nodes, 2)
    else:
        drawn, counts = geometric.weighted_sample_neighbors(ROW, STARTS, tensor(weights), nodes, 2)
    assert (drawn.dtype, set(counts.tolist())) == (paddle.int32, {2})
    seen = collections.Counter(map(tuple, (drawn.reshape([-1, 2]) - 10).tolist()))
    shares = np.array(weights[:4]) / 8 if weights else np.full(4, 0.25)
    for a, b in itertools.product(range(4), repeat=2):
        want = (a != b) * shares[a] * shares[b] / (1 - shares[a])
        assert seen[a, b] / len(nodes) == pytest.approx(want, abs=0.01 * (want > 0))


def test_reindexing():
    nodes, neighbors, counts = tensor([5, 1, 2]), tensor([8, 9, 5, 8]), tensor([2, 0, 2], "int32")
    found = geometric.reindex_graph(nodes, neighbors, counts)
    assert [x.tolist() for x in found] == [[3, 4, 0, 3], [0, 0, 2, 2], [5, 1, 2, 8, 9]]
    found = geometric.reindex_heter_graph(
        nodes, [neighbors, tensor([7])], [counts, 1 - counts // 2]
    )
    assert [x.tolist()[4:] for x in found] == [[5], [1], [9, 7]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x, ids: geometric.send_u_recv(x, ids + 1, ids), "send_u_recv.*index 2"),
        (lambda x, ids: geometric.send_u_recv(x, ids, ids, out_size=1), "send_u_recv.*index 1"),
        (lambda x, ids: geometric.send_u_recv(x, ids, ids[:1]), "2 sources and 1 destinations"),
        (lambda x, ids: geometric.send_u_recv(x, ids, ids, "prod"), "reduce_op.*'prod'"),
        (lambda x, ids: geometric.send_ue_recv(x, x[:1], ids, ids), "there are 2 edges"),
        (lambda x, ids: geometric.send_uv(x, x[:1], ids, ids), "send_uv.*index 1"),
        (lambda x, ids: geometric.segment_sum(x, ids - 1), "segment_sum.*index -1"),
        (lambda x, ids: geometric.sample_neighbors(ROW, STARTS, ids + 2), "node 3 is outside"),
        (lambda x, ids: geometric.sample_neighbors(ROW, STARTS * 2, ids), r"edges \[0, 8\), of 5"),
        (lambda x, ids: geometric.reindex_graph(ids, ids, ids), "do not add up to the 2"),
    ],
)
def test_bad_graphs(call, words):
    with pytest.raises((ValueError, IndexError), match=words):
        call(paddle.ones([2, 3]), tensor([0, 1]))
