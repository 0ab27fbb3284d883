"""Schedules of the learning rate: their values, their state, and what they refuse."""

import paddle

from . import attempt, constant

lr = paddle.optimizer.lr

_SCHEDULES = {
    "CosineAnnealingDecay": lambda **more: lr.CosineAnnealingDecay(0.5, 4, 0.1, **more),
    "CyclicLR": lambda **more: lr.CyclicLR(0.1, 0.5, 2, 3, "triangular2", **more),
    "decaying cycles": lambda **more: lr.CyclicLR(0.1, 0.5, 2, None, "exp_range", 0.9, **more),
    "OneCycleLR": lambda **more: lr.OneCycleLR(0.5, 13, **more),
    "three phases": lambda **more: lr.OneCycleLR(0.5, 14, 5, 0.01, 0.3, "linear", True, **more),
    "ExponentialDecay": lambda **more: lr.ExponentialDecay(0.5, 0.9, **more),
    "InverseTimeDecay": lambda **more: lr.InverseTimeDecay(0.5, 0.1, **more),
    "LambdaDecay": lambda **more: lr.LambdaDecay(0.5, lambda epoch: 0.9**epoch, **more),
    "LinearWarmup": lambda **more: lr.LinearWarmup(0.5, 3, 0.1, 0.4, **more),
    "warm cosine": lambda **more: lr.LinearWarmup(
        lr.CosineAnnealingDecay(0.5, 4), 3, 0, 0.4, **more
    ),
    "MultiStepDecay": lambda **more: lr.MultiStepDecay(0.5, [2, 5], 0.5, **more),
    "MultiplicativeDecay": lambda **more: lr.MultiplicativeDecay(0.5, lambda at: 2 / at, **more),
    "NaturalExpDecay": lambda **more: lr.NaturalExpDecay(0.5, 0.1, **more),
    "NoamDecay": lambda **more: lr.NoamDecay(64, 3, 2.0, **more),
    "PiecewiseDecay": lambda **more: lr.PiecewiseDecay([2, 4], [0.3, 0.2, 0.1], **more),
    "PolynomialDecay": lambda **more: lr.PolynomialDecay(0.5, 5, 0.1, 2.0, **more),
    "cycling polynomial": lambda **more: lr.PolynomialDecay(0.5, 3, cycle=True, **more),
    "StepDecay": lambda **more: lr.StepDecay(0.5, 2, 0.5, **more),
}


def _items(state):
    return [(key, _items(x) if isinstance(x, dict) else x) for key, x in state.items()]


def _stepped(scheduler, epochs):
    found = [float(scheduler())]
    for epoch in epochs:
        scheduler.step(epoch)
        found.append(float(scheduler()))
    return found, _items(scheduler.state_dict())


def rates():
    for name, make in _SCHEDULES.items():
        for label, scheduler in ((name, make()), (f"{name} from epoch 3", make(last_epoch=2))):
            yield label, _stepped(scheduler, [None] * 10 + [2, None])


def restarts():
    for factor in (1, 2):
        scheduler = lr.CosineAnnealingWarmRestarts(0.5, 3, factor, 0.1)
        yield f"times {factor}", _stepped(scheduler, [None] * 10 + [4.5, None, 2])
    resumed = lr.CosineAnnealingWarmRestarts(0.5, 3)
    resumed.set_state_dict({"last_epoch": 4, "last_lr": 0.375})
    yield "resumed", _stepped(resumed, [None])


def linear():
    yield "steps", _stepped(lr.LinearLR(0.5, 4, 0.2, 0.9), [None] * 6)
    yield "jump", _stepped(lr.LinearLR(0.5, 4, 0.2, 0.9), [3])


def plateaus():
    for label, options in {
        "min": {},
        "max": {"mode": "max"},
        "relative": {"threshold": 0.3},
        "absolute": {"threshold": 1.5, "threshold_mode": "abs"},
        "cooldown": {"cooldown": 2, "min_lr": 0.2},
        "epsilon": {"epsilon": 0.2},
    }.items():
        scheduler = lr.ReduceOnPlateau(1.0, factor=0.5, patience=1, **options)
        states = []
        for metric in (5, 4, 4, 4, 3, 6, 1, 4, 4, -2, -2, -1.9, 4, 4):
            scheduler.step(constant(metric))
            states.append(_items(scheduler.state_dict()))
        yield label, states


def bad_arguments():
    for name, *arguments in [
        ("CosineAnnealingDecay", 0.1, 2.0),
        ("CosineAnnealingDecay", 0.1, 0),
        ("CosineAnnealingWarmRestarts", 0.1, 2, 1.5),
        ("CyclicLR", 0.1, 0.2, 0),
        ("CyclicLR", 0.1, 0.2, 2.0),
        ("LinearLR", 0.1, 2, 0.0),
        ("OneCycleLR", 0.1, 0),
        ("ExponentialDecay", 0.1, 1.0),
        ("LambdaDecay", 0.1, 1),
        ("LinearWarmup", 0.1, 2, 1, 0),
        ("MultiStepDecay", 0.1, (3, 2)),
        ("NaturalExpDecay", 0.1, 0),
        ("NoamDecay", 0, 1),
        ("PiecewiseDecay", (1, 2), (1, 2)),
        ("PolynomialDecay", 0.1, 0),
        ("ReduceOnPlateau", 0.1, "best"),
        ("StepDecay", 0.1, 2, 1.0),
    ]:
        yield f"{name} {arguments}", attempt(getattr(lr, name), *arguments)
