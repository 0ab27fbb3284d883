"""Mixed precision on the device, eager and in graphs."""

import numpy as np
import pytest

import oarlock as paddle
from device_cases import counting, values
from oarlock import amp, nn
from test_device_graphs import captured, replayed

WAYS = {
    "eager": lambda function: function,
    "device_graph": lambda function: replayed(function, True),
    "captured": captured,
}


def losses_of(wrap, level, dtype):
    paddle.seed(0)
    net = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 1))
    adam = paddle.optimizer.Adam(0.02, parameters=net.parameters())
    if level == "O2":
        net, adam = amp.decorate(net, adam, level, dtype)
    # The first scale overflows, and later ones change at every other step.
    scaler = amp.GradScaler(level != "O0", 2.0**24, decr_ratio=2.0**-18, incr_every_n_steps=2)
    x, dtypes, gradients = values(12, 6), set(), []

    def both_passes():
        adam.clear_grad(set_to_zero=False)
        with amp.auto_cast(level=level, dtype=dtype):
            y = net(x)
        dtypes.add(y.dtype.name.lower())
        loss = (y.astype("float32") - x[:, :1]).square().mean()
        scaler.scale(loss).backward()
        return loss

    function, losses = wrap(both_passes), []
    for _ in range(8):
        losses.append(float(function()))
        scaler.unscale_(adam)
        gradients.append(float(net[2].bias.grad))
        with counting() as counted:
            scaler.step(adam)
        assert counted["downloads"] <= 1
        scaler.update()
    assert dtypes == {"float32" if level == "O0" else dtype}
    return np.array(losses), np.array(gradients)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("level", "dtype"), [("O1", "float16"), ("O2", "bfloat16")])
def test_training_follows_float32(level, dtype, way):
    skipped = int(dtype == "float16")
    losses, gradients = losses_of(WAYS[way], level, dtype)
    expected_losses, expected_gradients = losses_of(WAYS["eager"], "O0", dtype)
    assert np.isfinite(gradients).tolist() == [not skipped] + [True] * 7
    np.testing.assert_allclose(losses[skipped:], expected_losses[: 8 - skipped], rtol=0.03)
    np.testing.assert_allclose(gradients[skipped:], expected_gradients[: 8 - skipped], atol=0.02)
