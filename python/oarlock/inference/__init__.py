"""Running exported models. docs/inference.md is the manual."""

from oarlock.inference._config import Config, PrecisionType
from oarlock.inference._handles import DataType, PlaceType, Tensor, get_num_bytes_of_data_type
from oarlock.inference._predictor import Predictor, PredictorPool, create_predictor, get_version

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_version",
]
