"""The builder of static-graph ops, which programs create before they ask for the mode."""

from __future__ import annotations

from typing import NoReturn

from oarlock import _C


class LayerHelper:
    """Can be created. Its methods, which would add to a static graph, raise."""

    def __init__(self, layer_type: str, **kwargs: object) -> None:
        self.layer_type = layer_type

    get_default_dtype = staticmethod(_C.get_default_dtype)

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(
            f"LayerHelper({self.layer_type!r}) builds a static graph, which Oarlock does not have"
        )

    append_activation = append_bias_op = append_op = input_dtype = _refuse
    create_parameter = create_variable = create_variable_for_type_inference = _refuse
