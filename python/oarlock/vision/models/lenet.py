"""A small convolutional network for digits."""

from __future__ import annotations

from oarlock import nn
from oarlock._C import Tensor


class LeNet(nn.Layer):
    """Takes [N, 1, 28, 28]. With ``num_classes`` of 0 or less, it gives the last feature maps."""

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        self.num_classes = num_classes
        first = nn.Conv2D(1, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2D(2, 2)
        self.features = nn.Sequential(*first, nn.Conv2D(6, 16, 5), nn.ReLU(), nn.MaxPool2D(2, 2))
        if num_classes > 0:
            self.fc = nn.Sequential(*map(nn.Linear, (400, 120, 84), (120, 84, num_classes)))

    def forward(self, inputs: Tensor) -> Tensor:
        maps = self.features(inputs)
        return self.fc(maps.flatten(1)) if self.num_classes > 0 else maps
