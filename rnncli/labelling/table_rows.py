"""Tagging a table that has a token in each row."""

from collections.abc import Iterator, Sequence

from rnncli.errors import UsageError
from rnncli.labelling.labeller import Labeller
from rnncli.labelling.rows import top_list, top_row
from rnncli.predictor import quiet
from rnncli.reading.inputs import Inputs
from rnncli.reading.record import Record
from rnncli.reading.record_file import Group
from rnncli.serialize import Row


def result_names(labeller: Labeller) -> Row:
    """The results that each row gets, in the shape that a `RecordWriter` takes."""
    top = {"top": top_row([], labeller.top_k)} if labeller.top_k else {}
    return {"tag": None, "probability": None, **top}


def tag_rows(
    labeller: Labeller, inputs: Inputs, as_json: bool
) -> Iterator[tuple[Group, list[Row]]]:
    """Each group of sentences as it arrives, with their tokens' tags and probabilities."""
    if labeller.model.task != "tag":
        raise UsageError("--sentence-column does not go with a classifier.")
    for group in inputs.read_as(inputs.options, "tag").groups():
        yield group, _tagged(labeller, group.records, as_json)


@quiet
def _tagged(labeller: Labeller, sentences: Sequence[Record], as_json: bool) -> list[Row]:
    results: list[Row] = []
    for log_p in labeller.log_probabilities([sentence.tokens for sentence in sentences]):
        tags, chances = labeller.best(log_p)
        top = [top_list(one) if as_json else top_row(one, len(one)) for one in labeller.top(log_p)]
        results.append(
            {"tag": labeller.answered(tags, chances), "probability": chances, "top": top}
        )
    return results
