"""Three ways to choose tokens: at random, by beam search, and to fit a template."""

from collections.abc import Callable, Iterator

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.inference.drafts import Draft
from rnncli.inference.samplers import Sampler, draw
from rnncli.inference.writers import Choice, Writers
from rnncli.nn.functional import Array

PARTICLES = 64
SPARE = 8  # candidates for each place in the beam, since some finish or are not wanted
NO_FILLER = "--no-repeat leaves no token for a blank in --template. Raise it."


def sample(
    writers: Writers, sampler: Sampler, rngs: dict[Draft, np.random.Generator]
) -> Iterator[None]:
    """Each turn adds a token, drawn at random, to every unfinished draft."""
    while True:
        log_p, chosen = writers.next_log_p(), []
        for row in _end_stuck(writers, log_p):
            log_p[row] = 0  # any finite numbers: nothing is drawn from them
        for row, (draft, w) in enumerate(zip(writers.drafts, sampler.weights(log_p), strict=True)):
            if not draft.stop_reason:
                chosen.append(writers.choose(log_p, row, int(draw(w, rngs[draft].random()))))
        writers.go_on(chosen)
        yield


def _end_stuck(writers: Writers, log_p: Array) -> list[int]:
    """End the drafts in which every token would repeat an N-gram, and give their rows."""
    if not writers.rules.options.no_repeat:
        return []
    rows: list[int] = np.flatnonzero(log_p.max(axis=1) == -np.inf).tolist()
    for row in rows:
        writers.drafts[row].stop_reason = "stop"
    return rows


def beam(writers: Writers, width: int, wanted: Callable[[Draft], bool]) -> list[Draft]:
    """Up to `width` of the likeliest finished drafts that are `wanted`, best first."""
    rules, V = writers.rules, len(writers.rules.vocabulary)
    if width * V > limits.BEAM_NUMBERS:
        raise RnncliError(f"For this model --beam can be at most {limits.BEAM_NUMBERS // V:,}.")
    done = [draft for draft in writers.begin(1) if draft.stop_reason and wanted(draft)]
    while writers.drafts and rules.length:
        log_p = writers.next_log_p()
        bar = done[-1].log_prob if len(done) == width else -np.inf  # a draft can only sink
        if not rules.slots:
            done += filter(wanted, [writers.drafts[row] for row in _end_stuck(writers, log_p)])
        elif not done and log_p.max() == -np.inf:
            raise RnncliError(NO_FILLER)
        total = (log_p + [[draft.log_prob] for draft in writers.drafts]).ravel()
        going: list[Choice] = []
        for place in _highest(total, SPARE * width, bar):
            choice = _branch(writers, log_p, place)
            if not choice.draft.stop_reason:
                going.append(choice)
            elif wanted(choice.draft):
                done.append(choice.draft)
            if len(going) == width:
                break
        writers.go_on(going)
        by_text = {draft.text: draft for draft in sorted(done, key=lambda draft: draft.log_prob)}
        done = sorted(by_text.values(), key=lambda draft: -draft.log_prob)[:width]
    return done


def _branch(writers: Writers, log_p: Array, place: int) -> Choice:
    """A copy of a draft with one more token, by its place in the flattened `log_p`."""
    row, column = divmod(place, log_p.shape[1])
    return writers.choose(log_p, row, column, fork=True)


def _highest(values: Array, count: int, above: float) -> list[int]:
    """The places of the highest values, best first."""
    least = np.partition(values, -count)[-count] if len(values) > count else -np.inf
    places = np.flatnonzero((values > above) & (values >= least))
    return list(places[np.argsort(-values[places], kind="stable")[:count]].tolist())


def fill(writers: Writers, sampler: Sampler, rng: np.random.Generator) -> Draft:
    """One filling of the template, by sequential Monte Carlo.

    Many drafts fill each blank at random. At a fixed token they are drawn again, in
    proportion to its probability, so those that lead up to it well multiply.
    """
    done: list[Draft] = []
    writers.begin(PARTICLES)
    while count := len(writers.drafts):
        slot, log_p = writers.drafts[0].slot, writers.next_log_p()
        possible = log_p.max(axis=1) > -np.inf
        if not possible.any():
            break
        if slot and slot.token:
            w = np.exp((log_p - log_p.max()) / np.float64(min(sampler.temperature, 1)))
        else:
            w, allowed = np.zeros(log_p.shape), sampler.weights(log_p[possible])
            w[possible] = allowed / allowed.sum(axis=1, keepdims=True)
        places = draw(w.ravel(), (np.arange(count) + rng.random(count)) / count).tolist()
        chosen = [_branch(writers, log_p, place) for place in places]
        done += [choice.draft for choice in chosen if choice.draft.stop_reason]
        writers.go_on(chosen)
    if not done:
        raise RnncliError(NO_FILLER)
    return done[rng.integers(len(done))]
