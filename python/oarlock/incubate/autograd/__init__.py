"""Products with the Jacobian of a function."""

from oarlock.incubate.autograd.functional import jvp, vjp
