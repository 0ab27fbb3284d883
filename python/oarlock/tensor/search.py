"""Finding elements, and their positions."""

from oarlock._C.api.tensor.search import *
