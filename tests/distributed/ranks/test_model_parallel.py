"""Differentiable collectives, and split layers against whole ones."""

import copy
import pickle

import numpy as np
import pytest

import oarlock as paddle
import oarlock.distributed as dist
import oarlock.nn.functional as F
from in_ranks import (
    LAST,
    RANK,
    RANKS,
    SIZE,
    all_values,
    assert_close,
    assert_same_on_all_ranks,
    leaf,
    own,
    several_ranks,
    values_of,
)
from oarlock import nn
from oarlock.distributed import differentiable
from oarlock.distributed.fleet import meta_parallel as split

# What each rank gets, from all ranks' tensors.
ON_ONE_PROCESS = {
    "sum_over_ranks": lambda xs, _: sum(xs),
    "concat_over_ranks": lambda xs, _: paddle.concat(xs, 1),
    "sum_and_split": lambda xs, rank: sum(xs).split(SIZE, 1)[rank],
    "exchange_parts": lambda xs, rank: paddle.concat([x.split(SIZE, 1)[rank] for x in xs], 1),
}


@pytest.mark.parametrize("name", ON_ONE_PROCESS)
def test_derivatives_of_the_sum_of_all_losses(name):
    def derivatives(ys, ranks, xs):
        loss = sum((y.sin() * (rank + 1)).sum() for y, rank in zip(ys, ranks, strict=True))
        first = paddle.grad(loss, xs, create_graph=True)
        return first, paddle.grad(sum(g.square().sum() for g in first), xs)

    shape = 2, 2 * SIZE, 3
    xs = [paddle.to_tensor(x, stop_gradient=False) for x in all_values(*shape, dtype="float64")]
    ys = [ON_ONE_PROCESS[name](xs, rank) for rank in RANKS]
    x = leaf(own(*shape, dtype="float64"))
    y = getattr(differentiable, name)(x, *([] if name == "sum_over_ranks" else [-2]))
    assert_close(y, ys[RANK], 1e-12)
    for ours, all_ranks in zip(
        derivatives([y], [RANK], [x]), derivatives(ys, RANKS, xs), strict=True
    ):
        assert_close(ours[0], all_ranks[RANK], 1e-10)


@pytest.mark.parametrize("returns_all", [False, True])
def test_a_static_function_keeps_the_order_of_backward(returns_all):
    def branches(x):
        a, b, c = (differentiable.sum_over_ranks(x * scale).sin() for scale in (1, 2, 3))
        return (a + c, b * c, a * b) if returns_all else (a + 2 * b + 3 * c,)

    def gradient(function):
        x = leaf(own(3))
        sum(y.sum() for y in function(x)).backward()
        return x.grad

    expected = gradient(branches)
    function = paddle.jit.to_static(branches, full_graph=True) if RANK == 0 else branches
    for _ in range(5):
        assert_close(gradient(function), expected)


class Block(nn.Layer):
    def __init__(self, is_split, group=None):
        super().__init__()
        paddle.seed(0)
        if is_split:
            self.table = split.VocabParallelEmbedding(24, 12, mp_group=group)
            self.mix = split.ColumnParallelLinear(12, 12, has_bias=True, mp_group=group)
            self.project = split.RowParallelLinear(12, 6, mp_group=group)
            self.up = split.ColumnParallelLinear(6, 36, None, True, False, mp_group=group)
            self.down = split.RowParallelLinear(36, 6, input_is_parallel=True, mp_group=group)
            self.head = split.ColumnParallelLinear(6, 24, gather_output=False, mp_group=group)
            self.loss = split.ParallelCrossEntropy(group, ignore_index=3)
        else:
            self.table = nn.Embedding(24, 12)
            self.mix, self.project = nn.Linear(12, 12), nn.Linear(12, 6)
            self.up, self.down = nn.Linear(6, 36), nn.Linear(36, 6)
            self.head = nn.Linear(6, 24, bias_attr=False)
            self.loss = nn.CrossEntropyLoss(ignore_index=3, reduction="none")
        self.norm = nn.LayerNorm(6)

    def forward(self, ids, labels):
        x = self.project(self.mix(self.table(ids)).tanh())
        x = x + self.down(F.gelu(self.up(self.norm(x))))
        return self.loss(self.head(x), labels)


def momentum(parameters, clip=None):
    clip = clip or nn.ClipGradByGlobalNorm(0.3)
    return paddle.optimizer.Momentum(0.2, 0.9, parameters, grad_clip=clip)


def train(model, rows=slice(None), make_optimizer=momentum):
    optimizer = make_optimizer(model.parameters())
    losses = []
    for step in range(5):
        ids, labels = np.random.default_rng(step).integers(24, size=[2, 4, 9])
        labels[:, 0] = 3
        losses.append(model(paddle.to_tensor(ids[rows]), paddle.to_tensor(labels[rows, :, None])))
        losses[-1].mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    return paddle.stack(losses)


def assert_parts_of(model, plain, group=None):
    for part, whole in zip(model.parameters(), plain.parameters(), strict=True):
        if part.is_distributed:
            part = differentiable.concat_to_shared(part.detach(), part.split_axis, group)
        assert_close(part, whole)


