"""Labelled images, from the usual archives or from folders."""

from oarlock.vision.datasets.cifar import Cifar10, Cifar100
from oarlock.vision.datasets.flowers import Flowers
from oarlock.vision.datasets.folder import DatasetFolder, ImageFolder
from oarlock.vision.datasets.mnist import MNIST, FashionMNIST
from oarlock.vision.datasets.voc2012 import VOC2012

__all__ = [
    "MNIST",
    "VOC2012",
    "Cifar10",
    "Cifar100",
    "DatasetFolder",
    "FashionMNIST",
    "Flowers",
    "ImageFolder",
]
