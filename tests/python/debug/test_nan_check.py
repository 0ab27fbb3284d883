"""FLAGS_check_nan_inf: what is an alarm, what is none, and what the levels print."""

import math

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.amp import debugging
from op_table import Caveat, all_rows, checks
from op_table.samples import draw, place, to_array
from support.debugging import Model, batch, names_line
from support.graphs import leaf

INF = math.inf


@pytest.fixture(autouse=True)
def checking(set_flags):
    set_flags(check_nan_inf=True, check_nan_inf_level=0)
    set_flags(check_nan_inf_skipped_ops="", check_nan_inf_checked_ops="")


def alarm(pattern):
    return pytest.raises(RuntimeError, match=pattern)


def results_of_two_orders(row, samples, dtype):
    tensors = [place(paddle, sample, grad=True) for sample in samples]
    outputs = checks.inexact_outputs(paddle, row)(*tensors or [dtype])
    yield outputs
    seeds = [paddle.ones_like(y) for y in outputs]
    yield checks.vjp(paddle, outputs, tensors, seeds)
    yield checks.vjp(paddle, outputs, tensors, seeds, create_graph=True)


@pytest.mark.parametrize("row", all_rows(), ids=lambda row: row.name)
def test_an_op_is_an_alarm_just_if_its_results_are_not_finite(row, set_flags):
    """With zeros, rules and composites compute NaN that they then select away."""
    for dtype in sorted(row.dtypes & {"float32", "float16", "complex64"}):
        drawn = draw(row, dtype)
        zeroed = [x._replace(array=np.zeros_like(x.array)) if x.grad else x for x in drawn]
        for samples in (drawn, zeroed):
            if not all(np.isfinite(x.array).all() for x in samples):
                continue
            set_flags(check_nan_inf=False)
            expected = list(results_of_two_orders(row, samples, dtype))
            set_flags(check_nan_inf=True)
            checked = results_of_two_orders(row, samples, dtype)
            for results in expected:
                if not all(np.isfinite(to_array(y)).all() for y in results):
                    with alarm("holds NaN or Inf"):
                        next(checked)
                    break
                for got, want in zip(next(checked), results, strict=True):
                    assert got.shape == want.shape


def may_be_masked(row):
    takes_floats = "float32" in row.dtypes and row.inputs and not row.inputs[0].dtype
    return takes_floats and Caveat.NO_MASKED_INPUT not in row.caveats


@pytest.mark.parametrize("row", [*filter(may_be_masked, all_rows())], ids=lambda row: row.name)
def test_an_op_that_makes_a_masked_value_finite_is_no_alarm(row, set_flags):
    samples = draw(row, "float32")
    samples[0].array.flat[:1] = -INF
    tensors = [place(paddle, sample) for sample in samples]
    set_flags(check_nan_inf=False)
    expected = [to_array(y) for y in checks.as_list(row(paddle, *tensors))]
    set_flags(check_nan_inf=True)
    if all(np.isfinite(y).all() for y in expected):
        assert len(checks.as_list(row(paddle, *tensors))) == len(expected)
    elif any(np.isnan(y).any() for y in expected):
        with alarm("holds NaN or Inf"):
            row(paddle, *tensors)


MASKS = {
    "added": lambda s, hide: s + paddle.triu(paddle.full([3, 3], -INF), 1),
    "from data": lambda s, hide: (s + paddle.to_tensor(np.where(hide, -INF, 0))) * 0.5,
    "filled": lambda s, hide: s.masked_fill(hide, -INF),
    "selected": lambda s, hide: paddle.where(hide, -INF, s),
    "cast": lambda s, hide: s.masked_fill(hide, -INF).astype("bfloat16").astype("float64"),
    "joined": lambda s, hide: paddle.concat([s.masked_fill(hide, -INF), s], axis=1),
    "in place": lambda s, hide: s.clone().add_(paddle.full([3, 3], -INF, "float64").triu(1)),
}


@pytest.mark.parametrize("mask", MASKS)
def test_a_mask_is_no_alarm(mask):
    scores = leaf(np.arange(9).reshape(3, 3))
    hide = paddle.ones([3, 3]).triu(1) > 0
    masked = MASKS[mask](scores, hide)
    assert int(paddle.isinf(masked).sum()) == 3
    loss = F.softmax(masked)[:, 0].sum() + F.log_softmax(masked)[0, 0]
    loss = loss + paddle.logsumexp(masked) + F.cross_entropy(masked, paddle.zeros([3], "int64"))
    loss.backward()
    assert np.isfinite(scores.grad.numpy()).all()


@pytest.mark.parametrize("length", [2, 40])
@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_masked_attention_is_no_alarm(length, dropout):
    q = leaf(np.random.default_rng(0).normal(size=(1, length, 2, 4)))
    hidden = paddle.full([length, length], -INF, "float64").triu(1)
    for options in ({"attn_mask": hidden}, {"attn_mask": hidden == 0}, {"is_causal": True}):
        F.scaled_dot_product_attention(q, q, q, dropout_p=dropout, **options).sum().backward()
    assert np.isfinite(q.grad.numpy()).all()


