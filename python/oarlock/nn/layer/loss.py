"""Loss functions as layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from oarlock._arguments import keyword_alias, quote, to_integer
from oarlock._C import Tensor, concat, get_default_dtype
from oarlock.base.param_attr import ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn.layer.layers import Layer


def _checked_reduction(layer: Layer, reduction: str, *others: str) -> str:
    known = ("mean", "sum", "none", *others)
    if reduction not in known:
        raise ValueError(
            f"{type(layer).__name__}: reduction must be in {known}, got {quote(reduction)}"
        )
    return reduction


class CrossEntropyLoss(Layer):
    """The cross-entropy of logits, classes along ``axis``. See ``functional.cross_entropy``."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = weight
        self.ignore_index = ignore_index
        self.reduction = reduction
        self.soft_label = soft_label
        self.axis = axis
        self.use_softmax = use_softmax
        self.label_smoothing = label_smoothing

    @keyword_alias("target", "label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            label,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.soft_label,
            self.axis,
            self.use_softmax,
            self.label_smoothing,
        )


class MSELoss(Layer):
    """Squared differences: their "mean", their "sum", or with "none" each of them."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.mse_loss(input, label, self.reduction)


class L1Loss(Layer):
    """Absolute differences: their "mean", their "sum", or with "none" each of them."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.l1_loss(input, label, self.reduction)


class SmoothL1Loss(Layer):
    """Quadratic in distances up to ``delta``, then linear. See ``functional.smooth_l1_loss``."""

    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.reduction = reduction
        self.delta = delta
        self.is_huber = is_huber

    @keyword_alias("target", "label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, label, self.reduction, self.delta, self.is_huber)


class BCELoss(Layer):
    """The binary cross-entropy of probabilities. See ``functional.binary_cross_entropy``."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.weight = weight
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, label, self.weight, self.reduction)


class BCEWithLogitsLoss(Layer):
    """``BCELoss`` of ``sigmoid(logit)``. See ``functional.binary_cross_entropy_with_logits``."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = weight
        self.reduction = _checked_reduction(self, reduction)
        self.pos_weight = pos_weight

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            logit, label, self.weight, self.reduction, self.pos_weight
        )


class KLDivLoss(Layer):
    """The divergence of log-probabilities from the label. See ``functional.kl_div``."""

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__()
        self.reduction = _checked_reduction(self, reduction, "batchmean")
        self.log_target = log_target

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.kl_div(input, label, self.reduction, self.log_target)


class NLLLoss(Layer):
    """Minus the log-probability of each sample's class. See ``functional.nll_loss``."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._weight = weight
        self._ignore_index = ignore_index
        self._reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.nll_loss(input, label, self._weight, self._ignore_index, self._reduction)


class MarginRankingLoss(Layer):
    """``functional.margin_ranking_loss`` with fixed settings."""

    def __init__(
        self, margin: float = 0.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.margin = margin
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return F.margin_ranking_loss(input, other, label, self.margin, self.reduction)


class HingeEmbeddingLoss(Layer):
    """``functional.hinge_embedding_loss`` with fixed settings."""

    def __init__(
        self, margin: float = 1.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.margin = margin
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, label, self.margin, self.reduction)


class CosineEmbeddingLoss(Layer):
    """``functional.cosine_embedding_loss`` with fixed settings."""

    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        if not -1 <= margin <= 1:
            raise ValueError(f"CosineEmbeddingLoss: margin must lie in [-1, 1], got {margin}")
        self.margin = margin
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return F.cosine_embedding_loss(input1, input2, label, self.margin, self.reduction)


class SoftMarginLoss(Layer):
    """``functional.soft_margin_loss`` with fixed settings."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.soft_margin_loss(input, label, self.reduction)


class TripletMarginLoss(Layer):
    """``functional.triplet_margin_loss`` with fixed settings."""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        epsilon: float = 1e-06,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.margin = margin
        self.p = p
        self.epsilon = epsilon
        self.swap = swap
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_loss(
            input, positive, negative, self.margin, self.p, self.epsilon, self.swap, self.reduction
        )


class TripletMarginWithDistanceLoss(Layer):
    """``functional.triplet_margin_with_distance_loss`` with fixed settings."""

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.distance_function = distance_function
        self.margin = margin
        self.swap = swap
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(
            input,
            positive,
            negative,
            self.distance_function,
            self.margin,
            self.swap,
            self.reduction,
        )


class MultiMarginLoss(Layer):
    """``functional.multi_margin_loss`` with fixed settings."""

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p = p
        self.margin = margin
        self.weight = weight
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_margin_loss(input, label, self.p, self.margin, self.weight, self.reduction)


class MultiLabelMarginLoss(Layer):
    """``functional.multi_label_margin_loss`` with fixed settings."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_margin_loss(input, label, self.reduction)


class MultiLabelSoftMarginLoss(Layer):
    """``functional.multi_label_soft_margin_loss`` with fixed settings."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.weight = weight
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_soft_margin_loss(input, label, self.weight, self.reduction)


