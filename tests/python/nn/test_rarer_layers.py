"""Layers that pass their settings on, random layers, and functions that write or choose."""

import numpy as np
import pytest

import oarlock as P
from oarlock import nn
from oarlock.nn import functional as F


def sample(*shape, seed=0):
    return P.to_tensor(np.random.default_rng(seed).uniform(-1, 1, shape))


A, B, C = (sample(3, 4, seed=seed) for seed in range(3))
IMAGES, SIGNS, CLASSES = sample(2, 4, 5, 7), P.to_tensor([1, -1, -1]), P.to_tensor([0, 3, 1])
EACH = {"reduction": "none"}
TRIPLET = {"margin": 2.0, "swap": True, **EACH}
FRACTIONAL = {"output_size": 2, "kernel_size": 2, "random_u": 0.3}
LP = {"norm_type": 2, "kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}


@pytest.mark.parametrize(
    ("layer", "function", "inputs", "options"),
    [
        (nn.MarginRankingLoss, F.margin_ranking_loss, [A, B, C], {"margin": 0.5, **EACH}),
        (nn.HingeEmbeddingLoss, F.hinge_embedding_loss, [A, B.sign()], {"margin": 0.5, **EACH}),
        (nn.CosineEmbeddingLoss, F.cosine_embedding_loss, [A, B, SIGNS], {"margin": -0.9, **EACH}),
        (nn.SoftMarginLoss, F.soft_margin_loss, [A, B], EACH),
        (
            nn.TripletMarginLoss,
            F.triplet_margin_loss,
            [A, B, C],
            {"p": 1, "epsilon": 0.1, **TRIPLET},
        ),
        (nn.TripletMarginWithDistanceLoss, F.triplet_margin_loss, [A, B, C], TRIPLET),
        (
            nn.MultiMarginLoss,
            F.multi_margin_loss,
            [A, CLASSES],
            {"p": 2, "margin": 3, "weight": B[0]},
        ),
        (nn.MultiLabelMarginLoss, F.multi_label_margin_loss, [A, (B * 2).astype("int64")], EACH),
        (
            nn.MultiLabelSoftMarginLoss,
            F.multi_label_soft_margin_loss,
            [A, B],
            {"weight": C, **EACH},
        ),
        (nn.PoissonNLLLoss, F.poisson_nll_loss, [A + 1, B * 3], {"log_input": False, "full": True}),
        (nn.GaussianNLLLoss, F.gaussian_nll_loss, [A, B, C + 1], {"full": True, "epsilon": 0.9}),
        (nn.CosineSimilarity, F.cosine_similarity, [A, B], {"dim": 0, "eps": 1.0}),
        (nn.PairwiseDistance, F.pairwise_distance, [A, B], {"p": 1, "eps": 0.5, "keepdim": True}),
        (nn.ChannelShuffle, F.channel_shuffle, [IMAGES], {"groups": 2}),
        (nn.Maxout, F.maxout, [IMAGES], {"groups": 7, "axis": 3}),
        (nn.LocalResponseNorm, F.local_response_norm, [IMAGES], {"size": 2, "alpha": 3, "k": 2}),
        (nn.LPPool1D, F.lp_pool1d, [IMAGES[0]], LP),
        (nn.LPPool2D, F.lp_pool2d, [IMAGES], {**LP, "data_format": "NHWC"}),
        (nn.FractionalMaxPool2D, F.fractional_max_pool2d, [IMAGES], FRACTIONAL),
        (nn.FractionalMaxPool3D, F.fractional_max_pool3d, [IMAGES[None]], FRACTIONAL),
        (nn.Softmax2D, lambda x: F.softmax(x, 1), [IMAGES], {}),
        (nn.Unflatten, lambda x, **_: x.reshape([3, 2, 2]), [A], {"axis": 1, "shape": [2, -1]}),
    ],
)
def test_a_layer_passes_its_settings_on(layer, function, inputs, options):
    assert layer(**options)(*inputs).tolist() == function(*inputs, **options).tolist()


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_pads_by_name(axes):
    x = sample(1, 2, *[3] * axes)
    widths = [(0, 0)] * 2 + [(2, 2)] * axes
    for stem, mode in {"Reflection": "reflect", "Replication": "edge", "Circular": "wrap"}.items():
        padded = getattr(nn, f"{stem}Pad{axes}d")(2)(input=x)
        assert padded.tolist() == np.pad(x.numpy(), widths, mode).tolist()
    padded = getattr(nn, f"ConstantPad{axes}d")(2, 7.0)(x)
    assert padded.tolist() == np.pad(x.numpy(), widths, constant_values=7).tolist()


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_unpooling_puts_the_maxima_back(axes):
    x = sample(2, 3, *[5] * axes)
    pooled, mask = getattr(nn, f"MaxPool{axes}D")(2, return_mask=True)(x)
    unpool = getattr(nn, f"MaxUnPool{axes}D")(2)
    y = unpool(pooled, mask, x.shape)
    assert int((y != 0).sum()) == int((y == x).sum()) == pooled.size
    with pytest.raises(IndexError, match=r"max_unpool.*is outside"):
        unpool(pooled, mask + 5**axes)


def test_lp_pools_in_pytorchs_order_and_over_zeros():
    x = P.to_tensor([[[0.0, 0, 3, 4, 2]]], stop_gradient=False)
    assert nn.LPPool1D(2, 2, 2, True)(x).tolist() == [[[0, 5, 2]]]
    F.lp_pool1d(x, 2, 2, 2, True).sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), [[[0, 0, 0.6, 0.8, 1]]], rtol=1e-6)
    assert F.lp_pool1d(-x, float("inf"), 2).tolist() == [[[0, -3]]]


