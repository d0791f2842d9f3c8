"""Two searches that compare many hypotheses before giving a result: beams and particles."""

from collections.abc import Callable, Sequence

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.inference.decoder import Decoder, Hypothesis
from rnncli.nn.functional import Array

PARTICLES = 64
CANDIDATES_PER_BEAM = 8  # more than one, because some candidates finish or are rejected
DEAD_END = "--no-repeat leaves no token for a blank in --template. Raise it."


def beam_search(
    decoder: Decoder, width: int, accept: Callable[[Hypothesis], bool]
) -> list[Hypothesis]:
    """Return up to `width` of the likeliest finished hypotheses that `accept` allows, best first.

    A beam can lose the path that a narrower one keeps. So the search that --temperature 0 makes is
    always run too, and the best result is never worse than that one's.
    """
    widest = limits.BEAM_NUMBERS // len(decoder.vocabulary)
    if width > widest:
        raise RnncliError(f"For this model --beam can be at most {widest:,}.")
    if decoder.max_length == 0:
        return list(filter(accept, decoder.start(1)))

    # A template's blanks can be judged only by the fixed tokens after them, which takes many tries.
    greedy_width = min(PARTICLES, widest) if decoder.slots else 1
    widths = sorted({greedy_width, max(width, greedy_width)})
    for strict in True, False:
        results = [_beam(decoder, _start(decoder, 1, strict), n, accept) for n in widths]
        if any(result is not None for result in results):
            return _best_distinct([found for result in results for found in result or []])[:width]
    raise RnncliError(DEAD_END)


def _beam(
    decoder: Decoder, beam: list[Hypothesis], width: int, accept: Callable[[Hypothesis], bool]
) -> list[Hypothesis] | None:
    """Grow the beam to its end, or return None if the constraints leave no way there.

    Each step scores every token after every hypothesis in the beam, and keeps the `width` best.
    """
    finished: list[Hypothesis] = []
    while beam:
        log_p = decoder.predict(beam)  # (B, V)
        decoder.constrain(beam, log_p)
        scores = log_p + [[hypothesis.log_prob] for hypothesis in beam]
        # A score only falls as tokens are added, so one below a full list of results has lost.
        floor = finished[-1].log_prob if len(finished) == width else -np.inf

        stuck = [beam[row] for row in np.flatnonzero(log_p.max(axis=1) == -np.inf)]
        ended = [hypothesis for hypothesis in stuck if hypothesis.can_end]
        if len(stuck) == len(beam) and not ended and not finished:
            return None
        for hypothesis in ended:
            hypothesis.finish("stop")
        finished += filter(accept, ended)

        next_beam: list[Hypothesis] = []
        for index in _highest(scores.ravel(), CANDIDATES_PER_BEAM * width, floor):
            child = _branch(decoder, beam, log_p, index)
            if not child.stop_reason:
                next_beam.append(child)
            elif accept(child):
                finished.append(child)
            if len(next_beam) == width:
                break
        beam = next_beam
        finished = _best_distinct(finished)[:width]
    return finished


def particle_search(
    decoder: Decoder,
    sampler: Callable[[Array], Array],
    temperature: float,
    rng: np.random.Generator,
) -> Hypothesis:
    """Draw one text that leads naturally into its forced tokens, by sequential Monte Carlo.

    Many hypotheses, the particles, choose their free tokens at random, with the weights that
    `sampler` gives to log probabilities. At a forced token they are resampled in proportion to
    its probability, so the particles that predicted it well multiply and the rest die out.
    """
    for strict in True, False:
        particles = _start(decoder, PARTICLES, strict)
        if finished := _grow_particles(decoder, particles, sampler, temperature, rng):
            return finished[rng.integers(len(finished))]
    raise RnncliError(DEAD_END)


def _grow_particles(
    decoder: Decoder,
    particles: list[Hypothesis],
    sampler: Callable[[Array], Array],
    temperature: float,
    rng: np.random.Generator,
) -> list[Hypothesis]:
    """Return the particles that reach their end."""
    finished: list[Hypothesis] = []
    while particles:
        log_p = decoder.predict(particles)  # (B, V)
        decoder.constrain(particles, log_p)
        if log_p.max() == -np.inf:
            break

        if all(particle.next_is_forced for particle in particles):
            weights = np.exp((log_p - log_p.max()) / np.float64(min(temperature, 1)))
        else:  # Every particle that has a token left gets the same total weight.
            weights = sampler(log_p)
            totals = weights.sum(axis=1, keepdims=True)  # (B, 1)
            np.divide(weights, totals, out=weights, where=totals > 0)

        indices = _stratified_resample(weights.ravel(), len(particles), rng)
        children = [_branch(decoder, particles, log_p, index) for index in indices]
        finished += [child for child in children if child.stop_reason]
        particles = [child for child in children if not child.stop_reason]
    return finished


def _start(decoder: Decoder, count: int, strict: bool) -> list[Hypothesis]:
    """Return new hypotheses. Unless `strict`, they are free of the optional constraints."""
    hypotheses = decoder.start(count)
    if not strict:
        for hypothesis in hypotheses:
            hypothesis.constraints = [c for c in hypothesis.constraints if not c.is_optional]
    return hypotheses


def _branch(
    decoder: Decoder, hypotheses: Sequence[Hypothesis], log_p: Array, index: int
) -> Hypothesis:
    """Copy a hypothesis and add a token, both named by one index into the flattened log_p."""
    row, token = divmod(index, log_p.shape[1])
    return decoder.append(hypotheses[row].fork(), token, log_p.item(row, token))


def _highest(scores: Array, count: int, floor: float) -> list[int]:
    """Return the indices of up to `count` of the highest scores above `floor`, best first."""
    cutoff = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    indices = np.flatnonzero((scores > floor) & (scores >= cutoff))
    order = np.argsort(-scores[indices], kind="stable")
    return list(indices[order[:count]].tolist())


def _best_distinct(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Sort hypotheses best first. Of those that spell the same text, keep only the best."""
    worst_first = sorted(hypotheses, key=lambda hypothesis: hypothesis.log_prob)
    by_text = {hypothesis.text: hypothesis for hypothesis in worst_first}
    return sorted(by_text.values(), key=lambda hypothesis: -hypothesis.log_prob)


def _stratified_resample(weights: Array, count: int, rng: np.random.Generator) -> list[int]:
    """Draw `count` indices by weight, one from each equal share of the total weight."""
    cumulative = weights.cumsum()
    positions = (np.arange(count) + rng.random(count)) / count
    return list(cumulative.searchsorted(positions * cumulative[-1], side="right").tolist())
