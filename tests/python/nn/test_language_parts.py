"""What the op table cannot say about the parts of language models."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.incubate.nn.functional as fused
import oarlock.nn.functional as F
from op_table.rows.nn.attention import attention

RNG = np.random.default_rng(0)


def leaf(*shape):
    return paddle.to_tensor(RNG.uniform(-1, 1, shape), stop_gradient=False)


def ints(values):
    return paddle.to_tensor(values, "int32")


def close(actual, expected, tolerance=1e-10):
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), tolerance, tolerance)


def test_rms_norm_gives_its_factors_without_a_gradient():
    x = leaf(2, 3, 4)
    _, factors = F.rms_norm(x, [4], eps=0.5)
    close(factors, ((x.numpy() ** 2).mean(-1) + 0.5).ravel() ** -0.5)
    assert factors.stop_gradient


def test_rotary_scores_depend_only_on_the_distance():
    q, k = leaf(1, 1, 1, 8), leaf(1, 1, 1, 8)

    def score(first, second):
        turn = fused.fused_rotary_position_embedding
        pair = [turn(x, position_ids=ints([[at]]))[0] for x, at in [(q, first), (k, second)]]
        return float((pair[0] * pair[1]).sum())

    assert score(2, 7) == pytest.approx(score(100, 105))
    assert score(2, 7) != pytest.approx(score(2, 8))


@pytest.mark.parametrize("position", [-1, 3])
def test_rotary_positions_stay_in_the_table(position):
    table = leaf(3, 2)
    with pytest.raises(IndexError, match=f"index {position}"):
        fused.fused_rotary_position_embedding(
            leaf(1, 1, 1, 2), sin=table, cos=table, position_ids=ints([[position]])
        )


def test_sequence_mask_is_as_long_as_the_longest():
    assert F.sequence_mask(ints([2, 0, 3]), dtype="bool").tolist() == [
        [True, True, False],
        [False] * 3,
        [True] * 3,
    ]


@pytest.mark.parametrize(("round_type", "ties"), [(0, [0, 2, 2]), (1, [1, 2, 3])])
def test_quantized_results(round_type, ties):
    x = paddle.to_tensor([[1.0, 3.0, 5.0, 3.2, 900.0]])
    bounds = {"quant_max_bound": 64, "quant_min_bound": -64, "quant_round_type": round_type}
    out = fused.fused_bias_act(x, act_method="relu", quant_scale=1 / 128, **bounds)
    assert (out.dtype, out.tolist()) == (paddle.int8, [[*ties, 2, 64]])


def test_bias_act_dequantizes_shifts_and_smooths():
    bias, scales, shift, smooth = (paddle.full([2], value) for value in (1.0, 0.5, 2.0, 3.0))
    out = fused.fused_bias_act(ints([[4, -8]]), bias, scales, shift, smooth, "relu", "fp32")
    assert out.tolist() == [[15, 6]]


def test_fused_layers():
    layer, x = paddle.incubate.nn.FusedLinear(3, 2, transpose_weight=True), paddle.rand([4, 3])
    close(layer(x).detach(), x.numpy() @ layer.weight.numpy().T, 1e-6)
    drop, ones = paddle.incubate.nn.FusedDropoutAdd(0.5), paddle.ones([200])
    assert set(drop(ones, ones).tolist()) == {1, 3}
    drop.eval()
    assert set(drop(ones, ones).tolist()) == {2}


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({}, [0, 0.5 / 0.6, 0, 0.1 / 0.6]),
        ({"mode": "non-truncated"}, [0, 0.5 / 0.8, 0, 0.3 / 0.8]),
        ({"threshold": paddle.full([4000], 0.4)}, [0, 1, 0, 0]),
        ({"threshold": paddle.full([4000], 0.9)}, [0, 1, 0, 0]),
    ],
)
def test_top_p_draws_from_the_nucleus(options, shares):
    paddle.seed(1)
    row = paddle.to_tensor([0.15, 0.5, 0.05, 0.3])
    scores, ids = row.tile([4000, 1]).top_p_sampling(paddle.full([4000], 0.6), **options)
    counts = np.bincount(ids.numpy()[:, 0], minlength=4)
    close(counts / 4000, shares, 0.02)
    assert list(counts == 0) == [share == 0 for share in shares]
    close(scores, row[ids])


def test_top_p_seeds_replace_the_generator():
    x, ps = paddle.full([3, 500], 0.002), paddle.ones([3])
    before = paddle.get_rng_state()
    first, again, other = (x.top_p_sampling(ps, seed=seed)[1].tolist() for seed in (4, 4, 5))
    assert first == again != other
    rows = x.top_p_sampling(ps, topp_seed=paddle.to_tensor([7, 8, 7]))[1].tolist()
    assert rows[0] == rows[2] != rows[1]
    assert paddle.get_rng_state() == before
    top = paddle.to_tensor([[0.1, 0.6, 0.3]]).top_p_sampling(ps[:1], k=2, return_top=True)
    assert top[3].tolist() == [[1, 2]]


@pytest.mark.parametrize("causal", [False, True])
def test_ragged_attention_is_that_of_each_sequence(causal):
    operands = [leaf(7, 4, 3), leaf(9, 2, 3), leaf(9, 2, 3)]

    def attend(q, k, v):
        bounds = ints([0, 2, 2, 7]), ints([0, 4, 4, 9])
        return F.flash_attention.flash_attn_unpadded(q, k, v, *bounds, 5, 5, 0.7, causal=causal)[0]

    q, k, v = (x.numpy() for x in operands)
    first = attention(q[:2], k[:4], v[:4], np.tri(2, 4, 2, bool) if causal else None, scale=0.7)
    last = attention(q[2:], k[4:], v[4:], is_causal=causal, scale=0.7)
    close(attend(*operands).detach(), np.concatenate([first, last]))
    assert paddle.autograd.gradcheck(attend, operands)


def test_padded_sequences_give_zeros_in_the_padding():
    qkv, bounds = leaf(6, 3, 2, 4), ints([0, 2, 5])
    out = F.flash_attn_varlen_qkvpacked(qkv, bounds, bounds, 3, 3, 0.5)[0].numpy()
    for rows in (slice(0, 2), slice(3, 6)):
        close(out[rows], attention(*qkv.numpy()[rows].swapaxes(0, 1)))
    assert not out[2].any()


def test_windows_caps_and_normalizers():
    q, k, v = (leaf(5, 1, 2) for _ in range(3))
    bounds, used = ints([0, 5]), ints([4])
    out, logs = F.flash_attention_v3_varlen(
        q, k, v, bounds, bounds, 5, 5, used, used, 3.0, window_size=(1, 0), softcap=0.5
    )
    q, k, v = (x.numpy()[:4, 0] for x in (q, k, v))
    powers = np.exp(np.tanh(q @ k.T * 6) / 2) * (np.eye(4) + np.eye(4, k=-1))
    close(out.numpy()[:4, 0], powers / powers.sum(1, keepdims=True) @ v)
    close(logs, [[*np.log(powers.sum(1)), 0]], 1e-6)


@pytest.mark.parametrize("bounds", [[0, 3, 2], [0, 5], [-1, 2], []])
def test_bounds_must_cut_the_rows(bounds):
    x = leaf(4, 1, 2)
    with pytest.raises(ValueError, match="flash_attn_unpadded: cu_seqlens"):
        F.flash_attention.flash_attn_unpadded(x, x, x, ints(bounds), ints(bounds), 4, 4, 1.0)


@pytest.mark.parametrize(
    ("causal", "edges", "hidden"),
    [(True, [1, 3], [1, 2]), (False, [4, 2], [0, 1, 4]), (False, [3, 4, 1, 2], [1, 3])],
)
def test_flashmask_hides_ranges_of_queries(causal, edges, hidden):
    """The first key alone has a range."""
    q, k, v = (leaf(1, 5, 1, 2) for _ in range(3))
    others = [5, 5] if causal else [5, 0] if len(edges) == 2 else [0] * 4
    out = F.flashmask_attention(q, k, v, ints([[[edges] + [others] * 4]]), causal=causal)
    visible = np.ones([5, 5], bool)
    visible[hidden, 0] = False
    close(out.detach(), attention(q.numpy(), k.numpy(), v.numpy(), visible, causal))


def test_a_query_that_sees_nothing_gives_zeros_and_finite_gradients():
    x = leaf(1, 130, 1, 2)
    out = F.flashmask_attention(x, x, x, block_mask=ints([[[[1, 0], [0, 0]]]]))
    close(out[:, :128].detach(), attention(*[x.numpy()[:, :128]] * 3))
    assert not out[:, 128:].numpy().any()
    assert paddle.grad(out.sum(), x)[0].isfinite().all()


def test_sparse_attention_takes_masks_and_checks_columns():
    x = paddle.to_tensor(RNG.uniform(-1, 1, (1, 1, 2, 3)))
    offsets, masks = ints([[[0, 2, 4]]]), (ints([[1, 0]]), ints([[1, 1], [0, 1]]))
    out = F.sparse_attention(x, x, x, offsets, ints([[[0, 1, 0, 1]]]), *masks)
    close(out[0, 0], [x.numpy()[0, 0, 0], [0] * 3])
    for column in (-1, 2):
        with pytest.raises(IndexError):
            F.sparse_attention(x, x, x, offsets, ints([[[0, 1, 0, column]]]))


def test_tokens_go_to_their_experts_and_back():
    tokens = paddle.to_tensor([[1.0], [2.0], [3.0]], stop_gradient=False)
    routes = ints([[2, 0], [1, -1], [-1, 1]])
    weights = paddle.to_tensor([[0.25, 0.75], [1, 0], [0, 0.5]])
    rows, row_map, row_weights, _, experts = F.moe_permute(
        tokens, None, routes, weights, 3, [1, 2, 1], 2, return_expert_indices=True
    )
    assert rows.flatten().tolist() == [1, 0, 2, 3, 1, 0]
    assert row_map.tolist() == [[0, -1, 4], [-1, 2, -1], [-1, 3, -1]]
    assert row_weights.tolist() == [0.75, 0, 1, 0.5, 0.25, 0]
    assert experts.tolist() == [0, -1, 1, 1, 2, -1]
    summed, back = F.moe_unpermute(rows, row_map, routes, row_weights, 3, 3)
    assert (summed.flatten().tolist(), back.tolist()) == ([2, 2, 3], weights.tolist())
    mixed, _ = F.moe_unpermute(rows, row_map, routes, row_weights, 3, 3, True, True)
    assert paddle.grad(mixed.sum(), tokens)[0].flatten().tolist() == [1, 1, 0.5]
    with pytest.raises(ValueError, match=r"the routes give \[1, 2, 1\]"):
        F.moe_permute(tokens, None, routes, weights, 3, [1, 1, 1], 2)


def test_beam_search_finds_what_greedy_search_misses():
    follows = [[1e-9, 0.55, 0.45, 1e-9], [1e-9, 0.3, 0.3, 0.4], [1e-9, 0.05, 0.05, 0.9], [0.25] * 4]
    table = paddle.to_tensor(follows).log()
    for beams, best in [(1, [1, 3]), (2, [2, 3])]:
        decoder = paddle.nn.BeamSearchDecoder(lambda x, state: (table[x], state), 0, 3, beams)
        paths, _, lengths = paddle.nn.dynamic_decode(decoder, paddle.zeros([1]), return_length=True)
        assert (paths[0, :, 0].tolist(), lengths.tolist()) == (best, [[2] * beams])


def test_finished_sequences_may_keep_their_states():
    class Countdown(paddle.nn.decode.Decoder):
        def initialize(self, inits):
            return inits, inits[:, None], inits <= 0

        def step(self, time, inputs, states):
            return inputs, states - 1, inputs - 1, inputs == 1

    for imputes, last in [(False, [[-2], [0]]), (True, [[1], [1]])]:
        _, states = paddle.nn.dynamic_decode(Countdown(), ints([1, 3]), impute_finished=imputes)
        assert states.tolist() == last


def test_the_choice_of_attention_is_checked():
    choose, backends = paddle.nn.attention.sdpa_kernel, paddle.nn.attention.SDPBackend
    with choose([backends.MATH]), pytest.raises(AssertionError, match="SDPBackend"):
        choose("math").__enter__()


def test_nests_go_by_sorted_keys():
    nest = {"b": 1, "a": (2, [3]), "c": {10: 4, 2: 5}}
    assert paddle.utils.flatten(nest) == [2, 3, 1, 5, 4]
    doubled = paddle.utils.map_structure(lambda a, b: a + b, nest, nest)
    assert doubled == {"b": 2, "a": (4, [6]), "c": {10: 8, 2: 10}}
    with pytest.raises(ValueError, match="1 leaves for 5 places"):
        paddle.utils.pack_sequence_as(nest, [0])
