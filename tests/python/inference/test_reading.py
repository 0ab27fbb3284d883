"""Paddle's exported programs give what their sources give, or one clear error."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from oarlock import _C
from support import exported_cases as cases
from support.exported import RELEASES, assert_same_outputs, edit_json, predictor_of

SIZES = cases.SIZES[0]


def expected(name, sizes):
    if name != "static_graph_ops":
        return cases.outputs(cases.model(name), name, sizes)
    x = cases.inputs(name, sizes)["x"]
    return [x * 2 + 1, x.sum().reshape(1) + 2]


def named(ops, name):
    return next(op for op in ops if op["#"] == f"1.{name}")


def set_attribute(op, name, kind, value):
    op["A"] = [a for a in op["A"] if a["N"] != name] + [{"N": name, "AT": {"#": kind, "D": value}}]


@pytest.mark.parametrize(
    ("release", "name"),
    [
        (release, name)
        for release in RELEASES
        for name in cases.CASES | cases.REWRITTEN
        if release != "2.6" or name not in cases.NOT_IN_PADDLE_2
    ],
)
def test_an_export_gives_its_sources_outputs(exports, release, name):
    prefix = exports[release] / name
    layer, predictor = paddle.jit.load(prefix), predictor_of(prefix)
    for sizes in cases.SIZES:
        assert_same_outputs(cases.outputs(layer, name, sizes), expected(name, sizes))
        assert_same_outputs(cases.predict(predictor, name, sizes), expected(name, sizes))


def test_the_cases_use_every_op(exports):
    programs = [*exports["3.3"].glob("*.json"), *exports["2.6"].glob("*.pdmodel")]
    used = {
        op.removesuffix("_") for path in programs for op in _C.summarize_program(bytes(path))[2]
    }
    unused = {op for op in _C.paddle_ops() if op.removesuffix("_") not in used}
    # Paddle exports none of these on a CPU. The next test has two, and test_writing.py the third.
    assert unused == {"builtin.slice", "sync_batch_norm_", "assert"}


def test_ops_that_only_other_exports_have(exports, classifier, tmp_path):
    edit_json(
        classifier, lambda ops, _: named(ops, "batch_norm_").update({"#": "1.sync_batch_norm_"})
    )
    found = cases.outputs(paddle.jit.load(classifier), "classifier", SIZES)
    assert_same_outputs(found, expected("classifier", SIZES))

    def slice_instead(ops, _):
        at, split = next((i, op) for i, op in enumerate(ops) if op["#"] == "0.split")
        ops[at : at + 1] = [{**split, "#": "0.slice", "O": [result]} for result in split["O"]]
        for i in range(len(split["O"])):
            set_attribute(ops[at + i], "index", "0.a_i32", i)

    (tmp_path / "parts.json").write_bytes((exports["3.3"] / "parts.json").read_bytes())
    edit_json(tmp_path / "parts", slice_instead)
    found = cases.outputs(paddle.jit.load(tmp_path / "parts"), "parts", SIZES)
    assert_same_outputs(found, expected("parts", SIZES))


@pytest.mark.parametrize("release", RELEASES)
def test_a_loaded_layer_has_paddles_names_and_its_sources_gradients(exports, release):
    with paddle.utils.unique_name.guard():
        layer = paddle.jit.load(exports[release] / "classifier")
    source = cases.model("classifier")
    image = paddle.to_tensor(cases.inputs("classifier", SIZES)["image"])
    for model in (layer.train(), source):
        model(image).square().sum().backward()
    assert list(layer.state_dict())[:2] == ["param_0", "param_1"]
    assert all(re.fullmatch(r"\w+_\d+\.[wb]_\d_0", p.name) for p in layer.parameters())
    ours = {p.numpy().tobytes(): p for p in layer.parameters()}
    for p in source.parameters():
        twin = ours[p.numpy().tobytes()]
        assert twin.stop_gradient == p.stop_gradient
        if not p.stop_gradient:
            assert_same_outputs([twin.grad.numpy()], [p.grad.numpy()])


@pytest.mark.parametrize("release", RELEASES)
def test_state_gradients_and_copies(exports, release):
    layer, source = paddle.jit.load(exports[release] / "stateful"), cases.model("stateful")
    x = paddle.ones([2, 4, 6])
    for _ in range(3 if release == "3.3" else 1):  # Paddle 2 exports no write to the buffer.
        found, wanted = layer(x), source(x)
        assert_same_outputs(cases.flat(found), cases.flat(wanted))
    for y in (found[0], wanted[0]):
        y.sum().backward()
    (weight,) = (p for p in layer.parameters() if p.shape == [6])
    # Paddle 2's file has the detach, but nothing of no_grad, so three of four paths count, not two.
    factor = 1 if release == "3.3" else 1.5
    assert_same_outputs([weight.grad.numpy()], [source.w.grad.numpy() * factor])
    with paddle.no_grad():
        found[1].zero_()
        found[2].zero_()
    assert found[0].all() and x.all()


def test_paddle_2_rounds_halves_away_from_zero(exports):
    x = paddle.tile(paddle.to_tensor([-2.5, -0.5, 0.5, 1.5, 2.5, 2.4]), [1, 4, 1])
    assert paddle.jit.load(exports["2.6"] / "rounding")(x)[2][0, 0].tolist() == [-3, -1, 1, 2, 3, 2]


@pytest.mark.parametrize("name", ["growing_list", "classifier"])
def test_it_can_be_saved_in_our_format(exports, tmp_path, name):
    paddle.jit.save(paddle.jit.load(exports["2.6"] / name), tmp_path / "again")
    found = cases.outputs(paddle.jit.load(tmp_path / "again.oarlock"), name, SIZES)
    assert_same_outputs(found, expected(name, SIZES))


def test_all_that_is_unsupported_is_listed_at_once(classifier):
    def spoil(ops, _):
        named(ops, "hardswish")["#"] = "1.quantize_linear"
        named(ops, "prelu")["#"] = "custom_op.mine"
        set_attribute(named(ops, "conv2d"), "fuse_activation", "0.a_str", "relu")
        set_attribute(named(ops, "pool2d"), "pooling_type", "0.a_str", "lp")
        set_attribute(named(ops, "matmul"), "use_cudnn", "0.a_bool", True)
        named(ops, "flatten")["I"] *= 2

    edit_json(classifier, spoil)
    with pytest.raises(NotImplementedError, match=re.escape(f"{classifier}.json")) as caught:
        paddle.jit.load(classifier)
    assert str(caught.value).partition("support: ")[2].split("; ") == [
        'conv2d (fuse_activation="relu")',
        "custom_op.mine",
        "flatten (the operand '1')",
        'pool2d (pooling_type="lp")',
        "quantize_linear",
    ]


def test_a_result_that_is_not_computed_cannot_be_used(classifier):
    def fetch_statistics(ops, _):
        named(ops, "hardswish")["I"] = [{"%": named(ops, "batch_norm_")["O"][3]["%"]}]

    edit_json(classifier, fetch_statistics)
    with pytest.raises(NotImplementedError, match=r"hardswish .*only training needs"):
        paddle.jit.load(classifier)


def test_a_slice_of_a_tensor_without_axes_is_refused(exports, tmp_path):
    (tmp_path / "slices.json").write_bytes((exports["3.3"] / "slices.json").read_bytes())
    edit_json(tmp_path / "slices", lambda ops, _: named(ops, "data")["O"][0]["TT"]["D"][1].clear())
    with pytest.raises(NotImplementedError, match="its operand has no axes"):
        paddle.jit.load(tmp_path / "slices")


def test_a_newer_file_is_refused(classifier):
    edit_json(classifier, lambda _, content: content["base_code"].update(version=5))
    with pytest.raises(ValueError, match=r"net\.json.*version 5.*upgrade"):
        paddle.jit.load(classifier)


@pytest.mark.parametrize("file", ["3.3/.json", "3.3/.pdiparams", "2.6/.pdmodel"])
def test_a_cut_file_is_named(exports, tmp_path, file):
    release, suffix = file.split("/")
    for path in exports[release].glob("classifier.*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    path = tmp_path / f"classifier{suffix}"
    whole = path.read_bytes()
    for length in range(0, len(whole) - 1, len(whole) // 37):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=re.escape(str(path))):
            paddle.jit.load(tmp_path / "classifier")


def test_the_weights_of_another_model_are_refused(exports, classifier):
    weights = Path(f"{classifier}.pdiparams")
    own = weights.read_bytes()
    for data in ((exports["3.3"] / "norms.pdiparams").read_bytes(), own + own):
        weights.write_bytes(data)
        with pytest.raises(ValueError, match=r"net\.pdiparams.*another program"):
            paddle.jit.load(classifier)
    weights.unlink()
    with pytest.raises(FileNotFoundError, match=r"net\.pdiparams"):
        paddle.jit.load(classifier)


def test_a_vast_weight_is_refused_before_it_is_allocated(classifier):
    edit_json(
        classifier,
        lambda ops, _: [op["O"]["TT"]["D"].__setitem__(1, [-1]) for op in ops if op["#"] == "p"],
    )
    desc = b"\x08\x05\x10" + b"\x80" * 6 + b"\x01"
    Path(f"{classifier}.pdiparams").write_bytes(bytes(16) + np.int32(len(desc)).tobytes() + desc)
    with pytest.raises(ValueError, match="it is cut"):
        paddle.jit.load(classifier)


@pytest.mark.parametrize("start", ["\ufeff", "\r\n", "\n"])
def test_json_from_an_editor_loads(classifier, start):
    path = Path(f"{classifier}.json")
    path.write_bytes((start + json.dumps(json.loads(path.read_text()), indent=2) + "\r\n").encode())
    assert_same_outputs(
        cases.predict(predictor_of(classifier), "classifier", SIZES), expected("classifier", SIZES)
    )


def test_a_model_is_found_by_its_file_or_its_folder(exports, classifier):
    (classifier.parent / "settings.json").write_text("{}")
    layers = [paddle.jit.load(path) for path in (f"{classifier}.json", classifier.parent)]
    layers.append(
        paddle.jit.load(
            classifier.parent, model_filename="net.json", params_filename="net.pdiparams"
        )
    )
    for layer in layers:
        assert_same_outputs(
            cases.outputs(layer, "classifier", SIZES), expected("classifier", SIZES)
        )
    with pytest.raises(ValueError, match="several programs"):
        paddle.jit.load(exports["3.3"])
    with pytest.raises(FileNotFoundError, match=r"absent\.oarlock.*absent\.json"):
        paddle.jit.load(classifier.parent / "absent")


def test_inspect(classifier):
    command = [sys.executable, "-m", "oarlock", "inspect", classifier]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (
        "image: float32 [?, 4, ?, ?]" in done.stdout
        and "fetch_name_0: float32 [?, 3]" in done.stdout
    )
    assert re.search(r"3 batch_norm_", done.stdout)
    edit_json(classifier, lambda ops, _: named(ops, "prelu").update({"#": "1.odd\x1b[2J"}))
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stdout.endswith("Unsupported:\n  'odd\\x1b[2J'\n")
