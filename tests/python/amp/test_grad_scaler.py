import copy
import math

import numpy as np
import pytest

import oarlock as paddle
from oarlock import amp, nn
from oarlock.amp import GradScaler
from oarlock.jit import explain, to_static
from support.static_cases import both_modes


@pytest.fixture(autouse=True)
def on_the_cpu(set_flags):
    set_flags(amp_on_cpu=True)


def weight(dtype="float32"):
    return paddle.to_tensor([1.0], dtype, stop_gradient=False)


def scale_of(scaler):
    return scaler.state_dict()["scale"].item()


def take_step(scaler, optimizer, loss):
    optimizer.clear_grad()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()


def test_the_scale_follows_runs_of_steps():
    w, seen = weight(), []
    sgd = paddle.optimizer.SGD(0.125, [w])
    scaler = GradScaler(True, 8, 4, 0.25, incr_every_n_steps=2, decr_every_n_nan_or_inf=2)
    for slope in [1, 1, 1, math.inf, 1, math.nan, -math.inf, 1]:
        take_step(scaler, sgd, w.sum() * slope)
        seen.append((w.item() * 8, scale_of(scaler)))
    assert seen == [(7, 8), (6, 32), (5, 32), (5, 32), (4, 32), (4, 32), (4, 8), (3, 8)]


@pytest.mark.parametrize(("start", "slope"), [(2.0**127, 0), (2.0**-126, math.inf)])
def test_the_scale_stays_usable(start, slope):
    w, scaler = weight(), GradScaler(init_loss_scaling=start, incr_every_n_steps=1)
    take_step(scaler, paddle.optimizer.SGD(0.1, [w]), w.sum() * slope)
    assert scale_of(scaler) == start


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_one_bad_gradient_skips_the_whole_step(dtype):
    good, bad = weight(), weight(dtype)
    adam = paddle.optimizer.AdamW(0.1, parameters=[{"params": [good]}, {"params": [bad]}])
    take_step(GradScaler(), adam, good.sum() + (bad * math.inf).sum())
    assert good.item() == bad.item() == 1 and adam.state_dict() == {}


def test_a_large_finite_gradient_is_no_overflow():
    w = weight()
    take_step(GradScaler(init_loss_scaling=2), paddle.optimizer.SGD(2.0**-120, [w]), w * 2.0**120)
    assert w.item() == 0


def test_scaling_saves_a_gradient_that_float16_would_lose():
    w, x = weight(), paddle.ones([1, 1])
    for scaler, expected in [(GradScaler(False), 0), (GradScaler(), 2**-30)]:
        with amp.auto_cast():
            loss = (x @ w).sum() * 2**-30
        take_step(scaler, paddle.optimizer.SGD(0.0, [w]), loss)
        assert w.grad.item() == expected


def test_unscale_serves_every_kind_of_gradient_once():
    half, twice, unused = weight("float16"), weight(), weight()
    table = nn.Embedding(4, 1, sparse=True)
    sgd = paddle.optimizer.SGD(0.0, [half, twice, twice, unused, table.weight])
    scaler = GradScaler(init_loss_scaling=2**18)
    loss = half.astype("float32") + twice + table(paddle.to_tensor([1, 1])).sum()
    scaler.scale(loss / 16).backward()
    scaler.unscale_(sgd)
    scaler.step(sgd)
    assert half.grad.item() == twice.grad.item() == 1 / 16 and unused.grad is None
    assert table.weight.grad.to_dense().flatten().tolist() == [0, 1 / 8, 0, 0]


def test_each_optimizer_skips_by_its_own_gradients():
    a, b = weight(), weight()
    scaler = GradScaler()
    scaler.scale(a * math.inf + b).backward()
    optimizers = [paddle.optimizer.SGD(1.0, [w]) for w in (a, b)]
    for optimizer in optimizers:
        scaler.step(optimizer)
    scaler.update()
    assert (a.item(), b.item(), scale_of(scaler)) == (1, 0, 32768)


@pytest.mark.parametrize("calls", ["step step", "unscale_ unscale_", "step unscale_"])
def test_calls_out_of_order(calls):
    scaler, sgd = GradScaler(), paddle.optimizer.SGD(1.0, [weight()])
    first, second = (getattr(scaler, name) for name in calls.split())
    first(sgd)
    with pytest.raises(RuntimeError, match="since the last update"):
        second(sgd)
    scaler.update()
    second(sgd)


