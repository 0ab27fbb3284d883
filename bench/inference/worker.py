"""`worker.py FOLDER NETWORK THREADS JOB`: prints one measurement as JSON."""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

Shape = tuple[int, int, int, int]
# The repeated shape, and then shapes that each come once.
SHAPES: dict[str, list[Shape]] = {
    "det": [
        (1, 3, 736, 960),
        *((1, 3, 32 * h, 32 * w) for h in (14, 17, 20) for w in range(19, 23)),
    ],
    "rec": [(6, 3, 48, 320), *((1 + i % 6, 3, 48, 200 + 13 * i) for i in range(30))],
    "cls": [(6, 3, 48, 192), *((1 + i % 6, 3, 48, 120 + 3 * i) for i in range(60))],
}


def megabytes(key: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024


def image(shape: Shape) -> np.ndarray[Any, Any]:
    return np.random.default_rng(0).random(shape, dtype="float32") * 2 - 1


class Network:
    def __init__(self, folder: str, threads: int) -> None:
        from paddle import inference

        config = inference.Config(f"{folder}/inference.pdmodel", f"{folder}/inference.pdiparams")
        config.disable_glog_info()
        config.enable_mkldnn()
        config.set_mkldnn_cache_capacity(10)  # As PaddleOCR does; without it, memory grows.
        config.set_cpu_math_library_num_threads(threads)
        self._predictor = inference.create_predictor(config)
        self._input = self._predictor.get_input_handle(self._predictor.get_input_names()[0])
        self._output = self._predictor.get_output_handle(self._predictor.get_output_names()[0])

    def __call__(self, x: np.ndarray[Any, Any]) -> Any:
        self._input.copy_from_cpu(x)
        self._predictor.run()
        return self._output.copy_to_cpu()

    def seconds(self, shapes: Iterable[Shape]) -> list[float]:
        times = []
        for x in map(image, shapes):
            start = time.perf_counter()
            self(x)
            times.append(time.perf_counter() - start)
        return times


def measure(folder: str, name: str, threads: int) -> dict[str, Any]:
    repeated, *changing = SHAPES[name]
    x = image(repeated)
    start = time.perf_counter()
    network = Network(folder, threads)
    output = network(x)
    found = {
        "first": time.perf_counter() - start,
        "sample": output.ravel()[:: output.size // 997 + 1].tolist(),
    }
    del output
    found["repeated"] = statistics.median(network.seconds([repeated] * 11))
    found["changing"] = statistics.mean(network.seconds(changing))
    return found | {"peak": megabytes("VmHWM")}


def soak(folder: str, threads: int) -> list[float]:
    """Resident memory after each thousand of 5,000 shapes."""
    network = Network(folder, threads)
    shapes = [(1, 3, h, w) for h, w in itertools.product(range(32, 82), range(100, 200))]
    np.random.default_rng(0).shuffle(shapes)
    resident = []
    for start in range(0, len(shapes), 1000):
        network.seconds(shapes[start : start + 1000])
        resident.append(megabytes("VmRSS"))
    return resident


if __name__ == "__main__":
    folder, name, threads, job = sys.argv[1:]
    result = soak(folder, int(threads)) if job == "soak" else measure(folder, name, int(threads))
    print(json.dumps(result))
