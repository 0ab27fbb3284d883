"""Trading channels for resolution."""

from oarlock._C.api.nn.functional.vision import *
