"""Optimizers and clipping, on row-sparse gradients."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.optimizer import SGD, Adam, AdamW, Momentum

START = np.random.default_rng(0).normal(size=(7, 3))
BATCHES = [[1, 4, 1, 1], [2, 4], [], [6, 1, 6]]


def layer_of(sparse, dtype="float64"):
    return nn.Embedding(*START.shape, sparse=sparse, _weight=paddle.to_tensor(START, dtype))


def seed_for(ids):
    """Quarters, whose sums are exact in every dtype."""
    return np.random.default_rng(len(ids)).integers(-8, 9, (len(ids), START.shape[1])) / 4


def backward(layer, ids):
    layer(paddle.to_tensor(ids, "int64")).backward(
        paddle.to_tensor(seed_for(ids), layer.weight.dtype)
    )


def dense_gradient(ids):
    gradient = np.zeros_like(START)
    np.add.at(gradient, ids, seed_for(ids))
    return gradient


def train(algorithm, options, sparse, dtype="float64", batches=BATCHES):
    """The table and the optimizer's state. A dense bias is trained beside it."""
    layer = layer_of(sparse, dtype)
    bias = paddle.to_tensor([1.0, 2.0], dtype, stop_gradient=False)
    optimizer = algorithm(learning_rate=0.1, parameters=[layer.weight, bias], **options)
    for ids in batches:
        backward(layer, ids)
        (bias * bias).sum().backward()
        assert layer.weight.grad.is_selected_rows() == sparse
        optimizer.step()
        optimizer.clear_grad()
    state = optimizer.state_dict()
    masters = state.pop("master_weights", {})
    tensors = [layer.weight, bias, *state.values(), *masters.values()]
    return [x.astype("float64").numpy() for x in tensors]


def assert_same(got, want, rtol=0):
    for x, y in zip(got, want, strict=True):
        np.testing.assert_allclose(x, y, rtol=rtol)


ALGORITHMS = [
    (SGD, {}),
    (SGD, {"weight_decay": 0.1}),
    (Momentum, {}),
    (Momentum, {"use_nesterov": True, "weight_decay": 0.1, "rescale_grad": 0.5}),
    (Adam, {}),
    (Adam, {"amsgrad": True}),
    (AdamW, {"weight_decay": 0.1}),
]
PRECISIONS = [("float32", False), ("float64", False), ("float16", False), ("bfloat16", True)]


@pytest.mark.parametrize(("dtype", "mastered"), PRECISIONS)
@pytest.mark.parametrize(("algorithm", "options"), ALGORITHMS)
def test_updates_equal_the_dense_ones(algorithm, options, dtype, mastered):
    options = {**options, "multi_precision": mastered}
    assert_same(train(algorithm, options, True, dtype), train(algorithm, options, False, dtype))


@pytest.mark.parametrize("amsgrad", [False, True])
@pytest.mark.parametrize(("algorithm", "decay"), [(Adam, 0), (AdamW, 0.2)])
def test_lazy_mode_touches_only_the_listed_rows(algorithm, decay, amsgrad):
    table, first, second, largest = START.copy(), *np.zeros((3, *START.shape))
    for step, ids in enumerate(BATCHES, 1):
        rows = sorted(set(ids))
        gradient = dense_gradient(ids)[rows]
        first[rows] = 0.9 * first[rows] + 0.1 * gradient
        second[rows] = 0.5 * second[rows] + 0.5 * gradient**2
        largest = np.maximum(largest, second)
        root = np.sqrt((largest if amsgrad else second)[rows] / (1 - 0.5**step))
        table[rows] *= 1 - 0.1 * decay
        table[rows] -= 0.1 * first[rows] / (1 - 0.9**step) / (root + 1e-8)
    options = {"lazy_mode": True, "beta2": 0.5, "weight_decay": decay, "amsgrad": amsgrad}
    got = train(algorithm, options, sparse=True)
    assert_same([got[0], got[2], got[4]], [table, first, second], rtol=1e-12)


@pytest.mark.parametrize(("dtype", "mastered"), PRECISIONS)
def test_lazy_mode_equals_dense_when_every_row_is_listed(dtype, mastered):
    options = {"lazy_mode": True, "multi_precision": mastered}
    batches = [[3, *range(7)], [*range(7), 0, 0]]
    assert_same(*(train(AdamW, options, sparse, dtype, batches) for sparse in (True, False)))


def test_a_group_can_ask_for_lazy_mode():
    layer = layer_of(sparse=True)
    adam = AdamW(parameters=[{"params": [layer.weight], "lazy_mode": True}])
    backward(layer, [2])
    adam.step()
    assert (layer.weight.numpy() != START).any(1).nonzero()[0].tolist() == [2]


