"""What Paddle keeps under this name."""

from oarlock.geometric import segment_max, segment_mean, segment_min, segment_sum
from oarlock.incubate import autograd, autotune, nn, optimizer
from oarlock.incubate._masked_softmax import softmax_mask_fuse, softmax_mask_fuse_upper_triangle
from oarlock.incubate._older_names import graph_send_recv, identity_loss
from oarlock.incubate.optimizer import LookAhead, ModelAverage
