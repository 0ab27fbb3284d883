"""L-BFGS: the points that it tries, and its state."""

import paddle

from . import attempt, leaf


def _problem(**options):
    x = leaf([-1.2, 1.0, 0.5])
    optimizer = paddle.optimizer.LBFGS(parameters=[x], **options)
    tried = []

    def closure():
        optimizer.clear_grad()
        loss = (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        tried.append(x.numpy().round(5))
        return loss

    return optimizer, closure, tried


def _points(**options):
    optimizer, closure, tried = _problem(**options)
    for _ in range(2):
        optimizer.step(closure)
    state = optimizer.state_dict()["state"]
    return tried, state["n_iter"], state["func_evals"]


def points():
    wolfe = {"line_search_fn": "strong_wolfe", "max_iter": 8}
    yield "fixed length", _points(learning_rate=0.5, max_iter=5)
    yield "strong_wolfe", _points(**wolfe)
    yield "too short at first", _points(**wolfe, learning_rate=0.01)
    yield "too long at first", _points(**wolfe, learning_rate=30.0)
    yield "short history", _points(**wolfe, history_size=2)
    yield "tolerance_grad", _points(**wolfe, tolerance_grad=10.0)
    yield "tolerance_change", _points(**wolfe, tolerance_change=0.1)


def state():
    optimizer, closure, _ = _problem(max_iter=4, history_size=5, learning_rate=0.5)
    yield "at first", list(optimizer.state_dict()["state"])
    yield "loss", optimizer.step(closure)
    yield from sorted(optimizer.state_dict()["state"].items())
    other = _problem()[0]
    other.set_state_dict(optimizer.state_dict())
    yield "restored", "n_iter" in other.state_dict()["state"]


def options():
    yield "weight_decay", attempt(_points, max_iter=1, weight_decay=0.1)
    yield "grad_clip", attempt(_points, max_iter=1, grad_clip=paddle.nn.ClipGradByValue(1.0))
    yield "unknown line search", attempt(_points, line_search_fn="armijo")
    yield "minimize", attempt(_problem()[0].minimize, leaf(1.0))
