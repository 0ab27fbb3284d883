import gc
import threading

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import amp, nn
from oarlock.amp import auto_cast
from oarlock.autograd import PyLayer
from oarlock.distributed.fleet.utils import recompute
from oarlock.jit import explain, to_static
from op_table.samples import dtype_of
from support.static_cases import both_modes

both_dtypes = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


@pytest.fixture(autouse=True)
def on_the_cpu(set_flags):
    set_flags(amp_on_cpu=True)
    paddle.seed(0)


def leaf(*shape):
    x = paddle.randn(shape)
    x.stop_gradient = False
    return x


def assert_same(got, want):
    assert got.dtype == want.dtype
    np.testing.assert_array_equal(got.numpy(), want.numpy())


def allocations(function):
    before = paddle.device.memory_stats()["allocations"]
    function()
    return paddle.device.memory_stats()["allocations"] - before


def test_the_cpu_needs_the_flag(set_flags):
    assert amp.is_float16_supported() and amp.is_bfloat16_supported("cpu")
    set_flags(amp_on_cpu=False)
    assert not amp.is_float16_supported(paddle.CPUPlace()) and amp.is_bfloat16_supported()
    x = leaf(2, 2)
    with pytest.warns(UserWarning, match="FLAGS_amp_on_cpu") as caught, auto_cast():
        assert dtype_of(x @ x) == "float32" and not amp.is_autocast_enabled()
    assert caught[0].filename == __file__


@both_dtypes
@pytest.mark.parametrize(
    ("options", "expected"),
    [  # h is 16 bits, and f is float32.
        ({"level": "O0"}, "fff fh fh hh"),
        ({"level": "OD"}, "hhh ff ff ff"),
        ({"level": "O1"}, "hhh fh fh ff"),
        ({"level": "O1", "use_promote": False}, "hhh fh fh ff"),
        ({"level": "O2"}, "hhh fh fh hh"),
        ({"level": "o2", "use_promote": False}, "hhh hh hh hh"),
        ({"enable": False}, "fff fh fh hh"),
        ({"custom_white_list": {"elementwise_add", "reduce_sum"}}, "hhh fh hh fh"),
        ({"custom_black_list": ["matmul_v2", "relu", "no_such_op"]}, "ffh ff fh ff"),
        ({"custom_black_list": "conv2d", "level": "O2"}, "hhf fh fh hh"),
    ],
)
def test_levels_and_lists(options, expected, dtype):
    x = leaf(4, 4)
    h, image = x.astype(dtype), x[None, None]
    with auto_cast(dtype=dtype, **options):
        results = [x @ x, F.linear(x, x, x[0]), F.conv2d(image, image), F.relu(x), F.relu(h)]
        results += [x + h, h + 1, F.softmax(h), h.sum()]
    names = {"h": dtype, "f": "float32"}
    assert [dtype_of(y) for y in results] == [names[c] for c in expected.replace(" ", "")]


def test_composites_count_as_one_op():
    x = leaf(1, 4, 2, 4)
    h, labels = x.astype("float16"), paddle.zeros([1, 4, 2], "int64")
    with auto_cast():
        narrow = [
            F.scaled_dot_product_attention(x, h, x, dropout_p=0.5),
            paddle.einsum("abcd,abcd->ab", x, x),
            F.adaptive_avg_pool2d(h, 1),
            nn.BatchNorm2D(4)(h),
            nn.Conv2DTranspose(4, 1, 1)(x),
        ]
        wide = [F.cross_entropy(h, labels), nn.GroupNorm(2, 4)(h), nn.LayerNorm(4)(h), h**-1]
        wide += [paddle.concat([h, x]), nn.LSTM(4, 3)(h[0])[0], nn.GRUCell(4, 3)(h[0, 0])[0]]
    assert {dtype_of(y) for y in narrow} == {"float16"}
    assert {dtype_of(y) for y in wide} == {"float32"}


def test_views_casts_and_writes_are_left_alone():
    x, fine = paddle.ones([2, 2]), 1 + 2**-20
    with auto_cast(level="O2", use_promote=False):
        x.reshape([4])[0] = 2
        assert dtype_of(x.clone()) == dtype_of(x.astype("float16").astype("float32")) == "float32"
        x.scale_(fine)
        x.add_(paddle.zeros([2, 2], "float16"))
    assert x.tolist() == [[2 * fine, fine], [fine, fine]]


def test_a_sparse_gradient_stays_sparse():
    table = nn.Embedding(5, 2, sparse=True).astype("float16")
    with auto_cast(level="O2"):
        rows = table(paddle.to_tensor([1, 3]))
    rows.sum().backward()
    assert dtype_of(rows) == "float32" and table.weight.grad.is_selected_rows()


