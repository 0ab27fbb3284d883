"""Programs that release 0.1.0 stored give the results and gradients that they gave there.

tests/data/README.md describes the archives.
"""

import io
import json
import tarfile

import numpy as np
import pytest

import oarlock as paddle
from support import ROOT

DATA = ROOT / "tests/data"
FILES, CASES = {}, {}
for name in ("programs_v1.tar.xz", "programs_v1_numbers.tar.xz"):
    with tarfile.open(DATA / name) as archive:
        FILES.update({member.name: archive.extractfile(member).read() for member in archive})
    CASES.update(json.loads(FILES["cases.json"]))


def arrays(case, kind):
    return [np.load(io.BytesIO(FILES[path])) for path in CASES[case][kind]]


def results_and_gradients(model, inputs, differentiated):
    paddle.seed(0)
    tensors = [paddle.to_tensor(x) for x in inputs]
    for i in differentiated:
        tensors[i].stop_gradient = False
    results = model(*tensors)
    results = list(results) if isinstance(results, (list, tuple)) else [results]
    if tracked := [y for y in results if not y.stop_gradient]:
        # Uneven, since a gradient of ones hides mistakes in whatever permutes or normalizes.
        seeds = [np.cos(np.arange(int(y.size))).reshape(y.shape) for y in tracked]
        seeds = [paddle.to_tensor(s).astype(y.dtype) for s, y in zip(seeds, tracked, strict=True)]
        paddle.autograd.backward(tracked, seeds)
    gradients = [x.grad.to_dense() for x in tensors if x.grad is not None]
    return [tensor.numpy() for tensor in results + gradients]


@pytest.mark.parametrize("case", CASES)
def test_results_and_gradients_are_those_of_the_release(tmp_path, case):
    (tmp_path / "model.oarlock").write_bytes(FILES[CASES[case]["program"]])
    model = paddle.jit.load(tmp_path / "model")
    found = results_and_gradients(model, arrays(case, "inputs"), CASES[case]["differentiated"])
    for got, want in zip(found, arrays(case, "expected"), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind in "fc":
            scale = np.abs(want[np.isfinite(want)]).max(initial=1)
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * scale)
        else:
            np.testing.assert_array_equal(got, want)


def calls_in(data):
    """The name of each function that a stored file calls, at any depth."""
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    calls = set()
    json.loads(header["__metadata__"]["program"], object_hook=lambda x: calls.add(x.get("call")))
    return calls - {None}


def test_the_programs_call_every_function_of_the_release():
    rows = (DATA / "programs_v1_signatures.txt").read_text().splitlines()
    called = set().union(*(calls_in(FILES[case["program"]]) for case in CASES.values()))
    assert called == {row.partition("(")[0] for row in rows}
