"""Tagging a table that has a token in each row."""

import math
from collections.abc import Iterator, Sequence

from rnncli.errors import UsageError
from rnncli.inference.labelling.labeller import Labeller
from rnncli.inference.overflow import quiet
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.record_file import Group
from rnncli.serialize import Row

RESULTS = "tag", "probability"


def tag_rows(labeller: Labeller, inputs: Inputs) -> Iterator[tuple[Group, list[Row]]]:
    """Each group of sentences as it arrives, with their tokens' tags and probabilities."""
    if labeller.model.task != "tag":
        raise UsageError("--sentence-column does not go with a classifier.")
    for group in inputs.read_as(inputs.options, "tag").groups():
        yield group, _tagged(labeller, group.records)


@quiet
def _tagged(labeller: Labeller, sentences: Sequence[Record]) -> list[Row]:
    results: list[Row] = []
    for log_p in labeller.log_probabilities([sentence.tokens for sentence in sentences]):
        path = labeller.decode(log_p)
        chances = [math.exp(log_p[t, k]) for t, k in enumerate(path)]
        results.append({"tag": labeller.names(path), "probability": chances})
    return results
