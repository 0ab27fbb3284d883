"""Functions and layers with the parameters that PyTorch gives them."""

from oarlock.compat import nn
