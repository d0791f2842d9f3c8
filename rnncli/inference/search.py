"""Choosing tokens with a view to what follows them: beam search, and filling templates."""

from collections.abc import Callable

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.inference.drafts import Draft
from rnncli.inference.samplers import draw
from rnncli.inference.writers import Writers
from rnncli.nn.arrays import Array

PARTICLES = 64


def beam(writers: Writers, width: int, wanted: Callable[[Draft], bool]) -> list[Draft]:
    """Up to `width` of the likeliest finished drafts that are `wanted`, best first."""
    V = len(writers.rules.vocabulary)
    if width * V > limits.BEAM_NUMBERS:
        raise RnncliError(f"For this model --beam can be at most {limits.BEAM_NUMBERS // V:,}.")
    done = [draft for draft in writers.begin(1) if draft.stop_reason]
    while writers.drafts and writers.rules.length:
        log_p = writers.next_log_p()
        total = (log_p + [[draft.log_prob] for draft in writers.drafts]).ravel()
        bar = done[-1].log_prob if len(done) == width else -np.inf  # a draft can only sink
        hopeful = np.flatnonzero(total > bar)
        chosen: list[tuple[int, int, Draft]] = []
        for place in hopeful[np.argsort(-total[hopeful], kind="stable")[: 8 * width]].tolist():
            choice = _extended(writers, log_p, place)
            if not choice[2].stop_reason:
                chosen.append(choice)
            elif wanted(choice[2]):
                done.append(choice[2])
            if len(chosen) == width:
                break
        writers.go_on(chosen)
        by_text = {draft.text: draft for draft in sorted(done, key=lambda d: d.log_prob)}
        done = sorted(by_text.values(), key=lambda draft: -draft.log_prob)[:width]
    return done


def fill(
    writers: Writers, weigh: Callable[[Array], Array], temperature: float, rng: np.random.Generator
) -> Draft:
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
            raise RnncliError("--no-repeat leaves no token for a blank in --template. Raise it.")
        if slot and slot.token:
            w = np.exp((log_p - log_p.max()) / np.float64(min(temperature, 1)))
        else:
            w, allowed = np.zeros(log_p.shape), weigh(log_p[possible])
            w[possible] = allowed / allowed.sum(axis=1, keepdims=True)
        places = draw(w.ravel(), (np.arange(count) + rng.random(count)) / count)
        chosen = [_extended(writers, log_p, place) for place in places.tolist()]
        done += [draft for _, _, draft in chosen if draft.stop_reason]
        writers.go_on(chosen)
    return done[rng.integers(len(done))]


def _extended(writers: Writers, log_p: Array, place: int) -> tuple[int, int, Draft]:
    row, token = divmod(place, log_p.shape[1])
    draft = writers.drafts[row].fork()
    draft.extend(token, float(log_p[row, token]))
    return row, token, draft
