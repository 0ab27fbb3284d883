"""Computing gradients, and changing how they are computed."""

from oarlock._C import is_grad_enabled
from oarlock.autograd._derivatives import Hessian, Jacobian, hessian, jacobian
from oarlock.autograd._gradcheck import GradcheckError, gradcheck
from oarlock.autograd._hooks import add_final_hook, saved_tensors_hooks
from oarlock.autograd._modes import enable_grad, no_grad, set_grad_enabled
from oarlock.autograd._passes import backward, grad
from oarlock.autograd._py_layer import PyLayer, PyLayerContext
from oarlock.autograd._recompute import recompute

Function = PyLayer
