"""What the op table's ordinary values do not show: NaN, infinities, ties and Paddle's forms."""

import math

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import oarlock as paddle
from oarlock import to_tensor


def gradient(function, values):
    x = to_tensor(values, "float64", stop_gradient=False)
    function(x).sum().backward()
    return x.grad.tolist()


@pytest.mark.parametrize(
    "names",
    [
        "divide div",
        "multiply mul",
        "subtract sub",
        "clip clamp",
        "equal eq",
        "not_equal ne",
        "less_than lt less",
        "less_equal le",
        "greater_than gt greater",
        "greater_equal ge",
        "lgamma gammaln",
        "neg negative",
        "bitwise_not bitwise_invert",
        "divide_ div_",
        "subtract_ sub_",
    ],
)
def test_other_names(names):
    for owner in (paddle, paddle.Tensor):
        assert len({getattr(owner, name) for name in names.split()}) == 1


@pytest.mark.parametrize(
    "name",
    [
        "equal",
        "not_equal",
        "less",
        "less_than",
        "less_equal",
        "greater_than",
        "greater_equal",
        "logical_and",
        "logical_or",
        "logical_xor",
    ],
)
def test_a_test_in_place_makes_its_operand_bool(name):
    x, y = to_tensor([0.0, 1, 2, 3]), to_tensor([0.0, 2, 0, 3])
    expected = getattr(paddle, name)(x, y).tolist()
    assert getattr(x, name + "_")(y) is x
    assert (x.dtype, x.tolist()) == (paddle.bool, expected)
    with pytest.raises(ValueError, match=r"\[2, 4\] does not fit"):
        getattr(paddle, name + "_")(y, paddle.ones([2, 4]))


def test_logic_in_place_on_bools_writes_through_a_view():
    masks = to_tensor([[True, False], [True, True]])
    masks[0].logical_not_()
    masks[1].logical_and_(to_tensor([True, False]))
    assert masks.tolist() == [[False, True], [True, False]]


def test_cumsum_in_place_keeps_the_dtype_and_may_flatten():
    x = to_tensor([[1, 2], [3, 4]], "int32")
    assert x.cumsum_() is x
    assert (x.dtype, x.tolist()) == (paddle.int32, [1, 3, 6, 10])
    with pytest.raises(ValueError, match="cumsum_: a leaf"):
        to_tensor([1.0], stop_gradient=False).cumsum_()


def test_where_in_place_writes_to_x():
    condition, x = to_tensor([True, False]), to_tensor([1.0, 2.0])
    assert paddle.where_(condition, x, to_tensor([5.0, 6.0])) is x
    assert x.tolist() == [1, 6]
    assert gradient(lambda x: condition.where_(x * 2, x), [1, 2]) == [2, 1]


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
def test_shifts_beyond_the_width_move_every_bit_out(dtype):
    bits = np.iinfo(dtype).bits
    x, counts = to_tensor([-8] * 5, dtype), to_tensor([0, 1, bits, 100, -1], dtype)
    assert (x << counts).tolist() == [-8, -16, 0, 0, 0]
    assert (x >> counts).tolist() == [-8, -4, -1, -1, -1]
    assert x.bitwise_right_shift(counts, False).tolist() == [-8, 2 ** (bits - 1) - 4, 0, 0, 0]
    assert ((1 << counts[:2]).tolist(), (16 >> counts[:2]).tolist()) == ([1, 2], [16, 8])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_special_values(dtype):
    limits = np.finfo(dtype)
    values = np.array([0, -0.0, nan, inf, -inf, limits.smallest_subnormal, -limits.max, 3], dtype)
    x = to_tensor(values)
    for name in ("signbit", "isposinf", "isneginf", "nan_to_num"):
        assert_array_equal(getattr(paddle, name)(x).numpy(), getattr(np, name)(values))
    assert_array_equal(x.nan_to_num(1, 2, -5)[2:5].numpy(), [1, 2, -5])
    assert_array_equal([part.numpy() for part in x.frexp()], np.frexp(values))
    assert_array_equal(x.hypot(paddle.zeros_like(x)).numpy(), abs(values))
    assert x.copysign(-0.0).signbit().all()
    assert gradient(paddle.nan_to_num, [1, nan, inf]) == [1, 0, 0]


def test_nextafter_takes_one_step():
    for dtype in ("float32", "float64"):
        limits = np.finfo(dtype)
        sizes = np.array([0, limits.smallest_subnormal, 1, limits.max, inf, nan], dtype)
        x, y = np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2)
        with np.errstate(all="ignore"):
            expected = np.nextafter(x, y)
        assert_array_equal(to_tensor(x).nextafter(to_tensor(y)).numpy(), expected)


