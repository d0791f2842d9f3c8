"""--novel: only lines that neither the corpus nor an earlier sample has."""

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.model_data import ModelData
from rnncli.reading.cleanup import clean_line
from rnncli.text.line_hashes import hash_lines


class NoveltyFilter:
    """Tells new lines from those of the corpus and of earlier samples, for --novel.

    The model keeps only hashes of the corpus's lines. So this judges a finished sample, where a
    `Constraint` judges each token.
    """

    def __init__(self, model: ModelData) -> None:
        if not model.lines:
            raise UsageError("--novel needs a line model. Train one with --lines.")
        if model.line_hashes is None:
            raise RnncliError(
                f"--novel cannot tell what is new: the corpus had over {limits.HASHED_LINES:,} "
                "distinct lines, and the model did not keep their hashes."
            )
        self._corpus_hashes = model.line_hashes  # sorted
        self._tokenizer = model.vocabulary.tokenizer
        self._seen: set[str] = set()

    def is_new(self, sample: str) -> bool:
        """Say whether a sample, seed included, is unseen and has no line of the corpus."""
        sample = clean_line(sample)
        lines = [line for line in sample.split("\n") if line]
        if not lines or sample in self._seen:
            return False
        hashes = hash_lines(lines, self._tokenizer)
        nearest = self._corpus_hashes.take(self._corpus_hashes.searchsorted(hashes), mode="clip")
        return not (nearest == hashes).any()

    def add(self, sample: str) -> None:
        """Remember a sample, so that it is no longer new."""
        self._seen.add(clean_line(sample))
