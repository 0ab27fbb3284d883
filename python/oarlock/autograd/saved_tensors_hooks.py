"""Changing how tensors are saved for backward."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd._hook_handles import checked_callable


class _OpenBlock(threading.local):
    hooks: _C.SavedTensorHooks | None = None


_open_block = _OpenBlock()


class saved_tensors_hooks:
    """In a ``with`` block, each tensor saved for backward is replaced by ``pack_hook(tensor)``.

    Backward gets it back from ``unpack_hook(packed)``, also after the block. Neither call is
    recorded. If a hook keeps the tensor's memory, a write to that makes backward fail. Blocks do
    not nest.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook = checked_callable(pack_hook, "pack_hook")
        self.unpack_hook = checked_callable(unpack_hook, "unpack_hook")

    def __enter__(self) -> None:
        if _open_block.hooks is not None:
            raise ValueError("saved_tensors_hooks is in use on this thread, and does not nest")
        _open_block.hooks = _C.SavedTensorHooks(self.pack_hook, self.unpack_hook)

    def __exit__(self, *exception: object) -> None:
        if _open_block.hooks is not None:
            _open_block.hooks.close()
        _open_block.hooks = None
