"""What every row is held to. Each check takes the module under test and a row."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from . import ALL, COMPLEX, FLOAT
from .samples import (
    LAYOUTS,
    Sample,
    assert_close,
    broadcast,
    draw,
    dtype_of,
    place,
    rounded,
    row_major,
    to_array,
    uniform,
)

STEP = 1e-6
ORDERS = (1, 2, 3)
# Above this many elements, a sample only serves to reach the threaded paths.
SMALL = 5000


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def is_inexact(tensor):
    return dtype_of(tensor) in FLOAT | COMPLEX


def is_small(samples):
    return all(sample.array.size <= SMALL for sample in samples)


def usual_dtype(row):
    return next(d for d in ("float32", "int64", "complex64", *sorted(ALL)) if d in row.dtypes)


def assert_unchanged(tensors, samples, what):
    for tensor, sample in zip(tensors, samples, strict=True):
        assert np.array_equal(to_array(tensor), sample.array, equal_nan=True), f"{what} changed"


def compare_with_reference(P, row, dtype, shapes=None):
    samples = draw(row, dtype, shapes)
    tensors = [place(P, sample) for sample in samples]
    outputs = as_list(row(P, *tensors or [dtype]))
    with np.errstate(all="ignore"):
        expected = as_list(row.reference(*(sample.array.copy() for sample in samples)))
    rules = row.result if isinstance(row.result, tuple) else [row.result] * len(expected)
    what = f"{dtype} {[sample.array.shape for sample in samples]}"
    for output, want, rule in zip(outputs, expected, rules, strict=True):
        result = rule(dtype) if callable(rule) else rule
        assert dtype_of(output) == result, f"{what}: gave {dtype_of(output)}, expected {result}"
        assert_close(to_array(output), rounded(want, result), result, what)
    assert_unchanged(tensors, samples, f"{what}: an input")


def check_values(P, row):
    """Values, shapes and result dtypes in each dtype of the row; an error in all the others."""
    for dtype in sorted(row.dtypes):
        compare_with_reference(P, row, dtype)
    for dtype in sorted(ALL - row.dtypes):
        tensors = [place(P, sample) for sample in draw(row, dtype)]
        try:
            row(P, *tensors or [dtype])
        except (TypeError, ValueError, RuntimeError) as error:
            assert not isinstance(error, SystemError), f"{dtype}: {error}"
        else:
            pytest.fail(f"{dtype} is accepted, but the row does not list it")
    for shapes in row.also:
        for dtype in sorted({usual_dtype(row)} | row.dtypes & {"float64", "bfloat16", "int32"}):
            compare_with_reference(P, row, dtype, shapes)


def incoming_gradients(outputs):
    """A sample for each output, with the same values at every precision."""
    rng = np.random.default_rng(1)
    samples = []
    for output in outputs:
        dtype = dtype_of(output)
        array = uniform(rng, tuple(output.shape), "complex64" if dtype in COMPLEX else "float32")
        samples.append(Sample(rounded(array, dtype), dtype, grad=True))
    return samples


def vjp(P, outputs, inputs, incoming, create_graph=False):
    """A gradient for each of `inputs` that wants one; zeros if no output depends on it."""
    inputs = [x for x in inputs if not x.stop_gradient]
    live = [(y, g) for y, g in zip(outputs, incoming, strict=True) if not y.stop_gradient]
    grads = [None] * len(inputs)
    if live:
        # Two outputs may be one tensor, which grad() refuses; their clones differ.
        roots = [y.clone() if len(live) > 1 else y for y, _ in live]
        seeds = [g for _, g in live]
        grads = P.grad(roots, inputs, seeds, create_graph=create_graph, allow_unused=True)
    for x, grad in zip(inputs, grads, strict=True):
        assert grad is None or (grad.shape, grad.dtype) == (x.shape, x.dtype)
    return [P.zeros_like(x) if g is None else g for x, g in zip(inputs, grads, strict=True)]


def inexact_outputs(P, row):
    return lambda *tensors: [y for y in as_list(row(P, *tensors)) if is_inexact(y)]


def derivative(P, function, count):
    """The gradient of a function of `count` tensors, as a function of those and the incoming."""

    def gradient(*tensors):
        inputs, incoming = tensors[:count], tensors[count:]
        return vjp(P, function(*inputs), inputs, incoming, create_graph=True)

    return gradient


def compare_with_differences(P, function, samples, what):
    """Checks each input's gradient along one random direction. Returns the incoming gradients."""
    tensors = [place(P, sample, grad=True) for sample in samples]
    outputs = function(*tensors)
    incoming = incoming_gradients(outputs)
    seeds = [place(P, sample) for sample in incoming]
    grads = vjp(P, outputs, tensors, seeds)
    recorded = derivative(P, function, len(tensors))(*tensors, *seeds)
    for plain, other in zip(grads, recorded, strict=True):
        assert_close(to_array(other), to_array(plain), "float64", f"{what} with create_graph")

    def outputs_at(position, shift):
        moved = samples[position]._replace(array=np.asarray(samples[position].array + shift))
        arguments = [*tensors[:position], place(P, moved, grad=True), *tensors[position + 1 :]]
        return [to_array(y) for y in function(*arguments)]

    rng = np.random.default_rng(2)
    positions = [i for i, sample in enumerate(samples) if sample.grad]
    for position, grad in zip(positions, grads, strict=True):
        direction = uniform(rng, samples[position].array.shape, samples[position].dtype)
        above, below = (outputs_at(position, step * direction) for step in (STEP, -STEP))
        want = 0
        for seed, high, low in zip(incoming, above, below, strict=True):
            moves = high != low  # A constant output may be infinite.
            want += np.vdot(seed.array[moves], high[moves] - low[moves]).real / (2 * STEP)
        got = np.vdot(to_array(grad), direction).real
        assert got == pytest.approx(want, rel=1e-5, abs=1e-6), f"{what}, input {position}"
    return incoming


