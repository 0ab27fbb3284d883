"""Einstein summation."""

from oarlock._C.api.tensor.einsum import *
