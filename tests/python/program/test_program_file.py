"""The stored format: old files load, damaged ones are refused by name, and none crashes."""

import json
import random
import zlib

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from support import ROOT
from support.graphs import run_alone
from support.saving import ROWS, assert_same

DATA = ROOT / "tests/data"
VERSION_1 = (DATA / "program_v1.oarlock").read_bytes()
X = np.random.default_rng(0).normal(size=(7, 4)).astype("float32")


def split(data):
    length = int.from_bytes(data[:8], "little")
    return json.loads(data[8 : 8 + length]), data[8 + length :]


def joined(header, weights):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + weights


def with_program(text):
    header, weights = split(VERSION_1)
    header["__metadata__"].update(program=text, crc32=f"{zlib.crc32(text.encode()):08x}")
    return joined(header, weights)


def load(folder, data):
    (folder / "model.oarlock").write_bytes(data)
    return paddle.jit.load(folder / "model")


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("x", [X, -X, X[:2] * 9])
def test_a_file_of_version_1_still_works(x, training):
    """Never write the file anew. tests/data/README.md has the model that it came from."""
    model = paddle.jit.load(DATA / "program_v1").train(training)
    state = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
    h = x @ state["linear.weight"] + state["linear.bias"]
    mean, variance = state["norm._mean"], state["norm._variance"]
    if training:
        mean, variance = h.mean(0), h.var(0)
    h = np.tanh((h - mean) / np.sqrt(variance + 1e-5) * state["norm.weight"] + state["norm.bias"])
    h = h * [1, 2, 3] if x.sum() > 0 else h[:, ::-1]
    while np.abs(h).max() > 0.5:
        h = h / 2
    np.testing.assert_allclose(model(paddle.to_tensor(x)).numpy(), h / (len(x) + 1), rtol=1e-3)
    assert model.calls.item() == state["calls"] + 1


def test_a_file_that_views_channels_last_memory_still_works():
    model = paddle.jit.load(DATA / "program_v1_view")
    assert model(paddle.arange(4.0).reshape([1, 2, 1, 2])).tolist() == [0, 2, 1, 3]


def test_a_write_to_such_a_view_is_refused():
    view = paddle.jit.load(DATA / "program_v1_view")(paddle.ones([1, 2, 1, 2]))
    with pytest.raises(ValueError, match=r"this view is a copy.*save the program again"):
        view.zero_()


def test_a_file_with_channels_last_pooling_still_works():
    model = paddle.jit.load(DATA / "program_v1_nhwc")
    assert model(paddle.arange(8.0).reshape([1, 2, 2, 2])).tolist() == [[[[6, 7]]]]


def test_the_file_is_safetensors():
    state = paddle.jit.load(DATA / "program_v1").state_dict()
    weights = paddle.load_safetensors(DATA / "program_v1.oarlock")
    assert_same(weights["linear.weight"], state["linear.weight"].detach())


def edited(change):
    header, weights = split(VERSION_1)
    change(header, header["__metadata__"])
    return joined(header, weights)


def replaced(old, new):
    text = split(VERSION_1)[0]["__metadata__"]["program"]
    assert old in text
    return with_program(text.replace(old, new, 1))


DAMAGE = {
    "ends too early": b"",
    "bytes of data": VERSION_1[:-1],
    "program is damaged": VERSION_1.replace(b"tanh", b"sinh"),
    "tensor '.*' is damaged": VERSION_1[:-1] + bytes([VERSION_1[-1] ^ 1]),
    "version 2, which is newer": edited(lambda _, metadata: metadata.update(version="2")),
    "version '1x' is damaged": edited(lambda _, metadata: metadata.update(version="1x")),
    "no program": edited(lambda header, _: header.pop("__metadata__")),
    "'linear.bias' is missing": edited(lambda h, _: h.update(other=h.pop("linear.bias"))),
    r"'linear.weight' must be float32 of shape \[4, 3\]": edited(
        lambda header, _: header["linear.weight"].update(shape=[3, 4])
    ),
    "no function 'system'": replaced('"tanh"', '"system"'),
    "no parameter 'z'": replaced('"x":{', '"z":{'),
    "value 999 is used": replaced('{"value":0}', '{"value":999}'),
    "field 'extra' is unknown": replaced('"call"', '"extra":1,"call"'),
    "inside another": replaced('"calls"', '"linear"'),
    "nested more than": with_program('{"a":' + "[" * 200_000 + "]" * 200_000 + "}"),
    "malformed": with_program("{"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_refused_by_name(tmp_path, message):
    with pytest.raises(ValueError, match=f"model.oarlock.*{message}"):
        load(tmp_path, DAMAGE[message])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(OSError, match=r"absent\.oarlock"):
        paddle.jit.load(tmp_path / "absent")


def test_no_changed_byte_goes_unnoticed(tmp_path):
    rng = random.Random(0)
    for _ in range(400):
        data = bytearray(VERSION_1)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        with pytest.raises(ValueError, match=r"model\.oarlock"):
            load(tmp_path, data)


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], (dict, list)):
            yield from places_in(node[key])


def test_a_wrong_program_with_a_right_checksum_is_an_ordinary_error(tmp_path):
    text = split(VERSION_1)[0]["__metadata__"]["program"]
    strange = [None, True, -1, 0, 2**63, 0.5, "", "size.read", "control.cond", [], {}, [[]]]
    strange += [{"value": 0}, {"value": 2}, {"tensor": "calls"}, {"slice": [0, 0, 0]}]
    rng, outcomes = random.Random(0), {"refused": 0, "failed": 0, "ran": 0}
    for _ in range(1500):
        program = json.loads(text)
        # The loop is left alone, since a change could make it endless.
        loops = [n for n, key in places_in(program) if key == "call" and "while" in n[key]]
        in_loops = {id(node) for loop in loops for node, _ in places_in(loop)}
        node, key = rng.choice([p for p in places_in(program) if id(p[0]) not in in_loops])
        node[key] = rng.choice(strange)
        outcome = "refused"
        try:
            model = load(tmp_path, with_program(json.dumps(program)))
            outcome = "failed"
            model.train(rng.random() < 0.5)(paddle.to_tensor(X))
            outcome = "ran"
        except (ValueError, TypeError, IndexError, RuntimeError) as error:
            assert not isinstance(error, SystemError)
            assert outcome == "failed" or "model.oarlock" in str(error)
        outcomes[outcome] += 1
    assert min(outcomes.values()) > 20


def test_a_failed_write_keeps_the_old_program(tmp_path):
    paddle.jit.save(nn.Linear(4, 2), tmp_path / "model", [ROWS])
    old = (tmp_path / "model.oarlock").read_bytes()
    output = run_alone(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        spec = [paddle.static.InputSpec([None, 4])]
        try:
            paddle.jit.save(paddle.nn.Linear(4, 9000), {str(tmp_path / "model")!r}, spec)
        except OSError as error:
            print(error)
    """)
    assert "cannot write" in output
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


def test_an_endless_loop_can_be_interrupted(tmp_path):
    output = run_alone(f"""
        import signal
        def endless(x):
            return paddle.static.nn.while_loop(lambda y: y == y, lambda y: y + 1, [x])
        paddle.jit.save(endless, {str(tmp_path / "model")!r}, [paddle.ones([])])
        model = paddle.jit.load({str(tmp_path / "model")!r})
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            model(paddle.ones([]))
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert "stopped" in output
