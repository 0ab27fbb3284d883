"""Row-sparse gradients: what they hold, how they add up, and what takes them."""

import copy
import io
import pickle
import threading

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.distributed.fleet.utils import recompute
from oarlock.nn import functional as F

HEIGHT, WIDTH = 6, 2
IDS = [[3, 1], [3, 0]]


def table(dtype="float32"):
    values = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH) / 4
    return paddle.to_tensor(values, dtype, stop_gradient=False)


def look_up(weight, ids, **options):
    return F.embedding(paddle.to_tensor(ids, "int64"), weight, **{"sparse": True, **options})


def counts(*ids):
    """The dense gradient of the sum of the rows at `ids`."""
    return np.bincount(ids, minlength=HEIGHT)[:, None].repeat(WIDTH, 1).tolist()


@pytest.fixture
def weight():
    weight = table()
    look_up(weight, IDS).backward(paddle.arange(1.0, 9.0).reshape([2, 2, 2]))
    return weight


DENSE = np.array([[7, 8], [3, 4], [0, 0], [6, 8], [0, 0], [0, 0]], "float32")


def test_it_lists_the_ids_in_order_with_repeats(weight):
    grad = weight.grad
    assert grad.is_selected_rows() and not grad.is_dense()
    assert grad.rows() == [3, 1, 3, 0]
    assert grad.numpy().tolist() == grad.values().tolist() == [[1, 2], [3, 4], [5, 6], [7, 8]]
    assert (grad.shape, grad.size, len(grad), grad.dtype) == ([4, 2], 8, 4, paddle.float32)
    assert grad.to_dense().tolist() == DENSE.tolist()
    values, rows = weight.gradient()
    assert (values.tolist(), rows.tolist(), rows.dtype) == (grad.tolist(), grad.rows(), np.int64)
    assert "rows=[3, 1, 3, 0],\n       [[1., 2.]," in repr(grad)


def test_a_dense_tensor_answers_too():
    weight = table()
    assert weight.gradient() is None
    weight.sum().backward()
    assert weight.gradient().tolist() == counts(*range(HEIGHT))
    assert weight.is_dense() and not weight.is_selected_rows()
    assert weight.to_dense().tolist() == weight.tolist()
    for method in (weight.rows, weight.values):
        with pytest.raises(TypeError, match="dense, not row-sparse"):
            method()


def test_the_layer_keeps_padding_ids_with_zero_values():
    layer = nn.Embedding(HEIGHT, WIDTH, padding_idx=-1, sparse=True)
    layer(paddle.to_tensor([5, 2], "int32")).backward(paddle.to_tensor([[np.nan, 1], [2, 3]]))
    assert layer.weight.grad.rows() == [5, 2]
    assert layer.weight.grad.tolist() == [[0, 0], [2, 3]]
    assert "sparse=True" in repr(layer)


@pytest.mark.parametrize(("ids", "rows"), [(4, [4]), ([], []), ([[], []], [])])
def test_no_ids_or_one(ids, rows):
    weight = table()
    look_up(weight, ids).sum().backward()
    assert weight.grad.rows() == rows
    look_up(weight, ids).sum().backward()
    assert weight.grad.to_dense().tolist() == counts(*np.array(rows * 2, int))


@pytest.mark.parametrize("bad", [-1, HEIGHT])
def test_an_id_outside_the_table_is_refused(bad):
    with pytest.raises(IndexError, match=f"index {bad}"):
        look_up(table(), [0, bad])


def test_it_shares_no_memory_with_the_ids_or_the_starting_gradient():
    weight, ids, seed = table(), paddle.to_tensor([1, 2]), paddle.ones([2, WIDTH])
    F.embedding(ids, weight, sparse=True).backward(seed)
    ids.fill_(0)
    weight.grad.multiply_(3)
    assert weight.grad.to_dense().tolist() == counts(1, 1, 1, 2, 2, 2)
    assert seed.sum() == 4


def loss_of(weight, kind, ids):
    return look_up(weight, ids, sparse=kind == "rows").sum()


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "complex64"])
@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize("second", ["dense", "rows"])
@pytest.mark.parametrize("first", ["dense", "rows"])
def test_accumulation(first, second, passes, dtype):
    weight = table(dtype)
    losses = [loss_of(weight, first, [4, 1, 4]), loss_of(weight, second, [1, 0])]
    for loss in losses if passes == 2 else [losses[0] + losses[1]]:
        loss.backward()
    assert weight.grad.is_selected_rows() == (first == second == "rows")
    assert weight.grad.dtype == weight.dtype
    assert weight.grad.to_dense().tolist() == counts(4, 1, 4, 1, 0)
    if first == second == "rows":
        assert weight.grad.rows() == [0, 1, 4]


def test_rows_are_added_to_a_dense_gradient_in_place():
    weight = table()
    loss_of(weight, "dense", [0]).backward()
    held = weight.grad
    loss_of(weight, "rows", [2]).backward()
    assert held.tolist() == counts(0, 2)


