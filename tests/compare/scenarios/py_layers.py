"""`PyLayer`."""

import paddle

from . import attempt, constant, leaf, mentions


def _layer(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (paddle.autograd.PyLayer,), methods).apply


def _cube():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    def backward(ctx, grad):
        (x,) = ctx.saved_tensor()
        return 3 * x * x * grad

    return _layer(forward, backward)


def context():
    seen = []

    def forward(ctx, x, factor, w):
        ctx.save_for_backward(x, w)
        ctx.factor = factor
        seen.append((paddle.is_grad_enabled(), (x * w).stop_gradient))
        return x * w * factor

    def backward(ctx, grad):
        seen.append((paddle.is_grad_enabled(), ctx.saved_tensor()))
        x, w = ctx.saved_tensor()
        return grad * w * ctx.factor, grad * x * ctx.factor

    x, w = leaf([1, 2]), leaf([3, 4])
    y = _layer(forward, backward)(x, 10, w)
    y.backward()
    yield "result", (y, y.stop_gradient, y.is_leaf, x.grad, w.grad)
    yield "inside", seen


def not_recorded():
    yield "constant input", _cube()(constant([1])).stop_gradient
    with paddle.no_grad():
        yield "no_grad", _cube()(leaf([1])).stop_gradient


def second_derivative():
    x = leaf([1, 2])
    (slope,) = paddle.grad(_cube()(x), x, create_graph=True)
    yield "slope", (slope, slope.stop_gradient)
    yield "curvature", paddle.grad(slope, x)


def second_pass():
    x = leaf([1, 2])
    y = _cube()(x)
    y.backward(retain_graph=True)
    y.backward()
    yield "retained", x.grad


def freed_graph():
    y = _cube()(leaf([1, 2]))
    y.backward()
    yield "freed", attempt(y.backward)


def saved_tensor_is_overwritten():
    x = leaf([1, 2])
    middle = x * 1
    y = _cube()(middle)
    middle.scale_(2.0)
    yield "gradient", attempt(paddle.grad, y, x)


def inputs_by_keyword():
    a, b = leaf([1]), leaf([2])
    _layer(lambda ctx, p, q: p + q, lambda ctx, grad: (grad * 2, grad * 3))(q=a, p=b).backward()
    yield "gradients", (a.grad, b.grad)


def inputs_in_a_list():
    for kind in (list, tuple):
        a, b, c = leaf([1]), leaf([2]), leaf([3])
        apply = _layer(
            lambda ctx, pair, last: pair[0] + pair[1] + last,
            lambda ctx, grad: ([grad * 2, grad * 3], grad * 4),
        )
        apply(kind([a, b]), c).backward()
        yield kind.__name__, (a.grad, b.grad, c.grad)


def forms_of_outputs():
    forms = {
        "tuple of one": lambda ctx, x: (x * 2,),
        "list": lambda ctx, x: [x * 2, x * 3],
        "mixed": lambda ctx, x: (x * 2, "text", None, 5),
        "nested": lambda ctx, x: (x * 2, [x * 3, x * 4]),
        "no tensor": lambda ctx, x: 5,
    }
    for name, forward in forms.items():
        yield name, attempt(_layer(forward, print), leaf([1]))


def absent_gradients():
    for materialize in (None, True, False):
        seen = []

        def forward(ctx, x, materialize=materialize):
            if materialize is not None:
                ctx.set_materialize_grads(materialize)
            return x * 2, "text", x.astype("float32")[:1]

        def backward(ctx, *grads, seen=seen):
            seen.extend(grads)
            return grads[0]

        _layer(forward, backward)(leaf([1, 2]))[0].backward()
        yield str(materialize), seen


def non_differentiable_output():
    seen = []

    def forward(ctx, x):
        marked = x * 3
        ctx.mark_non_differentiable(marked)
        return x * 2, marked

    def backward(ctx, *grads):
        seen.extend(grads)
        return grads[0] * 2

    x = leaf([1, 2])
    y, marked = _layer(forward, backward)(x)
    (y + marked).backward()
    yield "result", (y.stop_gradient, marked.stop_gradient, x.grad)
    yield "arguments of backward", seen


def dtype_of_incoming_gradients():
    for consistent in (True, False):
        seen = []

        def forward(ctx, x, consistent=consistent):
            ctx.set_grad_in_dtype_consistent(consistent)
            return x * 2

        def backward(ctx, grad, seen=seen):
            seen.append(grad)
            return grad.astype("float64")

        y = _layer(forward, backward)(leaf([1, 2]))
        _layer(lambda ctx, x: x * 1, lambda ctx, grad: grad.astype("float32"))(y).backward()
        yield str(consistent), seen


def input_as_output():
    def doubling(ctx, grad):
        return grad * 2

    def marked(ctx, x):
        ctx.mark_not_inplace(x)
        return x

    yield "leaf", attempt(_layer(lambda ctx, x: x, doubling), leaf([1, 2]))
    x = leaf([1, 2])
    y = _layer(marked, doubling)(x)
    y.backward()
    yield "marked leaf", (y is x, x.is_leaf, x.inplace_version, x.grad)
    x = leaf([1, 2])
    middle = x * 3
    y = _layer(lambda ctx, x: x, doubling)(middle)
    y.backward()
    yield "non-leaf", (y is middle, middle.inplace_version, x.grad)


def results_of_backward():
    def gradients(backward, second=leaf):
        x, w = leaf([1, 2]), second([3, 4])
        _layer(lambda ctx, x, w: x * w, backward)(x, w).backward()
        return x.grad, w.grad

    def fail(ctx, grad):
        raise KeyError("from backward")

    yield "list", attempt(gradients, lambda ctx, grad: [grad, grad * 2])
    yield "too many", attempt(gradients, lambda ctx, grad: (grad, grad, grad))
    yield "too few", attempt(gradients, lambda ctx, grad: grad)
    yield "None for a needed one", attempt(gradients, lambda ctx, grad: (grad, None))
    yield "number", attempt(gradients, lambda ctx, grad: (grad, 1.0))
    yield "another shape", attempt(gradients, lambda ctx, grad: (grad, paddle.ones([3], "float64")))
    yield "another dtype", attempt(gradients, lambda ctx, grad: (grad, grad.astype("float32")))
    yield "None for a constant", attempt(gradients, lambda ctx, grad: (grad, None), constant)
    yield "nothing for a constant", attempt(gradients, lambda ctx, grad: grad, constant)
    yield "tensor for a constant", attempt(gradients, lambda ctx, grad: (grad, grad), constant)
    yield "raises", attempt(gradients, fail)
    yield "message", mentions("from backward", gradients, fail)


def exception_in_forward():
    yield "raises", attempt(_layer(lambda ctx, x: {}[1], print), leaf([1]))
    yield "recording afterwards", paddle.is_grad_enabled()
