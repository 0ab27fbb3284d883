"""A pair of IDX files, zipped or not, gives a dataset or a ValueError."""

import gzip
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["oarlock.vision.datasets"]):
    from oarlock.vision.datasets import MNIST


def read(data):
    """The first byte says whether to zip the files, and where the labels end."""
    split = 1 + data[0] // 2 if data else 0
    for path, part in ((labels, data[1:split]), (images, data[split:])):
        path.write_bytes(gzip.compress(part, 1) if data and data[0] % 2 else part)
    try:
        dataset = MNIST(images, labels, backend="cv2")
    except ValueError:
        return
    assert all(label.shape == (1,) for _, label in map(dataset.__getitem__, range(len(dataset))))


with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
    images, labels = Path(folder, "images"), Path(folder, "labels")
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
