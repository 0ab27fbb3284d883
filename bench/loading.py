"""Times a DataLoader's workers, `save` and `load`. Each framework runs `loading.py MODULE`."""

import importlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np


def best_of(count: int, run: Callable[[], Any]) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def epoch(module: ModuleType, shape: tuple[int, ...], batches: int) -> float:
    data = module.utils.data if module.__name__ == "torch" else module.io
    sample = np.ones(shape, "float32")

    class Samples(data.Dataset):
        def __len__(self) -> int:
            return 32 * batches

        def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
            return sample, index

    loader = data.DataLoader(Samples(), batch_size=32, num_workers=2, persistent_workers=True)
    return best_of(4, lambda: [len(images) for images, _ in loader])


def measure(module: ModuleType) -> dict[str, float]:
    times = {
        "40 batches of 19 MB": epoch(module, (3, 224, 224), 40),
        "400 batches of 100 KB": epoch(module, (1, 28, 28), 400),
    }
    for count in (50, 5000):
        state = {str(i): module.randn([50_000_000 // count]) for i in range(count)}
        with tempfile.TemporaryDirectory() as folder:
            label, path = f"200 MB in {count} tensors", f"{folder}/state"
            times[f"save {label}"] = best_of(3, lambda: module.save(state, path))  # noqa: B023
            times[f"load {label}"] = best_of(3, lambda: module.load(path))  # noqa: B023
    return times


def compare(pythons: dict[str, str], script: str = __file__) -> None:
    ours, theirs = (
        json.loads(subprocess.check_output([pythons[name], script, name]))
        for name in ("oarlock", "torch")
    )
    print(f"\n{'Oarlock ms':>12}{'PyTorch ms':>12}{'ratio':>8}")
    for label, own in ours.items():
        print(f"{1000 * own:12.3f}{1000 * theirs[label]:12.3f}{own / theirs[label]:8.2f}  {label}")


if __name__ == "__main__":
    print(json.dumps(measure(importlib.import_module(sys.argv[1]))))
