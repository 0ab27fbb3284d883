"""Math functions are within 4 ulp everywhere, and treat special values as NumPy does."""

import math

import numpy as np
import pytest

import oarlock
from op_table.rows.elementwise.special import erfinv

MAX_ULP = 4
# References run in the next wider type. Long double has 11 or more bits beyond float64.
WIDER = {"float32": np.float64, "float64": np.longdouble}

ROUNDED = {
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": lambda x: np.array([math.erf(value) for value in x.astype(float).tolist()]),
    "erfinv": erfinv,
    "sigmoid": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))),
    **{
        name: getattr(np, name)
        for name in ["sqrt", "exp", "expm1", "log", "log1p", "log2", "log10"]
    },
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{"a" + f: getattr(np, "arc" + f) for f in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
}
ROUNDED_BINARY = {"pow": np.power, "atan2": np.arctan2, "floor_divide": np.floor_divide}
EXACT = ["abs", "sign", "square", "floor", "ceil", "round", "trunc", "isnan", "isinf", "isfinite"]
EXACT_BINARY = ["add", "subtract", "multiply", "divide", "remainder"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_dtype = pytest.mark.parametrize("dtype", WIDER)


def signed(values, dtype):
    values = np.asarray(values, dtype)
    return np.concatenate([values, -values])


def special_values(dtype):
    info = np.finfo(dtype)
    ends = [
        0,
        info.smallest_subnormal,
        info.tiny / 3,
        info.tiny,
        info.eps,
        info.max,
        np.inf,
        np.nan,
    ]
    return signed([*ends, 0.5, 1 - info.epsneg, 1, 1.5, 2, 2.5, 3, 200, 1e9, 1e30], dtype)


def random_bits(dtype, count, seed=0):
    """Without signalling NaNs, for which NumPy's own pow depends on the processor."""
    x = np.frombuffer(np.random.default_rng(seed).bytes(count * np.dtype(dtype).itemsize), dtype)
    return np.where(np.isnan(x), np.nan, x)


def whole_domain(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    # Where exp overflows, turns subnormal and vanishes; where sinh overflows; zeros and poles.
    edges = np.log(np.array([info.max, info.tiny, info.smallest_subnormal], "float64"))
    edges = [*edges, edges[0] + math.log(2), 1, *(np.arange(1, 40) * math.pi / 2)]
    offsets = signed(np.geomspace(info.eps / 4, 0.02, 100), "float64")
    parts = [
        2.0 ** np.linspace(info.minexp - info.nmant, info.maxexp - 0.001, 8000),
        np.geomspace(1e-9, 1e9, 8000),
        rng.uniform(0, 1, 4000),
        rng.uniform(0, 20, 4000),
        rng.uniform(0, 1.2 * edges[0], 4000),
        np.outer(edges, 1 + offsets).ravel(),
        np.round(np.geomspace(40, 1e15, 2000)) * math.pi / 2,
    ]
    ordered = signed(np.concatenate(parts), dtype)
    return np.concatenate([special_values(dtype), ordered, random_bits(dtype, 20_000)])


def compute(name, *arrays):
    function = getattr(oarlock, name, None) or getattr(oarlock.nn.functional, name)
    return function(*map(oarlock.to_tensor, arrays)).numpy()


def assert_none(wrong, got, want, arguments):
    cases = [([a[i] for a in arguments], got[i], want[i]) for i in np.flatnonzero(wrong)[:5]]
    assert not cases, f"{wrong.sum()} wrong; (arguments, got, expected): {cases}"


def assert_identical(got, want, *arguments):
    same = (got == want) & (np.signbit(got) == np.signbit(want))
    assert_none(~(same | np.isnan(got) & np.isnan(want)), got, want, arguments)


def assert_accurate(got, reference, *arguments):
    wider = WIDER[got.dtype.name]
    if np.finfo(wider).nmant <= np.finfo(got.dtype).nmant:
        pytest.skip("long double is no wider than double here")
    precise = reference(*(argument.astype(wider) for argument in arguments))
    want = precise.astype(got.dtype)
    special = ~np.isfinite(want) | (precise == 0)
    assert_identical(got[special], want[special], *(argument[special] for argument in arguments))
    # Large values are halved first: the spacing above the largest number is infinite.
    size = np.abs(want)
    ulp = np.where(size < 1, np.spacing(size), 2 * np.spacing(size / 2))
    right = (np.abs(got - precise) <= MAX_ULP * ulp) & (np.signbit(got) == np.signbit(want))
    assert_none(~special & ~right, got, want, arguments)


@each_dtype
@pytest.mark.parametrize("name", ROUNDED)
def test_whole_domain(name, dtype):
    x = whole_domain(dtype)
    assert_accurate(compute(name, x), ROUNDED[name], x)


@each_dtype
@pytest.mark.parametrize("name", ROUNDED)
def test_special_values_in_every_lane(name, dtype):
    """Among themselves, and alone among ordinary values, which may have a faster path."""
    special, lanes = special_values(dtype), np.arange(47)
    rows = [np.resize(np.roll(special, shift), len(lanes)) for shift in range(len(special))]
    for value in (np.nan, np.inf, -np.inf, -0.0, 1e30, -200, np.finfo(dtype).tiny / 3):
        rows += [np.where(lanes == lane, value, 0.75).astype(dtype) for lane in lanes]
    got = np.concatenate([compute(name, row) for row in rows])
    assert_accurate(got, ROUNDED[name], np.concatenate(rows))


@each_dtype
@pytest.mark.parametrize("name", EXACT)
def test_exact_functions(name, dtype):
    x = whole_domain(dtype)
    assert_identical(compute(name, x), getattr(np, name)(x), x)


def pairs(dtype):
    """Every two special values, random bit patterns, and numbers of ordinary size."""
    grid = np.meshgrid(*[special_values(dtype)] * 2)
    ordinary = np.random.default_rng(0).uniform(-30, 30, (2, 20_000)).astype(dtype)
    ordinary[1, ::2] = ordinary[1, ::2].round()
    return [
        np.concatenate([grid[i].ravel(), random_bits(dtype, 5001, i), ordinary[i]]) for i in (0, 1)
    ]


@each_dtype
@pytest.mark.parametrize("name", ROUNDED_BINARY)
def test_functions_of_two_arguments(name, dtype):
    x, y = pairs(dtype)
    assert_accurate(compute(name, x, y), ROUNDED_BINARY[name], x, y)


@each_dtype
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, -1, -2, 0.5, -0.5, 1.5, -2.5])
def test_powers_with_a_python_exponent(exponent, dtype):
    x = whole_domain(dtype)
    got = (oarlock.to_tensor(x) ** exponent).numpy()
    assert_accurate(got, lambda x: np.power(x, np.full_like(x, exponent)), x)


