"""What Paddle keeps under this name."""

from oarlock.incubate import autograd, autotune, nn
from oarlock.incubate._masked_softmax import softmax_mask_fuse, softmax_mask_fuse_upper_triangle
