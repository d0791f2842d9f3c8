"""Running a model in another precision than that of its file."""

from dataclasses import replace

from rnncli.model_data import ModelData
from rnncli.nn.backend import NUMPY


def at_precision(model: ModelData, precision: str | None) -> ModelData:
    """The same weights, to be run in `precision`. None keeps the model's own."""
    if precision is None or precision == model.precision:
        return model
    other = replace(model, precision=precision)
    other.features = model.features  # so that their index is not built again for each call
    return other


def is_faster_in_int8(model: ModelData) -> bool:
    """Whether int8 would save time. Only the kernel has fast products for it."""
    return model.precision == "float32" and model.network().backend is not NUMPY
