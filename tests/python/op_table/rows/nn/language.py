"""The parts of language models, and Paddle's fused functions."""

import math

import numpy as np

from op_table import COMPLEX, FLOAT, LARGE, REAL, Caveat, Row, data, given, index
from op_table.rows.linalg.matmul import PRODUCT
from op_table.rows.nn.attention import attention
from op_table.rows.nn.softmax import layer_norm, softmax

FUSED = "incubate.nn.functional."


def rms_norm(x, weight=1.0, axes=1, epsilon=1e-5):
    return x / np.sqrt((x * x).mean(tuple(range(-axes, 0)), keepdims=True) + epsilon) * weight


def swiglu(x, y):
    return x / (1 + np.exp(-x)) * y


def gelu(x):
    return x * (1 + np.vectorize(math.erf, otypes=[float])(x / math.sqrt(2))) / 2


def rotated(x, sin, cos, adjacent):
    half = x.shape[-1] // 2
    if adjacent:
        partner = np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    else:
        partner = np.concatenate([-x[..., half:], x[..., :half]], -1)
    return x * cos + partner * sin


def turned(x, adjacent=True, base=10000.0):
    steps, dim = x.shape[1], x.shape[3]
    angles = np.arange(steps)[:, None, None] * base ** (-np.arange(0, dim, 2) / dim)
    angles = np.repeat(angles, 2, -1) if adjacent else np.tile(angles, 2)
    return rotated(x, np.sin(angles), np.cos(angles), adjacent)


def gather_tree(ids, parents):
    paths = np.empty_like(ids)
    for sample, last in np.ndindex(ids.shape[1:]):
        beam = last
        for step in reversed(range(len(ids))):
            paths[step, sample, last] = ids[step, sample, beam]
            beam = parents[step, sample, beam]
    return paths


def fused(name, reference, inputs, call=None, dtypes=FLOAT, **more):
    """`call` takes the function in place of the package."""
    function = name.partition("/")[0]
    run = call and (lambda P, *xs: call(getattr(P.incubate.nn.functional, function), *xs))
    return Row(FUSED + name, reference, inputs, dtypes, run, **more)


def small(*shape, grad=True):
    return data(*shape, low=-1, high=1, grad=grad)


ROPE = "fused_rotary_position_embedding"
HEADS = [(0, 3, 2, 4), (2, 0, 2, 4), (1, 1, 1, 2), (3, 50, 7, 70)]
QKV = [small(1, 5, 4, 3), small(1, 5, 2, 3), small(1, 5, 2, 3)]
QUERY, KEY = np.indices((5, 5))
STARTS = np.array([[2, 2, 5, 4, 5], [1, 3, 3, 5, 5]])
PATTERN = np.array([[1, 0, 1], [0, 1, 0], [1, 1, 1]], bool)

