"""Products, norms, attention and recurrences."""

from __future__ import annotations

import math
import string

from oarlock import _C
from oarlock.jit._paddle_format.emitter import (
    Call,
    Emitter,
    Unsupported,
    attributes,
    direct,
    dtype_of,
    fixed,
    listed,
    rule,
)
from oarlock.jit._paddle_format.pir import Value

direct("bmm", "bmm x y")
direct("dot", "dot x y")
direct("addmm", "addmm input x y beta:f32 alpha:f32")


@rule("matmul")
def matmul(e: Emitter, c: Call) -> Value:
    x, y = (e.cast(operand, dtype_of(c.result)) for operand in (c.x, c.y))
    is_layer = y.rank == 2 and x.rank >= 2 and not c.transpose_x
    sizes = [*x.sizes[:-1], y.sizes[0 if c.transpose_y else 1]] if is_layer else None
    given = attributes(transpose_x=("bool", c.transpose_x), transpose_y=("bool", c.transpose_y))
    return e.op("matmul", [x, y], given, c.result, sizes)


@rule("linear")
def linear(e: Emitter, c: Call) -> Value:
    product = e.call("matmul", c.x, c.weight)
    return product if c.bias is None else e.call("add", product, c.bias)


@rule("einsum")
def einsum(e: Emitter, c: Call) -> Value:
    equation, operands = c.equation.replace(" ", ""), list(c.operands)
    if "->" not in equation or len(operands) > 2:
        raise Unsupported("without '->', or of more than two tensors")
    if "..." in equation:  # Paddle's op takes only letters.
        terms = equation.partition("->")[0]
        counts = [
            x.rank - len(term) + 3
            for x, term in zip(operands, terms.split(","), strict=True)
            if "..." in term
        ]
        if len(set(counts)) != 1:
            raise Unsupported("whose ellipses stand for different numbers of axes")
        letters = [letter for letter in string.ascii_lowercase if letter not in equation]
        equation = equation.replace("...", "".join(letters[: counts[0]]))
    caches = [x.sample for x in operands]
    given = attributes(equation=("str", equation))
    return e.op("einsum", [operands], given, [c.result, caches, caches], used=1)[0]


@rule("embedding")
def embedding(e: Emitter, c: Call) -> Value:
    c.ignore("sparse")
    padding = -1 if c.padding_idx is None else c.padding_idx % c.weight.sample.shape[0]
    given = attributes(padding_idx=("i64", padding), sparse=("bool", False))
    return e.op("embedding", [c.x, c.weight], given, c.result, [*c.x.sizes, c.weight.sizes[1]])


@rule("softmax log_softmax")
def softmax(e: Emitter, c: Call) -> Value:
    c.ignore("dtype")
    x = e.cast(c.x, dtype_of(c.result))
    return e.op(c.function, [x], attributes(axis=("i32", c.axis)), c.result, x.sizes)


@rule("dropout dropout1d dropout2d dropout3d alpha_dropout")
def dropout(e: Emitter, c: Call) -> Value:
    c.ignore("data_format")
    x = c.first()
    is_plain = c.function == "dropout" and c.axis is None
    scales_down = c.function == "dropout" and c.mode != "upscale_in_train"
    if c.p == 0:
        c.ignore("training")
        return x
    if not is_plain:
        if c.training:
            raise Unsupported("along axes, in train mode")
        return e.call("multiply", x, 1 - fixed(c.p)) if scales_down else x
    given = attributes(
        is_test=("bool", not c.training),
        mode=("str", "downgrade_in_infer" if scales_down else "upscale_in_train"),
        seed=("i32", 0),
        fix_seed=("bool", False),
    )
    operands = [x, None, e.scalar(c.p, "float32")]
    return e.op("dropout", operands, given, [c.result, c.result.astype("uint8")], x.sizes)[0]


def _format(c: Call) -> tuple[str, str]:
    return "str", "NHWC" if c.data_format.endswith("C") and c.x.rank > 2 else "NCHW"


def _statistics(count: int) -> list[_C.Tensor]:
    """Samples for the results that only training reads."""
    return [_C.zeros([1], "float32")] * count


@rule("batch_norm")
def batch_norm(e: Emitter, c: Call) -> Value:
    c.ignore("training")
    updates = c.training if c.use_global_stats is None else not c.use_global_stats
    given = attributes(
        is_test=("bool", True),
        momentum=("f32", c.momentum),
        epsilon=("f32", c.epsilon),
        data_format=_format(c),
        use_global_stats=("bool", not updates),
        trainable_statistics=("bool", updates),
    )
    operands = [c.x, c.running_mean, c.running_var, c.weight, c.bias]
    results = [c.result, *[c.running_mean.sample] * 4, _C.zeros([0], "uint8")]
    return e.op("batch_norm_", operands, given, results, c.x.sizes)[0]


