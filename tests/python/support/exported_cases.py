"""Small models that between them use every op of exported programs. They run on Paddle too.

A case is a function, or a layer's class, whose parameters are named after entries of INPUTS.
"""

import importlib
import inspect
import os
import zlib

import numpy as np

paddle = importlib.import_module(os.environ.get("CASES_FRAMEWORK", "oarlock"))
nn, F, ops, InputSpec = paddle.nn, paddle.nn.functional, paddle.vision.ops, paddle.static.InputSpec

# A letter is a free size.
INPUTS = {
    "x": (("n", 4, 6), "float32", -2, 2),
    "y": (("n", 4, 6), "float32", -2, 2),
    "p": (("n", 4, 6), "float32", 0.1, 0.9),
    "m": (("n", 6), "float32", -2, 2),
    "i": (("n", 4, 6), "int64", 0, 4),
    "j": (("n", 4, 6), "int64", 1, 6),
    "image": (("n", 4, "h", "w"), "float32", -2, 2),
    "last": (("n", "h", "w", 4), "float32", -2, 2),
    "line": (("n", 4, "w"), "float32", -2, 2),
    "volume": (("n", 4, 5, "h", "w"), "float32", -2, 2),
    "one": ((1, 4, 8, 8), "float32", -2, 2),
    "corners": (("w", 2), "float32", 0, 1),
}
SIZES = [{"n": 2, "h": 8, "w": 12}, {"n": 3, "h": 10, "w": 14}]


@paddle.jit.not_to_static
def values(shape, low=-1, high=1, dtype="float32", salt=""):
    random = np.random.default_rng(zlib.crc32(f"{shape}{salt}".encode()))
    return random.uniform(low, high, shape).astype(dtype)


def fixed(*shape, **options):
    return paddle.assign(values(shape, **options))


def ints(*numbers, dtype="int64"):
    return paddle.assign(np.array(numbers, dtype))


def size(x, axis):
    return paddle.shape(x)[axis]


def boxes_of(corners, scale=6.0):
    return paddle.concat([corners, corners + corners.flip([1]) + 0.2], 1) * scale


def count_of(corners):
    return paddle.shape(corners)[:1].astype("int32")


def unary(names, source=paddle):
    return lambda p: [getattr(source, name)(p) for name in names.split()]


def writes(x, y):
    a, b, c, d, e = x + 1, x + 2, x + 3, x + 4, x + 5
    a[:, 1:3] = 2.0
    b[0, :, 0:6:2] = y[0, :, :3]
    c[:, 1] = y[:, 2]
    d[size(x, 0) - 1] = y[0]
    e[y > 0] = 0.5
    return a, b, c, d, e


def attention(x, y):
    q, k = x.reshape([0, 4, 2, 3]).transpose([0, 2, 1, 3]), y.reshape([0, 2, 4, 3])
    scores = paddle.matmul(q, k, transpose_y=True) * 0.4
    plain = paddle.matmul(q * 0.4, k.transpose([0, 1, 3, 2]))
    return [F.softmax(s).matmul(k) for s in (scores + fixed(4, 4), plain)]


def written_out(x):
    centred = x - x.mean(-1, keepdim=True)
    spread = paddle.sqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5)
    return (
        centred / spread * fixed(6) + fixed(6, salt="b"),
        x * F.relu6(x + 3) / 6,
        x * F.sigmoid(x),
    )


def branch(x):
    return paddle.static.nn.cond(size(x, 0) > 2, lambda: [x * 2, x[:1]], lambda: [x - 1, x.exp()])


def loop(x):
    def turn(k, total):
        return [k + 1, total * 0.5 + x[k]]

    start = [paddle.zeros([], "int64"), paddle.zeros([4, 6])]
    return paddle.static.nn.while_loop(lambda k, _: k < size(x, 0).astype("int64"), turn, start)


def scored_boxes(corners):
    return boxes_of(corners)[None], paddle.concat([corners, corners.prod(1, keepdim=True)], 1).T[
        None
    ]


def multiclass_nms(corners):
    boxes, scores = scored_boxes(corners)
    return paddle._C_ops.multiclass_nms3(boxes, scores, None, 0.2, 8, 10, 0.4, True, 1.0, -1)


