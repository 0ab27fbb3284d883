"""Cases of the sweep for the relatives of relu, point-wise losses and norms within a sample."""

from collections.abc import Iterator

from op_cases import MATRICES, Array, Case, calls, case, index

ACTIVATIONS = [
    *calls("elu selu softplus log_sigmoid:logsigmoid mish swish:silu softsign", "x", "F"),
    *calls("relu6 hardtanh hardsigmoid hardswish hardshrink softshrink tanhshrink", "x", "F"),
    *calls("elu_ relu_", "x.clone()", "F"),
    *("F.celu(x, 0.5)", "F.glu(x[:, 1:])", "F.prelu(x, x[0])", "F.normalize(x)"),
    "F.thresholded_relu(x) | F.threshold(x, 1.0, 0.0)",
]
LOSSES = [
    *calls("l1_loss smooth_l1_loss binary_cross_entropy", "x, y", "F"),
    "F.binary_cross_entropy_with_logits(x, y)",
    "F.kl_div(x, y, 'batchmean') | F.kl_div(x, y, reduction='batchmean')",
    "F.square_error_cost(x, y) | F.mse_loss(x, y, reduction='none')",
    "F.log_loss(x, y) | (y - 1) * P.log(1.0001 - x) - y * P.log(x + 0.0001)",
    "F.sigmoid_focal_loss(x, y) | (F.binary_cross_entropy_with_logits(x, y, reduction='none')"
    " * (0.75 - 0.5 * y) * (y + (1 - 2 * y) * P.sigmoid(x)) ** 2).sum()",
]
OF_CLASSES = [
    "F.nll_loss(x, i)",
    "F.softmax_with_cross_entropy(x, i[:, None])"
    " | F.cross_entropy(x, i, reduction='none')[:, None]",
]


def activations_and_losses() -> Iterator[Case]:
    for shape in MATRICES:
        x, y = Array(shape, low=-4, high=4), Array(shape, grad=False)
        yield from (case(code, x=x) for code in ACTIVATIONS)
        yield from (case(code, x=Array(shape), y=y) for code in LOSSES)
        yield from (case(code, x=x, i=index(shape[0], high=shape[1])) for code in OF_CLASSES)
    for shape in [(2, 4, 9, 7), (16, 64, 29, 31)]:
        x, w = Array(shape), Array(shape[1:2])
        yield case("F.group_norm(x, 2, weight=w, bias=b)", x=x, w=w, b=w)
        yield case("F.instance_norm(x, weight=w, bias=b)", x=x, w=w, b=w)
        yield case("F.dropout2d(x)", repeatable=False, x=x)
        yield case("F.dropout3d(x[..., None])", repeatable=False, x=x)
