"""Row-sparse gradients of embeddings, and the optimizers' steps on them."""

import paddle

from . import attempt, constant, sample


def _embedding(**options):
    layer = paddle.nn.Embedding(6, 2, sparse=True, **options)
    layer.weight.set_value(sample(6, 2).astype("float32"))
    return layer


def _rows(layer, ids):
    return layer(constant(ids, "int64")).sin().sum()


def _whole(layer):
    return (layer.weight * layer.weight).sum()


def _described(grad):
    if grad is None or not grad.is_selected_rows():
        return grad
    return list(grad.rows()), grad.numpy()


def gradient():
    layer = _embedding()
    _rows(layer, [[4, 1], [4, 0]]).backward()
    grad = layer.weight.grad
    yield "kind", (grad.is_selected_rows(), grad.is_dense(), layer.weight.is_selected_rows())
    yield "rows", grad.rows()
    yield "block", grad.numpy()
    yield "shape", list(grad.shape)
    yield "gradient()", layer.weight.gradient()


def by_the_function():
    weight = _embedding().weight
    paddle.nn.functional.embedding(constant([2, 2], "int32"), weight, sparse=True).backward()
    yield "gradient", _described(weight.grad)


def by_grad():
    layer = _embedding()
    yield "result", _described(paddle.grad(_rows(layer, [3, 1, 3]), layer.weight)[0])


def seen_by_a_hook():
    layer, seen = _embedding(), []
    layer.weight.register_hook(lambda grad: seen.append(_described(grad)))
    _rows(layer, [3, 1, 3]).backward()
    yield "seen", seen


def arithmetic():
    layer = _embedding()
    _rows(layer, [3, 1, 3]).backward()
    grad = layer.weight.grad
    yield "scaled", attempt(lambda: _described(grad * 2))
    yield "squared", attempt(lambda: _described(grad.square()))


def padding():
    layer = _embedding(padding_idx=1)
    _rows(layer, [4, 1, 0]).backward()
    yield "gradient", _described(layer.weight.grad)


def accumulation():
    losses = {
        "rows": lambda layer: _rows(layer, [4, 1, 4]),
        "other rows": lambda layer: _rows(layer, [5, 1, 0]),
        "dense": _whole,
    }
    for first in ("rows", "dense"):
        for second in ("other rows", "dense"):
            layer = _embedding()
            losses[first](layer).backward()
            losses[second](layer).backward()
            yield f"{first}, then {second}", _described(layer.weight.grad)
            layer = _embedding()
            (losses[first](layer) + losses[second](layer)).backward()
            yield f"{first} with {second}", _described(layer.weight.grad)


def clearing():
    for set_to_zero in (True, False):
        layer = _embedding()
        _rows(layer, [4, 1]).backward()
        layer.weight.clear_gradient(set_to_zero)
        yield f"cleared {set_to_zero}", _described(layer.weight.grad)
        _rows(layer, [2, 2]).backward()
        yield f"next pass {set_to_zero}", _described(layer.weight.grad)


def rows_replace_a_cleared_dense_gradient():
    layer = _embedding()
    _whole(layer).backward()
    layer.weight.clear_gradient()
    _rows(layer, [2, 2]).backward()
    yield "replaced", _described(layer.weight.grad)
    _whole(layer).backward()
    yield "added to", _described(layer.weight.grad)


def _steps(name, idle=0, **options):
    """The table after `idle` steps at a rate of 0, and then three real ones."""
    layer = _embedding()
    optimizer = getattr(paddle.optimizer, name)(0.1, parameters=layer.parameters(), **options)
    for step, ids in enumerate([[3, 0]] * idle + [[4, 1, 4], [0, 1], [2, 4, 2]]):
        optimizer.set_lr(0.1 if step >= idle else 0.0)
        _rows(layer, ids).backward()
        optimizer.step()
        optimizer.clear_grad()
    return layer.weight


def _clip():
    return paddle.nn.ClipGradByGlobalNorm(0.5)


def sgd():
    yield "plain", _steps("SGD")
    yield "clipped", _steps("SGD", grad_clip=_clip())
    yield "clipped by norm", attempt(_steps, "SGD", grad_clip=paddle.nn.ClipGradByNorm(0.5))
    yield "weight_decay", attempt(_steps, "SGD", weight_decay=0.2)


def clipping_by_value():
    yield "sgd", _steps("SGD", grad_clip=paddle.nn.ClipGradByValue(1.2))


def momentum():
    yield "plain", _steps("Momentum")
    yield "nesterov", _steps("Momentum", use_nesterov=True)
    yield "clipped", _steps("Momentum", grad_clip=_clip())
    yield "weight_decay", attempt(_steps, "Momentum", weight_decay=0.2)


def adam():
    yield "plain", _steps("Adam")
    yield "weight_decay", attempt(_steps, "Adam", weight_decay=0.2)


def adam_once_the_bias_correction_has_faded():
    late = {"idle": 40, "beta1": 0.5, "beta2": 0.6}
    yield "plain", _steps("Adam", **late)
    yield "lazy", _steps("Adam", lazy_mode=True, **late)
    yield "amsgrad", _steps("Adam", amsgrad=True, **late)
    yield "clipped", _steps("Adam", grad_clip=_clip(), **late)


def adamw():
    yield "plain", _steps("AdamW")


def lazy_adamw():
    yield "plain", _steps("AdamW", lazy_mode=True)


def other_optimizers():
    for name in ("Adagrad", "RMSProp", "Lamb"):
        yield name, attempt(_steps, name)