def check_orders(P, function, samples, what, fix_incoming=False):
    """Each order is the gradient of the one before, by the inputs and the incoming gradients."""
    for order in ORDERS:
        incoming = compare_with_differences(P, function, samples, f"{what} order {order}")
        function = derivative(P, function, len(samples))
        samples = samples + [sample._replace(grad=not fix_incoming) for sample in incoming]


def both_passes(P, function, samples, layouts=None, seed_layout=row_major, prepare=None):
    """The outputs and then the gradients. Neither pass may change what it is given."""
    layouts = layouts or [row_major] * len(samples)
    tensors = [place(P, *pair, grad=True) for pair in zip(samples, layouts, strict=True)]
    outputs = as_list(function(P, *tensors))
    inexact = [y for y in outputs if is_inexact(y)]
    incoming = [prepare(g) if prepare else g for g in incoming_gradients(inexact)]
    seeds = [place(P, sample, seed_layout) for sample in incoming]
    results = outputs + vjp(P, inexact, tensors, seeds)
    assert_unchanged(tensors + seeds, samples + incoming, "an input or incoming gradient")
    return results


def assert_all_close(results, expected, what):
    for at, (got, want) in enumerate(zip(results, expected, strict=True)):
        assert_close(to_array(got), to_array(want), dtype_of(got), f"{what}, result {at}")


def check_gradients(P, row):
    """Three orders against finite differences in double precision; single against double."""
    for single, double in (("float32", "float64"), ("complex64", "complex128")):
        for shapes in (None, *row.also) if double in row.dtypes else ():
            samples = draw(row, single, shapes)
            if not any(sample.grad for sample in samples):
                continue
            wide = [s._replace(dtype=double) if s.dtype == single else s for s in samples]
            what = f"{double} {[sample.array.shape for sample in samples]}"
            if single in row.dtypes:
                assert_all_close(both_passes(P, row, samples), both_passes(P, row, wide), what)
            # The steps of a finite difference over many elements are sure to cross a kink.
            if is_small(samples):
                check_orders(P, inexact_outputs(P, row), wide, what)


def constant_along(axes):
    """Makes a sample fit the broadcast layout, by repeating its first slice on `axes`."""

    def prepare(sample):
        key = [slice(None)] * sample.array.ndim
        key[axes] = [slice(1)] * len(key[axes])
        return sample._replace(array=np.broadcast_to(sample.array[tuple(key)], sample.array.shape))

    return prepare


def check_strides(P, row):
    """Results do not depend on the layout of any input or incoming gradient."""
    count = len(row.inputs)
    for shapes in (None, *row.also) if count else ():
        drawn = draw(row, usual_dtype(row), shapes)
        cases = [(layout, None) for layout in LAYOUTS]
        cases += [(broadcast, constant_along(axes)) for axes in (np.s_[:1], np.s_[-1:])]
        # Positions of the strided tensors, `count` standing for the incoming gradients.
        choices = [range(count + 1)]
        if is_small(drawn):
            choices += [[position] for position in range(count + 1)]
        else:
            cases = cases[:1]
        for (layout, prepare), chosen in itertools.product(cases, choices):
            samples = [
                prepare(sample) if prepare and at in chosen and sample.grad else sample
                for at, sample in enumerate(drawn)
            ]
            # Backward from a full sum brings a gradient whose strides are all 0.
            seeds = constant_along(np.s_[:]) if layout is broadcast and not prepare else prepare
            layouts = [layout if at in chosen else row_major for at in range(count + 1)]
            assert_all_close(
                both_passes(P, row, samples, layouts[:-1], layouts[-1], seeds),
                both_passes(P, row, samples, prepare=seeds),
                f"{[s.array.shape for s in samples]}, {layout.__name__} at {list(chosen)}",
            )


def has_in_place_form(P, row):
    """Whether there is a method `op_`, and the row's result can take its first input's place."""
    if not (row.inputs and hasattr(P.Tensor, row.function + "_")):
        return False
    tensors = [place(P, sample) for sample in draw(row, usual_dtype(row))]
    result = row(P, *tensors)
    return (result.shape, result.dtype) == (tensors[0].shape, tensors[0].dtype)


def check_in_place(P, row):
    """`x.op_(...)` returns `x`, holding what `op(x, ...)` gives, and has the same gradients."""
    if not has_in_place_form(P, row):
        return
    method = getattr(P.Tensor, row.function + "_")
    module = SimpleNamespace(**vars(P) | {row.function: method})

    def in_place(P, x, *others):
        target = place(P, samples[0], layout) if x.stop_gradient else x.clone()
        assert row(module, target, *others) is target
        return target

    drawn = draw(row, usual_dtype(row))
    fixed = [sample._replace(grad=False) for sample in drawn]
    for samples, layout in [(drawn, row_major), *((fixed, layout) for layout in LAYOUTS[:-1])]:
        expected = both_passes(P, row, samples)
        assert_all_close(both_passes(P, in_place, samples), expected, layout.__name__)