def test_blocks_nest_decorate_and_survive_errors():
    x = leaf(2, 2)

    @auto_cast(dtype=paddle.bfloat16)
    def product():
        assert paddle.is_autocast_enabled() and paddle.get_autocast_dtype() == "bfloat16"
        return x @ x

    with auto_cast():
        assert dtype_of(product()) == dtype_of(product()) == "bfloat16"
        with auto_cast(False):
            assert dtype_of(x @ x) == "float32"
        with pytest.raises(ValueError, match="matmul"):
            x @ leaf(3, 3)
        assert dtype_of(x @ x) == "float16"
    with pytest.raises(KeyError), auto_cast():
        raise KeyError
    assert dtype_of(x @ x) == "float32"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"level": "O3"}, ValueError, "level"),
        ({"dtype": "float32"}, ValueError, "dtype"),
        ({"custom_white_list": ["add"], "custom_black_list": ["add"]}, ValueError, "'add'"),
        ({"custom_white_list": [paddle.add]}, TypeError, "names of ops"),
    ],
)
def test_bad_options(options, error, words):
    with pytest.raises(error, match=words), auto_cast(**options):
        pass


def test_threads_do_not_share_it():
    x, seen = leaf(2, 2), []

    def work():
        seen.append(dtype_of(x @ x))
        with auto_cast(dtype="bfloat16"):
            seen.append(dtype_of(x @ x))

    with auto_cast():
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        seen.append(dtype_of(x @ x))
    assert seen == ["float32", "bfloat16", "float16"]


@both_dtypes
def test_derivatives_are_those_of_explicit_casts(dtype):
    x, w = leaf(3, 4), leaf(4, 4)

    def derivatives(y):
        found = [y]
        for _ in range(3):
            found += paddle.grad(found[-1], [x, w], create_graph=True)
        return found

    def explicit():
        return (x.astype(dtype) @ w.astype(dtype)).tanh().astype("float32").exp()

    expected = derivatives(explicit())
    with auto_cast(dtype=dtype):
        results = derivatives((x @ w).tanh().exp())
    for got, want in zip(results, expected, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSProp", "Lamb"])
def test_backward_hooks_and_optimizers_do_not_cast(name):
    def train(block):
        paddle.seed(0)
        w, seen = leaf(4, 4), []
        clip = nn.ClipGradByGlobalNorm(0.1)
        optimizer = getattr(paddle.optimizer, name)(0.1, parameters=[w], grad_clip=clip)
        w.register_hook(lambda g: seen.append(dtype_of(g @ g)))
        loss = (w @ w).square().sum()
        with block:
            loss.backward()
            optimizer.step()
        assert seen == ["float32"]
        return w

    assert_same(train(auto_cast(level="O2", use_promote=False)), train(auto_cast(False)))


def test_only_the_closure_of_lbfgs_casts():
    w, seen = leaf(4, 4), set()
    optimizer = paddle.optimizer.LBFGS(parameters=[w], max_iter=3)

    def closure():
        optimizer.clear_grad()
        loss = w.square().sum()
        seen.add(dtype_of(loss))
        loss.backward()
        return loss

    with auto_cast(level="O2", use_promote=False):
        optimizer.step(closure)
    assert seen == {"float16"} and dtype_of(optimizer.state["old_yk"][0]) == "float32"


def test_recompute_repeats_the_casts_of_forward():
    net, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4)), leaf(3, 4)
    wanted = [x, *net.parameters()]
    for forward, backward in [(True, False), (False, True), (True, True)]:
        with auto_cast(forward):
            plain, saving = net(x), recompute(net, x)
        with auto_cast(backward, dtype="bfloat16"):
            pairs = zip(paddle.grad(saving, wanted), paddle.grad(plain, wanted), strict=True)
            assert amp.is_autocast_enabled() == backward and dtype_of(x @ x.T) != "float16"
        for got, want in pairs:
            assert_same(got, want)


def test_a_py_layer_sees_the_state_of_its_forward():
    seen = []

    class Probe(PyLayer):
        @staticmethod
        def forward(ctx, x):
            seen.append(dtype_of(x @ x))
            return x * 1

        @staticmethod
        def backward(ctx, g):
            seen.append(dtype_of(g @ g))
            return g

    outside = Probe.apply(leaf(2, 2))
    with auto_cast():
        inside = Probe.apply(leaf(2, 2))
        outside.backward()
    inside.backward()
    assert seen == ["float32", "float16", "float32", "float16"]