def test_fractional_windows_are_drawn_and_cover_the_input():
    P.seed(0)
    x = P.arange(11.0).reshape([1, 1, 1, 11])
    ends = {tuple(F.fractional_max_pool2d(x, [1, 4]).flatten().tolist()) for _ in range(30)}
    assert len(ends) > 1
    assert all(last[-1] == 10 and set(np.diff([-1, *last])) == {2, 3} for last in ends)


@pytest.mark.parametrize("layer", [nn.AlphaDropout, nn.FeatureAlphaDropout])
def test_alpha_dropout_keeps_the_moments(layer):
    P.seed(0)
    y = layer(0.3)(P.randn([200, 200, 2])).numpy()
    assert (y.mean(), y.std()) == pytest.approx((0, 1), abs=0.02)
    is_dropped = y == np.median(y[np.abs(y + 1.06) < 0.01])
    assert is_dropped.mean() == pytest.approx(0.3, abs=0.01)
    assert (is_dropped[..., 0] == is_dropped[..., 1]).all() == (layer is nn.FeatureAlphaDropout)
    assert layer(1.0)(A).tolist() == P.zeros_like(A).tolist()


@pytest.mark.parametrize("shape", [[40, 3], [8, 5, 3]])
def test_dropout1d_drops_whole_channels(shape):
    P.seed(0)
    x = P.ones(shape)
    assert F.dropout1d(x, inplace=True) is x
    assert {tuple(row) for row in x.reshape([-1, 3]).tolist()} == {(0, 0, 0), (2, 2, 2)}


def test_rrelu_draws_each_slope():
    P.seed(0)
    x = P.to_tensor([[-2.0] * 500, [2.0] * 500], stop_gradient=False)
    y = nn.RReLU(0.25, 0.5)(x)
    y.sum().backward()
    slopes = x.grad.numpy()
    assert (slopes[0].min(), slopes[0].max()) == pytest.approx((0.25, 0.5), abs=0.01)
    assert (slopes[1] == 1).all() and y.tolist() == (x * x.grad).tolist()


