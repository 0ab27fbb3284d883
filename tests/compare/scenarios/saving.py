"""Changing what backward keeps: `saved_tensors_hooks` and `recompute`."""

import paddle

from . import attempt, constant, leaf, sample


def _as_arrays(log):
    def pack(tensor):
        log.append(("pack", tensor.numpy()))
        return tensor.numpy()

    def unpack(array):
        log.append(("unpack", array))
        return paddle.to_tensor(array)

    return paddle.autograd.saved_tensors_hooks(pack, unpack)


def packing():
    x, log = leaf([1, 2]), []
    with _as_arrays(log):
        y = x.sin()
    y = y.cos()
    yield "after forward", log
    y.backward()
    yield "after backward", (log, x.grad)


def unpacked_value_is_used():
    x, w = leaf([1, 2]), leaf([3, 4])
    with paddle.autograd.saved_tensors_hooks(lambda tensor: tensor * 2, lambda tensor: tensor + 1):
        y = x * w
    y.backward()
    yield "gradients", (x.grad, w.grad)


def packing_is_not_recorded():
    modes = []

    def note(tensor):
        modes.append(paddle.is_grad_enabled())
        return tensor

    with paddle.autograd.saved_tensors_hooks(note, note):
        y = leaf([1, 2]).sin()
    y.backward()
    yield "modes", modes


def packed_value_has_no_version():
    x = leaf([1, 2])
    middle = x * 1
    with _as_arrays([]):
        y = middle.sin()
    middle.scale_(2.0)
    y.backward()
    yield "gradient", x.grad


def packing_in_a_py_layer():
    class Square(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return 2 * ctx.saved_tensor()[0] * grad

    x, log = leaf([1, 2]), []
    with _as_arrays(log):
        y = Square.apply(x)
    y.backward()
    yield "result", (log, x.grad)


def second_derivative_of_packed_values():
    x = leaf([1, 2])
    with _as_arrays([]):
        y = x.sin()
    (slope,) = paddle.grad(y, x, create_graph=True)
    yield "slope", slope
    yield "curvature", attempt(paddle.grad, slope, x)


def nested_packing():
    def nest():
        with _as_arrays([]), _as_arrays([]):
            pass

    yield "refused", attempt(nest)


def _recompute(*args, **kwargs):
    return paddle.distributed.fleet.utils.recompute(*args, **kwargs)


def _recomputed_block(**options):
    x, weight, calls = leaf(sample(4, 3)), leaf(sample(3, 3, seed=1)), []

    def block(x, factor, shift=0.0):
        calls.append(1)
        hidden = (x @ weight).tanh()
        return hidden * factor + shift, hidden.sum()

    y, total = _recompute(block, x * 2, 3.0, shift=1.0, **options)
    yield "forward", (y, total, len(calls))
    (y.sin().sum() + total).backward()
    yield "backward", (x.grad, weight.grad, len(calls))


def recompute():
    yield from _recomputed_block()


def recompute_without_reentry():
    yield from _recomputed_block(use_reentrant=False)


def recompute_without_random_state():
    yield from _recomputed_block(preserve_rng_state=False)


def recompute_repeats_random_draws():
    for reentrant in (True, False):
        x = leaf([1] * 200)
        y = _recompute(paddle.nn.functional.dropout, x, use_reentrant=reentrant)
        y.backward()
        yield f"same mask {reentrant}", x.grad - y


def recompute_of_a_layer():
    for reentrant in (True, False):
        for name, make in [("leaf", leaf), ("constant", constant)]:
            layer = paddle.nn.Linear(3, 2)
            layer.weight.set_value(sample(3, 2).astype("float32"))
            x = make(sample(4, 3, seed=1), "float32")
            _recompute(layer, x, use_reentrant=reentrant).sin().backward()
            yield f"{name} {reentrant}", (x.grad, layer.weight.grad, layer.bias.grad)


def grad_through_recompute():
    for reentrant in (True, False):
        x = leaf([1, 2])
        y = _recompute(lambda x: x.sin() * x, x, use_reentrant=reentrant)
        yield f"first {reentrant}", attempt(paddle.grad, y, x)