def test_a_mask_hides_no_other_fault():
    masked = paddle.to_tensor([-INF, 1e38, -1e38])
    with alarm(r"multiply.*first at index \[1\]"):
        masked * 10
    with alarm(r"first at index \[2\]"):
        masked.clip(max=0) * 10
    with alarm(r"first at index \[2\]"):
        masked.clip(max=0).multiply_(paddle.to_tensor(10.0))
    with alarm("num_nan=1"):
        masked * 0
    with alarm("cross_entropy"):
        F.cross_entropy(paddle.to_tensor([[-INF, 0.0]]), paddle.to_tensor([0]))


@pytest.mark.parametrize("value", [math.nan, INF])
def test_bad_data_is_reported_where_it_is_first_used(value):
    x = paddle.to_tensor([[1.0, value]])
    assert paddle.where(paddle.isfinite(x), x, 0).tolist() == [[1, 0]]
    with alarm("(?s)Input 0 held such values already"):
        x + 1


def test_memory_that_was_never_written_is_no_alarm():
    for _ in range(3):
        paddle.to_tensor(np.full(1000, np.nan, "float32"))
        table = paddle.empty([1000])
        table[paddle.to_tensor([3, 4])] = 1.0
        table[5:9] = 2.0
        assert table[3:9].sum() == 10
    with alarm("num_nan=1"):
        paddle.zeros([4])[paddle.to_tensor([1])] = paddle.to_tensor([math.nan])


def test_the_index_is_that_of_the_tensor_not_of_its_memory():
    x = paddle.to_tensor([[1.0, 1.0, 0.0], [0.0, 1.0, 1.0]]).T
    with alarm(r"first at index \[0, 1\]"):
        1 / x


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "complex64", "complex128"])
def test_every_inexact_dtype_is_checked(dtype):
    with alarm(rf"first at index \[1\](?s:.*){dtype}\[2\]"):
        paddle.ones([2], dtype) / paddle.to_tensor([1.0, 0.0]).astype(dtype)


@pytest.mark.parametrize(
    ("level", "mentioned"), [(1, []), (2, ["multiply"]), (3, ["multiply", "tanh"])]
)
def test_levels_above_zero_print_and_go_on(level, mentioned, set_flags, capfd):
    x = paddle.to_tensor([0.0, 1.0])
    set_flags(check_nan_inf_level=level)
    bad = x / x  # made
    bad + 1  # passed
    (x * 1e6).tanh()
    out = capfd.readouterr().out
    ops = [
        line.split("op=")[1].split(",")[0] for line in out.splitlines() if "[PRECISION] in" in line
    ]
    assert ops == mentioned
    assert out.count("[PRECISION] [ERROR]") == 2 and "num_nan=1, num_inf=0" in out
    assert names_line(out, "passed") and names_line(out, "made") and out.count("Direction") == 1


def test_level_zero_prints_paddles_line(capfd):
    with alarm("log"):
        paddle.to_tensor([0.0, 1.0]).log()
    out = capfd.readouterr().out
    assert out.startswith("[PRECISION] [ERROR] in [op=log, ")
    assert out.endswith("num_inf=1, num_zero=1, max=0.000000e+00, min=-inf, mean=-inf\n")


def test_exemptions(set_flags):
    def run():
        x = leaf([0.0, 4.0])
        (paddle.sqrt(F.relu(x)) + paddle.log(x.detach()).exp()).sum().backward()
        return x.grad.tolist()

    set_flags(check_nan_inf_skipped_ops="log_grad,sqrt")
    with alarm(r"\) log: "):
        run()
    set_flags(check_nan_inf_skipped_ops="log")
    with alarm("sqrt_grad"):
        run()
    set_flags(check_nan_inf_skipped_ops="log, sqrt_grad")
    assert run() == [0, 0.25]
    set_flags(check_nan_inf_skipped_ops="", check_nan_inf_checked_ops="exp,sqrt")
    with alarm("sqrt_grad"):
        run()


def test_tensor_checker_config():
    def is_alarm(config, function):
        debugging.enable_tensor_checker(config)
        try:
            function(paddle.zeros([1]))
        except RuntimeError:
            return True
        finally:
            debugging.disable_tensor_checker()
        return False

    Config = debugging.TensorCheckerConfig
    assert is_alarm(Config(True), paddle.log) and not is_alarm(Config(False), paddle.log)
    assert not is_alarm(Config(True, debugging.DebugMode.CHECK_NAN_INF), paddle.log)
    assert not is_alarm(Config(True, skipped_op_list=["log"]), paddle.log)
    assert not is_alarm(Config(True, checked_op_list=["log"]), paddle.rsqrt)
    Config.current_step_id = 0
    steps = Config(True, debug_step=[1, 3])
    assert [is_alarm(steps, paddle.log) for _ in range(4)] == [False, True, True, False]
    with pytest.warns(UserWarning, match="'lgo' is no op"):
        Config(True, checked_op_list=["lgo"])
    with pytest.raises(NotImplementedError, match="output_dir"):
        Config(True, output_dir="out")


