"""What a tagger or a classifier says about one text."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Choice(NamedTuple):
    """One of the likeliest labels."""

    label: str
    probability: float


class WordWeight(NamedTuple):
    """How much the log odds of `label` fall when one word is left out."""

    text: str
    start: int  # in characters
    end: int
    weight: float
    label: str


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
