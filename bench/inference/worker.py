"""`worker.py ENGINE MODEL NETWORK THREADS JOB`: prints one measurement as JSON."""

import importlib
import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Network = Callable[[Array], Any]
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


def image(shape: Shape) -> Array:
    return np.random.default_rng(0).random(shape, dtype="float32") * 2 - 1


def load_paddle(folder: str, threads: int) -> Network:
    from paddle import inference

    config = inference.Config(f"{folder}/inference.pdmodel", f"{folder}/inference.pdiparams")
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_mkldnn_cache_capacity(10)  # As PaddleOCR does; without it, memory grows.
    config.set_cpu_math_library_num_threads(threads)
    predictor = inference.create_predictor(config)
    source = predictor.get_input_handle(predictor.get_input_names()[0])
    result = predictor.get_output_handle(predictor.get_output_names()[0])

    def run(x: Array) -> Any:
        source.copy_from_cpu(x)
        predictor.run()
        return result.copy_to_cpu()

    return run


def load(engine: str, model: str, threads: int) -> Network:
    if engine == "paddle":
        return load_paddle(model, threads)
    sys.path.append(str(Path(__file__).parents[1]))
    with_onnx = importlib.import_module("with_onnx")
    path = f"{model}/inference.pdmodel" if engine == "openvino" else model
    network = with_onnx.load(importlib.import_module(engine), path)
    return lambda x: network([x])


def seconds(network: Network, shapes: Iterable[Shape]) -> list[float]:
    times = []
    for x in map(image, shapes):
        start = time.perf_counter()
        network(x)
        times.append(time.perf_counter() - start)
    return times


def measure(start_network: Callable[[], Network], name: str) -> dict[str, Any]:
    repeated, *changing = SHAPES[name]
    x = image(repeated)
    start = time.perf_counter()
    network = start_network()
    output = network(x)
    found = {
        "first": time.perf_counter() - start,
        "sample": output.ravel()[:: output.size // 997 + 1].tolist(),
    }
    del output
    found["repeated"] = statistics.median(seconds(network, [repeated] * 21))
    found["changing"] = statistics.mean(seconds(network, changing))
    return found | {"peak": megabytes("VmHWM")}


def soak(network: Network) -> list[float]:
    """Resident memory after each thousand of 5,000 shapes."""
    shapes = [(1, 3, h, w) for h, w in itertools.product(range(32, 82), range(100, 200))]
    np.random.default_rng(0).shuffle(shapes)
    resident = []
    for start in range(0, len(shapes), 1000):
        seconds(network, shapes[start : start + 1000])
        resident.append(megabytes("VmRSS"))
    return resident


if __name__ == "__main__":
    engine, model, name, threads, job = sys.argv[1:]
    start_network = partial(load, engine, model, int(threads))
    print(json.dumps(soak(start_network()) if job == "soak" else measure(start_network, name)))
