"""The model-parallel layers."""

from oarlock.distributed.fleet.layers.mpu.mp_layers import (
    ColumnParallelLinear as ColumnParallelLinear,
)
from oarlock.distributed.fleet.layers.mpu.mp_layers import (
    ParallelCrossEntropy as ParallelCrossEntropy,
)
from oarlock.distributed.fleet.layers.mpu.mp_layers import RowParallelLinear as RowParallelLinear
from oarlock.distributed.fleet.layers.mpu.mp_layers import (
    VocabParallelEmbedding as VocabParallelEmbedding,
)
