"""Which modes, methods and inputs of a layer are saved, and that the layer never notices."""

import builtins
import collections
import contextlib
import copy
import random
import threading
import types

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import to_static
from oarlock.static import InputSpec
from support.saving import ROWS, assert_same, round_trip


def in_another_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


class Busy(nn.Layer):
    """Changes all that it can, and reaches itself by way of a closure too."""

    def __init__(self, during=lambda: None):
        super().__init__()
        self.norm, self.drop = nn.BatchNorm1D(4), nn.Dropout(0.5)
        self.tail = lambda x: self.drop(x) * (2 if self.training else 1)
        self.calls, self.log, self.recent = 0, {"modes": []}, collections.deque(maxlen=2)
        self.stats, self.counts = types.SimpleNamespace(calls=0), np.zeros(1)
        self.random = np.random.default_rng(0)
        self.during = during

    def forward(self, x):
        self.calls += 1
        self.stats.calls += 1
        self.counts += self.random.random()
        self.log["modes"].append(self.training)
        self.recent.append(1)
        self.last = self.tail(self.norm(x))
        self.during()
        return self.last

    def observe(self):
        modes = [layer.training for layer in self.sublayers(include_self=True)]
        plain = self.calls, self.stats, self.counts.tolist(), self.log, self.recent, [*vars(self)]
        state = {key: tensor.tolist() for key, tensor in self.state_dict().items()}
        return copy.deepcopy((modes, plain, state, self.random.bit_generator.state))


@pytest.mark.parametrize("training", [False, True])
def test_no_other_thread_sees_the_model_change(tmp_path, training):
    seen = []
    model = Busy(lambda: seen.append(in_another_thread(model.observe))).train(training)
    before = model.observe()
    loaded = round_trip(tmp_path, model, ROWS)
    assert len(seen) > 4 and all(view == before for view in [*seen, model.observe()])
    x = paddle.randn([6, 4])
    for mode in (False, True):
        paddle.seed(0)
        want = model.train(mode)(x)
        paddle.seed(0)
        assert_same(loaded.train(mode)(x), want)


def test_what_another_thread_changes_meanwhile_stays(tmp_path):
    model = Busy(lambda: in_another_thread(lambda: model.log["modes"].append("other")))
    round_trip(tmp_path, model, ROWS)
    assert set(model.log["modes"]) == {"other"}


def test_a_function_that_switches_its_model(tmp_path):
    holder = types.SimpleNamespace(model=Busy())
    before = holder.model.observe()
    loaded, x = round_trip(tmp_path, lambda x: holder.model.eval()(x), ROWS), paddle.randn([3, 4])
    assert holder.model.observe() == before
    assert_same(loaded(x), holder.model.eval()(x))


def test_two_threads_save_one_model(tmp_path):
    x, others, saver = paddle.randn([3, 4]), [], threading.current_thread()

    def save_once():
        if threading.current_thread() is saver and not others:
            others.append(in_another_thread(lambda: round_trip(tmp_path / "other", model, ROWS)))

    model, plain_len = Busy(save_once), len
    loaded = round_trip(tmp_path, model, ROWS)
    assert builtins.len is plain_len and "__getattribute__" not in vars(nn.Layer)
    assert model.calls == 0
    assert_same([loaded(x), others[0](x)], [model.eval()(x)] * 2)


class Slots:
    __slots__ = ("calls",)


class Meter:
    """Changes itself in a hook, which reaches it by way of a bound method."""

    def __init__(self):
        self.inner, self.history, self.spare = Slots(), [], 1
        self.inner.calls = 0

    def note(self, layer, inputs, output):
        self.inner.calls += 1
        self.history.append(random.random() + np.random.rand())
        self.last = output * 2
        if hasattr(self, "spare"):
            del self.spare

    def observe(self):
        generators = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
        return self.inner.calls, [*self.history], [*vars(self)], generators


def test_helper_objects_and_global_generators_do_not_change(tmp_path):
    class Metered(nn.Layer):
        def forward(self, x):
            self.linear(x)
            seen.append(in_another_thread(meter.observe))
            assert self.meter is meter and self.meter.inner.calls > 0
            assert not hasattr(meter, "spare")
            return self.meter.last

    model, meter, seen, x = Metered(), Meter(), [], paddle.randn([3, 4])
    model.linear, model.meter = nn.Linear(4, 2), meter
    model.linear.register_forward_post_hook(meter.note)
    before, members = meter.observe(), ({*vars(Meter)}, random.random, np.random.rand)
    loaded = round_trip(tmp_path, model, ROWS)
    assert seen and all(view == before for view in [*seen, meter.observe()])
    assert members == ({*vars(Meter)}, random.random, np.random.rand)
    assert_same(loaded.train()(x), model(x))


