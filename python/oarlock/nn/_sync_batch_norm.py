"""Batch normalisation over the batches of all ranks."""

from __future__ import annotations

from oarlock import _C
from oarlock._C import Tensor
from oarlock._parameter import ParamAttrLike
from oarlock.nn._batch_norm import _BatchNorm
from oarlock.nn._layer import Layer
from oarlock.nn.functional._window import to_channels_first, to_channels_last


class SyncBatchNorm(_BatchNorm):
    """As ``BatchNorm2D`` for 2 to 5 axes, but it trains on the statistics of all ranks' batches.

    Those may differ in size. In training, every rank must call it, and its backward, in turn.
    """

    _ranks = (2, 3, 4, 5)
    _formats = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        attrs = weight_attr, bias_attr
        super().__init__(num_features, momentum, epsilon, *attrs, data_format, None, name)
        # Paddle's checkpoints hold these even so.
        if weight_attr is False:
            self.weight = self._create_statistic("weight", 1)
        if bias_attr is False:
            self.bias = self._create_statistic("bias", 0)

    def forward(self, x: Tensor) -> Tensor:
        self._check_data_format()
        self._check_input_dim(x)
        uses_batch = self.training if self._use_global_stats is None else not self._use_global_stats
        is_alone = _C.get_world_size() == 1 or _C.recorder() is not None  # As a saved program is.
        if not uses_batch or is_alone:
            return self._batch_norm(x)
        channels_last = self._data_format[1] != "C"
        operands = self._mean, self._variance, self.weight, self.bias
        y = _C.sync_batch_norm(
            to_channels_first(x) if channels_last else x, *operands, self._momentum, self._epsilon
        )
        return to_channels_last(y) if channels_last else y

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """``layer``, in which each ``BatchNorm1D``, ``2D`` and ``3D`` is replaced by one of these.

        They keep their parameters and statistics.
        """
        if isinstance(layer, _BatchNorm) and not isinstance(layer, SyncBatchNorm):
            if type(layer).forward is not _BatchNorm.forward:
                raise TypeError(
                    f"convert_sync_batchnorm: {type(layer).__name__} has its own forward"
                )
            twin = cls.__new__(cls)
            twin.__setstate__(vars(layer))
            return twin
        for name, child in list(layer._sub_layers.items()):
            if child is not None and (converted := cls.convert_sync_batchnorm(child)) is not child:
                layer.add_sublayer(name, converted)
        return layer
