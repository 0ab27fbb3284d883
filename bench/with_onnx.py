"""OpenVINO and ONNX Runtime, on a model that PyTorch exported. Both are held to float32."""

import os
from collections.abc import Callable
from types import ModuleType

import numpy as np

Network = Callable[[list[np.ndarray]], np.ndarray]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def load(runtime: ModuleType, path: str) -> Network:
    threads = len(os.sched_getaffinity(0))
    if runtime.__name__ == "openvino":
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
        request = runtime.Core().compile_model(path, "CPU", settings).create_infer_request()
        return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]
