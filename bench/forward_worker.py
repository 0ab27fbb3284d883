"""Runs one model forward on one sample: `forward_worker.py MODULE MODEL MODE SIZE FOLDER`.

It answers as `worker.py` does. PyTorch leaves the model in FOLDER, for the runtimes that read ONNX.
"""

import importlib
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

import with_onnx
import with_paddle
import with_torch
from models import MODELS
from worker import open_reports, serve


def prepare(module: ModuleType, make: Callable, mode: str, folder: Path) -> Callable:
    rng = np.random.default_rng(0)
    if module.__name__ == "oarlock":
        return with_paddle.prepare_forward(module, make, rng, mode, folder)
    if module.__name__ == "torch":
        return with_torch.prepare_forward(module, make, rng, folder)
    network = with_onnx.load(module, str(folder / "model.onnx"))
    return partial(network, list(np.load(folder / "inputs.npz").values()))


def main(module_name: str, name: str, mode: str, size: str, folder: str) -> None:
    reports = open_reports()
    module = importlib.import_module(module_name)
    make = partial(MODELS[name], batch=1, **({"size": int(size)} if int(size) else {}))
    forward = prepare(module, make, mode, Path(folder))

    def run(steps: int) -> None:
        for _ in range(steps):
            forward()

    run(4)
    result = np.ravel(forward().tolist())
    ready = {"version": module.__version__, "sample": result[:: result.size // 499 + 1].tolist()}
    print(json.dumps(ready), file=reports)
    serve(run, module, reports)


if __name__ == "__main__":
    main(*sys.argv[1:])