@each_dtype
@pytest.mark.parametrize("name", EXACT_BINARY)
def test_exact_arithmetic(name, dtype):
    x, y = pairs(dtype)
    assert_identical(compute(name, x, y), getattr(np, name)(x, y), x, y)


@each_dtype
@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_extrema_propagate_nan(name, dtype):
    x, y = pairs(dtype)
    np.testing.assert_array_equal(compute(name, x, y), getattr(np, name)(x, y))


@each_dtype
@pytest.mark.parametrize(("low", "high"), [(-1, 2), (0.5, None), (None, 0.5), (np.nan, 1)])
def test_clipping_propagates_nan(low, high, dtype):
    x = whole_domain(dtype)
    got = oarlock.clip(oarlock.to_tensor(x), low, high).numpy()
    np.testing.assert_array_equal(got, np.clip(x, low, high), strict=True)


@each_dtype
@pytest.mark.parametrize("axis", [0, 1])
def test_a_norm_neither_overflows_nor_vanishes(axis, dtype):
    info = np.finfo(dtype)
    units = np.array(
        [info.smallest_subnormal, info.tiny, 1, info.max / 8, 0, np.inf, np.nan], dtype
    )
    x = np.stack([3 * units, -4 * units], axis)
    got = oarlock.norm(oarlock.to_tensor(x), 2, axis).numpy()
    np.testing.assert_allclose(got, 5 * units, rtol=2 * info.eps)


@each_dtype
@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("shape", [(3, 500), (70, 130), (500, 3)])
def test_the_first_extreme_or_nan_is_found(name, shape, dtype):
    rng = np.random.default_rng(0)
    x = rng.integers(-20, 20, shape).astype(dtype)
    for special in (np.nan, np.inf, -np.inf):
        x[rng.random(shape) < 0.01] = special
    for axis in (0, 1):
        got = getattr(oarlock, name)(oarlock.to_tensor(x), axis).numpy()
        np.testing.assert_array_equal(got, getattr(np, name)(x, axis))


def test_the_gradient_of_a_small_variance_survives_a_large_mean():
    values = np.random.default_rng(0).normal(1e4, 0.01, 1000).astype("float32")
    x = oarlock.to_tensor(values, stop_gradient=False)
    want = 2 * (values - values.mean(dtype="float64")) / 999
    got = oarlock.grad(x.var(), x)[0].numpy()
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-6 * np.abs(want).max())
