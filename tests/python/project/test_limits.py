"""The limits of docs/limits.md: what is at one works, and what is past it is refused at once."""

import io
import itertools
import json
import math
import os
import pickle
import resource
import struct
import subprocess
import sys

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from support.confinement import SPARE_BYTES, allow_seconds, check_confined

TOO_DEEP = "hold themselves, or nest past Python's recursion limit"
DEEP = 200
PAST_RECURSION = 20 * sys.getrecursionlimit()
HEADER_BYTES = 100_000_000
WINDOW = 2**31 - 1
REPEATS = "repeats its objects past the limit"
SHARED_TUPLE = b")" + b"2\x86" * 60  # Each level is the one before, twice.


def nest(depth, leaf=1.0, wrap=lambda item: [item]):
    for _ in range(depth):
        leaf = wrap(leaf)
    return leaf


def shared(depth):
    """A few lists that stand for 2 ** depth numbers."""
    return nest(depth, wrap=lambda item: [item, item])


def chain(length):
    """Each link holds the one before, so it is deep, but nothing need recurse."""
    return list(itertools.accumulate(range(length), lambda before, i: (i, before)))


def endless():
    items = []
    items.append(items)
    return items


def saved(value):
    paddle.save(value, "state")
    return paddle.load("state")


def unpickled(body):
    with open("state", "wb") as file:
        file.write(b"\x80\x04" + body + b".")
    return paddle.load("state")


def claim(opcode, size, code="<Q"):
    return unpickled(opcode + struct.pack(code, size) + b"x")


def called(name, arguments):
    return unpickled(b"c%b\n(%btR" % (name, arguments))


def shared_piece():
    return b"}VUnpackBigParamInfor@@\n}Vw\n}Vslices\n]%basss" % SHARED_TUPLE


def copies_of_a_list():
    return b"cbuiltins\ntuple\n\x94(%bl\x85\x94(%bl" % (b"N" * 50_000, b"h\0h\1R" * 10_000)


def equal_hashes():
    keys = (pickle.dumps(i * sys.hash_info.modulus, 2)[2:-1] for i in range(50_000))
    return b"(%b\x91" % b"".join(keys)


def safetensors(header, claimed=None, file_size=0):
    text = json.dumps(header).encode()
    with open("state", "wb") as file:
        file.write(struct.pack("<Q", claimed or len(text)) + text)
        file.truncate(max(file_size, file.tell()))
    return paddle.load_safetensors("state")


def entry(shape, size):
    return {"x": {"dtype": "U8", "shape": shape, "data_offsets": [0, size]}}


def program(depth):
    paddle.jit.save(lambda x: nest(depth, x + 1), "model", [paddle.static.InputSpec([2])])
    return paddle.jit.load("model")(paddle.ones([2]))


def static(value, **options):
    return paddle.jit.to_static(lambda items: items, **options)(value)


def recomputed(value):
    return paddle.autograd.recompute(
        lambda x, _: x * 2, paddle.ones([2], requires_grad=True), value
    )


def pooled(stride):
    return F.max_pool2d(paddle.ones([1, 1, 2, 2]), 2, stride)


def with_threads(count):
    paddle.set_num_threads(count)
    return True


def long_axis():
    return paddle.from_dlpack(np.lib.stride_tricks.as_strided(np.ones(1, "int8"), [2**40], [0]))


