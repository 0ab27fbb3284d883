"""A call of every layer class that computes, for checks that run over all of them."""

import numpy as np

IMAGE = (2, 4, 4, 6)
SEQUENCE = (2, 3, 4)
BY_AXES = {1: (2, 4, 6), 2: IMAGE, 3: (2, 4, 2, 4, 6)}
LAST = {1: "NLC", 2: "NHWC", 3: "NDHWC"}

WITHOUT_ARGUMENTS = """CELU ELU GELU GLU SELU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU
    LogSigmoid LogSoftmax Mish PReLU ReLU ReLU6 Sigmoid Silu Softmax Softplus Softshrink Softsign
    Swish Tanh Tanhshrink ThresholdedReLU Dropout Dropout2D Flatten Identity AlphaDropout
    FeatureAlphaDropout RReLU Softmax2D"""
LOSSES = """BCELoss BCEWithLogitsLoss KLDivLoss L1Loss MSELoss SmoothL1Loss HingeEmbeddingLoss
    PoissonNLLLoss SoftMarginLoss"""
LOSSES_OF_THREE = (
    "GaussianNLLLoss MarginRankingLoss TripletMarginLoss TripletMarginWithDistanceLoss"
)
# They only hold other layers, or need several ranks.
UNCALLED = {
    "Layer",
    "LayerDict",
    "LayerList",
    "ParameterDict",
    "ParameterList",
    "RNNCellBase",
    "SyncBatchNorm",
}


def made(name, *arguments, **options):
    return lambda nn: getattr(nn, name)(*arguments, **options)


def spatial_calls(axes, shape):
    last = (shape[0], *shape[2:], shape[1])
    for stem, arguments, has_format in (
        ("Conv{}D", (4, 3, 2), True),
        ("Conv{}DTranspose", (4, 3, 2), True),
        ("BatchNorm{}D", (4,), True),
        ("Pad{}D", (1,), True),
        ("ZeroPad{}D", (1,), True),
        ("ConstantPad{}D", (1, 2.0), False),
        ("CircularPad{}D", (1,), False),
        ("ReflectionPad{}D", (1,), False),
        ("ReplicationPad{}D", (1,), False),
        ("AvgPool{}D", (2,), axes > 1),
        ("MaxPool{}D", (2,), axes > 1),
        ("AdaptiveAvgPool{}D", (2,), axes > 1),
        ("AdaptiveMaxPool{}D", (2,), False),
        ("InstanceNorm{}D", (4,), False),
    ):
        name = stem.format(axes)
        yield name, made(name, *arguments), [shape]
        if has_format:
            yield f"{name}/last", made(name, *arguments, data_format=LAST[axes]), [last]
    positions = np.arange(np.prod(shape), dtype="int32").reshape(shape) % np.prod(shape[2:]).item()
    yield f"MaxUnPool{axes}D", made(f"MaxUnPool{axes}D", 2), [shape, positions]
    if axes < 3:
        yield f"LPPool{axes}D", made(f"LPPool{axes}D", 2, 2), [shape]
    if axes > 1:
        name = f"FractionalMaxPool{axes}D"
        yield name, made(name, 2, random_u=0.3), [shape]
    yield f"Pad{axes}D/reflect", made(f"Pad{axes}D", 1, "reflect"), [shape]
    yield f"Pad{axes}D/none", made(f"Pad{axes}D", 0), [shape]
    yield f"MaxPool{axes}D/one", made(f"MaxPool{axes}D", 1), [shape]
    yield f"AdaptiveAvgPool{axes}D/same", made(f"AdaptiveAvgPool{axes}D", shape[2:]), [shape]


def image_calls():
    for name, arguments, options in (
        ("ChannelShuffle", (2,), {}),
        ("GroupNorm", (2, 4), {}),
        ("LocalResponseNorm", (3,), {}),
        ("PixelShuffle", (2,), {}),
        ("PixelShuffle/one", (1,), {}),
        ("PixelUnshuffle", (2,), {}),
        ("PixelUnshuffle/one", (1,), {}),
        ("Upsample", (), {"scale_factor": 2, "mode": "bicubic"}),
        ("Upsample/same", (), {"scale_factor": 1}),
        ("UpsamplingBilinear2D", (), {"scale_factor": 2}),
        ("UpsamplingNearest2D", (), {"scale_factor": 2}),
    ):
        kind = name.partition("/")[0]
        yield name, made(kind, *arguments, **options), [IMAGE]
        yield f"{name}/last", made(kind, *arguments, **options, data_format="NHWC"), [(2, 4, 6, 4)]
    yield "BatchNorm", made("BatchNorm", 4), [IMAGE]
    yield "BatchNorm1D/one", made("BatchNorm1D", 4), [(1, 4)]
    yield "Dropout3D", made("Dropout3D"), [BY_AXES[3]]
    yield "Dropout/zero", made("Dropout", 0.0), [IMAGE]
    yield "Maxout", made("Maxout", 2), [IMAGE]
    yield "SpectralNorm", made("SpectralNorm", IMAGE), [IMAGE]
    yield "Unflatten", made("Unflatten", 3, [2, 3]), [IMAGE]
    yield "Unfold", made("Unfold", 2), [IMAGE]
    yield "Fold", made("Fold", [3, 3], 2), [(2, 8, 4)]
    yield "LayerNorm", made("LayerNorm", 6), [IMAGE]
    yield "Linear", made("Linear", 6, 3), [IMAGE]
    yield "Sequential", lambda nn: nn.Sequential(nn.Conv2D(4, 3, 2), nn.Flatten()), [IMAGE]


