"""The derivatives of functions."""

from oarlock.incubate.autograd.functional import Hessian, Jacobian, jvp, vjp
