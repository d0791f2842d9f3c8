"""A model as data: a network, the text it reads, and how it was trained."""

import difflib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rnncli.errors import RnncliError, UsageError, listed, short
from rnncli.formats.cleanup import typed
from rnncli.nn.cache import Cache
from rnncli.nn.config import ModelConfig
from rnncli.nn.functional import Array, Params
from rnncli.nn.network import Network
from rnncli.nn.ngrams import Ngrams
from rnncli.options import DEFAULT_TEMPERATURE
from rnncli.text.habits import Habits
from rnncli.text.vocabulary import Features, Vocabulary

KINDS = {"lm": "language model", "tag": "tagger", "classify": "classifier"}  # for each task
MANY_TOKENS = 400  # with more, it is the long tail of unlikely ones that spoils a sentence
NEAREST = 5  # labels that are suggested for a misspelt one


@dataclass(frozen=True)
class Point:
    """One point of the loss curve, in nats per target."""

    step: int
    seconds: float
    loss: float | None  # on the training text, since the point before
    valid_loss: float | None = None


@dataclass(frozen=True, eq=False)
class Quantized:
    """A matrix that has been rounded. Each of its vectors is a scale times a row of codes."""

    codes: Array  # int8, (vectors, numbers in each)
    scales: Array  # float32, (vectors,)
    bits: int  # that a code takes in a file: 4 or 8
    by_column: bool  # the vectors are the matrix's columns, as in E, and not its rows

    def weights(self) -> Array:
        """The matrix in float32, shaped (out, in). Each vector is one run of memory."""
        vectors = self.codes.astype(np.float32, order="C")
        vectors *= self.scales[:, None]
        return vectors.T if self.by_column else vectors


@dataclass(eq=False)
class ModelData:
    """All that a model file holds."""

    config: ModelConfig
    params: Params
    vocabulary: Vocabulary
    task: str = "lm"
    lines: bool = False
    labels: list[str] = field(default_factory=list)
    feature_names: list[str] = field(default_factory=list)
    line_hashes: Array | None = None  # of a line model's corpus, sorted
    history: list[Point] = field(default_factory=list)
    training: dict[str, Any] = field(default_factory=dict)  # the plan and its outcome
    ngrams: Ngrams | None = None
    styles: list[str] = field(default_factory=list)  # the labels of a language model's records
    words: dict[str, int] = field(default_factory=dict)  # of its text, if it reads characters
    precision: str = "float32"  # of the products when it predicts: float32 or int8
    # The codes that some of `params` were made from. A save uses only those that still match.
    quantized: dict[str, Quantized] = field(default_factory=dict)
    line_filter: Array | None = None  # bits, which an export has in place of `line_hashes`
    cache: Cache | None = None
    habits: Habits = field(default_factory=Habits)
    record_end: Array | None = None  # the weights in nn/record_end.py, if it writes records
    path: str = "model"  # that it was loaded from

    def network(self) -> Network:
        """The network that runs these weights."""
        return Network(self.config, self.params, ngrams=self.ngrams)

    @cached_property
    def features(self) -> Features:
        """What turns a tagger's or a classifier's tokens into inputs."""
        return Features(self.vocabulary, self.feature_names)

    @property
    def input_vectors(self) -> Array:
        """Each token's vector, (V, N): its column of E, or of W_ax if the input is one-hot."""
        return self.params[self.config.tables[0]].T[: len(self.vocabulary)]

    @property
    def usual_sampler(self) -> tuple[float, float | None]:
        """The temperature and the top-p that suit it. docs/benchmarks.md has the measurements."""
        if len(self.vocabulary) > MANY_TOKENS:
            return 0.7, 0.9
        return DEFAULT_TEMPERATURE, None if self.lines else 0.95  # names need their variety

    def has_lines(self, hashes: Array) -> Array:
        """Whether its corpus had each of these lines. A filter also says yes to a few new ones."""
        found = np.zeros(len(hashes), bool)
        if self.line_hashes is not None and len(self.line_hashes):
            found |= (
                self.line_hashes.take(self.line_hashes.searchsorted(hashes), mode="clip") == hashes
            )
        if self.line_filter is not None:
            byte, bit = np.divmod(hashes % (8 * len(self.line_filter)), 8)
            found |= self.line_filter[byte] >> bit & 1 == 1
        return found

    def output(self, index: int) -> str:
        """The token or label that an output stands for."""
        return self.labels[index] if self.labels else self.vocabulary.shown(index)

    def as_run(self, precision: str | None, cache: bool | None = None) -> "ModelData":
        """The same weights, to run in `precision`, or with no cache. None changes nothing."""
        kept = None if cache is False else self.cache
        if precision in (None, self.precision) and kept is self.cache:
            return self
        other = replace(self, precision=precision or self.precision, cache=kept)
        other.features = self.features  # so that their index is not built again for each call
        return other

    def in_style(self, label: str | None) -> "ModelData":
        """The model that always reads this label. With None, it is the model itself.

        The label's vector e is added to every input, and W_ax (x + e) + b_a equals
        W_ax x + (b_a + W_ax e). So it is just another bias, and nothing else needs to know of it.
        """
        if label is None:
            return self
        self.require_styles("--label")
        if (name := typed(label).strip()) not in self.styles:
            by_key = {style.casefold(): style for style in self.styles}
            near = difflib.get_close_matches(name.casefold(), by_key, NEAREST, cutoff=0.3)
            others = listed([by_key[key] for key in near] or self.styles, NEAREST)
            raise RnncliError(
                f"The model has no label {short(name)}. {'The nearest are' if near else 'It has'} "
                f"{others}. `rnncli inspect --json` lists them all."
            )
        params = self.params
        e = params["E_styles"][:, 1 + self.styles.index(name)]
        return replace(self, params=params | {"b_a": params["b_a"] + params["W_ax"] @ e})

    def require_styles(self, what: str) -> None:
        """Refuse to do `what` with a model that has learnt no labels."""
        if not self.styles:
            raise UsageError(f"{what} needs a language model that was trained with --label-column.")

    def require_characters(self, what: str) -> None:
        """Refuse to do `what` with anything but a language model of characters."""
        level = self.vocabulary.tokenizer.level
        if self.task != "lm" or level != "char":
            kind = f"{level} model" if self.task == "lm" else KINDS[self.task]
            raise RnncliError(
                f"This is a {kind}, and {what} needs a language model of characters. "
                "Train one with: rnncli train FILE --level char"
            )

    def require_language_model(self, what: str) -> None:
        """Refuse to do `what` with a tagger or a classifier."""
        if self.task != "lm":
            raise RnncliError(
                f"This model is a {KINDS[self.task]}, and {what} needs a language model. "
                "Use: rnncli label"
            )
