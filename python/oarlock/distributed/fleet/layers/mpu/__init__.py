"""The model-parallel layers."""

from oarlock.distributed.fleet.layers.mpu import mp_ops
from oarlock.distributed.fleet.layers.mpu.mp_layers import (
    ColumnParallelLinear,
    ParallelCrossEntropy,
    RowParallelLinear,
    VocabParallelEmbedding,
)
