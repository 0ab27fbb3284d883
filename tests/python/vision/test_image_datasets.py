"""Datasets of images, from tiny files in the real formats and from a local server."""

import gzip
import os
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import oarlock
from oarlock.vision import datasets, image_load, transforms
from support.image_files import (
    cifar_batch,
    encoded,
    idx,
    pixels,
    write_archive,
    write_mnist,
    write_voc,
)
from support.serving import md5_of, serving

DIGITS, LABELS, PHOTOS = pixels(3, 28, 28), np.array([5, 0, 9]), pixels(4, 3072)
BATCHES = {
    "data_batch_2": cifar_batch(PHOTOS[2:3], [2]),
    "data_batch_1": cifar_batch(PHOTOS[:2], [0, 1]),
    "test_batch": pickle.dumps({b"data": PHOTOS[3:], b"labels": [3]}, 4),
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(oarlock.dataset.common, "DATA_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST])
def test_digits(tmp_path, kind):
    paths = write_mnist(tmp_path, DIGITS, LABELS)
    image, label = kind(*paths)[2]
    assert (image.mode, label.dtype, label.tolist()) == ("L", np.int64, [9])
    assert_array_equal(image, DIGITS[2])
    arrays = kind(*paths, backend="cv2", transform=lambda x: np.negative(x, out=x))
    for _ in range(2):
        assert_array_equal(arrays[0][0], -DIGITS[0].astype("float32"), strict=True)


def test_batches_from_workers(tmp_path):
    data = datasets.MNIST(*write_mnist(tmp_path, DIGITS, LABELS), transform=transforms.ToTensor())
    [(images, labels)] = oarlock.io.DataLoader(data, batch_size=3, num_workers=1)
    assert_array_equal(images.numpy(), DIGITS[:, None] / np.float32(255))
    assert labels.tolist() == [[5], [0], [9]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><html></html>", "HTML"),
        (idx(LABELS), "no IDX file of images"),
        (idx(DIGITS)[:-1], "2351 bytes"),
        (gzip.compress(idx(DIGITS))[:-9], "ended"),
        (idx(DIGITS[:2]), "2 images, but"),
    ],
    ids=["empty", "page", "labels", "cut", "cut gzip", "fewer"],
)
def test_bad_digits(tmp_path, content, words):
    images, labels = write_mnist(tmp_path, DIGITS, LABELS)
    Path(images).write_bytes(content)
    with pytest.raises(ValueError, match=rf"images\.gz.*{words}"):
        datasets.MNIST(images, labels)


@pytest.mark.parametrize("mode", ["w:gz", "w"])
def test_photos(tmp_path, mode):
    path = write_archive(tmp_path / "ten", BATCHES, mode)
    samples = [*datasets.Cifar10(path), *datasets.Cifar10(path, "test")]
    assert [label.tolist() for _, label in samples] == [0, 1, 2, 3]
    expected = PHOTOS.reshape(4, 3, 32, 32).transpose(0, 2, 3, 1)
    assert_array_equal([np.asarray(image) for image, _ in samples], expected)
    path = write_archive(
        tmp_path / "hundred", {"test": cifar_batch(PHOTOS[:1], [99], b"fine_labels")}
    )
    assert datasets.Cifar100(path, "test")[0][1] == 99
    with pytest.raises(ValueError, match=r"hundred.*'data_batch'"):
        datasets.Cifar10(path)


@pytest.mark.parametrize("mode", ["w:gz", "w"])
def test_every_cut_of_an_archive_is_noticed(tmp_path, mode):
    path = Path(write_archive(tmp_path / "photos", BATCHES, mode))
    whole = path.read_bytes()
    end = len(whole) - 1 if mode == "w:gz" else len(whole.rstrip(b"\0"))
    for length in [*range(0, end, 512), end]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"cannot read .*photos"):
            datasets.Cifar10(path)


def test_an_archive_runs_no_code(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ValueError, match="could run code"):
        datasets.Cifar10(write_archive(tmp_path / "a", {"data_batch_1": pickle.dumps(Call())}))
    assert not (tmp_path / "made").exists()


