"""The segmentation part of PASCAL VOC 2012."""

from __future__ import annotations

from typing import Any

from oarlock.vision.datasets._base import ImagesInMemory, Transform
from oarlock.vision.datasets._files import FilePath, cached, read_files

VOC_URL = "https://dataset.bj.bcebos.com/voc/VOCtrainval_11-May-2012.tar"
VOC_MD5 = "6cd6e144f989b92b3379bac3b3de84fd"
_ROOT = "VOCdevkit/VOC2012"
_PARTS = {"train": "trainval", "test": "train", "valid": "val"}


class VOC2012(ImagesInMemory):
    """A sample is a photograph, and an image of each pixel's class. Only the first is transformed.

    Without ``data_file``, the archive comes from ``~/.cache/paddle/dataset``, or is downloaded
    there. As in Paddle, the mode "train" has the images of both other modes.
    """

    _MODES = tuple(_PARTS)

    def __init__(
        self,
        data_file: FilePath | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, transform, backend)
        self.flag = _PARTS[self.mode]
        self.data_file = data_file or cached("VOC2012", "voc2012", VOC_URL, VOC_MD5, download)
        index = f"{_ROOT}/ImageSets/Segmentation/{self.flag}.txt"
        names = read_files("VOC2012", self.data_file, [index])[index].decode().split()
        self.data = [f"{_ROOT}/JPEGImages/{name}.jpg" for name in names]
        self.labels = [f"{_ROOT}/SegmentationClass/{name}.png" for name in names]
        self._files = read_files("VOC2012", self.data_file, self.data + self.labels)

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        image, label = (self._decode(self._files[x[idx]]) for x in (self.data, self.labels))
        return self._transformed(image), self._as_sample(label)

    def __len__(self) -> int:
        return len(self.data)