def test_a_fixed_scale_needs_no_update():
    w, scaler = weight(), GradScaler(init_loss_scaling=4, use_dynamic_loss_scaling=False)
    sgd = paddle.optimizer.SGD(1.0, [w])
    for slope in (1, math.inf, 1):
        sgd.clear_grad()
        scaler.scale(w * slope).backward()
        scaler.step(sgd)
    assert (w.item(), scale_of(scaler)) == (-1, 4)


def test_minimize_steps_and_updates():
    w, scaler = weight(), GradScaler()
    sgd = paddle.optimizer.SGD(1.0, [w])
    (loss := scaler.scale(w)).backward()
    assert scaler.minimize(sgd, loss)[1][0][0] is w
    (loss := scaler.scale(w * math.inf)).backward()
    assert scaler.minimize(sgd, loss) == (None, None)
    assert (w.item(), scale_of(scaler)) == (0, 32768)


def test_settings_and_state():
    scaler, w = GradScaler(), weight()
    settings = {"init_loss_scaling": 8, "incr_ratio": 3, "decr_ratio": 0.25}
    settings |= {"incr_every_n_steps": 2, "decr_every_n_nan_or_inf": 5}
    for name, value in settings.items():
        getattr(scaler, f"set_{name}")(value)
    sgd = paddle.optimizer.SGD(1.0, [w])
    take_step(scaler, sgd, w)
    loaded = GradScaler(use_dynamic_loss_scaling=False)
    loaded.load_state_dict(scaler.state_dict())
    for other in (loaded, copy.deepcopy(scaler)):
        assert {name: getattr(other, f"get_{name}")() for name in settings} == settings
        assert other.is_enable() and other.is_use_dynamic_loss_scaling()
        take_step(other, sgd, w)
        assert other.scale(paddle.ones([])).item() == 24
    assert scale_of(scaler) == 8


def test_bad_settings_change_nothing():
    scaler = GradScaler()
    state = scaler.state_dict()
    for call, error, words in [
        (lambda: GradScaler(incr_ratio=1), AssertionError, "incr_ratio"),
        (lambda: GradScaler(init_loss_scaling=0), ValueError, "positive"),
        (lambda: scaler.set_decr_ratio(1), AssertionError, "decr_ratio"),
        (lambda: scaler.set_incr_every_n_steps(0), AssertionError, "positive"),
        (lambda: scaler.load_state_dict({}), RuntimeError, "empty"),
        (lambda: scaler.load_state_dict(state | {"scale": -1, "incr_ratio": 9}), ValueError, "-1"),
        (lambda: scaler.scale(3), TypeError, "tensor"),
        (lambda: scaler.step(3), TypeError, "optimizer"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert scaler.state_dict() == state


def train(wrap_pass, wrap_step, level):
    """The scales and the final weights of a run in which some steps overflow."""
    paddle.seed(0)
    net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
    adam = paddle.optimizer.Adam(0.05, parameters=net.parameters())
    amp.decorate(net, adam, level)
    scaler = GradScaler(init_loss_scaling=2**18, incr_every_n_steps=5)

    @wrap_pass
    def both_passes(x):
        with amp.auto_cast(level=level):
            loss = nn.functional.mse_loss(net(x), x[:, :1])
        scaler.scale(loss).backward()
        return loss

    @wrap_step
    def step(x):
        loss = both_passes(x)
        scaler.step(adam)
        scaler.update()
        adam.clear_grad()
        return loss

    history = [(step(x).item(), scale_of(scaler)) for x in paddle.randn([40, 16, 4]).unbind()]
    return *zip(*history, strict=True), both_passes, step


@both_modes
@pytest.mark.parametrize("level", ["O1", "O2"])
@pytest.mark.parametrize("whole_step", [False, True])
def test_static_training_equals_eager(whole_step, level, full_graph):
    def eager(function):
        return function

    losses, scales, *_ = train(eager, eager, level)
    assert losses[-1] < losses[0] / 5 and set(np.sign(np.diff(scales))) == {-1, 0, 1}
    static = to_static(full_graph=full_graph)
    wrappers = (eager, static) if whole_step else (static, eager)
    static_losses, static_scales, both_passes, step = train(*wrappers, level)
    assert static_scales == scales
    np.testing.assert_allclose(static_losses, losses, rtol=1e-5)
    if whole_step:
        assert explain(step).skips == 0
    elif full_graph:
        assert explain(both_passes).skips > 30