@rule("layer_norm")
def layer_norm(e: Emitter, c: Call) -> Value:
    first = c.x.rank - len(listed(c.normalized_shape))
    affine = [
        e.call("flatten", x) if x is not None and x.rank > 1 else x for x in (c.weight, c.bias)
    ]
    given = attributes(epsilon=("f32", c.epsilon), begin_norm_axis=("i32", first))
    return e.op("layer_norm", [c.x, *affine], given, [c.result, *_statistics(2)], c.x.sizes)[0]


@rule("group_norm")
def group_norm(e: Emitter, c: Call) -> Value:
    given = attributes(
        epsilon=("f32", c.epsilon), groups=("i32", c.num_groups), data_format=_format(c)
    )
    results = [c.result, *_statistics(2)]
    return e.op("group_norm", [c.x, c.weight, c.bias], given, results, c.x.sizes)[0]


@rule("instance_norm")
def instance_norm(e: Emitter, c: Call) -> Value:
    c.ignore("momentum")
    if _format(c)[1] != "NCHW":
        raise Unsupported("with channels last")
    given, results = attributes(epsilon=("f32", c.eps)), [c.result, *_statistics(2)]
    return e.op("instance_norm", [c.x, c.weight, c.bias], given, results, c.x.sizes)[0]


@rule("scaled_dot_product_attention")
def attention(e: Emitter, c: Call) -> Value:
    c.ignore("backend", "enable_gqa", "training")
    if (c.dropout_p and c.training) or c.query.rank != 4:
        raise Unsupported("with dropout, or without a batch")
    q, k, v = (e.call("transpose", x, [0, 2, 1, 3]) for x in (c.query, c.key, c.value))
    if (group := q.sample.shape[1] // k.sample.shape[1]) > 1:
        k, v = (e.call("repeat_interleave", x, group, 1) for x in (k, v))
    factor = e.call("rsqrt", e.tensor(e.size(q, -1), q.dtype)) if c.scale is None else c.scale
    scores = e.call("multiply", e.call("matmul", q, k, transpose_y=True), factor)
    if c.is_causal:
        visible = e.call("tril", e.call("ones", [e.size(q, 2), e.size(k, 2)], "bool"))
        scores = e.call("where", visible, scores, -math.inf)
    if (mask := c.attn_mask) is not None:
        is_bool = mask.dtype == "bool"
        scores = (
            e.call("where", mask, scores, -math.inf) if is_bool else e.call("add", scores, mask)
        )
    return e.call("transpose", e.call("matmul", e.call("softmax", scores), v), [0, 2, 1, 3])


@rule("lstm rnn")
def recurrence(e: Emitter, c: Call) -> list[Value]:
    def time_major(x: Value) -> Value:
        return x if c.time_major else e.call("transpose", x, [1, 0, 2])

    mode = "LSTM" if c.function == "lstm" else {"gru": "GRU"}.get(c.kind, f"RNN_{c.kind.upper()}")
    x, weights, cells = time_major(c.x), c.weights, len(c.weights) // 4
    hidden = weights[1].sample.shape[1]
    states = [
        e.call("zeros", [cells, e.size(x, 1), hidden], x.dtype) if state is None else state
        for state in ([c.initial_h, c.initial_c] if mode == "LSTM" else [c.initial_h])
    ]
    given = attributes(
        dropout_prob=("f32", 0),
        is_bidirec=("bool", c.bidirectional),
        input_size=("i32", weights[0].sample.shape[1]),
        hidden_size=("i32", hidden),
        num_layers=("i32", cells // (2 if c.bidirectional else 1)),
        mode=("str", mode),
        seed=("i32", 0),
        is_test=("bool", True),
    )
    # Paddle lists the two matrices of every cell, and then their two biases.
    ordered = [w for is_bias in (0, 1) for i, w in enumerate(weights) if i % 4 // 2 == is_bias]
    lengths = None if c.sequence_length is None else e.cast(c.sequence_length, "int32")
    outputs, *final = c.result
    scratch = _C.zeros([1], "uint8")
    results = [outputs if c.time_major else outputs.transpose([1, 0, 2]), scratch, final, scratch]
    made = e.op("rnn", [x, states, ordered, lengths, e.full([1], 0, "uint8")], given, results)
    return [time_major(made[0]), *made[2]]
