"""Oarlock and Paddle: one source, given either module."""

from collections.abc import Callable
from functools import partial
from types import ModuleType, SimpleNamespace

import numpy as np

import models
from eager import Run, adding, calling, derivatives, training_step
from workloads import LEARNING_RATE, Problem


def in_mode(paddle: ModuleType, mode: str, step: Callable) -> Callable:
    if mode == "device_graph":
        return paddle.jit.to_static(step, full_graph=True, device_graph=True)
    return step if mode == "eager" else paddle.jit.to_static(step, full_graph=mode == "full_graph")


def prepare(paddle: ModuleType, problem: Problem, mode: str = "eager") -> Run:
    wrap = partial(in_mode, paddle, mode)
    data = [
        paddle.to_tensor(a, stop_gradient=not problem.differentiates_data) for a in problem.data
    ]
    if not problem.weights:
        return adding(*data) if mode == "eager" else calling(wrap(lambda a, b: a + b), *data)

    F = paddle.nn.functional
    ops = SimpleNamespace(
        causal_attention=partial(F.scaled_dot_product_attention, is_causal=True),
        concat=paddle.concat,
        conv2d=F.conv2d,
        cross_entropy=F.cross_entropy,
        derivatives=partial(derivatives, paddle.grad),
        embedding=F.embedding,
        gelu=F.gelu,
        layer_norm=F.layer_norm,
        linear=F.linear,
        max_pool2d=F.max_pool2d,
        relu=F.relu,
        sigmoid=F.sigmoid,
        split=paddle.split,
        tanh=paddle.tanh,
    )
    assign = paddle.nn.initializer.Assign
    weights = {
        name: paddle.create_parameter(list(a.shape), "float32", default_initializer=assign(a))
        for name, a in problem.weights.items()
    }
    adam = paddle.optimizer.Adam(LEARNING_RATE, parameters=list(weights.values()))
    clear = partial(adam.clear_grad, set_to_zero=False)
    if mode == "static_loss":  # Paddle's to_static cannot hold a backward pass.

        def loss(ops: SimpleNamespace, weights: dict, data: list) -> object:
            return problem.loss(ops, weights, *data)

        return calling(training_step(partial(wrap(loss), ops, weights, data), adam.step, clear))
    forward = partial(problem.loss, ops, weights, *data)
    if mode == "data_parallel":
        layer = paddle.nn.ParameterList(list(weights.values()))
        layer.forward = forward
        return calling(training_step(paddle.DataParallel(layer), adam.step, clear))
    return calling(wrap(training_step(forward, adam.step, clear)))


def prepare_model(
    paddle: ModuleType, make: Callable, rng: np.random.Generator, mode: str = "eager"
) -> Run:
    F = paddle.nn.functional
    nn = SimpleNamespace(
        Conv=partial(paddle.nn.Conv2D, bias_attr=False),
        Linear=paddle.nn.Linear,
        LSTM=paddle.nn.LSTM,
        Norm=paddle.nn.BatchNorm2D,
        max_pool2d=F.max_pool2d,
        relu=F.relu,
    )
    model, weights = make(nn, rng), []
    for layer in model.layers:
        for weight in (w for w in layer.parameters() if not w.stop_gradient):
            if isinstance(layer, nn.Linear):
                weight.set_value(models.starting_value(rng, weight.shape[::-1]).T.copy())
            else:
                weight.set_value(models.starting_value(rng, weight.shape))
            weights.append(weight)
    x, labels = paddle.to_tensor(model.inputs), paddle.to_tensor(model.labels)
    sgd = paddle.optimizer.Momentum(models.LEARNING_RATE, 0.9, weights)
    clear = partial(sgd.clear_grad, set_to_zero=False)
    step = training_step(lambda: F.cross_entropy(model.forward(x), labels), sgd.step, clear)
    return calling(in_mode(paddle, mode, step))
