"""Attention across block boundaries, at extreme scores, and with bad arguments."""

import numpy as np
import pytest

import oarlock
from oarlock.nn.functional import scaled_dot_product_attention as attend
from op_table.rows.nn.attention import attention


def operands(queries, keys, dim, value_dim, dtype="float32"):
    rng = np.random.default_rng(0)
    shapes = [(2, queries, 4, dim), (2, keys, 2, dim), (2, keys, 2, value_dim)]
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


def check_both_passes(arrays, mask, tolerance, **options):
    """The output against NumPy, and the fused gradients against those of ordinary ops."""
    tensors = [oarlock.to_tensor(array, stop_gradient=False) for array in arrays]
    out = attend(*tensors, None if mask is None else oarlock.to_tensor(mask), **options)
    want = attention(*(array.astype("float64") for array in arrays), mask, **options)
    np.testing.assert_allclose(out.numpy(), want, atol=tolerance, equal_nan=False)
    seed = oarlock.to_tensor(np.cos(7 * want).astype(arrays[0].dtype))
    fused = oarlock.grad(out, tensors, seed, retain_graph=True)
    unfused = oarlock.grad(out, tensors, seed, create_graph=True)
    for got, other in zip(fused, unfused, strict=True):
        np.testing.assert_allclose(got.numpy(), other.numpy(), tolerance, tolerance, False)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float64", 1e-12)])
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    "sizes",
    [(4, 1, 1, 1), (64, 64, 32, 32), (33, 257, 17, 5), (290, 131, 8, 16), (9, 20, 140, 133)],
)
def test_blocks_and_their_edges(sizes, is_causal, dtype, tolerance):
    check_both_passes(operands(*sizes, dtype), None, tolerance, is_causal=is_causal)


@pytest.mark.parametrize("shape", [(300,), (70, 300), (2, 1, 1, 300), (2, 4, 70, 300)])
def test_masks_that_hide_whole_blocks(shape):
    visible = np.random.default_rng(1).random(shape) < 0.7
    visible[..., :140] = False
    check_both_passes(operands(70, 300, 8, 8), visible, 1e-4)


def test_scores_too_large_for_exp():
    check_both_passes(operands(20, 200, 4, 4, "float64"), None, 1e-8, scale=400.0)


def test_a_row_of_huge_negative_scores_weighs_all_keys_alike():
    q, k, v = (oarlock.to_tensor(x, stop_gradient=False) for x in operands(8, 5, 4, 4))
    attend(q, k, v, oarlock.full([8, 5], np.finfo("float32").min)).sum().backward()
    np.testing.assert_allclose(v.grad.numpy(), 2 * 8 / 5, rtol=1e-6)


@pytest.mark.parametrize("queries", [2, 20])
def test_nan_marks_only_queries_that_hold_one_or_see_no_key(queries):
    q, k, v = operands(queries, 6, 4, 4)
    q[0, 1, 2, 3] = np.nan
    visible = np.ones((queries, 6), bool)
    visible[0] = False
    want = np.zeros(q.shape, bool)
    want[0, 1, 2] = want[:, 0] = True
    assert np.array_equal(
        np.isnan(attend(*map(oarlock.to_tensor, (q, k, v, visible))).numpy()), want
    )


def test_dropout_zeroes_some_weights_and_scales_the_rest():
    oarlock.seed(0)
    q = oarlock.zeros([1, 64, 1, 64])
    identity = oarlock.eye(64).reshape([1, 64, 1, 64])
    weights = attend(q, q, identity, dropout_p=0.75).numpy()
    assert set(np.unique(weights)) == {0, 4 / 64}
    assert (weights == 0).mean() == pytest.approx(0.75, abs=0.03)
    assert np.all(attend(q, q, identity, dropout_p=0.75, training=False).numpy() == 1 / 64)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([[4, 2], [4, 2], [4, 2]], {}, "must all be"),
        ([[1, 4, 2, 3], [1, 4, 2, 5], [1, 4, 2, 3]], {}, r"same dim.*\[1, 4, 2, 5\]"),
        ([[1, 4, 2, 3], [1, 4, 2, 3], [1, 5, 2, 3]], {}, "same sequence length"),
        ([[1, 4, 3, 3], [1, 4, 2, 3], [1, 4, 2, 3]], {}, "multiple"),
        ([[1, 4, 2, 3], [1, 4, 0, 3], [1, 4, 0, 3]], {}, "multiple"),
        ([[2, 4, 2, 3], [3, 4, 2, 3], [3, 4, 2, 3]], {}, "broadcast"),
        ([[1, 4, 2, 3], [1, 4, 1, 3], [1, 4, 1, 3]], {"enable_gqa": False}, "enable_gqa"),
        ([[1, 4, 2, 3]] * 3 + [[4, 5]], {}, r"mask of shape \[4, 5\]"),
        ([[1, 4, 2, 3]] * 3, {"dropout_p": 1.5}, "1.5"),
    ],
)
def test_bad_arguments(shapes, options, message):
    with pytest.raises(ValueError, match=f"scaled_dot_product_attention.*{message}"):
        attend(*map(oarlock.ones, shapes), **options)


def test_unsupported_arguments():
    x = oarlock.ones([1, 4, 2, 3])
    with pytest.raises(TypeError, match="int64"):
        attend(x, x, x, oarlock.ones([4, 4], "int64"))
    with pytest.raises(NotImplementedError, match="p2p"):
        attend(x, x, x, backend="p2p")
