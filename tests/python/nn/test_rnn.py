"""SimpleRNN, GRU and the cells. The op table checks their arithmetic against NumPy."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.static import InputSpec


def assert_close(actual, expected):
    np.testing.assert_allclose(actual.numpy(), expected.numpy(), atol=1e-6)


@pytest.mark.parametrize("kind", [nn.SimpleRNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize("time_major", [False, True])
def test_a_stack_agrees_with_its_cells_called_step_by_step(kind, time_major):
    layer = kind(2, 3, 2, "bidirect", time_major)
    x, lengths = paddle.randn([4, 4, 2]), paddle.to_tensor([4, 1, 0, 2])
    outputs, states = layer(x, None, lengths)
    finals = []
    for level in layer:
        x, pair = level(x, None, lengths)
        finals += pair
    inside = paddle.arange(4) < lengths[:, None]
    assert_close(outputs, x * (inside.T if time_major else inside)[..., None].astype("float32"))
    if kind is nn.LSTM:
        states, finals = states[1], [c for _, c in finals]
    assert_close(states, paddle.stack(finals))


def test_relu_cell():
    cell, x, h = nn.SimpleRNNCell(2, 8, "relu"), paddle.randn([5, 2]), paddle.randn([5, 8])
    total = x @ cell.weight_ih.T + cell.bias_ih + h @ cell.weight_hh.T + cell.bias_hh
    assert_close(cell(x, h)[0], total.clip(min=0))


def test_a_cell_of_ones_own_with_nests():
    class Sums(nn.RNNCellBase):
        state_shape = ((1,), (1,))

        def forward(self, inputs, states, factor):
            new = [state + x * factor for state, x in zip(states, inputs, strict=True)]
            return {"first": new[0]}, tuple(new)

    x = paddle.to_tensor([[[1.0], [2.0], [4.0]]])
    outputs, states = nn.RNN(Sums(), is_reverse=True)([x, x], factor=10)
    assert outputs["first"].flatten().tolist() == [70, 60, 40]
    assert [state.item() for state in states] == [70, 70]


def test_a_projected_cell_starts_from_zeros_of_the_right_shapes():
    outputs, (h, c) = nn.RNN(nn.LSTMCell(2, 5, proj_size=3))(paddle.ones([1, 4, 2]))
    assert (outputs.shape, h.shape, c.shape) == ([1, 4, 3], [1, 3], [1, 5])


def test_a_saved_gru_takes_any_length(tmp_path):
    layer, x = nn.GRU(2, 3), paddle.randn([2, 7, 2])
    paddle.jit.save(layer, tmp_path / "gru", [InputSpec([None, None, 2])])
    assert_close(paddle.jit.load(tmp_path / "gru")(x)[0], layer(x)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.GRUCell(2, 3)(paddle.ones([])), "axis of features"),
        (lambda: nn.GRUCell(2, 3)(paddle.ones([1, 3])), "3 features"),
        (lambda: nn.GRUCell(2, 3)(paddle.ones([1, 2]), paddle.ones([1, 2])), "initial_h"),
        (lambda: nn.SimpleRNN(2, 3, activation="gru"), "'tanh' or 'relu'"),
        (lambda: nn.RNN(nn.GRUCell(2, 3))(paddle.ones([1, 0, 2])), "one step"),
        (lambda: nn.BiRNN(nn.GRUCell(2, 3), nn.GRUCell(1, 3)), "one input size"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("kind", [nn.SimpleRNN, nn.GRU])
def test_gradients_both_ways_from_a_state_with_lengths(kind):
    layer, lengths = kind(2, 3, 1, "bidirect").astype("float64"), paddle.to_tensor([4, 2])
    x, h = paddle.randn([2, 4, 2], "float64"), paddle.randn([2, 2, 3], "float64")

    def loss():
        return sum(result.sin().sum() for result in layer(x, h, lengths))

    loss().backward()
    for parameter in layer.parameters():
        start, direction = parameter.numpy(), paddle.randn(parameter.shape, "float64")
        ends = []
        for step in (1e-6, -1e-6, 0):
            parameter.set_value(start + step * direction.numpy())
            ends.append(loss().item())
        slope = (parameter.grad * direction).sum().item()
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, abs=1e-6)


def test_states_in_a_dict_are_matched_by_key():
    def cell(x, states):
        return x, {"b": states["b"] + 10, "a": states["a"] + 1}

    start = {"a": paddle.zeros([2, 1]), "b": paddle.full([2, 1], 100.0)}
    _, end = nn.RNN(cell, is_reverse=True)(paddle.ones([2, 2, 1]), start, paddle.to_tensor([2, 1]))
    assert {key: x.tolist() for key, x in end.items()} == {"a": [[2], [1]], "b": [[120], [110]]}
