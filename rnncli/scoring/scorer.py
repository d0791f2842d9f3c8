"""The scorer that all the jobs of `eval` share. It scores a stream, or many texts at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from rnncli.cached_predictor import predictor_for
from rnncli.errors import RnncliError, Warn, short
from rnncli.formats.cleanup import cleaned, naming, typed, whole_text
from rnncli.formats.fields import Group, Text, as_name, groups, text_key
from rnncli.formats.records import Record, RecordFile
from rnncli.model_data import KINDS, ModelData
from rnncli.nn.functional import Array
from rnncli.options import PredictOptions, ReadOptions, cache_option, option, same_as
from rnncli.predictor import TOP, token_metrics
from rnncli.scoring.adapt import DynamicEvaluator
from rnncli.scoring.scores import Scored, ScoredRecords
from rnncli.scoring.words import boundary_measure, with_boundary
from rnncli.serialize import as_cell, to_json
from rnncli.store.npz import load_model
from rnncli.text import spool
from rnncli.text.batches import NO_TARGET, Window, inputs_for, pack_joined
from rnncli.text.tokenizers import LINE_END, UNK

BLOCK = 32_768  # characters of a stream between reports
ROWS = 128  # that texts are packed into
LONG_CONTEXT = 2_048  # tokens. Each row's cache has a copy, so a longer one gets fewer rows
MANY_UNKNOWN = 0.05  # of the tokens

OnScored = Callable[[Scored], None]  # is shown each stretch of text, with the model's top guesses


@dataclass(frozen=True)
class ScorerOptions(ReadOptions):
    """What is scored, and how. Each job adds options of its own."""

    field: Any = option(
        list,
        "The key or column that holds the text: its name, or its number from 1. Give several to "
        "score each, and to see which is likeliest.",
        "Input",
        metavar="NAME",
    )
    ids: bool = option(
        bool,
        "Read the first word of each line as its id, and score each line by itself.",
        "Input",
        False,
    )
    against: Sequence[str] = option(
        list,
        "Compare with this model too. Each line then has a margin, which is negative where -m "
        "fits best. You can give several.",
        "Scoring",
        (),
        metavar="MODEL",
    )
    label: str | None = option(
        str, "Score the text in the style of this label of the -m model.", "Scoring", metavar="NAME"
    )
    context: str | None = option(
        str, "Read this before each file or line, and do not score it.", "Scoring", metavar="TEXT"
    )
    no_line_end: bool = option(
        bool, "Do not score the line end that closes the text.", "Scoring", False
    )
    adapt: bool = option(
        bool,
        "Let the model learn from the text that it has already scored. Its file is not changed.",
        "Scoring",
        False,
    )
    group_by: str | None = option(
        str,
        "Give a summary for each value of this key or column. With --keep-best or --keep-worst, "
        "choose within each group, by bits.",
        "Scoring",
        metavar="NAME",
    )
    threads: int | None = same_as(PredictOptions, "threads", "Scoring")
    precision: str | None = same_as(PredictOptions, "precision", "Scoring")
    cache: bool | None = cache_option("Scoring")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse("a language model", "label_names", "multi_label", "label_separator")
        self.refuse_with("label_column", "label", "context", "sentence_column")
        self.refuse_with("ids", "field", "label_column", "sentence_column", "group_by", "adapt")
        self.refuse_with("adapt", "context")

    @property
    def text_fields(self) -> Sequence[str]:
        return list(dict.fromkeys(self.field or ()))

    @property
    def columns(self) -> Sequence[str]:
        return [*super().columns, *([] if self.group_by is None else [self.group_by])]

    @property
    def reads_ids(self) -> bool:
        return self.ids

    def group_of(self, text: Text) -> Any:
        """A record's value for --group-by, or None if it has none."""
        return None if self.group_by is None else as_name(text.others[self.group_by])


def models_of(model: ModelData, options: ScorerOptions) -> list[ModelData]:
    """The model as the options ask for it, and after it those of --against."""
    model.require_language_model("scoring text")
    if options.label_column is not None:
        model.require_styles("--label-column")
    rivals = list(map(load_model, options.against))
    for rival in rivals:
        if rival.task != "lm":
            kind = KINDS[rival.task]
            raise RnncliError(f"{rival.path} is a {kind}, and --against needs a language model.")
    models = [model.in_style(options.label), *rivals]
    has_cache = options.cache is not False and all(one.cache for one in models)  # to be fair
    return [one.as_run(options.precision, has_cache) for one in models]


class ScoredField(NamedTuple):
    """One field of one record, with its scores."""

    record: Record
    text: Text
    field: str
    scored: Scored