@pytest.mark.parametrize("draw", [lambda: random.uniform(0, 1), lambda: 1 - np.random.rand()])
@pytest.mark.parametrize("rate", [0, 1e-6])
def test_a_rare_random_branch_is_not_frozen(tmp_path, draw, rate):
    class Dropped(nn.Linear):
        def forward(self, x):
            return x if draw() < rate and self.training else super().forward(x)

    model, x = Dropped(4, 4), paddle.randn([3, 4])
    loaded = round_trip(tmp_path, model, ROWS)
    assert_same(loaded(x), model.eval()(x))
    with pytest.raises(RuntimeError, match="train mode") if rate else contextlib.nullcontext():
        loaded.train()


def test_a_static_function_serves_during_a_save_that_fails(tmp_path):
    class Scaled(nn.Layer):
        def forward(self, x):
            if threading.current_thread() is not saver:
                return x * self.meter.inner.calls * len(x)
            self.meter.inner.calls = -1
            in_another_thread(serve)
            raise KeyboardInterrupt

    def serve():
        for scale in [2] * 4 + [3] * 4:
            model.meter.inner.calls = scale
            served.append(static(paddle.ones([2]))[0].item() / scale)

    model, saver, served, plain_len = Scaled(), threading.current_thread(), [], len
    model.meter, static = Meter(), to_static(lambda x: model(x), full_graph=True)
    in_another_thread(serve)
    with pytest.raises(KeyboardInterrupt):
        round_trip(tmp_path, model, ROWS)
    in_another_thread(serve)
    assert served == [2] * 24 and builtins.len is plain_len and model.meter.inner.calls == 3


def test_settings_that_cannot_be_copied(tmp_path):
    class Frozen(dict):
        def __setitem__(self, key, value):
            raise TypeError("frozen")

    model, x = nn.Linear(4, 2), paddle.randn([3, 4])
    model.settings = {"sizes": Frozen(hidden=[8])}
    assert_same(round_trip(tmp_path, model, ROWS)(x), model(x))


def test_a_list_that_has_a_second_name_is_refused(tmp_path):
    class Tapped(nn.Linear):
        def forward(self, x):
            taps.append(super().forward(x))
            return self.taps[-1]

    model, taps = Tapped(4, 2), [paddle.ones([2])]
    model.taps = taps
    with pytest.raises(RuntimeError, match="through the layer"):
        round_trip(tmp_path, model, ROWS)


def test_a_model_that_can_tell_a_dict_from_its_copy_is_refused(tmp_path):
    class Comparing(nn.Layer):
        def forward(self, x):
            return x * (2 if self.settings is settings else 1)

    class Writing(nn.Layer):
        def forward(self, x):
            settings["scale"] = 2
            return x * self.settings["scale"]

    for model in (Comparing(), Writing()):
        model.settings = settings = {"scale": 1}
        with pytest.raises(RuntimeError, match="Reach them only through the layer"):
            round_trip(tmp_path, model, ROWS)


class ByMode(nn.Layer):
    def forward(self, x):
        return x * (2 if self.training else 3)


class OwnSetter(ByMode):
    def __setattr__(self, name, value):
        (object if isinstance(value, bool) else nn.Layer).__setattr__(self, name, value)


class OwnGetter(ByMode):
    def __getattribute__(self, name):
        return object.__getattribute__(self, name)


class Copying(ByMode):
    def forward(self, x):
        return ByMode.forward(copy.copy(self), x)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("kind", [OwnSetter, OwnGetter, Copying])
def test_a_layer_with_its_own_ways_to_its_attributes(tmp_path, kind, training):
    model, members = kind().train(training), dict(vars(kind))
    loaded, x = round_trip(tmp_path, model, ROWS), paddle.ones([1, 4])
    assert model.training == training and vars(kind).keys() - {"__slotnames__"} <= members.keys()
    assert [loaded.train(mode)(x)[0, 0].item() for mode in (True, False)] == [2, 3]


def test_an_eval_that_merges_weights(tmp_path):
    class Merging(nn.Linear):
        is_merged = False

        def eval(self):
            self.weight.set_value(self.weight + 1)
            self.is_merged = True
            return super().eval()

        def forward(self, x):
            return super().forward(x) + (0 if self.is_merged else x.sum(1, keepdim=True))

    model, x = Merging(4, 2), paddle.randn([3, 4])
    before = model.weight.tolist()
    loaded = round_trip(tmp_path, model, ROWS)
    assert model.weight.tolist() == before and not model.is_merged
    assert_same(loaded(x), model.eval()(x))
    with pytest.raises(RuntimeError, match="give 'weight' different values"):
        loaded.train()


