"""Two searches that compare many hypotheses before giving a result: beams and particles."""

from collections.abc import Callable, Sequence

import numpy as np

from rnncli import limits
from rnncli.errors import RnncliError
from rnncli.nn.functional import Array, log_softmax
from rnncli.options import flag
from rnncli.sampling.decoder import Decoder, Hypothesis, Sampler
from rnncli.text.tokenizers import UNK

FORBIDDING = "avoid", "avoid_file", "no_copy"  # options that can lead to a dead end
PARTICLES = 64
CANDIDATES_PER_BEAM = 8  # more than one, because some candidates finish or are rejected
# A pattern gets as many particles as make about this many predictions in a step, within bounds.
PATTERN_PREDICTIONS, LEAST_PARTICLES = 40_000, 6
PATTERN_TRIES = 10  # so few particles can all run into --no-repeat by bad luck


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

    # Free tokens can be judged only by the fixed ones after them, which takes many tries.
    greedy_width = min(PARTICLES, widest) if decoder.needs_search else 1
    widths = sorted({greedy_width, max(width, greedy_width)})
    for strict in True, False:
        results = [_beam(decoder, _start(decoder, 1, strict), n, accept) for n in widths]
        if any(result is not None for result in results):
            return _best_distinct([found for result in results for found in result or []])[:width]
    raise _dead_end(decoder)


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

        scores[scores <= floor] = -np.inf
        for hypothesis, row in zip(beam, scores, strict=True):
            hypothesis.add_outlooks(row)
        next_beam: list[Hypothesis] = []
        for index in _highest(scores.ravel(), CANDIDATES_PER_BEAM * width):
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
    sampler: Sampler,
    temperature: float,
    rng: np.random.Generator,
) -> Hypothesis:
    """Draw one text that leads naturally into what is required of it, by sequential Monte Carlo.

    Many hypotheses, the particles, choose their tokens at random. At each step they are drawn
    again, in proportion to how well they meet the constraints. So the particles that predicted a
    fixed token well multiply, and the rest die out.
    """
    count, weigh = PARTICLES, _weigh_for_template
    if decoder.pattern:
        count = min(PARTICLES, max(LEAST_PARTICLES, PATTERN_PREDICTIONS // len(decoder.vocabulary)))
        weigh = _weigh_for_pattern
    if decoder.max_length == 0:
        return decoder.start(1)[0]
    for strict in [True] * (
        PATTERN_TRIES if decoder.pattern or decoder.options.given(*FORBIDDING) else 1
    ) + [False]:
        particles = _start(decoder, count, strict)
        finished: list[Hypothesis] = []
        log_weights: list[float] = []  # of the finished ones
        own = np.zeros(count)  # the log weight of each particle that is still growing
        while particles:
            log_p = decoder.predict(particles)  # (B, V)
            scores = weigh(decoder, particles, log_p, sampler, temperature) + own[:, None]
            if (highest := scores.max()) == -np.inf:
                break
            weights = np.exp(scores - highest).ravel()
            chances = (
                _with_every_stage(weights, particles)
                if decoder.pattern
                else weights / weights.sum()
            )
            indices = _stratified_resample(chances, len(particles), rng)
            own = highest + np.log(weights[indices] / chances[indices] / len(indices))
            children = [_branch(decoder, particles, log_p, index) for index in indices]
            is_growing = np.array([not child.stop_reason for child in children])
            particles = [child for child in children if not child.stop_reason]
            finished += [child for child in children if child.stop_reason]
            log_weights, own = log_weights + own[~is_growing].tolist(), own[is_growing]
        if finished:
            chances = np.exp(np.subtract(log_weights, max(log_weights)))
            return finished[_stratified_resample(chances, 1, rng)[0]]
    raise _dead_end(decoder)


def _weigh_for_template(
    decoder: Decoder,
    particles: list[Hypothesis],
    log_p: Array,
    sampler: Sampler,
    temperature: float,
) -> Array:
    """Constrain log_p, and give the log weight of each token after each particle, (B, V)."""
    decoder.constrain(particles, log_p)
    if all(particle.next_is_forced for particle in particles):
        return log_p / np.float64(min(temperature, 1))
    weights = sampler(log_p)  # Every particle that has a token left gets the same total weight.
    totals = weights.sum(axis=1, keepdims=True)  # (B, 1)
    np.divide(weights, totals, out=weights, where=totals > 0)
    return np.asarray(np.log(weights, out=np.full(weights.shape, -np.inf), where=weights > 0))


def _weigh_for_pattern(
    decoder: Decoder,
    particles: list[Hypothesis],
    log_p: Array,
    sampler: Sampler,
    temperature: float,
) -> Array:
    """The same for a pattern, whose texts should be as likely as they are among free samples.

    So a token keeps the probability that free sampling gives it, and a particle that has few good
    tokens left loses weight. The outlooks only hasten that: each one is divided out again at the
    next step.
    """
    scores = decoder.to_cool(log_p, temperature) / np.float32(temperature)
    scores[:, UNK] = -np.inf
    scores = log_softmax(scores)
    decoder.constrain(particles, log_p)
    is_cut = decoder.options.top_k or decoder.options.top_p
    scores[sampler(log_p) == 0 if is_cut else log_p == -np.inf] = -np.inf
    for particle, row in zip(particles, scores, strict=True):
        particle.add_outlooks(row)
        row -= particle.outlook
    return scores


def _with_every_stage(weights: Array, particles: Sequence[Hypothesis]) -> Array:
    """The chances by which tokens are drawn: half by weight, and half alike for each outlook.

    An outlook is rough. By weight alone, the particles that first reach a pattern's fixed text
    would crowd out all the others, and every sample would be the same short one.
    """
    outlooks = np.zeros((len(particles), len(weights) // len(particles)), np.float32)
    for particle, row in zip(particles, outlooks, strict=True):
        particle.add_outlooks(row)
    live = np.flatnonzero(weights)
    stage = np.unique(outlooks.ravel()[live], return_inverse=True)[1]
    totals = np.bincount(stage, weights[live])
    chances: Array = weights / weights.sum() / 2
    chances[live] += weights[live] / totals[stage] / len(totals) / 2
    return chances


def _dead_end(decoder: Decoder) -> RnncliError:
    if given := decoder.options.given(*FORBIDDING):
        shape = "--pattern" if decoder.pattern else "--template" if decoder.slots else "the seed"
        return RnncliError(f"Found no text that suits both {shape} and {flag(given[0])}.")
    if not decoder.pattern:
        return RnncliError("--no-repeat leaves no token for a blank in --template. Raise it.")
    if decoder.options.no_repeat:
        return RnncliError("Found no text that matches --pattern and obeys --no-repeat. Raise it.")
    return RnncliError("--pattern matches only an empty line, which a line model cannot write.")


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


def _highest(scores: Array, count: int) -> list[int]:
    """Return the indices of up to `count` of the highest scores above -∞, best first."""
    cutoff = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    indices = np.flatnonzero((scores > -np.inf) & (scores >= cutoff))
    order = np.argsort(-scores[indices], kind="stable")
    return list(indices[order[:count]].tolist())


def _best_distinct(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Sort hypotheses best first. Of those that spell the same text, keep only the best."""
    worst_first = sorted(hypotheses, key=lambda hypothesis: hypothesis.log_prob)
    by_text = {hypothesis.text: hypothesis for hypothesis in worst_first}
    return sorted(by_text.values(), key=lambda hypothesis: -hypothesis.log_prob)


def _stratified_resample(weights: Array, count: int, rng: np.random.Generator) -> list[int]:
    """Draw `count` indices by weight, one from each equal share of the total weight."""
    cumulative = weights.cumsum(dtype=np.float64)
    positions = (np.arange(count) + rng.random(count)) / count
    return list(cumulative.searchsorted(positions * cumulative[-1], side="right").tolist())
