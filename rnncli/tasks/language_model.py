"""The language model's task: predict the next token of plain text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rnncli.errors import UsageError, Warn
from rnncli.inference.predictor import Predictor
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array, Params
from rnncli.options.eval_options import EvalOptions
from rnncli.options.train_options import TrainOptions
from rnncli.reading.cleanup import clean, typed
from rnncli.reading.inputs import Reader
from rnncli.reading.source import Source, check_readable
from rnncli.tasks.evaluation import load_rival, score_files, score_lines
from rnncli.tasks.filtering import filter_lines
from rnncli.tasks.task import Listener, Result, Task, TrainingData, WordScores
from rnncli.text.batches import Window
from rnncli.text.corpus import Corpus
from rnncli.text.spool import SpooledText, distinct
from rnncli.text.tokenizers import Tokenizer, has_unspaced_script
from rnncli.text.vocabulary import Vocabulary, build_vocabulary

ENOUGH_LINES = 20  # to tell a list from prose
SHORT_LINE = 24  # characters
LONG_WORD = 8  # characters; in Chinese, a longer run is hardly ever one word


class LanguageModel(Task):
    """The target at each step is the next token."""

    predicts_tokens = True

    def check_options(self, options: TrainOptions) -> None:
        options.refuse("--task lm", "label_column")
        if options.bidirectional:
            raise UsageError("--bidirectional needs --task: a language model must not look ahead.")
        sampled = options.softmax == "sampled"
        if options.cell == "jordan" and (sampled or (options.layers or 1) > 1):
            what = "--softmax sampled" if sampled else f"--layers {options.layers}"
            raise UsageError(
                f"{what} does not go with --cell jordan, "
                "one layer that feeds back the full softmax."
            )

    def options_of(self, model: ModelData) -> dict[str, bool]:
        return {"lines": model.lines}

    def read(
        self,
        sources: Sequence[Source],
        valid: Sequence[Source],
        options: TrainOptions,
        old: ModelData | None,
        fixed: Vocabulary | None,
        listener: Listener,
    ) -> TrainingData:
        check_readable([*sources, *valid])
        valid_text = None
        if valid:
            valid_text = SpooledText(
                valid, Reader(options, "lm", listener.notice), listener.progress
            )
        reader = Reader(options, "lm", listener.notice)
        text = SpooledText(sources, reader, listener.progress)
        reader.describe()
        vocabulary = fixed or build_vocabulary(text, options, old.vocabulary if old else None)
        lines, seed = bool(options.lines), options.random_seed or 0
        hashes = _line_hashes([text, valid_text], vocabulary.tokenizer, old) if lines else None
        resumes_old_split = bool(old and fixed and old.training.get("split", 1) < 2)
        corpus = Corpus(
            text, valid_text, vocabulary, lines, options.valid_fraction, seed, resumes_old_split
        )

        advise_on_vocabulary(vocabulary, listener)
        if reader.is_plain and not lines and not old and _looks_like_a_list(text):
            listener.notice("This looks like a list. With --lines, each line is learnt by itself.")
        return TrainingData(corpus, replace(vocabulary, counts=corpus.counts), hashes)

    def validate(
        self, predictor: Predictor, valid: Window, stop: Callable[[], bool]
    ) -> tuple[float, Params] | None:
        loss = predictor.mean_loss(valid, stop)
        return None if loss is None else (loss, predictor.model.params)

    def evaluate(
        self, model: ModelData, sources: Sequence[Source], options: EvalOptions, warn: Warn
    ) -> Iterator[Result]:
        options.refuse("a language model", "label_column")
        score = score_lines if options.scores_each_line() else score_files
        models = [model, *map(load_rival, options.against)]
        if options.filters:
            return filter_lines(models, sources, options, warn)
        if options.context and not options.against:
            context = model.vocabulary.tokenizer.split(clean(typed(options.context)))
            if warning := model.vocabulary.warning(context):
                warn(f"--context: {warning}")
        results = score(models, sources, options, warn)
        return _with_advice_on_words(results, warn) if options.per_word else results


def _with_advice_on_words(results: Iterator[Result], warn: Warn) -> Iterator[Result]:
    """Pass the results on, and say so at the end if whole sentences were taken for words."""
    lacks_spaces = False
    for result in results:
        if isinstance(result, WordScores) and not lacks_spaces:
            words = (score.word for score in result.scores if len(score.word) > LONG_WORD)
            lacks_spaces = any(map(has_unspaced_script, words))
        yield result
    if lacks_spaces:
        warn(
            "--per-word finds words by the spaces between them. For text without spaces, such as "
            "Chinese, use --per-token, or split both the corpus and this text into words first."
        )


def advise_on_vocabulary(vocabulary: Vocabulary, listener: Listener) -> None:
    """Say so if a script that is written without spaces was split at the word level."""
    tokenizer = vocabulary.tokenizer
    splits_words = tokenizer.level == "word" and not tokenizer.pretokenized
    if splits_words and has_unspaced_script("".join(vocabulary.tokens)):
        listener.notice(
            "--level word cannot find the words in a script that has no spaces: each Han character "
            "is one token, and so is a whole run of Thai or kana. Use --level subword, or split "
            "the words by spaces and use --pretokenized."
        )


def _looks_like_a_list(text: SpooledText) -> bool:
    """Whether nearly all the lines are short, with few blank ones between them."""
    lengths = np.array([len(line) for line in text.sample(100_000).split("\n")[:-1]])
    if len(lengths) < ENOUGH_LINES or np.mean(lengths == 0) > 0.05:
        return False
    return bool(np.percentile(lengths, 90) <= SHORT_LINE)


def _line_hashes(
    texts: list[SpooledText | None], tokenizer: Tokenizer, old: ModelData | None
) -> Array | None:
    """The hash of every line that the model will have seen, or None if there are too many."""
    parts = [text.line_hashes(tokenizer) for text in texts if text]
    if old:
        parts.append(old.line_hashes)
    kept = [part for part in parts if part is not None]
    return distinct(kept) if len(kept) == len(parts) else None
