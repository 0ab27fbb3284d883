"""Oarlock and Paddle: one source, given either module."""

import operator
from collections.abc import Callable
from functools import partial
from types import ModuleType, SimpleNamespace

from eager import Run, adding, calling, derivatives, training_step
from workloads import LEARNING_RATE, Problem


def prepare(paddle: ModuleType, problem: Problem, mode: str = "eager") -> Run:
    def wrap(step: Callable) -> Callable:
        return (
            step if mode == "eager" else paddle.jit.to_static(step, full_graph=mode == "full_graph")
        )

    data = [
        paddle.to_tensor(a, stop_gradient=not problem.differentiates_data) for a in problem.data
    ]
    if not problem.weights:
        return adding(*data) if mode == "eager" else calling(wrap(operator.add), *data)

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
    return calling(
        wrap(training_step(partial(problem.loss, ops, weights, *data), adam.step, clear))
    )
