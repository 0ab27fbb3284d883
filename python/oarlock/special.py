"""Functions under the names that ``torch.special`` gives them."""

from oarlock._C.api import expm1, logsumexp, softmax

__all__ = ["expm1", "logsumexp", "softmax"]
