"""Reading and writing by index, and their gradients, against NumPy on generated keys."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import oarlock
from op_table.samples import LAYOUTS, Sample, place, row_major

seeded = settings(max_examples=300, derandomize=True, database=None, deadline=None)


def positions(size):
    return st.integers(-size, size - 1)


@st.composite
def keys(draw, shape):
    """Any mix of integers, slices, new axes, an ellipsis, integer arrays and masks."""
    ends = st.none() | st.integers(-7, 7)
    slices = st.builds(slice, ends, ends, st.sampled_from([None, 1, 2, 3, -1, -2, 2**40]))
    # All arrays and masks of a key must broadcast to one shape.
    common = draw(hnp.array_shapes(min_dims=1, max_dims=2, min_side=0, max_side=3))
    fitting = st.sampled_from([common, common[-1:], (1,), (*common[:-1], 1)])
    key, axis, has_ellipsis = [], 0, False
    while axis < len(shape):
        size = shape[axis]
        kinds = ["slice", "mask", "new axis", "ellipsis", "end"] + ["array", "integer"] * bool(size)
        kind, width = draw(st.sampled_from(kinds)), 1
        if kind == "slice":
            key.append(draw(st.just(slice(None)) | slices))
        elif kind == "integer":
            key.append(draw(positions(size)))
        elif kind == "array":
            dtype = draw(st.sampled_from(["int64", "int32"]))
            key.append(
                draw(hnp.arrays(dtype, fitting, elements=positions(size), fill=st.nothing()))
            )
        elif kind == "mask":
            width = draw(st.integers(1, len(shape) - axis))
            cells = math.prod(shape[axis : axis + width])
            if cells < common[-1]:
                key.append(slice(None))
                width = 1
            else:
                chosen = np.array(draw(st.permutations(range(cells))), int) < common[-1]
                key.append(chosen.reshape(shape[axis : axis + width]))
        elif kind == "new axis" and len(key) < 4:
            key.append(None)
            width = 0
        elif kind == "ellipsis" and not has_ellipsis:
            key.append(...)
            width, has_ellipsis = draw(st.integers(0, len(shape) - axis)), True
        elif kind == "end" and not has_ellipsis:
            break
        else:
            key.append(slice(None))
        axis += width
    return tuple(key)


@st.composite
def cases(draw):
    """An array of distinct values, a key, that key as a program would write it, and a layout."""
    sizes = st.sampled_from([3, 4, 2, 5, 3, 4, 1, 0])
    shape = tuple(draw(sizes) for _ in range(draw(st.sampled_from([3, 2, 4, 1, 3, 0]))))
    key = draw(keys(shape))

    def written(part):
        if not isinstance(part, np.ndarray):
            return part
        forms = [oarlock.to_tensor, np.array] + [np.ndarray.tolist] * bool(part.size)
        return draw(st.sampled_from(forms))(part)

    own = tuple(map(written, key))
    own = own[0] if len(own) == 1 and draw(st.booleans()) else own
    return numbered(shape), key, own, draw(st.sampled_from([row_major, *LAYOUTS[:-1]]))


def numbered(shape, start=0):
    return np.arange(start, start + math.prod(shape), dtype="float64").reshape(shape)


def integers_first(array, key):
    """The view that the key's integers select, and the rest of the key. NumPy mixes the two."""
    first = []
    for part in key:
        if isinstance(part, int) or part is ...:
            first.append(part)
        elif part is not None:
            is_mask = isinstance(part, np.ndarray) and part.dtype == bool
            first += [slice(None)] * (part.ndim if is_mask else 1)
    view = array[tuple(first) if ... in first else (*first, ...)]
    return view, tuple(part for part in key if not isinstance(part, int))


def leaf(array, layout=row_major, grad=True):
    return place(oarlock, Sample(array, "float64", grad=True), layout, grad)


def assert_same(tensor, array):
    np.testing.assert_array_equal(tensor.numpy(), array, strict=True)


def routed(sources, incoming, count):
    """The gradient of `count` numbered elements, when the outputs are copies of `sources`."""
    return np.bincount(np.ravel(sources).astype(int), incoming.ravel(), count).astype("float64")


@pytest.mark.parametrize(
    "zero", [0, np.array(0), oarlock.to_tensor(0)], ids=["int", "array", "tensor"]
)
def test_an_integer_does_not_move_picked_axes_to_the_front(zero):
    assert oarlock.zeros([2, 3, 4, 5])[zero, :, [0, 1]].shape == [3, 2, 5]


