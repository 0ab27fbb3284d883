"""Mixed precision, which both frameworks switch off on the CPU."""

import paddle
from paddle import amp, nn

from . import attempt, constant, sample


def _net():
    net = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
    for seed, parameter in enumerate(net.parameters()):
        parameter.set_value(constant(sample(*parameter.shape, seed=seed), "float32"))
    return net


def _product(**options):
    x = constant(sample(3, 3), "float32")
    with amp.auto_cast(**options):
        return x @ x, amp.is_autocast_enabled(), amp.get_autocast_dtype()


def auto_cast():
    for level in ("O0", "OD", "O1", "o2", "O3"):
        for dtype in ("float16", "bfloat16", paddle.bfloat16, "float32"):
            yield f"{level} {dtype!s}", attempt(_product, level=level, dtype=dtype)
    yield "unknown op", _product(custom_white_list=["no_such_op"])
    yield "both lists", attempt(_product, custom_white_list=["relu"], custom_black_list=["relu"])
    # Paddle's answer for bfloat16 depends on the processor.
    yield "supported", amp.is_float16_supported()


def decorate():
    net = _net()
    sgd = paddle.optimizer.SGD(0.1, net.parameters())
    for level in ("O1", "O2"):
        yield f"{level} alone", amp.decorate(net, level=level) is net
        both = amp.decorate([net], sgd, level, master_grad=True, save_dtype="float64")
        yield f"{level} both", (both[0] == [net], both[1] is sgd, list(net.state_dict().values()))
    yield "level", attempt(amp.decorate, net, level="O0")
    yield "dtype", attempt(amp.decorate, net, level="O2", dtype="float32")


def training():
    net = _net()
    adam = paddle.optimizer.Adam(0.1, parameters=net.parameters())
    net, adam = amp.decorate(net, adam, "O2")
    scaler = amp.GradScaler(init_loss_scaling=1024)
    for step in range(4):
        with amp.auto_cast(level="O2"):
            loss = net(constant(sample(5, 3, seed=step), "float32")).square().mean()
        scaled = scaler.scale(loss)
        scaled.backward()
        if step % 2:
            scaler.minimize(adam, scaled)
        else:
            scaler.unscale_(adam)
            scaler.step(adam)
            scaler.update()
        adam.clear_grad()
        yield f"loss {step}", scaled
    yield "weights", net.parameters()


def scaler_settings():
    scaler = amp.GradScaler()
    yield "switches", (scaler.is_enable(), scaler.is_use_dynamic_loss_scaling())
    yield "scale", scaler.get_init_loss_scaling()
    yield "state", (len(scaler.state_dict()), scaler.load_state_dict({}))
    yield "bad ratio", attempt(scaler.set_incr_ratio, 0.5)
    scaler.set_decr_ratio(0.25)
    yield "ratio", scaler.get_decr_ratio()
