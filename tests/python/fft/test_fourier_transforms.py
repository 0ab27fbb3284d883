"""Fourier transforms against SciPy, on the lengths and layouts that take different paths."""

import numpy as np
import pytest
import scipy.fft

import oarlock as paddle

NAMES = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
NORMS = ["backward", "forward", "ortho"]
# Of the root mean square error, over that of the result.
BOUNDS = {"float32": 4 * np.finfo("float32").eps, "float64": 4 * np.finfo("float64").eps}
each_name = pytest.mark.parametrize("name", NAMES)
each_precision = pytest.mark.parametrize("precision", BOUNDS)


def sample(name, shape, precision):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape)).astype(precision)
    return real if name.startswith(("rfft", "ihfft")) else real + 1j * imaginary


def check(name, x, *args, **kwargs):
    found = getattr(paddle.fft, name)(paddle.to_tensor(x), *args, **kwargs).numpy()
    wanted = getattr(scipy.fft, name)(x * np.ones(1, np.longdouble), *args, **kwargs)
    assert found.shape == wanted.shape
    assert found.real.dtype == x.real.dtype
    assert np.iscomplexobj(found) == np.iscomplexobj(wanted)
    # A few numbers may all be small by chance.
    slack = 1 if found.size > 20 else 4
    bound = slack * BOUNDS[x.real.dtype.name] * np.linalg.norm(wanted)
    assert np.linalg.norm(found - wanted) <= bound, (x.shape, args, kwargs)


@each_name
@each_precision
def test_every_short_length(name, precision):
    for n in range(1, 140):
        check(name, sample(name, (19, n), precision), n, -1, NORMS[n % 3])
        check(name, sample(name, (2, n, 21), precision), n, 1, NORMS[n % 3])


@each_name
@each_precision
def test_long_lines(name, precision):
    primes = [131, 257, 1009, 2 * 1009, 4099]
    for n in [128, 256, 3**5, 61 * 61, 2 * 59 * 7, 31**3, 1000, 1024, 2048, 6006, *primes]:
        check(name, sample(name, (n,), precision), n)
        check(name, sample(name, (n, 3), precision), n, 0)
    for n in [1024, 2048, 2310, 1031]:
        check(name, sample(name, (9, n), precision), n)
        check(name, sample(name, (n, 17), precision), n, 0)


