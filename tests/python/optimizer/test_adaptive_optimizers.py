"""The optimizers beyond SGD, Momentum and Adam; L1Decay; and minimize."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oarlock as paddle
import test_row_sparse_updates as sparse
from oarlock import nn
from oarlock.optimizer import (
    ASGD,
    SGD,
    Adadelta,
    Adagrad,
    Adam,
    Adamax,
    AdamW,
    Lamb,
    Momentum,
    NAdam,
    RAdam,
    RMSProp,
    Rprop,
)
from oarlock.regularizer import L1Decay, L2Decay
from support.static_cases import both_modes, compare_with_eager, data
from test_optimizers import RATE, Halving, parameter, step, trained


# Each is a generator that is sent a parameter and its gradient, and yields the change.
def adagrad(epsilon=1e-6, initial_accumulator_value=0):
    total, change = initial_accumulator_value, None
    while True:
        _, g = yield change
        total = total + g * g
        change = RATE * g / (np.sqrt(total) + epsilon)


def adadelta(epsilon=1e-6, rho=0.95):
    gradients = updates = update = 0
    while True:
        _, g = yield RATE * update
        gradients = rho * gradients + (1 - rho) * g * g
        update = g * np.sqrt(updates + epsilon) / np.sqrt(gradients + epsilon)
        updates = rho * updates + (1 - rho) * update**2


def adamax(beta1=0.9, beta2=0.999, epsilon=1e-8):
    mean = largest = count = change = 0
    while True:
        _, g = yield change
        count += 1
        mean, largest = beta1 * mean + (1 - beta1) * g, np.fmax(abs(g), beta2 * largest + epsilon)
        change = RATE * mean / largest / (1 - beta1**count)


def rmsprop(rho=0.95, epsilon=1e-6, momentum=0, centered=False):
    mean = square = change = 0
    while True:
        _, g = yield change
        mean, square = rho * mean + (1 - rho) * g, rho * square + (1 - rho) * g * g
        change = momentum * change + RATE * g / np.sqrt(square - centered * mean**2 + epsilon)


def lamb(lamb_weight_decay=0.01, beta1=0.9, beta2=0.999, epsilon=1e-6, always_adapt=False):
    mean = square = count = change = 0
    while True:
        p, g = yield change
        count += 1
        mean, square = beta1 * mean + (1 - beta1) * g, beta2 * square + (1 - beta2) * g * g
        change = mean / (1 - beta1**count) / (np.sqrt(square / (1 - beta2**count)) + epsilon)
        change = change + lamb_weight_decay * p
        if (lamb_weight_decay or always_adapt) and p.any() and change.any():
            change = change * np.sqrt((p * p).sum() / (change * change).sum())
        change = RATE * change


def nadam(beta1=0.9, beta2=0.999, epsilon=1e-8, momentum_decay=0.004):
    mean = square = count = change = 0
    while True:
        _, g = yield change
        count += 1
        mean, square = beta1 * mean + (1 - beta1) * g, beta2 * square + (1 - beta2) * g * g
        mu = beta1 * (1 - 0.96 ** (np.arange(1, count + 2) * momentum_decay) / 2)
        ahead = mu[-1] * mean / (1 - mu.prod()) + (1 - mu[-2]) * g / (1 - mu[:-1].prod())
        change = RATE * ahead / (np.sqrt(square / (1 - beta2**count)) + epsilon)


def radam(beta1=0.9, beta2=0.999, epsilon=1e-8):
    mean = square = count = change = 0
    while True:
        _, g = yield change
        count += 1
        mean, square = beta1 * mean + (1 - beta1) * g, beta2 * square + (1 - beta2) * g * g
        change, limit = RATE * mean / (1 - beta1**count), 2 / (1 - beta2) - 1
        if (rho := limit - 2 * count * beta2**count / (1 - beta2**count)) > 5:
            change *= np.sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho))
            change *= np.sqrt(1 - beta2**count) / (np.sqrt(square) + epsilon)


def asgd(batch_num=1):
    history, change = [], None
    while True:
        history.append((yield change)[1])
        change = RATE * np.mean(history[-batch_num:], 0)


def rprop(learning_rate_range=(1e-5, 50), etas=(0.5, 1.2)):
    last, size = 0, RATE
    while True:
        _, g = yield size * np.sign(last)
        size = size * np.select([g * last < 0, g * last > 0], etas, 1)
        last, size = np.where(g * last < 0, 0, g), np.clip(size, *learning_rate_range)


def reference(kind, p, gradients, weight_decay=0, **options):
    rule = globals()[kind.__name__.lower()](**options)
    next(rule)
    for g in gradients:
        p = p - rule.send((p, g + weight_decay * p))
    return p


CASES = [
    (Adagrad, {}),
    (Adagrad, {"epsilon": 0.1, "initial_accumulator_value": 0.5, "weight_decay": 0.1}),
    (Adadelta, {}),
    (Adadelta, {"epsilon": 0.1, "rho": 0.5, "weight_decay": 0.1}),
    (Adamax, {}),
    (Adamax, {"beta1": 0.5, "beta2": 0.6, "epsilon": 0.1, "weight_decay": 0.1}),
    (RMSProp, {}),
    (RMSProp, {"rho": 0.5, "epsilon": 0.1, "momentum": 0.7, "centered": True, "weight_decay": 0.1}),
    (Lamb, {}),
    (Lamb, {"lamb_weight_decay": 0.3, "beta1": 0.5, "beta2": 0.6, "epsilon": 0.1}),
    (Lamb, {"lamb_weight_decay": 0.0}),
    (Lamb, {"lamb_weight_decay": 0.0, "always_adapt": True}),
    (NAdam, {}),
    (NAdam, {"beta1": 0.5, "beta2": 0.6, "epsilon": 0.1, "momentum_decay": 2, "weight_decay": 0.1}),
    (RAdam, {}),
    (RAdam, {"beta1": 0.5, "beta2": 0.9, "epsilon": 0.1, "weight_decay": 0.1}),
    (ASGD, {}),
]
cases_of_groups = pytest.mark.parametrize(("kind", "options"), list(CASES))
# A group cannot have these options.
CASES += [
    (ASGD, {"batch_num": 3, "weight_decay": 0.1}),
    (Rprop, {}),
    (Rprop, {"learning_rate_range": (0.05, 0.3), "etas": (0.25, 2)}),
]
every_case = pytest.mark.parametrize(("kind", "options"), CASES)
scheduled = [case for case in CASES if case[0] is not Rprop]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
@every_case
def test_steps_match_numpy(kind, options, dtype, tolerance):
    rng = np.random.default_rng(0)
    shapes = [(), (0, 2), (3,), (5, 7), (211, 419)]
    starts = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    gradients = [
        rng.standard_normal((8 if kind is RAdam else 5, *shape)).astype(dtype) for shape in shapes
    ]
    tensors = [paddle.to_tensor(start, stop_gradient=False) for start in starts]
    optimizer = kind(RATE, parameters=tensors, **options)
    for now in zip(*gradients, strict=True):
        step(optimizer, *zip(tensors, now, strict=True))
    for tensor, start, history in zip(tensors, starts, gradients, strict=True):
        want = reference(kind, start.astype("float64"), history.astype("float64"), **options)
        assert_allclose(tensor.numpy(), want, rtol=0, atol=tolerance)
        assert_array_equal(tensor.grad.numpy(), history[-1])


@cases_of_groups
def test_options_of_groups(kind, options):
    p, start = parameter([1, -2], dtype="float64"), np.array([1.0, -2])
    own = dict(options)
    always = {"always_adapt": True} if own.pop("always_adapt", False) else {}
    optimizer = kind(RATE / 2, parameters=[{"params": [p], "learning_rate": 2, **own}], **always)
    gradients = np.array([[3.0, 4], [-1, 2]])
    for gradient in gradients:
        step(optimizer, (p, gradient))
    assert_allclose(p.numpy(), reference(kind, start, gradients, **options), rtol=1e-12)


@every_case
def test_zeros_stay_zeros_and_make_no_nan(kind, options):
    p = parameter([0, 0])
    optimizer = kind(RATE, parameters=[p], **options)
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    try:
        step(optimizer, (p, [0, 0]))
    finally:
        paddle.set_flags({"FLAGS_check_nan_inf": False})
    assert p.tolist() == [0, 0]


@every_case
def test_steps_that_are_driven_from_python(kind, options):
    p, gradients = (
        parameter([1, -2], dtype="float64"),
        np.array([[3.0, 4], [-1, 2], [2, 1], [1, 1]]),
    )
    optimizer = kind(RATE, parameters=[p], **options)
    assert not optimizer._accumulators  # Reading these moves the state to Python.
    for gradient in gradients:
        step(optimizer, (p, gradient))
        optimizer.set_state_dict(copy.deepcopy(optimizer.state_dict()))
    assert_allclose(p.numpy(), reference(kind, np.array([1.0, -2]), gradients, **options))


def test_radam_keeps_count_in_single_precision():
    p, gradients = parameter([0]), np.ones((3000, 1))
    optimizer = RAdam(RATE, beta2=0.99, parameters=[p])
    for gradient in gradients:
        step(optimizer, (p, gradient))
    assert_allclose(p.numpy(), reference(RAdam, 0, gradients, beta2=0.99), rtol=1e-4)


def test_asgd_goes_round_where_a_float_cannot_count():
    p = parameter([0], "w")
    optimizer = ASGD(3.0, 3, [p])
    optimizer.set_state_dict({"w_d_0": [0.0], "w_y_0": [[0.0]] * 3, "w_m_0": [2.0**24]})
    for _ in range(3):
        step(optimizer, (p, [1]))
    assert p.item() == -6


def test_centered_rmsprop_survives_a_steady_gradient():
    p = parameter(np.zeros(200))
    optimizer = RMSProp(1e-6, rho=0.7, centered=True, parameters=[p])
    for _ in range(80):
        step(optimizer, (p, np.linspace(10, 100, 200)))
    assert np.isfinite(p.numpy()).all()


def test_lamb_neither_decays_nor_scales_an_excluded_parameter():
    a, b = parameter([8]), parameter([8])
    optimizer = Lamb(RATE, 0.5, parameters=[a, b], exclude_from_weight_decay_fn=lambda p: p is b)
    step(optimizer, (a, [1]), (b, [1]))
    assert (a.item(), b.item()) == pytest.approx((7, 8 - RATE))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_lamb_keeps_master_weights(dtype):
    p = parameter([1], "w", dtype)
    optimizer = Lamb(2**-13, 0, parameters=[p], multi_precision=True)
    for _ in range(128):
        step(optimizer, (p, [1]))
    assert p.item() == 1 - 2**-6
    assert optimizer.state_dict()["master_weights"]["w"].dtype == paddle.float32


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(("kind", "options"), [*CASES, (SGD, {"weight_decay": L1Decay(0.1)})])
def test_sparse_gradients_give_the_dense_result(kind, options, dtype):
    sparse.assert_same(*[sparse.train(kind, options, rows, dtype) for rows in (True, False)])


@both_modes
@pytest.mark.parametrize(("kind", "options"), [*scheduled, (Adam, {"weight_decay": L1Decay(0.1)})])
def test_a_static_step_follows_its_schedule(kind, options, full_graph):
    def case(wrap):
        w, v, rate = nn.Parameter(data(0)), nn.Parameter(data(1).astype("float32")), Halving(RATE)
        optimizer = kind(rate, parameters=[w, v], **options)

        @wrap
        def train(x):
            loss = (w * x).sin().sum() + (v * v).sum()
            loss.backward()
            optimizer.minimize(loss)
            optimizer.clear_grad()

        for i in range(10):
            if i == 7 and kind is not ASGD:
                optimizer._epsilon = 0.3
            train(data(i))
            rate.step()
            yield w, v

    (report,) = compare_with_eager(case, full_graph)
    assert (report.skips > 5) == full_graph


@pytest.mark.parametrize(
    ("kind", "slots"),
    [
        (Adagrad, "moment"),
        (Adadelta, "_avg_squared_grad _avg_squared_update"),
        (Adamax, "moment inf_norm beta1_pow_acc"),
        (RMSProp, "momentum mean_square mean_grad"),
        (Lamb, "moment1 moment2 beta1_pow_acc beta2_pow_acc"),
        (NAdam, "momentum_decay_pow beta2_pow mu_product moment1 moment2"),
        (RAdam, "beta1_pow beta2_pow rho moment1 moment2"),
        (ASGD, "d y m"),
    ],
)
def test_state_has_the_keys_of_paddle(kind, slots):
    assert list(trained(kind).state_dict()) == [f"w_{x}_0" for x in slots.split()] + [
        "LR_Scheduler"
    ]


@pytest.mark.parametrize(("kind", "options"), scheduled)
def test_training_resumes_exactly(kind, options):
    original = trained(kind, **options)
    twin = parameter(original._parameter_list[0].numpy(), "w")
    loaded = kind(Halving(RATE), parameters=[twin], **options)
    loaded.set_state_dict(original.state_dict())
    optimizers = [original, loaded, copy.deepcopy(original), pickle.loads(pickle.dumps(original))]
    for optimizer in optimizers:
        step(optimizer, (optimizer._parameter_list[0], [-1, 5]))
    assert len({tuple(optimizer._parameter_list[0].tolist()) for optimizer in optimizers}) == 1


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (Adagrad, "epsilon", -1),
        (Adagrad, "initial_accumulator_value", -1),
        (Adadelta, "rho", 2),
        (Adamax, "beta1", 1),
        (RMSProp, "rho", -1),
        (RMSProp, "momentum", -1),
        (Lamb, "beta2", np.nan),
        (NAdam, "momentum_decay", -1),
        (RAdam, "beta2", 1),
        (ASGD, "batch_num", 0),
        (Rprop, "etas", (1, 2)),
        (Rprop, "learning_rate_range", (1, 2)),
    ],
)
def test_bad_options(kind, option, value):
    with pytest.raises(ValueError, match=f"{kind.__name__}.*{option}"):
        kind(RATE, parameters=[parameter([1])], **{option: value})


@pytest.mark.parametrize("kind", [SGD, Momentum, Adam, Adagrad, RMSProp])
def test_l1_decay_adds_the_sign_to_the_gradient(kind):
    decayed, plain = parameter([4, -4, 0]), parameter([4, -4, 0])
    options = {"epsilon": 1.0} if kind not in (SGD, Momentum) else {}
    optimizer = kind(RATE, parameters=[decayed], weight_decay=L1Decay(0.5), **options)
    step(optimizer, (decayed, [1, 1, 1]))
    step(kind(RATE, parameters=[plain], **options), (plain, [1.5, 0.5, 1]))
    assert decayed.tolist() == plain.tolist() and decayed.grad.tolist() == [1, 1, 1]


@pytest.mark.parametrize(("decay", "last"), [(L1Decay(4), 4), (L2Decay(0.25), 6)])
def test_a_parameters_own_regularizer_replaces_the_optimizers(decay, last):
    tensors = [parameter([8], regularizer=own) for own in (L1Decay(1), L2Decay(1), None)]
    step(SGD(1.0, tensors, decay), *[(p, [0]) for p in tensors])
    assert [p.item() for p in tensors] == [7, 0, last]


def test_regularizers_that_are_refused():
    p = parameter([1])
    with pytest.raises(TypeError, match="weight_decay"):
        AdamW(parameters=[p], weight_decay=L1Decay(1))
    p.regularizer = 0.5
    with pytest.raises(TypeError, match="must be callable"):
        step(SGD(RATE, [p]), (p, [1]))


def test_a_saved_program_keeps_l1_decay(tmp_path):
    spec = [paddle.static.InputSpec([None, 4])]
    paddle.jit.save(nn.Linear(4, 2, L1Decay(0.25), L2Decay(0.5)), tmp_path / "net", spec)
    found = [str(p.regularizer) for p in paddle.jit.load(tmp_path / "net").parameters()]
    assert found == ["L1Decay, coeff=0.250000", "L2Decay, coeff=0.500000"]


def test_a_saved_program_leaves_out_a_regularizer_of_ones_own(tmp_path):
    own = type("Own", (L2Decay,), {"__call__": lambda self, p, g, block: p})(0.5)
    paddle.jit.save(nn.Linear(4, 2, own), tmp_path / "net", [paddle.static.InputSpec([None, 4])])
    assert [p.regularizer for p in paddle.jit.load(tmp_path / "net").parameters()] == [None, None]


def test_minimize_steps_the_chosen_parameters():
    a, b, idle = parameter([8], "a"), parameter([8], "b"), parameter([8])
    optimizer, loss = SGD(1.0, [a, b, idle]), (a + b).sum()
    assert optimizer.minimize(loss) == ([], [])
    loss.backward()
    for options, names, values in [
        ({}, ["a", "b"], (7, 7)),
        ({"parameters": [b]}, ["b"], (7, 6)),
        ({"parameters": ["a"]}, ["a"], (6, 6)),
        ({"no_grad_set": {a}}, ["b"], (6, 5)),
        ({"parameters": [a, b], "no_grad_set": {"b"}}, ["a"], (5, 5)),
    ]:
        _, pairs = optimizer.minimize(loss, **options)
        assert [(p.name, g.item()) for p, g in pairs] == [(name, 1) for name in names]
        assert (a.item(), b.item()) == values and not (a.stop_gradient or b.stop_gradient)


def test_minimize_leaves_a_spared_parameter_in_its_graphs():
    a, b = parameter([8]), parameter([8])
    first, second = a.sum(), (b * b).sum()
    first.backward()
    SGD(1.0, [a, b]).minimize(first, parameters=[a])
    second.backward()
    assert b.grad.item() == 16


def test_minimize_refusals():
    p = parameter([1])
    optimizer = SGD(RATE, [p])
    with pytest.raises(AssertionError, match="loss"):
        optimizer.minimize(1.0)
    with pytest.raises(NotImplementedError, match="startup_program"):
        optimizer.minimize(p.sum(), object())
    with pytest.raises(ValueError, match="stranger"):
        optimizer.minimize(p.sum(), parameters=["stranger"])


def test_a_scheduler_may_come_later():
    p = parameter([8])
    optimizer = SGD(RATE, [p])
    optimizer.set_lr_scheduler(Halving(2))
    step(optimizer, (p, [1]))
    optimizer.clear_gradients()
    assert (p.item(), p.grad.item()) == (6, 0)
    with pytest.raises(TypeError, match="LRScheduler"):
        optimizer.set_lr_scheduler(0.1)
