"""Corners of ops that the op table has no row for, or none that Paddle takes."""

import numpy as np
import paddle

from . import attempt, constant, leaf, sample

functional = paddle.nn.functional


def _with_gradients(function, *arrays, **options):
    leaves = [leaf(array, "float32") for array in arrays]
    y = function(*leaves, **options)
    y.backward(constant(sample(*y.shape, seed=9), "float32"))
    return y, [x.grad for x in leaves]


def integer_beside_an_index_array():
    x = constant(sample(2, 3, 4, 5))
    yield "before", (x[0, :, [0, 1]], x[:, 0, :, [0, 1]], x[0, ..., [0, 1]])
    yield "between", x[:, [0, 1], 0, [0, 1]]
    yield "0-d tensor", x[constant(0, "int64"), :, [0, 1]]
    yield "new axis", x[:, 0, None, [0, 0]]


def negative_indices():
    ids = constant([-1, 0, -3], "int64")
    yield "index_select", paddle.index_select(constant(sample(4, 2)), ids)


def negative_embedding_id():
    yield "shape", attempt(lambda: functional.embedding(constant([-1], "int64"), leaf([[1]])).ndim)


def assignment_by_index_arrays():
    def assign(x, value):
        y = x.clone()
        y[constant([2, 0], "int64")] = value
        return y

    yield "rows", _with_gradients(assign, sample(4, 3), sample(2, 3, seed=1))


def nan():
    x = constant([1, np.nan, 3, -1], "float32")
    yield "relu", functional.relu(x)
    yield "argmax", x.argmax()
    yield "argmin", x.argmin()


def ties():
    x = [[1, 3, 3], [2, 2, 2]]
    yield "max", _with_gradients(paddle.max, x, axis=1)
    yield "maximum", _with_gradients(paddle.maximum, x, [1, 3, 2])
    yield "minimum", _with_gradients(paddle.minimum, x, [1, 3, 2])
    yield "clip", _with_gradients(paddle.clip, x, min=1, max=3)


def kinks():
    for module, names in [(paddle, ["abs", "sqrt", "norm"]), (functional, ["relu", "leaky_relu"])]:
        for name in names:
            yield name, _with_gradients(getattr(module, name), [0, 0])
    yield "prod", _with_gradients(paddle.prod, [2, 0, 3])


def negative_power_of_integers():
    yield "value", attempt(lambda: constant([1, 2], "int32") ** -1)


def fractions_of_integers():
    x = constant([4, 9], "int64")
    yield "scale", paddle.scale(x, 2.5)
    yield "pow", paddle.pow(x, 0.5)


def in_place_on_mixed_dtypes():
    yield "add_", attempt(constant([1, 2], "float32").add_, constant([1, 2], "float64"))


def number_that_does_not_fit():
    x = paddle.zeros([1], "int8")
    yield "full", attempt(paddle.full, [1], 300, "int8")
    yield "assignment", attempt(x.__setitem__, 0, 300)


def out_of_another_shape():
    x = constant([1, 2])
    yield "value", attempt(paddle.add, x, x, out=constant([0, 0, 0]))


def layout_of_a_convolution():
    y = functional.conv2d(constant(sample(1, 2, 4, 4)), constant(sample(3, 2, 2, 2)))
    yield "is_contiguous", y.is_contiguous()


def layout_of_transposed_operands():
    x = constant(sample(3, 4)).T
    yield "is_contiguous", (x * x).is_contiguous()


def cross_entropy():
    labels = constant([1, 2, 2], "int64")
    far_apart = constant([[200, 0, 0]] * 3, "float32")
    yield "extreme", functional.cross_entropy(far_apart, labels, reduction="none")
    for name, options in {
        "smoothed": {},
        "smoothed with ignore_index": {"ignore_index": 1},
        "smoothed along axis 0": {"axis": 0},
    }.items():
        options |= {"label": labels, "label_smoothing": 0.2}
        yield name, _with_gradients(functional.cross_entropy, sample(3, 3), **options)
    soft = constant([[0.2, 0.3, 0.5], [1, 0, 0]], "float32")
    options = {"label": soft, "soft_label": True}
    yield "soft", _with_gradients(functional.cross_entropy, sample(2, 3), **options)


def layer_norm_without_parameters():
    yield (
        "two axes",
        _with_gradients(functional.layer_norm, sample(2, 3, 4), normalized_shape=[3, 4]),
    )


def batch_norm():
    def normalise(x, weight=None, bias=None, **options):
        return functional.batch_norm(
            x, paddle.zeros([3]), paddle.ones([3]), weight, bias, **options
        )

    x, weight, bias = sample(4, 3), sample(3, seed=1), sample(3, seed=2)
    options = {"training": False, "use_global_stats": False}
    yield "batch statistics in eval mode", _with_gradients(normalise, x, weight, bias, **options)
    yield "weight alone", _with_gradients(normalise, x, weight, training=True)
    yield (
        "bias alone",
        _with_gradients(lambda x, bias: normalise(x, None, bias, training=True), x, bias),
    )


def attention_with_mask_and_is_causal():
    x = constant(sample(1, 3, 1, 2), "float32")
    mask = constant(sample(1, 1, 3, 3, seed=1), "float32")
    yield "value", functional.scaled_dot_product_attention(x, x, x, mask, is_causal=True)


def max_pooling():
    yield "mask", functional.max_pool2d(constant(sample(1, 2, 5, 4)), 3, 2, 1, return_mask=True)
    yield "of -inf", functional.max_pool2d(paddle.full([1, 1, 2, 2], -np.inf), 2)


def _lstm(**options):
    layer = paddle.nn.LSTM(2, 3, **options)
    for seed, parameter in enumerate(layer.parameters()):
        parameter.set_value(sample(*parameter.shape, seed=seed).astype("float32"))
    return layer


def lstm():
    layer, x = _lstm(num_layers=2, direction="bidirect"), leaf(sample(2, 4, 2), "float32")
    y, (h, c) = layer(x)
    (y.sin().sum() + h.sum() + (c * c).sum()).backward()
    yield "value", (y, h, c)
    yield "gradient", (x.grad, [parameter.grad for parameter in layer.parameters()])


def lstm_past_the_sequence_length():
    x, lengths = constant(sample(2, 4, 2), "float32"), constant([4, 2], "int64")
    yield "plain", _lstm()(x, sequence_length=lengths)
    yield "projected", _lstm(proj_size=2)(x, sequence_length=lengths)


def matrix_norms():
    for p in ("fro", "nuc", 2):
        yield str(p), attempt(paddle.linalg.norm, constant(sample(2, 3)), p, [0, 1])


def embedding_options():
    ids = constant([0, 1, 1], "int64")
    for name, value in [("max_norm", 0.5), ("scale_grad_by_freq", True)]:
        yield name, attempt(functional.embedding, ids, constant(sample(2, 3)), **{name: value})