def test_adam_refuses_weight_decay_before_it_changes_anything():
    layer, bias = layer_of(sparse=True), paddle.to_tensor([1.0], stop_gradient=False)
    adam = Adam(parameters=[bias, layer.weight], weight_decay=0.1)
    backward(layer, [2])
    bias.sum().backward()
    with pytest.raises(RuntimeError, match=r"weight_decay.*parameter 1.*row-sparse"):
        adam.step()
    assert (bias.item(), layer.weight.tolist(), adam.state_dict()) == (1, START.tolist(), {})


def test_a_parameters_own_regularizer_decays_every_row():
    layer = layer_of(sparse=True)
    layer.weight.regularizer = paddle.regularizer.L2Decay(0.5)
    backward(layer, [2])
    SGD(0.1, [layer.weight]).step()
    assert_same([layer.weight.numpy()], [START * 0.95 - 0.1 * dense_gradient([2])], rtol=1e-12)


def test_a_strided_table_is_updated():
    weight = paddle.to_tensor(START.T.copy()).T.detach()
    layer = nn.Embedding(*START.shape, sparse=True, _weight=weight)
    backward(layer, [2, 5, 2])
    SGD(0.5, [layer.weight]).step()
    assert weight.tolist() == (START - 0.5 * dense_gradient([2, 5, 2])).tolist()


CLIPS = {
    "global": (nn.ClipGradByGlobalNorm(0.5), lambda g: g * 0.5 / np.linalg.norm(g)),
    "norm": (nn.ClipGradByNorm(0.5), lambda g: g * 0.5 / np.linalg.norm(g)),
    "loose norm": (nn.ClipGradByNorm(100), lambda g: g),
    "value": (nn.ClipGradByValue(0.75), lambda g: g.clip(-0.75, 0.75)),
    "positive value": (nn.ClipGradByValue(1, 0.25), lambda g: g.clip(0.25, 1)),
}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", CLIPS)
def test_clipping_sees_the_summed_rows(name, sparse):
    clip, reference = CLIPS[name]
    layer, exempt = layer_of(sparse), layer_of(sparse)
    exempt.weight.need_clip = False
    backward(layer, BATCHES[0])
    backward(exempt, BATCHES[0])
    gradient = dense_gradient(BATCHES[0])
    weights = [layer.weight, exempt.weight]

    pairs = clip([*((w, w.grad.clone()) for w in weights), (layer.weight, None)])
    assert_same([g.to_dense().numpy() for _, g in pairs], [reference(gradient), gradient], 1e-12)
    assert pairs[0][1].is_selected_rows() == (sparse and name != "positive value")

    SGD(1.0, weights, grad_clip=clip).step()
    assert_same(
        [w.numpy() for w in weights], [START - reference(gradient), START - gradient], 1e-12
    )
    if sparse or name != "global":
        assert layer.weight.grad.to_dense().tolist() == gradient.tolist()


@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-12), ("float16", 0)])
@pytest.mark.parametrize("name", CLIPS)
def test_clipped_training_equals_the_dense_one(name, dtype, rtol):
    options = {"grad_clip": CLIPS[name][0]}
    assert_same(train(Momentum, options, True, dtype), train(Momentum, options, False, dtype), rtol)


def test_bad_limits_are_refused():
    with pytest.raises(ValueError, match="must not be negative"):
        nn.ClipGradByNorm(-1)
    for limits in [(-1,), (1, 2), (np.nan,)]:
        with pytest.raises(ValueError, match="must not exceed"):
            nn.ClipGradByValue(*limits)


@pytest.mark.parametrize(
    ("algorithm", "options", "dtype"),
    [
        (SGD, {}, "float32"),
        (SGD, {}, "float16"),
        (SGD, {"grad_clip": nn.ClipGradByGlobalNorm(1)}, "float32"),
        (SGD, {"grad_clip": nn.ClipGradByValue(1)}, "float32"),
        (AdamW, {"lazy_mode": True, "multi_precision": True}, "float16"),
    ],
)
def test_a_step_allocates_nothing_that_grows_with_the_table(algorithm, options, dtype):
    def peak_of_a_step(height):
        layer = nn.Embedding(height, 4, sparse=True, dtype=dtype)
        optimizer = algorithm(parameters=layer.parameters(), **options)
        ids = paddle.arange(100)
        for _ in range(2):  # The first step makes the state.
            paddle._C.reset_peak_memory()
            before = paddle._C.memory_stats()["allocated_bytes"]
            (layer(ids) + layer(ids)).sum().backward()
            optimizer.step()
            optimizer.clear_grad()
        return paddle._C.memory_stats()["peak_allocated_bytes"] - before

    assert 0 < peak_of_a_step(100_000) == peak_of_a_step(100)
