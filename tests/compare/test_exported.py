"""Paddle's exports run here, and ours run in Paddle."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import oarlock as paddle
from support import exported_cases as cases
from support.exported import assert_same_outputs, edit_json, predictor_of


def on_paddle(job, folder):
    if not (python := os.environ.get("PADDLE_PYTHON")):
        pytest.skip("PADDLE_PYTHON names no interpreter that has Paddle")
    command = [python, Path(__file__).with_name("exporting.py"), job, folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    if done.returncode:
        sys.exit(done.stderr[-4000:])
    return pickle.loads((folder / f"{job}.pickle").read_bytes())


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs")
    return folder, on_paddle("export", folder)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ours")
    for name in cases.WRITTEN:
        paddle.jit.save(cases.model(name), folder / name, cases.input_spec(name), format="paddle")
    return folder, on_paddle("run", folder)


@pytest.mark.parametrize("name", cases.EXPORTED)
def test_paddles_export_gives_paddles_outputs(theirs, name):
    folder, expected = theirs
    layer, predictor = paddle.jit.load(folder / name), predictor_of(folder / name)
    for sizes, outputs in zip(cases.SIZES, expected[name], strict=True):
        assert_same_outputs(cases.outputs(layer, name, sizes), outputs)
        assert_same_outputs(cases.predict(predictor, name, sizes), outputs)


@pytest.mark.parametrize("name", cases.WRITTEN)
def test_our_export_gives_our_outputs_in_paddle(ours, name):
    found = ours[1][name]
    assert not isinstance(found, str), found
    for sizes, outputs in zip(cases.SIZES * 2, found, strict=True):
        assert_same_outputs(outputs, cases.outputs(cases.model(name), name, sizes))


@pytest.mark.parametrize("exporter", ["theirs", "ours"])
def test_a_classifier_is_tuned_from_its_files_as_in_paddle(request, exporter):
    folder, _ = request.getfixturevalue(exporter)
    edit_json(folder / "classifier", lambda ops, content: content.pop("oarlock", None))
    found, expected = cases.fine_tune(folder / "classifier"), on_paddle("tune", folder)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-4, atol=1e-5, err_msg=name)
