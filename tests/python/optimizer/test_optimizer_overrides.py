"""What a program overrides or sets in optimizers, clippers, regularizers and schedules."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oarlock as paddle
from oarlock import nn
from oarlock.optimizer import LBFGS, SGD, Adagrad, Adam, AdamW, Momentum, Optimizer, lr
from oarlock.regularizer import L1Decay, L2Decay, WeightDecayRegularizer

KINDS = ["SGD", "Momentum", "Adam", "AdamW", "Adagrad", "Adadelta", "Adamax", "RMSProp", "Lamb"]


def weight(name=None, values=(1.0,), dtype="float32", **attributes):
    attr = paddle.ParamAttr(name, nn.initializer.Assign(np.array(values)), **attributes)
    return paddle.create_parameter([len(values)], dtype, attr=attr)


def step(optimizer, *weights):
    """With gradients of 1. Returns the first value of each weight."""
    for w in weights:
        w.clear_gradient()
        w.sum().backward()
    optimizer.step()
    return pytest.approx([w[0].item() for w in weights], abs=1e-4)


def spied(kind, calls, *names):
    def spy(name):
        def method(self, *args, **kwargs):
            calls.append(name)
            return getattr(kind, name)(self, *args, **kwargs)

        return method

    return type("Spied", (kind,), {name: spy(name) for name in names})


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("hook", ["_append_optimize_op", "_create_param_lr"])
@pytest.mark.parametrize("has_groups", [False, True])
@pytest.mark.parametrize("name", KINDS)
def test_an_override_that_only_calls_its_base_changes_nothing(name, has_groups, hook, dtype):
    def train(kind):
        a, b = weight("a", [1, -2], dtype, learning_rate=0.5), weight("b", [3, 4], dtype)
        c = weight("c", [-1, 2], dtype, regularizer=L1Decay(0.25))
        own = {"momentum": 0.5, "epsilon": 0.25, "weight_decay": 0.125, "learning_rate": 2}
        listed = [{"params": [a], **own}, {"params": [b, c]}] if has_groups else [a, b, c]
        options = {
            "Lamb": {"exclude_from_weight_decay_fn": lambda p: p is b},
            "AdamW": {"apply_decay_param_fun": "b".__ne__, "lr_ratio": lambda p: 1 + (p is c)},
            "Momentum": {"rescale_grad": 0.5, "weight_decay": 0.25},
        }.get(name, {"weight_decay": 0.25})
        optimizer = kind(0.125, parameters=listed, grad_clip=nn.ClipGradByNorm(2), **options)
        optimizer._multi_precision = True
        for _ in range(3):
            (a * b * c).sum().backward()
            optimizer.step()
            optimizer.clear_grad()
            optimizer.set_state_dict(optimizer.state_dict())
        state = optimizer.state_dict()
        return {"a": a, "b": b, "c": c, **state.pop("master_weights", {}), **state}

    calls, kind = [], getattr(paddle.optimizer, name)
    found, expected = train(spied(kind, calls, hook)), train(kind)
    assert len(calls) == 9 and found.keys() == expected.keys()
    for key, value in expected.items():
        tolerance = 1e-5 if dtype == "float32" else 5e-3
        assert_allclose(found[key].numpy(), value.numpy(), tolerance, tolerance, err_msg=key)


ORDER = [
    "_apply_optimize",
    "append_regularization_ops",
    "_create_regularization_of_grad",
    "_create_optimization_pass",
    "_create_global_learning_rate",
    "_create_accumulators",
    "_add_moments_pows",
    "_add_accumulator",
    "_append_optimize_op",
    "_get_accumulator_master",
    "_create_param_lr",
    "_finish_update",
]


def test_the_parts_of_a_step_come_in_order():
    calls, w = [], weight()
    step(spied(Adam, calls, *ORDER)(parameters=[w]), w)
    assert list(dict.fromkeys(calls)) == ORDER


@pytest.mark.parametrize("name", ORDER)
@pytest.mark.parametrize("where", ["subclass", "class", "instance"])
def test_each_override_is_noticed(name, where, monkeypatch):
    calls, w = [], weight()
    optimizer = (spied(Adam, calls, name) if where == "subclass" else Adam)(0.25, parameters=[w])
    if where != "subclass":
        target = Adam if where == "class" else optimizer
        plain = getattr(target, name)
        monkeypatch.setattr(target, name, lambda *a, **k: (calls.append(name), plain(*a, **k))[1])
    assert step(optimizer, w) == [0.75] and calls


@pytest.mark.parametrize("what", ["optimizer", "clip", "regularizer"])
def test_a_patch_ends_a_skipped_step_and_keeps_the_state(what):
    w = weight(values=[0], regularizer=L2Decay(0))
    optimizer = Momentum(1, 0.5, [w], grad_clip=nn.ClipGradByValue(9))

    @paddle.jit.to_static(full_graph=True)
    def train():
        w.sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    for _ in range(4):
        train()
    before = w.item()
    if what == "optimizer":
        optimizer._create_regularization_of_grad = lambda p, g, _: g * 0
    elif what == "clip":
        optimizer._grad_clip._dygraph_clip = lambda pairs: [(p, g * 0) for p, g in pairs]
    else:
        w.regularizer = lambda p, g, _: -g
    for _ in range(4):
        train()
    assert before - w.item() == 1.875 * (1 - 0.5**4)


class Heavy(Optimizer):
    """Steps along the sum of all gradients so far."""

    def _create_accumulators(self, block, parameters):
        for p in parameters:
            self._add_accumulator("total", p)

    def _append_optimize_op(self, block, param_and_grad):
        p, g = param_and_grad
        p.subtract_(self._get_accumulator("total", p).add_(g) * self._create_param_lr((p, g)))


def test_an_algorithm_of_ones_own_is_clipped_decayed_and_saved():
    w = weight("w", [0], learning_rate=2)
    first = Heavy(lr.StepDecay(0.5, 9), [w], grad_clip=nn.ClipGradByValue(0.5))
    assert step(first, w) == [-0.5]
    assert list(first.state_dict()) == ["w_total_0", "LR_Scheduler"]
    second = Heavy(lr.StepDecay(0.5, 9), [w], weight_decay=1)
    second.set_state_dict(first.state_dict())
    assert second.state_dict()["w_total_0"].item() == 0.5
    assert step(second, w) == [-1.5]
    second.set_state_dict(first.state_dict())
    assert second._accumulators["total"]["w"].item() == 0.5
    other = Heavy(0.5, [v := weight("v")])
    other.set_state_dict(first.state_dict())
    with pytest.raises(AssertionError, match="no state for 'v'"):
        step(other, v)


def test_a_subclass_resumes_with_the_accumulators_that_it_added():
    class Counting(Momentum):
        def _finish_update(self, block, parameters_and_grads):
            for p, _ in parameters_and_grads:
                self._add_accumulator("count", p).add_(paddle.ones([1]))

    w = weight("w")
    first, second = Counting(0.5, 0.5, [w]), Counting(0.5, 0.5, [w])
    step(first, w)
    second.set_state_dict(first.state_dict())
    for optimizer in (first, second, copy.deepcopy(first)):
        step(optimizer, *optimizer._parameter_list)
    for optimizer in (first, second):
        state = {key: x.item() for key, x in optimizer.state_dict().items()}
        assert state == {"w_velocity_0": 1.5, "w_count_0": 2}


@pytest.mark.parametrize(
    "change",
    [
        lambda o: o._accumulators["velocity"].update(w=paddle.zeros([1])),
        lambda o: o._accumulators.clear(),
        lambda o: setattr(o, "_accumulators", {}),
        lambda o: o._get_accumulator("velocity", o._parameter_list[0]).zero_(),
        lambda o: setattr(o, "_momentum", 0),
    ],
)
def test_state_can_be_changed(change):
    w = weight("w")
    optimizer = Momentum(0.5, 0.5, [w])
    step(optimizer, w)
    change(optimizer)
    assert step(optimizer, w) == [0]


@pytest.mark.parametrize(
    ("make", "change", "expected"),
    [
        (SGD, lambda o, w: o._global_learning_rate().set_value(paddle.to_tensor(0.25)), 0.75),
        (SGD, lambda o, w: o._set_auxiliary_var("found_inf", True), 1),
        (SGD, lambda o, w: setattr(o, "_grad_clip", lambda pairs: []), 1),
        (SGD, lambda o, w: setattr(o, "get_lr", lambda: 9), 0.5),
        (SGD, lambda o, w: setattr(w, "optimize_attr", {}), 0.5),
        (SGD, lambda o, w: w.optimize_attr.update(learning_rate=paddle.to_tensor(0.25)), 0.75),
        (AdamW, lambda o, w: setattr(o, "regularization", L2Decay(-2)), 1.495),
        (Adagrad, lambda o, w: setattr(o, "initial_accumulator_value", 3), 0.75),
        (Adam, lambda o, w: setattr(o, "_parameter_list", []), 1),
        (SGD, lambda o, w: setattr(o, "_param_groups", []), 1),
        (
            lambda *a, **k: Momentum(*a, weight_decay=9, **k),
            lambda o, w: setattr(o, "_regularization_coeff", 0.5),
            0.25,
        ),
    ],
)
def test_attributes_take_effect(make, change, expected):
    w = weight()
    optimizer = make(0.5, parameters=[w])
    change(optimizer, w)
    assert step(optimizer, w) == [expected]


def test_groups_show_what_they_inherit():
    w = weight()
    [group] = AdamW(beta1=0.5, parameters=[{"params": [w], "epsilon": 1}])._param_groups
    assert (group["beta1"], group["epsilon"], group["weight_decay"]) == (0.5, 1, 0.01)
    optimizer = Momentum(0.5, parameters=[{"params": [w]}], weight_decay=0.25)
    assert optimizer._param_groups[0]["regularization_coeff"] == 0.25
    optimizer._param_groups[0]["regularization_coeff"] = 0.5
    optimizer._default_dict["momentum"] = 0
    assert step(optimizer, w) == [0.25]
    assert step(optimizer, w) == [-0.3125]


def test_a_group_can_be_appended():
    a, b = weight(), weight()
    optimizer = SGD(0.5, [{"params": [a]}])
    step(optimizer, a)
    optimizer._param_groups.append({"params": [b], "learning_rate": 0.5})
    assert step(optimizer, a, b) == [0, 0.75]


def test_parameters_never_share_state():
    a, b = weight("w"), weight("w")
    with pytest.raises(ValueError, match="two parameters are named 'w'"):
        step(Adam(parameters=[a, b], grad_clip=list), a, b)


@pytest.mark.parametrize(
    ("base", "method"),
    [
        (nn.ClipGradByGlobalNorm, "__call__"),
        (nn.ClipGradByValue, "_dygraph_clip"),
        (nn.ClipGradByNorm, "_clip_gradients"),
    ],
)
def test_clippers(base, method):
    def halved(self, pairs):
        return [(p, g / 2) for p, g in getattr(base, method)(self, pairs)]

    w = weight()
    assert step(SGD(1.0, [w], grad_clip=type("Own", (base,), {method: halved})(0.5)), w) == [0.75]


def test_a_clipper_of_ones_own():
    class Reverse(nn.clip.ClipGradBase):
        def _dygraph_clip(self, params_grads):
            return [(p, -g) for p, g in params_grads]

    a, b = weight(), weight()
    optimizer = SGD(1.0, [{"params": [a]}, {"params": [b], "grad_clip": Reverse()}])
    assert step(optimizer, a, b) == [0, 2]


@pytest.mark.parametrize("base", [WeightDecayRegularizer, L1Decay, L2Decay])
@pytest.mark.parametrize("kind", [SGD, Momentum])
def test_regularizers(base, kind):
    triple = type("Own", (base,), {"__call__": lambda self, p, g, block: p * 3})()
    a, b = weight(), weight(regularizer=triple)
    assert step(kind(0.5, parameters=[a], weight_decay=triple), a) == [-1]
    assert step(kind(0.5, parameters=[b], weight_decay=9.0), b) == [-1]


def test_minimize_takes_the_parts_of_a_step_but_not_step():
    calls, w, stranger = [], weight(), weight()
    (loss := (w + stranger).sum()).backward()
    spied(SGD, calls, "step")(0.25, [w]).minimize(loss)
    spied(SGD, calls, "backward")(0.25, [w]).minimize(loss)
    Heavy(0.25, [w]).minimize(loss)
    SGD(0.25, [w]).minimize(loss, parameters=[w, stranger])
    assert (w.item(), stranger.item(), calls) == (0, 0.75, ["backward"])


def test_overrides_that_would_never_be_called_are_refused():
    w = weight()
    with pytest.raises(NotImplementedError, match="_gather_flat_grad"):
        type("Own", (LBFGS,), {"_gather_flat_grad": print})(parameters=[w])
    with pytest.raises(NotImplementedError, match="_create_master_grad"):
        step(type("Own", (SGD,), {"_create_master_grad": print})(parameters=[w]), w)
    with pytest.raises(NotImplementedError, match="_multi_tensor_init"):
        type("Own", (Adam,), {"_multi_tensor_init": print})(parameters=[w], use_multi_tensor=True)


def test_schedules():
    class Jumping(lr.StepDecay):
        def _get_closed_form_lr(self):
            return 7

    jumping = Jumping(0.5, 9)
    jumping.step()
    assert jumping() == 0.5
    jumping.step(3)
    assert jumping() == 7

    plateau = lr.ReduceOnPlateau(1.0, patience=0)
    plateau._is_better = lambda current, best: current > best
    for metric in (1, 2, 3):
        plateau.step(metric)
    assert (plateau(), plateau.best) == (1, 3)


def test_what_paddle_lets_pass():
    w = weight()
    SGD(0.5, []).step()
    LBFGS(parameters=[w]).set_state_dict({})
    optimizer = SGD(lr.LambdaDecay(0.5, lambda _: 1), [w])
    optimizer.set_state_dict({})
    assert step(optimizer, w) == [0.5]


def test_a_scalers_parts_and_attributes(set_flags):
    set_flags(amp_on_cpu=True)
    calls, w = [], weight()
    scaler = spied(paddle.amp.GradScaler, calls, "_unscale", "_update")()
    scaler._scale, scaler._incr_every_n_steps, scaler._incr_ratio = paddle.to_tensor([2.0]), 1, 4
    scaler._scale.set_value(scaler._scale * 2)
    scaler.scale(w.sum()).backward()
    assert w.grad.item() == 4
    scaler.step(SGD(0.5, [w]))
    scaler.update()
    assert (w.item(), scaler._scale.item(), scaler._found_inf) == (0.5, 16, False)
    assert calls == ["_unscale", "_update"]
    with pytest.raises(AttributeError):
        scaler._found_inf = True
    scaler._unscale = lambda optimizer: None
    with pytest.raises(NotImplementedError, match="_unscale"):
        scaler.step(SGD(0.5, [w]))


def test_an_override_gets_a_block_of_paddles_type():
    from oarlock import pir
    from oarlock.base import framework

    blocks, p = [], weight()
    optimizer = SGD(0.1, [p])
    optimizer._append_optimize_op = lambda block, pair: blocks.append(block)
    step(optimizer, p)
    assert isinstance(blocks[0], framework.Block) and isinstance(blocks[0], pir.Block)