@pytest.mark.parametrize("side", ["left", "right"])
def test_buckets_of_every_count_of_boundaries(side):
    boundaries = np.array([-inf, -1, 0, 0, 0, 1, 2, 2, inf, nan, nan])
    values = np.array([*boundaries, -0.0, 0.5, 3])
    for count in range(len(boundaries) + 1):
        found = to_tensor(values).bucketize(to_tensor(boundaries[:count]), right=side == "right")
        assert_array_equal(found.numpy(), np.searchsorted(boundaries[:count], values, side))


def test_bessel_functions_on_both_sides_of_their_switch():
    x = np.array([0, -7, 19.9, 20.1, -45, 700])
    angles = (np.arange(400) + 0.5) * np.pi / 400
    weights = np.exp(x[:, None] * np.cos(angles) - abs(x)[:, None])
    for order in (0, 1):
        scaled = (weights * np.cos(order * angles)).mean(1)
        assert_allclose(getattr(paddle, f"i{order}e")(to_tensor(x)).numpy(), scaled, 1e-12, 1e-15)
        plain = getattr(paddle, f"i{order}")(to_tensor(x)).numpy()
        assert_allclose(plain, scaled * np.exp(abs(x)), 1e-12, 1e-15)
    assert gradient(paddle.i1, [0]) == gradient(paddle.i1e, [0]) == [0.5]


@pytest.mark.parametrize("order", [1, 30, 5000, 200_000])
def test_the_upper_gamma_function_of_a_whole_order_is_a_poisson_sum(order):
    points = order + math.sqrt(order) * np.array([-0.9, 0, 0.001, 1, 4])
    counts = np.arange(max(0, order - 8000), order)
    logs = counts * np.log(points)[:, None] - points[:, None] - [math.lgamma(k + 1) for k in counts]
    a, x = to_tensor(float(order), "float64"), to_tensor(points)
    assert_allclose(paddle.gammaincc(a, x).numpy(), np.exp(logs).sum(1), 1e-8)
    assert_allclose(paddle.gammainc(a, x).numpy(), 1 - np.exp(logs).sum(1), 1e-8)


def test_the_ends_of_the_incomplete_gamma_function():
    a, x = to_tensor([[1, 1, -1, 1, nan, 1e30], [0, inf, 1, -1, 1, 1e30]])
    assert_array_equal(paddle.gammainc(a, x).numpy(), [0, 1, nan, nan, nan, 0.5])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("length", [1, 2, 9, 10, 300])
def test_order_statistics_with_nan_and_ties(length):
    rng = np.random.default_rng(length)
    values = rng.integers(0, 20, (30, length)).astype("float64")
    values[rng.random(values.shape) < np.linspace(-0.5, 1, 30)[:, None]] = nan
    x, q = to_tensor(values), [0.9, 0, 0.31, 1, 0.31]
    for name in ("median", "nanmedian", "nanmean"):
        assert_allclose(getattr(paddle, name)(x, 1).numpy(), getattr(np, name)(values, 1))
    for name in ("quantile", "nanquantile"):
        assert_allclose(getattr(paddle, name)(x, q, 1).numpy(), getattr(np, name)(values, q, 1))


def test_positions_of_medians_with_nan():
    x = to_tensor([[1, nan, 3, nan, 2], [nan] * 5])
    assert x.median(1, mode="min")[1].tolist() == [1, 0]
    assert x.nanmedian(1, mode="min")[1].tolist() == [4, -1]
    assert paddle.compat.nanmedian(x, 1).indices.tolist() == [4, 0]


def test_equal_elements_share_the_gradient_of_a_median():
    assert gradient(paddle.median, [1, 2, 2, 2, 2, 5]) == [0, 0.25, 0.25, 0.25, 0.25, 0]
    assert gradient(paddle.nanmedian, [nan, 1, 2]) == [0, 0.5, 0.5]


def test_no_elements_have_nan_as_their_median():
    assert paddle.zeros([0, 3]).median(0).isnan().tolist() == [True] * 3
    assert paddle.zeros([0]).quantile(0.5).isnan()
    with pytest.raises(ValueError, match="no integers"):
        paddle.zeros([0], "int64").median(mode="min")


@pytest.mark.parametrize("how", ["lower", "higher", "midpoint"])
def test_rounding_does_not_move_a_quantile_off_an_element(how):
    for q in ([0.07, 0.29, 0.7], to_tensor([0.07, 0.29, 0.7])):
        assert paddle.arange(101.0).quantile(q, interpolation=how).tolist() == [7, 29, 70]


