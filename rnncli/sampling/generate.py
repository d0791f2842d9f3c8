"""Generating text from a language model.

`sample_tokens` is the sampling loop, and `sampling_weights` and `draw` choose its tokens.
`generate` turns those tokens, or the results of a search, into a stream of text.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator, SeedSequence

from rnncli.cached_predictor import predictor_for
from rnncli.errors import RnncliError, Warn
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.nn.kernel.library import Sampling
from rnncli.options import DEFAULT_LENGTH
from rnncli.predictor import Predictor
from rnncli.sampling.decoder import (
    Decoder,
    Forbidden,
    Hypothesis,
    Sampler,
    read_forbidden,
)
from rnncli.sampling.sample_options import SampleOptions

if TYPE_CHECKING:
    from rnncli.sampling.constraints import NoveltyFilter

MIN_TEMPERATURE = 1e-6  # anything lower counts as 0
LOWEST_FLOAT = float(np.finfo(np.float32).min)
MAX_BATCH_SIZE = 64  # samples drawn side by side
MAX_BUFFERED_TOKENS = 1 << 20  # in the samples of a batch that wait for their turn to be shown
# What is drawn after a sample's end is wasted, so a run is short until the sample has grown long.
SHORTEST_RUN, RUN_LOGITS = 4, 1 << 15
NOVEL_PATIENCE = 2_000  # rejected samples in a row after which --novel gives up
NOVEL_SEARCH_PATIENCE = 100  # the same with a search, whose samples cost more
LINE_END_HINT = (
    r"In a seed, \n is not a line end. To type one, write $'one\ntwo' in bash or zsh, "
    'or "one`ntwo" in PowerShell.'
)


class End(NamedTuple):
    """Marks the end of a sample in a stream. `log_prob` is that of its new tokens."""

    log_prob: float
    stop_reason: str


class Sample(NamedTuple):
    """A whole sample. `text` includes the seed, but `log_prob` covers only the new tokens."""

    text: str
    log_prob: float
    stop_reason: str


class NextToken(NamedTuple):
    """A token that could come next, and the probability that sampling would choose it."""

    token: str
    probability: float


def sample_tokens(
    decoder: Decoder, hypotheses: Sequence[Hypothesis], sampler: Sampler, rngs: Sequence[Generator]
) -> Iterator[dict[int, Hypothesis]]:
    """Add random tokens to a batch of hypotheses until all are finished.

    Sample n grows from `hypotheses[n]` and draws from `rngs[n]`. Each step gives one token to every
    unfinished sample, and yields the hypotheses of those samples by their number n.
    """
    active = dict(enumerate(hypotheses))
    while active:
        batch = list(active.values())
        log_p = decoder.predict(batch)  # (B, V)
        decoder.constrain(batch, log_p)
        weights = sampler(log_p)  # (B, V)
        for row, (n, hypothesis) in enumerate(active.items()):
            token = draw(weights[row], rngs[n])
            if token is None:  # the constraints forbid every token
                hypothesis.finish("stop")
            else:
                active[n] = decoder.append(hypothesis, token, log_p.item(row, token))
        yield active
        active = {n: hypothesis for n, hypothesis in active.items() if not hypothesis.stop_reason}


def sample_runs(
    decoder: Decoder, hypotheses: Sequence[Hypothesis], sampler: Sampler, rngs: Sequence[Generator]
) -> Iterator[dict[int, Hypothesis]]:
    """The same samples, but the kernel draws many tokens at a time once no constraint objects."""
    options, active = decoder.options, dict(enumerate(hypotheses))
    steps = sample_tokens(decoder, hypotheses, sampler, rngs)
    while active and not decoder.can_draw_runs(list(active.values())):
        yield (active := next(steps))
        active = {n: hypothesis for n, hypothesis in active.items() if not hypothesis.stop_reason}

    temperature = _temperature(options)
    top_k = 1 if _is_greedy(temperature, options.top_k) else options.top_k
    how = Sampling(top_k or 0, options.top_p or 0, temperature)
    while active:
        done = max(hypothesis.length for hypothesis in active.values())
        longest = max(1, RUN_LOGITS // (len(active) * len(decoder.vocabulary)))
        T = min(max(SHORTEST_RUN, done // 4), longest, decoder.max_length - done)
        uniforms = np.stack([rngs[n].random(T) for n in active], axis=1)
        decoder.draw_runs(list(active.values()), how, uniforms)
        yield active
        active = {n: hypothesis for n, hypothesis in active.items() if not hypothesis.stop_reason}


def sampling_weights(
    log_p: Array, temperature: float, top_k: int | None, top_p: float | None
) -> Array:
    """Return each token's chance, up to a factor, after temperature, top-k and top-p.

    log_p and the result are (B, V). A forbidden token, whose log_p is -∞, has weight 0.
    """
    if _is_greedy(temperature, top_k):
        is_best = np.arange(log_p.shape[1]) == log_p.argmax(axis=1)[:, None]
        return np.asarray(is_best & (log_p > -np.inf), np.float64)

    logits = log_p.astype(np.float64)
    logits -= np.maximum.reduce(logits, axis=1, keepdims=True, initial=LOWEST_FLOAT)  # never -∞
    weights: Array = np.exp(logits / temperature)
    if top_k or top_p:
        order = np.argsort(-log_p, axis=1, kind="stable")
        ranked = np.take_along_axis(weights, order, axis=1)  # likeliest first
        if top_k:
            ranked[:, top_k:] = 0
        if top_p:  # Keep a token while those before it fall short of top_p.
            cumulative = ranked.cumsum(axis=1)
            ranked[cumulative - ranked >= top_p * cumulative[:, -1:]] = 0
        np.put_along_axis(weights, order, ranked, axis=1)
    return weights


def draw(weights: Array, rng: Generator) -> int | None:
    """Choose an index at random in proportion to its weight, or None if all the weights are 0."""
    cumulative = np.add.accumulate(weights)  # (V,)
    total = cumulative.item(-1)
    if total == 0:
        return None
    return int(cumulative.searchsorted(rng.random() * total, side="right"))


def generate(
    model: ModelData,
    seeds: Iterable[str],
    options: SampleOptions,
    warn: Warn,
    usual_length: int = DEFAULT_LENGTH,
) -> Iterator[str | End]:
    """Yield the samples for each seed: the seed, the new text in pieces, and then an `End`.

    Plain sampling yields text as it is drawn. A search, or --novel, has to finish a sample first.
    """
    model.require_language_model("sample")
    predictor, options = _make_predictor(model, options), options.with_sampler_for(model)
    novelty = None
    if options.novel:
        from rnncli.sampling.constraints import NoveltyFilter

        novelty = NoveltyFilter(model)
    forbidden = read_forbidden(model, options, warn)
    randomness = SeedSequence(options.random_seed)
    count = options.beam or options.count
    for seed in seeds:
        decoder = _make_decoder(predictor, seed, options, forbidden, warn, usual_length)
        rngs = _independent_rngs(randomness.spawn(1)[0])
        if novelty:
            yield from _as_stream(decoder.seed, _novel_samples(decoder, rngs, novelty, count))
        elif options.beam or decoder.needs_search:
            samples = _search(decoder, rngs, accept=lambda hypothesis: True)
            yield from _as_stream(decoder.seed, itertools.islice(samples, count))
        else:
            yield from _sample_text(decoder, itertools.islice(rngs, count))


def collect(stream: Iterable[str | End]) -> Iterator[Sample]:
    """Join the pieces of a stream from `generate` into whole samples."""
    pieces: list[str] = []
    for item in stream:
        if isinstance(item, str):
            pieces.append(item)
        else:
            yield Sample("".join(pieces), item.log_prob, item.stop_reason)
            pieces = []


def next_tokens(model: ModelData, seed: str, options: SampleOptions, warn: Warn) -> list[NextToken]:
    """Return the likeliest tokens after the seed, with the chances that sampling would give them.

    Of a subword that completes the seed's last word, only the new part is shown.
    """
    model.require_language_model("sample")
    predictor, options = _make_predictor(model, options), options.with_sampler_for(model)
    decoder = _make_decoder(predictor, seed, options, read_forbidden(model, options, warn), warn)
    hypotheses = decoder.start(1)
    log_p = decoder.predict(hypotheses)
    decoder.constrain(hypotheses, log_p)
    weights = _make_sampler(decoder)(log_p)[0]

    total = weights.sum()
    probabilities: dict[str, float] = {}  # by text, which two subwords can share
    for token in np.flatnonzero(weights).tolist():
        text = decoder.token_text(token)
        probabilities[text] = probabilities.get(text, 0) + float(weights[token] / total)
    ranked = sorted(probabilities.items(), key=lambda pair: -pair[1])
    return [NextToken(text, probability) for text, probability in ranked[: options.next]]


def _sample_text(decoder: Decoder, rngs: Iterator[Generator]) -> Iterator[str | End]:
    """Stream one sample for each random generator.

    Samples are drawn in batches but shown in order, so the later ones keep their text until then.
    """
    sampler = _make_sampler(decoder)
    batch_size = min(MAX_BATCH_SIZE, 1 + MAX_BUFFERED_TOKENS // max(1, decoder.max_length))
    while batch_rngs := list(itertools.islice(rngs, batch_size)):
        hypotheses = decoder.start(len(batch_rngs))
        for hypothesis, rng in zip(hypotheses, batch_rngs, strict=True):
            if hypothesis.record_end:
                hypothesis.record_end.luck = rng.random()
        steps = sample_runs(decoder, hypotheses, sampler, batch_rngs)
        latest = dict(enumerate(hypotheses))
        for n in range(len(hypotheses)):
            yield decoder.seed
            while (stop_reason := latest[n].stop_reason) is None:
                latest.update(next(steps))
                yield latest[n].take_text()
            yield latest[n].take_text()
            yield End(latest[n].log_prob, stop_reason)


def _search(
    decoder: Decoder, rngs: Iterator[Generator], accept: Callable[[Hypothesis], bool]
) -> Iterator[Sample]:
    """Yield the results of --beam, or any number of texts for --template or --pattern."""
    from rnncli.sampling.search import beam_search, particle_search

    options = decoder.options
    temperature = _temperature(options)
    if options.beam:
        for hypothesis in beam_search(decoder, options.beam, accept):
            yield _as_sample(decoder.seed, hypothesis)
    elif _is_greedy(temperature, options.top_k):
        while best := beam_search(decoder, 1, accept):
            yield _as_sample(decoder.seed, best[0])
    else:
        sampler = _make_sampler(decoder)
        for rng in rngs:
            yield _as_sample(decoder.seed, particle_search(decoder, sampler, temperature, rng))


def _novel_samples(
    decoder: Decoder, rngs: Iterator[Generator], novelty: "NoveltyFilter", count: int
) -> Iterator[Sample]:
    """Yield `count` samples that are new, or fail once too many in a row are not."""
    options = decoder.options
    if options.beam or decoder.needs_search:
        samples = _search(decoder, rngs, lambda found: novelty.is_new(decoder.seed + found.text))
    else:
        samples = collect(_sample_text(decoder, rngs))
    if _is_greedy(_temperature(options), options.top_k):
        patience = 1  # another try would give the same text
    else:
        patience = NOVEL_SEARCH_PATIENCE if decoder.needs_search else NOVEL_PATIENCE

    accepted = rejected_in_a_row = 0
    for sample in samples:
        if novelty.is_new(sample.text):
            novelty.add(sample.text)
            yield sample
            accepted += 1
            rejected_in_a_row = 0
        else:
            rejected_in_a_row += 1
        if accepted == count or rejected_in_a_row == patience:
            break
    if accepted < count:
        raise RnncliError(
            f"--novel found only {accepted:,} new lines of the {count:,} asked for. "
            "Ask for fewer, or loosen the seed, --temperature, --top-k or --top-p."
        )


def _as_sample(seed: str, hypothesis: Hypothesis) -> Sample:
    assert hypothesis.stop_reason, "a search returns only finished hypotheses"
    return Sample(seed + hypothesis.text, hypothesis.log_prob, hypothesis.stop_reason)


def _as_stream(seed: str, samples: Iterable[Sample]) -> Iterator[str | End]:
    for sample in samples:
        yield seed
        yield sample.text.removeprefix(seed)
        yield End(sample.log_prob, sample.stop_reason)


def _make_predictor(model: ModelData, options: SampleOptions) -> Predictor:
    """Return the model's predictor, under --label and --guidance."""
    model = model.as_run(options.precision, options.cache)
    labelled = predictor_for(model.in_style(options.label))
    if options.label is None or not options.guidance:
        return labelled
    from rnncli.sampling.guidance import GuidedPredictor

    return GuidedPredictor(labelled, predictor_for(model), options.guidance)


