"""autograd.gradcheck passes right gradients, and says where wrong ones are wrong."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.autograd import GradcheckError, PyLayer, gradcheck


def leaf(values):
    return paddle.to_tensor(np.array(np.multiply(values, 1.0)), stop_gradient=False)


def square_with(rule):
    """x * x, with the gradient `rule(x, g)`."""

    class Square(PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, g):
            return rule(*ctx.saved_tensor(), g)

    return Square.apply


def failure(function, inputs, **options):
    assert gradcheck(function, inputs, raise_exception=False, **options) is False
    with pytest.raises(GradcheckError) as caught:
        gradcheck(function, inputs, **options)
    return str(caught.value)


def test_right_gradients_pass_and_nothing_changes():
    def function(x, power, z, ids, fixed):
        fixed.scale_(2.0)
        return paddle.exp(x.scale_(0.5) * z) ** power, None, x[ids] * fixed, x.argmax()

    x, z, fixed = leaf([1, 2]), leaf([0.5j, 1 - 1j]), paddle.ones([1], "float64")
    paddle.seed(3)
    with paddle.no_grad():
        assert gradcheck(function, [x, 2, z, paddle.to_tensor([1, 1]), fixed], order=4) is True
    drawn = paddle.rand([1]).item()
    paddle.seed(3)
    assert drawn == paddle.rand([1]).item()
    assert (x.tolist(), x.grad, fixed.tolist()) == ([1, 2], None, [1])


def test_awkward_inputs_and_outputs_pass():
    x = leaf([[1, 2], [3, 4]])
    assert gradcheck(lambda a, b: (a, a, a * b), [x, x], order=2)
    assert gradcheck(paddle.multiply, [(x * 2).T[::-1], leaf(3)], order=2)
    assert gradcheck(paddle.sin, leaf(np.zeros((0, 2))), order=2)
    assert gradcheck(lambda a: paddle.where(a > 2.5, a, -np.inf), x, order=2)
    assert gradcheck(paddle.floor, leaf([0.5]), order=3)


def test_the_message_names_both_elements_and_both_values():
    def function(a, b):
        y = (a * b).tile([5, 1])
        y[7, 2] += 0.5 * b[0, 1].detach()
        return a, y

    assert failure(function, [leaf(2), leaf(np.ones((2, 3)))]) == (
        "gradcheck: at order 1, the derivative of element [7, 2] of output 1 with respect to "
        "element [0, 1] of input 1 is 0 by backward, but 0.5 by finite differences"
    )


def test_a_small_fault_among_many_elements_is_found():
    def function(x):
        y = x.sum() * paddle.linspace(0, 1, 2000, "float64")
        y[1234] += 0.01 * x[17].detach()
        return y

    message = failure(function, leaf(np.ones(30)))
    assert "element [1234] of output 0 with respect to element [17]" in message


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_a_fault_is_found_at_its_own_order(order):
    def function(x):
        return paddle.sin(x) + (x - x.detach()) ** order

    assert order == 1 or gradcheck(function, leaf([1]), order=order - 1)
    assert f"at order {order}," in failure(function, leaf([1]), order=4)


def test_a_missing_conjugate():
    z = leaf([1 + 2j])
    assert gradcheck(square_with(lambda x, g: 2 * g * x.conj()), z, order=3)
    message = failure(square_with(lambda x, g: 2 * g * x), z)
    assert (
        "the imaginary part of element [0] of output 0 with respect to the real part of element "
        "[0] of input 0 is -4 by backward, but 4 by"
    ) in message


def test_rules_that_misuse_the_incoming_gradient():
    x = leaf([1, 2])
    assert "not be linear" in failure(square_with(lambda x, g: 2 * x * g * g), x)
    once = square_with(lambda x, g: 2 * x * g.detach())
    assert gradcheck(once, x)
    message = failure(once, x, order=2)
    assert "gradient of input 0 with respect to element [0] of the incoming gradient" in message


def test_a_rule_that_is_wrong_only_when_recorded():
    function = square_with(lambda x, g: x * g * (3 if paddle.is_grad_enabled() else 2))
    assert "3 by backward with create_graph" in failure(function, leaf([1]), order=2)


def test_nan_never_passes():
    assert "nan" in failure(paddle.sqrt, leaf([1, 0]))
    assert "nan by backward" in failure(square_with(lambda x, g: g * np.nan), leaf([1]))
    assert "nan" in failure(paddle.sin, leaf([np.nan]))


def test_a_random_function_is_called_so():
    message = failure(paddle.nn.functional.dropout, leaf(np.ones(100)))
    assert "set the seed inside it" in message


def test_tolerances():
    function = square_with(lambda x, g: 2.002 * x * g)
    assert "2.002 by backward, but 2 by" in failure(function, leaf([1]))
    assert gradcheck(function, leaf([1]), rtol=2e-3)
    assert gradcheck(function, leaf([1]), atol=3e-3)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "input 0 is float32", lambda x: gradcheck(abs, x.astype("float32"))),
        (TypeError, "output 0 is float32", lambda x: gradcheck(lambda a: a.astype("float32"), x)),
        (TypeError, "input 0 is a list of tensors", lambda x: gradcheck(paddle.stack, [[x, x]])),
        (TypeError, "output 0 is a dict of tensors", lambda x: gradcheck(lambda a: {"y": a}, x)),
        (ValueError, "nothing to check", lambda x: gradcheck(abs, x.detach())),
        (ValueError, "no floating or complex output", lambda x: gradcheck(paddle.argmax, x)),
        (ValueError, "no output depends on input 0", lambda x: gradcheck(lambda _: x * x, x)),
        (ValueError, "another size", lambda x: gradcheck(lambda a: a[a > 1], x)),
        (ValueError, "too small to change", lambda x: gradcheck(abs, x * 1e20)),
        (ValueError, "order must be", lambda x: gradcheck(abs, x, order=0)),
        (ValueError, "eps must be", lambda x: gradcheck(abs, x, eps=0)),
        (ValueError, "atol and rtol", lambda x: gradcheck(abs, x, atol=np.nan)),
        (KeyError, "mine", lambda x: gradcheck(lambda a: {}["mine"], x)),
    ],
)
def test_what_cannot_be_checked_is_refused(error, message, call):
    with pytest.raises(error, match=message):
        call(leaf([1, 2]))
