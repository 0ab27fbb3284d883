"""What Python and NumPy make of a tensor: properties, ufuncs, indices, DLPack and arguments."""

import collections
import copy
import operator

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from support.confinement import check_confined


def leaf():
    return paddle.to_tensor([1.0, 2.0], stop_gradient=False)


def test_requires_grad_is_the_opposite_of_stop_gradient():
    x = paddle.ones([2])
    x.requires_grad = True
    (x * 3).sum().backward()
    assert x.requires_grad and x.grad.tolist() == [3, 3]
    assert x.requires_grad_(False) is x and x.stop_gradient
    with pytest.raises(TypeError, match="must be a bool"):
        x.requires_grad = "no"


def test_an_assigned_grad_underscore_shares_its_memory():
    x, flat = leaf(), paddle.zeros([4])
    x.grad_ = flat[2:]
    (x * x).sum().backward()
    assert flat.tolist() == [0, 0, 2, 4]
    flat.scale_(2)
    assert x.grad.tolist() == x.grad_.tolist() == [4, 8]
    for wrong in (None, flat, flat[::2]):
        with pytest.raises(ValueError, match="grad"):
            x.grad_ = wrong


def test_persistable_is_kept():
    x = leaf()
    assert not x.persistable
    x.persistable = True
    assert copy.deepcopy(x).persistable


@pytest.mark.parametrize("name", ["place", "shape", "dtype", "size", "grad_fn", "device", "type"])
def test_a_read_only_property_makes_no_attribute(name):
    x = leaf()
    with pytest.raises(AttributeError):
        setattr(x, name, None)
    assert vars(x) == {}


@pytest.mark.parametrize("function", [np.exp, np.isnan, lambda x: operator.iadd(np.ones(2), x)])
def test_ufuncs_refuse_tensors(function):
    with pytest.raises(TypeError, match="does not support ufuncs"):
        function(leaf())


def test_an_array_on_the_left_gives_a_tensor_with_a_gradient():
    x = leaf()
    (np.array([3, 4], "float32") * x + np.float64(2) * x).sum().backward()
    assert x.grad.tolist() == [5, 6] and np.asarray(x).tolist() == [1, 2]


def test_only_a_tensor_without_axes_is_an_index():
    table, one = np.arange(6).reshape(3, 2), paddle.to_tensor([2])
    assert table[one].tolist() == [[4, 5]] and table[one[0]].tolist() == [4, 5]
    assert table[:, one[None] - 1].shape == (3, 1, 1)
    assert [len(range(paddle.to_tensor(n))) for n in (2, 3.0, True)] == [2, 3, 1]
    for wrong in (one, paddle.to_tensor(2.5), paddle.to_tensor(float("inf"))):
        with pytest.raises(TypeError, match="not an integer"):
            range(wrong)


def test_one_element_with_axes_is_still_a_size_or_a_bound():
    two = paddle.to_tensor([2])
    assert paddle.arange(5)[:two].tolist() == [0, 1] and int(two) == 2
    assert paddle.zeros([two, 3]).shape == paddle.create_parameter([two, 3], "float32").shape
    assert np.zeros(two).shape == (2,) and np.zeros(paddle.to_tensor([2, 3])).shape == (2, 3)
    assert F.adaptive_avg_pool2d(paddle.ones([1, 1, 4, 4]), [two, two]).shape == [1, 1, 2, 2]


def test_a_capsule_shares_memory():
    x = leaf()
    paddle.utils.dlpack.from_dlpack(paddle.to_dlpack(x)).zero_()
    assert x.tolist() == [0, 0]


def test_a_producer_says_why_it_does_not_share():
    with pytest.raises(BufferError, match="detach"):
        paddle.from_dlpack(leaf())


@pytest.mark.parametrize(("left", "right"), [("float32", "float64"), ("float64", "float32")])
def test_the_product_of_two_float_widths_has_that_of_the_left_tensor(left, right, tmp_path):
    x, y = (paddle.to_tensor([[2.0]], dtype, stop_gradient=False) for dtype in (left, right))
    (x @ y).backward()
    assert (x.grad.dtype, y.grad.dtype, y.grad.item()) == (x.dtype, y.dtype, 2)
    paddle.jit.save(lambda a, b: a @ b, tmp_path / "product", [x.detach(), y.detach()])
    saved = paddle.jit.load(tmp_path / "product")
    for product in (x @ y, x @ y.numpy(), y.numpy() @ x, saved(x, y)):
        assert (product.dtype, product.item()) == (x.dtype, 4)


