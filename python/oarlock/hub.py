"""Models that a repository offers in its ``hubconf.py``, and weights by their address."""

from oarlock.hapi.hub import help, list, load, load_state_dict_from_url

__all__ = ["help", "list", "load", "load_state_dict_from_url"]
