"""The comparison must notice what it is there to notice. These tests need no Paddle."""

import os
import signal

import numpy as np
import pytest

import isolation
import oarlock
from differences import Listed, Pair, listed_in, mismatches, pairs
from isolation import Outcome, run_isolated
from observations import Failure, Kind, kind_of_difference, snapshot
from patterns import expand, matches

CRASH, REFUSAL = Failure("crash"), Failure.of(ValueError())


def test_a_crash_a_hang_and_an_exception_cost_only_the_rest_of_their_case(monkeypatch):
    monkeypatch.setattr(isolation, "CPU_SECONDS", 0.2)

    def ending_in(end):
        def case():
            yield "before", 1
            end()
            yield "after", 2

        return case

    def spin():
        while True:
            pass

    ends = {
        "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
        "spins": spin,
        "raises": lambda: int("?"),
        "works": int,
    }
    outcomes = run_isolated({name: ending_in(end) for name, end in ends.items()})
    assert outcomes["killed"] == Outcome({"before": 1}, Failure("crash (SIGKILL)"))
    assert outcomes["spins"] == Outcome({"before": 1}, Failure("hang"))
    assert outcomes["raises"].seen == {"before": 1}
    assert outcomes["raises"].failure.classes[0] == "ValueError"
    assert outcomes["works"] == Outcome({"before": 1, "after": 2})


@pytest.mark.parametrize(
    ("paddle", "ours", "kind"),
    [
        (np.float32([1, np.nan, np.inf]), oarlock.to_tensor([1 + 1e-6, np.nan, np.inf]), None),
        (np.float32([1]), np.float32([1.0001]), Kind.RESULT),
        (np.float64([1]), np.float64([1 + 1e-9]), Kind.RESULT),
        (np.float32([1]), np.float32([np.nan]), Kind.RESULT),
        (np.float32([1]), np.float64([1]), Kind.RESULT),
        (np.float32([1]), np.float32(1), Kind.RESULT),
        (np.int64([10**12]), np.int64([10**12 + 1]), Kind.RESULT),
        ([None], [np.float32(0)], Kind.RESULT),
        ([1], (1,), Kind.RESULT),
        ([1], [1, 1], Kind.RESULT),
        (Failure.of(RuntimeError()), Failure.of(NotImplementedError()), None),
        (Failure.of(NotImplementedError()), Failure.of(RuntimeError()), Kind.EXCEPTION),
        (CRASH, REFUSAL, Kind.EXCEPTION),
        (CRASH, 1, Kind.OARLOCK_ONLY),
        (None, REFUSAL, Kind.PADDLE_ONLY),
    ],
)
def test_kinds_of_difference(paddle, ours, kind):
    assert kind_of_difference(snapshot(paddle), snapshot(ours)) is kind


def test_a_case_that_ends_early_differs_at_its_first_missing_label():
    found = pairs("case", Outcome({"a": 1}, CRASH), Outcome({"a": 1, "b": 2, "c": 3}))
    assert [pair[:2] for pair in found] == [("case:a", None), ("case:b", Kind.OARLOCK_ONLY)]


def test_patterns():
    assert expand("{a,b}:{c,}") == ["a:c", "a:", "b:c", "b:"]
    assert matches("sum*:int8", "sum/first:int8:value")
    assert not matches("sum", "sum/first:int8") and not matches("*:int8", "sum:uint8:value")


PAGE = """
## Other results

| Where | Why | Cases |
|---|---|---|
| `sum` | A reason | `sum:{int8,int16}` |
"""


def test_unlisted_and_vanished_differences_are_reported():
    listed, other_kind, other_name = (
        Pair("sum:int8:value", Kind.RESULT, 1, 2),
        Pair("sum:int16:value", Kind.PADDLE_ONLY, 1, REFUSAL),
        Pair("sum:int32:value", Kind.RESULT, 1, 2),
    )
    unlisted, stale = mismatches([listed, other_kind, other_name], listed_in(PAGE))
    assert unlisted == [other_kind, other_name]
    assert stale == [Listed(Kind.RESULT, "sum:int16")]


@pytest.mark.parametrize("missing", ["A reason", "`sum:{int8,int16}`"])
def test_a_line_needs_a_reason_and_a_case(missing):
    with pytest.raises(ValueError, match="a reason and a case"):
        listed_in(PAGE.replace(missing, ""))
