"""nn.LSTM, against a NumPy recurrence that handles one sequence at a time."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn

BATCH, STEPS, FEATURES, HIDDEN = 3, 4, 2, 5


@pytest.fixture(autouse=True)
def double_precision():
    paddle.seed(0)
    paddle.set_default_dtype("float64")
    yield
    paddle.set_default_dtype("float32")


def run_cell(w, sequence, h, c):
    outputs = np.zeros((len(sequence), len(h)))
    for t, x in enumerate(sequence):
        gates = (w["weight_ih"] @ x + w["bias_ih"] + w["weight_hh"] @ h + w["bias_hh"]).reshape(
            4, -1
        )
        opening = 1 / (1 + np.exp(-gates))
        c = opening[1] * c + opening[0] * np.tanh(gates[2])
        h = outputs[t] = (opening[3] * np.tanh(c)) @ w.get("weight_ho", np.eye(len(c)))
    return outputs, h, c


def reference(lstm, x, h, c, lengths):
    h, c = h.copy(), c.copy()
    outputs = np.zeros((BATCH, STEPS, lstm.num_directions * h.shape[2]))
    for b, length in enumerate(lengths):
        sequence, i = x[b, :length], 0
        for level in lstm.children():
            halves = []
            for cell, order in zip(level.children(), (1, -1), strict=False):
                w = {key: value.numpy() for key, value in cell.state_dict().items()}
                half, h[i, b], c[i, b] = run_cell(w, sequence[::order], h[i, b], c[i, b])
                halves.append(half[::order])
                i += 1
            sequence = np.concatenate(halves, 1)
        outputs[b, :length] = sequence
    return outputs, h, c


@pytest.mark.parametrize("direction", ["forward", "bidirect"])
@pytest.mark.parametrize("proj_size", [0, 3])
@pytest.mark.parametrize("lengths", [None, [4, 0, 2]])
@pytest.mark.parametrize("time_major", [False, True])
def test_values(direction, proj_size, lengths, time_major):
    lstm = nn.LSTM(FEATURES, HIDDEN, 2, direction, time_major, proj_size=proj_size)
    x = paddle.randn([BATCH, STEPS, FEATURES])
    h, c = (
        paddle.randn([2 * lstm.num_directions, BATCH, n]) for n in (proj_size or HIDDEN, HIDDEN)
    )
    order = [1, 0, 2] if time_major else [0, 1, 2]
    outputs, states = lstm(x.transpose(order), (h, c), lengths and paddle.to_tensor(lengths))
    expected = reference(lstm, x.numpy(), h.numpy(), c.numpy(), lengths or [STEPS] * BATCH)
    for got, want in zip([outputs.transpose(order), *states], expected, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-12)


def test_the_fused_gates_equal_their_parts():
    cell, shapes = nn.LSTMCell(7, 37), [[130, 7], [130, 37], [130, 37]]
    x, h, c = (paddle.randn(shape).requires_grad_() for shape in shapes)

    def results(arrange):
        _, state = cell(arrange(x), (arrange(h), arrange(c)))
        loss = (state[0].sin() + state[1] ** 2).sum()
        return *(part.flatten() for part in state), *paddle.grad(loss, [x, h, c, cell.weight_hh])

    # With a further axis, the step is composed of other ops.
    for got, want in zip(results(lambda t: t), results(lambda t: t[None]), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-12)


def test_padding_reaches_no_gradient():
    lstm = nn.LSTM(1, 2, direction="bidirect")
    x = paddle.to_tensor([[[0.5], [np.nan]]])
    padded = paddle.grad(lstm(x, None, paddle.to_tensor([1]))[0], lstm.parameters())
    short = paddle.grad(lstm(x[:, :1])[0], lstm.parameters())
    for got, want in zip(padded, short, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-14)


def test_dropout_acts_between_layers_and_only_in_training():
    x, y = paddle.randn([2, BATCH, STEPS, FEATURES])
    deep, shallow = (nn.LSTM(FEATURES, HIDDEN, layers, dropout=1.0) for layers in (2, 1))
    assert deep(x)[0].tolist() == deep(y)[0].tolist()
    assert shallow(x)[0].tolist() != shallow(y)[0].tolist()
    assert deep.eval()(x)[0].tolist() != deep(y)[0].tolist()


def test_state_dict_has_paddles_keys():
    kinds = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]
    lstm = nn.LSTM(1, 2, direction="bidirect")
    assert list(lstm.state_dict()) == [
        *(f"{kind}_l0{suffix}" for suffix in ("", "_reverse") for kind in kinds),
        *(f"0.{cell}.{kind}" for cell in ("cell_fw", "cell_bw") for kind in kinds),
    ]
    assert len(lstm.parameters()) == 8
    assert lstm.weight_hh_l0.name.startswith("lstm_cell_")
    frozen = nn.LSTM(1, 1, bias_ih_attr=False).state_dict()
    assert "bias_ih_l0" not in frozen
    assert frozen["0.cell.bias_ih"].tolist() == [0] * 4
    assert frozen["0.cell.bias_ih"].stop_gradient


@pytest.mark.parametrize(("batch", "steps"), [(0, 3), (2, 0)])
def test_empty_inputs(batch, steps):
    outputs, (h, _) = nn.LSTM(1, 4, 2, "bidirect")(paddle.ones([batch, steps, 1]))
    assert (outputs.shape, h.shape) == ([batch, steps, 8], [4, batch, 4])


def test_bad_inputs_are_named():
    lstm, x = nn.LSTM(1, 2), paddle.ones([1, 2, 1])
    for message, arguments in {
        "3 axes": [x[0]],
        "3 features": [paddle.ones([1, 2, 3])],
        "initial_h": [x, (x, x)],
        "holds 3": [x, None, paddle.to_tensor([3])],
        "holds -1": [x, None, paddle.to_tensor([-1])],
        "sequence_length must": [x, None, paddle.to_tensor([1, 1])],
    }.items():
        with pytest.raises(ValueError, match=message):
            lstm(*arguments)
    with pytest.raises(TypeError, match="float32"):
        lstm(x.astype("float32"))
