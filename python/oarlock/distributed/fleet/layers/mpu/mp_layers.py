"""Layers whose weights are split between the ranks of ``mp_group``.

That is all ranks by default, and each rank alone after ``fleet.init``, which is data-parallel.
Every rank gives them the same inputs, and computes the same loss. Each draws the whole weight and
keeps its part, so with one seed they start as the plain layers do.
"""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock.base.framework import Parameter
from oarlock.base.param_attr import ParamAttrLike
from oarlock.distributed.communication.group import Group, group_or_all
from oarlock.distributed.fleet.base.topology import model_parallel_group
from oarlock.nn.layer.layers import Layer


class _Split(Layer):
    def __init__(self, mp_group: Group | None, name: str | None) -> None:
        super().__init__(dtype=_C.get_default_dtype())
        self.model_parallel_group = group = group_or_all(model_parallel_group(mp_group))
        if not group.is_member():
            raise ValueError(f"{type(self).__name__}: this rank is no member of {group.name}")
        self.world_size, self.rank, self._name = group.nranks, group.rank, name

    @property
    def _group(self) -> _C.Group:
        if _C.recorder() is not None:
            raise NotImplementedError(
                f"jit.save: a {type(self).__name__} needs other ranks, and a saved program has none"
            )
        return self.model_parallel_group._native

    def _create_part(
        self, shape: list[int], axis: int, attr: ParamAttrLike, is_bias: bool = False
    ) -> Parameter:
        caller, ranks = type(self).__name__, self.world_size
        if shape[axis] <= 0 or shape[axis] % ranks:
            raise ValueError(f"{caller}: {shape[axis]} cannot be split between {ranks} ranks")
        own_shape = [size // ranks if i == axis else size for i, size in enumerate(shape)]
        parameter: Parameter = self.create_parameter(shape, attr, is_bias=is_bias)
        # An Assign brings its own shape: that of the whole, or of this part.
        if parameter.shape == shape:
            _C.replace_data(parameter, parameter.detach().split(ranks, axis)[self.rank].clone())
        elif parameter.shape != own_shape:
            raise ValueError(
                f"{caller}: the initializer must give the shape {shape} or {own_shape}, "
                f"got {list(parameter.shape)}"
            )
        parameter.is_distributed = ranks > 1
        parameter.split_axis = axis
        _C.mark_as_shard(parameter, self._group)
        return parameter


class ColumnParallelLinear(_Split):
    """A ``Linear`` of which each rank holds a run of the output features.

    Without ``gather_output``, it returns only those. The bias is always fused with the product.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.gather_output = gather_output
        self.weight = self._create_part([in_features, out_features], 1, weight_attr)
        self.bias = self._create_part([out_features], 0, None, is_bias=True) if has_bias else None

    def forward(self, x: Tensor) -> Tensor:
        return _C.column_parallel_linear(x, self.weight, self.bias, self.gather_output, self._group)


class RowParallelLinear(_Split):
    """A ``Linear`` of which each rank holds a run of the input features, and all of the bias.

    With ``input_is_parallel``, ``x`` has only those. The bias is added after the sum over the
    ranks, whatever ``fuse_matmul_bias`` permits.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.input_is_parallel = input_is_parallel
        self.weight = self._create_part([in_features, out_features], 0, weight_attr)
        self.bias = self.create_parameter([out_features], is_bias=True) if has_bias else None

    def forward(self, x: Tensor) -> Tensor:
        return _C.row_parallel_linear(
            x, self.weight, self.bias, self.input_is_parallel, self._group
        )


class VocabParallelEmbedding(_Split):
    """An ``Embedding`` of which each rank holds a run of the rows."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        weight_attr: ParamAttrLike = None,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(mp_group, name)
        self.weight = self._create_part([num_embeddings, embedding_dim], 0, weight_attr)

    def forward(self, x: Tensor) -> Tensor:
        return _C.vocab_parallel_embedding(x, self.weight, self._group)


class ParallelCrossEntropy(_Split):
    """Each sample's softmax cross-entropy, where each rank has the logits of a run of classes.

    The classes are the last axis, and the result keeps it with length 1.
    """

    def __init__(
        self, mp_group: Group | None = None, name: str | None = None, ignore_index: int = -100
    ) -> None:
        super().__init__(mp_group, name)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return _C.parallel_cross_entropy(input, label, self.ignore_index, self._group)
