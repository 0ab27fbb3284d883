"""PyTorch, with its fused Adam and channels-last convolutions.

The mode "compile" compiles the loss and its backward.
"""

from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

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
        return tensor.requires_grad_()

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
    loss = problem.loss if mode == "eager" else torch.compile(problem.loss)
    return calling(training_step(partial(loss, ops, weights, *data), adam.step, adam.zero_grad))
