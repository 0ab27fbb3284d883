import pytest

import oarlock as paddle


@pytest.fixture(autouse=True)
def _defaults():
    yield
    paddle.set_printoptions(8, 1000, 3, False, 80)


def values_of(x):
    return repr(x).split("\n", 1)[1][len("Tensor(") : -1]


def test_signs_line_up():
    assert (
        values_of(paddle.to_tensor([-1.5, 2.0, 0.25])) == "[-1.50000000,  2.        ,  0.25000000]"
    )


def test_options_stay_until_they_are_set_again():
    x = paddle.arange(6) * 1.5
    paddle.set_printoptions(precision=1)
    paddle.set_printoptions(threshold=5, edgeitems=2)
    assert values_of(x) == "[0. , 1.5, ..., 6. , 7.5]"
    paddle.set_printoptions(sci_mode=True, linewidth=36)
    assert values_of(x) == "[0.0e+00, 1.5e+00, ...,\n        6.0e+00, 7.5e+00]"


def test_a_bad_option_changes_none():
    with pytest.raises(ValueError, match="edgeitems=-1"):
        paddle.set_printoptions(precision=1, edgeitems=-1)
    assert values_of(paddle.to_tensor(0.25)) == "0.25000000"
