"""Runs a call, forward and backward, and raises if the outcome is not acceptable."""

import dataclasses

import numpy as np

import oarlock
from op_table import samples
from support.confinement import CPU_SECONDS, HANG, allow_seconds, run_confined

from . import MOST_STORED, T, function_named, tensors_in
from .answers import expected_of, is_comparable
from .mutations import with_tensors
from .seeds import instantiate

# Billions of elements take long without any fault, so such a call only has to start well.
LONG_WORK_SECONDS = 0.03


def is_long_work(made):
    return any(x.count > MOST_STORED for x in made.tensors)


def attempt(function, *args, **kwargs):
    """The result, or the exception. A SystemError is CPython's report of a broken extension."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        if type(error) is SystemError:
            raise
        return error.with_traceback(None)


def go_backward(outputs, leaves):
    """Two orders, since the first one's rules are ops with rules of their own."""
    leaves = [x for x in leaves if not x.stop_gradient]
    for y in [y for y in outputs[:2] if leaves and not y.stop_gradient]:
        attempt(y.backward, retain_graph=True)
        grads = attempt(oarlock.grad, y, leaves, create_graph=True, allow_unused=True)
        for x, grad in () if isinstance(grads, Exception) else zip(leaves, grads, strict=True):
            if grad is not None and grad.is_dense():
                assert grad.shape == x.shape, f"a gradient has the shape {grad.shape}"
                attempt(grad.backward, retain_graph=True)


def compare(outputs, expected, what):
    """Only where a number is expected: a formula can give NaN or Inf where the op has a limit."""
    assert len(outputs) == len(expected), f"{len(outputs)} results, but {len(expected)} {what}"
    for y, want in zip(outputs, expected, strict=True):
        dtype = samples.dtype_of(y)
        got, want = samples.to_array(y), samples.rounded(want, dtype)
        assert got.shape == want.shape, f"the shape is {got.shape}, but {want.shape} {what}"
        counts = np.isfinite(want)
        samples.assert_close(got[counts], want[counts], dtype, what)


def run(made, wrap=lambda function: function):
    args, kwargs, leaves = instantiate(made)
    function = wrap(lambda: function_named(made.name)(*args, **kwargs))
    oarlock.seed(0)
    allow_seconds(LONG_WORK_SECONDS if is_long_work(made) else CPU_SECONDS)
    result = attempt(function)
    is_sparse = isinstance(result, oarlock.Tensor) and result.is_sparse()
    return result.values() if is_sparse else result, leaves


def compare_with_other_ways(made, outputs):
    """A kernel that reads beside its operands, or leaves a result unwritten, differs here."""
    expected = [samples.to_array(y) for y in outputs]
    result, _ = run(with_tensors(made, lambda x: dataclasses.replace(x, layout="stepped")))
    if not isinstance(result, Exception):  # Some views need certain strides.
        compare(tensors_in(result, oarlock.Tensor), expected, "with other strides")
    result, _ = run(made, oarlock.jit.to_static)
    assert not isinstance(result, Exception), f"only a static function raises {result!r}"
    compare(tensors_in(result, oarlock.Tensor), expected, "in a static function")


def check_refusal(made, error):
    """These come from a line that met the unexpected, and do not name the cause."""
    has_wrong_self = made.name.startswith("Tensor.") and not isinstance(made.args[0], T)
    is_accident = isinstance(error, AttributeError | KeyError | NameError | RecursionError)
    assert has_wrong_self or not is_accident, f"it raises {error!r}"


@np.errstate(all="ignore")
def judge(made):
    """'refused', 'answered', or 'right' if NumPy had an answer to compare with."""
    result, leaves = run(made)
    if isinstance(result, Exception):
        check_refusal(made, result)
        return "refused"
    axis = None if made.op == "dropout" else made.kwargs.get("axis")  # Only training reads it.
    assert type(axis) is not int or abs(axis) < 2**31, "the axis is cut to 32 bits, or ignored"
    outputs, expected = tensors_in(result, oarlock.Tensor), None
    if outputs and is_comparable(made, outputs):
        if (expected := expected_of(made)) is not None:
            compare(outputs, expected, "in NumPy")
        compare_with_other_ways(made, outputs)
    go_backward(outputs, leaves)
    return "answered" if expected is None else "right"


def judge_all(calls):
    """The verdicts of the calls that did well, and a line for each of the others."""
    verdicts, faults = [], []
    for made, (verdict, fault) in zip(calls, run_confined(judge, calls), strict=True):
        if fault is None or (fault == HANG and is_long_work(made)):
            verdicts.append(verdict or "stopped")
        else:
            faults.append(f"{made}: {fault}")
    return verdicts, faults
