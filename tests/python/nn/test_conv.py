"""Convolution: many geometries on both sets of kernels, the layers, and bad input."""

import concurrent.futures
import subprocess
import sys

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.nn import functional as F
from op_table.rows.nn.windows import convolve
from op_table.samples import assert_close
from support.confinement import check_confined
from support.convolution import check_geometry


@pytest.fixture(params=[True, False], ids=["onednn", "plain"])
def either_library(request):
    before = paddle.get_flags("FLAGS_use_onednn")
    paddle.set_flags({"FLAGS_use_onednn": request.param})
    yield
    paddle.set_flags(before)


def random_geometry(rng, longest):
    axes = rng.integers(1, 3)
    groups = rng.choice([1, 1, 2, 19])
    inputs, outputs = rng.choice([1, 1, 2, 3, 17, 70] if groups < 19 else [1, 1, 1, 2], 2)
    kernel, stride, dilation = rng.integers(1, 5, (3, axes))
    padding = rng.integers(0, 5, 2 * axes)
    least = np.maximum((kernel - 1) * dilation + 1 - padding[::2] - padding[1::2], 1)
    sizes = least + rng.integers(0, longest ** (3 - axes), axes)
    x_shape = (rng.integers(1, 4), inputs * groups, *sizes)
    geometry = x_shape, (outputs * groups, inputs, *kernel), stride, padding, dilation
    return [np.array(part).tolist() for part in geometry]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_geometries(dtype):
    rng = np.random.default_rng(1)
    for _ in range(100):
        check_geometry(*random_geometry(rng, 12), dtype)


LARGE_LAYERS = {
    "first": ((9, 1, 28, 28), (32, 1, 3, 3), [1, 1], [1, 1, 1, 1], [1, 1]),
    "stem": ((2, 3, 40, 45), (24, 3, 7, 7), [2, 2], [3, 2, 3, 3], [1, 1]),
    "wide": ((2, 170, 6, 5), (180, 170, 3, 3), [1, 2], [1, 1, 0, 1], [1, 1]),
    "pointwise": ((1, 1100, 5, 5), (1000, 1100, 1, 1), [2, 2], [0, 0, 0, 0], [1, 1]),
    "last": ((2, 20, 50, 47), (2, 20, 3, 3), [1, 1], [2, 2, 2, 2], [2, 2]),
    "grouped": ((3, 32, 27, 30), (32, 4, 3, 3), [1, 1], [1, 1, 1, 1], [1, 1]),
    "depthwise": ((3, 72, 41, 40), (72, 1, 3, 3), [2, 2], [0, 1, 0, 1], [1, 1]),
    "sequence": ((2, 3, 70000), (5, 3, 4), [1], [3, 0], [1]),
}


@pytest.mark.usefixtures("either_library")
@pytest.mark.parametrize("layer", LARGE_LAYERS)
def test_large_layers(layer):
    check_geometry(*LARGE_LAYERS[layer])


