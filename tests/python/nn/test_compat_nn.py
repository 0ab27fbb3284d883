"""compat.nn: PyTorch's parameters and layouts."""

import numpy as np
import pytest

import oarlock as P
from oarlock.compat import nn
from oarlock.compat.nn import functional as F


def sample(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("float32")


def attend(q, k, v, mask=0):
    weights = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]) + mask)
    weights /= weights.sum(-1, keepdims=True)
    return weights @ v, weights


def assert_close(tensor, array):
    np.testing.assert_allclose(tensor.numpy(), array, atol=1e-5)


def test_linear_has_its_weight_transposed():
    layer, x = nn.Linear(16, 3), sample(2, 16)
    weight = layer.weight.numpy()
    assert 0.1 < np.abs(weight).max() <= 0.25
    assert_close(layer(P.to_tensor(x)), x @ weight.T + layer.bias.numpy())


def test_pad_counts_from_the_last_axis():
    x = P.to_tensor([[1.0, 2, 3]])
    assert F.pad(x, [1, 0, 0, 1], value=9).tolist() == [[9, 1, 2, 3], [9] * 4]
    assert F.pad(x, [0, -1]).tolist() == [[1, 2]]
    assert F.pad(x, [2, 0], "reflect").tolist() == [[3, 2, 1, 2, 3]]


def test_unfold_softmax_and_pools():
    x = P.to_tensor(sample(1, 2, 5, 5))
    expected = P.nn.functional.unfold(x, 2, strides=3, paddings=1, dilations=2).tolist()
    assert nn.Unfold(2, 2, 1, 3)(x).tolist() == F.unfold(x, 2, 2, 1, 3).tolist() == expected
    assert_close(nn.Softmax()(x).sum(1), np.ones([1, 5, 5]))
    for axes in (1, 2, 3):
        pool, ones = getattr(nn, f"AvgPool{axes}d"), P.ones([1, 1] + [2] * axes)
        assert float(pool(2, padding=1)(ones).max()) == 0.5**axes
        assert float(pool(2, padding=1, count_include_pad=False)(ones).min()) == 1


def test_attention_has_its_heads_first():
    arrays = sample(2, 3, 4, 5), sample(2, 3, 6, 5), sample(2, 3, 6, 2)
    assert_close(F.scaled_dot_product_attention(*map(P.to_tensor, arrays)), attend(*arrays)[0])


@pytest.mark.parametrize("width", [4, 3])
def test_multihead_attention(width):
    layer = nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True, kdim=width)
    for parameter in layer.parameters():
        parameter.set_value(sample(*parameter.shape) / 2)
    state = {name: value.numpy() for name, value in layer.state_dict().items()}
    if width == 4:
        weights, biases = (np.split(state[f"in_proj_{kind}"], 3) for kind in ("weight", "bias"))
    else:
        weights, biases = (
            [state[f"{x}_proj_{kind}"] for x in "qkv"] for kind in ("weight", "bias")
        )
    inputs = sample(3, 2, 4), sample(5, 2, width), sample(5, 2, 4)
    q, k, v = (x @ w.T + b for x, w, b in zip(inputs, weights, biases, strict=True))
    k, v = (
        np.concatenate([x, state[name].repeat(2, 1), np.zeros([1, 2, 4])])
        for x, name in ((k, "bias_k"), (v, "bias_v"))
    )
    padding, added = np.arange(5) >= [[5], [2]], sample(4, 3, 5)
    mask = np.where(padding[:, None, None], -np.inf, added.reshape(2, 2, 3, 5))
    heads = (x.reshape(-1, 2, 2, 2).transpose(1, 2, 0, 3) for x in (q, k, v))
    mixed, shares = attend(*heads, np.pad(mask, [(0, 0)] * 3 + [(0, 2)]))
    expected = mixed.transpose(2, 0, 1, 3).reshape(3, 2, 4) @ state["out_proj.weight"].T

    tensors = [P.to_tensor(x) for x in (*inputs, padding)]
    for need_weights in (False, True):
        result, given = layer(*tensors, need_weights, P.to_tensor(added))
        assert_close(result, expected + state["out_proj.bias"])
    assert_close(given, shares.mean(1))


def test_causal_attention_without_a_batch():
    x = P.ones([3, 4])
    _, weights = nn.MultiheadAttention(4, 2)(x, x, x, is_causal=True, average_attn_weights=False)
    assert_close(weights, [np.tri(3) / [[1], [2], [3]]] * 2)
