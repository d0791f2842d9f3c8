"""The keys that rnncli writes to its files, and to JSON and TSV, in their order.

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
DONE = ("model", *OUTCOME, *GRADES)

# `eval`
SUMMARY = (
    "tokens",
    "characters",
    "unknown",
    "loss",
    "perplexity",
    "perplexity_known",
    "bits_per_char",
    "accuracy",
)
LINE_SCORE = ("log_prob", "tokens", "unknown", "perplexity", "bits", "bits_per_char", "text")
TOKEN_SCORE = (
    "file",
    "line",
    "t",
    "token",
    "unknown",
    "probability",
    "loss",
    "bits",
    "entropy",
    "rank",
    "predicted",
)
WORD_SCORE = ("file", "line", "word", "start", "end", "unknown", "loss", "surprisal")
ROW_SCORE = ("unknown", "loss", "surprisal")  # of a table's row, with --sentence-column
BEST_FIELD = "best_field"  # it follows the scores of several fields
COMPARISON = ("best", "margin")  # these follow a line's score
LABEL_SUMMARY = ("examples", "targets", "loss", "accuracy", "f1")
LABEL_ROW = ("label", "precision", "recall", "f1", "support")
MULTI_LABEL_SUMMARY = ("micro_f1", "macro_f1")  # these follow the others, and `coverage` is last
MISTAKE = ("file", "line", "label", "predicted", "probability", "text")  # a tagger adds `sentence`
CONFUSION = ("label", "predicted", "count")

# `sample`
SAMPLE_END = ("log_prob", "stop_reason")  # these follow `text`
BEAM = ("log_prob", "text")
NEXT_TOKEN = ("token", "probability")

# `correct`
CORRECTED = ("text", "original")  # `edits` follows
EDIT = ("start", "end", "old", "new", "bits")

# `trace --save` and `trace --unit`, where the cell has them
GATE_VALUES = ("c", "candidate", "forget", "update", "output", "reset")

# `label`
TAGGED = ("text", "tokens", "tags", "probabilities")  # `entities` follows
ENTITY = ("type", "text", "start", "end")
CLASSIFIED = ("label", "probability", "text", "probabilities")
MULTI_LABELLED = ("labels", "text", "probabilities")
CHOICE = ("label", "probability")  # in `top`
WORD_WEIGHT = ("text", "start", "end", "weight")  # in `explanation`

# `inspect`, with several models
OVERVIEW = (
    "path",
    "task",
    "level",
    "size",
    "cell",
    "layers",
    "hidden",
    "parameters",
    "steps",
    "seconds",
    "valid_loss",
    "options",
)


def pick(source: object, keys: Iterable[str]) -> dict[str, Any]:
    """Return the attributes of `source` that have these names, as a dictionary in that order."""
    return {key: getattr(source, key) for key in keys}
