"""A loaded program does what the model did, at every size, and trains as it would have."""

import copy
import math
import pickle
import threading

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.distributed.fleet.utils import recompute
from oarlock.static import InputSpec
from oarlock.static.nn import cond, while_loop
from op_table import all_rows, checks, samples
from support.saving import ROWS, assert_same, round_trip


def mlp():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))


def cnn():
    layers = [nn.Conv2D(2, 4, 3, padding=1), nn.BatchNorm2D(4), nn.ReLU(), nn.MaxPool2D(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.3), nn.Linear(36, 3))


class Tagger(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 5, num_layers=2, direction="bidirect", dropout=0.2)

    def forward(self, x):
        outputs, (h, _) = self.lstm(x)
        return outputs[:, -1] + h.sum()


class GPT(nn.Layer):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(11, 8)
        self.positions = nn.Embedding(40, 8)
        self.norm = nn.LayerNorm(8)
        self.projection = nn.Linear(8, 24)
        self.register_buffer("mask", paddle.ones([40, 40]).tril(), persistable=False)

    def forward(self, ids):
        batch, length = ids.shape
        assert length <= 40
        x = self.tokens(ids) + self.positions(paddle.arange(length))
        parts = self.projection(self.norm(x)).chunk(3, axis=-1)
        q, k, v = (p.reshape([batch, length, 2, x.shape[-1] // 2]).transpose(1, 2) for p in parts)
        scores = q @ k.transpose(-1, -2) / math.sqrt(k.size(-1))
        scores = scores.masked_fill(self.mask[:length, :length] == 0, -math.inf)
        mixed = F.dropout(F.softmax(scores), 0.1, training=self.training) @ v
        x = x + F.gelu(mixed.transpose(1, 2).reshape(batch, length, -1))
        return x @ self.tokens.weight.T


MODELS = {
    "mlp": (mlp, ROWS, lambda n: paddle.randn([n, 4])),
    "cnn": (cnn, InputSpec([None, 2, 6, 6]), lambda n: paddle.randn([n, 2, 6, 6])),
    "lstm": (Tagger, InputSpec([None, None, 3]), lambda n: paddle.randn([n, n + 3, 3])),
    "gpt": (GPT, InputSpec([None, None], "int64"), lambda n: paddle.randint(0, 11, [n, 2 * n])),
}


def train(model, batches):
    paddle.seed(1)
    model.train()
    optimizer = paddle.optimizer.Adam(0.01, parameters=model.parameters())
    losses = []
    for x in batches:
        losses.append(model(x).square().mean())
        losses[-1].backward()
        optimizer.step()
        optimizer.clear_grad()
    return losses


@pytest.mark.parametrize("name", MODELS)
def test_a_model_runs_and_trains_as_before(tmp_path, name):
    make, spec, draw = MODELS[name]
    model = make()
    loaded = round_trip(tmp_path, model, spec)
    assert model.training and not loaded.training
    assert len(loaded.parameters()) == len(model.parameters())
    batches = [draw(n) for n in (1, 7, 19)]
    model.eval()
    assert_same([loaded(x) for x in batches], [model(x) for x in batches])
    before = {key: tensor.clone() for key, tensor in loaded.state_dict().items()}
    assert_same(train(loaded, batches), train(model, batches))
    assert_same(loaded.state_dict(), model.state_dict())
    assert all((before[key] != now).any() for key, now in loaded.state_dict().items())


def test_gradients_of_the_third_order(tmp_path):
    def third(model, x):
        y = model(x)
        for _ in range(2):
            (y,) = paddle.grad(y.square().sum(), x, create_graph=True)
        return paddle.grad(y.sum(), [x, *model.parameters()])

    model, x = mlp(), paddle.randn([6, 4], requires_grad=True)
    assert_same(third(round_trip(tmp_path, model, ROWS), x), third(model, x))


@pytest.mark.parametrize("row", all_rows(), ids=lambda row: row.name)
def test_each_op(tmp_path, row):
    dtype = checks.usual_dtype(row)
    drawn = samples.draw(row, dtype)

    def function(*tensors):
        return checks.as_list(row(paddle, *tensors or [dtype]))

    def observe(f):
        inputs = [samples.place(paddle, sample, grad=True) for sample in drawn]
        outputs = f(*inputs)
        inexact = [y for y in outputs if checks.is_inexact(y)]
        seeds = [samples.place(paddle, s) for s in checks.incoming_gradients(inexact)]
        return outputs, checks.vjp(paddle, inexact, inputs, seeds)

    loaded = round_trip(tmp_path, function, *(samples.place(paddle, s) for s in drawn))
    assert_same(observe(loaded), observe(function))


def writes(x):
    y = x * 2
    y[0, 1:] = x[-1, :3]
    y[:, 0] = 7
    y[-1] = [1, 2, 3, 4]
    y[y > 5] = -1.5
    y.tanh_()
    z = paddle.zeros_like(y)
    paddle.multiply(x, y, out=z)
    total = paddle.to_tensor([1.0])
    total.add_(x.sum())
    spare = paddle.zeros([4])
    spare.set_value(x[0])
    return y, z, total, spare


def modes(x):
    with paddle.no_grad():
        scale = x.abs().max()
    frozen = x + 1
    frozen.stop_gradient = True
    return x / scale, scale, frozen, paddle.Tensor(x), paddle.ones([2], requires_grad=True)


def sizes(x):
    n = x.shape[0]
    numbers = [n // 100, -n % 7, -n // 3, n**2, n**-0.5, 1 / n, math.ceil(n / 4), n / 3 % 0.7]
    return [paddle.full([], number, "float64") for number in [*numbers, x.size, x.shape.numel()]]


FUNCTIONS = {
    "operators": lambda x: (-x + 1, 2 - x, 3 / +x, x // 0.5, x % 2, 2**x, abs(x) * 10**30, x * 1j),
    "logic": lambda x: ((x > 0) & (x <= 1) | ~(x >= 2) ^ (x < -1), x == x, x != 0, 0 < x),  # noqa: SIM300
    "subscripts": lambda x: (x[None, ..., ::-1], x[:, [0, 2]], x[:, []], x[True], x[: 10**30]),
    "arrays": lambda x: (np.arange(4.0, dtype="float32") * x + np.float32(2), x[:, np.array([1])]),
    "constants": lambda x: (x * paddle.to_tensor([1j], "complex128"), x.clip(-math.inf, 0.0)),
    "tensors as numbers": lambda x: (x[x[:, 0].argmax()], x[:, : x[0].argmax()]),
    "sizes from data": lambda x: x[x > 0].sum() / (x[x > 0].shape[0] + 1),
    "sizes": sizes,
    "len": lambda x: x.reshape([len(x) * 2, 2])[: len(x) - 1] / len(x[:, 1:].T),
    "fixed sizes": lambda x: sum(x.T) / np.sqrt((x * 2).shape[1]) + np.prod((x + 1).shape[1:]),
    "squeeze": lambda x: x.squeeze(),
    "nests": lambda x: {"b": [x, (x + 1, None)], "a": "text", "tensor": 3},
    "writes": writes,
    "modes": modes,
    "random": lambda x: paddle.randn(x.shape) + x,
    "recompute": lambda x: recompute(paddle.sin, x),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_holds_at_every_size(tmp_path, name):
    function = FUNCTIONS[name]
    loaded = round_trip(tmp_path, function, ROWS)
    for n in (1, 4, 150, 4):
        x = paddle.randn([n, 4], requires_grad=True)
        paddle.seed(n)
        want = function(x)
        paddle.seed(n)
        assert_same(loaded(x), want)


def test_gradients_through_writes(tmp_path):
    x = paddle.randn([3, 4], requires_grad=True)
    got, want = (
        paddle.grad(f(x)[1].sum(), x) for f in (round_trip(tmp_path, writes, ROWS), writes)
    )
    assert_same(got, want)


def test_free_sizes_are_independent(tmp_path):
    def function(x, y):
        return paddle.ones([len(x), len(y), x.shape[0] * y.shape[0]])

    loaded = round_trip(tmp_path, function, ROWS, ROWS)
    assert loaded(paddle.ones([2, 4]), paddle.ones([9, 4])).shape == [2, 9, 18]


def test_a_model_that_rejects_small_sizes(tmp_path):
    model = nn.Sequential(nn.Conv2D(1, 1, 9), nn.MaxPool2D(4)).eval()
    loaded = round_trip(tmp_path, model, InputSpec([None, 1, None, None]))
    x = paddle.randn([2, 1, 21, 30])
    assert_same(loaded(x), model(x))


def test_an_assumption_about_sizes_is_checked_when_the_program_runs(tmp_path):
    def function(x):
        return x if x.shape[0] < 5000 else -x

    loaded = round_trip(tmp_path, function, ROWS)
    line = function.__code__.co_firstlineno + 1
    with pytest.raises(ValueError, match=f"test_jit_save.py:{line} holds, but 6000 < 5000"):
        loaded(paddle.ones([6000, 4]))


def test_a_derivative_inside_the_function(tmp_path):
    net = mlp()

    def slope(x):
        with paddle.enable_grad():
            x = x.detach()
            x.stop_gradient = False
            return paddle.grad(net(x).sum(), x, create_graph=True)[0]

    loaded, x = round_trip(tmp_path, slope, ROWS), paddle.randn([7, 4])
    with paddle.no_grad():
        assert_same(loaded(x), slope(x))
    got = paddle.grad(loaded(x).sum(), loaded.state_dict()["net.0.weight"])
    assert_same(got, paddle.grad(slope(x).sum(), net[0].weight))


def branches(x):
    def halve():
        return {"y": x / x.shape[0], "z": cond(x.max() > 1, lambda: x, x.exp)}

    return cond(x.sum() > 0, halve, lambda: {"z": x.sin(), "y": x[:1]})


def shrink(x):
    def body(count, y):
        return count + 1, cond(count % 2 == 0, lambda: y * 0.5, lambda: y.tanh())

    return while_loop(lambda _, y: y.abs().max() > 0.1, body, [paddle.zeros([], "int64"), x])


def grow(x):
    def body(i, rows):
        one = paddle.to_tensor([1.0]).add_(x[i].sum())
        return i + 1, paddle.concat([rows, one / rows.shape[0]])

    return while_loop(lambda i, _: i < x.shape[0], body, [paddle.to_tensor(0), x[0]])[1]


@pytest.mark.parametrize("function", [branches, shrink, grow])
def test_control_flow_follows_the_input(tmp_path, function):
    def observe(f, x):
        result = f(x)
        last = result["z"] if function is branches else checks.as_list(result)[-1]
        (slope,) = paddle.grad(last.sum() + x.square().sum(), x, create_graph=True)
        return result, paddle.grad(slope.square().sum(), x)

    loaded = round_trip(tmp_path, function, ROWS)
    for n, value in ((1, 0.01), (2, 0.5), (9, -3), (300, 40)):
        x = (paddle.rand([n, 4]) * value).detach()
        x.stop_gradient = False
        assert_same(observe(loaded, x), observe(function, x))


def test_a_loop_that_generates_text(tmp_path):
    class Writer(GPT):
        def write(self, ids):
            def extend(count, ids):
                self.logits = self(ids[:, -40:])[:, -1]
                return count + 1, paddle.concat([ids, self.logits.argmax(-1, keepdim=True)], 1)

            return while_loop(lambda count, _: count < 6, extend, [paddle.to_tensor(0), ids])[1]

    model, ids = Writer().eval(), paddle.randint(0, 11, [4, 37])
    assert_same(round_trip(tmp_path, model.write, MODELS["gpt"][1])(ids), model.write(ids))


def test_control_flow_outside_saving():
    assert cond(paddle.to_tensor([False]), lambda: 1 / 0, lambda: "no") == "no"
    assert cond(paddle.to_tensor(True)) is None
    assert while_loop(lambda i: i < 3, lambda i: i + 2, (0,)) == [4]
    with pytest.raises(ValueError, match="one element"):
        cond(paddle.ones([2]) > 0, print, print)
    with pytest.raises(TypeError, match="true_fn must be callable"):
        cond(True, paddle.ones([1]))
    with pytest.raises(ValueError, match="2 values for 1"):
        while_loop(lambda i: i < 3, lambda i: (i, i), [0])


def test_input_spec():
    spec = InputSpec([None, 3], np.int64, "x")
    assert (spec.shape, spec.dtype, spec.name) == ((-1, 3), paddle.int64, "x")
    assert spec == InputSpec((-1, 3), "int64", "x") != InputSpec([-1, 3], "int64")
    assert spec.batch(4).shape == (4, -1, 3) and spec.unbatch().shape == (-1, 3)
    assert InputSpec.from_numpy(np.ones(2)) == InputSpec([2], "float64")
    assert InputSpec.from_tensor(paddle.ones([2]), "y") == InputSpec([2], name="y")
    for shape in ([1.5], [-2]):
        with pytest.raises(ValueError, match="InputSpec"):
            InputSpec(shape)


def test_inputs_are_nested_named_and_checked(tmp_path):
    def function(x, pair, factor):
        return x * factor + pair["a"] - pair["b"]

    loaded = round_trip(tmp_path, function, ROWS, {"b": ROWS, "a": InputSpec([4], name="a")}, 3)
    x, a, b = paddle.randn([2, 4]), paddle.randn([4]), paddle.randn([2, 4])
    want = function(x, {"a": a, "b": b}, 3)
    got = [loaded(x, {"b": b, "a": a}), loaded(x.numpy(), a, b), loaded(x=x, a=a, pair_1=b)]
    assert_same(got, [want] * 3)
    with pytest.raises(ValueError, match=r"'x' must have the shape \[-1, 4\], not \[4\]"):
        loaded(a, a, b)
    with pytest.raises(TypeError, match="'x' must be float32, not float64"):
        loaded(x.astype("float64"), a, b)
    with pytest.raises(TypeError, match="'a' is missing"):
        loaded(x)
    with pytest.raises(TypeError, match="takes 3 input tensors, not 4"):
        loaded(x, a, b, b)


def test_the_default_dtype_is_that_of_the_save(tmp_path):
    loaded = round_trip(tmp_path, lambda x: paddle.ones(x.shape), ROWS)
    x = paddle.ones([1, 4])
    paddle.set_default_dtype("float64")
    try:
        assert (loaded(x).dtype, paddle.ones([]).dtype) == (paddle.float32, paddle.float64)
    finally:
        paddle.set_default_dtype("float32")


def test_parameters_keep_their_options(tmp_path):
    decay = paddle.regularizer.L2Decay(0.25)
    slow = paddle.ParamAttr(learning_rate=0.5, regularizer=decay, need_clip=False)
    model = nn.Linear(4, 2, slow, paddle.ParamAttr(trainable=False))
    loaded = round_trip(tmp_path, model, ROWS)
    assert not loaded.weight.need_clip and not loaded.bias.trainable
    batches = [paddle.randn([3, 4])] * 3
    assert_same(train(loaded, batches), train(model, batches))


def test_a_loaded_program_is_saved_copied_and_built_upon(tmp_path):
    x = paddle.randn([7, 2, 6, 6])
    loaded = round_trip(tmp_path, cnn(), MODELS["cnn"][1])
    train(loaded, [x])
    paddle.jit.save(loaded.eval(), tmp_path / "again")
    twins = (
        paddle.jit.load(tmp_path / "again"),
        copy.deepcopy(loaded),
        pickle.loads(pickle.dumps(loaded)),
    )
    want = loaded(x)
    larger = nn.Sequential(loaded, nn.Linear(3, 1))
    reloaded = round_trip(tmp_path, larger, MODELS["cnn"][1])
    assert_same(train(reloaded, [x, x]), train(larger, [x, x]))
    assert_same(reloaded.state_dict(), larger.state_dict())
    assert_same([twin(x) for twin in twins], [want] * 3)


def test_saving_disturbs_no_graph_and_no_other_thread(tmp_path):
    model, x = nn.BatchNorm1D(4), paddle.randn([5, 4])
    pending = model(x).square().sum()
    seen = []

    def function(x):
        thread = threading.Thread(target=lambda: seen.append(paddle.ones([2]).sum().item()))
        thread.start()
        thread.join()
        with paddle.no_grad():
            model.weight.add_(1)
        return model(x)

    round_trip(tmp_path, function, ROWS)
    pending.backward()
    assert set(seen) == {2} and model.weight.tolist() == [1] * 4


def test_a_layer_decides_what_its_modes_mean(tmp_path):
    class FrozenNorm(nn.BatchNorm1D):
        def train(self, mode=True):
            self.weight.stop_gradient = True
            return super().train(False)

    model, x = FrozenNorm(4), paddle.randn([5, 4])
    loaded = round_trip(tmp_path, model, ROWS).train()
    assert model.training and model.weight.trainable
    assert_same(loaded(x), model.train()(x))


@pytest.mark.parametrize("full_graph", [False, True])
def test_static_functions_and_layers_are_saved(tmp_path, full_graph):
    static = paddle.jit.to_static(input_spec=[ROWS], full_graph=full_graph)

    class Decorated(nn.Linear):
        @static
        def forward(self, x):
            return F.dropout(super().forward(x), training=self.training)

    inner, x = Decorated(4, 4).eval(), paddle.randn([6, 4])
    branching = static(lambda x: cond(x.sum() > 0, lambda: inner(x), lambda: inner(-x)))
    for model in (branching, static(mlp()), Decorated(4, 2).eval(), static(shrink)):
        for _ in range(2):  # Before it has been compiled, and after.
            paddle.jit.save(model, tmp_path / "model")
            want = [model(x) for _ in range(4)][-1]
            got = paddle.jit.load(tmp_path / "model")(x)
            for a, b in zip(checks.as_list(got), checks.as_list(want), strict=True):
                np.testing.assert_allclose(a.numpy(), b.numpy(), atol=1e-6)


@pytest.mark.parametrize("full_graph", [False, True])
def test_a_static_function_can_run_and_save_a_program(tmp_path, full_graph):
    model, loaded = mlp(), round_trip(tmp_path, shrink, ROWS)
    static = paddle.jit.to_static(lambda x: loaded(x)[1] + 1, full_graph=full_graph)
    for scale in (1, 1, 1, 1, 50):
        x = paddle.randn([3, 4]) * scale
        np.testing.assert_allclose(static(x).numpy(), shrink(x)[1].numpy() + 1, atol=1e-6)

    @paddle.jit.to_static(full_graph=full_graph)
    def step():
        with paddle.no_grad():
            model[0].bias.add_(1)
        paddle.jit.save(model, tmp_path / "step", [ROWS])

    for count in range(1, 6):
        step()
        assert paddle.jit.load(tmp_path / "step").state_dict()["0.bias"].tolist() == [count] * 8


def test_inference_frees_what_is_no_longer_read(tmp_path):
    def chain(x):
        for _ in range(30):
            x = x.sin()
        return x

    loaded, x = round_trip(tmp_path, chain, ROWS), paddle.ones([10_000, 4])
    paddle._C.reset_peak_memory()
    before = paddle.device.memory_stats()["allocated_bytes"]
    loaded(x)
    assert paddle.device.memory_stats()["peak_allocated_bytes"] - before < 3 * 160_000
