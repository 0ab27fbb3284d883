"""Datasets with a file for each sample."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.io import Dataset
from oarlock.vision.datasets._base import Transform
from oarlock.vision.datasets._files import FilePath
from oarlock.vision.image import get_image_backend, image_load

_IMAGES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def _load_rgb(path: str) -> Any:
    image = image_load(path)
    return image.convert("RGB") if get_image_backend() == "pil" else image[..., ::-1].copy()


class _Files(Dataset[Any]):
    def __init__(
        self,
        root: FilePath,
        loader: Callable[[str], Any] | None = None,
        extensions: Sequence[str] | None = None,
        transform: Transform = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        self.root = os.path.expanduser(root)
        self.loader = loader or _load_rgb
        self.extensions = _IMAGES if extensions is None else extensions
        self.transform = transform
        endings = tuple(ending.lower() for ending in self.extensions)

        def files_under(folder: str) -> list[str]:
            walk = sorted(os.walk(folder, followlinks=True))
            paths = [os.path.join(at, name) for at, _, names in walk for name in sorted(names)]
            return list(filter(is_valid_file, (x for x in paths if x.lower().endswith(endings))))

        self.samples = self._find_samples(files_under)
        if not self.samples:
            raise RuntimeError(
                f"{type(self).__name__}: found no samples in {self.root} that end in {endings}"
            )

    def __len__(self) -> int:
        return len(self.samples)

    def _find_samples(self, files_under: Callable[[str], list[str]]) -> list[Any]:
        return files_under(self.root)

    def _load(self, path: str) -> Any:
        sample = self.loader(path)
        return sample if self.transform is None else self.transform(sample)


class ImageFolder(_Files):
    """The images under ``root``, without labels. A sample is a list of one image."""

    def __getitem__(self, idx: int) -> list[Any]:
        return [self._load(self.samples[idx])]


class DatasetFolder(_Files):
    """Each folder in ``root`` is a class. A sample is an image and its class's sorted position."""

    def __getitem__(self, idx: int) -> tuple[Any, int]:
        path, label = self.samples[idx]
        return self._load(path), label

    def _find_classes(self, dir: str) -> tuple[list[str], dict[str, int]]:
        classes = sorted(entry.name for entry in os.scandir(dir) if entry.is_dir())
        return classes, {name: label for label, name in enumerate(classes)}

    def _find_samples(self, files_under: Callable[[str], list[str]]) -> list[Any]:
        self.classes, self.class_to_idx = self._find_classes(self.root)
        samples = [
            (path, label)
            for name, label in sorted(self.class_to_idx.items())
            for path in files_under(os.path.join(self.root, name))
        ]
        self.targets = [label for _, label in samples]
        return samples
