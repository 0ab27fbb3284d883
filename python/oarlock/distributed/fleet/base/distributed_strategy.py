"""The settings that ``fleet.init`` takes."""

from __future__ import annotations

import copy
from types import SimpleNamespace
from typing import Any

# Ways of training that are not implemented. `fleet.init` refuses them.
SWITCHES = """
    adaptive_localsgd amp asp auto auto_search dgc elastic fp16_allreduce gradient_merge
    heter_ccl_mode lamb lars localsgd pipeline qat recompute semi_auto sharding sync_batch_norm
    tensor_parallel
""".split()  # noqa: SIM905
DEGREES = ("mp", "pp", "sharding", "sep", "cp", "cp_sharding", "ep", "moe_sharding")

_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(SWITCHES, False),
    **{f"{switch}_configs": {} for switch in SWITCHES},
    "hybrid_configs": {
        "dp_degree": -1,
        **{f"{axis}_degree": 1 for axis in DEGREES},
        **{f"{axis}_configs": SimpleNamespace() for axis in ("dp", *DEGREES)},
        "order": ["dp", "pp", "sharding", "sep", "cp", "mp"],
        "enable_optimizer_timer": False,
        "split_norm_comm": False,
    },
    "find_unused_parameters": False,
    "fuse_grad_size_in_MB": 32,
    "last_comm_group_size_MB": 1.0,
    # These tune Paddle's own communication, and cannot change a result.
    "fuse_all_reduce_ops": True,
    "fuse_grad_merge": False,
    "fuse_grad_size_in_num": 8,
    "nccl_comm_num": 1,
    "sync_nccl_allreduce": True,
    "use_hierarchical_allreduce": False,
    "without_graph_optimization": True,
}


class DistributedStrategy:
    """Settings, as attributes. Assigning to any ``configs`` changes only the given keys."""

    hybrid_configs: dict[str, Any]
    find_unused_parameters: bool
    fuse_grad_size_in_MB: int
    last_comm_group_size_MB: float

    def __init__(self) -> None:
        vars(self).update(copy.deepcopy(_DEFAULTS))

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _DEFAULTS:
            raise TypeError(f"DistributedStrategy has no setting {name!r}")
        if name == "hybrid_configs" and (unknown := set(value) - set(self.hybrid_configs)):
            raise AssertionError(f"DistributedStrategy: hybrid_configs has no {sorted(unknown)}")
        vars(self)[name] = vars(self)[name] | value if name.endswith("_configs") else value

    def __repr__(self) -> str:
        changed = {name: value for name, value in vars(self).items() if value != _DEFAULTS[name]}
        return f"DistributedStrategy({changed})"
