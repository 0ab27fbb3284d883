"""MultiHeadAttention and the Transformer."""

import copy
import pickle

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.static import InputSpec


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.numpy(), np.asarray(expected), atol=1e-5)


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("dtype", ["bool", "int32", "float64"])
def test_attention_against_numpy(need_weights, dtype):
    layer = nn.MultiHeadAttention(6, 2, 0.5, 3, 4, need_weights, bias_attr=False).eval()
    inputs = paddle.randn([2, 5, 6]), paddle.randn([2, 7, 3]), paddle.randn([2, 7, 4])
    q, k, v = (
        (x.numpy() @ projection.weight.numpy()).reshape(2, -1, 2, 3)
        for x, projection in zip(inputs, layer.children(), strict=False)
    )
    allowed = np.tri(5, 7, 1)
    weights = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / 3**0.5) * allowed
    weights /= weights.sum(-1, keepdims=True)
    heads = np.einsum("bhqk,bkhd->bqhd", weights, v).reshape(2, 5, 6)
    mask = np.where(allowed, 0, -np.inf) if dtype == "float64" else allowed.astype(dtype)
    result = layer(*inputs, paddle.to_tensor(mask))
    if need_weights:
        assert_close(result[1], weights)
    assert_close(result[0] if need_weights else result, heads @ layer.out_proj.weight.numpy())


@pytest.mark.parametrize("need_weights", [False, True])
def test_dropout_acts_on_the_weights_in_training(need_weights):
    layer = nn.MultiHeadAttention(4, 2, 1.0, need_weights=need_weights)
    result = layer(paddle.randn([1, 5, 4]))
    assert_close(result[0] if need_weights else result, np.zeros([1, 5, 4]))


@pytest.mark.parametrize("normalize_before", [False, True])
def test_encoder_layer_order(normalize_before):
    layer = nn.TransformerEncoderLayer(4, 2, 3, 0.0, "tanh", normalize_before=normalize_before)
    expected = x = paddle.randn([2, 5, 4])
    for part, norm in (
        (layer.self_attn, layer.norm1),
        (nn.Sequential(layer.linear1, nn.Tanh(), layer.linear2), layer.norm2),
    ):
        y = expected
        expected = y + part(norm(y)) if normalize_before else norm(y + part(y))
    assert_close(layer(x), expected.numpy())


def test_decoding_with_a_cache_equals_a_causal_mask():
    model = nn.Transformer(8, 2, 1, 2, 6).eval()
    source, target = paddle.randn([2, 3, 8]), paddle.randn([2, 5, 8])
    whole = model(source, target, tgt_mask=model.generate_square_subsequent_mask(5)).numpy()
    memory = model.encoder(source)
    cache = model.decoder.gen_cache(memory)
    for t in range(5):
        step, cache = model.decoder(target[:, t : t + 1], memory, cache=cache)
        assert_close(step, whole[:, t : t + 1])


def test_an_encoder_is_copied_compiled_and_saved(tmp_path):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 3, bias_attr=False), 2).eval()
    first, second = model.layers
    assert second.linear1.bias is None
    assert (first.linear1.weight != second.linear1.weight).any()
    paddle.jit.save(model, tmp_path / "model", [InputSpec([None, None, 4])])
    x = paddle.randn([3, 6, 4])
    for twin in (
        pickle.loads(pickle.dumps(model)),
        paddle.jit.to_static(copy.deepcopy(model), full_graph=True),
        paddle.jit.load(tmp_path / "model"),
    ):
        for _ in range(3):
            assert_close(twin(x), model(x).numpy())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.MultiHeadAttention(2, 2)(paddle.ones([2, 2])), "2 axes"),
        (lambda: nn.TransformerEncoderLayer(2, 1, 2, activation="none"), "activation"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_what_paddle_asserts_is_an_assertion_error():
    with pytest.raises(AssertionError, match="into 2 heads"):
        nn.MultiHeadAttention(3, 2)
    with pytest.raises(AssertionError, match="expected 3"):
        nn.TransformerDecoderLayer(2, 1, 2, bias_attr=[None, False])