def _make_decoder(
    predictor: Predictor,
    seed: str,
    options: SampleOptions,
    forbidden: Forbidden,
    warn: Warn,
    usual_length: int = DEFAULT_LENGTH,
) -> Decoder:
    """Return the decoder for a seed, and warn of any token that the model does not know."""
    model = predictor.model
    if options.template and "＿" in options.template:
        warn("The full-width ＿ in --template is fixed text. For a blank, type _ instead.")
    if options.pattern and (posix_class := re.search(r"\[:[a-z]+:\]", options.pattern)):
        warn(
            f"--pattern reads {posix_class[0]} as single characters, as Python does. "
            r"For a class, type one such as [a-z], \d or \w."
        )
    if model.vocabulary.tokenizer.level == "subword" and options.template is None:
        from rnncli.sampling.healing import TokenHealingDecoder

        decoder: Decoder = TokenHealingDecoder(predictor, seed, options, forbidden, usual_length)
    else:
        decoder = Decoder(predictor, seed, options, forbidden, usual_length)
    fixed_tokens = [slot.token for slot in decoder.slots if slot.token]
    if warning := model.vocabulary.warning([*decoder.seed_tokens, *fixed_tokens]):
        unknown = "".join(set(decoder.seed_tokens) - model.vocabulary.index.keys())
        if r"\n" in seed and "\\" in unknown:
            warning += " " + LINE_END_HINT
        warn(warning)
    return decoder


