"""Telling new lines from those of the corpus and of earlier samples."""

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.inference.drafts import Draft
from rnncli.model_data import ModelData
from rnncli.text.read import clean_line
from rnncli.text.spool import hash_lines


class Novelty:
    """Knows the corpus's lines by their hashes, and the samples so far by their text."""

    def __init__(self, model: ModelData) -> None:
        if not model.lines:
            raise UsageError("--novel needs a line model. Train one with --lines.")
        if model.line_hashes is None:
            raise RnncliError(
                f"--novel cannot tell what is new: the corpus had over {limits.HASHED_LINES:,} "
                "distinct lines, and the model did not keep their hashes."
            )
        self._hashes, self._tokenizer = model.line_hashes, model.vocabulary.tokenizer
        self._printed: set[str] = set()

    def is_new(self, draft: Draft) -> bool:
        text = _whole(draft)
        lines = list(filter(None, text.split("\n")))
        if not lines or text in self._printed:
            return False
        hashes = hash_lines(lines, self._tokenizer)
        nearest = self._hashes.take(self._hashes.searchsorted(hashes), mode="clip")
        return not (nearest == hashes).any()

    def add(self, draft: Draft) -> None:
        self._printed.add(_whole(draft))


def _whole(draft: Draft) -> str:
    return clean_line(draft.rules.seed + draft.text)
