"""The CIFAR datasets, from their archives of pickles."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from oarlock.framework._pickle.arrays import NotData
from oarlock.framework._pickle.reader import unpickle_data
from oarlock.vision.datasets._base import ImagesInMemory, Transform
from oarlock.vision.datasets._files import FilePath, cached, files_in, opened

_Samples = list[tuple[np.ndarray, int]]


def _read_batch(name: str, pickled: bytes) -> _Samples:
    try:
        batch = unpickle_data(io.BytesIO(pickled))
    except NotData:
        raise ValueError(f"{name} holds more than data, and reading it could run code") from None
    items = batch.items() if isinstance(batch, dict) else ()
    fields = {key.decode() if isinstance(key, bytes) else key: value for key, value in items}
    pixels, labels = fields.get("data"), fields.get("labels", fields.get("fine_labels"))
    if labels is None or not isinstance(pixels, np.ndarray) or pixels.shape != (len(labels), 3072):
        raise ValueError(f"{name} does not hold 3072 values and a label for each image")
    return list(zip(pixels, map(int, labels), strict=True))


def _read_archive(caller: str, path: FilePath, part: str) -> _Samples:
    with opened(caller, path) as stream:
        files = files_in(stream, lambda name: name.rpartition("/")[2].startswith(part))
        batches = {name: _read_batch(name, data) for name, data in files}
        if not batches:
            raise ValueError(f"the name of no file in it starts with {part!r}")
    return [sample for name in sorted(batches) for sample in batches[name]]


class Cifar10(ImagesInMemory):
    """Photographs in ten classes. A sample is a color image of 32 by 32, and a 0-d int64 label.

    Without ``data_file``, the archive comes from ``~/.cache/paddle/dataset``, or is downloaded
    there. Reading it runs no code from its pickles.
    """

    data_url = "https://dataset.bj.bcebos.com/cifar/cifar-10-python.tar.gz"
    data_md5 = "c58f30108f718f92721af3b95e74349a"
    _TRAIN_FILES, _TEST_FILES = "data_batch", "test_batch"

    def __init__(
        self,
        data_file: FilePath | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        self._init_url_md5_flag()
        if data_file is None:
            data_file = cached(type(self).__name__, "cifar", self.data_url, self.data_md5, download)
        self.data_file = data_file
        self._load_data()

    def _init_url_md5_flag(self) -> None:
        self.flag = self._TRAIN_FILES if self.mode == "train" else self._TEST_FILES

    def _load_data(self) -> None:
        self.data = _read_archive(type(self).__name__, self.data_file, self.flag)

    def __getitem__(self, idx: int) -> tuple[Any, np.ndarray]:
        pixels, label = self.data[idx]
        image = self._present(np.reshape(pixels, (3, 32, 32)).transpose(1, 2, 0))
        return image, np.array(label, np.int64)

    def __len__(self) -> int:
        return len(self.data)


class Cifar100(Cifar10):
    """Photographs in a hundred classes, in the form of ``Cifar10``."""

    data_url = "https://dataset.bj.bcebos.com/cifar/cifar-100-python.tar.gz"
    data_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    _TRAIN_FILES, _TEST_FILES = "train", "test"
