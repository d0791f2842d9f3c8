"""Writing text. Samples come out as a stream of text, with an `End` after each."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count as naturals
from typing import NamedTuple

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError, UsageError
from rnncli.inference.drafts import Draft, Rules
from rnncli.inference.samplers import GREEDY, draw, weights
from rnncli.inference.search import PARTICLES, beam, fill
from rnncli.inference.writers import Writers
from rnncli.model import ModelData
from rnncli.options import SampleOptions
from rnncli.text.read import clean_line
from rnncli.text.spool import hash_lines

TEMPERATURE = 0.8
ROWS = 64  # samples written side by side,
WAITING = 1 << 20  # if their tokens, which wait for their turn, are no more than this
PATIENCE = 2_000  # stale samples in a row after which --novel gives up

Warn = Callable[[str], None]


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
    entropy = np.random.SeedSequence(options.random_seed).entropy
    for number, seed in enumerate(seeds):
        writers = _writers(model, seed, options, warn)
        rngs = (
            np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(number, n)))
            for n in naturals()
        )
        wanted, found = options.beam or options.count, 0
        for draft, pieces in _drafts(writers, rngs, novelty):
            if novelty:
                novelty.add(writers.rules.seed + draft.text)
            yield writers.rules.seed
            yield from pieces
            yield draft.take()
            yield End(draft.log_prob, draft.stop_reason or "length")
            if (found := found + 1) == wanted:
                break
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
    """The likeliest next tokens, with the chances that sampling would give them."""
    model.require_language_model("sample")
    writers = _writers(model, seed, options, warn)
    writers.begin(1)
    log_p = writers.next_log_p()
    if log_p.max() == -np.inf:
        return []
    temperature = 1 if options.temperature is None else options.temperature
    w = weights(log_p, temperature, options.top_k, options.top_p)[0]
    best = np.argsort(-w, kind="stable")[: min(options.next or 1, np.count_nonzero(w))]
    return [
        NextToken(model.output(n), p)
        for n, p in zip(best, (w[best] / w.sum()).tolist(), strict=True)
    ]


def _writers(model: ModelData, seed: str, options: SampleOptions, warn: Warn) -> Writers:
    rules = Rules(model, seed, options)
    if rules.warning:
        warn(rules.warning)
    return Writers(rules)


def _drafts(
    writers: Writers, rngs: Iterator[np.random.Generator], novelty: "Novelty | None"
) -> Iterator[tuple[Draft, Iterator[str]]]:
    """Drafts to print, each with the pieces of its text that are still to be written."""
    rules, options = writers.rules, writers.rules.options

    def is_new(draft: Draft) -> bool:
        return not novelty or novelty.is_new(rules.seed + draft.text)

    if options.beam:
        yield from ((draft, iter(())) for draft in beam(writers, options.beam, is_new))
        return
    temperature = TEMPERATURE if options.temperature is None else options.temperature
    weigh = partial(weights, temperature=temperature, top_k=options.top_k, top_p=options.top_p)
    greedy = temperature < GREEDY or options.top_k == 1
    stale, left = 0, options.count
    while stale < (1 if greedy else PATIENCE // 20 if rules.slots else PATIENCE):
        steps: Iterator[None] = iter(())
        if rules.slots and greedy:
            drafts = beam(writers, PARTICLES, lambda draft: True)[:1]
        elif rules.slots:
            drafts = [fill(writers, weigh, temperature, next(rngs))]
        else:
            rows = min(ROWS if novelty else left, ROWS, 1 + WAITING // max(1, rules.length))
            drafts, left = writers.begin(rows), left - rows
            steps = _sample(writers, weigh, {draft: next(rngs) for draft in drafts})
        if not drafts:
            raise RnncliError("--no-repeat leaves no token for a blank in --template. Raise it.")
        for draft in drafts:
            while novelty and not draft.stop_reason:
                next(steps)
            stale = 0 if is_new(draft) else stale + 1
            if not stale:
                yield draft, _pieces(draft, steps)


def _pieces(draft: Draft, steps: Iterator[None]) -> Iterator[str]:
    while not draft.stop_reason:
        next(steps)
        yield draft.take()


def _sample(
    writers: Writers,
    weigh: Callable[[np.ndarray], np.ndarray],
    rngs: dict[Draft, np.random.Generator],
) -> Iterator[None]:
    """Each turn adds a token, drawn at random, to every unfinished draft."""
    while True:
        log_p, chosen = writers.next_log_p(), []
        stuck = log_p.max(axis=1) == -np.inf if writers.rules.options.no_repeat else None
        if stuck is not None:
            log_p[stuck] = 0
        for row, (draft, w) in enumerate(zip(writers.drafts, weigh(log_p), strict=True)):
            if stuck is not None and stuck[row]:  # every token would repeat
                draft.stop_reason = "stop"
                continue
            token = int(draw(w, rngs[draft].random()))
            draft.extend(token, log_p.item(row, token))
            chosen.append((row, token, draft))
        writers.go_on(chosen)
        yield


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

    def is_new(self, text: str) -> bool:
        hashes = hash_lines(
            [line for line in clean_line(text).split("\n") if line], self._tokenizer
        )
        places = self._hashes.searchsorted(hashes)
        old = self._hashes.take(places, mode="clip") == hashes
        return bool(len(old)) and not old.any() and clean_line(text) not in self._printed

    def add(self, text: str) -> None:
        self._printed.add(clean_line(text))
