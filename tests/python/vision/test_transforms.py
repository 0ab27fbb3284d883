"""Transforms of Pillow images, arrays and tensors."""

import random
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import oarlock
from oarlock.vision import transforms as T
from support.image_files import pixels

ARRAY = pixels(7, 10, 3)
KINDS = {
    "pil": Image.fromarray,
    "array": np.copy,
    "tensor": lambda array: oarlock.to_tensor(array.transpose(2, 0, 1), "float32"),
}


@pytest.fixture(params=KINDS)
def image(request):
    random.seed(0)
    np.random.seed(0)
    return KINDS[request.param](ARRAY)


def values(image):
    if isinstance(image, oarlock.Tensor):
        return image.numpy().transpose(1, 2, 0)
    return np.atleast_3d(image)


def test_crops_and_flips(image):
    assert_array_equal(values(T.crop(image, 1, 2, 3, 4)), ARRAY[1:4, 2:6])
    assert_array_equal(values(T.CenterCrop((3, 6))(image)), ARRAY[2:5, 2:8])
    assert_array_equal(values(T.RandomHorizontalFlip(1)(image)), ARRAY[:, ::-1])
    assert_array_equal(values(T.RandomVerticalFlip(1)(image)), ARRAY[::-1])
    assert T.RandomVerticalFlip(0)(image) is image


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
def test_padding_from_the_image(image, mode):
    expected = np.pad(ARRAY, [(2, 4), (1, 3), (0, 0)], mode)
    assert_array_equal(values(T.Pad((1, 2, 3, 4), padding_mode=mode)(image)), expected)


def test_padding_with_a_color(image):
    expected = np.full((11, 12, 3), [4, 5, 6])
    expected[2:-2, 1:-1] = ARRAY
    assert_array_equal(values(T.pad(image, (1, 2), (4, 5, 6))), expected)


@pytest.mark.parametrize("mode", ["1", "P", "F", "CMYK"])
def test_padding_keeps_the_mode_and_the_colors(mode):
    image = Image.fromarray(ARRAY).convert(mode)
    padded = T.pad(image, 1, padding_mode="edge")
    assert padded.mode == mode
    assert_array_equal(values(padded.convert("RGB"))[1:-1, 1:-1], values(image.convert("RGB")))


def test_random_crop_reaches_every_position(image):
    drawn = {values(T.RandomCrop((6, 8))(image)).astype("u1").tobytes() for _ in range(100)}
    assert drawn == {ARRAY[i : i + 6, j : j + 8].tobytes() for i in range(2) for j in range(3)}


def test_random_crop_of_a_small_image(image):
    padded = values(T.RandomCrop(12, pad_if_needed=True)(image))
    assert (padded.shape, padded.sum()) == ((12, 12, 3), ARRAY.sum())
    with pytest.raises(ValueError, match="pad_if_needed"):
        T.RandomCrop(12)(image)


@pytest.mark.parametrize("count", [1, 3])
def test_grayscale(image, count):
    expected = np.stack([ARRAY @ [0.299, 0.587, 0.114]] * count, -1)
    assert_allclose(values(T.Grayscale(count)(image)), expected, atol=0.51)


