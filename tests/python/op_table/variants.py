"""More ways to call a row, each of which takes other paths through the gradient rules."""

from types import SimpleNamespace

from . import checks
from .samples import assert_close, draw, place, to_array

DOUBLES = ("float64", "complex128")


def small_draws(row, dtype):
    drawn = (draw(row, dtype, shapes) for shapes in (None, *row.also))
    return [samples for samples in drawn if checks.is_small(samples)]


def each_input_alone(P, row):
    """An op saves only what the wanted gradients read, so each must make do with its own list."""
    for dtype in row.dtypes.intersection(DOUBLES):
        samples = draw(row, dtype)
        wanted = [at for at, sample in enumerate(samples) if sample.grad]
        for alone in wanted if len(wanted) > 1 else ():
            chosen = [sample._replace(grad=at == alone) for at, sample in enumerate(samples)]
            yield f"{dtype}, only input {alone}", checks.inexact_outputs(P, row), chosen


def is_accepted(P, row, samples):
    try:
        row(P, *(place(P, sample) for sample in samples))
    except (TypeError, ValueError):
        return False
    return True


def with_one_changed(P, row, dtype, other):
    """Samples in `dtype`, but for one real input in `other`. Leaves out what the op refuses."""
    for samples in small_draws(row, dtype) if dtype in row.dtypes else ():
        free = [at for at, spec in enumerate(row.inputs) if spec.dtype is None]
        for at in free if len(free) > 1 else ():
            mixed = list(samples)
            values = samples[at].array.real.astype(other).astype("float64")
            mixed[at] = samples[at]._replace(array=values, dtype=other)
            if is_accepted(P, row, mixed):
                yield f"{[(s.dtype, s.array.shape) for s in mixed]}", mixed


def real_beside_complex(P, row):
    """The real input gets the real part of its gradient."""
    for what, samples in with_one_changed(P, row, "complex128", "float64"):
        yield what, checks.inexact_outputs(P, row), samples


def in_place(P, row):
    """The in-place form on a whole tensor, and on a view whose base and sibling are then read."""
    if not checks.has_in_place_form(P, row):
        return
    module = SimpleNamespace(**vars(P) | {row.function: getattr(P.Tensor, row.function + "_")})

    def on_whole(x, *others):
        return [row(module, x.clone(), *others)]

    def on_view(x, *others):
        base = P.stack([x, x], -1)
        sibling = base[..., ::-1]
        return [row(module, base[..., 1], *others), base, sibling]

    for dtype in row.dtypes.intersection(DOUBLES):
        for function in (on_whole, on_view):
            yield f"{dtype} {function.__name__}", function, draw(row, dtype)


VARIANTS = (each_input_alone, real_beside_complex, in_place)


def check_variants(P, row):
    """Three orders against finite differences, in each variant."""
    for variant in VARIANTS:
        for what, function, samples in variant(P, row):
            checks.check_orders(P, function, samples, what)
    # A fixed incoming gradient is an input that needs none, for the ops that rules call.
    for dtype in row.dtypes.intersection(DOUBLES):
        function, samples = checks.inexact_outputs(P, row), draw(row, dtype)
        checks.check_orders(P, function, samples, f"{dtype}, fixed incoming", fix_incoming=True)


def check_mixed_precision(P, row):
    """A float32 input beside doubles gets the gradient that it would in float64, rounded."""
    for dtype in DOUBLES:
        for what, mixed in with_one_changed(P, row, dtype, "float32"):
            wide = [s._replace(dtype="float64") if s.dtype == "float32" else s for s in mixed]
            results = (checks.both_passes(P, row, samples) for samples in (mixed, wide))
            for got, want in zip(*results, strict=True):
                assert_close(to_array(got), to_array(want), "float32", what)