@pytest.mark.usefixtures("either_library")
def test_threads_share_a_geometry():
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: check_geometry(*LARGE_LAYERS["grouped"]), range(6)))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and forks")
def test_onednn_loads_late_and_survives_a_fork():
    script = """if True:
        import os, signal, oarlock
        def corner():
            x, weight = oarlock.ones([2, 256, 8, 8]), oarlock.ones([256, 256, 3, 3])
            return float(oarlock.nn.functional.conv2d(x, weight)[1, 255, 5, 5])
        assert "libdnnl" not in open("/proc/self/maps").read()
        assert corner() == 2304
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(corner() != 2304)
        assert os.wait()[1] == 0
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize("x_shape", [(8192, 3, 10, 10), (2, 256, 10, 10)])
@pytest.mark.parametrize("step", [64, 2**29, 2**31 - 1])
def test_vast_steps(x_shape, step):
    channels = x_shape[1]

    def check():
        for steps in [step, 1], [1, step]:
            check_geometry(x_shape, (channels + 1, channels, 3, 3), steps, [0] * 4, [1, 1])
            check_geometry(x_shape, (channels + 1, channels, 1, 1), [1, 1], [0] * 4, steps)

    check_confined(check, spare_bytes=None)


@pytest.mark.parametrize("channels", [2**20, 2**32])
def test_vast_operands_are_refused(channels):
    def check():
        shapes = [2, channels, 40, 40], [256, channels, 3, 3]
        operands = [paddle._C.broadcast_view(paddle.ones([]), shape) for shape in shapes]
        with pytest.raises(MemoryError):
            F.conv2d(*operands)

    check_confined(check)


@pytest.mark.parametrize(("option", "products"), [("stride", 9), ("dilation", 16)])
def test_vast_padding_that_windows_skip_costs_nothing(option, products):
    def check():
        x, weight = paddle.ones([2, 200, 4, 4]), paddle.ones([200, 200, 3, 3])
        x.stop_gradient = weight.stop_gradient = False
        y = F.conv2d(x, weight, padding=2**20, **{option: 2**20})
        y.backward()
        for result in y, x.grad, weight.grad:
            assert result.numpy().sum(dtype="float64") == 2 * 200 * 200 * products

    check_confined(check)


@pytest.mark.parametrize(("axes", "longest"), [(1, 3000), (2, 90), (3, 25)])
def test_windows_that_skip_most_of_the_image(axes, longest, either_library):
    rng = np.random.default_rng(axes)
    for _ in range(20):
        kernel = rng.integers(1, 4, axes)
        stride, dilation = rng.choice([1, 2, 9, 23], (2, axes))
        sizes = (kernel - 1) * dilation + rng.integers(1, longest, axes)
        groups, inputs, outputs = rng.choice([1, 1, 3], 3)
        shapes = (2, groups * inputs, *sizes), (groups * outputs, inputs, *kernel)
        geometry = *shapes, stride, rng.integers(0, longest // 3, 2 * axes), dilation
        check_geometry(*(np.array(part).tolist() for part in geometry))


def test_wide_padding_in_three_dimensions_does_not_stall():
    def check():
        x, weight = paddle.ones([2, 32, 1, 13, 1]), paddle.ones([4, 16, 3, 1, 3])
        x.stop_gradient = weight.stop_gradient = False
        y = F.conv3d(x, weight, None, [1, 64, 7], [70, 500, 500, 0, 0, 500], [64, 1, 1], 2)
        total = y.sum()
        total.backward()
        assert float(total) == float(x.grad.sum()) == float(weight.grad.sum())

    check_confined(check)


def test_weight_gradient_of_many_pixels_does_not_stall():
    weight = paddle.ones([1, 1, 1])
    weight.stop_gradient = False
    F.conv1d(paddle.full([1, 1, 1 << 22], 0.1), weight).sum().backward()
    assert float(weight.grad) == pytest.approx(0.1 * (1 << 22), rel=1e-5)


def test_results_have_channels_innermost():
    x, weight = paddle.ones([2, 3, 5, 5]), paddle.ones([4, 3, 2, 2])
    pooled = F.max_pool2d(F.relu(F.conv2d(x, weight)), 2)
    assert paddle._C.strides_in_memory(pooled) == [16, 1, 8, 4]
    last = F.conv2d(x.transpose([0, 2, 3, 1]), weight, data_format="NHWC")
    assert paddle._C.strides_in_memory(last) == last.strides == [64, 16, 4, 1]


def test_nan_reaches_only_the_windows_that_hold_it():
    image = np.ones((1, 3, 6, 6), "float32")
    image[0, 1, 2, 3] = np.nan
    for weight, groups in [(np.ones((2, 3, 2, 2)), 1), (np.ones((3, 1, 2, 2)), 3)]:
        y = F.conv2d(paddle.to_tensor(image), paddle.ones(weight.shape), groups=groups)
        np.testing.assert_array_equal(y.numpy(), convolve(image, weight, groups=groups))


@pytest.mark.parametrize(
    ("padding", "ends"),
    [
        ([1, 2], [1, 1, 2, 2]),
        ((np.int64(1), 0, 2, 3), [1, 0, 2, 3]),
        ([[0, 0], [0, 0], [1, 0], [2, 3]], [1, 0, 2, 3]),
        ("valid", 0),
        ("SAME", [0, 1, 1, 1]),
    ],
)
def test_spellings_of_padding(padding, ends):
    x, weight = paddle.rand([1, 2, 5, 5]), paddle.rand([2, 2, 2, 3])
    y = F.conv2d(input=x, weight=weight, padding=padding)
    np.testing.assert_allclose(y.numpy(), convolve(x.numpy(), weight.numpy(), None, 1, ends), 1e-5)


def test_same_padding_drops_dilation_as_paddle_does():
    x = paddle.arange(5).astype("float32").reshape([1, 1, 5])
    y = F.conv1d(x, paddle.ones([1, 1, 2]), padding="same", dilation=2)
    assert y.tolist() == [[[1, 3, 5, 7, 4]]]


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("mode", "numpy_mode"),
    [("zeros", "constant"), ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")],
)
def test_padding_modes(mode, numpy_mode, data_format):
    layer = nn.Conv2D(2, 3, 3, padding=2, padding_mode=mode, data_format=data_format)
    x = paddle.rand([1, 2, 4, 5])
    padded = np.pad(x.numpy(), [(0, 0), (0, 0), (2, 2), (2, 2)], numpy_mode)
    y = layer(x) if data_format == "NCHW" else layer(x.moveaxis(1, -1)).moveaxis(-1, 1)
    assert_close(y.numpy(), convolve(padded, layer.weight.numpy()), "float32", mode)


def test_layers_start_as_in_paddle():
    paddle.seed(0)
    layer = nn.Conv2D(64, 128, 3, 2, 1, groups=2)
    assert list(layer.state_dict()) == ["weight", "bias"]
    assert layer.weight.name == layer.full_name() + ".w_0"
    assert layer.weight.shape == [128, 32, 3, 3]
    assert layer.weight.numpy().std() == pytest.approx((2 / 64 / 9) ** 0.5, rel=0.03)
    assert not layer.bias.numpy().any()
    assert repr(layer) == (
        "Conv2D(64, 128, kernel_size=[3, 3], stride=[2, 2], padding=1, groups=2, data_format=NCHW)"
    )
    bare = nn.Conv1D(2, 3, 2, bias=False, dtype="float64", data_format="NLC")
    assert bare.bias is None
    assert bare(paddle.ones([4, 5, 2], "float64")).shape == [4, 4, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [2, 4, 4]}, r"conv2d.*\[2, 4, 4\]"),
        ({"weight": [4, 3, 2, 2]}, r"conv2d.*2 channels.*\[4, 3, 2, 2\]"),
        ({"weight": [4, 2, 5, 5]}, r"\[5, 5\].*exceeds"),
        ({"weight": [4, 2, 0, 2]}, r"kernel size \[0, 2\]"),
        ({"weight": [3, 1, 2, 2], "groups": 2}, "3 filters"),
        ({"bias": [3]}, r"bias \[3\]"),
        ({"groups": 0}, "groups"),
        ({"stride": 0}, r"stride \[0\]"),
        ({"stride": [1, 1, 1]}, r"stride \[1, 1, 1\]"),
        ({"dilation": 2**62}, "dilation"),
        ({"padding": -1}, r"padding \[-1\]"),
        ({"padding": 2**31 - 1}, "too many elements"),
        ({"padding": [1, 1, 1]}, "padding"),
        ({"padding": [[1, 1]] * 4}, "padding"),
        ({"padding": "full"}, "full"),
        ({"data_format": "NCL"}, "NCL"),
    ],
)
def test_bad_arguments(arguments, message):
    arguments = {"x": [1, 2, 4, 4], "weight": [4, 2, 2, 2]} | arguments
    tensors = {k: paddle.ones(v) for k, v in arguments.items() if k in ("x", "weight", "bias")}
    with pytest.raises(ValueError, match=message):
        F.conv2d(**arguments | tensors)


def test_bad_layers_and_dtypes():
    with pytest.raises(ValueError, match="float32 and float64"):
        F.conv1d(paddle.ones([1, 1, 3]), paddle.ones([1, 1, 2], "float64"))
    with pytest.raises(ValueError, match="groups=2"):
        nn.Conv2D(3, 4, 3, groups=2)
    with pytest.raises(ValueError, match="mirror"):
        nn.Conv2D(3, 4, 3, padding_mode="mirror")
    with pytest.raises(ValueError, match="too short"):
        nn.Conv1D(1, 1, 3, padding=2, padding_mode="reflect")(paddle.ones([1, 1, 2]))
