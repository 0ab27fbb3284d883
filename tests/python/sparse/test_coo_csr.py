"""COO and CSR tensors against SciPy and NumPy. The op table has their dtypes and gradients."""

import copy
import operator
import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import oarlock as paddle
from oarlock import sparse
from oarlock.sparse import sparse_coo_tensor, sparse_csr_tensor

formats = pytest.mark.parametrize("form", ["coo", "csr"])
# The last has more entries than positions.
counts = pytest.mark.parametrize("count", [0, 1, 9, 80])


def drawn(shape, count, form="coo", axes=None, seed=0, dtype="float64"):
    """A sparse tensor whose entries are unsorted and repeat, and its dense array."""
    rng = np.random.default_rng(seed)
    axes = axes or len(shape)
    indices = np.array([rng.integers(size, size=count) for size in shape[:axes]])
    values = rng.normal(size=(count, *shape[axes:])).astype(dtype)
    if values.dtype.kind == "c":
        values += 1j * rng.normal(size=values.shape)
    array = np.zeros(shape, dtype)
    np.add.at(array, tuple(indices), values)
    if form == "coo":
        return sparse_coo_tensor(indices, values, shape), array
    rows = np.ravel_multi_index(indices[:-1], shape[:-1])
    order = np.argsort(rows, stable=True)
    lengths = np.bincount(rows, minlength=np.prod(shape[:-1])).reshape(-1, shape[-2])
    crows = np.pad(lengths.cumsum(1), [(0, 0), (1, 0)]).ravel()
    return sparse_csr_tensor(crows, indices[-1, order], values[order], shape), array


def assert_holds(x, array, form=None):
    """Through its parts, so that they are checked too."""
    assert x.shape == list(array.shape)
    assert form is None or x.is_sparse_csr() == (form == "csr")
    if x.is_sparse_csr():
        again = sparse_csr_tensor(x.crows(), x.cols(), x.values(), x.shape)
    else:
        again = sparse_coo_tensor(x.indices(), x.values(), x.shape)
        keys = np.ravel_multi_index(x.indices().numpy(), np.maximum(x.shape[: x.sparse_dim()], 1))
        assert not x.is_coalesced() or (np.diff(keys) > 0).all()
    for each in (x, again):
        assert_allclose(each.to_dense().numpy(), array, atol=1e-12)


@counts
def test_the_parts_are_scipys(count):
    x, array = drawn((5, 7), count)
    expected = scipy.sparse.coo_array((x.values().numpy(), x.indices().numpy()), (5, 7)).tocsr()
    for compressed in (x.to_sparse_csr(), paddle.to_tensor(array).to_sparse_csr()):
        assert_array_equal(compressed.crows().numpy(), expected.indptr)
        assert_array_equal(compressed.cols().numpy(), expected.indices)
        assert_allclose(compressed.values().numpy(), expected.data)
    for listed in (x.coalesce(), x.to_sparse_csr().to_sparse_coo(2)):
        assert listed.is_coalesced() and listed.nnz() == expected.nnz
        assert_array_equal(listed.indices().numpy(), expected.tocoo().coords)
    assert x.nnz() == count and not x.is_coalesced()


@counts
@formats
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_products_are_scipys(count, form, dtype):
    x, a = drawn((5, 7), count, form, dtype=dtype)
    y, b = drawn((7, 4), count, form, seed=1, dtype=dtype)
    product = scipy.sparse.csr_array(a) @ scipy.sparse.csr_array(b)
    assert_holds(x @ y, product.toarray(), form)
    assert (x @ y).nnz() == product.nnz
    assert_allclose((x @ y.to_dense()).numpy(), product.toarray(), atol=1e-12)
    assert_allclose((x.to_dense() @ y).numpy(), product.toarray(), atol=1e-12)
    assert_allclose(sparse.mv(x, y.to_dense()[:, 0].real()).numpy(), a @ b[:, 0].real, atol=1e-12)
    assert_allclose((x.to_dense()[0] @ y).numpy(), a[0] @ b, atol=1e-12)
    mask, m = drawn((5, 4), count, form, seed=2, dtype=dtype)
    assert_holds(sparse.masked_matmul(x.to_dense(), y.to_dense(), mask), a @ b * (m != 0), form)
    assert_holds(sparse.addmm(mask, x, y, 2, 3), 2 * m + 3 * a @ b, form)


