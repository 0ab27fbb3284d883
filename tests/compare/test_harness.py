"""The comparison must notice what it is there to notice. These tests need no Paddle."""

import os
import signal

import numpy as np
import pytest

import differences
import doc_examples
import isolation
import known_differences
import names
import oarlock
import run
from differences import Pair, pairs
from isolation import Outcome, run_isolated
from known_differences import Entry, expand, problems
from observations import Failure, Kind, Signature, kind_of_difference, snapshot
from worker import Plan, save

CRASH, REFUSAL = Failure("crash"), Failure.of(ValueError())
NO_KERNEL = Failure.of(
    RuntimeError("(NotFound) The kernel with key (CPU, any, bool) of kernel `f` is not registered.")
)
NO_NAME = Failure.of(AttributeError("module 'paddle' has no attribute 'f'"))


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
        (np.float32([1]), np.float32([1.0001]), Kind.VALUES),
        (np.float64([1]), np.float64([1 + 1e-9]), Kind.VALUES),
        (np.float32([1]), np.float32([np.nan]), Kind.VALUES),
        (np.float32([1]), np.float64([1]), Kind.DTYPE),
        (np.float32([1]), np.float32(1), Kind.SHAPE),
        (np.int64([10**12]), np.int64([10**12 + 1]), Kind.VALUES),
        ([None], [np.float32(0)], Kind.TYPE),
        ([1], (1,), Kind.TYPE),
        ([1], [1, 1], Kind.TYPE),
        (np.float32([np.inf]), np.float32([-np.inf]), Kind.VALUES),
        (Signature((("x", None),)), Signature((("y", None),)), Kind.SIGNATURE),
        (Failure.of(RuntimeError()), Failure.of(NotImplementedError()), None),
        (Failure.of(NotImplementedError()), Failure.of(RuntimeError()), Kind.EXCEPTION),
        (CRASH, REFUSAL, Kind.EXCEPTION),
        (CRASH, 1, Kind.PADDLE_FAILS),
        (None, REFUSAL, Kind.REFUSED),
    ],
)
def test_kinds_of_difference(paddle, ours, kind):
    assert kind_of_difference(snapshot(paddle), snapshot(ours)) is kind


def test_a_case_that_ends_early_differs_at_its_first_missing_label():
    found = pairs("case", Outcome({"a": 1}, CRASH), Outcome({"a": 1, "b": 2, "c": 3}))
    assert [pair[:2] for pair in found] == [("case:a", None), ("case:b", Kind.PADDLE_FAILS)]


@pytest.mark.parametrize(
    ("paddle", "ours", "name", "kind"),
    [
        (NO_KERNEL, 1, "f/row:bool:value", Kind.NO_KERNEL),
        (NO_KERNEL, Failure.of(TypeError()), "f/row:bool:value", Kind.NO_KERNEL_ON_EITHER),
        (NO_KERNEL, REFUSAL, "f/row:bool:value", Kind.EXCEPTION),
        (Failure.of(RuntimeError("(NotFound) a file")), 1, "f/row:bool:value", Kind.PADDLE_FAILS),
        (NO_NAME, 1, "f/row:function", Kind.ABSENT),
        (
            Failure.of(AttributeError("x has no attribute 'g'")),
            1,
            "f/row:bool:value",
            Kind.PADDLE_FAILS,
        ),
    ],
)
def test_only_paddles_own_error_gives_a_generated_kind(paddle, ours, name, kind):
    (pair,) = differences.of_ops(*({"f/row:bool": Outcome({"value": x})} for x in (paddle, ours)))
    assert (pair.name, pair.kind) == (name, kind)


def pair_of(paddle, ours, name="sum:int8:value"):
    paddle, ours = snapshot(paddle), snapshot(ours)
    return Pair(name, kind_of_difference(paddle, ours), paddle, ours)


