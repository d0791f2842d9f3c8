"""Tagging and classifying raw text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, UsageError, Warn
from rnncli.formats.fields import Text
from rnncli.formats.offsets import OffsetMap
from rnncli.labelling.dataset import pack_lines
from rnncli.labelling.explain import Omissions, WordWeight, log_odds
from rnncli.labelling.schemes import Transitions, scheme_of, spans, viterbi
from rnncli.labelling.splitting import JoinedWords, TokenSpan, known_words
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.nn.threads import split
from rnncli.options import PredictOptions, ReadOptions, option, same_as
from rnncli.predictor import Predictor, quiet
from rnncli.text.batches import NO_TARGET
from rnncli.text.tokenizers import Words

ROWS, TOKENS_AT_ONCE = 64, 8_192
MULTI_LABEL_THRESHOLD = 0.5


@dataclass(frozen=True)
class LabelOptions(ReadOptions):
    """How `label` reads and splits its text, and what it answers."""

    min_probability: float | None = option(
        float,
        "Give no label whose probability is below P.",
        "Answers",
        high=1,
        metavar="P",
        shown=f"0, or {MULTI_LABEL_THRESHOLD} for a multi-label classifier",
    )
    top_k: int | None = option(
        int, "Also give the K likeliest labels.", "Answers", low=1, metavar="K"
    )
    explain: bool = option(
        bool, "Show how much each word moved a classifier's answer.", "Answers", False
    )

    pretokenized: bool = option(bool, "Split a tagger's text at spaces only.", "Options", False)
    threads: int | None = same_as(PredictOptions, "threads", "Options")
    precision: str | None = same_as(PredictOptions, "precision", "Options")


class Choice(NamedTuple):
    """One of the likeliest labels."""

    label: str
    probability: float


@dataclass(frozen=True)
class Entity:
    """A run of tagged tokens, such as a person's name, and where it is in its line."""

    type: str  # empty if the tags have no types
    text: str
    start: int  # in characters
    end: int


@dataclass(frozen=True)
class Tagged:
    """A tagger's answer: a tag for each token, its probability, and the entities that they mark."""

    text: str
    tokens: list[str]
    tags: list[str | None]  # None where the model is not sure enough
    probabilities: list[float]
    entities: list[Entity]
    top: list[list[Choice]] = field(default_factory=list)  # for each token


@dataclass(frozen=True)
class Classified:
    """A classifier's answer: the likeliest label, and the probability of every label."""

    label: str | None  # None for a blank line, or if the model is not sure enough
    probability: float | None  # of the likeliest label
    text: str
    probabilities: dict[str, float]
    top: list[Choice] = field(default_factory=list)
    explanation: list[WordWeight] = field(default_factory=list)


@dataclass(frozen=True)
class MultiLabelled:
    """A multi-label classifier's answer: the labels that are likely enough, the likeliest first."""

    labels: list[str]
    text: str
    probabilities: dict[str, float]
    top: list[Choice] = field(default_factory=list)
    explanation: list[WordWeight] = field(default_factory=list)


Answer = Tagged | Classified | MultiLabelled


