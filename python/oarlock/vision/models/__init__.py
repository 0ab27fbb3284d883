"""Networks that classify images. Their parameters have Paddle's names, so its checkpoints load."""

from oarlock.vision.models.lenet import LeNet
from oarlock.vision.models.resnet import ResNet, resnet18, resnet34, resnet50, resnet101, resnet152

__all__ = ["LeNet", "ResNet", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152"]
