"""PyTorch, with its fused Adam and channels-last convolutions.

The mode "compile" compiles the loss and its backward.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import models
from eager import Run, adding, calling, derivatives, training_step
from workloads import LEARNING_RATE, Problem


def prepare(torch: ModuleType, problem: Problem, mode: str = "eager") -> Run:
    data = [torch.tensor(a, requires_grad=problem.differentiates_data) for a in problem.data]
    if not problem.weights:
        return (
            adding(*data) if mode == "eager" else calling(torch.compile(lambda a, b: a + b), *data)
        )

    F = torch.nn.functional

    def causal_attention(*qkv: Any) -> Any:
        heads_first = (t.transpose(1, 2) for t in qkv)
        return F.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(1, 2)

    def parameter(name: str, array: np.ndarray) -> Any:
        tensor = torch.tensor(array.T.copy() if name.startswith("linear") else array)
        if name.startswith("conv"):
            tensor = tensor.to(memory_format=torch.channels_last)
        return torch.nn.Parameter(tensor)

    shared = ["conv2d", "cross_entropy", "embedding", "gelu", "layer_norm", "linear", "max_pool2d"]
    ops = SimpleNamespace(
        **{name: getattr(F, name) for name in shared},
        **{name: getattr(torch, name) for name in ["concat", "relu", "sigmoid", "tanh"]},
        causal_attention=causal_attention,
        derivatives=partial(derivatives, torch.autograd.grad),
        split=torch.chunk,
    )
    weights = {name: parameter(name, array) for name, array in problem.weights.items()}
    adam = torch.optim.Adam(weights.values(), LEARNING_RATE, fused=True)
    if mode == "data_parallel":
        module = torch.nn.Module()
        module.weights = torch.nn.ParameterList(weights.values())
        module.forward = partial(problem.loss, ops, weights, *data)
        model = torch.nn.parallel.DistributedDataParallel(module, gradient_as_bucket_view=True)
        return calling(training_step(model, adam.step, adam.zero_grad))
    loss = problem.loss if mode == "eager" else torch.compile(problem.loss)
    return calling(training_step(partial(loss, ops, weights, *data), adam.step, adam.zero_grad))


def prepare_model(torch: ModuleType, make: Callable, rng: np.random.Generator) -> Run:
    F = torch.nn.functional
    nn = SimpleNamespace(
        Conv=partial(torch.nn.Conv2d, bias=False),
        Linear=torch.nn.Linear,
        LSTM=partial(torch.nn.LSTM, batch_first=True),
        Norm=torch.nn.BatchNorm2d,
        max_pool2d=F.max_pool2d,
        relu=partial(F.relu, inplace=True),
    )
    model = make(nn, rng)
    layers = torch.nn.ModuleList(model.layers).to(memory_format=torch.channels_last)
    for weight in layers.parameters():
        weight.data.copy_(torch.tensor(models.starting_value(rng, weight.shape)))
    x, labels = torch.tensor(model.inputs), torch.tensor(model.labels)
    if x.ndim == 4:
        x = x.to(memory_format=torch.channels_last)
    sgd = torch.optim.SGD(layers.parameters(), models.LEARNING_RATE, 0.9, fused=True)
    return calling(
        training_step(lambda: F.cross_entropy(model.forward(x), labels), sgd.step, sgd.zero_grad)
    )