ROWS = [
    Row(
        "F.rms_norm",
        rms_norm,
        [data(3, 5), data(5)],
        FLOAT,
        lambda P, x, weight: P.nn.functional.rms_norm(x, x.shape[-1], weight)[0],
        also=[[s, s[-1:]] for s in [(0, 4), (7,), (37, 3), (5, 37), LARGE]],
    ),
    Row(
        "F.rms_norm/plain",
        lambda x: rms_norm(x, axes=2, epsilon=0.1),
        [data(2, 3, 4)],
        FLOAT,
        lambda P, x: P.nn.functional.rms_norm(x, x.shape[-2:], eps=0.1)[0],
    ),
    Row("F.swiglu", swiglu, [data(3, 5), data(3, 5)], FLOAT, also=[(), (0, 3), LARGE]),
    Row(
        "F.swiglu/halves",
        lambda x: swiglu(*np.split(x, 2, -1)),
        [data(3, 6)],
        FLOAT,
        also=[(2,), (0, 4), (3, 101, 226)],
    ),
    Row(
        "F.sequence_mask",
        lambda x: np.arange(4) < x[..., None],
        [data(2, 3, low=0, high=5, grad=False)],
        REAL,
        kwargs={"maxlen": 4},
        result="int64",
        also=[(), (0,)],
    ),
    Row(
        "F.gather_tree",
        gather_tree,
        [data(4, 2, 3, low=0, high=50, grad=False), data(4, 2, 3, low=0, high=2, grad=False)],
        frozenset({"int32", "int64"}),
        also=[(0, 2, 3), (1, 2, 3), (9, 5, 4)],
    ),
    fused(ROPE, turned, [data(2, 3, 2, 4)], lambda f, x: f(x)[0], also=HEADS),
    fused(
        ROPE + "/halves",
        lambda q, k: (turned(q, False, 50.0), turned(k, False, 50.0)),
        [data(2, 3, 2, 4), data(2, 3, 1, 4)],
        lambda f, q, k: f(q, k, use_neox_rotary_style=False, rotary_emb_base=50.0)[:2],
        also=HEADS,
    ),
    fused(
        ROPE + "/tables",
        lambda x, sin, cos: rotated(x, sin[:, None, None], cos[:, None, None], True),
        [data(3, 2, 2, 4), small(3, 4, grad=False), small(3, 4, grad=False)],
        lambda f, x, sin, cos: f(x, sin=sin, cos=cos, time_major=True)[0],
    ),
    fused(
        ROPE + "/positions",
        lambda x, sin, cos, at: rotated(x, sin[0][at], cos[0][at], False),
        [data(2, 3, 2, 4), *[small(1, 5, 1, 4, grad=False)] * 2, index(2, 3, high=5)],
        lambda f, x, sin, cos, at: f(x, None, None, sin, cos, at, False)[0],
    ),
    fused(
        "fused_rms_norm",
        lambda x, w, b, shift, rest: (rms_norm(x + rest + shift, w) + b, x + rest + shift),
        [data(3, 5), data(5), data(5), data(5), data(3, 5)],
        lambda f, x, w, b, shift, rest: f(x, w, b, 1e-5, 1, shift, rest),
    ),
    fused("fused_rms_norm_ext", rms_norm, [data(2, 3, 5), data(5)], lambda f, x, w: f(x, w)[0]),
    fused(
        "fused_layer_norm",
        lambda x, w, b, rest: (layer_norm(x + 2 * rest, w, b), x + 2 * rest),
        [data(3, 5), data(5), data(5), data(3, 5)],
        lambda f, x, w, b, rest: f(x, w, b, 1e-5, 2.0, residual=rest)[:2],
    ),
    fused(
        "fused_matmul_bias",
        lambda x, y, bias: x.T @ y + bias,
        [small(4, 3), small(4, 5), small(5)],
        dtypes=PRODUCT,
        kwargs={"transpose_x": True},
    ),
    fused(
        "fused_linear",
        lambda x, y, bias: x @ y.T + bias,
        [small(2, 3, 4), small(5, 4), small(5)],
        dtypes=PRODUCT,
        kwargs={"transpose_weight": True},
    ),
    fused(
        "fused_linear_activation",
        lambda x, y, bias: np.maximum(x @ y + bias, 0),
        [small(3, 4), small(4, 5), small(5)],
        dtypes=PRODUCT - COMPLEX,
        kwargs={"activation": "relu"},
    ),
    fused(
        "fused_bias_act",
        lambda x, bias: gelu((x + bias)[..., :2]) * (x + bias)[..., 2:],
        [small(3, 4), small(4)],
        kwargs={"act_method": "geglu"},
    ),
    fused(
        "fused_dropout_add",
        lambda x, y: x * 0.75 + y,
        [data(3, 4), data(3, 4)],
        kwargs={"p": 0.25, "training": False, "mode": "downscale_in_infer"},
    ),
    Row(
        "incubate.softmax_mask_fuse",
        lambda x, mask: softmax(x + mask),
        [small(2, 2, 3, 4), small(2, 1, 3, 4, grad=False)],
        FLOAT,
    ),
    Row(
        "incubate.softmax_mask_fuse_upper_triangle",
        lambda x: softmax(np.where(np.tri(*x.shape[2:], dtype=bool), x, -np.inf)),
        [data(1, 2, 4, 4)],
        FLOAT,
    ),
    Row(
        "F.flash_attention.flash_attention",
        lambda q, k, v: attention(q, k, v, is_causal=True),
        [small(1, 5, 2, 3)] * 3,
        FLOAT,
        lambda P, *qkv: P.nn.functional.flash_attention.flash_attention(*qkv, causal=True)[0],
    ),
    Row(
        "F.flash_attn_qkvpacked",
        lambda x: attention(x[:, :, 0], x[:, :, 1], x[:, :, 2]),
        [small(1, 5, 3, 2, 3)],
        FLOAT,
        lambda P, x: P.nn.functional.flash_attn_qkvpacked(x)[0],
    ),
    Row(
        "F.flashmask_attention",
        lambda q, k, v, starts: attention(
            q, k, v, np.repeat(starts.swapaxes(2, 3) > QUERY, 2, 1), True
        ),
        [*QKV, given(STARTS[None, :, :, None], "int32")],
        FLOAT,
        kwargs={"causal": True},
    ),
    Row(
        "F.flashmask_attention/window",
        lambda q, k, v: attention(q, k, v, (KEY >= QUERY - 2) & (KEY <= QUERY + 1), scale=0.7),
        QKV,
        FLOAT,
        kwargs={"window_size": (2, 1), "softmax_scale": 0.7},
    ),
    Row(
        "F.sparse_attention",
        lambda q, k, v, *_: attention(*(x.swapaxes(1, 2) for x in (q, k, v)), PATTERN).swapaxes(
            1, 2
        ),
        [
            *[small(1, 1, 3, 2)] * 3,
            given([[[0, 2, 3, 6]]], "int32"),
            given([[[0, 2, 1, 0, 1, 2]]], "int32"),
        ],
        FLOAT,
    ),
]

CAVEATS = {
    Caveat.FIXED_INPUT: [
        f"{FUSED}{ROPE}/tables",
        f"{FUSED}{ROPE}/positions",
        "incubate.softmax_mask_fuse",
    ],
}
