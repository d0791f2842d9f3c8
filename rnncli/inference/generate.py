"""Writing text. Samples come out as a stream of text, with an `End` after each."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rnncli.errors import RnncliError
from rnncli.inference import search
from rnncli.inference.drafts import Draft
from rnncli.inference.novelty import Novelty
from rnncli.inference.rules import Rules
from rnncli.inference.samplers import Sampler
from rnncli.inference.writers import Writers
from rnncli.model_data import ModelData
from rnncli.options import SampleOptions

TEMPERATURE = 0.8
ROWS = 64  # samples written side by side,
WAITING = 1 << 20  # if their tokens, which wait for their turn, are no more than this
PATIENCE = 2_000  # stale samples in a row after which --novel gives up,
TEMPLATE_PATIENCE = 100  # and stale fillings of a template, which cost more

Warn = Callable[[str], None]
Randomness = Iterator[np.random.Generator]
Work = tuple[Draft, Iterator[None]]  # a draft, and the turns that finish it


class End(NamedTuple):
    log_prob: float
    stop_reason: str


class Sample(NamedTuple):
    text: str
    log_prob: float
    stop_reason: str


class NextToken(NamedTuple):
    token: str
    probability: float


def generate(
    model: ModelData, seeds: Iterable[str], options: SampleOptions, warn: Warn
) -> Iterator[str | End]:
    """`options.count` samples for each seed. Each has a random generator of its own."""
    model.require_language_model("sample")
    novelty = Novelty(model) if options.novel else None
    root = np.random.SeedSequence(options.random_seed)
    for seed in seeds:
        writers = _writers(model, seed, options, warn)
        rngs = _generators(root.spawn(1)[0])
        work = _new_work(writers, rngs, novelty) if novelty else _work(writers, rngs)
        wanted, found = options.beam or options.count, 0
        for draft, turns in itertools.islice(work, wanted):
            found += 1
            yield writers.rules.seed
            while not draft.stop_reason:
                next(turns)
                yield draft.take()
            yield draft.take()
            yield End(draft.log_prob, draft.stop_reason)
        if novelty and found < wanted:
            raise RnncliError(
                f"--novel found only {found:,} new lines of the {wanted:,} asked for. "
                "Ask for fewer, or loosen the seed, --temperature, --top-k or --top-p."
            )


def collect(stream: Iterable[str | End]) -> Iterator[Sample]:
    pieces: list[str] = []
    for item in stream:
        if isinstance(item, str):
            pieces.append(item)
        else:
            yield Sample("".join(pieces), *item)
            pieces = []


def next_tokens(model: ModelData, seed: str, options: SampleOptions, warn: Warn) -> list[NextToken]:
    """The likeliest next tokens, with the chances that sampling would give them.

    Of a subword that completes the seed's last word, only the new part is shown.
    """
    model.require_language_model("sample")
    writers = _writers(model, seed, options, warn)
    writers.begin(1)
    log_p = writers.next_log_p()
    if log_p.max() == -np.inf:
        return []
    w = _sampler(options, temperature=1).weights(log_p)[0]
    chances: dict[str, float] = {}
    for column, chance in enumerate((w / w.sum()).tolist()):
        if chance:
            known = column < len(model.vocabulary)
            text = model.output(column) if known else writers.completion(column)
            chances[text] = chances.get(text, 0) + chance
    ranked = sorted(chances.items(), key=lambda pair: -pair[1])
    return [NextToken(*pair) for pair in ranked[: options.next]]


def _writers(model: ModelData, seed: str, options: SampleOptions, warn: Warn) -> Writers:
    rules = Rules(model, seed, options)
    if rules.warning:
        warn(rules.warning)
    return Writers(rules)


def _sampler(options: SampleOptions, temperature: float = TEMPERATURE) -> Sampler:
    if options.temperature is not None:
        temperature = options.temperature
    return Sampler(temperature, options.top_k, options.top_p)


def _generators(parent: np.random.SeedSequence) -> Randomness:
    while True:
        yield np.random.default_rng(parent.spawn(1)[0])


def _work(
    writers: Writers, rngs: Randomness, wanted: Callable[[Draft], bool] = lambda draft: True
) -> Iterator[Work]:
    """A beam's drafts, or else as many as are asked for. A search keeps only `wanted` ones."""
    rules, options = writers.rules, writers.rules.options
    sampler = _sampler(options)
    if options.beam:
        yield from map(_finished, search.beam(writers, options.beam, wanted))
    elif rules.slots and sampler.greedy:
        while best := search.beam(writers, search.PARTICLES, wanted):
            yield _finished(best[0])
    elif rules.slots:
        yield from (_finished(search.fill(writers, sampler, rng)) for rng in rngs)
    else:
        most = min(ROWS, 1 + WAITING // max(1, rules.length))
        for begun in itertools.count(0, most):
            drafts = writers.begin(most if options.novel else min(most, options.count - begun))
            turns = search.sample(writers, sampler, {draft: next(rngs) for draft in drafts})
            yield from ((draft, turns) for draft in drafts)


def _finished(draft: Draft) -> Work:
    return draft, iter(())


def _new_work(writers: Writers, rngs: Randomness, novelty: Novelty) -> Iterator[Work]:
    """Finished drafts that are new, until too many in a row are not."""
    patience = TEMPLATE_PATIENCE if writers.rules.slots else PATIENCE
    stale = 0
    for draft, turns in _work(writers, rngs, novelty.is_new):
        while not draft.stop_reason:
            next(turns)
        if novelty.is_new(draft):
            novelty.add(draft)
            stale = 0
            yield _finished(draft)
        elif (stale := stale + 1) == patience or _sampler(writers.rules.options).greedy:
            return