@seeded
@given(cases())
def test_reading(case):
    array, key, own_key, layout = case
    view, rest = integers_first(array, key)
    x, want = leaf(array, layout), np.asarray(view[rest])
    got = x[own_key]
    assert_same(got, want)
    incoming = numbered(want.shape, 1)
    got.backward(oarlock.to_tensor(incoming))
    assert_same(x.grad, routed(want, incoming, array.size).reshape(array.shape))


@seeded
@given(cases(), st.data())
def test_writing(case, data):
    array, key, own_key, layout = case
    want = array.copy()
    view, rest = integers_first(want, key)
    selected = np.shape(view[rest])
    kept = selected[data.draw(st.integers(0, len(selected))) :]
    value = numbered([data.draw(st.sampled_from([size, 1])) for size in kept], array.size)
    view[rest] = value

    target = leaf(array, layout, grad=False)
    target[own_key] = leaf(value, layout, grad=False)
    assert_same(target, want)

    # Where an index repeats, only the value that stays gets a gradient.
    x, v = leaf(array), leaf(value)
    result = x.clone()
    result[own_key] = v
    assert_same(result, want)
    incoming = numbered(array.shape, 1)
    result.backward(oarlock.to_tensor(incoming))
    grads = routed(want, incoming, array.size + value.size)
    assert_same(x.grad, grads[: array.size].reshape(array.shape))
    assert_same(v.grad, grads[array.size :].reshape(value.shape))


@seeded
@given(cases())
def test_only_basic_keys_give_views(case):
    array, key, own_key, layout = case
    x = leaf(array, layout, grad=False)
    x[own_key][...] = -1
    if not any(isinstance(part, np.ndarray) for part in key):
        array[key] = -1
    assert_same(x, array)


@pytest.mark.parametrize(
    ("target", "source"),
    [
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:-1], np.s_[1:]),
        (np.s_[:], np.s_[::-1, ::-1]),
        (np.s_[:, ::2], np.s_[0, :3]),
        ([3, 2, 1], np.s_[:3]),
    ],
)
def test_writing_from_overlapping_memory(target, source):
    array = numbered((4, 5))
    x = oarlock.to_tensor(array)
    x[target] = x[source]
    array[target] = array[source].copy()
    assert_same(x, array)


@pytest.mark.parametrize(
    "key", [True, False, np.s_[1, True], np.int32(2), [], np.s_[:, []]], ids=str
)
def test_unusual_keys(key):
    array = numbered((4, 5))
    assert_same(oarlock.to_tensor(array)[key], array[key])


@pytest.mark.parametrize(
    "key",
    [
        4,
        -5,
        2**70,
        (0, 0, 0),
        (..., ...),
        [0, 4],
        ([0, 1], [0, 1, 2]),
        [True, False],
        1.5,
        [0.5],
        "a",
    ],
    ids=str,
)
def test_bad_keys_raise_and_write_nothing(key):
    x = oarlock.to_tensor(numbered((4, 5)))
    with pytest.raises((IndexError, ValueError, TypeError)):
        x[key]
    with pytest.raises((IndexError, ValueError, TypeError)):
        x[key] = -1
    assert_same(x, numbered((4, 5)))


@pytest.mark.parametrize("share", [0, 0.0002, 0.5, 1])
@pytest.mark.parametrize("shape", [(70_001,), (23_001, 3), (3, 23_001), (11, 1, 71, 93)])
def test_nonzero_of_a_large_mask(shape, share):
    mask = np.random.default_rng(0).random(shape) < share
    np.testing.assert_array_equal(oarlock.to_tensor(mask).nonzero(), np.argwhere(mask))


@pytest.mark.parametrize("step", [1, -1, 0])
def test_many_rows_of_a_wider_matrix_are_added_in_order(step):
    rng = np.random.default_rng(0)
    wide, rows = rng.normal(size=(5003, 100)).astype("float32"), rng.integers(300, size=5003)
    want, source = np.zeros((300, 40), "float32"), oarlock.to_tensor(wide)
    np.add.at(want, rows, wide[::step, 7:47] if step else wide[0, 7:47])
    values = source[::step, 7:47] if step else source[0, 7:47]
    got = oarlock.zeros([300, 40]).index_put([oarlock.to_tensor(rows)], values, True)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("picks", [3, 200])
def test_rows_of_a_transposed_table(picks):
    rng = np.random.default_rng(0)
    table, rows = rng.normal(size=(67, 131)), rng.integers(-131, 131, picks)
    np.testing.assert_array_equal(
        oarlock.to_tensor(table).T[oarlock.to_tensor(rows)], table.T[rows]
    )