@counts
@formats
def test_batches_of_products(count, form):
    (x, a), (y, b) = drawn((3, 5, 2), count, form), drawn((3, 2, 4), count, form, seed=1)
    assert_holds(x @ y, a @ b, form)
    assert_allclose((x @ y.to_dense()).numpy(), a @ b, atol=1e-12)
    assert_allclose((x.to_dense() @ y).numpy(), a @ b, atol=1e-12)
    mask, m = drawn((3, 5, 4), count, form, seed=2)
    assert_holds(sparse.masked_matmul(x.to_dense(), y.to_dense(), mask), a @ b * (m != 0), form)


LAYOUTS = [("csr", None), ("coo", 3), ("coo", 2), ("coo", 1)]
layouts = pytest.mark.parametrize(("form", "axes"), LAYOUTS)


@counts
@layouts
def test_elementwise_functions_sum_repeats_first(count, form, axes):
    (x, a), (y, b) = (drawn((2, 3, 4), count, form, axes, seed) for seed in (0, 1))
    for function in (operator.add, operator.sub, operator.mul):
        assert_holds(function(x, y), function(a, b), form)
        assert_holds(function(z := x.coalesce(), z), function(a, a), form)
    with np.errstate(all="ignore"):
        assert_holds(x / y, a / b, form)
    assert_holds(sparse.sin(x), np.sin(a), form)
    assert_holds(abs(-2 * x / 4) ** 3, abs(a / 2) ** 3, form)
    assert_holds(x.astype("int32"), a.astype("int32"), form)
    assert_holds(sparse.mask_as(y.to_dense(), x), b * (a != 0), form)
    assert_holds(x.to_sparse_csr(), a, "csr")
    assert_holds(
        x.to_sparse_coo(3) + drawn((2, 3, 4), count, axes=2, seed=1)[0],
        a + drawn((2, 3, 4), count, axes=2, seed=1)[1],
    )


@counts
@layouts
def test_functions_of_axes(count, form, axes):
    x, a = drawn((2, 3, 4), count, form, axes)
    for perm in ([0, 1, 2], [0, 2, 1], [1, 0, 2], [-1, 0, 1]):
        assert_holds(sparse.transpose(x, perm), a.transpose(perm), form)
        assert_holds(sparse.transpose(x.coalesce(), perm), a.transpose(perm), form)
    for shape in ([6, 4], [-1, 3], [1, 2, 12]):
        assert_holds(sparse.reshape(x, shape), a.reshape(shape), form)
    assert_holds(sparse.slice(x, [2, 0], [-3, 1], [99, 2]), a[1:, :, -3:], form)
    assert_holds(sparse.slice(x, [1], [2], [1]), a[:, 2:1], form)
    for axis in (None, 0, 1, -1, (0, 2), (0, 1)):
        assert_holds(sparse.sum(x, axis, keepdim=True), a.sum(axis, keepdims=True), form)
        total = sparse.sum(x, axis)
        assert [n for n in total.shape if n != 1] == list(a.sum(axis).shape)
        assert_holds(total, a.sum(axis).reshape(total.shape), form)


def test_entries_that_do_not_repeat_keep_their_order():
    x = sparse_coo_tensor([[2, 0, 1]], [1.0, 2.0, 3.0])
    assert sparse.square(x).values().tolist() == [1, 4, 9]
    assert sparse.square(x).coalesce().values().tolist() == [4, 9, 1]


def test_a_vector_is_added_to_each_entry():
    x = sparse_coo_tensor([[1, 1]], [[1.0, 2.0], [3.0, 4.0]])
    assert (x + paddle.to_tensor([10.0, 20.0])).to_dense().tolist() == [[0, 0], [14, 26]]