def test_a_weight_is_cast_once_and_freed_at_the_end():
    w, x = leaf(64, 64), paddle.randn([1, 64]).astype("float16")
    explicit = w.astype("float16")
    kernel_alone = allocations(lambda: x @ explicit)
    held = paddle.device.memory_stats()["allocated_bytes"]
    with auto_cast():
        assert allocations(lambda: x @ w) == kernel_alone + 1
        assert allocations(lambda: x @ w) == kernel_alone
    assert paddle.device.memory_stats()["allocated_bytes"] == held


def test_uses_of_a_weight_keep_their_graphs_apart_and_add_up_in_float32():
    w, x = leaf(1, 1), paddle.ones([1, 1])
    with auto_cast():
        with paddle.no_grad():
            assert (x @ w).stop_gradient
        first, second = x @ w, x @ w
        first.backward()
        second.backward()
        ((x * 4096) @ w + x @ w).backward()
    assert w.grad.item() == 4099


def test_a_changed_weight_is_cast_again():
    w, x = paddle.create_parameter([1, 1], "float32"), paddle.ones([1, 1])
    sgd = paddle.optimizer.SGD(1.0, [w])

    @to_static(full_graph=True)
    def static_step():
        w.sum().backward()
        sgd.step()
        sgd.clear_grad()

    def replace():
        w.data = paddle.full([1, 1], 7.0)

    def write_from_numpy():
        shared = np.zeros((1, 1), "float32")
        w.data = paddle.from_dlpack(shared)
        x @ w
        shared += 3

    with auto_cast():
        for change in [lambda: w.set_value(x), *[static_step] * 5, replace, write_from_numpy]:
            x @ w
            change()
            assert (x @ w).item() == w.item()
    assert explain(static_step).skips > 0


def test_dead_leaves_do_not_pile_up_in_a_long_block():
    w = leaf(64, 64)
    with auto_cast():
        before = paddle.device.memory_stats()["allocated_bytes"]
        for _ in range(200):
            leaf(64, 64) @ w
        assert paddle.device.memory_stats()["allocated_bytes"] - before < 10 * 64 * 64 * 6


@both_modes
def test_a_static_function_follows_the_state_of_each_call(full_graph):
    gc.collect()  # An earlier test's optimizer that died meanwhile would outdate the traces.
    net = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.LayerNorm(4))

    def eager(x):
        return net(net(x))

    static = to_static(eager, full_graph=full_graph)
    settings = [{"enable": False}, {}, {"dtype": "bfloat16"}, {"custom_black_list": ["tanh"]}]
    kept = []
    for options in settings * 4:
        kept.append(x := leaf(3, 4))
        with auto_cast(**options):
            want, got = eager(x), static(x)
        assert_same(got, want)
        wanted, seed = [x, *net.parameters()], paddle.randn([3, 4])
        for a, b in zip(*(paddle.grad(y, wanted, seed) for y in (got, want)), strict=True):
            np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-5, atol=1e-6)
        net[0].weight.set_value(paddle.randn([4, 4]))
    assert explain(static).skips == (8 if full_graph else 0)


def test_a_static_function_casts_a_weight_once():
    w = leaf(4, 4)
    static = to_static(lambda x: x @ w @ w @ w, full_graph=True)
    with auto_cast():
        for x in paddle.randn([5, 4, 4], "float16").unbind():
            assert_same(x @ w @ w @ w, static(x))
            assert explain(static).kernels == 4
            w.set_value(paddle.randn([4, 4]))
    assert explain(static).skips == 3


def test_saved_programs_hold_no_casts_but_run_under_them(tmp_path):
    net, x = nn.Linear(4, 4), paddle.randn([3, 4])
    with auto_cast(), pytest.raises(RuntimeError, match="outside auto_cast"):
        paddle.jit.save(net, tmp_path / "net", [x])

    def inside(x):
        with auto_cast():
            return net(x)

    with pytest.raises(RuntimeError, match="enters auto_cast"):
        paddle.jit.save(inside, tmp_path / "net", [x])
    paddle.jit.save(net, tmp_path / "net", [x])
    with auto_cast():
        assert_same(paddle.jit.load(tmp_path / "net")(x), inside(x))


def test_the_nan_check_finds_an_overflow(set_flags):
    set_flags(check_nan_inf=True)
    x = paddle.full([2, 2], 300.0)
    with auto_cast(level="O2", use_promote=False), pytest.raises(RuntimeError, match="matmul"):
        x @ x


