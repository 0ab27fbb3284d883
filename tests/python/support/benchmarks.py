"""The benchmark's modules, and its workloads with a view of what they build."""

import sys
from functools import partial
from unittest import mock

import numpy as np

import oarlock as paddle
from support import ROOT

with mock.patch.object(sys, "path", [str(ROOT / "bench"), *sys.path]):
    import cases  # noqa: F401
    import default_cases  # noqa: F401
    import libraries  # noqa: F401
    import op_cases  # noqa: F401
    import sweep_worker  # noqa: F401
    import with_paddle
    from models import MODELS
    from workloads import WORKLOADS


def start(workload, mode, **options):
    """Returns `run(steps)`, the step, and the weights."""
    steps, weights = [], []
    in_mode, initialise = with_paddle.in_mode, paddle.optimizer.Optimizer.__init__

    def note_step(*arguments):
        steps.append(in_mode(*arguments))
        return steps[-1]

    def note_weights(optimizer, *arguments, **keywords):
        initialise(optimizer, *arguments, **keywords)
        weights.extend(optimizer._parameter_list)

    rng = np.random.default_rng(0)
    with (
        mock.patch.object(with_paddle, "in_mode", note_step),
        mock.patch.object(paddle.optimizer.Optimizer, "__init__", note_weights),
    ):
        if workload in MODELS:
            run = with_paddle.prepare_model(paddle, partial(MODELS[workload], **options), rng, mode)
        else:
            run = with_paddle.prepare(paddle, WORKLOADS[workload](rng, **options), mode)
    assert weights
    return run, steps[0], weights
