"""Datasets of images, transforms of them, and networks for them.

Pillow and OpenCV are optional, and are imported by the first call that needs them.
"""

from oarlock.vision import datasets, models, ops, transforms
from oarlock.vision.datasets import *
from oarlock.vision.image import get_image_backend, image_load, set_image_backend
from oarlock.vision.models import *
from oarlock.vision.transforms import *