def entry_of(kind="values", cases=("sum:int8:value",), **fields):
    return Entry(**{"kind": kind, "where": "sum", "reason": "why", "cases": [*cases]} | fields)


PRECISION = {"kind": "precision", "bound": 1e-6}
MEMORY = {"kind": "paddle fails", "varies": "memory"}


@pytest.mark.parametrize(
    ("fields", "paddle", "ours", "problem"),
    [
        ({}, 1, 2, None),
        ({}, 1, 1, "no longer different"),
        ({}, 1, REFUSAL, "another kind"),
        ({}, np.float32(1), np.float64(2), "another kind"),
        ({"kind": "no kernel"}, REFUSAL, 1, "another kind"),
        (PRECISION, 1.0, 1 + 1e-7, None),
        (PRECISION, 1.0, 1 + 1e-5, "beyond"),
        (PRECISION, np.nan, 1.0, "beyond"),
        (PRECISION, [1.0, "a"], [1 + 1e-7, "b"], "beyond"),
        (PRECISION, 1.0, 1.0, "no longer different"),
        (PRECISION, np.float32(1), 1.0, "another kind"),
        (PRECISION | {"varies": "processor"}, 1.0, 1.0, None),
        (PRECISION | {"varies": "processor"}, 1.0, 1 + 1e-5, "beyond"),
        (MEMORY, CRASH, 1, None),
        (MEMORY, 1, 1, None),
        (MEMORY, 7, 1, None),
        (MEMORY, CRASH, REFUSAL, "another kind"),
        (MEMORY | {"kind": "refused"}, CRASH, REFUSAL, None),
        (MEMORY | {"kind": "refused"}, CRASH, 1, "another kind"),
    ],
)
def test_an_entry_holds_its_observation_to_its_kind(fields, paddle, ours, problem):
    found = list(problems([pair_of(paddle, ours)], {"sum:int8:value": entry_of(**fields)}))
    assert [problem in text for text in found] == ([True] if problem else [])


def test_braces_are_the_only_shorthand():
    assert expand("{a,b}:{c,}") == ["a:c", "a:", "b:c", "b:"]
    entry = entry_of(cases=["sum", "sum:*:value"])
    found = problems([pair_of(1, 2)], dict.fromkeys(entry.names, entry))
    assert [text.partition(":")[0] for text in found] == [
        "Not listed",
        *["Listed, but not observed"] * 2,
    ]


def test_a_memory_error_must_name_what_oarlock_observes():
    listed = {"sum:int8:value": entry_of(**MEMORY)}
    assert not list(problems([], listed, unreached={"sum:int8:value"}))
    assert list(problems([], listed, unreached={"sum:int8:gradient"}))


@pytest.mark.parametrize(
    "fields",
    [
        {"reason": ""},
        {"cases": []},
        {"kind": "other"},
        {"kind": "precision"},
        {"bound": 1e-6},
        PRECISION | {"bound": 1},
        {"varies": "weather"},
    ],
)
def test_an_incomplete_entry_is_refused(fields):
    with pytest.raises(ValueError, match=r"needs|not a valid Kind"):
        entry_of(**fields)


def test_a_name_is_listed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(known_differences, "FOLDER", tmp_path)
    entry = "[[difference]]\nkind = 'values'\nwhere = 'f'\nreason = 'why'\ncases = ['f:{a,a}']"
    (tmp_path / "twice.toml").write_text(f"title = 'Twice'\n{entry}")
    with pytest.raises(ValueError, match=r"more than once: \['f:a'\]"):
        known_differences.read()


@pytest.fixture
def passes(tmp_path, monkeypatch):
    """Judges a run of ops, given Paddle's and Oarlock's outcome by case. The list starts empty."""
    monkeypatch.setattr(known_differences, "FOLDER", tmp_path)

    def judge(cases, subjects=("*",), update=False):
        for side, framework in enumerate(("paddle", "oarlock")):
            for source in run.SOURCES:
                outcomes = {name: both[side] for name, both in cases.items()}
                save(tmp_path, f"{framework}.{source}", outcomes if source == "op_cases" else {})
        return run.judge(tmp_path, Plan(subjects, {}, set()), update=update)

    return judge