class Scorer:
    """Scores files and texts, each from a<0> and then the --context, which is not scored."""

    def __init__(
        self,
        model: ModelData,
        kind: np.dtype,
        options: ScorerOptions,
        warn: Warn,
        on_scored: OnScored | None = None,
    ) -> None:
        """`kind` names the fields of a token's score."""
        self.model, self._options, self._warn, self._on_scored = model, options, warn, on_scored
        kind = with_boundary(TOP) if on_scored else kind
        self._finds_words = "boundary" in (kind.names or ())
        measure = boundary_measure(model.vocabulary) if self._finds_words else token_metrics
        self._predictor = predictor_for(
            model, 1 if options.adapt else options.threads, kind, measure
        )
        self._score = self._predictor.score
        self._tokens = self._unknown = 0  # that have been scored
        self._styles = {name: n for n, name in enumerate(model.styles, 1)}
        self._has_lacked_a_style = False

        # The context is read once, however many texts follow it.
        self._context = model.vocabulary.split(typed(options.context or ""))
        x = np.concatenate([[LINE_END], model.vocabulary.encode(self._context)])
        self._start = self._predictor.read(x[:-1], self._predictor.initial_state(1))
        self._last = int(x[-1])  # the input from which a text's first token is predicted
        if not options.against and (warning := model.vocabulary.warning(self._context)):
            warn(f"--context: {warning}")
        if options.adapt and options.precision == "int8":
            warn("--adapt always uses float32, so --precision int8 has no effect.")

    def warn_of_unknown(self, effect: str = "") -> None:
        """Say what it does to the results, if many of the tokens so far were unknown."""
        effect = (
            effect or "the text looks more likely than it is. To compare texts, use bits_per_char"
        )
        if self._unknown > MANY_UNKNOWN * self._tokens and not self._options.against:
            self._warn(
                f"{self._unknown:,} of {self._tokens:,} tokens are unknown to the model, "
                f"so {effect}."
            )

    def groups(self, file: RecordFile) -> Iterator[Group]:
        """A file's lines or records as they arrive, with all the fields that the options name."""
        options, tokenized = self._options, self.model.vocabulary.tokenizer.level == "word"
        others = options.columns[bool(options.text_fields) :]
        return groups(file, text_key(file, tokenized), others)

    def each_field(self, text: Text) -> list[Text]:
        """A record's text, and after it a copy for each further --field."""
        copies = [text]
        for given in (as_cell(text.others[name]) for name in self._options.text_fields[1:]):
            clean = whole_text(given)
            copies.append(text._replace(given=given, text=clean, is_null=not clean))
        return copies

    def file(self, file: RecordFile) -> Iterator[Scored]:
        """Score every token of one file. A line model skips its blank lines."""
        if file.is_plain and not self.model.lines:
            return self._stream(file)
        return (field.scored for field in self.fields(file, blank_lines=False))

    def fields(self, file: RecordFile, blank_lines: bool = True) -> Iterator[ScoredField]:
        """Score each line, or each field of each record, by itself. Null ones are counted."""
        self._restart()
        names = self._options.text_fields or ["text"]
        for group in self.groups(file):
            found = [
                (record, text, name)
                for record, first in group.entries
                if first and (blank_lines or first.text or first.is_null)
                for text, name in zip(self.each_field(first), names, strict=True)
            ]
            file.notices.counts["empty"] += sum(text.is_null for _, text, _ in found)
            found = [one for one in found if not one[1].is_null]
            for batch in ([one] for one in found) if self._options.adapt else [found]:
                parts = self.texts([text for _, text, _ in batch]).parts()
                for one, scored in zip(batch, parts, strict=True):
                    yield ScoredField(*one, self._shown(scored))

    def texts(self, texts: Sequence[Text]) -> ScoredRecords:
        """Score each text by itself, all in one batch. Equal ones are scored once."""
        vocabulary, numbers = self.model.vocabulary, dict[Any, int]()
        has_styles = self._options.label_column is not None and bool(self._styles)
        keys = [(t.text, self._style(t)) for t in texts] if has_styles else [t.text for t in texts]
        which = [numbers.setdefault(key, len(numbers)) for key in keys]
        shown = distinct = self._as_scored((t for t, _ in numbers) if has_styles else numbers)
        if vocabulary.readable(whole := "".join(shown)) != whole:
            distinct = self._as_scored(whole_text(vocabulary.readable(text)) for text in shown)
        tokens = list(map(vocabulary.tokenizer.split, distinct))
        edges = np.cumsum([0, *map(len, tokens)])
        is_text = vocabulary.tokenizer.level == "char"
        ids = vocabulary.encode("".join(distinct) if is_text else list(chain.from_iterable(tokens)))
        lengths = list(map(vocabulary.tokenizer.counted_length, distinct))
        styles = np.repeat([style for _, style in numbers], np.diff(edges)) if has_styles else None
        scores = self._score_joined(ids, spool.distinct([edges]), styles)
        self._count(ids, np.repeat(np.bincount(which, minlength=len(numbers)), np.diff(edges)))
        return ScoredRecords(texts, which, shown, distinct, lengths, tokens, edges, ids, scores)

    def _style(self, text: Text) -> int:
        """The number of a record's label, or 0 if the model does not know the label."""
        value = as_name(text.others[self._options.label_column or ""])
        name = value if isinstance(value, str) else to_json(value)
        if value is not None and name not in self._styles and not self._has_lacked_a_style:
            self._has_lacked_a_style = True
            self._warn(
                f"{text.file}, line {text.line}: the model has no label {short(name)}. "
                "A record whose label it lacks is scored without one."
            )
        return 0 if value is None else self._styles.get(name, 0)

    def _as_scored(self, texts: Iterable[str]) -> list[str]:
        if self.model.lines:  # it skips the blank lines inside a text
            texts = ("\n".join(filter(None, t.split("\n"))) if "\n" in t else t for t in texts)
        return list(texts) if self._options.no_line_end else [text + "\n" for text in texts]

    def _score_joined(self, ids: Array, edges: Array, styles: Array | None) -> Array:
        """The scores of texts that lie end to end. None of them is empty."""
        if not len(ids):
            return np.zeros(0, self._predictor.kind)
        if self._context:
            return np.concatenate(self._score_after_context(np.split(ids, edges[1:-1])))
        window, places = pack_joined(ids, np.diff(edges), ROWS)
        window = window if styles is None else window.with_styles(places, styles)
        scores: Array = self._score(window)[0][places]
        return scores

    def _score_after_context(self, texts: Sequence[Array]) -> list[Array]:
        """A row can only start again from a<0>, so here each text has a row to itself."""
        scores: dict[int, Array] = {}
        for numbers in _by_length(texts, max(1, ROWS // (1 + len(self._context) // LONG_CONTEXT))):
            shape = max(len(texts[n]) for n in numbers), len(numbers)  # (T, B)
            x, y = np.full(shape, LINE_END), np.full(shape, NO_TARGET)
            for b, n in enumerate(numbers):
                T = len(texts[n])
                x[:T, b], y[:T, b] = inputs_for(texts[n], self._last), texts[n]
            state = self._predictor.select(self._start, [0] * len(numbers))
            rows, _ = self._predictor.score(Window(x, y, np.zeros(shape, bool)), state)
            scores |= {n: rows[: len(texts[n]), b] for b, n in enumerate(numbers)}
        return [scores[n] for n in range(len(texts))]

    def _stream(self, file: RecordFile) -> Iterator[Scored]:
        self._restart()
        vocabulary, tokenizer = self.model.vocabulary, self.model.vocabulary.tokenizer
        state, before, line, t, previous_text = self._start, self._last, 1, 1, ""
        given: list[str] = []  # the text as it came, in which words are found again

        def chunks() -> Iterator[str]:
            for chunk in file.stream.chunks():
                given.append(chunk * self._finds_words)
                yield vocabulary.readable(chunk)

        whole = naming(file.source, cleaned(chunks()))
        whole = _without_line_end(whole) if self._options.no_line_end else whole
        for text in tokenizer.blocks(
            c[n : n + BLOCK] for c in whole for n in range(0, len(c), BLOCK)
        ):
            tokens = tokenizer.split(text)
            y = vocabulary.encode(tokens)
            scores = np.zeros((0, 1), self._predictor.kind)
            if len(y):  # to a word model, indentation alone has no tokens
                x = inputs_for(y, before)[:, None]  # (T, 1)
                scores, state = self._score(Window(x, y[:, None], np.zeros(x.shape, bool)), state)
                before = y[-1]
            self._count(y, np.ones(len(y), int))
            length = tokenizer.counted_length(text, previous_text)
            yield self._shown(
                Scored(file.name, line, t, "".join(given), text, length, tokens, y, scores[:, 0])
            )
            given.clear()
            previous_text = text
            ends = np.flatnonzero(y == LINE_END)
            line += len(ends)
            t = len(y) - int(ends[-1]) if len(ends) else t + len(y)

    def _restart(self) -> None:
        """Under --adapt, each file starts from the trained weights."""
        if self._options.adapt:
            self._score = DynamicEvaluator(self._predictor, self.model).score

    def _count(self, ids: Array, copies: Array) -> None:
        self._tokens += int(copies.sum())
        self._unknown += int(copies[ids == UNK].sum())

    def _shown(self, scored: Scored) -> Scored:
        if self._on_scored:
            self._on_scored(scored)
        return scored


def _by_length(texts: Sequence[Array], most: int) -> Iterator[list[int]]:
    """The texts' numbers, in batches. No text is twice as long as another in its batch."""
    order = sorted(range(len(texts)), key=lambda n: len(texts[n]))
    for _, alike in groupby(order, key=lambda n: len(texts[n]).bit_length()):
        numbers = list(alike)
        yield from (numbers[n : n + most] for n in range(0, len(numbers), most))


def _without_line_end(chunks: Iterable[str]) -> Iterator[str]:
    """The same text, less the line end that closes it."""
    held = ""
    for chunk in chunks:
        text = held + chunk
        held = "\n" if text.endswith("\n") else ""
        yield text.removesuffix("\n")