def test_cost_does_not_grow_with_the_shape():
    n = 10**8
    x = sparse_coo_tensor(
        [[n - 1, 5, n - 1], [5, 7, 5]], [1.0, 2.0, 3.0], [n, n], None, None, False
    )
    for y in (x, x.to_sparse_csr()):
        product = sparse.tanh(y @ y + sparse.transpose(y, [1, 0]) * y)
        box = sparse.slice(sparse.reshape(product, [n // 2, -1]), [0], [10], [n])
        assert sparse.sum(sparse.sum(box, 0)).values().item() == pytest.approx(np.tanh(8))
    sparse.sum(x @ x).backward()
    assert x.grad.values().tolist() == [2, 4, 2]


def test_shapes_and_index_dtypes_are_inferred():
    x = sparse_coo_tensor(np.int32([[0, 4]]), [[1, 2], [3, 4]])
    assert (x.shape, x.sparse_dim(), x.dense_dim(), x.size, len(x)) == ([5, 2], 1, 1, 10, 5)
    assert (x + x).indices().dtype == paddle.int32
    assert sparse_csr_tensor([0, 1, 3, 0, 0, 1], [1, 0, 2, 1], [1, 2, 3, 4]).shape == [2, 2, 3]
    assert sparse_csr_tensor([0, 0], [], []).shape == [1, 0]
    assert sparse_coo_tensor([[], []], [], [2, 0]).to_dense().shape == [2, 0]
    with pytest.raises(ValueError, match="outgrew"):
        sparse.cast(sparse_coo_tensor([[200]], [1.0]), "int8").indices()


@pytest.mark.parametrize(
    ("parts", "shape", "message"),
    [
        (([[0, 3]], [1, 2]), [3], "indices holds 3"),
        (([[0, -1]], [1, 2]), None, "indices holds -1"),
        (([[0, 1]], [1]), [3], "2 entries"),
        (([0, 1], [1, 2]), [3], "sparse axes"),
        (([[0, 1]], [[1], [2]]), [3, 2], "do not fit"),
        (([[0], [0]], [1]), [3], "do not fit"),
        (([[0], [0]], [1]), [2**40, 2**40], "too many"),
        (([1, 1, 2], [0], [1]), [2, 2], "start of crows"),
        (([0, 2, 1, 2], [0, 1], [1, 2]), [3, 2], "step of crows holds -1"),
        (([0, 1, 1], [0, 1], [1, 2]), [2, 2], "count of entries"),
        (([0, 1], [0], [1]), [2, 2], "needs 3 offsets"),
        (([0, 1], [2], [1]), [1, 2], "cols holds 2"),
        (([0, 1], [0], [1, 2]), [1, 2], "one length"),
        (([0, 1], [0], [1]), [1], "2 or 3 axes"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, paddle.jit.to_static], ids=["eager", "static"])
def test_bad_parts_are_refused(parts, shape, message, wrap):
    make = sparse_coo_tensor if len(parts) == 2 else sparse_csr_tensor
    with pytest.raises(ValueError, match=message):
        wrap(lambda *xs: make(*xs, shape).to_dense())(*map(paddle.to_tensor, parts))


def test_indices_cannot_change_after_their_check():
    indices = paddle.to_tensor([[0, 1]])
    x = sparse_coo_tensor(indices, [1.0, 2.0])
    indices[0, 0] = x.indices()[0, 1] = 9
    assert x.to_dense().tolist() == [1, 2]
    with pytest.raises(TypeError, match="integers"):
        sparse_coo_tensor([[0.0]], [1.0])


@pytest.mark.parametrize(
    "use",
    [
        *(
            paddle.exp,
            paddle.sum,
            paddle.zeros_like,
            np.asarray,
            bool,
            float,
            list,
        ),
        *(paddle.nn.Linear(2, 2), lambda x: paddle.concat([x, x]), lambda x: paddle.matmul(x, x)),
        *(lambda x: x.to_dense() + x, lambda x: x + 1, lambda x: x * x.to_dense()),
        *(lambda x: x == x, lambda x: x.to_dense() == x, lambda x: x[0], lambda x: x.numpy()),
        *(lambda x: x.mean(), lambda x: x.crows(), lambda x: x + x.to_sparse_csr()),
        *(lambda x: sparse.sin(x.to_dense()), lambda x: x.to_dense().nnz()),
        lambda x: x.to_dense().copy_(x),
        lambda x: x.to_dense().set_value(x),
    ],
)
def test_dense_and_sparse_are_never_mistaken_for_each_other(use):
    x = paddle.eye(2).to_sparse_coo(2)
    assert isinstance(x, paddle.Tensor) and paddle.is_tensor(x) and x.is_sparse()
    with pytest.raises((TypeError, AttributeError)):
        use(x)


@formats
def test_gradients_are_sparse(form):
    x, a = drawn((4, 5), 9, form)
    x = x.coalesce()
    x.stop_gradient = False
    seed, g = drawn((4, 5), 12, form, seed=1)
    sparse.square(x).backward(seed)
    assert_holds(x.grad, 2 * a * g, form)
    x.clear_grad(False)
    assert x.grad is None and x.is_leaf
    (first,) = paddle.grad(x**3, x, create_graph=True)
    assert_holds(paddle.grad(first, [x], seed)[0], 6 * a * g, form)


def test_a_result_has_values_of_its_own():
    x = paddle.eye(2).to_sparse_coo(2)
    same = [x.coalesce(), x.to_sparse_csr(), x.astype(x.dtype), x**1, sparse.cast(x, "int32")]
    for y in (*same, sparse.transpose(x, [0, 1]), sparse.reshape(x, [4]), copy.deepcopy(x)):
        y.values().zero_()
        y.stop_gradient = False
    assert x.stop_gradient and x.values().tolist() == [1, 1]


@formats
def test_it_can_be_pickled(form):
    x, a = drawn((4, 5), 9, form)
    assert_holds(pickle.loads(pickle.dumps(x)), a, form)


def test_printing():
    assert str(sparse_coo_tensor([[0, 1], [1, 0]], [1.0, 2.0])).splitlines() == [
        "Tensor(shape=[2, 2], dtype=paddle.float32, place=Place(cpu), stop_gradient=True, ",
        "       indices=[[0, 1],",
        "                [1, 0]], ",
        "       values=[1., 2.])",
    ]


class Smoothing(paddle.nn.Layer):
    def __init__(self, matrix):
        super().__init__()
        self.matrix = matrix

    def forward(self, x):
        return paddle.tanh(self.matrix @ x)


@pytest.mark.parametrize("full_graph", [False, True])
def test_static_functions_take_return_and_hold_them(full_graph):
    layer, x = Smoothing(None), paddle.randn([5, 2], "float64")
    holds = paddle.jit.to_static(layer.forward, full_graph=full_graph)
    takes = paddle.jit.to_static(lambda a, x: a @ x, full_graph=full_graph)
    gives = paddle.jit.to_static(
        lambda v: sparse_coo_tensor([[1, 0]], v, [2]) * 2, full_graph=full_graph
    )
    for seed in range(3):
        layer.matrix, a = drawn((5, 5), 9, seed=seed)
        for call in range(5):
            assert_allclose(holds(x).numpy(), np.tanh(a @ x.numpy()))
            assert_allclose(takes(layer.matrix, x).numpy(), a @ x.numpy())
            assert_holds(gives(paddle.to_tensor([1.0, call])), np.array([2 * call, 2]))
            layer.matrix.values().scale_(2)
            a = 2 * a
    assert paddle.jit.explain(holds).skips > 0 or not full_graph


def test_a_saved_program_holds_one(tmp_path):
    matrix, a = drawn((5, 5), 9, "csr")
    spec = paddle.static.InputSpec([5, None], "float64")
    paddle.jit.save(Smoothing(matrix), str(tmp_path / "net"), [spec])
    x = paddle.randn([5, 7], "float64")
    assert_allclose(paddle.jit.load(str(tmp_path / "net"))(x).numpy(), np.tanh(a @ x.numpy()))


def test_a_saved_program_takes_any_entries_and_sizes(tmp_path):
    def gram(indices, values, x):
        a = sparse.sin(sparse_coo_tensor(indices, values, [x.shape[0]] * 2))
        return (a @ sparse.transpose(a, [1, 0])) @ x

    def inputs(size, count):
        x, a = drawn((size, size), count)
        return (x.indices(), x.values(), paddle.ones([size], "float64")), np.sin(a)

    static = paddle.jit.to_static(gram)
    static(*inputs(4, 3)[0])
    paddle.jit.save(static, str(tmp_path / "gram"))
    loaded = paddle.jit.load(str(tmp_path / "gram"))
    for size, count in [(4, 3), (6, 50), (3, 0)]:
        given, a = inputs(size, count)
        assert_allclose(loaded(*given).numpy(), (a @ a.T).sum(1), atol=1e-12)


def test_a_layer_converts_one_that_it_holds():
    layer = Smoothing(paddle.eye(2).to_sparse_csr()).to("cpu", "float64")
    assert (
        layer.matrix.is_sparse_csr() and layer(paddle.ones([2], "float64")).dtype == paddle.float64
    )


@formats
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(9, 4), (4, 9)])
def test_principal_components(form, center, dtype, shape):
    x, a = drawn(shape, 30, form, dtype=dtype)
    a = a - center * a.mean(0)
    u, s, v = (part.numpy() for part in sparse.pca_lowrank(x, center=center))
    assert_allclose(u * s @ v.conj().T, a, atol=1e-12)
    expected = np.linalg.svd(a, compute_uv=False)
    assert_allclose(s, expected, atol=1e-12)
    assert_allclose(sparse.pca_lowrank(x, 2, center, 60)[1].numpy()[0], expected[0])
    with pytest.raises(ValueError, match="q=5"):
        sparse.pca_lowrank(x, 5)
