"""Operands that lie transposed, at sizes that span several tiles."""

import numpy as np
import pytest

import oarlock as paddle


@pytest.mark.parametrize("shape", [(17, 300), (131, 197), (300, 17)])
@pytest.mark.parametrize("source", ["float32", "float64", "int32", "int64", "uint8"])
def test_casts_and_sums(source, shape):
    x = np.random.default_rng(0).integers(0, 100, shape).astype(source)
    turned = paddle.to_tensor(x.T.copy()).T
    for dtype in ("bool", "float16", "float32", "float64", "int64"):
        np.testing.assert_array_equal(turned.astype(dtype), x.astype(dtype))
    np.testing.assert_array_equal(paddle.to_tensor(x) + turned, x + x)