@each_precision
@pytest.mark.parametrize(
    ("name", "n"), [("fft", 2**18), ("rfft", 10**5 + 3), ("irfft", 10**6 // 2)]
)
def test_very_long_lines(name, n, precision):
    check(name, sample(name, (n,), precision), n)


@each_name
@pytest.mark.parametrize("norm", NORMS)
def test_padding_and_cutting(name, norm):
    for shape, axis in [((17, 13), 1), ((13, 17), 0), ((3, 12, 2), 1), ((301,), 0), ((300, 2), 0)]:
        for n in [1, 2, 5, 12, 13, 24, 25, 40, 256, 299, 602, 1001]:
            check(name, sample(name, shape, "float64"), n, axis, norm)


@each_name
@each_precision
def test_several_axes(name, precision):
    x = sample(name, (3, 4, 5, 6, 7), precision)
    for norm in NORMS:
        check(name + "n", x, norm=norm)
        check(name + "n", x, [9, 2], norm=norm)
        check(name + "n", x, [2, 8, 3, 5], [4, 0, -2, 1], norm)
        check(name + "2", x, axes=[3, 1], norm=norm)
    check(name + "2", sample(name, (37, 48, 33), precision))  # In several blocks.
    check(name + "2", sample(name, (37, 6, 5), precision), [64, 64])


@each_name
@pytest.mark.parametrize(
    ("shape", "axis", "n"),
    [((19, 40), 1, 22), ((40, 19), 0, 67), ((3, 300), 1, 512), ((700, 2), 0, 257)],
)
def test_gradient_is_the_adjoint(name, shape, axis, n):
    x = paddle.to_tensor(sample(name, shape, "float64"), stop_gradient=False)
    y = getattr(paddle.fft, name)(x, n, axis)
    g = sample("fft" if y.is_complex() else "rfft", y.shape, "float64")
    (back,) = paddle.grad(y, x, paddle.to_tensor(g))
    u = sample(name, shape, "float64")[::-1, ::-1]
    forth = getattr(scipy.fft, name)(u, n, axis)
    assert np.vdot(back.numpy(), u).real == pytest.approx(np.vdot(g, forth).real, rel=1e-11)


@each_name
@pytest.mark.parametrize("n", [16, 15, 67, 2048, 1031])
@pytest.mark.parametrize(("lines", "axis"), [(20, 0), (20, 1), (3, 0), (3, 1)])
def test_a_line_does_not_touch_its_neighbours(name, n, lines, axis):
    def transform(rows):
        x = paddle.to_tensor(rows if axis else rows.T.copy())
        return np.moveaxis(getattr(paddle.fft, name)(x, n, axis).numpy(), axis, 1)

    rows = sample(name, (lines, n), "float32")
    clean = transform(rows)
    rows[1, 1] = np.nan
    spoilt = transform(rows)
    assert np.isnan(spoilt[1]).any()
    np.testing.assert_array_equal(np.delete(spoilt, 1, 0), np.delete(clean, 1, 0))


@pytest.mark.parametrize("shape", [(2**17,), (70001,), (2, 2**16), (300, 512), (50, 64, 64)])
def test_the_thread_count_changes_no_bit(shape):
    x = paddle.to_tensor(sample("rfft", shape, "float32"))
    axes = [-1] if len(shape) == 1 else [-2, -1]
    before = paddle.get_num_threads()
    results = []
    try:
        for threads in (1, 2, 5):
            paddle.set_num_threads(threads)
            results.append(paddle.fft.irfftn(paddle.fft.rfftn(x, axes=axes), axes=axes).numpy())
    finally:
        paddle.set_num_threads(before)
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()


@pytest.mark.parametrize("n", [6, 7, 512])
def test_outer_bins_have_no_imaginary_part(n):
    spectrum = paddle.fft.rfft(paddle.to_tensor(sample("rfft", (n,), "float64"))).numpy()
    outer = [0] if n % 2 else [0, -1]
    assert not spectrum.imag[outer].any()
    signal = paddle.fft.irfft(paddle.to_tensor(spectrum), n).numpy()
    spectrum.imag[outer] = np.nan
    np.testing.assert_array_equal(paddle.fft.irfft(paddle.to_tensor(spectrum), n).numpy(), signal)


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize(("shape", "axes"), [((5,), None), ((3, 5), -1), ((3, 5), [-2, 1, 1])])
def test_shifts(name, shape, axes):
    x = sample(name, shape, "float32")
    found = getattr(paddle.fft, name)(paddle.to_tensor(x), axes)
    np.testing.assert_array_equal(found.numpy(), getattr(np.fft, name)(x, axes))


def test_empty_axes():
    assert paddle.fft.fft(paddle.zeros([0])).shape == [0]
    assert paddle.fft.ifft(paddle.zeros([0]), n=3).tolist() == [0, 0, 0]
    assert paddle.fft.rfft(paddle.zeros([2, 0])).tolist() == [[0], [0]]
    x = paddle.ones([2, 1], "complex64", requires_grad=True)
    y = paddle.fft.irfft(x)
    assert y.shape == [2, 0]
    assert paddle.grad(y.sum(), x)[0].tolist() == [[0], [0]]


def test_a_saved_program_takes_other_lengths(tmp_path):
    def smooth(x):
        return paddle.fft.irfft(paddle.fft.rfft(x)[:, :2], n=x.shape[1])

    spec = paddle.static.InputSpec([None, None], "float64")
    paddle.jit.save(paddle.jit.to_static(smooth, [spec]), str(tmp_path / "smooth"))
    x = sample("rfft", (3, 77), "float64")
    found = paddle.jit.load(str(tmp_path / "smooth"))(paddle.to_tensor(x)).numpy()
    np.testing.assert_allclose(found, np.fft.irfft(np.fft.rfft(x)[:, :2], 77), atol=1e-14)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("fft", {"n": 0}, "fft: .*must be positive, got 0"),
        ("rfft", {"axis": 2}, r"rfft: the shape \[3, 4\] has no axis 2"),
        ("ifft", {"norm": "unit"}, "norm.*ortho"),
        ("fft2", {"axes": [0]}, "needs two axes"),
        ("fft2", {"s": [4]}, "do not match"),
        ("fftn", {"axes": [1, -1]}, "twice"),
        ("fftn", {"axes": []}, "cannot be empty"),
        ("irfftn", {"s": [2, 2, 2]}, "cannot transform 3 axes"),
    ],
)
def test_bad_arguments(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(paddle.fft, name)(paddle.ones([3, 4]), **arguments)


@each_precision
def test_a_spectral_layer(precision):
    """The product's batch, the modes, lies innermost in both operands."""
    x = sample("rfft", (6, 7, 24, 24), precision)
    weight = sample("fft", (7, 5, 12, 9), precision)

    def layer(P, x, weight):
        mixed = P.einsum("bixy,ioxy->boxy", P.fft.rfft2(x)[..., :12, :9], weight)
        return P.fft.irfft2(mixed, (24, 24))

    found = layer(paddle, paddle.to_tensor(x), paddle.to_tensor(weight)).numpy()
    wanted = layer(np, x.astype("float64"), weight)
    assert np.linalg.norm(found - wanted) <= BOUNDS[precision] * np.linalg.norm(wanted)
