"""The counters behind the names of layers and parameters."""

from oarlock.base.unique_name import generate as generate
from oarlock.base.unique_name import guard as guard
