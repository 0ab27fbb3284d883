"""Trains a small convolutional network on Fashion-MNIST."""

from __future__ import annotations

from pathlib import Path

import numpy as np

import oarlock
from oarlock import Tensor, nn
from oarlock.vision.datasets.mnist import read_idx

DEFAULT_DATA = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
CLASSES = 10
EPOCHS = 3
BATCH = 64
PEAK_RATE = 3e-3


class DataError(Exception):
    """The data set is missing or damaged."""


def read_items(folder: Path, name: str, item_shape: tuple[int, ...]) -> np.ndarray:
    """The bytes of the IDX file `name` or `name`.gz, as an array of items of the given shape."""
    path = next((p for p in (folder / name, folder / f"{name}.gz") if p.exists()), None)
    if path is None:
        raise DataError(
            f"{folder} has neither {name} nor {name}.gz. Install Fashion-MNIST with"
            " `sudo apt-get install dataset-fashion-mnist`, or name its folder with --data."
        )
    try:
        items = read_idx("demo", path, 1 + len(item_shape), "images" if item_shape else "labels")
    except (OSError, ValueError) as error:
        raise DataError(str(error)) from error
    if len(items) == 0 or items.shape[1:] != item_shape:
        raise DataError(f"{path} has shape {items.shape}; expected one or more of {item_shape}")
    return items


def load_split(folder: Path, prefix: str) -> tuple[Tensor, Tensor]:
    """Images as bytes, [count, 1, 28, 28], and their labels."""
    images = read_items(folder, f"{prefix}-images-idx3-ubyte", (SIDE, SIDE))
    labels = read_items(folder, f"{prefix}-labels-idx1-ubyte", ())
    if len(images) != len(labels):
        raise DataError(f"{folder} has {len(images)} {prefix} images but {len(labels)} labels")
    if labels.max() >= CLASSES:
        raise DataError(f"{folder} has a {prefix} label of {labels.max()}; expected 0 to 9")
    return oarlock.to_tensor(images[:, None]), oarlock.to_tensor(labels.astype("int64"))


def standardized(images: Tensor) -> Tensor:
    # The mean and standard deviation of the training set's pixels.
    return (images.astype("float32") - 73) / 90


class Triangle(oarlock.optimizer.lr.LRScheduler):
    """Rises over the first tenth of the steps, then falls to zero."""

    def __init__(self, peak: float, steps: int) -> None:
        self.steps = steps
        super().__init__(peak)

    def get_lr(self) -> float:
        done = self.last_epoch / self.steps
        return self.base_lr * min(done / 0.1, (1 - done) / 0.9)


def make_model() -> nn.Layer:
    return nn.Sequential(
        nn.Conv2D(1, 32, 3, padding=1),
        nn.MaxPool2D(2),
        nn.ReLU(),
        nn.Conv2D(32, 64, 3, padding=1),
        nn.MaxPool2D(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64 * 7 * 7, 128),
        nn.ReLU(),
        nn.Linear(128, CLASSES),
    )


def train(model: nn.Layer, images: Tensor, labels: Tensor) -> None:
    from tqdm import tqdm

    rng = np.random.default_rng(0)
    order = oarlock.to_tensor(np.concatenate([rng.permutation(len(labels)) for _ in range(EPOCHS)]))
    starts = range(0, len(order), BATCH)
    schedule = Triangle(PEAK_RATE, len(starts))
    optimizer = oarlock.optimizer.Adam(schedule, parameters=model.parameters())

    @oarlock.jit.to_static(full_graph=True, device_graph=True)
    def step(batch: Tensor) -> Tensor:
        loss = nn.functional.cross_entropy(model(standardized(images[batch])), labels[batch])
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss

    progress = tqdm(starts, desc="training", unit="step", disable=None)  # Only on a terminal.
    for start in progress:
        loss = step(order[start : start + BATCH])
        schedule.step()
        progress.set_postfix_str(f"loss {float(loss):.3f}", refresh=False)


def accuracy(model: nn.Layer, images: Tensor, labels: Tensor) -> float:
    model.eval()
    correct = 0
    with oarlock.no_grad():
        for start in range(0, len(labels), BATCH):
            batch = slice(start, start + BATCH)
            guesses = model(standardized(images[batch])).argmax(axis=1)
            correct += int((guesses == labels[batch]).sum())
    return correct / len(labels)


def run(folder: Path) -> None:
    """Trains on the data set in `folder`, and prints the accuracy on its test images."""
    training, test = load_split(folder, "train"), load_split(folder, "t10k")
    oarlock.seed(0)
    model = make_model()
    print(f"training a CNN on {len(training[1])} images for {EPOCHS} epochs", flush=True)
    train(model, *training)
    print(f"test accuracy: {accuracy(model, *test):.4f}")