def test_a_train_that_freezes_weights(tmp_path):
    class Freezing(nn.Linear):
        def train(self, mode=True):
            self.weight.stop_gradient = True
            return super().train(mode)

    loaded = round_trip(tmp_path, Freezing(4, 2), ROWS).train()
    loaded(paddle.ones([3, 4])).sum().backward()
    assert loaded.weight.grad is None and loaded.bias.grad.tolist() == [3, 3]


class NeedsLabels(nn.Linear):
    def forward(self, x, labels=None):
        return super().forward(x) + labels[0] if self.training else super().forward(x)


class ReadsInTraining(nn.Linear):
    def forward(self, x):
        return super().forward(x) * int(x.sum()) if self.training else super().forward(x)


@pytest.mark.parametrize(
    ("kind", "cause"), [(NeedsLabels, "raised TypeError"), (ReadsInTraining, "reads a tensor's")]
)
def test_a_training_branch_that_cannot_be_saved(tmp_path, kind, cause):
    model, x = kind(4, 2), paddle.randn([3, 4])
    loaded = round_trip(tmp_path, model, ROWS)
    line = kind.forward.__code__.co_firstlineno + 1
    message = f"not saved in train mode: test_jit_save_model.py:{line} {cause}"
    with pytest.raises(RuntimeError, match=message):
        loaded.train()
    assert_same(loaded(x), model.eval()(x))
    larger = nn.Sequential(loaded)
    with pytest.raises(RuntimeError, match=message):
        larger.train()(x)
    assert_same(round_trip(tmp_path, larger, ROWS)(x), model(x))


class Coder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.down, self.up, self.drop = nn.Linear(4, 2), nn.Linear(2, 4), nn.Dropout(0.5)

    @to_static(input_spec=[ROWS])
    def encode(self, x):
        return self.drop(self.down(x))

    @to_static(input_spec=[InputSpec([None, 2])], full_graph=True)
    def decode(self, code):
        return {"x": self.up(code)}


class AutoEncoder(Coder):
    def forward(self, x):
        return self.decode(self.encode(x))["x"]


def test_every_static_method_is_saved(tmp_path):
    model, x = AutoEncoder().eval(), paddle.randn([7, 4])
    loaded = round_trip(tmp_path, model, ROWS)
    paddle.jit.save(loaded, tmp_path / "again")
    twins = [paddle.jit.load(tmp_path / "again"), round_trip(tmp_path, loaded, ROWS)]
    for twin in (loaded, copy.deepcopy(loaded), *twins):
        assert len(twin.parameters()) == 4
        for got in (twin(x), twin.decode(code=twin.encode(x))["x"]):
            np.testing.assert_allclose(got.numpy(), model(x).numpy(), atol=1e-6)
    assert (loaded.train().encode(paddle.randn([50, 4])) == 0).any()
    loaded.up.weight.set_value(paddle.zeros([2, 4]))
    assert not loaded(x).any() and not loaded.decode(x[:, :2])["x"].any()
    assert not hasattr(loaded, "transcode")


@pytest.mark.parametrize(
    ("kind", "options"),
    [(Coder, {}), (AutoEncoder, {"skip_forward": True, "combine_params": True})],
)
def test_a_layer_without_forward(tmp_path, kind, options):
    paddle.jit.save(kind(), tmp_path / "model", **options)
    loaded, x = paddle.jit.load(tmp_path / "model").train(), paddle.ones([3, 4])
    assert loaded.encode(x).shape == [3, 2]
    with pytest.raises(RuntimeError, match="'forward' was not saved"):
        loaded(x)


def test_a_static_method_that_cannot_be_saved(tmp_path):
    class Trainer(nn.Linear):
        @to_static
        def step(self, x):
            self(x).sum().backward()

    model = Trainer(4, 2)
    with pytest.warns(UserWarning, match="'step' is not saved"):
        loaded = round_trip(tmp_path, model, ROWS)
    with pytest.raises(RuntimeError, match=r"'step' was not saved.*input_spec"):
        loaded.step(paddle.ones([3, 4]))
    model.step.input_spec = [ROWS]
    with pytest.raises(RuntimeError, match="a program cannot hold"):
        round_trip(tmp_path, model, ROWS)
