"""Every public op, with wrong and extreme arguments: an answer or an exception, never a crash.

HOSTILE_SEED chooses other calls, and HOSTILE_CALLS how many each function gets. A failure prints
the call as an entry for `ONCE_FAILED`.
"""

import os
import random
import signal

import numpy as np
import pytest

import oarlock
from support.confinement import allow_seconds, check_confined
from support.hostile import T, call
from support.hostile.answers import REFERENCES
from support.hostile.judging import judge_all, run
from support.hostile.mutations import mutated
from support.hostile.seeds import public_names, seeds_of

SEED = os.environ.get("HOSTILE_SEED", "0")
CALLS = int(os.environ.get("HOSTILE_CALLS", "100"))

IMAGES = T((2, 3, 5, 6))
BILLIONS = range(2**31)
# Each with what its error must say, or None if it has an answer.
ONCE_FAILED = [
    (call("unique", T((2**40, 0)), axis=1), None),
    (call("argmin", IMAGES, axis=T((2,) * 16)), r"not a Tensor of shape \[2, 2, "),
    (call("zeros", BILLIONS), "2147483648 integers is longer than the limit"),
    (call("zeros", T((2**31,), "int64")), "2147483648 integers is longer than the limit"),
    (call("zeros", np.zeros((2**31, 0), int)), "must be an integer or a list of integers"),
    (call("create_parameter", BILLIONS, "float32"), "limit of 16 axes"),
    (call("nn.functional.max_pool2d", IMAGES, 2, padding=BILLIONS), "padding must be"),
    (call("nn.Conv2D", 1, 1, BILLIONS), "kernel_size must be"),
    (call("nn.functional.adaptive_avg_pool2d", IMAGES, BILLIONS), "output_size must be"),
    (call("nn.functional.interpolate", IMAGES, BILLIONS), "size must be"),
    (call("nn.functional.pad", IMAGES, BILLIONS), "widths are too many"),
    (call("nn.functional.pad", IMAGES, [1] * 4, data_format=1), "'data_format' must be a string"),
    (call("nn.functional.interpolate", IMAGES, 2, mode=1), "'mode' must be a string"),
    (call("nn.functional.conv2d", 1, IMAGES, data_format="NHWC"), "'x' must be a Tensor"),
    (call("nn.functional.adaptive_max_pool2d", None, 1), "'x' must be a Tensor"),
    (call("nn.functional.dropout2d", [1]), "'x' must be a Tensor"),
    (call("nn.functional.interpolate", 1, 2), "'x' must be a Tensor"),
    (call("nn.functional.pad", 1, [1, 1]), "'x' must be a Tensor"),
    (call("nn.functional.unfold", 1, 2), "'x' must be a Tensor"),
    (call("norm", 1, dtype="float32"), "'x' must be a Tensor"),
    (call("tolist", 1), "'x' must be a Tensor"),
    (call("get_device", 1), "'input' must be a Tensor"),
]


@pytest.mark.parametrize("name", public_names())
def test_spoilt_calls(name):
    seeds = seeds_of(name)
    assert seeds, "it needs a row in op_table, or a valid call in hostile/seeds.py"
    rng = random.Random(f"{SEED} {name}")
    _, faults = judge_all([mutated(rng, rng.choice(seeds)) for _ in range(CALLS)])
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_takes_the_valid_calls(name):
    """One that always raised would never be compared with."""
    verdicts, _ = judge_all(seeds_of(name))
    assert "right" in verdicts


@pytest.mark.parametrize(("made", "words"), ONCE_FAILED, ids=[c.op for c, _ in ONCE_FAILED])
def test_a_call_that_once_failed(made, words):
    def check():
        result, _ = run(made)
        if words is None:
            assert result.shape == [2**40, 0]
        else:
            with pytest.raises((TypeError, ValueError), match=words):
                raise result

    check_confined(check)


def spin(*args):
    allow_seconds(0.01)
    while True:
        pass


@pytest.mark.parametrize(
    ("stand_in", "words"),
    [
        (lambda *args: signal.raise_signal(signal.SIGKILL), "crashes with SIGKILL"),
        (spin, "hangs"),
        (lambda x, shifts: x, "in NumPy"),
        (lambda x, shifts: x.no_such_thing, "AttributeError"),
    ],
)
def test_a_planted_fault_is_named_and_later_calls_run(monkeypatch, stand_in, words):
    monkeypatch.setattr(oarlock, "roll", stand_in)
    planted = call("roll", T((5,)), 2)
    verdicts, (fault,) = judge_all([call("flip", IMAGES, 0), planted, call("flip", IMAGES, 9)])
    assert verdicts == ["right", "refused"]
    assert fault.startswith(str(planted)) and words in fault
