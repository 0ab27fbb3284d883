"""Paddle's side of test_exported.py: `exporting.py export|run|tune FOLDER`.

`export` also makes the archives of tests/data, with the release of Paddle that each is named after:
pack the folder's .json or .pdmodel files and its .pdiparams files.
"""

import contextlib
import os
import pickle
import sys
import warnings
from pathlib import Path

os.environ["CASES_FRAMEWORK"] = "paddle"
sys.path.append(str(Path(__file__).parents[1] / "python/support"))

import paddle

import exported_cases as cases


def remove_tracebacks(path):
    """Each op has one, with the paths of the machine that exported it."""
    program = paddle.base.proto.framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for attribute in (x for block in program.blocks for op in block.ops for x in op.attrs):
        if attribute.name == "op_callstack":
            attribute.strings[:] = ["a traceback"]
    path.write_bytes(program.SerializeToString())


def export(folder):
    """Writes each case, and returns what it gives in eager mode."""
    is_old = paddle.__version__.startswith("2.")
    found = {}
    for name in cases.EXPORTED.keys() - (cases.NOT_IN_PADDLE_2 if is_old else set()):
        model = cases.model(name)
        found[name] = [cases.outputs(model, name, sizes) for sizes in cases.SIZES]
        paddle.jit.save(cases.model(name), f"{folder}/{name}", cases.input_spec(name))
        if is_old:
            remove_tracebacks(Path(folder, f"{name}.pdmodel"))
    return found


def predictions(prefix, name):
    config = paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
    config.disable_glog_info()
    config.disable_mkldnn()  # Its passes give wrong results for several of Paddle's own exports.
    predictor = paddle.inference.create_predictor(config)
    return [cases.predict(predictor, name, sizes) for sizes in cases.SIZES]


def run(folder):
    """What Paddle Inference and a loaded layer give for each case, or the error."""
    found = {}
    for name in cases.WRITTEN:
        try:
            layer = paddle.jit.load(f"{folder}/{name}")
            found[name] = predictions(f"{folder}/{name}", name)
            found[name] += [cases.outputs(layer, name, sizes) for sizes in cases.SIZES]
        except Exception as error:
            found[name] = repr(error)
    return found


def tune(folder):
    return cases.fine_tune(f"{folder}/classifier")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, folder = sys.argv[1:]
    with contextlib.redirect_stdout(sys.stderr):
        result = {"export": export, "run": run, "tune": tune}[job](folder)
    Path(folder, f"{job}.pickle").write_bytes(pickle.dumps(result))
