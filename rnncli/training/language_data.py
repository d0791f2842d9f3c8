"""Reading a language model's files into its corpus, its vocabulary and its lists."""

from dataclasses import replace

import numpy as np

from rnncli.errors import RnncliError, counted, listed, short
from rnncli.formats.inputs import Inputs
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.text.batches import TrainingData
from rnncli.text.corpus import Corpus
from rnncli.text.counting import advise_on_vocabulary, build_vocabulary
from rnncli.text.habits import learn_habits
from rnncli.text.spool import SpooledText, distinct
from rnncli.text.tokenizers import Tokenizer
from rnncli.text.vocabulary import Vocabulary
from rnncli.text.word_list import count_words, writes_spaces
from rnncli.train_options import TrainOptions

ENOUGH_LINES = 20  # to tell a list from prose
SHORT_LINE = 24  # characters
WORDS_SAMPLE = 5_000_000  # bytes in which words are counted
HABITS_SAMPLE = 1_000_000
SAMPLE = 100_000  # bytes, or lines, that advice is based on


def read_text(
    inputs: Inputs,
    valid: Inputs | None,
    options: TrainOptions,
    old: ModelData | None,
    fixed: Vocabulary | None,
) -> TrainingData:
    """Read the training files, and any `valid` ones. `TrainingData` explains `old` and `fixed`."""
    tokenized = options.token_level == "word"
    valid_text = SpooledText(valid, tokenized=tokenized) if valid else None
    text = SpooledText(inputs, describe=True, tokenized=tokenized)
    if options.lines and _has_records_of_several_lines(text):
        first = short(text.sample(SAMPLE).lstrip("\n").partition("\n")[0], 60)
        inputs.warn(
            "With --lines, one example is one line of a record, and not the whole record. "
            f"The first example is {first}. To learn whole records, leave out --lines."
        )
    vocabulary = fixed or build_vocabulary(text, options, old.vocabulary if old else None)
    lines = bool(options.lines)
    hashes = _line_hashes([text, valid_text], vocabulary.tokenizer, old) if lines else None
    styles = _styles(text, old, inputs) if options.label_column is not None else []
    corpus = Corpus(text, valid_text, vocabulary, options, styles)

    advise_on_vocabulary(vocabulary, inputs.warn)
    if text.record_ends is None and not lines and not old and _looks_like_a_list(text):
        inputs.warn("This looks like a list. With --lines, each line is learnt by itself.")
    vocabulary, words = replace(vocabulary, counts=corpus.all_counts), {}
    if vocabulary.tokenizer.level == "char" and writes_spaces(vocabulary):
        words = count_words(text.sample(WORDS_SAMPLE), old.words if old else {})
    styles, habits = (
        styles or (old.styles if old else []),
        learn_habits(text.sample(HABITS_SAMPLE), words),
    )
    return TrainingData(corpus, vocabulary, hashes, words=words, styles=styles, habits=habits)


def _styles(text: SpooledText, old: ModelData | None, inputs: Inputs) -> list[str]:
    """The labels of the records, commonest first, after those that an `old` model has."""
    if not text.styles:
        raise RnncliError(f"No record of {text.name} has a label in that --label-column.")
    counts = np.bincount(text.line_styles).tolist()
    names = sorted(text.styles, key=lambda name: -counts[text.styles[name]])
    if not old:
        inputs.warn(
            f"The model will learn to write in the style of {counted(len(names), 'label')}: "
            f"{listed(names, 4)}. To predict the labels instead, add --task classify."
        )
    return list(dict.fromkeys([*(old.styles if old else ()), *names]))


def _has_records_of_several_lines(text: SpooledText) -> bool:
    ends = text.record_ends
    return ends is not None and 0 in ends.read(0, min(SAMPLE, ends.size))


def _looks_like_a_list(text: SpooledText) -> bool:
    """Whether nearly all the lines are short, with few blank ones between them."""
    lengths = np.array([len(line) for line in text.sample(SAMPLE).split("\n")[:-1]])
    if len(lengths) < ENOUGH_LINES or np.mean(lengths == 0) > 0.05:
        return False
    return bool(np.percentile(lengths, 90) <= SHORT_LINE)


def _line_hashes(
    texts: list[SpooledText | None], tokenizer: Tokenizer, old: ModelData | None
) -> Array | None:
    """The hash of every line that the model will have seen, or None if there are too many."""
    parts = [text.line_hashes(tokenizer) for text in texts if text]
    if old and (old.line_hashes is not None or old.line_filter is None):
        parts.append(old.line_hashes)
    kept = [part for part in parts if part is not None]
    return distinct(kept) if len(kept) == len(parts) else None