def proposals(one):
    anchors = boxes_of(fixed(64, 2, low=0), 20.0).reshape([8, 8, 1, 4])
    shape = paddle.full([1, 2], 40.0)
    return ops.generate_proposals(
        one[:, :1],
        one * 0.1,
        shape,
        anchors,
        paddle.ones([8, 8, 1, 4]),
        30,
        9,
        return_rois_num=True,
    )


def distributed_boxes(corners):
    levels, order, counts = ops.distribute_fpn_proposals(
        boxes_of(corners, 200.0), 2, 4, 4, 224, rois_num=count_of(corners)
    )
    return [*levels, order, *counts]


def unpooled(one):
    pooled, mask = F.max_pool2d(one, 2, return_mask=True)
    return mask, F.max_unpool2d(pooled, mask, 2)


class Classifier(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2D(4, 6, 3, 2, 1),
            nn.BatchNorm2D(6),
            nn.Hardswish(),
            nn.Conv2D(6, 6, 3, groups=6, bias_attr=False),
            nn.BatchNorm2D(6),
            nn.PReLU(6),
            nn.Conv2DTranspose(6, 4, 2, 2),
            nn.BatchNorm(4),
            nn.AdaptiveAvgPool2D(1),
            nn.Flatten(),
            nn.Dropout(0.0),
            nn.Linear(4, 3),
        )

    def forward(self, image):
        return self.body(image)


class Norms(nn.Layer):
    def __init__(self):
        super().__init__()
        self.of_images = nn.LayerList([nn.GroupNorm(2, 4), nn.InstanceNorm2D(4), nn.Dropout2D()])
        self.of_rows = nn.LayerList([nn.LayerNorm(6), nn.LayerNorm([4, 6]), nn.BatchNorm1D(4)])
        self.of_last = nn.BatchNorm2D(4, data_format="NHWC")

    def forward(self, image, x, last):
        images = [norm(image) for norm in self.of_images]
        return [*images, *[norm(x) for norm in self.of_rows], self.of_last(last)]


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(6, 3, 2, direction="bidirect")
        self.gru = nn.GRU(6, 3, time_major=True)
        self.plain = nn.SimpleRNN(6, 3, activation="relu")

    def forward(self, x):
        y, (h, c) = self.lstm(x)
        return [y, h, c, *self.gru(x), *self.plain(x)]


class Encoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(4, 8, padding_idx=1)
        self.layer = nn.TransformerEncoderLayer(8, 2, 12, activation="gelu")

    def forward(self, i):
        return self.layer(self.words(i[:, 0]))


