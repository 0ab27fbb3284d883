"""Training on several ranks against one process with the whole batch."""

import contextlib
import copy
import gc
import json
import weakref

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

# Small enough for several buckets.
BUCKETS = {"comm_buffer_size": 2e-4, "last_comm_buffer_size": 1e-4}
MODES = ["eager", "model", "full_graph", "step", "first_rank"]


class Net(nn.Layer):
    """Each sample takes one of three experts, so ranks leave different ones out."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(40, 4, sparse=True)
        self.never_used = nn.Linear(2, 2)
        self.conv = nn.Conv2D(2, 3, 3, bias_attr=False)
        self.norm = nn.BatchNorm2D(3)
        self.experts = nn.LayerList(nn.Linear(16, 5) for _ in range(3))
        self.head = nn.Linear(5, 3)

    def forward(self, images, ids, experts):
        features = F.tanh(self.norm(self.conv(images))).flatten(1)
        runs = paddle.concat([features, self.table(ids).sum(1)], 1).split(len(experts))
        chosen = [self.experts[expert](run) for expert, run in zip(experts, runs, strict=True)]
        return self.head(F.tanh(paddle.concat(chosen)))


def batch_of(ranks, number):
    def draw(rank):
        rng = np.random.default_rng([rank, number])
        images = (rng.standard_normal([4, 2, 4, 4]) + rank).astype("float32")
        return images, rng.integers(30, size=[4, 3]), rng.integers(3, size=4)

    fields = [paddle.to_tensor(np.concatenate(x)) for x in zip(*map(draw, ranks), strict=True)]
    return *fields, tuple((rank + number // 3) % 3 for rank in ranks)


def train(model, ranks, mode="eager", accumulation=1, no_sync=contextlib.nullcontext):
    clip = nn.ClipGradByGlobalNorm(0.8)
    optimizer = paddle.optimizer.Momentum(0.1, 0.9, model.parameters(), grad_clip=clip)

    def step(images, ids, labels, experts):
        F.cross_entropy(model(images, ids, experts), labels).backward()

    step = paddle.jit.to_static(step) if mode == "step" else step
    for number in range(8 * accumulation):
        updates = (number + 1) % accumulation == 0
        with contextlib.nullcontext() if updates else no_sync():
            step(*batch_of(ranks, number))
        if updates:
            gradient = getattr(model, "_layers", model).table.weight.grad
            assert gradient.is_selected_rows()
            optimizer.step()
            optimizer.clear_grad(set_to_zero=number % 3 == 0)


def compare_with_one_process(mode, accumulation, uses_no_sync=True):
    paddle.seed(0)
    train(plain := Net(), RANKS, accumulation=accumulation)
    paddle.seed(RANK)
    net = nn.SyncBatchNorm.convert_sync_batchnorm(Net())
    if mode in ("model", "full_graph") or (mode == "first_rank" and RANK == 0):
        net = paddle.jit.to_static(net, full_graph=mode == "full_graph")
    model = paddle.DataParallel(net, find_unused_parameters=True, **BUCKETS)
    no_sync = model.no_sync if uses_no_sync else contextlib.nullcontext
    train(model, [RANK], mode, accumulation, no_sync)
    assert list(model.state_dict()) == list(plain.state_dict())
    for ours, expected in zip(model.parameters(), plain.parameters(), strict=True):
        assert_close(ours, expected)
    assert net.never_used.weight.grad is None
    assert_same_on_all_ranks(model.parameters())


@pytest.mark.parametrize("accumulation", [1, 3])
@pytest.mark.parametrize("mode", MODES)
def test_training_equals_one_process(mode, accumulation):
    compare_with_one_process(mode, accumulation)


def test_accumulation_without_no_sync_on_any_device():
    compare_with_one_process("eager", 2, uses_no_sync=False)


def small_model(**options):
    paddle.seed(0)
    plain = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1))
    return paddle.DataParallel(copy.deepcopy(plain), **(BUCKETS | options)), plain


def assert_mean_gradients(model, plain, loss_of, tolerance=1e-5):
    """For three passes, since the first has no buckets."""
    for _ in range(3):
        model.clear_gradients(False)
        plain.clear_gradients(False)
        loss_of(model, own(4, 3), RANK).backward()
        for rank in RANKS:
            (loss_of(plain, paddle.to_tensor(values_of(rank, 4, 3)), rank) / SIZE).backward()
        for ours, expected in zip(model.parameters(), plain.parameters(), strict=True):
            assert (ours.grad is None) == (expected.grad is None)
            if expected.grad is not None:
                assert ours.grad.dtype == expected.grad.dtype
                assert_close(ours.grad.to_dense(), expected.grad.to_dense(), tolerance)


class Custom(nn.LayerList):
    def __init__(self, function, layers):
        super().__init__(layers)
        self.function = function

    def forward(self, x, rank):
        return self.function(self, x, rank)


def called(model, x, rank):
    return model(x, rank)


def squares(model, x, _):
    return model(x.astype(model.parameters()[0].dtype)).square().sum()


def test_buffers_and_frozen_parameters_come_from_the_first_rank():
    layer = nn.Linear(2, 2)
    layer.register_buffer("counts", paddle.to_tensor([RANK + 1]), persistable=False)
    layer.weight.set_value(own(2, 2))
    layer.weight.stop_gradient = True
    paddle.DataParallel(layer)
    assert_close(layer.weight, values_of(0, 2, 2))
    assert (layer.counts.tolist(), layer.weight.stop_gradient) == ([1], True)


def test_a_parameter_is_frozen_and_thawed():
    paddle.seed(0)
    plain = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1))
    plain[0].weight.stop_gradient = True
    model = paddle.DataParallel(copy.deepcopy(plain), **BUCKETS)
    for is_frozen in (True, False, True):
        plain[0].weight.stop_gradient = model._layers[0].weight.stop_gradient = is_frozen
        plain[0].weight.clear_gradient(False)
        model._layers[0].weight.clear_gradient(False)
        assert_mean_gradients(model, plain, squares)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float16", 1e-2)])
def test_a_cast_after_wrapping(dtype, tolerance):
    model, plain = small_model()
    assert_mean_gradients(model, plain, squares)
    assert_mean_gradients(model.to(dtype=dtype), plain.to(dtype=dtype), squares, tolerance)


def test_a_loss_with_second_derivatives():
    def residual(model, x, _):
        x.stop_gradient = False
        u = model(x)
        (slope,) = paddle.grad(u.sum(), x, create_graph=True)
        return (slope + u).square().mean()

    assert_mean_gradients(*small_model(), residual)


def test_ranks_that_use_layers_in_different_orders():
    def loss(layers, x, rank):
        for layer in list(layers)[:: 1 if rank % 2 else -1]:
            x = layer(x).tanh()
        return x.sum()

    paddle.seed(0)
    plain = Custom(loss, [nn.Linear(3, 3) for _ in range(6)])
    assert_mean_gradients(paddle.DataParallel(copy.deepcopy(plain), **BUCKETS), plain, called)


def test_nested_passes_that_reach_a_parameter_twice():
    class Nested(paddle.autograd.PyLayer):
        @staticmethod
        def forward(context, x, model):
            context.x, context.model = x.detach(), model
            return model(x)

        @staticmethod
        def backward(context, gradient):
            with paddle.enable_grad():
                context.model(x := leaf(context.x)).backward(gradient)
            return x.grad

    def loss(model, x, rank):
        x.stop_gradient = False
        recomputed = dist.fleet.recompute(model, x * 2)
        twice = Nested.apply(x * 3, model) if rank == LAST else 0
        return (recomputed + Nested.apply(x, model) + twice).sum()

    assert_mean_gradients(*small_model(), loss)


@pytest.mark.parametrize("dense_rank", [None, LAST])
def test_a_table_that_some_ranks_skip_or_read_densely(dense_rank):
    def loss(table, _, rank):
        rows = table[0](paddle.to_tensor([[rank, 5, 5][: rank + 1]])).square().sum()
        dense = table[0].weight.sum() if rank == dense_rank else 0
        return table[1].weight.sum() + dense + (rows if rank != 1 else 0)

    paddle.seed(0)
    plain = Custom(loss, [nn.Embedding(9, 2, sparse=True), nn.Embedding(1, 1)])
    model = paddle.DataParallel(copy.deepcopy(plain), find_unused_parameters=True)
    assert_mean_gradients(model, plain, called)
    gradient = model.parameters()[0].grad
    assert gradient.is_selected_rows() == (dense_rank is None)
    if dense_rank is None:
        assert set(gradient.rows()) == set(plain[0].weight.grad.rows())


def test_two_models_in_one_pass():
    (first, plain), (second, _) = small_model(), small_model()
    for _ in range(3):
        for model in (first, second, plain):
            model.clear_gradients()
        losses = [squares(model, own(4, 3), 0) for model in [first, second][:: 1 if RANK else -1]]
        sum(losses).backward()
        (squares(plain, paddle.to_tensor(all_values(4, 3)), 0) / SIZE).backward()
        for model in (first, second):
            assert_close(model.parameters()[0].grad, plain[0].weight.grad)


@several_ranks
def test_a_group_of_some_ranks():
    group = dist.new_group([0, LAST])
    if group.is_member():
        layer = paddle.DataParallel(nn.Linear(3, 1, bias_attr=False), group=group)
        layer(own(3)).backward()
        assert_close(layer.parameters()[0].grad[:, 0], (values_of(0, 3) + values_of(LAST, 3)) / 2)


@several_ranks
def test_an_unused_parameter_is_named_on_every_rank():
    model, plain = small_model()
    skip = model._layers[4].register_forward_post_hook(lambda _, x, y: x[0] if RANK == LAST else y)
    with pytest.raises(RuntimeError, match=rf"'4.weight' on rank {LAST}.*find_unused_parameters"):
        model(own(4, 3)).sum().backward()
    skip.remove()
    assert_mean_gradients(model, plain, squares)


def with_gradient_hook(layer, hook):
    return layer.register_forward_post_hook(lambda _, x, y: y.register_hook(hook) and None)


@several_ranks
@pytest.mark.parametrize("failing", [1, 4])
def test_a_pass_that_fails_on_one_rank_fails_on_all_and_the_next_works(failing):
    model, plain = small_model()
    assert_mean_gradients(model, plain, squares)
    fault = with_gradient_hook(model._layers[failing], lambda _: 1 / (LAST - RANK) and None)
    error = ZeroDivisionError if RANK == LAST else RuntimeError
    with pytest.raises(error, match=rf"division|failed on rank {LAST}"):
        model(own(4, 3)).sum().backward()
    fault.remove()
    assert_mean_gradients(model, plain, squares)


def test_only_the_passes_of_its_calls_are_averaged():
    stale, plain = small_model()
    stale(own(4, 3))
    model = paddle.DataParallel(stale._layers)
    if RANK == 0:
        del stale
        model._layers(own(4, 3)).sum().backward()
    assert_mean_gradients(model, plain, squares)

    held = model.parameters()[0].grad
    first, second = (squares(model, own(4, 3), 0) for _ in range(2))
    first.backward()
    second.backward()
    assert_close(held, plain[0].weight.grad * 3)


def test_averaging_by_hand():
    model, plain = small_model()
    with model.no_sync():
        loss = squares(model, own(4, 3), 0)
    loss.backward()
    gradient = model.parameters()[0].grad
    assert_close(gradient, paddle.grad(squares(plain, own(4, 3), 0), plain[0].weight)[0])
    dist.fleet.utils.hybrid_parallel_util.fused_allreduce_gradients(model.parameters(), None)
    (squares(plain, paddle.to_tensor(all_values(4, 3)), 0) / SIZE).backward()
    assert_close(gradient, plain[0].weight.grad)


@several_ranks
def test_a_wrapper_that_is_never_called_says_so(capfd):
    model, _ = small_model()
    for _ in range(2):
        model._layers(own(4, 3)).sum().backward()
    assert capfd.readouterr().err.count("not averaged") == 1


def test_a_saved_program_runs_on_one_rank(tmp_path):
    model = paddle.DataParallel(nn.Sequential(nn.Linear(3, 2), nn.SyncBatchNorm(2)))
    model(own(4, 3)).sum().backward()
    if RANK == 0:
        paddle.jit.save(model, str(tmp_path / "net"), [paddle.static.InputSpec([None, 3])])
        loaded = paddle.jit.load(str(tmp_path / "net"))
        assert_close(loaded(own(5, 3)), model.eval()(own(5, 3)))


@several_ranks
def test_models_that_disagree():
    with pytest.raises(ValueError, match=rf"'weight' as float32 \[2, 1\], but rank {LAST} gave"):
        paddle.DataParallel(nn.Linear(2, RANK + 1))


@several_ranks
def test_refusals():
    model, _ = small_model()
    with pytest.raises(NotImplementedError, match="create_graph"):
        paddle.autograd.backward(squares(model, own(4, 3), 0), create_graph=True)
    with pytest.raises(TypeError, match="copied"):
        copy.deepcopy(model)
    model._layers.append(nn.Linear(1, 1))
    with pytest.raises(RuntimeError, match=r"'5.weight' is new"):
        model(own(4, 3))


@several_ranks
def test_a_trace_shows_buckets_starting_inside_backward(tmp_path):
    paddle.seed(0)
    model = paddle.DataParallel(
        nn.Sequential(*(nn.Linear(256, 256) for _ in range(8))), comm_buffer_size=0.6
    )
    model(own(64, 256)).sum().backward()
    # The rest of the pass outlasts the thread that moves the buckets on.
    with_gradient_hook(model._layers[0], lambda _: np.linalg.norm(values_of(0, 10**7)) and None)
    path = tmp_path / "trace.json"
    with paddle.profiler.Profiler(on_trace_ready=lambda profiler: profiler.export(path)):
        model(own(64, 256)).sum().backward()
    events = json.loads(path.read_text())["traceEvents"]
    last_rule = max(e["ts"] for e in events if e["name"].startswith("Local_linear"))
    starts = [e for e in events if e["name"] == "distributed.all_reduce kernel launch"]
    assert sum(e["ts"] < last_rule for e in starts) >= 2
    under_way = [e for e in events if e.get("cat") == "Communication"]
    seen = []
    dist.all_gather_object(seen, any(e["ts"] < last_rule for e in under_way))
    assert any(seen)


@pytest.mark.parametrize("data_format", ["NCL", "NLC"])
def test_sync_batch_norm_of_uneven_batches_to_second_order_on_any_device(data_format):
    counts = [3, 0, 1, 4][:SIZE]
    whole = values_of(0, sum(counts), 2, 2, dtype="float64") + 1000
    weights = paddle.to_tensor(values_of(1, *whole.shape, dtype="float64"))
    rows = slice(sum(counts[:RANK]), sum(counts[: RANK + 1]))

    def run(layer, rows):
        x = paddle.to_tensor(whole[rows], stop_gradient=False)
        y = layer.to(dtype="float64")(x)
        (first,) = paddle.grad((y**3 * weights[rows]).sum(), x, create_graph=True)
        (second,) = paddle.grad(first.square().sum(), x)
        return y, first, second

    plain, synced = (
        kind(2, data_format=data_format) for kind in (nn.BatchNorm1D, nn.SyncBatchNorm)
    )
    for ours, expected in zip(run(synced, rows), run(plain, slice(None)), strict=True):
        assert_close(ours, expected[rows], 1e-9)
    assert_close(synced._mean, plain._mean, 1e-9)
    assert_close(synced._variance, plain._variance, 1e-9)
    if RANK == 0:  # It needs no other rank now.
        x = paddle.to_tensor(whole)
        assert_close(synced.eval()(x), plain.eval()(x), 1e-9)


def test_lbfgs_follows_the_mean_loss():
    def fit(model, x):
        model.to(dtype="float64")
        x = paddle.to_tensor(x, "float64")
        optimizer = paddle.optimizer.LBFGS(
            max_iter=6, line_search_fn="strong_wolfe", parameters=model.parameters()
        )

        def closure():
            optimizer.clear_grad()
            loss = (model(x) - 1).square().mean()
            loss.backward()
            return loss

        return optimizer.step(closure)

    model, plain = small_model()
    assert_close(fit(model, values_of(RANK, 4, 3)), fit(plain, all_values(4, 3)))
    assert_close(model.parameters()[0], plain[0].weight)


def test_the_sampler_deals_out_every_sample():
    dealt = []
    sampler = paddle.io.DistributedBatchSampler(range(24), 2, shuffle=True)
    dist.all_gather_object(dealt, list(sampler))
    assert sorted(np.ravel(dealt)) == list(range(24))


def test_a_model_fits_as_one_process_does(tmp_path):
    x, y = paddle.to_tensor(values_of(0, 24, 3)), paddle.to_tensor(values_of(0, 24, 1))
    data = paddle.io.TensorDataset([x, y])
    _, plain = small_model()
    model = paddle.Model(copy.deepcopy(plain))
    model.prepare(paddle.optimizer.SGD(0.1, model.parameters()), nn.MSELoss())

    class StopOnOneRank(paddle.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            self.model.stop_training = RANK == LAST

    options = {"save_dir": tmp_path, "shuffle": False, "callbacks": StopOnOneRank(), "verbose": 0}
    model.fit(data, batch_size=12 // SIZE, epochs=5, **options)
    optimizer = paddle.optimizer.SGD(0.1, plain.parameters())
    for rows in (slice(12), slice(12, 24)):
        F.mse_loss(plain(x[rows]), y[rows]).backward()
        optimizer.step()
        optimizer.clear_grad()
    (predicted,) = model.predict(data, 5, stack_outputs=True, verbose=0)
    assert_close(predicted, plain(x))
    assert (tmp_path / "final.pdparams").exists() == (RANK == 0)


def test_a_fitted_model_is_the_same_on_all_ranks_and_on_disk(tmp_path):
    folders = [tmp_path]
    dist.broadcast_object_list(folders, 0)
    model = paddle.Model(nn.Sequential(nn.BatchNorm1D(3), nn.Linear(3, 3)))
    model.prepare(paddle.optimizer.SGD(0.1, model.parameters()), nn.MSELoss())
    data = paddle.io.TensorDataset([paddle.to_tensor(values_of(0, 24, 3))] * 2)
    model.fit(data, batch_size=2, save_dir=folders[0], verbose=0)
    model.load(folders[0] / "final") if RANK == LAST else None
    assert_same_on_all_ranks(model.parameters())


def test_a_hook_that_refers_to_the_model_does_not_keep_it():
    model = paddle.DataParallel(nn.Linear(3, 2))
    model._layers.weight.register_hook(lambda gradient, model=model: gradient * 2)
    gc.collect()
    model(own(4, 3)).sum().backward()
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_gradients_are_averaged_though_the_wrapper_was_dropped():
    layer = nn.Linear(1, 1)
    loss = paddle.DataParallel(layer)(paddle.full([1, 1], float(RANK))).sum()
    gc.collect()
    loss.backward()
    assert float(layer.weight.grad) == pytest.approx(LAST / 2)
