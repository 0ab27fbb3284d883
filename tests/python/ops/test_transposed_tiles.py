"""Operands that lie transposed, at sizes that span several tiles."""

import subprocess
import sys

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


def test_a_thread_with_a_small_stack():
    script = """if True:
        import threading, oarlock as paddle
        x = paddle.ones([100, 100])
        threading.stack_size(64 << 10)
        threading.Thread(target=lambda: print((x + x[0] + x.T).sum().item())).start()
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "30000.0\n"
