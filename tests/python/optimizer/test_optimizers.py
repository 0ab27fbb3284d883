"""The optimizers against NumPy, and their options and state."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oarlock as paddle
from oarlock.nn import ClipGradByGlobalNorm
from oarlock.optimizer import SGD, Adam, AdamW, Momentum, Optimizer
from oarlock.optimizer.lr import LRScheduler
from oarlock.regularizer import L2Decay

RATE = 0.125


def parameter(values, name=None, dtype="float32", **attributes):
    values = np.asarray(values, "float64")
    initializer = paddle.nn.initializer.Assign(values)
    attr = paddle.ParamAttr(name, initializer, **attributes)
    return paddle.create_parameter(values.shape, dtype, attr=attr)


def step(optimizer, *pairs):
    optimizer.clear_grad()
    for tensor, gradient in pairs:
        (tensor * paddle.to_tensor(np.asarray(gradient)).astype(tensor.dtype)).sum().backward()
    optimizer.step()


def reference(kind, p, gradients, **options):
    decay = options.get("weight_decay", 0.01 if kind is AdamW else 0)
    beta1, beta2 = options.get("beta1", 0.9), options.get("beta2", 0.999)
    first = second = largest = 0
    for count, g in enumerate(gradients, 1):
        g = g * options.get("rescale_grad", 1) + (0 if kind is AdamW else decay * p)
        if kind is SGD:
            direction = g
        elif kind is Momentum:
            first = options.get("momentum", 0.9) * first + g
            direction = g + 0.9 * first if options.get("use_nesterov") else first
        else:
            first, second = beta1 * first + (1 - beta1) * g, beta2 * second + (1 - beta2) * g * g
            largest = np.maximum(largest, second) if options.get("amsgrad") else second
            root = np.sqrt(largest / (1 - beta2**count)) + options.get("epsilon", 1e-8)
            direction = first / (1 - beta1**count) / root + (decay * p if kind is AdamW else 0)
        p = p - RATE * direction
    return p


CASES = [
    (SGD, {}),
    (SGD, {"weight_decay": 0.1}),
    (Momentum, {"momentum": 0.5, "rescale_grad": 0.25, "weight_decay": 0.1}),
    (Momentum, {"use_nesterov": True}),
    (Adam, {}),
    (Adam, {"beta1": 0.5, "beta2": 0.6, "epsilon": 0.01, "weight_decay": 0.1, "amsgrad": True}),
    (AdamW, {}),
    (AdamW, {"weight_decay": 0.3, "amsgrad": True}),
]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
@pytest.mark.parametrize(("kind", "options"), CASES)
def test_steps_match_numpy(kind, options, dtype, tolerance):
    rng = np.random.default_rng(0)
    shapes = [(), (0, 2), (3,), (5, 7), (211, 419)]
    starts = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    gradients = [rng.standard_normal((5, *shape)).astype(dtype) for shape in shapes]
    tensors = [paddle.to_tensor(start, stop_gradient=False) for start in starts]
    optimizer = kind(RATE, parameters=tensors, **options)
    for now in zip(*gradients, strict=True):
        step(optimizer, *zip(tensors, now, strict=True))
    for tensor, start, history in zip(tensors, starts, gradients, strict=True):
        want = reference(kind, start.astype("float64"), history.astype("float64"), **options)
        assert_allclose(tensor.numpy(), want, rtol=0, atol=tolerance)
        assert_array_equal(tensor.grad.numpy(), history[-1])


def test_a_strided_parameter_is_updated_where_it_lies():
    whole = paddle.zeros([2, 4])
    part = whole[:, ::2].detach()
    part.stop_gradient = False
    step(SGD(1.0, [part]), (part, [[1, 2], [3, 4]]))
    assert whole.tolist() == [[-1, 0, -2, 0], [-3, 0, -4, 0]]


def test_frozen_and_unused_parameters_are_skipped():
    frozen, unused = parameter([1]), parameter([1])
    optimizer = AdamW(RATE, parameters=iter([frozen, unused]))
    frozen.sum().backward()
    frozen.trainable = False
    optimizer.step()
    assert frozen.item() == unused.item() == 1 and optimizer.state_dict() == {}


def test_a_parameter_listed_twice_takes_two_steps():
    p = parameter([1])
    step(Adam(RATE, parameters=[p, p]), (p, [3]))
    assert p.item() == pytest.approx(1 - 2 * RATE)


def test_a_step_invalidates_graphs_that_saved_the_parameter():
    p = parameter([1])
    loss = (p * p).sum()
    step(SGD(RATE, [p]), (p, [1]))
    with pytest.raises(RuntimeError, match="version"):
        loss.backward()


def test_clear_grad():
    p = parameter([1])
    optimizer = SGD(RATE, [p])
    step(optimizer, (p, [1]))
    optimizer.clear_grad()
    assert p.grad.tolist() == [0]
    optimizer.clear_grad(set_to_zero=False)
    assert p.grad is None


def test_attributes_of_parameters_are_read_at_each_step():
    own, other = parameter([8], learning_rate=2, regularizer=L2Decay(0.25)), parameter([8])
    optimizer = SGD(RATE, [own, other], weight_decay=L2Decay(0.5))
    step(optimizer, (own, [0]), (other, [0]))
    assert (own.item(), other.item()) == (7.5, 7.5)
    own.optimize_attr["learning_rate"], other.regularizer = 0, L2Decay(0)
    optimizer.set_lr(1)
    step(optimizer, (own, [1]), (other, [1]))
    assert (own.item(), other.item(), optimizer.get_lr()) == (7.5, 6.5, 1)


def test_adamw_rules():
    a, b, c = parameter([8], "a"), parameter([8], "b"), parameter([8], regularizer=L2Decay(1))
    decay = paddle.to_tensor(0.5)
    rules = {"lr_ratio": lambda p: 2 if p is a else 1, "apply_decay_param_fun": "b".__ne__}
    optimizer = AdamW(RATE, parameters=[a, b, c], weight_decay=decay, **rules)
    step(optimizer, (a, [0]), (b, [0]), (c, [0]))
    assert (a.item(), b.item(), c.item()) == pytest.approx((7, 8, 7.5 - RATE))
    decay.set_value(paddle.to_tensor(0.0))
    step(optimizer, (a, [0]))
    assert a.item() == 7


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_clipping(dtype):
    a, b = parameter([0], dtype=dtype), parameter([0])
    exempt = parameter([0], need_clip=False)
    optimizer = SGD(1.0, [a, b, exempt], grad_clip=ClipGradByGlobalNorm(2.5))
    step(optimizer, (a, [3e4]), (b, [4e4]), (exempt, [9]))
    assert (a.item(), b.item(), exempt.item(), b.grad.item()) == pytest.approx((-1.5, -2, -9, 2))
    step(optimizer, (a, [0.5]), (b, [1]))
    assert (a.item(), b.item()) == pytest.approx((-2, -3))


@pytest.mark.parametrize("size", [1e-3, 1e25])
def test_clipping_on_its_own(size):
    p, gradient = parameter([0]), paddle.full([100_003], size)
    [(same, clipped)] = ClipGradByGlobalNorm(0.01)([(p, gradient), (parameter([0]), None)])
    assert same is p and np.linalg.norm(clipped.numpy().astype("float64")) == pytest.approx(0.01)


def test_groups():
    a, b, c = parameter([8]), parameter([8]), paddle.to_tensor([8.0], stop_gradient=False)
    groups = [
        {"params": a, "weight_decay": 0, "momentum": 0, "grad_clip": ClipGradByGlobalNorm(1)},
        {"params": [b]},
        {"params": [c], "learning_rate": 2, "weight_decay": L2Decay(0)},
    ]
    optimizer = Momentum(RATE, 0.5, groups, weight_decay=0.5)
    for _ in range(2):
        step(optimizer, (a, [4]), (b, [4]), (c, [4]))
    assert (a.item(), b.item(), c.item()) == (7.75, 5.5625, 5.5)
    with pytest.raises(ValueError, match="more than one"):
        SGD(RATE, [{"params": [a]}, {"params": [a]}])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_master_weights_collect_small_updates(dtype):
    plain, mastered = parameter([1], dtype=dtype), parameter([1], "w", dtype)
    lossy = Adam(2**-13, parameters=[plain])
    precise = Adam(2**-13, parameters=[mastered], multi_precision=True)
    for count in range(128):
        step(lossy, (plain, [1]))
        step(precise, (mastered, [1]))
        if count % 2:
            precise.set_state_dict(precise.state_dict())
    assert (plain.item(), mastered.item()) == (1, 1 - 2**-6)
    state = precise.state_dict()
    assert state["master_weights"]["w"].dtype == paddle.float32
    assert state["w_fp32_master_0_moment1_0"].dtype == paddle.float32


def test_idle_state_decays_without_changing_the_arithmetic_of_the_caller():
    p = parameter(np.ones(37), "w")
    optimizer = Adam(RATE, 0.5, 0.5, parameters=[p])
    step(optimizer, (p, 1))
    optimizer.clear_grad()
    for _ in range(200):
        optimizer.step()
    assert_allclose(p.numpy(), reference(Adam, 1, [1] + [0] * 200, beta1=0.5, beta2=0.5), 1e-5)
    assert (paddle.to_tensor(1e-30) * 1e-10).item() > 0


class Halving(LRScheduler):
    def get_lr(self):
        return self.base_lr / 2**self.last_epoch


def test_scheduler(capsys):
    p, schedule = parameter([0]), Halving(1, verbose=True)
    optimizer = SGD(schedule, [p])
    for _ in range(3):
        step(optimizer, (p, [1]))
        schedule.step()
    assert p.item() == -1.75 and "Epoch 3: Halving" in capsys.readouterr().out
    assert optimizer.state_dict() == {"LR_Scheduler": {"last_epoch": 3, "last_lr": 0.125}}
    schedule.step(1)
    assert optimizer.get_lr() == schedule() == 0.5
    with pytest.raises(RuntimeError, match="scheduler"):
        optimizer.set_lr(0.1)


def trained(kind, **options):
    p = parameter([1, 2], "w")
    optimizer = kind(Halving(RATE), parameters=[p, parameter([0], "unused")], **options)
    step(optimizer, (p, [3, 4]))
    optimizer._learning_rate.step()
    return optimizer


def test_state_has_the_keys_of_paddle():
    state = trained(Adam, amsgrad=True).state_dict()
    slots = ["moment1", "moment2", "moment2_max", "beta1_pow_acc", "beta2_pow_acc"]
    assert list(state) == [f"w_{slot}_0" for slot in slots] + ["LR_Scheduler"]
    assert state["w_beta1_pow_acc_0"].tolist() == pytest.approx([0.81])
    assert trained(Momentum, name="mine").state_dict()["w_mine_velocity_0"].tolist() == [3, 4]


@pytest.mark.parametrize(("kind", "options"), CASES)
def test_training_resumes_exactly(kind, options):
    original = trained(kind, **options)
    optimizers = [original, copy.deepcopy(original), pickle.loads(pickle.dumps(original))]
    state = original.state_dict()
    # As a process that had made other optimizers first would save it, and as arrays.
    arrays = {key[:-1] + "3": x.numpy() for key, x in state.items() if key != "LR_Scheduler"}
    for saved in (state, arrays | {"LR_Scheduler": state["LR_Scheduler"]}):
        twin = parameter(original._parameter_list[0].numpy(), "w")
        optimizers.append(kind(Halving(RATE), parameters=[twin], **options))
        optimizers[-1].set_state_dict(saved)
    for optimizer in optimizers:
        step(optimizer, (optimizer._parameter_list[0], [-1, 5]))
    assert len({tuple(optimizer._parameter_list[0].tolist()) for optimizer in optimizers}) == 1


def test_state_that_does_not_fit_is_refused_and_changes_nothing():
    optimizer = trained(Adam)
    state = optimizer.state_dict()
    for broken, error, message in [
        ({k: x for k, x in state.items() if "moment2" not in k}, AssertionError, "w_moment2_0"),
        ({k.replace("w_", "v_", 1): x for k, x in state.items()}, AssertionError, "'w'"),
        ({k: x for k, x in state.items() if k != "LR_Scheduler"}, AssertionError, "LR_Scheduler"),
        (state | {"w_moment1_0": paddle.ones([3])}, ValueError, r"\[3\], expected \[2\]"),
    ]:
        with pytest.raises(error, match=message):
            optimizer.set_state_dict(broken)
        assert optimizer.state_dict()["w_moment1_0"].tolist() == pytest.approx([0.3, 0.4])


def test_a_subclass_defines_its_own_step():
    class SignDescent(Optimizer):
        @paddle.no_grad()
        def step(self):
            for p in self._parameter_list:
                p.subtract_(self.get_lr() * paddle.sign(p.grad))

    p = parameter([1, 1])
    step(SignDescent(0.5, [p]), (p, [-7, 3]))
    assert p.tolist() == [1.5, 0.5]
    with pytest.raises(NotImplementedError):
        Optimizer(0.5, [p]).step()


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda p: SGD(), AttributeError),
        (lambda p: SGD(RATE, p), TypeError),
        (lambda p: SGD(RATE, [1.0]), TypeError),
        (lambda p: SGD("0.1", [p]), TypeError),
        (lambda p: SGD(np.nan, [p]), ValueError),
        (lambda p: SGD(RATE, [p], grad_clip=1.0), TypeError),
        (lambda p: SGD(RATE, [p], weight_decay="l2"), TypeError),
        (lambda p: Adam(beta1=1.0, parameters=[p]), ValueError),
        (lambda p: Adam(parameters=[{"params": [p], "epsilon": -1}]), ValueError),
        (lambda p: AdamW(parameters=[p], weight_decay=L2Decay(1)), TypeError),
        (lambda p: AdamW(parameters=[p], use_lowprecision_moment=True), NotImplementedError),
        (lambda p: ClipGradByGlobalNorm(-1), ValueError),
        (lambda p: Halving(-1), ValueError),
    ],
)
def test_bad_arguments(make, error):
    with pytest.raises(error):
        make(parameter([1]))