def test_a_leaf_is_named_and_keeps_its_gradient():
    model = Model()
    model(batch()).backward()
    before = model.head.weight.grad.numpy()
    model.head.weight.register_hook(lambda g: g / 0)
    with alarm(r"(?s)the gradient of the parameter Model\S*\.head\.weight.*a hook"):
        model(batch()).backward()
    assert np.array_equal(model.head.weight.grad.numpy(), before)


def test_sums_of_gradients_that_overflow():
    x = paddle.to_tensor([1e-30], stop_gradient=False)
    with alarm("a sum of gradients that overflowed"):
        (x * 3e38 + x * 3e38).backward()
    with alarm("a sum of gradients that overflowed"):
        paddle.grad(x * 3e38 + x * 3e38, x)
    (x * 3e38).backward()
    with alarm("earlier passes"):
        (x * 3e38).backward()


def test_a_py_layer_and_a_second_derivative_point_to_the_forward_line():
    class Broken(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            return x * 1

        @staticmethod
        def backward(ctx, g):
            return g / 0

    x = leaf([0.0])
    y = Broken.apply(x)  # custom
    with alarm("Broken_grad") as caught:
        y.backward()
    assert names_line(str(caught.value), "custom")

    y = x**1.5  # kink
    (slope,) = paddle.grad(y, x, create_graph=True)
    with alarm("part of the gradient of") as caught:
        slope.backward()
    assert names_line(str(caught.value), "kink")


def test_a_step_with_a_bad_gradient_changes_no_parameter(set_flags):
    model = Model()
    adam = paddle.optimizer.Adam(parameters=model.parameters())
    model(batch()).backward()
    set_flags(check_nan_inf=False)
    model.head.bias.grad = paddle.to_tensor([math.nan])
    set_flags(check_nan_inf=True)
    before = [p.numpy() for p in model.parameters()]
    with alarm(r"(?s)Adam: the gradient of the parameter \S+head\.bias.*optimizer step") as caught:
        adam.step()  # step
    assert names_line(str(caught.value), "step")
    assert all(map(np.array_equal, before, (p.numpy() for p in model.parameters())))


def test_an_update_that_overflows_names_its_parameter():
    model = Model()
    model.head.bias.grad = paddle.to_tensor([1e30])
    with alarm(r"(?s)sgd_update.*optimizer step of the parameter \S+head\.bias"):
        paddle.optimizer.SGD(1e30, parameters=model.parameters()).step()


def test_a_sparse_gradient_is_reported_by_its_row():
    table = nn.Embedding(10, 2, sparse=True)
    table.weight.register_hook(lambda g: g * INF)
    with alarm(r"first at index \[7, 0\]"):
        table(paddle.to_tensor([7, 7])).sum().backward()


@pytest.mark.parametrize("optimizer", ["SGD", "Momentum", "Adam", "AdamW"])
def test_training_is_the_same_with_the_check(optimizer, set_flags):
    def train():
        paddle.seed(0)
        net = nn.Sequential(nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), nn.MaxPool2D(2, padding=1))
        clip = nn.ClipGradByGlobalNorm(0.1)
        steps = getattr(paddle.optimizer, optimizer)(parameters=net.parameters(), grad_clip=clip)
        for scale in (0, 1, 1):
            (F.dropout(net(paddle.randn([2, 1, 6, 6]))).square().sum() * scale).backward()
            steps.step()
            steps.clear_grad()
        return [p.tolist() for p in net.parameters()]

    checked = train()
    set_flags(check_nan_inf=False)
    assert checked == train()


def test_only_a_number_makes_a_positive_inf_deliberate():
    masked = paddle.to_tensor([0.0, -INF])
    assert paddle.ones([2]).masked_fill(masked < 0, INF).min() == 1
    with alarm("neg"):
        -masked[1]
    with alarm("multiply"):
        paddle.ones([2]) * paddle.to_tensor([INF, 1.0])[0]


def test_an_update_of_some_rows_says_what_its_indices_count():
    table = nn.Embedding(100, 2, sparse=True)
    (table(paddle.to_tensor([77])).sum() * 1e30).backward()
    with alarm("(?s)the new value of the parameter.*indices count the rows.*the gradient: "):
        paddle.optimizer.SGD(1e30, parameters=table.parameters()).step()


def test_the_made_up_inputs_of_jit_save_are_not_checked(tmp_path):
    paddle.jit.save(Model(paddle.log), str(tmp_path / "m"), [paddle.static.InputSpec([None, 2])])
    with alarm("log"):
        paddle.jit.load(str(tmp_path / "m"))(paddle.concat([batch(), -batch()]))
