"""Choosing the precision of a run's products. It goes by the processor, and never by a timing."""

from rnncli.errors import Warn
from rnncli.model_data import ModelData
from rnncli.nn.backend import bfloat16_instructions

FASTER = "amx", "AMD bf16"  # where bfloat16 has been measured to be faster; see docs/benchmarks.md


def choose_precision(model: ModelData, wanted: str | None, warn: Warn) -> None:
    """Put the precision of a new run in the model's record."""
    instructions = bfloat16_instructions(model.config.cell) if wanted != "float32" else None
    is_rounded = wanted == "bfloat16" or instructions in FASTER
    model.training["precision"] = "bfloat16" if is_rounded else "float32"
    if is_rounded and not instructions:
        model.training["emulated"] = True
        warn("Here bfloat16 has to be emulated, which is slower than --precision float32.")


def resume_precision(model: ModelData, warn: Warn) -> None:
    """Keep a run's precision, unless it has moved to a machine that lacks the instructions."""
    record = model.training
    is_rounded = record.get("precision") == "bfloat16"
    if is_rounded and not (record.get("emulated") or bfloat16_instructions(model.config.cell)):
        warn("The run began in bfloat16, which this machine lacks, so it goes on in float32.")
        is_rounded = False
    record["precision"] = "bfloat16" if is_rounded else "float32"
