"""The options as keyword arguments, for editors and type checkers."""

from collections.abc import Sequence
from typing import TypedDict

from rnncli.options import (
    CellName,
    EncodingErrors,
    FilePath,
    FormatName,
    InitialState,
    Level,
    OptimizerName,
    Precision,
    SoftmaxName,
    TaskName,
    TrainPrecision,
)


class ReadKeywords(TypedDict, total=False):
    """The keywords that say how files are read. See `ReadOptions`."""

    format: FormatName | None
    field: str | None
    label_column: str | None
    skip_bad: bool | None
    encoding: str | None
    encoding_errors: EncodingErrors | None
    header_row: bool | None
    label_names: str | None
    sentence_column: str | None
    multi_label: bool | None
    label_separator: str | None
    exclude: Sequence[str] | None


class TextKeywords(ReadKeywords, total=False):
    """The keywords of `build_vocab`, for editors and type checkers. See `TextOptions`."""

    level: Level | None
    pretokenized: bool | None
    min_count: int | None
    max_size: int | None


class TrainKeywords(TextKeywords, total=False):
    """The keywords of `train`, for editors and type checkers. See `TrainOptions`."""

    lines: bool | None
    vocab: FilePath | None
    valid: FilePath | None
    valid_fraction: float | None
    minutes: float | None
    epochs: float | None
    steps: int | None
    cell: CellName | None
    hidden: int | None
    layers: int | None
    embedding: int | None
    ngrams: int | None
    initial_state: InitialState | None
    task: TaskName | None
    bidirectional: bool | None
    window: int | None
    batch_size: int | None
    optimizer: OptimizerName | None
    lr: float | None
    clip: float | None
    dropout: float | None
    weight_decay: float | None
    softmax: SoftmaxName | None
    resume: bool | None
    init: FilePath | None
    force: bool | None
    random_seed: int | None
    threads: int | None
    mpi: bool | None
    quantize: bool | None
    precision: TrainPrecision | None
    cache: bool | None


class SampleKeywords(TypedDict, total=False):
    """The keywords of `Model.sample`, for editors and type checkers. See `SampleOptions`.

    `next` is left out, because it is a parameter of `Model.next_tokens` and of no other method.
    """

    length: int | None
    count: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    random_seed: int | None
    stop: Sequence[str] | None
    no_repeat: int | None
    novel: bool | None
    label: str | None
    guidance: float | None
    avoid: Sequence[str] | None
    avoid_file: FilePath | Sequence[FilePath] | None
    no_copy: int | None
    source: FilePath | Sequence[FilePath] | None
    field: str | None
    encoding: str | None
    template: str | None
    pattern: str | None
    beam: int | None
    precision: Precision | None
    cache: bool | None
    raw: bool | None


class CorrectKeywords(TypedDict, total=False):
    """The keywords of `Model.correct`. See `CorrectOptions`."""

    insert: str | None
    accents: bool | None
    case: bool | None
    words: FilePath | Sequence[FilePath] | None
    map: FilePath | None
    error_rate: float | None
    beam: int | None
    threads: int | None
    precision: Precision | None
    format: str | None


class TableKeywords(ReadKeywords, total=False):
    """The keywords that the methods for whole tables share. See `ScorerOptions`."""

    against: FilePath | Sequence[FilePath] | None
    context: str | None
    no_line_end: bool | None
    label: str | None
    threads: int | None
    precision: Precision | None
    cache: bool | None


class GradeKeywords(ReadKeywords, total=False):
    """The keywords of `Model.errors` and `Model.confusion`. See `GradeOptions`."""

    min_probability: float | None
    threads: int | None
    precision: Precision | None
