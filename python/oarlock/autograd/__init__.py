"""Computing gradients, and changing how they are computed."""

from oarlock._C import is_grad_enabled
from oarlock.autograd._grad_mode import enable_grad, no_grad, set_grad_enabled
from oarlock.autograd._gradcheck import GradcheckError, gradcheck
from oarlock.autograd._hook_handles import add_final_hook
from oarlock.autograd._recompute import recompute
from oarlock.autograd.autograd import Hessian, Jacobian, hessian, jacobian
from oarlock.autograd.backward_mode import backward, grad
from oarlock.autograd.py_layer import PyLayer, PyLayerContext
from oarlock.autograd.saved_tensors_hooks import saved_tensors_hooks

Function = PyLayer
