"""In-place ops, assignments and views, and the versions that guard saved values."""

import paddle

from . import attempt, constant, leaf, sample


def versions():
    x = constant([[1, 2], [3, 4]])
    yield "new", x.inplace_version
    x.add_(x)
    x.scale_(2.0)
    yield "after two ops", x.inplace_version
    x[0] = 1.0
    yield "after an assignment", x.inplace_version
    yield "of a detached tensor", x.detach().inplace_version
    yield "of a clone", x.clone().inplace_version


def saved_input_is_overwritten():
    middle = leaf([1, 2]) * 1
    y = middle.sin()
    middle.scale_(2.0)
    yield "backward", attempt(y.backward)


def saved_output_is_overwritten():
    x = leaf([1, 2])
    y = x.exp()
    y.detach().scale_(2.0)
    yield "grad", attempt(paddle.grad, y, x)
    yield "backward", attempt(y.backward)


def only_the_shape_was_needed():
    x = leaf([1, 2])
    middle = x * 1
    y = (middle + x).sum() + middle.sum()
    middle.scale_(2.0)
    y.backward()
    yield "gradient", x.grad


def overwritten_value_that_no_gradient_reads():
    x = leaf([1, 2])
    middle = x * 1
    y = middle * constant([3, 4])
    middle.scale_(2.0)
    yield "gradient", attempt(paddle.grad, y, x)


def overwritten_result():
    functions = {name: getattr(paddle, name) for name in ("tan", "asinh", "acosh")}
    for name, function in (functions | {"pow": lambda x: x**x}).items():
        x = leaf([1.25, 2])
        yield name, attempt(paddle.grad, function(x).scale_(2.0), x)


def leaf_is_protected():
    x = leaf([1, 2])
    yield "op", attempt(x.add_, constant([1, 1]))
    other = leaf([1, 2])
    yield "assignment", attempt(other.__setitem__, 0, 5.0)
    yield "after the refusals", (x, other)
    x = leaf([1, 2])
    with paddle.no_grad():
        x.scale_(3.0)
    (x * x).backward()
    yield "under no_grad", (x, x.grad, x.is_leaf)


def in_place_ops():
    x, other = leaf(sample(2, 3)), leaf(sample(3, seed=1))
    y = x * 1
    y.add_(other).scale_(0.5).subtract_(x).tanh_()
    y.backward()
    yield "gradients", (y, x.grad, other.grad)


def assignment():
    x, value = leaf(sample(3, 4)), leaf(sample(2, seed=1))
    y = x * 2
    y[1:, ::2] = value
    y[0, 0] = 7.0
    (y * y).backward()
    yield "gradients", (y, x.grad, value.grad)


def assignment_into_a_constant():
    x, buffer = leaf([1, 2]), paddle.zeros([3, 2], "float64")
    buffer[0] = x.sin()
    buffer[2] = x * x
    buffer[0] = x * 3
    buffer.backward()
    yield "gradient", (buffer, buffer.stop_gradient, x.grad)


def write_through_a_view():
    x = leaf([1, 2, 3, 4])
    base = x * 1
    base[1:3].scale_(5.0)
    yield "base", base
    yield "gradient", attempt(paddle.grad, base, x)


def write_under_a_view():
    x = leaf([1, 2, 3, 4])
    base = x * 1
    view = base[1:3]
    base.scale_(5.0)
    yield "view", view
    yield "gradient", attempt(paddle.grad, view, x)


def set_value():
    x = leaf([1, 2])
    y = x * x
    x.set_value(constant([5, 6]))
    yield "gradient", attempt(paddle.grad, y, x)
