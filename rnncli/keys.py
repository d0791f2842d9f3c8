"""The keys that rnncli writes to its files and for the events of a run, in their order.

Other programs rely on these. They are listed here, and not taken from the fields of a class, so
that a change to a class cannot change a format by accident. Add new keys at the end of a list.
"""

from collections.abc import Iterable
from typing import Any

# Models and checkpoints.
CONFIG = (
    "cell",
    "inputs",
    "outputs",
    "hidden",
    "layers",
    "embedding",
    "tied",
    "bidirectional",
    "whole_line",
    "initial_state",
)
PLAN = (
    "steps",
    "minutes",
    "epochs",
    "batch_size",
    "window",
    "step_tokens",
    "optimizer",
    "lr",
    "input_lr",
    "clip",
    "dropout",
    "recurrent_dropout",
    "weight_decay",
    "samples",
    "validations",
    "random_seed",
    "threads",
)
# These came later. In JSON they follow all the keys that were there before.
NGRAM_CONFIG = ("ngrams", "ngram_count")
NGRAM_PLAN = ("ngram_weight_decay",)
POINT = ("step", "seconds", "loss", "valid_loss")
OUTCOME = ("parameters", "steps", "tokens", "seconds", "tokens_per_second", "valid_loss")
GRADES = ("valid_accuracy", "valid_f1", "valid_examples")  # only a labeller records these
CACHE = ("cached_valid_loss",)
# The options of training that are the defaults for grading.
READING = ("label_column", "field", "sentence_column", "label_names", "label_separator")
RUN = (
    "options",
    "digest",
    "valid_loss",
    "step",
    "seconds",
    "validated",
    "validation_seconds",
    "recent",
)

# The events of `train --json`.
START = ("step", "train_tokens", "valid_tokens", "baseline", "backend", "precision")
STEP = ("step", "progress", "loss", "tokens", "seconds")
VALIDATION = ("step", "progress", "valid_loss", "best")
DONE = ("model", *OUTCOME, *GRADES, *CACHE)


def pick(source: object, keys: Iterable[str]) -> dict[str, Any]:
    """Return the attributes of `source` that have these names, as a dictionary in that order."""
    return {key: getattr(source, key) for key in keys}
