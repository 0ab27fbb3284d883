"""What the tests of full_graph's guards share."""

import dataclasses
import types

from oarlock import nn
from oarlock.jit import to_static

static = to_static(full_graph=True)


class Plain:
    scale = 2

    def __init__(self, **attributes):
        vars(self).update(attributes)

    @property
    def doubled(self):
        return self.scale * 2

    def __call__(self, x):
        return x * self.scale


@dataclasses.dataclass
class Record:
    scale: float = 2

    def apply(self, x):
        return x * self.scale * self.more[0]


def module_of(source):
    module = types.ModuleType("settings")
    exec(source, vars(module))
    return module


def layer_with(forward, **attributes):
    layer = type("Net", (nn.Layer,), {"forward": forward})()
    for name, value in attributes.items():
        setattr(layer, name, value)
    return layer