def _make_sampler(decoder: Decoder) -> Sampler:
    options = decoder.options
    temperature = _temperature(options)
    is_greedy = _is_greedy(temperature, options.top_k)

    def sampler(log_p: Array) -> Array:
        logits = log_p if is_greedy else decoder.to_cool(log_p, temperature)
        return sampling_weights(logits, temperature, options.top_k, options.top_p)

    return sampler


def _temperature(options: SampleOptions) -> float:
    return 1 if options.temperature is None else options.temperature


def _is_greedy(temperature: float, top_k: int | None) -> bool:
    return temperature < MIN_TEMPERATURE or top_k == 1


def _independent_rngs(parent: SeedSequence) -> Iterator[Generator]:
    """Yield a generator for each sample, so that its text does not depend on how many follow."""
    while True:
        yield np.random.default_rng(parent.spawn(1)[0])


def preview(model: ModelData, length: int | None = 100) -> str:
    """Write one sample, or five from a line model, without using training's random numbers.

    With a `length` it is raw. It is empty if the model cannot write, as when it has just diverged.
    """
    options = SampleOptions(length=length, count=5 if model.lines else 1, raw=bool(length))
    try:
        samples = collect(generate(model, [""], options, lambda notice: None, 160))
        return "\n".join(sample.text for sample in samples)
    except Exception:
        return ""