class PoissonNLLLoss(Layer):
    """``functional.poisson_nll_loss`` with fixed settings."""

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-08,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._log_input = log_input
        self._full = full
        self._epsilon = epsilon
        self._reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.poisson_nll_loss(
            input, label, self._log_input, self._full, self._epsilon, self._reduction
        )


class GaussianNLLLoss(Layer):
    """``functional.gaussian_nll_loss`` with fixed settings."""

    full: Any  # Hides the method of Layer, as in Paddle.

    def __init__(
        self,
        full: bool = False,
        epsilon: float = 1e-06,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.full = full
        self.epsilon = epsilon
        self.reduction = _checked_reduction(self, reduction)

    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return F.gaussian_nll_loss(input, label, variance, self.full, self.epsilon, self.reduction)


class RNNTLoss(Layer):
    """``functional.rnnt_loss`` with fixed settings."""

    def __init__(
        self,
        blank: int = 0,
        fastemit_lambda: float = 0.001,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.blank = blank
        self.fastemit_lambda = fastemit_lambda
        self.reduction = _checked_reduction(self, reduction)

    def forward(
        self, input: Tensor, label: Tensor, input_lengths: Tensor, label_lengths: Tensor
    ) -> Tensor:
        return F.rnnt_loss(
            input,
            label,
            input_lengths,
            label_lengths,
            self.blank,
            self.fastemit_lambda,
            self.reduction,
        )


class CTCLoss(Layer):
    """``functional.ctc_loss`` with fixed settings."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__()
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity

    def forward(
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:
        options = self.blank, self.reduction, norm_by_times, self.zero_infinity
        return F.ctc_loss(log_probs, labels, input_lengths, label_lengths, *options)


class HSigmoidLoss(Layer):
    """``functional.hsigmoid_loss`` with a weight and a bias of its own.

    With ``is_custom``, each call gives the paths, and ``num_classes`` counts the tree's nodes.
    """

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        if num_classes < 2 and not is_custom:
            raise ValueError(f"HSigmoidLoss: a tree needs at least 2 classes, got {num_classes}")
        self._feature_size = feature_size
        self._num_classes = num_classes
        self._is_custom = is_custom
        self._is_sparse = is_sparse
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        nodes = num_classes if is_custom else num_classes - 1
        self.weight = self.create_parameter(shape=[nodes, feature_size], attr=weight_attr)
        self.bias = self.create_parameter(shape=[nodes, 1], attr=bias_attr, is_bias=True)

    def forward(
        self,
        input: Tensor,
        label: Tensor,
        path_table: Tensor | None = None,
        path_code: Tensor | None = None,
    ) -> Tensor:
        tree = self._num_classes, self.weight, self.bias, path_table, path_code
        return F.hsigmoid_loss(input, label, *tree, self._is_sparse)


class AdaptiveLogSoftmaxWithLoss(Layer):
    """``functional.adaptive_log_softmax_with_loss`` with weights of its own.

    ``cutoffs`` split the classes, commonest first. Each cluster has ``div_value`` times fewer
    features than the last. As in Paddle, ``tail_weights`` is a plain list, which is neither in
    ``parameters()`` nor in the state dict.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        bounds = [*map(to_integer, cutoffs), n_classes]
        if len(bounds) < 2 or any(low >= high for low, high in pairwise([0, *bounds])):
            raise ValueError(
                f"AdaptiveLogSoftmaxWithLoss: cutoffs must rise from 1 to {n_classes - 1}, "
                f"got {quote(cutoffs)}"
            )
        self.in_features = in_features
        self.n_classes = n_classes
        self.cutoffs = bounds
        self.div_value = div_value
        self.is_head_bias = head_bias
        self.shortlist_size = bounds[0]
        self.n_clusters = len(bounds) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        self.head_bias = self.create_parameter(
            [self.head_size], bias_attr if head_bias else False, is_bias=True
        )
        self.tail_weights = []
        for cluster, (low, high) in enumerate(pairwise(bounds), 1):
            width = int(in_features // div_value**cluster)
            shapes = [in_features, width], [width, high - low]
            self.tail_weights.append(
                [self.create_parameter(shape, weight_attr) for shape in shapes]
            )

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        weights = self.head_weight, self.tail_weights
        return F.adaptive_log_softmax_with_loss(
            input, label, *weights, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes, for each row of ``input``."""
        head = F.log_softmax(F.linear(input, self.head_weight, self.head_bias))
        parts = [head[:, : self.shortlist_size]]
        for column, (projection, weight) in enumerate(self.tail_weights, self.shortlist_size):
            parts.append(F.log_softmax(input @ projection @ weight) + head[:, column, None])
        return concat(parts, 1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class of each row."""
        return self.log_prob(input).argmax(1)