def test_without_download_the_error_says_where_files_go(tmp_path, cache):
    with pytest.raises(AssertionError, match=f"as {cache}/fashion-mnist/t10k-images-idx3"):
        datasets.FashionMNIST(mode="test", download=False)
    (cache / "mnist").mkdir(parents=True)
    (cache / "mnist" / "train-images-idx3-ubyte.gz").write_bytes(idx(DIGITS))
    (cache / "mnist" / "train-labels-idx1-ubyte.gz").write_bytes(idx(LABELS))
    assert len(datasets.MNIST(download=False)) == 3


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The archive that Cifar10 now downloads, from this process."""
    path = Path(write_archive(tmp_path / "photos.tar.gz", BATCHES))
    with serving(tmp_path) as address:
        monkeypatch.setattr(datasets.Cifar10, "data_url", f"{address}/{path.name}")
        monkeypatch.setattr(datasets.Cifar10, "data_md5", md5_of(path))
        yield path


def test_a_download_is_cached_and_repaired(served, cache):
    assert len(datasets.Cifar10()) == 3
    (cache / "cifar" / served.name).write_bytes(b"damaged")
    assert len(datasets.Cifar10()) == 3
    served.unlink()
    assert len(datasets.Cifar10()) == 3


def test_a_failed_download_leaves_nothing(served, cache):
    served.write_bytes(b"something else")
    with pytest.raises(RuntimeError, match=f"MD5.*save it as {cache}/cifar/photos"):
        datasets.Cifar10()
    served.unlink()
    with pytest.raises(RuntimeError, match="404"):
        datasets.Cifar10()
    assert not list((cache / "cifar").iterdir())


@pytest.mark.parametrize("backend", ["pil", "cv2"])
def test_image_load(tmp_path, backend):
    if backend == "cv2":
        pytest.importorskip("cv2")
    path, array = tmp_path / "picture.png", pixels(20, 30, 3)
    Image.fromarray(array).save(path)
    assert_array_equal(image_load(path, backend), array if backend == "pil" else array[..., ::-1])
    for content in (path.read_bytes()[:500], b"<html>", b""):
        path.write_bytes(content)
        with pytest.raises(OSError, match=r"picture\.png"):
            image_load(path, backend)


def test_folders(tmp_path):
    for shade, name in enumerate(["dog/2.png", "dog/old/1.BMP", "cat/3.png", "cat/4.gif"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (1, 1), shade).save(tmp_path / name)
    data = datasets.DatasetFolder(tmp_path, transform=lambda image: image.getpixel((0, 0)))
    assert data.classes == ["cat", "dog"]
    assert list(data) == [((2, 2, 2), 0), ((0, 0, 0), 1), ((1, 1, 1), 1)]
    names = datasets.ImageFolder(tmp_path, os.path.basename, is_valid_file=lambda x: x[-5] != "2")
    assert list(names) == [["3.png"], ["1.BMP"]]
    with pytest.raises(RuntimeError, match="no samples"):
        datasets.ImageFolder(tmp_path, extensions=[".jpg"])


def test_an_idx_file_is_not_unzipped_past_its_claimed_size(tmp_path):
    path = tmp_path / "images.gz"
    header, zeros = gzip.compress(struct.pack(">4I", 0x803, 1, 2, 2)), gzip.compress(bytes(1 << 22))
    path.write_bytes(header + zeros + b"never read")
    with pytest.raises(ValueError, match="more than 4 bytes of data"):
        datasets.MNIST(path, path)


@pytest.mark.parametrize("backend", ["pil", "cv2"])
def test_flowers(tmp_path, backend):
    matlab = pytest.importorskip("scipy.io")
    files = {f"image_0000{at}.jpg": encoded(pixels(4, 5, 3, seed=at)) for at in (1, 2, 3)}
    matlab.savemat(tmp_path / "labels.mat", {"labels": [[7, 102, 1]]})
    matlab.savemat(tmp_path / "sets.mat", {"tstid": [[3, 2]], "trnid": [[1]], "valid": [[4]]})
    photos = write_archive(tmp_path / "photos.tgz", files, folder="jpg")
    paths = photos, tmp_path / "labels.mat", tmp_path / "sets.mat"
    flowers = datasets.Flowers(*paths, backend=backend)
    assert [label.tolist() for _, label in flowers] == [[1], [102]]
    assert_array_equal(flowers[1][0], pixels(4, 5, 3, seed=2))
    assert datasets.Flowers(*paths, "test", transforms.ToTensor())[0][0].shape == [3, 4, 5]
    with pytest.raises(ValueError, match=r"photos\.tgz: it has no file jpg/image_00004"):
        datasets.Flowers(*paths, "valid")


def test_segmentation(tmp_path):
    path = write_voc(tmp_path / "voc.tar")
    assert [len(datasets.VOC2012(path, mode)) for mode in ("train", "test", "valid")] == [2, 1, 1]
    image, label = datasets.VOC2012(path, "valid", transforms.hflip, backend="cv2")[0]
    assert_array_equal(image, pixels(4, 5, 3, seed=1)[:, ::-1])
    assert_array_equal(label, pixels(4, 5, seed=1))
