"""Labelled images, from the usual archives or from folders."""

from oarlock.vision.datasets.cifar import Cifar10, Cifar100
from oarlock.vision.datasets.folder import DatasetFolder, ImageFolder
from oarlock.vision.datasets.mnist import MNIST, FashionMNIST

__all__ = ["MNIST", "Cifar10", "Cifar100", "DatasetFolder", "FashionMNIST", "ImageFolder"]
