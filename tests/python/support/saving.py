"""What the tests of saved programs share."""

import numpy as np

import oarlock as paddle
from oarlock.static import InputSpec

ROWS = InputSpec([None, 4])


def round_trip(folder, model, *spec):
    paddle.jit.save(model, folder / "model", list(spec))
    return paddle.jit.load(folder / "model")


def assert_same(got, want):
    """Alike nests, with tensors that are equal to the last bit."""
    if isinstance(want, paddle.Tensor):
        assert (got.dtype, got.stop_gradient) == (want.dtype, want.stop_gradient)
        np.testing.assert_array_equal(got.numpy(), want.numpy(), strict=True)
    elif isinstance(want, dict):
        assert got.keys() == want.keys()
        assert_same([got[key] for key in want], list(want.values()))
    elif isinstance(want, (list, tuple)):
        assert type(got) is type(want)
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    else:
        assert got == want
