"""What a model records of where it came from. No folder's name goes into it."""

import os
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import rnncli
from rnncli.options import FilePath
from rnncli.options.train_options import TrainOptions
from rnncli.reading.source import Source

NOT_RECORDED = "resume", "force", "quantize"  # these say nothing about how the model learnt


def provenance(sources: Sequence[Source], options: TrainOptions) -> dict[str, Any]:
    """The corpus's files, the options that were given, and rnncli's version."""
    declared, given = options.declared(), {}
    for name in options.given(*declared):
        value = getattr(options, name)
        is_switched_off = value is False and not declared[name].negatable
        if name not in NOT_RECORDED and not is_switched_off:
            given[name] = _base_name(value) if declared[name].kind is os.PathLike else value
    files = [_base_name(source.path) for source in sources]
    return {"files": files, "options": given, "version": rnncli.__version__}


def _base_name(path: FilePath) -> str:
    return PurePath(path).name or "."
