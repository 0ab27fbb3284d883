"""What a loader's worker process knows about itself."""

from __future__ import annotations

from typing import Any, NamedTuple


class WorkerInfo(NamedTuple):
    """A worker's number, and its own copy of the dataset. All workers share ``seed``."""

    id: int
    num_workers: int
    dataset: Any
    seed: int


_this_worker: WorkerInfo | None = None


def set_worker_info(info: WorkerInfo) -> None:
    """Marks this process as a worker."""
    global _this_worker
    _this_worker = info


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its ``id``, ``num_workers``, ``dataset`` and ``seed``; else None."""
    return _this_worker