def test_quantiles_between_infinities():
    assert to_tensor([1, inf, inf]).quantile([0, 0.25, 0.5, 0.75]).tolist() == [1, inf, inf, inf]
    with pytest.raises(ValueError, match=r"q=1\.5 is outside"):
        paddle.ones([2]).quantile(1.5)


def test_running_values_with_nan_and_infinities():
    values, positions = to_tensor([1, 3, 3, nan, 5, nan]).cummax()
    assert_array_equal(values.numpy(), [1, 3, 3, nan, nan, nan])
    assert positions.tolist() == [0, 1, 2, 3, 3, 5]
    totals = to_tensor([-inf, -inf, -1000, 1000, inf, inf, nan, 0]).logcumsumexp()
    assert_array_equal(totals.numpy(), [-inf, -inf, -1000, 1000, inf, inf, nan, nan])
    assert gradient(paddle.logcumsumexp, [-inf, -inf, -1000, 1000]) == [0, 0, 1, 1]


def test_the_range_of_a_histogram():
    assert to_tensor([1.0, 1.0]).histogram(4).tolist() == [0, 0, 2, 0]
    assert to_tensor([1, nan, inf, 2]).histogram(2, 0, 2).tolist() == [0, 2]
    assert to_tensor([1.0, 1.0]).histogram_bin_edges(2).tolist() == [0.5, 1, 1.5]
    with pytest.raises(ValueError, match=r"span \[1, inf\]"):
        to_tensor([1, inf]).histogram()
    edges = to_tensor([0.0, 1, 4]), to_tensor([0.0, 5])
    points = to_tensor([[0.0, 1], [1, 1], [4, 5], [5, 0]])
    assert paddle.histogramdd(points, edges)[0].tolist() == [[1], [2]]


@pytest.mark.parametrize("mode", ["use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"])
def test_a_distance_of_zero_has_no_gradient(mode):
    others = to_tensor([[0, 0], [3, 4]], "float64")
    assert_allclose(gradient(lambda x: paddle.cdist(x, others, 2, mode), [[0, 0]]), [[-0.6, -0.8]])


def test_the_forms_of_the_axes_of_tensordot():
    x = paddle.ones([2, 3, 3])
    forms = [0, [0], to_tensor([0]), [[0, 1]], [[0, 1, 2], [0]], [[1], [-1]], []]
    assert [paddle.tensordot(x, x, axes).ndim for axes in forms] == [6, 4, 4, 2, 0, 4, 6]
    assert paddle.tensordot(paddle.ones([1, 1]), paddle.ones([3, 2]), 1).tolist() == [[3, 3]]


def test_a_beta_of_zero_hides_nan():
    one = paddle.ones([1, 1, 1])
    assert paddle.baddbmm(one * nan, one, one, beta=0).item() == 1
    assert paddle.addmm(one[0] * nan, one[0], one[0], beta=0).item() == 1


def test_compat():
    compat, x = paddle.compat, to_tensor([[3.0, 1, 3], [0, 2, 1]])
    assert (compat.max(x).item(), compat.median(x).item()) == (3, 1)
    out = paddle.zeros([2, 1]), paddle.zeros([2, 1], "int64")
    assert compat.min(x, 1, True, out=out).indices is out[1]
    assert [part.tolist() for part in out] == [[[1], [0]], [[1], [0]]]
    with pytest.raises(TypeError, match="give `dim`"):
        compat.max(x, keepdim=True)
    assert compat.unique(x, return_counts=True)[1].tolist() == [1, 2, 1, 2]
    assert compat.equal(x, x.astype("int32")) is True
    assert compat.equal(x, x + 0.5) is False
    seed, drawn = compat.seed(), paddle.rand([3]).tolist()
    paddle.seed(seed)
    assert paddle.rand([3]).tolist() == drawn
    assert compat.seed() != seed


def test_histogramdd_counts_past_its_points_dtype():
    assert paddle.histogramdd(paddle.zeros([300, 1], "uint8"), 1)[0].tolist() == [300]
    assert paddle.histogramdd(paddle.zeros([70_000, 1], "float16"), 1)[0].tolist() == [70_000]
    points, weights = paddle.to_tensor([[0], [1], [3]]), paddle.to_tensor([0.25, 0.5, 0.5])
    assert paddle.histogramdd(points, 2, weights=weights)[0].tolist() == [0.75, 0.5]
