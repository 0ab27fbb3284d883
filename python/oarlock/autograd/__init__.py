"""Computing gradients, and changing how they are computed."""

from oarlock._C import is_grad_enabled
from oarlock.autograd._derivatives import Hessian, Jacobian, hessian, jacobian
from oarlock.autograd._gradcheck import GradcheckError, gradcheck
from oarlock.autograd._modes import enable_grad, no_grad, set_grad_enabled
from oarlock.autograd._passes import backward, grad
