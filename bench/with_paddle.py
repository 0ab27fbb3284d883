"""Oarlock and Paddle: one source, given either module."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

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


def bind_layers(paddle: ModuleType) -> SimpleNamespace:
    F, nn = paddle.nn.functional, paddle.nn
    functions = ["adaptive_avg_pool2d", "gelu", "hardsigmoid", "hardswish", "interpolate"]
    functions += ["max_pool2d", "relu", "silu", "softmax"]
    return SimpleNamespace(
        **{name: getattr(F, name) for name in functions},
        **{n: getattr(paddle, n) for n in ["concat", "index_select", "rsqrt", "zeros_like"]},
        Conv=lambda *sizes, groups=1, bias=False: nn.Conv2D(*sizes, groups=groups, bias_attr=bias),
        ConvTranspose=nn.Conv2DTranspose,
        LayerNorm=nn.LayerNorm,
        Linear=lambda size_in, size_out, bias: nn.Linear(size_in, size_out, bias_attr=bias),
        LSTM=nn.LSTM,
        Norm=nn.BatchNorm2D,
        index_add=lambda x, index, rows: paddle.index_add(x, index, 0, rows.astype(x.dtype)),
        permute=paddle.transpose,
    )


def build(paddle: ModuleType, make: Callable, rng: np.random.Generator) -> tuple[Any, models.Model]:
    """The model as one Layer, and as it was made."""
    model = make(bind_layers(paddle), rng)
    for layer in model.layers:
        for weight in (w for w in layer.parameters() if not w.stop_gradient):
            if isinstance(layer, paddle.nn.Linear):
                weight.set_value(models.starting_value(rng, weight.shape[::-1]).T.copy())
            else:
                weight.set_value(models.starting_value(rng, weight.shape))

    class Whole(paddle.nn.LayerList):
        def forward(self, *inputs: Any) -> Any:
            return model.forward(*inputs)

    return Whole(model.layers), model


def prepare_model(
    paddle: ModuleType, make: Callable, rng: np.random.Generator, mode: str = "eager"
) -> Run:
    net, model = build(paddle, make, rng)
    inputs, labels = list(map(paddle.to_tensor, model.inputs)), paddle.to_tensor(model.labels)
    weights = [weight for weight in net.parameters() if not weight.stop_gradient]
    sgd = paddle.optimizer.Momentum(models.LEARNING_RATE, 0.9, weights)
    clear = partial(sgd.clear_grad, set_to_zero=False)

    paddle.set_flags({"FLAGS_amp_on_cpu": mode == "autocast"})

    def loss() -> Any:
        with paddle.amp.auto_cast(mode == "autocast", dtype="bfloat16"):
            logits = net(*inputs)
        return paddle.nn.functional.cross_entropy(logits.astype("float32"), labels, axis=1)

    step = training_step(loss, sgd.step, clear)
    return calling(step if mode == "autocast" else in_mode(paddle, mode, step))


def prepare_forward(
    paddle: ModuleType, make: Callable, rng: np.random.Generator, mode: str, folder: Path = Path()
) -> Callable[[], Any]:
    net, model = build(paddle, make, rng)
    net.eval()
    paddle.set_grad_enabled(False)
    inputs = list(map(paddle.to_tensor, model.inputs))
    if mode == "bfloat16":
        return partial(net.to(dtype=mode), *(x.astype(mode) for x in inputs))
    if mode not in ("loaded", "predictor"):
        return partial(in_mode(paddle, mode, net), *inputs)
    path = str(folder / mode)
    paddle.jit.save(net, path, [paddle.static.InputSpec(x.shape, x.dtype) for x in inputs])
    if mode == "loaded":
        return partial(paddle.jit.load(path), *inputs)
    predictor = paddle.inference.create_predictor(paddle.inference.Config(path + ".oarlock"))
    return lambda: predictor.run(inputs)[0]
