"""What the commands do, as plain functions. Nothing here prints, exits or handles a signal.

The names that `rnncli` itself exports are public. The others serve the command line, which
imports nothing from below this package.
"""

from rnncli.api.model import Model, load, load_any, read_seeds, save_trace
from rnncli.api.training import build_vocab, is_first_rank, train
from rnncli.options import DEFAULT_ENCODING
from rnncli.reading.source import Source, sources_of
from rnncli.store.atomic import check_destination, check_standard_output, kept_notice
from rnncli.store.atomic import write as write_file
from rnncli.store.npz import resume_path
from rnncli.tasks.task import (
    FilterProgress,
    KeptLines,
    LabelMetrics,
    LineScores,
    Passage,
    Result,
    Selection,
    TextMetrics,
    TokenScores,
    UnknownCount,
    WordScores,
)
from rnncli.text.vocabulary import Vocabulary
from rnncli.training.events import Event
from rnncli.training.parallel import connect

__all__ = [
    "Event",
    "FilterProgress",
    "KeptLines",
    "LabelMetrics",
    "LineScores",
    "Model",
    "Passage",
    "Result",
    "Selection",
    "Source",
    "TextMetrics",
    "TokenScores",
    "UnknownCount",
    "Vocabulary",
    "WordScores",
    "build_vocab",
    "check_destination",
    "is_first_rank",
    "kept_notice",
    "load",
    "load_any",
    "read_seeds",
    "refuse_own_output",
    "resume_path",
    "save_trace",
    "train",
    "world_size",
    "write_file",
]


def refuse_own_output(sources: list[Source]) -> None:
    """Raise a UsageError if standard output goes to one of these files, or into their folders."""
    files = sources_of(sources, DEFAULT_ENCODING)
    check_standard_output(source.path for source in files if source.text is None)


def world_size() -> int:
    """Return the number of MPI processes that share this run."""
    return connect(True).size
