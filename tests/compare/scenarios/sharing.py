"""Calls that could leave their operand as it is, and so might hand it back."""

import paddle

from op_table import layouts

from . import attempt, constant, sample

F = paddle.nn.functional

_IDLE_CALLS = """x + 0; x * 1; x / 1; x**1; +x; x[...]; x[:]; x[None]; x.contiguous(); x.detach()
x.cpu(); x.to("float32"); x.astype("float32"); x.cast("float32"); x.clone(); P.assign(x); x.data
x.reshape([2, 3, 1, 4]); x.reshape([-1, 3, 1, 4]); x.reshape([0, 0, 0, 0]); x.flatten(1, 1)
x.view([2, 3, 1, 4]); x.view("float32"); x.view("int32"); x.squeeze(0); x.squeeze()
x.transpose([0, 1, 2, 3]); x.moveaxis(0, 0); x.swapaxes(1, 1); x.T; x[0, 0, 0].t()
x.expand([2, 3, 1, 4]); x.expand([2, 3, 2, 4]); x.broadcast_to([2, 3, 1, 4]); x.expand_as(x)
P.broadcast_tensors([x, x]); x.tile([1]); x.repeat_interleave(1, 0); x.roll(0); x.roll(0, 1)
x.flip(2); x.rot90(0); x.rot90(4); P.concat([x]); P.stack([x]); P.hstack([x]); P.vstack([x])
x.split(1); x.split([1, 1]); x.chunk(1); x.unbind(2); x.unstack(2); x.narrow(0, 0, 2)
P.slice(x, [0], [0], [2]); P.strided_slice(x, [0], [0], [2], [1]); P.meshgrid(x[0, 0, 0])
P.add_n([x]); x.sum(2); x.sum(2, keepdim=True); x.mean(2); x.max(2); x.prod(2); x.cumsum(2)
x.logsumexp(2); x.sort(2); x.topk(1, 2); x.scale(1.0); x.clip(-9, 9); x.conj(); x.pow(1)
P.einsum("abcd->abcd", x); P.einsum("abcd->dcba", x); P.einsum("abcd->abd", x)
P.einsum("ii->i", x[0, :, 0, :3]); P.einsum("abcd,abcd->dabc", x, x); x[0, :, 0].diagonal()
P.diag(x[0, :, 0]); x.tril(9); x.triu(-9); P.to_tensor(x); P.Tensor(x)
F.pad(x, [0, 0, 0, 0]); F.pad(x, [0, 0, 0, 0], "replicate"); F.pad(x, [0] * 8)
F.interpolate(x, [1, 4]); F.interpolate(x, [1, 4], mode="bilinear"); F.avg_pool2d(x, 1)
F.interpolate(x, [1, 4], mode="area"); F.adaptive_max_pool2d(x, [1, 4]); F.unfold(x, 1)
F.pixel_shuffle(x, 1); F.pixel_unshuffle(x, 1); F.dropout(x, 0.0); F.dropout(x, 0, training=False)
F.dropout(x, training=False); F.dropout(x, axis=1, training=False); F.dropout2d(x, 0.0)
F.dropout(x, training=False, mode="downscale_in_infer"); x[0, 0, 0, 0].flatten()
P.as_complex(x.reshape([2, 3, 2, 2])); P.real(P.as_complex(x.reshape([2, 3, 2, 2])))
P.imag(P.as_complex(x.reshape([2, 3, 2, 2]))); P.as_real(P.as_complex(x.reshape([2, 3, 2, 2])))"""
_ON_INTEGERS = "x.abs(); x.floor(); x.ceil(); x.round(); x.trunc(); x // 1; x.sum(2); x.cumsum(2)"


def _observe(calls, dtype, operands):
    for call in calls.replace("\n", "; ").split("; "):
        for layout in operands:
            if "as_complex" in call and layout is layouts.transposed:
                continue
            x = layout(paddle, sample(2, 3, 1, 4) * 8, dtype)
            result = eval(call, {"P": paddle, "F": F, "x": x})
            yield f"{call} {layout.__name__}", list(layouts.describe(paddle, [x], result))


def idle_calls():
    yield from _observe(_IDLE_CALLS, "float32", layouts.OPERANDS)


def idle_calls_on_integers():
    yield from _observe(_ON_INTEGERS, "int64", layouts.OPERANDS[:1])


def copies_of_another_shape():
    for name, write in {
        "copy_": paddle.Tensor.copy_,
        "assign": lambda x, y: paddle.assign(y, x),
    }.items():
        x, row = constant(sample(2, 3)), constant(sample(1, 3, seed=1))
        write(x[0], row)
        yield f"{name} to a view", x.numpy()
        write(x, row)
        yield name, x
    x = constant(sample(2, 3))
    yield "shared", attempt(x[0].copy_, constant(sample(1)))


def copies_into_parameters():
    for name, write in {
        "copy_": lambda weight, value: weight.copy_(value, False),
        "copy_ to a view": lambda weight, value: weight[0].copy_(value[0], False),
        "assign": lambda weight, value: paddle.assign(value, weight),
        "out": lambda weight, value: paddle.add(value, value, out=weight),
    }.items():
        for stops in (True, False):
            weight, value = (constant(sample(2, 2, seed=seed)) for seed in (0, 1))
            weight.stop_gradient, value.stop_gradient = False, stops
            write(weight, value)
            (weight * 2).sum().backward()
            yield f"{name} {stops}", (weight, weight.is_leaf, weight.grad, value.grad)