def mixed_net():
    norms = nn.LayerNorm(4), nn.BatchNorm1D(4), nn.GroupNorm(2, 4)
    return nn.Sequential(nn.Linear(4, 4), *norms, nn.Sequential(nn.Linear(4, 1)))


@pytest.mark.parametrize(
    ("dtype", "excluded", "expected"),
    [
        ("float16", lambda net: None, "hffhh"),
        ("bfloat16", lambda net: None, "hhfhh"),
        ("float16", lambda net: nn.Linear, "fffhf"),
        ("float16", lambda net: [net[4], nn.GroupNorm], "hffff"),
    ],
)
def test_decorate_casts_all_but_norms_and_excluded_layers(dtype, excluded, expected):
    net = mixed_net()
    assert amp.decorate(net, level="O2", dtype=dtype, excluded_layers=excluded(net)) is net
    names = {"h": dtype, "f": "float32"}
    assert [dtype_of(layer.parameters()[0]) for layer in net] == [names[c] for c in expected]
    with auto_cast(level="O2", dtype=dtype):
        net(paddle.randn([8, 4])).mean().backward()
    assert all(p.grad.dtype == p.dtype for p in net.parameters() if not p.stop_gradient)


def test_decorate_changes_nothing_at_o1_or_after_a_bad_argument():
    net = nn.Linear(2, 2)
    amp.decorate(net)
    lbfgs = paddle.optimizer.LBFGS(parameters=net.parameters())
    for options, error in [
        ({"optimizers": 3}, TypeError),
        ({"excluded_layers": int}, TypeError),
        ({"save_dtype": "int32"}, ValueError),
        ({"optimizers": lbfgs, "master_weight": True}, NotImplementedError),
    ]:
        with pytest.raises(error, match="decorate"):
            amp.decorate(net, level="O2", **options)
    assert dtype_of(net.weight) == "float32"


@pytest.mark.parametrize(("master_weight", "expected"), [(None, 1 - 2**-8), (False, 1)])
def test_master_weights_let_small_updates_add_up(master_weight, expected):
    net = nn.Linear(1, 1, nn.initializer.Constant(1.0))
    sgd = paddle.optimizer.SGD(2**-14, net.parameters())
    assert amp.decorate([net], [sgd], "O2", master_weight=master_weight) == ([net], [sgd])
    for _ in range(64):
        net.weight.sum().backward()
        sgd.step()
        sgd.clear_grad()
    assert dtype_of(net.weight) == "float16" and net.weight.item() == expected


def test_decorate_keeps_the_state_of_an_optimizer():
    net = nn.Linear(1, 1, bias_attr=False)
    momentum = paddle.optimizer.Momentum(0.0, 0.5, net.parameters())
    for decorated in (False, True):
        if decorated:
            amp.decorate(net, momentum, "O2")
        net.weight.sum().backward()
        momentum.step()
        momentum.clear_grad()
    assert [v.item() for k, v in momentum.state_dict().items() if "velocity" in k] == [1.5]


@pytest.mark.parametrize("static", [False, True])
def test_master_gradients_add_up_in_float32(static):
    net = nn.Linear(1, 1)
    sgd = paddle.optimizer.SGD(2**-12, net.parameters())
    amp.decorate(net, sgd, "O2", master_grad=True)

    def accumulate(x):
        net(x).sum().backward()

    accumulate = to_static(accumulate, full_graph=True) if static else accumulate
    for _ in range(4):
        for value in (4096, 1, 1, 1):
            accumulate(paddle.full([1, 1], value, "float16"))
        assert dtype_of(net.weight.grad) == "float32" and net.weight.grad.item() == 4099
        before = net.weight.item()
        sgd.step()
        sgd.clear_grad()
        assert net.weight.item() == pytest.approx(before - 1, abs=0.01)
    assert dtype_of(net.weight.grad) == "float32"
    net.weight.grad = paddle.ones([1, 1], "float16")
    assert dtype_of(net.weight.grad) == "float32"


def test_decorate_spares_a_layer_that_asks_for_it():
    net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    net[1]._cast_to_low_precision = False
    amp.decorate(net, level="O2", dtype="bfloat16")
    assert [dtype_of(layer.weight) for layer in net] == ["bfloat16", "float32"]


def test_save_dtype():
    net, other = (amp.decorate(nn.Linear(2, 2), level="O2", save_dtype="float32") for _ in "ab")
    state = net.state_dict()
    assert dtype_of(state["weight"]) == "float32" and state["weight"].name == net.weight.name
    assert net.state_dict(use_hook=False)["weight"] is net.weight
    other.set_state_dict(state)
    assert_same(other.weight, net.weight)