def test_gumbel_softmax_draws_classes_and_keeps_the_soft_gradient():
    x = P.to_tensor([[0.1], [0.3], [0.6]]).log().tile([1, 5000])
    x.stop_gradient = False
    gradients = []
    for hard in (False, True):
        P.seed(0)
        y = F.gumbel_softmax(x, 0.5, hard, axis=0)
        gradients.append(P.grad(y[0].sum(), x)[0].tolist())
    assert set(y.flatten().tolist()) == {0, 1} and gradients[0] == gradients[1]
    np.testing.assert_allclose(y.mean(1).numpy(), [0.1, 0.3, 0.6], atol=0.02)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("hardtanh", [-0.5, 0.25]),
        ("leaky_relu", [-0.5]),
        ("thresholded_relu", [0.1, 2]),
        ("softmax", [0]),
        ("tanh", []),
    ],
)
def test_activations_in_place(name, arguments):
    x = A.clone().requires_grad_()
    expected, written = getattr(F, name)(x, *arguments), x * 1
    assert getattr(F, name + "_")(written, *arguments) is written
    assert written.tolist() == expected.tolist()
    assert P.grad(written, x, B)[0].tolist() == P.grad(expected, x, B)[0].tolist()


def test_class_center_sample():
    labels = P.to_tensor([7, 3, 3, 9])
    positions, classes = F.class_center_sample(labels, 20, 6)
    assert positions.tolist() == [1, 0, 0, 2] and classes.tolist()[:3] == [3, 7, 9]
    assert len(set(classes.tolist()) & set(range(20))) == 6
    assert F.class_center_sample(labels, 20, 2)[1].tolist() == [3, 7, 9]
    with pytest.raises(ValueError, match="3 to 9 are not all among 9"):
        F.class_center_sample(labels, 9, 2)


def test_the_adaptive_softmax_is_a_distribution():
    layer = nn.AdaptiveLogSoftmaxWithLoss(16, 8, [2, 5], div_value=2.0, head_bias=True)
    x, labels = sample(8, 16).astype("float32"), P.arange(8).flip(0)
    logs = layer.log_prob(x).numpy()
    np.testing.assert_allclose(np.exp(logs).sum(1), 1, rtol=1e-5)
    output, loss = layer(x, labels)
    np.testing.assert_allclose(output.numpy(), logs[range(8), labels.numpy()], rtol=1e-5)
    assert float(loss) == pytest.approx(-float(output.mean()))
    assert layer.predict(x).tolist() == logs.argmax(1).tolist()
    loss.backward()
    assert all(weight.grad.abs().sum() > 0 for pair in layer.tail_weights for weight in pair)


def test_layers_with_weights_of_their_own():
    x = A.astype("float32")
    tree, form = nn.HSigmoidLoss(4, 5, is_sparse=True), nn.Bilinear(4, 2, 3, bias_attr=False)
    loss = tree(x, CLASSES)
    assert loss.tolist() == F.hsigmoid_loss(x, CLASSES, 5, tree.weight).tolist()
    loss.sum().backward()
    assert tree.weight.grad.is_selected_rows()
    assert form(x, x[:, :2]).tolist() == F.bilinear(x, x[:, :2], form.weight).tolist()


def test_embeddings_limit_norms_and_scale_gradients():
    table = nn.Parameter(P.to_tensor([[6.0, 8], [3, 4], [0.5, 0]]))
    layer = nn.Embedding(3, 2, max_norm=1.0, scale_grad_by_freq=True, _weight=table)
    rows = layer(P.to_tensor([[1, 2, 1]]))
    np.testing.assert_allclose(table.numpy(), [[6, 8], [0.6, 0.8], [0.5, 0]], rtol=1e-6)
    assert rows.tolist() == [table[[1, 2, 1]].tolist()]
    rows.sum().backward()
    assert table.grad.tolist() == [[0, 0], [1, 1], [1, 1]]


def test_a_dict_of_parameters():
    first, second = nn.Parameter(A), nn.Parameter(B)
    parameters = nn.ParameterDict({"a": first})
    parameters.update(nn.ParameterDict([("b", second)]))
    parameters["a"] = second
    assert list(parameters) == ["a", "b"] and len(parameters) == 2
    assert parameters["a"] is parameters.state_dict()["b"] is second
