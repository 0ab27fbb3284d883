"""The commands of ``python -m oarlock``."""
