"""Loading and exporting weights under the names and layouts of another checkpoint."""

import numpy as np
import pytest

import oarlock as paddle


def rearranged(statements, **values):
    layer = paddle.nn.Layer()
    for name, value in values.items():
        layer.register_buffer(name, paddle.to_tensor(value))
    return {name: x.tolist() for name, x in layer.full({"aoa_statements": statements})}


def test_what_a_statement_uses_is_left_out():
    statements = ["a^T -> c", "c -> d, e, axis=0", "gone -> _", "_ -> new"]
    assert rearranged(statements, a=[[1, 2]], b=[3], gone=[4]) == {"b": [3], "d": [[1]], "e": [[2]]}


def test_heads_are_fused_group_by_group():
    heads = "fused_qkv, num_heads=4, num_key_value_groups = 2"
    parts = {"k": [[10, 11]], "q": [[0, 1, 2, 3]], "v": [[20, 21]]}
    fused = rearranged([f"q, k, v -> c, {heads}"], **parts)
    assert fused == {"c": [[0, 1, 10, 20, 2, 3, 11, 21]]}
    assert rearranged([f"c -> q, k, v, {heads}"], **fused) == parts


def test_numbers_in_names():
    values = {"w10": [10], "w2": [2], "wx": [0]}
    assert rearranged(["w$LAYER_ID -> v$LAYER_ID"], **values) == {"v10": [10], "v2": [2], "wx": [0]}
    assert rearranged(["w* -> all, axis=0"], **values) == {"all": [2, 10], "wx": [0]}


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("absent -> b", ValueError),
        ("a, a -> b", ValueError),
        ("a -> b^T", ValueError),
        ("a -> b, colour=1", NotImplementedError),
    ],
)
def test_bad_statements(statement, error):
    with pytest.raises(error, match="aoa_config"):
        rearranged([statement], a=[1])


def test_loading_a_folder(tmp_path):
    model = paddle.nn.Sequential(paddle.nn.Linear(2, 3))
    stored = paddle.rand([3, 2], "float64")
    paddle.save_safetensors({"proj.0.w": stored}, tmp_path / "model.safetensors")

    def load(statement):
        options = {"aoa_config": {"aoa_statements": [statement]}, "safetensors": True}
        with pytest.warns(UserWarning, match=r"has no \['0.bias'\]"):
            paddle.distributed.load_state_dict(model.sharded_state_dict(), tmp_path, **options)

    load("proj.$LAYER_ID.w^T -> $LAYER_ID.weight")
    np.testing.assert_array_equal(model[0].weight.numpy(), stored.numpy().T.astype("float32"))
    with pytest.raises(ValueError, match=r"0.weight has shape \[2, 3\]"):
        load("proj.0.w -> 0.weight")


def test_split_weights_are_refused():
    layer = paddle.nn.Linear(2, 2)
    layer.weight.is_distributed = True
    with pytest.raises(NotImplementedError, match="'weight' is split"):
        layer.full()
