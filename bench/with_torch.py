"""PyTorch, with its fused Adam and channels-last convolutions.

The mode "compile" compiles the loss and its backward.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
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


def bind_layers(torch: ModuleType) -> SimpleNamespace:
    F, nn = torch.nn.functional, torch.nn
    functions = ["adaptive_avg_pool2d", "gelu", "hardsigmoid", "hardswish", "interpolate"]
    functions += ["max_pool2d", "silu", "softmax"]
    return SimpleNamespace(
        **{name: getattr(F, name) for name in functions},
        **{name: getattr(torch, name) for name in ["concat", "permute", "rsqrt", "zeros_like"]},
        Conv=partial(nn.Conv2d, bias=False),
        ConvTranspose=nn.ConvTranspose2d,
        LayerNorm=nn.LayerNorm,
        Linear=nn.Linear,
        LSTM=partial(nn.LSTM, batch_first=True),
        Norm=nn.BatchNorm2d,
        index_add=lambda x, index, rows: x.index_add_(0, index, rows.to(x.dtype)),
        index_select=lambda x, index: x.index_select(0, index),
        relu=partial(F.relu, inplace=True),
    )


def build(torch: ModuleType, make: Callable, rng: np.random.Generator) -> tuple:
    """The model as one Module, its inputs, and its labels."""
    model = make(bind_layers(torch), rng)
    net = torch.nn.ModuleList(model.layers).to(memory_format=torch.channels_last)
    net.forward = model.forward
    for weight in net.parameters():
        weight.data.copy_(torch.tensor(models.starting_value(rng, weight.shape)))
    inputs = list(map(torch.tensor, model.inputs))
    if inputs[0].ndim == 4:
        inputs[0] = inputs[0].to(memory_format=torch.channels_last)
    return net, inputs, torch.tensor(model.labels)


def prepare_model(
    torch: ModuleType, make: Callable, rng: np.random.Generator, mode: str = "eager"
) -> Run:
    net, inputs, labels = build(torch, make, rng)
    sgd = torch.optim.SGD(net.parameters(), models.LEARNING_RATE, 0.9, fused=True)

    def loss() -> Any:
        with torch.autocast("cpu", torch.bfloat16, enabled=mode == "autocast"):
            logits = net(*inputs)
        return torch.nn.functional.cross_entropy(logits.float(), labels)

    return calling(training_step(loss, sgd.step, sgd.zero_grad))


def prepare_forward(
    torch: ModuleType, make: Callable, rng: np.random.Generator, folder: Path
) -> Callable[[], Any]:
    """Also exports the model, with its inputs."""
    net, inputs, _ = build(torch, make, rng)
    net.eval()
    torch.set_grad_enabled(False)
    np.savez(folder / "inputs.npz", *(x.contiguous().numpy() for x in inputs))
    torch.onnx.export(net, tuple(inputs), folder / "model.onnx", dynamo=False)
    return partial(net, *inputs)
