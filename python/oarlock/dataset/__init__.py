"""The cache of datasets. The datasets themselves are in ``vision.datasets``."""

from oarlock.dataset import common
