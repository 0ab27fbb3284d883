"""The backward engine, under Paddle's internal names."""

from oarlock._C import Tensor as Tensor
from oarlock.autograd import add_final_hook

_add_backward_final_hook = add_final_hook
