"""The Oxford dataset of flowers."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.utils.lazy_import import try_import
from oarlock.vision.datasets._base import ImagesInMemory, Transform
from oarlock.vision.datasets._files import FilePath, cached, opened, read_files

DATA_URL = "http://paddlemodels.bj.bcebos.com/flowers/102flowers.tgz"
DATA_MD5 = "52808999861908f626f3c1f4e79d11fa"
LABEL_URL = "http://paddlemodels.bj.bcebos.com/flowers/imagelabels.mat"
LABEL_MD5 = "e0620be6f572b9609742df49c70aed4d"
SETID_URL = "http://paddlemodels.bj.bcebos.com/flowers/setid.mat"
SETID_MD5 = "a5357ecc9cb78c4bef273ce3793fc85c"
# As in Paddle, training gets the largest part, which its makers meant for testing.
_PARTS = {"train": "tstid", "test": "trnid", "valid": "valid"}


def _read_row(path: FilePath, name: str) -> np.ndarray:
    matlab = try_import("scipy.io", "Flowers needs scipy: pip install scipy")
    with opened("Flowers", path) as stream:
        return matlab.loadmat(stream)[name][0]


class Flowers(ImagesInMemory):
    """Photographs of 102 kinds. A sample is an image, and an int64 array of one label, from 1.

    A file whose path is not given comes from ``~/.cache/paddle/dataset``, or is downloaded there.
    """

    _MODES = tuple(_PARTS)

    def __init__(
        self,
        data_file: FilePath | None = None,
        label_file: FilePath | None = None,
        setid_file: FilePath | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        data_file = data_file or cached("Flowers", "flowers", DATA_URL, DATA_MD5, download)
        label_file = label_file or cached("Flowers", "flowers", LABEL_URL, LABEL_MD5, download)
        setid_file = setid_file or cached("Flowers", "flowers", SETID_URL, SETID_MD5, download)
        self.labels = _read_row(label_file, "labels")
        self.indexes = _read_row(setid_file, _PARTS[self.mode])
        self._files = read_files("Flowers", data_file, map(self._name, self.indexes))

    @staticmethod
    def _name(index: int) -> str:
        return f"jpg/image_{index:05}.jpg"

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        index = self.indexes[idx]
        image = self._transformed(self._decode(self._files[self._name(index)]))
        return image, np.array([self.labels[index - 1]], np.int64)

    def __len__(self) -> int:
        return len(self.indexes)
