"""The optimizers beyond SGD, Momentum and Adam; L1Decay; and minimize."""

import paddle

from . import attempt, leaf, sample

L1Decay = paddle.regularizer.L1Decay
_OPTIONS = {
    "Adagrad": {"epsilon": 0.125, "initial_accumulator_value": 0.5},
    "Adadelta": {"epsilon": 0.125, "rho": 0.5},
    "Adamax": {"beta1": 0.5, "beta2": 0.75, "epsilon": 0.125},
    "RMSProp": {"rho": 0.5, "epsilon": 0.125, "momentum": 0.75, "centered": True},
    "Lamb": {"lamb_weight_decay": 0.25, "beta1": 0.5, "beta2": 0.75, "epsilon": 0.125},
}


def _steps(name, dtype="float32", attr=None, group=None, count=4, **options):
    """The parameters and the state after some steps."""
    with paddle.utils.unique_name.guard():
        layer = paddle.nn.Linear(2, 3, attr)
        layer.to(dtype=dtype)
        layer.weight.set_value(sample(2, 3).astype(dtype))
        listed = layer.parameters() if group is None else [{"params": layer.parameters(), **group}]
        optimizer = getattr(paddle.optimizer, name)(0.125, parameters=listed, **options)
        for seed in range(count):
            layer(paddle.to_tensor(sample(4, 2, seed=seed), dtype)).sin().sum().backward()
            optimizer.step()
            optimizer.clear_grad()
    return layer.parameters(), list(optimizer.state_dict().items())


def steps():
    slow = paddle.ParamAttr(learning_rate=0.5, regularizer=paddle.regularizer.L2Decay(0.25))
    for name, options in _OPTIONS.items():
        yield name, _steps(name)
        yield f"{name} with options", _steps(name, "float64", **options)
        yield f"{name} in a group", _steps(name, group=options | {"learning_rate": 0.5})
        yield f"{name} with attributes", _steps(name, attr=slow)
        decay = {} if name == "Lamb" else {"weight_decay": 0.25}
        clip = paddle.nn.ClipGradByGlobalNorm(0.5)
        yield f"{name} decayed and clipped", _steps(name, grad_clip=clip, **decay)


def other_algorithms():
    betas = {"beta1": 0.5, "beta2": 0.875, "epsilon": 0.125, "weight_decay": 0.25}
    for name, options in {
        "NAdam": betas | {"momentum_decay": 0.5},
        "RAdam": betas,
        "ASGD": {"batch_num": 3, "weight_decay": 0.25},
        "Rprop": {"learning_rate_range": (0.0625, 0.25), "etas": (0.25, 1.5)},
    }.items():
        yield name, _steps(name)
        yield f"{name} with options", _steps(name, count=9, **options)
        yield f"{name} in a group", _steps(name, group={"learning_rate": 0.5})


def averaging():
    with paddle.utils.unique_name.guard():
        p = paddle.create_parameter([2], "float32", is_bias=True)
    ahead = paddle.incubate.LookAhead(paddle.optimizer.Momentum(0.125, 0.5, [p]), 0.25, 3)
    average, seen = paddle.incubate.ModelAverage(0.45, [p], 1, 4), []
    for seed in range(14):
        (p * paddle.to_tensor(sample(2, seed=seed), "float32")).sum().backward()
        ahead.step()
        average.step()
        ahead.clear_grad()
        with average.apply():
            seen.append(p.numpy())
    yield "averages", seen
    yield "state", [list(x.state_dict().items()) for x in (ahead, average)]


def lamb():
    exclusion = {"exclude_from_weight_decay_fn": lambda p: p.ndim == 2}
    yield "no decay", _steps("Lamb", lamb_weight_decay=0.0)
    yield "excluded", _steps("Lamb", **exclusion)
    yield "always_adapt", _steps("Lamb", always_adapt=True, **exclusion)
    yield "weight_decay of a group", _steps("Lamb", group={"weight_decay": 0.25})


def bad_options():
    def make(name, **options):
        return getattr(paddle.optimizer, name)(0.1, parameters=[leaf([1.0])], **options) is None

    for name in _OPTIONS:
        yield f"{name} epsilon", attempt(make, name, epsilon=-1.0)
    for name in ("Adadelta", "RMSProp"):
        yield f"{name} rho", attempt(make, name, rho=2.0)
    for name in ("Adamax", "Lamb"):
        yield f"{name} beta1", attempt(make, name, beta1=1.0)
    yield "RMSProp momentum", attempt(make, "RMSProp", momentum=-1.0)


def l1_decay():
    yield "text", str(L1Decay(0.5))
    for name in ("SGD", "Adam", "Adagrad", "Adadelta", "Adamax", "RMSProp"):
        yield name, _steps(name, weight_decay=L1Decay(0.25))
    own = paddle.ParamAttr(regularizer=L1Decay(0.25))
    for name in ("SGD", "AdamW"):
        yield f"{name}, a parameter's own", _steps(name, attr=own, weight_decay=0.5)
    yield "of a group", _steps("SGD", group={"weight_decay": L1Decay(0.25)})


def minimize():
    def run(choose, backward=True):
        a, b, stranger = (paddle.create_parameter([1], "float32", is_bias=True) for _ in range(3))
        loss = (a + 2 * b + 3 * stranger).sum()
        if backward:
            loss.backward()
        return paddle.optimizer.SGD(0.5, [a, b]).minimize(loss, **choose(a, stranger)), a, b

    yield "plain", run(lambda a, stranger: {})
    yield "before backward", run(lambda a, stranger: {}, backward=False)
    yield "parameters", run(lambda a, stranger: {"parameters": [a]})
    yield "no_grad_set", run(lambda a, stranger: {"no_grad_set": {a}})
    yield "stranger", attempt(run, lambda a, stranger: {"parameters": [stranger]})
    yield "no tensor", attempt(paddle.optimizer.SGD(0.5, [leaf([1.0])]).minimize, 1.0)
