"""Every row under forward mode and vmap, against backward and a loop."""

import numpy as np
import pytest

from . import Caveat
from .checks import (
    as_list,
    assert_all_close,
    incoming_gradients,
    inexact_outputs,
    is_inexact,
    is_small,
    vjp,
)
from .samples import draw, place, uniform

BATCH = 3


def cases(row, dtypes):
    for dtype in dtypes:
        for shapes in (None, *row.also) if dtype in row.dtypes else ():
            samples = draw(row, dtype, shapes)
            if samples and is_small(samples):
                yield samples, f"{dtype} {[sample.array.shape for sample in samples]}"


def function_of(P, row, tensors, positions):
    """The row's inexact outputs, as a function of the inputs at `positions`."""

    def function(*chosen):
        operands = dict(enumerate(tensors)) | dict(zip(positions, chosen, strict=True))
        return inexact_outputs(P, row)(*operands.values())

    return function


def by_backward(P, function, primals, tangents):
    """The gradient of a backward pass by its starting gradients."""
    outputs = function(*primals)
    seeds = [place(P, sample, grad=True) for sample in incoming_gradients(outputs)]
    gradients = vjp(P, outputs, primals, seeds, create_graph=True)
    return vjp(P, gradients, seeds, tangents, create_graph=True)


def with_gradients(P, outputs, inputs):
    inexact = [y for y in outputs if is_inexact(y)]
    seeds = [place(P, sample) for sample in incoming_gradients(inexact)]
    return outputs + vjp(P, inexact, inputs, seeds)


def check_tangents(P, row):
    """Of all inputs together and of each alone; with their gradients, and forward mode's own."""
    rng = np.random.default_rng(3)
    for samples, what in cases(row, ("float64", "complex128")):
        varied = [i for i, sample in enumerate(samples) if sample.grad]
        for positions in dict.fromkeys([tuple(varied), *((i,) for i in varied)]) if varied else ():
            tensors = [place(P, x, grad=i in positions) for i, x in enumerate(samples)]
            primals = [tensors[i] for i in positions]
            tangents = [
                P.to_tensor(uniform(rng, tuple(x.shape), samples[i].dtype))
                for i, x in zip(positions, primals, strict=True)
            ]
            function = function_of(P, row, tensors, positions)
            if not function(*primals):
                continue

            def forward(*x, function=function, tangents=tangents):
                return P.func.jvp(function, x, tangents)[1]

            def backward(*x, function=function, tangents=tangents):
                return by_backward(P, function, x, tangents)

            got, want = (with_gradients(P, f(*primals), primals) for f in (forward, backward))
            assert_all_close(got, want, f"{what}, tangents of {positions}")
            with P.no_grad():
                second = P.func.jvp(forward, primals, tangents)[1]
            want = by_backward(P, backward, primals, tangents)
            assert_all_close(second, want, f"{what}, second tangents of {positions}")


def check_laplacian(P, row):
    """By the first input that has a gradient, against second tangents along each element."""
    samples = draw(row, "float64") if "float64" in row.dtypes else []
    for position in [i for i, sample in enumerate(samples) if sample.grad][:1]:
        tensors = [place(P, sample) for sample in samples]
        x, function = tensors[position], function_of(P, row, tensors, [position])
        if not function(x) or x.size == 0:
            return

        def second(direction, x=x, function=function):
            def first(x):
                return P.func.jvp(function, (x,), (direction,))[1]

            return P.func.jvp(first, (x,), (direction,))[1]

        basis = P.eye(x.size, dtype="float64").reshape([-1, *x.shape])
        want = [P.stack(terms).sum(0) for terms in zip(*map(second, basis), strict=True)]
        assert_all_close(P.func.laplacian(function)(x), want, "Laplacian")


def is_drawn_index(spec):
    return spec.dtype is not None and spec.values is None


def batch_like(P, sample, is_index=False):
    """Samples that differ, but stay valid: data shrinks towards its middle, and indices move."""
    array = sample.array
    if sample.grad:
        middle = array.mean() if array.size and np.isfinite(array).all() else 0
        arrays = [middle + (array - middle) * (1 - 0.03 * i) for i in range(BATCH)]
    elif is_index:
        arrays = [np.roll(array, i) for i in range(BATCH)]
    else:
        arrays = [array] * BATCH
    return place(P, sample._replace(array=np.stack(arrays).astype(array.dtype)), grad=True)


def check_batching(P, row):
    """With all inputs batched and each alone; with gradients outside vmap, and inside it."""
    dtypes = row.dtypes & {"float64", "complex128"} or row.dtypes & {"int64"} or {"bool"}
    if Caveat.READS_VALUES in row.caveats:
        batches = [batch_like(P, x) for x in draw(row, min(dtypes))]
        with pytest.raises(RuntimeError, match="cannot read the values of a batched tensor"):
            P.func.vmap(lambda *operands: row(P, *operands))(*batches)
        return
    for samples, what in cases(row, sorted(dtypes)):
        every = range(len(samples))
        for positions in dict.fromkeys([tuple(every), *((i,) for i in every)]):
            tensors = [
                batch_like(P, x, is_drawn_index(row.inputs[i]))
                if i in positions
                else place(P, x, grad=True)
                for i, x in enumerate(samples)
            ]
            axes = tuple(0 if i in positions else None for i in every)

            def outputs(*operands):
                return as_list(row(P, *operands))

            def with_inner_gradients(*operands):
                return with_gradients(P, outputs(*operands), operands)

            def loop(function, tensors=tensors, positions=positions):
                results = [
                    function(*(x[at] if i in positions else x for i, x in enumerate(tensors)))
                    for at in range(BATCH)
                ]
                return [P.stack(parts) for parts in zip(*results, strict=True)]

            for function in (outputs, with_inner_gradients):
                got = with_gradients(
                    P, P.func.vmap(function, axes, randomness="same")(*tensors), tensors
                )
                want = with_gradients(P, loop(function), tensors)
                assert_all_close(got, want, f"{what}, {function.__name__} of {positions}")