def test_an_array_of_uint16_is_not_taken_for_bits_in_a_product():
    with pytest.raises(ValueError, match="same dtype"):
        leaf() @ np.ones(2, "uint16")


def test_the_product_of_two_integer_widths_is_wide():
    assert (paddle.to_tensor([2], "int32") @ paddle.to_tensor([2**40])).item() == 2**41


def test_arguments_that_paddle_reads_leniently():
    x = paddle.arange(4.0)
    assert x.reshape([2, 2]).sum(1, keepdim=None).tolist() == [1, 5]
    assert paddle.linspace(0, 1, 3.0).topk(2.0).values.tolist() == [1, 0.5]
    assert paddle.full([1], "-inf").item() == -np.inf
    assert paddle.hstack([x[:1], [7.0], np.ones(1, "float32")]).tolist() == [0, 7, 1]
    assert x[paddle.to_tensor([])].shape == x.gather(paddle.to_tensor([])).shape == [0]
    assert F.smooth_l1_loss(x, x.astype("float64")).dtype == paddle.float64
    assert paddle.assign(0.1).tolist() == [0.1]
    assert paddle.Tensor(2, 3).shape == [2, 3]
    assert not paddle.Tensor(value=np.ones(2), place="cpu", stop_gradient=False).stop_gradient
    with pytest.raises(TypeError, match="integer"):
        x.topk(2.5)


def shared(leaves, depth=9, kind=list):
    for _ in range(depth):
        leaves = kind([leaves] * 16)
    return leaves


def test_lists_may_share_their_items():
    assert paddle.to_tensor(shared([1, 2.5], 2)).sum().item() == 256 * 3.5
    assert paddle.to_tensor(shared([True, leaf()[1]], 2)).sum().item() == 256 * 3


@pytest.mark.parametrize(
    "call",
    [
        lambda: paddle.to_tensor(shared([0.0] * 16)),
        lambda: paddle.to_tensor(shared([], kind=collections.deque)),
        lambda: paddle.to_tensor(shared(paddle.ones([]), kind=tuple)),
        lambda: paddle.to_tensor([range(1 << 20)] * (1 << 20)),
        lambda: paddle.to_tensor([0, shared(None)]),
        lambda: paddle.Tensor(shared(1)),
        lambda: paddle.assign(shared(1)),
        lambda: paddle.distribution.Normal(shared(0.0), 1.0),
        lambda: F.gelu(leaf(), shared(0)),
        lambda: F.conv2d(paddle.ones([1] * 4), paddle.ones([1] * 4), data_format=shared(0)),
        lambda: paddle.optimizer.lr.StepDecay(shared(0), 1),
        lambda: paddle.nn.Linear(1, 1, weight_attr=shared(0)),
        lambda: leaf()[shared(0)],
        lambda: paddle.ones([2]).__setitem__(0, shared(0)),
        lambda: leaf().astype(shared(0)),
        lambda: paddle.to_tensor(0, shared(0)),
        lambda: leaf().item(shared(0)),
        lambda: leaf().norm(shared(0), [0, 1]),
        lambda: setattr(leaf(), "stop_gradient", shared(0)),
        lambda: paddle.full([1], np.broadcast_to(0, [1 << 40])),
    ],
)
def test_a_few_objects_that_stand_for_billions_are_refused_at_once(call):
    def check():
        with pytest.raises((TypeError, ValueError)):
            call()

    check_confined(check)


def test_einsum_plans_for_thousands_of_operands():
    def check():
        turn = paddle.to_tensor([[0.0, 1.0], [1.0, 0.0]])
        equation = ",".join(["ab", "bc", "ca"] * 1001) + "->ab"
        assert paddle.einsum(equation, *[turn, turn, paddle.eye(2)] * 1001).equal_all(turn)

    check_confined(check)