def sequence_calls():
    for name in ("SimpleRNN", "GRU", "LSTM"):
        yield name, made(name, 4, 5), [SEQUENCE]
        yield f"{name}/deep", made(name, 4, 5, 2, "bidirect"), [SEQUENCE]
        yield f"{name}/time", made(name, 4, 5, time_major=True), [SEQUENCE]
        yield f"{name}Cell", made(f"{name}Cell", 4, 5), [(2, 4)]
    yield "RNN", lambda nn: nn.RNN(nn.GRUCell(4, 5)), [SEQUENCE]
    yield "BiRNN", lambda nn: nn.BiRNN(nn.GRUCell(4, 5), nn.GRUCell(4, 5)), [SEQUENCE]
    yield "MultiHeadAttention", made("MultiHeadAttention", 4, 2, need_weights=True), [SEQUENCE]
    yield "Transformer", made("Transformer", 4, 2, 1, 1, 8), [SEQUENCE] * 2
    for name, count in (("TransformerEncoder", 1), ("TransformerDecoder", 2)):
        part = made(f"{name}Layer", 4, 2, 8)
        yield f"{name}Layer", part, [SEQUENCE] * count
        yield name, lambda nn, n=name, part=part: getattr(nn, n)(part(nn), 1), [SEQUENCE] * count


def row_calls():
    """Layers that take a row for each sample."""
    rows, classes, each = (2, 4), np.array([1, 3]), {"reduction": "none"}
    yield "Bilinear", made("Bilinear", 4, 4, 3), [rows] * 2
    yield "CosineSimilarity", made("CosineSimilarity"), [rows] * 2
    yield "PairwiseDistance", made("PairwiseDistance"), [rows] * 2
    yield "HSigmoidLoss", made("HSigmoidLoss", 4, 5), [rows, classes]
    yield (
        "AdaptiveLogSoftmaxWithLoss",
        made("AdaptiveLogSoftmaxWithLoss", 4, 5, [2]),
        [rows, classes],
    )
    targets = [np.ones([2, 1], "int32"), np.array([2, 3]), np.array([1, 1])]
    for name, inputs in (
        *((name, [rows] * 3) for name in LOSSES_OF_THREE.split()),
        ("CosineEmbeddingLoss", [rows, rows, np.array([1, -1])]),
        ("MultiLabelMarginLoss", [rows, np.array([[1, 2, -1, -1]] * 2)]),
        ("MultiLabelSoftMarginLoss", [rows] * 2),
        ("MultiMarginLoss", [rows, classes]),
        ("CTCLoss", [(3, 2, 4), *targets]),
        ("RNNTLoss", [(2, 3, 2, 4), *(x.astype("int32") for x in targets)]),
    ):
        yield name, made(name, **each), inputs


def all_calls():
    """A label, a function from `nn` to the layer, and an array for each input."""
    labels = np.zeros([2, 4], "int64")
    calls = [
        *((name, made(name), [IMAGE]) for name in WITHOUT_ARGUMENTS.split()),
        *((name, made(name, reduction="none"), [IMAGE] * 2) for name in LOSSES.split()),
        *(call for axes, shape in BY_AXES.items() for call in spatial_calls(axes, shape)),
        *image_calls(),
        *sequence_calls(),
        *row_calls(),
        ("Embedding", made("Embedding", 3, 5), [labels]),
        ("CrossEntropyLoss", made("CrossEntropyLoss", reduction="none"), [(2, 4, 3), labels]),
        ("NLLLoss", made("NLLLoss", reduction="none"), [(2, 3, 4), labels]),
    ]
    rng = np.random.default_rng(0)

    def array_for(item):
        return rng.uniform(0.1, 0.9, item).astype("float32") if isinstance(item, tuple) else item

    return [(label, make, [array_for(item) for item in inputs]) for label, make, inputs in calls]