@pytest.mark.parametrize("rows_first", [False, True])
def test_accumulation_never_writes_to_a_starting_gradient(rows_first):
    weight, seed = table(), paddle.zeros([HEIGHT, WIDTH])
    if rows_first:
        loss_of(weight, "rows", [1]).backward()
    paddle.autograd.backward([weight, loss_of(weight, "rows", [2])], [seed, None])
    assert weight.grad.tolist() == (counts(1, 2) if rows_first else counts(2))
    assert not seed.numpy().any()


def test_many_16_bit_repeats_do_not_stall():
    weight = table("bfloat16")
    look_up(weight, [1] * 1024).sum().backward()
    assert weight.grad.to_dense()[1].tolist() == [1024, 1024]


def test_tied_weights():
    def gradient(sparse):
        weight = table()
        logits = paddle.matmul(look_up(weight, [3, 1, 3], sparse=sparse), weight, transpose_y=True)
        F.cross_entropy(logits, paddle.to_tensor([0, 5, 2])).backward()
        return weight.grad.numpy()

    np.testing.assert_allclose(gradient(True), gradient(False), rtol=1e-6)


def test_a_table_that_is_no_leaf_gets_a_dense_gradient():
    weight = table()
    look_up(weight * 2, [1]).sum().backward()
    assert weight.grad.tolist() == counts(1, 1)


def test_grad_returns_rows_unless_it_is_recorded():
    weight = table()
    (rows,) = paddle.grad([(look_up(weight, [2, 2]) ** 3).sum()], [weight])
    assert rows.rows() == [2, 2] and weight.grad is None
    (first,) = paddle.grad([(look_up(weight, [2, 2]) ** 3).sum()], [weight], create_graph=True)
    assert first.tolist() == rows.to_dense().tolist()
    (second,) = paddle.grad([first.sum()], [weight])
    assert second.to_dense().tolist() == (6 * weight.numpy() * counts(2, 2)).tolist()


def test_a_hook_sees_the_rows_of_a_pass_and_may_replace_them():
    weight, seen = table(), []
    weight.register_hook(lambda grad: seen.append(grad.rows()) or grad * 2)
    (loss_of(weight, "rows", [4, 1]) + loss_of(weight, "rows", [1])).backward()
    assert weight.grad.is_selected_rows()
    weight.register_hook(lambda grad: grad.to_dense())
    loss_of(weight, "rows", [5, 0]).backward()
    assert seen == [[1, 4], [5, 0]]
    assert weight.grad.tolist() == counts(*[4, 1, 1, 5, 0] * 2)