def test_to_tensor_and_normalize(image):
    scale = 1 if isinstance(image, oarlock.Tensor) else 255
    result = T.Compose([T.ToTensor(), T.Normalize([1, 2, 3], [4, 5, 6], to_rgb=True)])(image)
    assert result.dtype == oarlock.float32
    assert_allclose(values(result), (ARRAY[..., ::-1] / scale - [1, 2, 3]) / [4, 5, 6], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_resize(kind):
    if kind == "array":
        pytest.importorskip("cv2")
    image = KINDS[kind](ARRAY)
    assert values(T.Resize(4)(image)).shape == (4, 5, 3)
    assert_array_equal(
        values(T.resize(image, (14, 30), "nearest")), ARRAY.repeat(2, 0).repeat(3, 1)
    )
    assert values(T.RandomResizedCrop((3, 4))(image)).shape == (3, 4, 3)


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
def test_a_tensor_of_bytes_keeps_its_levels(method):
    edge = oarlock.to_tensor([[[0] * 6 + [255] * 6]], "uint8")
    row = T.resize(edge, (1, 37), method).numpy()[0, 0]
    assert (row.dtype, set(row[:17]), set(row[20:])) == (np.uint8, {0}, {255})


def test_random_boxes_keep_their_bounds():
    np.random.seed(0)
    transform = T.RandomResizedCrop(4, (0.2, 0.4), (1, 2))
    image = np.zeros((200, 300, 1))
    top, left, rows, columns = np.array([transform._dynamic_get_param(image) for _ in range(300)]).T
    assert_allclose(np.percentile(rows * columns / 60_000, [0, 100]), [0.2, 0.4], atol=0.01)
    assert_allclose(np.percentile(columns / rows, [0, 100]), [1, 2], atol=0.03)
    assert (top + rows <= 200).all() and (left + columns <= 300).all()
    assert transform._dynamic_get_param(image[:4]) == (0, 146, 4, 8)


def test_gradients_pass_through_a_batch():
    x = oarlock.ones([2, 3, 4, 4])
    x.stop_gradient = False
    T.Compose([T.Pad(1), T.CenterCrop((2, 6)), T.Normalize(0.0, 2.0)])(x).sum().backward()
    assert_array_equal(x.grad.numpy(), np.broadcast_to([[0], [0.5], [0.5], [0]], x.shape))


def test_a_transform_of_the_users():
    class Shift(T.BaseTransform):
        def _get_params(self, inputs):
            return inputs[0]

        def _apply_image(self, image):
            return -image

        def _apply_boxes(self, boxes):
            return boxes + self.params

    assert Shift(["image", "boxes"])((1, 10, "label")) == (-1, 11, "label")
    with pytest.raises(NotImplementedError, match="Shift does not define _apply_mask"):
        Shift(["mask"])(1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: T.Resize(0), ValueError, "positive"),
        (lambda: T.resize(ARRAY, 3, "box"), KeyError, "not one of"),
        (lambda: T.CenterCrop(12)(ARRAY), ValueError, "does not lie in"),
        (lambda: T.Normalize()(ARRAY), ValueError, r"\[7, 10, 3\] in the format CHW"),
        (lambda: T.Grayscale()(ARRAY[..., 0]), ValueError, "3 or 4 channels"),
        (lambda: T.hflip([1]), TypeError, "got list"),
        (lambda: T.pad(ARRAY, -1), ValueError, "negative"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ImportError, match="pip install opencv-python-headless"):
        T.resize(ARRAY, 3)
    with pytest.raises(ImportError, match="pip install pillow"):
        oarlock.vision.image_load("a.png")


def test_nothing_is_imported_before_its_use():
    program = """
import sys, oarlock
assert not {"oarlock.vision", "oarlock.distribution"} & set(sys.modules)
oarlock.install_as_paddle()
import paddle
paddle.distribution.Normal, paddle.vision.MNIST
from paddle.vision.transforms.functional import crop
assert not {"PIL", "cv2", "urllib.request"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_warps_that_move_whole_pixels(image):
    pytest.importorskip("cv2")
    assert_array_equal(values(T.affine(image, 0, [2, 1], 1, 0))[1:, 2:], ARRAY[:-1, :-2])
    assert_array_equal(values(T.affine(image, 0, [2, 1], 1, 0, fill=(1, 2, 3)))[0, 0], [1, 2, 3])
    corners = np.array([[0, 0], [9, 0], [9, 6], [0, 6]])
    moved = T.perspective(image, corners, corners + np.array([2, 1]), fill=(1, 2, 3))
    assert_array_equal(values(moved)[1:, 2:], ARRAY[:-1, :-2])
    assert_array_equal(values(moved)[0, 0], [1, 2, 3])
    # OpenCV puts the middle of a pixel at whole numbers.
    center = (3, 3) if isinstance(image, np.ndarray) else (3.5, 3.5)
    square = T.crop(image, 0, 0, 7, 7)
    assert_array_equal(values(T.rotate(square, 90, center=center)), np.rot90(ARRAY[:, :7]))
    turned = T.affine(square, 180, [0, 0], 1, 0, center=center)
    assert_array_equal(values(turned), np.rot90(ARRAY[:, :7], 2))
    rows = (
        12 if oarlock.is_tensor(image) else 13
    )  # Paddle rounds a tensor's corners from its middle.
    assert values(T.RandomRotation((30, 30), expand=True)(image)).shape == (rows, 14, 3)


def test_colors(image):
    pytest.importorskip("cv2")
    top = 255 if isinstance(image, oarlock.Tensor) else 1
    image = image / top if top > 1 else image
    assert_allclose(values(T.adjust_brightness(image, 0.5)) * top, ARRAY / 2, atol=0.51)
    assert np.ptp(values(T.adjust_contrast(image, 0))) == 0
    assert_array_equal(values(T.ColorJitter()(image)), values(image))
    # A third of a turn takes each primary color to the next.
    step = -1 if isinstance(image, np.ndarray) else 1
    turned = values(T.adjust_hue(image, 1 / 3)) * top
    assert_allclose(turned, np.roll(ARRAY, step, 2), atol=12 if top == 1 else 1e-3)


def test_erasing(image):
    erased = values(T.RandomErasing(1, (0.2, 0.2), (1, 1), (1, 2, 3))(image))
    assert (erased == [1, 2, 3]).all(2).sum() == (erased != ARRAY).any(2).sum() == 16
    assert_array_equal(values(image), ARRAY)
    assert T.erase(image, 1, 2, 3, 4, 9, inplace=True) is image
    assert (values(image)[1:4, 2:6] == 9).all()


def test_a_black_fill_is_broadcast_as_any_other():
    gray = oarlock.ones([1, 6, 6])
    assert T.rotate(gray, 90, fill=(0, 0, 0)).shape == [3, 6, 6]
    with pytest.raises(ValueError, match="broadcast"):
        T.rotate(gray.expand([3, 6, 6]), 90, fill=(0, 0))
