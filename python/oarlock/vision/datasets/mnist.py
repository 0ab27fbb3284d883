"""Datasets in the IDX format."""

from __future__ import annotations

import math
import struct
from typing import Any

import numpy as np

from oarlock.vision.datasets._base import ImagesInMemory, Transform
from oarlock.vision.datasets._files import FilePath, cached, opened


def read_idx(caller: str, path: FilePath, axes: int, what: str) -> np.ndarray:
    with opened(caller, path) as stream:
        header = stream.read(4 + 4 * axes)
        if len(header) < 4 + 4 * axes or header[:4] != bytes([0, 0, 8, axes]):
            raise ValueError(f"it is no IDX file of {what}")
        shape = struct.unpack(f">{axes}I", header[4:])
        # In pieces, since neither the header nor the size of a zipped file can be trusted.
        data, size = bytearray(), math.prod(shape)
        while len(data) <= size and (piece := stream.read(1 << 20)):
            data += piece
        if len(data) != size:
            amount = len(data) if len(data) < size else f"more than {size}"
            raise ValueError(f"it has {amount} bytes of data for the shape {list(shape)}")
        return np.frombuffer(data, np.uint8).reshape(shape)


class MNIST(ImagesInMemory):
    """Handwritten digits. A sample is an image of 28 by 28, and an int64 array of one label.

    A file whose path is not given comes from ``~/.cache/paddle/dataset``, or is downloaded there.
    """

    _shape: tuple[int, ...] = (28, 28)
    NAME = "mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_IMAGE_MD5 = "f68b3c2dcbeaaa9fbdd348bbdeb94873"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TRAIN_LABEL_MD5 = "d53e105ee54ea40749a09fcbcd1e9432"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_IMAGE_MD5 = "9fb629c4189551a2d022fa330f9573f3"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TEST_LABEL_MD5 = "ec29112dd5afa0611ce80d1b7f02629c"

    def __init__(
        self,
        image_path: FilePath | None = None,
        label_path: FilePath | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        self.image_path = self._cached("IMAGE", download) if image_path is None else image_path
        self.label_path = self._cached("LABEL", download) if label_path is None else label_path
        self._parse_dataset()

    def _parse_dataset(self, buffer_size: int = 100) -> None:
        caller = type(self).__name__
        images = read_idx(caller, self.image_path, 3, "images")
        labels = read_idx(caller, self.label_path, 1, "labels")
        if len(images) != len(labels):
            raise ValueError(
                f"{caller}: {self.image_path} has {len(images)} images, but {self.label_path} has "
                f"{len(labels)} labels"
            )
        self._shape = images.shape[1:]
        # Programs read and cut these lists, so they have Paddle's form.
        self.images = list(images.reshape(len(images), math.prod(self._shape)).astype(np.float32))
        self.labels = list(labels[:, None].astype(np.int64))

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        image = self._present(np.reshape(self.images[idx], self._shape))
        return image, np.array(self.labels[idx], np.int64)

    def __len__(self) -> int:
        return len(self.labels)

    def _cached(self, part: str, download: bool) -> str:
        url, md5 = (getattr(self, f"{self.mode.upper()}_{part}_{x}") for x in ("URL", "MD5"))
        return cached(type(self).__name__, self.NAME, url, md5, download)


class FashionMNIST(MNIST):
    """Ten kinds of clothing, in the form of ``MNIST``."""

    NAME = "fashion-mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/fashion_mnist/"
    TRAIN_IMAGE_URL = URL_PREFIX + "train-images-idx3-ubyte.gz"
    TRAIN_IMAGE_MD5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d"
    TRAIN_LABEL_URL = URL_PREFIX + "train-labels-idx1-ubyte.gz"
    TRAIN_LABEL_MD5 = "25c81989df183df01b3e8a0aad5dffbe"
    TEST_IMAGE_URL = URL_PREFIX + "t10k-images-idx3-ubyte.gz"
    TEST_IMAGE_MD5 = "bef4ecab320f06d8554ea6380940ec79"
    TEST_LABEL_URL = URL_PREFIX + "t10k-labels-idx1-ubyte.gz"
    TEST_LABEL_MD5 = "bb300cfdad3c16e7a12a480ee83cd310"