BINARY = "add subtract multiply divide maximum minimum fmax fmin atan2 pow"
COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
CASES = {
    "math": unary(
        "abs acos asin asinh atan atanh cos cosh digamma erf erfinv exp expm1 lgamma log log10 "
        "log1p log2 logit neg reciprocal rsqrt sin sinh sqrt square stanh tan tanh"
    ),
    "rounding": lambda x: [
        x.ceil(),
        x.floor(),
        x.round(),
        x.trunc(),
        x.sign(),
        (x * x + 1).acosh(),
    ],
    "specials": lambda x: [f(x.log()) for f in (paddle.isnan, paddle.isinf, paddle.isfinite)],
    "activations": lambda x: unary(
        "relu relu6 sigmoid silu swish hardswish hardsigmoid softsign log_sigmoid tanhshrink gelu "
        "leaky_relu elu celu selu hardtanh hardshrink softshrink softplus mish thresholded_relu "
        "softmax log_softmax glu",
        F,
    )(x * 4),
    "activation_options": lambda x: [
        F.gelu(x, True),
        F.leaky_relu(x, 0.3),
        F.elu(x, 2.0),
        F.hardsigmoid(x, 0.2, 0.4),
        F.hardtanh(x, -0.5, 0.7),
        F.softplus(x, 2, 3),
        F.softmax(x, 1),
        F.prelu(x, fixed(1)),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
    ],
    "swiglu": lambda x, y: [paddle.incubate.nn.functional.swiglu(x, z) for z in (y, None)],
    "binary": lambda p, x: [getattr(paddle, name)(p, x) for name in BINARY.split()],
    "numbers": lambda x, p: [2 - x, 3 / p, x**2, 2**x, x * 3 + 1, x / 4, -x, x % 0.7],
    "integers": lambda i, j: [i // j, i % j, i * 3 - j, i / 2, i & j, i | j, i ^ j, ~i, i * 0.5],
    "comparisons": lambda i, j: [getattr(paddle, name)(i, j) for name in COMPARISONS.split()],
    "logic": lambda x, y: [
        *(f(x > 0, y < 1) for f in (paddle.logical_and, paddle.logical_or, paddle.logical_xor)),
        paddle.logical_not(x >= 0),
        (x > 0) & (y > 0),
    ],
    "scale": lambda x: [paddle.scale(x, 2.0, 1.0, False), paddle.scale(x, x.max().reshape([1]), 1)],
    "clip": lambda x, i: [x.clip(-1, 1), x.clip(min=0), x.clip(max=x.mean()), i.clip(1, 2)],
    "select": lambda x, y: [
        paddle.where(x > 0, x, y[0]),
        x.masked_fill(y > 0, 3.0),
        x.lerp(y, 0.3),
        paddle.add_n([x, y, x]),
    ],
    "casts": lambda x: [x.astype("int32"), x.astype("float64"), x.astype("bool"), x.detach() + 1],
    "reductions": lambda x: [
        y
        for f in (paddle.sum, paddle.mean, paddle.max, paddle.min, paddle.amax, paddle.amin)
        for y in (f(x), f(x, [0, 2], keepdim=True), f(x, -1))
    ],
    "other_reductions": lambda x: [
        x.prod(1),
        (x > 0).sum(1),
        (x > -1).all(1),
        (x > 1).any(),
        x.logsumexp(2),
        x.var(1),
        x.std(-1, unbiased=False),
    ],
    "norms_of_vectors": lambda x: [
        x.norm(2, 1),
        x.norm(1, -1, keepdim=True),
        F.normalize(x),
        x.norm(),
    ],
    "scans": lambda x: [x.cumsum(1), x.cumsum(), x.cumprod(2)],
    "orders": lambda x: [
        x.argmax(1),
        x.argmin(),
        x.argmax(-1, keepdim=True, dtype="int32"),
        x.argsort(1, descending=True),
        x.sort(),
        *x.topk(2, 1),
        *x.topk(size(x, 0), largest=False),
    ],
    "unique": lambda i: [i.unique(), *i.unique(True, True, True)],
    "reshapes": lambda x: [
        x.reshape([0, -1, 3]),
        x.reshape([size(x, 0) * 2, 12]),
        x.flatten(1),
        x.unsqueeze([0, -1]).squeeze(0),
        x.transpose([2, 0, 1]),
        x[0].t(),
        paddle.moveaxis(x, 0, 2),
    ],
    "squeezed": lambda x: [
        F.softmax(x.squeeze(0), 1),
        x.squeeze(0).sum(1),
        paddle.shape(x.squeeze(0)).astype("int64"),
    ],
    "sizes": lambda image: [
        paddle.shape(image).astype("int64"),
        image.numel(),
        paddle.zeros([size(image, 2) // 2 + 1, size(image, 3) - 3]),
        image * size(image, 3).astype("float32"),
        image.reshape(paddle.concat([paddle.shape(image)[2:], paddle.shape(image)[:2]])),
    ],
    "joins": lambda x, y: [paddle.concat([x, y], -1), paddle.stack([x, y], 1)],
    "parts": lambda x: [
        *x.split(2, 1),
        *x.split([1, -1, 2], 2),
        *x.chunk(3, -1),
        *x.unbind(1),
        *paddle.unstack(x, 2),
    ],
    "slices": lambda x: [
        x[1],
        x[:, 1:3, -1],
        x[..., ::2],
        x[:, None, ::-1],
        x[: size(x, 0) - 1],
        x[size(x, 0) - 1, 2],
        paddle.slice(x, [1, 2], [-3, 0], [9, 2]),
        paddle.strided_slice(x, [2], [5], [0], [-2]),
    ],
    "tensor_subscripts": lambda x: [x[ints(1, 0)], x[:, ints(3, 0), ints(1, 5)], x[x > 0]],
    "writes": writes,
    "broadcasts": lambda x, m: [
        m.unsqueeze(1).expand([-1, 3, 6]),
        m[0].expand_as(x),
        m.tile([2, 1, 2]),
        *paddle.broadcast_tensors([m[:, None], x]),
        *paddle.meshgrid(m[0], m[:, 0]),
    ],
    "rearrangements": lambda x: [
        x.flip([0, 2]),
        x.roll([1, -2], [1, 2]),
        x.roll(5),
        x.tril(1),
        paddle.triu(x),
        x.repeat_interleave(2, 1),
        x.repeat_interleave(ints(1, 0, 2, 1), 1),
    ],
    "pads": lambda image: [
        F.pad(image, [1, 2, 0, 1], mode) for mode in ("constant", "reflect", "replicate")
    ],
    "pad_of_all_axes": lambda x: F.pad(x, [0, 1, 2, 0, 1, 1], value=2.0),
    "pad_of_lines": lambda x: F.pad(x, [2, 1], "circular", data_format="NCL"),
    "gathers": lambda x, m, i: [
        paddle.gather(x, ints(3, 0), 1),
        x.gather_nd(paddle.stack([ints(0, 1), ints(3, 2)], 1)),
        x.index_select(ints(5, 5, 1), 2),
        m.index_sample(i[:, 0]),
        x.take_along_axis(i, 1),
        x.masked_select(x > 1),
        (x > 1).nonzero(),
        F.one_hot(i, 5),
    ],
    "scatters": lambda x, y: [
        x.scatter(ints(1, 0), fixed(2, 4, 6)),
        x.scatter_nd_add(ints(1, 1).unsqueeze(1), fixed(2, 4, 6)),
        x.put_along_axis(x.argsort(1)[:, :2], y[:, :2], 1),
        x.index_add(ints(2, 2), 1, y[:, :2]),
        x.index_put([ints(0, 1), ints(3, 2)], y[0, :2]),
    ],
    "creation": lambda x: [
        paddle.full([size(x, 0), 2], 1.5) + paddle.ones([2]),
        paddle.full_like(x, float("-inf")),
        paddle.zeros_like(x, "int32"),
        paddle.ones_like(x),
        paddle.arange(1, size(x, 0) * 3, 2, "int64"),
        paddle.arange(0.0, 2.0, 0.5, "float32"),
        paddle.linspace(-1, 1, 5),
        paddle.eye(3, 4),
    ],
    # Only their ranges can be compared.
    "draws": lambda x: [
        paddle.uniform(paddle.shape(x), min=2, max=3).floor(),
        paddle.randn([size(x, 0), 9]).abs() < 9,
    ],
    "products": lambda x, y, m: [
        x.matmul(y, transpose_x=True),
        x @ m[0],
        paddle.bmm(x, y.transpose([0, 2, 1])),
        paddle.dot(m[0], m[1]),
        paddle.addmm(fixed(1, 3), m, fixed(6, 3), 0.5, 2.0),
        F.linear(x, fixed(6, 3), fixed(3)),
    ],
    "einsum": lambda x, y: paddle.einsum("nij,nkj->nki", x, y),
    "convolutions": lambda image, last, line, volume: [
        F.conv2d(image, fixed(6, 2, 3, 2), fixed(6), [2, 1], [1, 0, 2, 1], [1, 2], 2),
        F.conv2d(image, fixed(2, 4, 4, 4), None, 2, "SAME"),
        F.conv2d(last, fixed(2, 4, 3, 3), fixed(2), 1, "VALID", data_format="NHWC"),
        F.conv1d(line, fixed(2, 4, 3), fixed(2), 2, 1),
        F.conv3d(volume, fixed(2, 4, 2, 3, 3), None, 1, 1),
    ],
    "transposed_convolutions": lambda image, volume: [
        F.conv2d_transpose(image, fixed(4, 2, 3, 3), fixed(2), 2, 1, 1),
        F.conv2d_transpose(image, fixed(4, 1, 4, 4), None, 2, 1, groups=4),
        F.conv3d_transpose(volume, fixed(4, 2, 2, 2, 2), None, 2),
    ],
    "pools": lambda image, last, line, volume: [
        F.max_pool2d(image, 3, 2, 1),
        F.max_pool2d(image, 3, 2, ceil_mode=True),
        F.max_pool2d(last, 2, 2, "SAME", data_format="NHWC"),
        F.avg_pool2d(image, [3, 2], 2, 1, exclusive=False),
        F.avg_pool2d(image, 3, 2, 1),
        F.adaptive_avg_pool2d(image, [3, 2]),
        F.adaptive_max_pool2d(image, 2),
        F.max_pool1d(line, 2),
        F.avg_pool1d(line, 3, 2, 1),
        F.adaptive_avg_pool1d(line, 1),
        F.avg_pool3d(volume, 2),
        F.max_pool3d(volume, 2),
        F.adaptive_avg_pool3d(volume, 2),
    ],
    "unpooled": unpooled,
    "resizing": lambda image, last, line, volume: [
        F.interpolate(image, scale_factor=2),
        F.interpolate(image, scale_factor=[1.5, 0.5], mode="bilinear"),
        F.interpolate(image, [7, 9], mode="bilinear", align_corners=True),
        F.interpolate(image, [size(image, 3), 9], mode="bilinear", align_mode=1),
        F.interpolate(image, paddle.shape(image)[2:] * 2, mode="bicubic"),
        F.interpolate(last, [5, 6], data_format="NHWC"),
        F.interpolate(line, [7], mode="linear", data_format="NCW"),
        F.interpolate(volume, [3, 4, 5], mode="trilinear", data_format="NCDHW"),
    ],
    "sampling": lambda one, image: [
        F.grid_sample(one, F.affine_grid(fixed(1, 2, 3), [1, 4, 3, 5]), align_corners=False),
        F.pixel_shuffle(image, 2),
        F.pixel_unshuffle(one, 2),
        F.channel_shuffle(image, 2),
        F.unfold(image, [2, 3], 2, 1),
    ],
    "deformable": lambda one: [
        ops.deform_conv2d(one, fixed(1, 8, 7, 7), fixed(3, 4, 2, 2), mask=mask)
        for mask in (fixed(1, 4, 7, 7), None)
    ],
    "regions": lambda one, corners: [
        ops.roi_align(one, boxes_of(corners), count_of(corners), (2, 3), 0.5, 2),
        ops.roi_pool(one, boxes_of(corners), count_of(corners), 2),
    ],
    "anchors": lambda one: [
        *ops.prior_box(one[:, :, :2, :3], one, [2.0], [4.0], [2.0], flip=True),
        *ops.yolo_box(
            one.tile([1, 3, 1, 1]), ints(64, 48, dtype="int32")[None], [3, 4, 8, 6], 1, 0.3, 8
        ),
    ],
    "box_coder": lambda corners: ops.box_coder(
        boxes_of(corners), [0.1, 0.1, 0.2, 0.2], boxes_of(corners)[None] * 0.1, "decode_center_size"
    ),
    "nms": lambda corners: ops.nms(boxes_of(corners), 0.3),
    "matrix_nms": lambda corners: ops.matrix_nms(*scored_boxes(corners), 0.2, 0.1, 8, 10),
    "multiclass_nms": multiclass_nms,
    "proposals": proposals,
    "distributed_boxes": distributed_boxes,
    "attention": attention,
    "written_out": written_out,
    "branch": branch,
    "loop": loop,
    "classifier": Classifier,
    "norms": Norms,
    "recurrent": Recurrent,
    "encoder": Encoder,
}


def write_at_the_end(x):
    y = x + 1
    y[size(x, 0) * 0 - 1] = 7.0
    return y


class Cells(nn.Layer):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTMCell(6, 3), nn.GRUCell(6, 3)

    def forward(self, m):
        h, state = self.lstm(m)
        return self.lstm(m, state)[1], self.gru(m, h)[0]


# Other spellings and composites, which say nothing new of Paddle's exports.
ONLY_WRITTEN = {
    "spellings": lambda x, m, i: [
        x.softmax(-1),
        x.gather(1, i),
        x.index_select(1, ints(2, 0)),
        x.sum(1, True),
        x.repeat(1, 2, 1),
        x.ravel(),
        x.permute(2, 0, 1),
        paddle.transpose(x, dim0=0, dim1=2),
        paddle.swapaxes(x, 1, 2),
        paddle.swapaxes(x, axis0=0, axis1=1),
        paddle.matrix_transpose(x + 1),
        *x.split_with_sizes([1, 3], 1),
        paddle.true_divide(i, i + 1),
        m.mm(fixed(6, 2)),
        m.mv(m[0]),
    ],
    "views": lambda x: [
        x.view([-1, 6]),
        x.flatten().view_as(x),
        x.narrow(2, -3, 2),
        x.unflatten(1, [2, 2]),
        paddle.broadcast_to(x, [2, -1, 4, 6]),
        paddle.cast(x, "float64").contiguous().cpu(),
        paddle.positive(x),
    ],
    "more_creation": lambda x: [
        x.new_full([2], 3.0) + x.new_ones([2]) + x.new_zeros([size(x, 0), 2]),
        *(paddle.shape(y) for y in (x.new_empty([3]), paddle.empty([2]), paddle.empty_like(x))),
        paddle.rand([size(x, 0)]).floor(),
        paddle.standard_normal([3]).abs() < 9,
    ],
    "composites": lambda x, m: [
        paddle.outer(m[0], m[1]),
        (x.floor().log() / x.ceil()).nan_to_num(2.0, 3.0),
        F.cosine_similarity(x, m[:, None], 2),
        *F.rms_norm(x, [6], fixed(6)),
        F.group_norm(x, 2, fixed(4), fixed(4), data_format="NCL"),
    ],
    "more_layers": lambda x, image, volume: [
        F.dropout1d(x, training=False) + F.alpha_dropout(x, training=False),
        F.dropout3d(volume, training=False),
        F.adaptive_max_pool1d(x, 2),
        F.conv1d_transpose(x, fixed(4, 2, 3), fixed(2), 2),
        F.upsample(F.zeropad2d(image, [1, 0, 2, 1]), scale_factor=2),
        F.interpolate(image, scale_factor=0.7, mode="bilinear"),
        F.interpolate(image, [2, 3], mode="area"),
    ],
    "fused_attention": lambda one: [
        F.scaled_dot_product_attention(one, one[:, :, :4], one[:, :, 4:], is_causal=True),
        F.scaled_dot_product_attention(one, one, one, fixed(1, 8, 4, 4)),
    ],
    "more_subscripts": lambda x, i: [
        x[..., i[0, 0]],
        x[:, None, i[0, :2, :3], 1:],
        x[ints(1, 0), :, ints(5, 2)],
        x[1, ints(3, 0)],
        x[:, x[0] > 0],
        x[-1, ::2, -2],
    ],
    "edges": lambda x, i: [
        x.reshape(-1),
        paddle.arange(0, x.shape[0] / 2, dtype="int64"),
        paddle.linspace(0.5, 7.9, 4, "int64"),
        x * (x[:, :0] + x[:, :1]).shape[1],
        paddle.einsum("...ij,...kj->...ik", x, x),
        i.astype("uint8") * 100 + 1,
        x.repeat_interleave(ints(2), 1),
        F.batch_norm(
            x, fixed(4), fixed(4, low=1, high=2), data_format="NCL", use_global_stats=False
        ),
    ],
    "write_at_the_end": write_at_the_end,
    "cells": Cells,
}
WRITTEN = CASES | ONLY_WRITTEN


# Only Paddle can export these, by rewriting their source.
def growing_list(x):
    rows = []
    for k in range(x.shape[0]):
        row = x[k]
        if row.sum() > 0:
            row = row * 2
        rows.append(row)
    return paddle.stack(rows), paddle.concat(rows, 1), rows[0], rows[-1]


def write_in_a_loop(x):
    y = paddle.zeros_like(x)
    for k in range(x.shape[0]):
        y[k, 1:] = x[k, :3]
    return y


def static_graph_ops(x):
    rows = paddle.tensor.create_array("float32")
    first = paddle.zeros([1], "int64")
    paddle.tensor.array_write(x * 2, first, rows)
    total = paddle.assign(paddle.tensor.array_read(rows, first), paddle.zeros_like(x))
    assert size(x, 0) < 4
    # Paddle 3 drops the in-place op of paddle.increment from its export.
    increment = paddle.increment if paddle.__version__.startswith("2.") else paddle._C_ops.increment
    return total + 1, increment(x.sum([0, 1, 2], keepdim=True)[0, 0] + 1, 1.0)


class Stateful(nn.Layer):
    """Writes a buffer twice, stops gradients in two ways, and returns copies."""

    def __init__(self):
        super().__init__()
        self.w = self.create_parameter([6])
        self.register_buffer("recent", paddle.zeros([3]))

    def forward(self, x):
        old = self.recent * 1.0
        self.recent[:-1] = old[1:]
        self.recent[-1] = 5.0
        with paddle.no_grad():
            frozen = x * self.w
        y = (frozen + (x * self.w).detach()) * self.w
        return y, y.clone(), x.clone(), self.recent - old


REWRITTEN = {f.__name__: f for f in (growing_list, write_in_a_loop, static_graph_ops)}
EXPORTED = CASES | REWRITTEN | {"stateful": Stateful}
NOT_IN_PADDLE_2 = {"swiglu", "multiclass_nms"}


class _Wrapper(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, a, b=None, c=None, d=None):
        return self.function(*[x for x in (a, b, c, d) if x is not None])


def _input_names(name):
    case = (WRITTEN | EXPORTED)[name]
    parameters = inspect.signature(case.forward if inspect.isclass(case) else case).parameters
    return [key for key in parameters if key != "self"]


def model(name):
    """In eval mode, with the same weights on either framework."""
    case = (WRITTEN | EXPORTED)[name]
    layer = case() if inspect.isclass(case) else _Wrapper(case)
    for key, tensor in layer.state_dict().items():
        low = 0.5 if key.endswith("_variance") else -1
        tensor.set_value(values(tuple(tensor.shape), low=low, salt=key))
    layer.eval()
    return layer


def input_spec(name):
    described = [(key, *INPUTS[key][:2]) for key in _input_names(name)]
    return [
        InputSpec([None if isinstance(n, str) else n for n in shape], dtype, key)
        for key, shape, dtype in described
    ]


def inputs(name, sizes):
    found = {}
    for key in _input_names(name):
        shape, dtype, low, high = INPUTS[key]
        shape = [sizes.get(n, n) for n in shape]
        found[key] = values(tuple(shape), low=low, high=high, dtype=dtype, salt=key)
    return found


def flat(result):
    if isinstance(result, (list, tuple)):
        return [array for item in result for array in flat(item)]
    return [] if result is None else [result.numpy()]


def outputs(layer, name, sizes):
    return flat(layer(*map(paddle.to_tensor, inputs(name, sizes).values())))


def predict(predictor, name, sizes):
    for key, array in inputs(name, sizes).items():
        predictor.get_input_handle(key).copy_from_cpu(array)
    predictor.run()
    return [predictor.get_output_handle(key).copy_to_cpu() for key in predictor.get_output_names()]


def fine_tune(prefix):
    """The first gradients of the exported classifier, and its weights after three steps."""
    with paddle.utils.unique_name.guard():
        layer = paddle.jit.load(str(prefix))
    layer.train()
    optimizer = paddle.optimizer.Momentum(0.05, parameters=layer.parameters())
    image = paddle.to_tensor(inputs("classifier", SIZES[1])["image"])
    trained = [p for p in layer.parameters() if not p.stop_gradient]
    found = {}
    for _ in range(3):
        F.cross_entropy(layer(image), paddle.arange(3)).backward()
        found = {f"gradient of {p.name}": p.grad.numpy() for p in trained} | found
        optimizer.step()
        optimizer.clear_grad()
    return found | {p.name: p.numpy() for p in layer.state_dict().values()}