@pytest.mark.parametrize("mode", ["eager", "static", "copy"])
def test_a_split_block_equals_the_plain_one_on_any_device(mode):
    model, plain = Block(True), Block(False)
    assert model.up.weight.shape == [6, 36 // SIZE]
    if mode == "static":
        model = paddle.jit.to_static(model, full_graph=True)
    model = pickle.loads(pickle.dumps(copy.deepcopy(model))) if mode == "copy" else model
    assert_close(train(model), train(plain))
    assert_parts_of(model, plain)
    assert_same_on_all_ranks(model.norm.parameters())


@pytest.mark.parametrize(
    "make",
    [
        lambda parameters: momentum(parameters, nn.ClipGradByNorm(0.05)),
        lambda parameters: momentum(parameters, nn.ClipGradByNorm(0.05).__call__),
        lambda parameters: paddle.optimizer.Lamb(0.05, epsilon=0.01, parameters=parameters),
    ],
    ids=["clipped in C++", "clipped in Python", "Lamb"],
)
def test_norms_are_those_of_whole_weights(make):
    model, plain = Block(True), Block(False)
    assert_close(train(model, make_optimizer=make), train(plain, make_optimizer=make))
    assert_parts_of(model, plain)


@pytest.mark.skipif(SIZE != 4, reason="needs two ranks each way")
def test_data_and_model_parallel_together():
    rows = [dist.new_group(ranks) for ranks in ([0, 1], [2, 3])][RANK // 2]
    columns = [dist.new_group(ranks) for ranks in ([0, 2], [1, 3])][RANK % 2]
    model, plain = paddle.DataParallel(Block(True, rows), group=columns), Block(False)
    half = slice(2 * columns.rank, 2 * columns.rank + 2)
    assert_close(train(model, half), train(plain)[:, half])
    assert_parts_of(model, plain, rows)


def test_cross_entropy_of_extreme_logits():
    logits = values_of(0, 3, 2 * SIZE) * 1000
    logits[0, :-1] = -np.inf
    labels = paddle.to_tensor([2 * SIZE - 1, 0, -100])
    whole = paddle.to_tensor(logits, stop_gradient=False)
    part = paddle.to_tensor(logits[:, 2 * RANK : 2 * RANK + 2], stop_gradient=False)
    ours = split.ParallelCrossEntropy()(part, labels)
    expected = F.cross_entropy(whole, labels, reduction="none")
    paddle.autograd.backward([ours, expected])
    assert_close(ours[:, 0], expected)
    assert_close(part.grad, whole.grad[:, 2 * RANK : 2 * RANK + 2])


def test_an_overflow_in_one_part_skips_the_step_on_every_rank(request):
    paddle.set_flags({"FLAGS_amp_on_cpu": True})
    request.addfinalizer(lambda: paddle.set_flags({"FLAGS_amp_on_cpu": False}))
    layer = split.ColumnParallelLinear(2, SIZE, gather_output=False)
    before, scaler = layer.weight.clone(), paddle.amp.GradScaler(init_loss_scaling=2.0)
    scaler.scale(layer(paddle.ones([2])).sum() * (np.inf if RANK == LAST else 1)).backward()
    scaler.step(paddle.optimizer.SGD(1.0, layer.parameters()))
    assert layer.weight.tolist() == before.tolist()


def test_a_weight_is_assigned_whole_or_as_a_part():
    whole = values_of(0, 2, SIZE)
    for given in (whole, whole[:, RANK : RANK + 1]):
        layer = split.ColumnParallelLinear(2, SIZE, nn.initializer.Assign(given))
        assert_close(layer(paddle.eye(2)), whole)


@several_ranks
def test_refusals(tmp_path):
    with pytest.raises(NotImplementedError, match="RowParallelLinear needs other ranks"):
        paddle.jit.save(split.RowParallelLinear(SIZE, 2), str(tmp_path / "net"), [own(1, SIZE)])
    with pytest.raises(ValueError, match=f"{SIZE + 1} cannot be split"):
        split.RowParallelLinear(SIZE + 1, 2)
    with pytest.raises(ValueError, match=r"sum_and_split.*cannot be split"):
        differentiable.sum_and_split(own(SIZE + 1))
    for bad in (-1, 2 * SIZE):
        with pytest.raises(IndexError, match=f"vocab_parallel_embedding.* {bad} "):
            split.VocabParallelEmbedding(2 * SIZE, 3)(paddle.to_tensor([0, bad]))
        with pytest.raises(IndexError, match=f"parallel_cross_entropy.* {bad} "):
            split.ParallelCrossEntropy()(own(1, 2), paddle.to_tensor([bad]))
    with pytest.raises(ValueError, match="is split between ranks"):
        paddle.DataParallel(Block(True).to(dtype="float64"))
    with pytest.raises(NotImplementedError, match="split between ranks"):
        paddle.optimizer.LBFGS(parameters=Block(True).parameters())