AT = {
    "axes": lambda: (paddle.ones([1] * 15 + [2]) + 1).sum(15).ndim == 15,
    "nested lists": lambda: paddle.to_tensor(nest(16)).ndim == 16,
    "elements": lambda: paddle.zeros([2**58 - 1, 0]).exp().shape == [2**58 - 1, 0],
    "long axis": lambda: long_axis()[2**40 - 2 :].tolist() == [1, 1],
    "integer": lambda: paddle.full([], 2**63 - 1, "int64").item() == 2**63 - 1,
    "many pieces": lambda: len(paddle.ones([50_000]).split([1] * 50_000)) == 50_000,
    "window": lambda: pooled(WINDOW).shape == [1, 1, 1, 1],
    "threads": lambda: with_threads(1024),
    "checkpoint": lambda: saved(nest(DEEP)) == nest(DEEP),
    "checkpoint of a chain": lambda: len(saved(chain(1500))) == 1500,
    "range": lambda: paddle.to_tensor(range(2**61, 2**61 - 3, -2)).tolist() == [2**61, 2**61 - 2],
    "checkpoint of shared lists": lambda: len(saved({"a": {"b": shared(60)}})["a"]["b"]) == 2,
    "static function": lambda: static(nest(DEEP), full_graph=True) == nest(DEEP),
    "recompute": lambda: recomputed(nest(DEEP)).tolist() == [2, 2],
    "program": lambda: len(program(50)) == 1,
    "safetensors axes": lambda: safetensors(entry([0] * 16, 0))["x"].ndim == 16,
}
AXES = "17 axes are more than the limit of 16"
PAST = {
    "axes": (lambda: paddle.ones([1] * 17), ValueError, AXES),
    "new axis": (lambda: paddle.ones([1] * 16)[None], ValueError, AXES),
    "stacked axis": (lambda: paddle.stack([paddle.ones([1] * 16)]), ValueError, AXES),
    "nested lists": (lambda: paddle.to_tensor(nest(17)), ValueError, AXES),
    "deep lists": (lambda: paddle.to_tensor(nest(PAST_RECURSION)), ValueError, "nested more than"),
    "endless lists": (lambda: paddle.to_tensor(endless()), ValueError, "nested more than"),
    "deep shape": (lambda: paddle.ones(nest(PAST_RECURSION)), TypeError, "list of integers"),
    "shared shape": (lambda: paddle.ones(shared(60)), TypeError, "list of integers"),
    "shared in a dict": (lambda: paddle.ones({1: shared(60)}), TypeError, "list of integers"),
    "shared sizes": (lambda: paddle.create_parameter(shared(60), "float32"), TypeError, "sizes"),
    "shared padding": (
        lambda: F.max_pool2d(paddle.ones([1, 1, 2, 2]), 2, padding=shared(60)),
        ValueError,
        "padding must be",
    ),
    "range": (lambda: paddle.to_tensor(range(2**40)), MemoryError, "8.00 TiB"),
    "range as an index": (lambda: paddle.ones([2])[range(2**31)], MemoryError, "16.0 GiB"),
    "elements": (lambda: paddle.zeros([2**58, 0]), ValueError, r"limit is 2\^58 - 1"),
    "product": (lambda: paddle.zeros([2**32, 2**32]), ValueError, "too many elements"),
    "memory": (lambda: paddle.zeros([2**33]), MemoryError, "cannot allocate 34359738368 bytes"),
    "buffer": (lambda: paddle.empty([2**48 + 1], "int8"), MemoryError, "cannot allocate"),
    "integer": (lambda: paddle.full([], 2**63, "int64"), ValueError, "does not fit 64 bits"),
    "integers": (lambda: paddle.ones(range(2**26 + 1)), ValueError, "limit of 67108864"),
    "pieces": (lambda: paddle.empty([2**26 + 1, 0]).unbind(), ValueError, "limit of 67108864"),
    "window": (lambda: pooled(WINDOW + 1), ValueError, f"between 1 and {WINDOW}"),
    "polygamma": (lambda: paddle.polygamma(paddle.ones([]), 171), ValueError, r"\[0, 170\]"),
    "threads": (lambda: with_threads(1025), ValueError, "from 1 to 1024"),
    "save": (lambda: saved(nest(PAST_RECURSION)), RecursionError, TOO_DEEP),
    "load endless": (lambda: saved(endless()), ValueError, TOO_DEEP),
    "load lists": (lambda: unpickled(b"]" * 10**5 + b"a" * (10**5 - 1)), ValueError, TOO_DEEP),
    "load tuples as a key": (
        lambda: unpickled(b"})" + b"\x85" * 10**6 + b"Ns"),
        ValueError,
        TOO_DEEP,
    ),
    "claimed bytes": (lambda: claim(b"\x8e", 2**30), ValueError, "claims 1073741824 more bytes"),
    "claimed bytearray": (lambda: claim(b"\x96", 2**30), ValueError, "claims 1073741824 more"),
    "claimed text": (lambda: claim(b"X", 2**30, "<I"), ValueError, "claims 1073741824 more"),
    "claimed frame": (lambda: claim(b"\x95", 2**62), ValueError, f"claims {2**62} more"),
    "claimed objects": (lambda: claim(b"Nr", 2**26, "<I"), ValueError, "claims 67108864 objects"),
    "shared key": (lambda: unpickled(b"}" + SHARED_TUPLE + b"Ns"), ValueError, REPEATS),
    "shared member": (lambda: unpickled(b"(" + SHARED_TUPLE + b"\x91"), ValueError, REPEATS),
    "shared in set()": (
        lambda: called(b"builtins\nset", b"]%ba" % SHARED_TUPLE),
        ValueError,
        REPEATS,
    ),
    "shared encoding": (
        lambda: called(b"_codecs\nencode", b"N" + SHARED_TUPLE),
        ValueError,
        "latin1",
    ),
    "shared piece": (lambda: unpickled(shared_piece()), ValueError, "cannot read"),
    "copies of a list": (lambda: unpickled(copies_of_a_list()), ValueError, REPEATS),
    "equal hashes": (lambda: unpickled(equal_hashes()), ValueError, REPEATS),
    "long endless list": (
        lambda: unpickled(b"]\x94(%bh\0e" % (b"N" * 10**5)),
        ValueError,
        TOO_DEEP,
    ),
    "static result": (lambda: static(nest(PAST_RECURSION)), RecursionError, TOO_DEEP),
    "static endless": (lambda: static(endless(), full_graph=True), RecursionError, TOO_DEEP),
    "recompute": (lambda: recomputed(endless()), RecursionError, TOO_DEEP),
    "deep header": (lambda: safetensors({"x": nest(128)}), ValueError, "nested more than 128 deep"),
    "program": (lambda: program(128), ValueError, "nested more than 128 deep"),
    "deep program": (lambda: program(PAST_RECURSION), RecursionError, TOO_DEEP),
    "header": (
        lambda: safetensors({}, HEADER_BYTES + 1, 2 * HEADER_BYTES),
        ValueError,
        f"header of {HEADER_BYTES + 1}",
    ),
    "claimed header": (lambda: safetensors({}, HEADER_BYTES), ValueError, "header of 100000000"),
    "claimed tensor": (lambda: safetensors(entry([2**30], 2**30)), ValueError, "1073741824 bytes"),
    "safetensors axes": (lambda: safetensors(entry([0] * 17, 0)), ValueError, AXES),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


@pytest.mark.parametrize("name", AT)
def test_at_a_limit(name):
    def check():
        assert AT[name]()

    check_confined(check)


# With room to spare, a refusal could come after the memory is spent. Without, it could be a crash.
@pytest.mark.parametrize("spare_bytes", [SPARE_BYTES // 4, 4 << 30], ids=["tight", "roomy"])
@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(name, spare_bytes):
    function, error, words = PAST[name]

    def check():
        before = peak_bytes()
        allow_seconds(2)
        with pytest.raises(error, match=words):
            function()
        assert peak_bytes() - before < 64 << 20
        assert paddle.ones([1000]).sum().item() == 1000

    check_confined(check, spare_bytes)


def test_copies_of_one_tensor_in_a_checkpoint():
    def check():
        tensor = paddle.ones([1 << 20], "int8")
        assert len(saved([tensor] * 64)) == 64
        with pytest.raises(ValueError, match=REPEATS):
            saved([tensor] * 10_000)

    check_confined(check, 1 << 30)


@pytest.mark.parametrize("x", [2, 100, 2000])
def test_the_highest_order_of_polygamma(x):
    exact = -sum(math.factorial(170) / (x + k) ** 171 for k in range(1000))
    got = paddle.full([], x, "float64").polygamma(170).item()
    assert got == pytest.approx(exact, rel=1e-12, abs=0)


def test_the_longest_safetensors_header():
    with open("state", "wb") as file:
        file.write(struct.pack("<Q", HEADER_BYTES))
        file.write(json.dumps(entry([0], 0)).encode().ljust(HEADER_BYTES))

    def check():
        allow_seconds(30)
        assert list(paddle.load_safetensors("state")) == ["x"]

    check_confined(check, 8 * HEADER_BYTES)


# A new process, since the first exception in one allocates too.
SHORT_OF_MEMORY = """
import oarlock as paddle
from support.confinement import run_confined
state = {f"t{i}": paddle.zeros([0]) for i in range(30_000)}
paddle.save_safetensors(state, "state")
calls = [lambda: paddle.load_safetensors("state"), lambda: paddle.save_safetensors(state, "copy")]
for megabytes in [0, 1, 2, 4, 8, 16, 64]:
    for _, fault in run_confined(lambda call: call() is None, calls, megabytes << 20):
        print(str(fault).split(":")[0])
"""


# Without padding, glibc fills the address space to its last page.
@pytest.mark.parametrize("malloc", [{}, {"MALLOC_TOP_PAD_": "0"}], ids=["usual", "unpadded"])
def test_a_long_header_and_too_little_memory(malloc):
    environment = os.environ | malloc | {"PYTHONPATH": os.pathsep.join(sys.path)}
    said = subprocess.check_output([sys.executable, "-c", SHORT_OF_MEMORY], env=environment)
    assert set(said.decode().splitlines()) == {"MemoryError", "None"}


@pytest.mark.parametrize("protocol", range(6))
def test_checking_a_pickle_passes_every_protocol_and_leaves_the_next_one(protocol):
    twice = ["é" * 300, (1, 2**70, -1.5, None, True)]
    value = {"a": twice, "b": twice, (1, (2,)): {"c": [[i] for i in range(1500)]}}
    stream = io.BytesIO(pickle.dumps(value, protocol) + pickle.dumps(7, protocol))
    assert (paddle.load(stream), paddle.load(stream)) == (value, 7)


@pytest.mark.parametrize(("shapes", "compiles"), [(64, 64), (65, 66)])
def test_a_static_function_keeps_64_programs(shapes, compiles):
    function = paddle.jit.to_static(lambda x: x.exp() + 1)
    for length in [*range(2, shapes + 2), 2]:
        for _ in range(2):  # Without replays between, it would turn to running eagerly.
            function(paddle.ones([length]))
    assert paddle.jit.explain(function).compiles == compiles


@pytest.mark.parametrize(("shapes", "is_kept"), [(32, True), (33, False)])
def test_a_static_function_keeps_32_traces(shapes, is_kept):
    function = paddle.jit.to_static(lambda x: x.exp() + 1, full_graph=True)
    inputs = [paddle.ones([length]) for length in range(2, shapes + 2)]
    for x in inputs:
        for _ in range(3):
            function(x)
    skips = paddle.jit.explain(function).skips
    function(inputs[0])
    assert paddle.jit.explain(function).skips == skips + is_kept


def test_the_cache_of_freed_memory_keeps_to_its_flag(set_flags):
    set_flags(allocator_cache_mb=8)
    paddle.device.empty_cache()
    buffers = [paddle.empty([1 << 20], "int8") for _ in range(20)]
    buffers.clear()
    assert 4 << 20 < paddle.device.memory_stats()["cached_bytes"] <= 8 << 20
