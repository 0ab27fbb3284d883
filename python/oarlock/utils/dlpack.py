"""Sharing memory with other libraries."""

from oarlock._conversion import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