def test_user_code_may_send_one_to_a_leaf_or_into_a_rule(weight):
    class Replace(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            return x * 1

        @staticmethod
        def backward(ctx, grad):
            return weight.grad

    ways = [
        lambda x: paddle.autograd.backward([Replace.apply(x)]),
        lambda x: (x.register_hook(lambda grad: weight.grad), x.backward()),
    ]
    for way in ways:
        leaf = table()
        way(leaf)
        assert leaf.grad.to_dense().tolist() == DENSE.tolist()
        leaf.grad.multiply_(0)
        assert weight.grad.to_dense().tolist() == DENSE.tolist()
        other = table()
        way(other * 2)
        assert other.grad.tolist() == (2 * DENSE).tolist()


def test_recompute_keeps_it_sparse():
    weight = table()
    recompute(lambda w: look_up(w, [2, 2]) ** 2, weight).sum().backward()
    assert (weight.grad.rows(), weight.grad.tolist()) == ([2, 2], [[2, 2.5], [2, 2.5]])


def test_jacobians_and_gradcheck_take_a_sparse_lookup():
    weight = table("float64")
    jacobian = paddle.autograd.jacobian(look_up(weight, [2, 2, 0]).sum(0)[:1], weight)
    assert jacobian[:].tolist() == [[[1, 0], [0, 0], [2, 0], [0, 0], [0, 0], [0, 0]]]
    assert paddle.autograd.gradcheck(lambda w: look_up(w, IDS) ** 3, [weight])


@pytest.mark.parametrize("set_to_zero", [True, False])
def test_a_cleared_one_reads_none(weight, set_to_zero):
    weight.clear_gradient(set_to_zero)
    assert weight.grad is None
    loss_of(weight, "rows", [5, 2]).backward()
    assert weight.grad.rows() == [5, 2]


def test_rows_replace_a_cleared_dense_gradient_once():
    weight = table()
    weight.sum().backward()
    weight.clear_gradient()
    weight.grad.fill_(9)
    loss_of(weight, "rows", [5, 2]).backward()
    assert (weight.grad.rows(), weight.grad.to_dense().tolist()) == ([5, 2], counts(5, 2))
    loss_of(weight, "rows", [2]).backward()
    assert weight.grad.to_dense().tolist() == counts(5, 2, 2)


def test_assigning_one_copies_it_and_checks_the_height(weight):
    other = table()
    other.grad = weight.grad
    weight.grad.multiply_(0)
    assert other.grad.is_selected_rows() and other.grad.to_dense().tolist() == DENSE.tolist()
    with pytest.raises(ValueError, match=r"shape \[6, 2\]"):
        paddle.zeros([4, WIDTH]).grad = other.grad


def test_threads_lose_no_rows():
    weight = table()

    def work(row):
        for _ in range(20):
            # Long enough for the kernels to let other threads in.
            look_up(weight, np.full(40_000, row)).sum().backward()

    threads = [threading.Thread(target=work, args=(row,)) for row in (0, 2, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert weight.grad.rows() == [0, 2]
    assert weight.grad.tolist() == [[800_000] * 2, [1_600_000] * 2]


LINEAR = {
    "times": (lambda g: g * 2, 2),
    "reflected": (lambda g: paddle.to_tensor([2.0]) * g, 2),
    "over": (lambda g: g / 4, 0.25),
    "neg": (lambda g: -g, -1),
    "scale": (lambda g: g.scale(3.0), 3),
    "cast": (lambda g: g.astype("float64"), 1),
    "clone": (lambda g: g.clone(), 1),
    "detach": (lambda g: g.detach(), 1),
    "deepcopy": (copy.deepcopy, 1),
    "multiply_": (lambda g: g.multiply_(2), 2),
    "divide_": (lambda g: g.divide_(2), 0.5),
    "scale_": (lambda g: g.scale_(2.0), 2),
}


@pytest.mark.parametrize("name", LINEAR)
def test_linear_ops_keep_it_sparse(weight, name):
    function, factor = LINEAR[name]
    result = function(weight.grad)
    assert result.rows() == [3, 1, 3, 0]
    assert result.to_dense().tolist() == (DENSE * factor).tolist()
    assert weight.grad.to_dense().tolist() == (DENSE * (factor if name[-1] == "_" else 1)).tolist()


REFUSED = {
    "plus": lambda g: g + 1,
    "square": lambda g: g * g,
    "by a row": lambda g: g * paddle.ones([WIDTH]),
    "by a tracked number": lambda g: g * paddle.to_tensor(2.0, stop_gradient=False),
    "reciprocal": lambda g: 1 / g,
    "bias": lambda g: g.scale(2.0, 1.0),
    "integers": lambda g: g.astype("int32"),
    "index": lambda g: g[0],
    "setitem": lambda g: g.__setitem__(0, 1.0),
    "fill": lambda g: g.fill_(1),
    "add_": lambda g: g.add_(paddle.ones([HEIGHT, WIDTH])),
    "add_ to dense": lambda g: paddle.ones([HEIGHT, WIDTH]).add_(g),
    "copy to dense": lambda g: paddle.ones([HEIGHT, WIDTH]).copy_(g),
    "concat": lambda g: paddle.concat([g, g]),
    "track": lambda g: setattr(g, "stop_gradient", False),
    "dlpack": np.from_dlpack,
    "pickle": pickle.dumps,
    "save": lambda g: paddle.save(g, io.BytesIO()),
    "save state": lambda g: paddle.save({"g": g}, io.BytesIO()),
}


@pytest.mark.parametrize("name", REFUSED)
def test_other_uses_are_refused_and_change_nothing(weight, name):
    with pytest.raises(NotImplementedError, match=r"row-sparse.*to_dense\(\)"):
        REFUSED[name](weight.grad)
    assert weight.grad.to_dense().tolist() == DENSE.tolist()


def test_safetensors_refuses_it(weight, tmp_path):
    with pytest.raises(NotImplementedError, match="row-sparse"):
        paddle.save_safetensors({"g": weight.grad}, tmp_path / "g.safetensors")
    assert list(tmp_path.iterdir()) == []


def test_every_function_is_right_or_refuses(weight):
    """Tries each exported function on the gradient, alone and beside other arguments."""
    other = paddle.ones([HEIGHT, WIDTH])
    forms = [
        lambda x: (x,),
        lambda x: (x, -2),
        lambda x: (x, 2),
        lambda x: (x, [HEIGHT, WIDTH]),
        lambda x: (x, other),
        lambda x: (other, x),
        lambda x: ([x, other],),
        lambda x: (x, paddle.to_tensor([0, 1])),
    ]
    unpredictable = {"empty_like", "dropout"}
    refused = 0
    paths = (path.rpartition(".") for x in paddle._C.schemas() for path in x["paths"])
    names = {name for scope, _, name in paths if scope == "oarlock"}
    for name in sorted(name for name in names - unpredictable if not name.endswith("_")):
        function = getattr(paddle, name)
        for form in forms:
            try:
                paddle.seed(0)
                want = function(*form(paddle.to_tensor(DENSE)))
            except (TypeError, ValueError, IndexError, RuntimeError, AssertionError):
                continue
            try:
                paddle.seed(0)
                got = function(*form(weight.grad))
            except NotImplementedError as error:
                assert "row-sparse" in str(error), name
                refused += 1
                continue
            if isinstance(want, paddle.Tensor):
                got, want = [got], [want]
            for x, y in zip(got, want, strict=True):
                if name in ("deg2rad", "rad2deg"):  # Repeated rows are rounded before they add up.
                    np.testing.assert_array_max_ulp(x.to_dense().numpy(), y.numpy(), 1)
                else:
                    np.testing.assert_array_equal(x.to_dense().numpy(), y.numpy(), name)
    assert refused > 200
