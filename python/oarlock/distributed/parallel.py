"""Data parallelism: each rank holds the whole model, and a part of the batch."""

from __future__ import annotations

import contextlib
import math
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import tensors_in
from oarlock.autograd import enable_grad
from oarlock.distributed.communication.group import (
    Group,
    all_ranks,
    group_or_all,
    refuse_nccl_options,
)
from oarlock.distributed.communication.group import get_rank as get_rank
from oarlock.distributed.communication.group import get_world_size as get_world_size
from oarlock.nn.layer.layers import Layer


def init_parallel_env(nccl_config: None = None) -> Group:
    """Joins the other ranks, and returns the group of all. Without a launcher there is one."""
    refuse_nccl_options("init_parallel_env", nccl_config=nccl_config)
    return all_ranks()


class ParallelEnv:
    """Where this process stands in its job."""

    def __init__(self) -> None:
        # As in Paddle, `local_rank` is an old name for `rank`.
        self.rank = self.local_rank = get_rank()
        self.world_size = self.nranks = get_world_size()

    @property
    def device_id(self) -> int:
        """The GPU that ``set_device("gpu")`` takes; without any, the position on this host."""
        count = _C.device_count("gpu")
        return _C.get_local_rank() % count if count else _C.get_local_rank()

    dev_id = device_id


_live: weakref.WeakSet[DataParallel] = weakref.WeakSet()


class DataParallel(Layer):
    """Makes the ``backward`` of its calls leave the mean of all ranks' gradients in ``layers``.

    It starts by copying parameters and buffers from the group's first rank. Gradients travel during
    the pass, in buckets of ``comm_buffer_size`` MiB; the last has ``last_comm_buffer_size``. A pass
    that leaves out a trainable parameter is an error, unless ``find_unused_parameters``.
    ``state_dict`` has the keys of ``layers``.
    """

    def __init__(
        self,
        layers: Layer,
        strategy: None = None,
        comm_buffer_size: float = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        if not isinstance(layers, Layer):
            raise TypeError(f"DataParallel: needs a Layer, got {type(layers).__name__}")
        if strategy is not None:
            raise NotImplementedError("DataParallel: strategy is not supported; give a group")
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers = layers
        self.training = layers.training
        self.group = group_or_all(group)
        self.find_unused_parameters = find_unused_parameters
        self._watched: list[tuple[str, Tensor]] = list(layers.named_parameters())
        self._native = _C.DataParallel(
            self._watched,
            list(layers.named_buffers()),
            self.group._native,
            math.ceil(comm_buffer_size * 2**20),
            math.ceil(last_comm_buffer_size * 2**20),
            bool(find_unused_parameters),
        )
        self._epoch = -1
        # Ranks collect garbage at different times, so an old wrapper must not wait for a pass.
        for earlier in _holders_of(parameter for _, parameter in self._watched):
            with earlier.no_sync(), enable_grad():
                earlier._native.mark_forward([])
        _live.add(self)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.group.nranks == 1 or _C.recorder() is not None:  # A saved program has one rank.
            return self._layers(*inputs, **kwargs)
        if self._epoch != _C.program_epoch():
            self._follow_changes()
        outputs = self._layers(*inputs, **kwargs)
        self._native.mark_forward(tensors_in(outputs, Mapping))
        return outputs

    def _follow_changes(self) -> None:
        known = {id(parameter) for _, parameter in self._watched}
        for name, parameter in self._layers.named_parameters():
            if id(parameter) not in known:
                raise RuntimeError(
                    f"DataParallel: the parameter {name!r} is new, so the ranks would not share "
                    "it; wrap the model once it is complete"
                )
        self._native.follow_casts(self._watched)
        vars(self)["_epoch"] = _C.program_epoch()  # __setattr__ would advance the epoch.

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Gradients of the calls inside add up on each rank, and join those of the next outside."""
        before = self._native.set_syncing(False)
        try:
            yield
        finally:
            self._native.set_syncing(before)

    def scale_loss(self, loss: Tensor) -> Tensor:
        """``loss`` itself. Old programs call it, but ``backward`` averages already."""
        return loss

    def apply_collective_grads(self) -> None:
        """Does nothing, since ``backward`` averages the gradients."""

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        """That of the wrapped layer."""
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """That of the wrapped layer."""
        return self._layers.set_state_dict(state_dict, use_structured_name)

    load_dict = set_dict = set_state_dict

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise TypeError("a DataParallel cannot be copied or pickled; use its `_layers`")


def _holders_of(parameters: Iterable[Tensor]) -> list[DataParallel]:
    wanted = set(map(id, parameters))
    return [model for model in _live if any(id(own) in wanted for _, own in model._watched)]


def group_that_averages(parameters: Iterable[Tensor]) -> Group | None:
    """That of a ``DataParallel`` of several ranks which holds one of them."""
    return next((m.group for m in _holders_of(parameters) if m.group.nranks > 1), None)
