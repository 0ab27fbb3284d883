"""Bools of any byte, integers near the ends of their range, and reductions of narrow dtypes."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from support.bool_uses import BYTES, USES
from support.confinement import check_confined

INT64 = np.iinfo("int64")


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_any_byte_but_zero_is_true(use):
    memory = np.zeros_like(BYTES)
    mask = paddle.from_dlpack(memory.view(bool))
    memory[:] = BYTES  # After the tensor is made, so no check at that time could notice.
    wanted = use(paddle.to_tensor(BYTES != 0)).astype("float64").tolist()
    assert use(mask).astype("float64").tolist() == wanted
    static = paddle.jit.to_static(use)
    assert static(mask).astype("float64").tolist() == wanted


def test_a_mask_of_other_bytes_in_attention():
    query = paddle.rand([1, 40, 1, 4])
    memory = np.resize(BYTES, (1, 1, 40, 40))
    shared, plain = paddle.from_dlpack(memory.view(bool)), paddle.to_tensor(memory != 0)
    got, wanted = (F.scaled_dot_product_attention(query, query, query, m) for m in (shared, plain))
    assert got.tolist() == wanted.tolist()


@pytest.mark.parametrize("shape", [(3, 8), (2, 5000), (300, 3)])
@pytest.mark.parametrize(
    "bounds",
    [(INT64.min, INT64.max), (INT64.max - 9, INT64.max), (INT64.min, INT64.min + 1), (-9, 9)],
)
def test_the_mean_of_integers_is_exact(shape, bounds):
    array = np.random.default_rng(0).integers(*bounds, shape, endpoint=True)
    for axis in (0, 1):
        sums = array.astype(object).sum(axis)
        wanted = [abs(total) // shape[axis] * (1 if total > 0 else -1) for total in sums]
        assert paddle.to_tensor(array).mean(axis).tolist() == wanted


def repeated(count):
    return paddle._C.broadcast_view(paddle.zeros([1], "int8"), [count])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.argmax(dtype="int32"),
        lambda x: x.argmin(0, dtype="int32"),
        lambda x: paddle.searchsorted(x, x[:1], out_int32=True, right=True),
        lambda x: paddle.unique(x, return_counts=True, dtype="int32"),
        lambda x: paddle.unique_consecutive(x, return_counts=True, axis=0, dtype="int32"),
    ],
)
def test_positions_past_int32_are_refused(call):
    def check():
        with pytest.raises(ValueError, match="overflow int32"):
            call(repeated(2**31 + 1))

    check_confined(check)


def test_a_range_must_fit_its_dtype():
    assert paddle.arange(2**31 - 2, 2**31, dtype="int32").tolist() == [2**31 - 2, 2**31 - 1]
    assert paddle.arange(1, -1, -1, dtype="uint8").tolist() == [1, 0]
    for start, end, step in [(2**31 - 2, 2**31 + 1, 1), (2**31, 0, -(2**30))]:
        with pytest.raises(ValueError, match="does not fit int32"):
            paddle.arange(start, end, step, "int32")


@pytest.mark.parametrize(
    ("dtype", "names"),
    [
        *((dtype, "max min sum mean prod argmax") for dtype in ("uint8", "int8", "int16", "int32")),
        ("float16", "max min sum mean argmax argmin"),
        ("bool", "max sum all any argmax"),
    ],
)
def test_reductions_make_no_wide_copy(dtype, names):
    x = paddle.ones([1024, 1024], dtype)
    for name in names.split():
        for axis in (None, 0, 1):
            before = paddle.device.memory_stats()["allocated_bytes"]
            paddle.device.reset_peak_memory()
            getattr(x, name)(axis)
            extra = paddle.device.memory_stats()["peak_allocated_bytes"] - before
            assert extra < x.size * x.element_size(), (name, axis)


@pytest.mark.parametrize(
    "shape", [(7000, 3, 1), (3, 9000, 1), (2, 300, 257), (5, 2, 8193), (900, 5, 7), (1, 129, 129)]
)
def test_blocks_of_a_narrow_input_fold_as_a_wide_copy_does(shape):
    array = np.random.default_rng(0).integers(-128, 128, shape, "int8")
    x = paddle.to_tensor(array)
    for name in ("sum", "max", "min"):
        np.testing.assert_array_equal(getattr(x, name)(1).numpy(), getattr(array, name)(1))
    halves = (x / 7).astype("float16")
    assert halves.sum(1).equal_all(halves.astype("float32").sum(1).astype("float16"))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_positions_among_all_pairs_of_neighbouring_float16(name, axis):
    values = np.arange(2**16, dtype="uint16").view("float16")
    pairs = np.stack(
        [np.tile(values, 3), np.hstack([np.roll(values, 1), -values, values[::-1]])], axis
    )
    expected = getattr(np, name)(pairs.astype("float32"), axis)
    np.testing.assert_array_equal(getattr(paddle, name)(paddle.to_tensor(pairs), axis), expected)


@pytest.mark.parametrize("count", [1, 3, 8, 37])
def test_means_around_the_size_at_which_sums_wrap(count):
    for value in (2**63 // count - 1, min(2**63 // count + 1, 2**63 - 1), 2**63 - 1):
        for sign in (1, -1):
            assert paddle.full([count], sign * value, "int64").mean().item() == sign * value