WORKS = Outcome({"value": 1})


def test_a_missing_kernel_fails_until_an_update_lists_it(passes):
    lacking = (Outcome(failure=NO_KERNEL), WORKS)
    cases = {"f:bool": lacking, "f:int8": lacking, "g:bool": lacking}
    assert not passes(cases)
    assert passes(cases, update=True) and passes(cases)
    assert not passes(cases | {"g:int8": lacking})
    assert not passes(cases | {"g:bool": (WORKS, WORKS)})
    # An update of one subject leaves the others as they were.
    assert passes({"g:bool": (WORKS, WORKS)}, ["g"], update=True)
    assert passes(cases | {"g:bool": (WORKS, WORKS)})


def test_an_update_accepts_no_other_difference(passes):
    assert not passes({"f:bool": (Outcome({"value": 2}), WORKS)}, update=True)
    assert not passes({"f:bool": (Outcome(failure=REFUSAL), WORKS)}, update=True)
    assert not passes({"f:bool": (Outcome(failure=NO_KERNEL), Outcome(failure=CRASH))}, update=True)
    assert not passes({})


def test_every_namespace_has_its_signatures_compared():
    homes = names.public_names()
    assert {"sum", "Tensor.sum", "nn.functional.relu", "vision.transforms.Pad"} <= homes.keys()
    assert homes["nn.Linear.state_dict"] == "nn.Layer.state_dict"


def test_another_name_of_an_object_is_reported_only_if_it_shows_more():
    x, y = (Outcome({"signature": Signature(((name, None),))}) for name in "xy")
    theirs = {"signature:f": x, "signature:a.f": x, "signature:b.f": Outcome(failure=NO_NAME)}
    found = names.pairs(dict.fromkeys(["f", "a.f", "b.f"], "f"), theirs, dict.fromkeys(theirs, y))
    assert [pair[:2] for pair in found] == [
        ("signature:f", Kind.SIGNATURE),
        ("signature:b.f", Kind.ABSENT),
    ]


@pytest.mark.parametrize(
    ("samples", "ours", "kind"),
    [
        ([1.0, 1.0, 1.0], Outcome({"x": snapshot(1.0)}), None),
        ([1.0, 1.0, 1.0], Outcome({"x": snapshot(2.0)}), Kind.VALUES),
        ([1.0, 2.0, 3.0], Outcome({"x": snapshot(4.0)}), None),
        ([1.0, 2.0, 3.0], Outcome({"x": snapshot(np.float32(1))}), Kind.DTYPE),
        ([1.0, 2.0, 3.0], Outcome({"x": snapshot(np.ones(2))}), Kind.SHAPE),
        ([1.0, 2.0, 3.0], Outcome(), Kind.TYPE),
        ([1.0, 2.0, 3.0], Outcome(failure=REFUSAL), Kind.REFUSED),
    ],
)
def test_an_example_is_held_to_what_paddles_seeds_share(samples, ours, kind):
    theirs = {f"e:{seed}": Outcome({"x": snapshot(x)}) for seed, x in enumerate(samples, 1)}
    found = doc_examples.pairs(theirs, {"e:1": ours})
    assert [pair.kind for pair in found if pair.kind] == ([kind] if kind else [])


def test_an_example_may_neither_crash_nor_drop_out_unnoticed():
    assert list(run.faults({}, {"examples": {"e:1": Outcome(failure=CRASH)}}))
    assert not list(run.faults({}, {"examples": {"e:1": Outcome(failure=REFUSAL)}}))
    theirs = {f"e:{seed}": Outcome(failure=REFUSAL) for seed in doc_examples.SEEDS}
    assert list(problems(list(doc_examples.pairs(theirs, {"e:1": WORKS})), {}))