class Labeller:
    """Runs a tagger or a classifier on many lines at once."""

    def __init__(self, model: ModelData, options: LabelOptions | None = None) -> None:
        options, tokenizer = options or LabelOptions(), model.vocabulary.tokenizer
        if model.task == "lm":
            raise RnncliError(
                "This is a language model, and label needs a tagger or a classifier. "
                "Use rnncli sample or rnncli eval, or train with --task."
            )
        if options.explain and model.task == "tag":
            raise UsageError(
                "--explain does not go with a tagger. To see its other choices, use --top-k."
            )
        if model.task == "classify":
            options.refuse("a classifier", "sentence_column")
            if tokenizer.level != "word":
                options.refuse(
                    f"this classifier, which was made with --level {tokenizer.level}",
                    "pretokenized",
                )
        self.model = model = model.as_run(options.precision)
        self._predictor = Predictor(model, options.threads)
        self._pretokenized, self.explains = options.pretokenized, options.explain
        self.multi_label = model.config.multi_label
        default = MULTI_LABEL_THRESHOLD if self.multi_label else 0
        self._threshold = default if options.min_probability is None else options.min_probability
        self.top_k = min(options.top_k or 0, len(model.labels))
        self._tokenizer = Words(pretokenized=True) if options.pretokenized else tokenizer
        self._joined_words = JoinedWords(model.vocabulary)
        self.scheme = scheme_of(model.labels) if model.task == "tag" else None
        self._transitions = Transitions(model.labels, self.scheme) if self.scheme else None

    @property
    def marks_spans(self) -> bool:
        """Whether the tags mark spans, in BIO or in any other scheme."""
        return self.scheme is not None

    def log_probabilities(self, lines: Sequence[Sequence[str]]) -> Iterator[Array]:
        """log ŷ for each line in turn: (T, labels) from a tagger, (1, labels) from a classifier.

        There may be thousands of labels, so the output layer is run for one line at a time.
        """
        for group in _groups(lines):
            states = iter(self._line_states([tokens for tokens in group if tokens]))
            for tokens in group:
                if tokens:
                    yield self._predictor.log_probabilities(next(states))
                else:
                    yield np.zeros((0, len(self.model.labels)))

    def _line_states(self, lines: Sequence[Sequence[str]]) -> list[Array]:
        """For each line, the hidden states that predict its labels, (labels in the line, F).

        A text that is too long to classify at once is read in windows, and gets their mean state.
        """
        if not lines:
            return []
        cuts = [
            split(slice(0, len(line)), math.ceil(len(line) / limits.LABELLED_LINE))
            for line in lines
        ]
        pieces = [line[cut] for line, some in zip(lines, cuts, strict=True) for cut in some]
        encoded = [
            (self.model.features.encode(piece), self.targets(len(piece))) for piece in pieces
        ]
        window, places = pack_lines(encoded, ROWS)
        states = self._predictor.target_states(window)[places][window.y[places] != NO_TARGET]
        if self.model.task == "tag":
            return np.split(states, np.cumsum(list(map(len, lines)))[:-1])
        by_line = np.split(states, np.cumsum(list(map(len, cuts)))[:-1])
        return [a.mean(axis=0, keepdims=True) if len(a) > 1 else a for a in by_line]

    def targets(self, T: int) -> Array:
        """0 at the steps of a line that get a label."""
        return np.where((np.arange(T) == T - 1) | (self.model.task == "tag"), 0, NO_TARGET)

    def decode(self, log_p: Array) -> list[int]:
        """The likeliest label for each row of log ŷ, within the rules of the tags' scheme."""
        if self._transitions is None or not len(log_p):
            return list(log_p.argmax(axis=1).tolist())
        return viterbi(log_p, self._transitions)

    def names(self, path: Sequence[int]) -> list[str]:
        """The labels with these indices. Tags in a scheme always come out as a valid sequence."""
        labels = [self.model.labels[k] for k in path]
        return self.scheme.convert(labels) if self.scheme else labels

    def best(self, log_p: Array) -> tuple[list[str], list[float]]:
        """The likeliest label for each row of log ŷ, and its probability."""
        path = self.decode(log_p)
        return self.names(path), [math.exp(log_p[t, k]) for t, k in enumerate(path)]

    def answered(self, labels: Sequence[str], chances: Sequence[float]) -> list[str | None]:
        """The labels, with None for each that is too unlikely. An entity stays or goes whole."""
        kept = [k if p >= self._threshold else None for k, p in zip(labels, chances, strict=True)]
        for _, first, after in spans(labels) if self.marks_spans and None in kept else ():
            if None in kept[first:after]:
                kept[first:after] = [None] * (after - first)
        return kept

    def likely(self, log_p: Array) -> list[int]:
        """The labels that a multi-label classifier gives for one row of log ŷ, likeliest first."""
        chosen = np.flatnonzero(np.exp(log_p) >= self._threshold).tolist()
        return sorted(chosen, key=lambda k: -log_p[k])

    def top(self, log_p: Array) -> list[list[Choice]]:
        """The `top_k` likeliest labels for each row of log ŷ, if they were asked for."""
        if not self.top_k:
            return []
        ranked = np.argsort(-log_p, axis=1, kind="stable")[:, : self.top_k]
        return [
            [Choice(self.model.labels[k], float(np.exp(log_p[t, k]))) for k in row]
            for t, row in enumerate(ranked)
        ]

    def tokens(self, text: str) -> Sequence[str]:
        """The tokens that the model reads in raw text."""
        if self.model.task == "tag":
            return [token.text for token in self._split(text)]
        return self.model.vocabulary.split(text)

    def _split(self, text: str) -> list[TokenSpan]:
        """A tagger skips tabs and line ends, and spaces too unless it was trained on them."""
        vocabulary = self.model.vocabulary
        found = zip(self._tokenizer.split(text), self._tokenizer.spans(text), strict=True)
        line = [TokenSpan(token, *span) for token, span in found if token not in (" ", "\t", "\n")]
        line = [token for token in line if vocabulary.readable(token.text)]
        if self._pretokenized:
            return line
        if " " in vocabulary.index:
            line = _with_spaces(text, line)
        return known_words(vocabulary).fit(text, line) if self._tokenizer.level == "word" else line

    @quiet
    def label(self, records: Sequence[Text], warn: Warn) -> list[Answer]:
        """The answer for each record."""
        if self.model.task == "classify":
            lines = [self.tokens(record.text) for record in records]
            pairs = zip(records, self.log_probabilities(lines), strict=True)
            return [self._classified(record.given, log_p) for record, log_p in pairs]
        found = [self._split(record.text) for record in records]
        for record, line in zip(records, found, strict=True):
            if len(line) > limits.LABELLED_LINE:
                raise RnncliError(
                    f"{record.file}, line {record.line}: over {limits.LABELLED_LINE:,} tokens. "
                    "Put each sentence on a line of its own."
                )
            if self._tokenizer.level == "word" and not self._pretokenized:
                self._joined_words.add(record.text, [token.text for token in line])
        self._joined_words.report(warn)
        scores = self.log_probabilities([[token.text for token in line] for line in found])
        answers = zip(records, found, scores, strict=True)
        return [self._tagged(record.given, line, log_p) for record, line, log_p in answers]

    def _classified(self, text: str, log_p: Array) -> Classified | MultiLabelled:
        if not len(log_p):
            return (
                MultiLabelled([], text, {})
                if self.multi_label
                else Classified(None, None, text, {})
            )
        labels, best = self.model.labels, int(log_p.argmax())
        chances = dict(zip(labels, np.exp(log_p[0]).tolist(), strict=True))
        given = self.likely(log_p[0]) if self.multi_label else []
        top = self.top(log_p)[0] if self.top_k else []
        why = self._explanation(text, log_p, given or [best]) if self.explains else []
        if self.multi_label:
            return MultiLabelled([labels[k] for k in given], text, chances, top, why)
        chance = chances[labels[best]]
        return Classified(
            self.answered([labels[best]], [chance])[0], chance, text, chances, top, why
        )

    def _explanation(self, text: str, log_p: Array, labels: Sequence[int]) -> list[WordWeight]:
        """For each of these labels, the weight of each word. An empty text has a state of zeros."""
        omissions = Omissions(text, self._tokenizer)
        of_nothing = self._predictor.log_probabilities(np.zeros((1, self.model.config.width), "f4"))
        without = self.log_probabilities([self.tokens(rest) for rest in omissions.texts()])
        rows = np.concatenate([log_p, *(row if len(row) else of_nothing for row in without)])
        weights = []
        for k in labels:
            odds = log_odds(rows, k, self.multi_label)
            weights += omissions.weights(self.model.labels[k], odds[0] - odds[1:])
        return weights

    def _tagged(self, given: str, line: list[TokenSpan], log_p: Array) -> Tagged:
        likeliest, chances = self.best(log_p)
        tags = self.answered(likeliest, chances)
        marked, found = [], spans([tag or "O" for tag in tags]) if self.marks_spans else []
        offsets = OffsetMap(given if found else "")
        for kind, first, after in found:
            start, end = offsets.span(line[first].start, line[after - 1].end)
            marked.append(Entity(kind, given[start:end], start, end))
        return Tagged(given, [token.text for token in line], tags, chances, marked, self.top(log_p))


def _groups(lines: Sequence[Sequence[str]]) -> Iterator[list[Sequence[str]]]:
    """The lines in their order, about TOKENS_AT_ONCE tokens at a time."""
    group, size = [], 0
    for tokens in lines:
        group.append(tokens)
        size += len(tokens)
        if size >= TOKENS_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _with_spaces(text: str, line: list[TokenSpan]) -> list[TokenSpan]:
    """The tokens of `text`, and a token for each space between them."""
    spaced, end = [], 0
    for token in [*line, TokenSpan("", len(text), len(text))]:
        spaced += [TokenSpan(" ", n, n + 1) for n in range(end, token.start) if text[n] == " "]
        spaced.append(token)
        end = token.end
    return spaced[:-1]
