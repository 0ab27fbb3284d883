"""Writes tiny datasets in the real formats."""

import gzip
import io
import struct
import tarfile

import numpy as np


def pixels(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def idx(array):
    header = bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_mnist(folder, images, labels):
    paths = folder / "images.gz", folder / "labels.gz"
    for path, array in zip(paths, (images, labels), strict=True):
        path.write_bytes(gzip.compress(idx(array)))
    return tuple(map(str, paths))


def cifar_batch(data, labels, key=b"labels"):
    """As Python 2 pickled the real ones: its strings are bytes, which Python 3 cannot write."""

    def text(value):
        return b"T" + struct.pack("<I", len(value)) + value

    def numbers(values):
        return b"".join(b"J" + struct.pack("<i", value) for value in values)

    empty = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R"
    dtype = b"cnumpy\ndtype\nU\2u1K\0K\1\x87R(K\3U\1|NNN" + numbers([-1, -1, 0]) + b"tb"
    state = b"(K\1" + numbers(data.shape) + b"\x86" + dtype + b"\x89" + text(data.tobytes()) + b"tb"
    items = text(b"data") + empty + state + text(key) + b"](" + numbers(labels) + b"e"
    return b"\x80\2}(" + items + b"u."


def write_archive(path, members, mode="w:gz", folder="batches"):
    with tarfile.open(path, mode) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(f"{folder}/{name}")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return str(path)


def encoded(array):
    """Always as PNG, which loses nothing. Pillow goes by the contents, not by the name."""
    from PIL import Image

    Image.fromarray(array).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def write_voc(path):
    parts = {"trainval": b"0\n1\n", "train": b"0\n", "val": b"1\n"}
    files = {f"ImageSets/Segmentation/{part}.txt": names for part, names in parts.items()}
    for at in (0, 1):
        files[f"JPEGImages/{at}.jpg"] = encoded(pixels(4, 5, 3, seed=at))
        files[f"SegmentationClass/{at}.png"] = encoded(pixels(4, 5, seed=at))
    return write_archive(path, files, "w", "VOCdevkit/VOC2012")
