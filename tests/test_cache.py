"""The cache, against its equation written out with loops, and through each command."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from toys import KINGS, ids_of, records, saved, toy, trained

import rnncli
from rnncli.errors import Interrupted
from rnncli.nn import backend, cache
from rnncli.nn.cache import Cache, Past
from rnncli.nn.functional import log_softmax
from rnncli.training.events import Reading

ORDERS = 1, 2, 4, 16
KERNEL = backend.installed_kernel()
BACKENDS = [backend.NUMPY, *([backend.kernel_backend(KERNEL)] if KERNEL else [])]
RUN = {"hidden": 16, "steps": 120, "threads": 1, "valid_fraction": 0.3}


def random_gates(H, dtype=np.float32):
    rng, shapes = np.random.default_rng(0), Cache.shapes(len(ORDERS), H).items()
    return Cache(ORDERS, {name: rng.normal(0, 0.1, size).astype(dtype) for name, size in shapes})


def cached(text=KINGS, **options):
    data = toy(text, **options).data
    return saved(rnncli.Model(replace(data, cache=random_gates(data.config.hidden))))


def by_the_equation(gates, x, a, log_p):
    """log ŷ after the inputs x of one text."""
    t, V, params = len(x) - 1, len(log_p), gates.params
    c = [np.bincount(np.array(x[1:][-size:], int), minlength=V) for size in cache.WINDOWS]
    u, lasts = [np.log1p(counts.sum()) / 4 for counts in c], [None]
    for n in gates.orders:
        near = range(t - 1, max(n - 2, t - cache.REACH - 1), -1)
        places = [s for s in near if x[s - n + 1 : s + 1] == x[-n:]][: cache.FOLLOWERS]
        c.append(np.zeros(V))
        for age, s in enumerate(places):
            c[-1][x[s + 1]] += cache.FADE**age
        last, C = x[places[0] + 1] if places else None, c[-1].sum()
        if places:
            u += [1, last == lasts[-1], c[-1][last] / C, np.log1p(C), np.log1p(t - places[0]) / 4]
        u += [np.log1p(-log_p[last])] if places else [0] * cache.FACTS
        lasts.append(last)
    s, *rest = params["W_ga"] @ a + params["W_gu"] @ u + params["b_g"]
    z = (1 + s) * log_p
    for g, alpha, counts in zip(rest, np.exp(params["log_alpha"]), c, strict=False):
        z = z + g * np.log1p(counts / (alpha * (1 + counts.sum()) * np.exp(log_p) + 0.001))
    for h, last in zip(rest[len(c) :], lasts[1:], strict=True):
        z = z + h * (np.arange(V) == last)
    return z - np.logaddexp.reduce(z)


def some_texts(V, lengths, dtype=np.float32):
    rng = np.random.default_rng(V)
    x = rng.integers(0, V, sum(lengths), np.int32)
    x[-60:-30] = x[-30:]  # so that the longest order has followers
    a, log_p = rng.normal(0, 1, (len(x), 5)), log_softmax(rng.normal(0, 2, (len(x), V)))
    return x, np.cumsum([0, *lengths]), a.astype(dtype), log_p.astype(dtype)


@pytest.mark.parametrize("ops", BACKENDS, ids=lambda ops: ops.name)
@pytest.mark.parametrize(("V", "lengths"), [(3, [1, 7, 400]), (41, [300, 2]), (5, [66_000])])
@pytest.mark.parametrize("count", [3, 40])  # the kernel finds a few places in another way
def test_each_back_end_follows_the_equation(ops, V, lengths, count):
    (x, edges, a, log_p), gates = some_texts(V, lengths), random_gates(5)
    places = np.union1d(edges[:-1], np.arange(len(x) - count, len(x)))
    past = Past(x, edges, ops.cache_link(x, edges, places, ORDERS))
    found = ops.cache_predict(gates, past, places, a[places], log_p[places])
    assert np.exp(found).sum(axis=1) == approx(1, abs=1e-5)
    for t, row in list(zip(places, found, strict=True))[:: 1 + len(x) // 9_000]:
        text = x[edges[edges <= t][-1] : t + 1].tolist()  # which has no later token
        assert row == approx(by_the_equation(gates, text, a[t], log_p[t]), abs=2e-4)


def test_the_gradient_equals_finite_differences():
    (x, edges, a, log_p), params = some_texts(4, [90], float), random_gates(5, float).params
    places = np.arange(len(x))
    counts = cache.count(Past(x, edges, cache.link(x, edges, places, ORDERS)), places, log_p)
    y = np.roll(x, -1)
    for name, grad in cache.gradients(params, a, counts, y).items():
        step = 1e-6 * np.random.default_rng(1).normal(size=grad.shape)
        z = [cache.forward(params | {name: params[name] + k * step}, a, counts)[0] for k in (1, -1)]
        above, below = (-log_softmax(logits)[places, y].sum() for logits in z)
        assert (above - below) / 2 == approx((grad * step).sum(), rel=1e-5)


def test_a_stream_gets_the_same_scores_however_it_is_cut(cli, monkeypatch):
    model, text = cached(), "".join(random.Random(0).choices(KINGS.splitlines(True), k=300))
    Path("a.txt").write_text(text, "utf-8")
    whole = [row["loss"] for row in records(cli("eval", "a.txt", "--per-token", "--json"))]
    x, states = [1, *ids_of(model, text)], model.states(text)
    plain = replace(model.data, cache=None)
    for t in 1, 50, len(text) - 1:
        log_p = log_softmax(plain.params["W_ya"] @ states[t - 1] + plain.params["b_y"])
        expected = by_the_equation(model.data.cache, x[: t + 1], states[t - 1], log_p)
        assert whole[t] == approx(-expected[x[t + 1]], abs=1e-3)
    for block, threads in (7, 1), (1_000, 3), (4_500, 2):
        monkeypatch.setattr("rnncli.scoring.scorer.BLOCK", block)
        rows = records(cli("eval", "--per-token", "--json", "--threads", threads, stdin=text))
        assert [row["loss"] for row in rows] == approx(whole, abs=1e-3)


@pytest.mark.parametrize("lines", [False, True])
def test_a_lines_score_is_its_own_and_the_context_is_read(lines):
    model, texts = cached(lines=lines), ["the king is the king", "here is here", "the king is"]
    alone = [model.score(text).bits for text in texts]
    assert [score.bits for score in model.score_all(texts)] == approx(alone, rel=1e-4)
    rest = model.score(" the king", context="the king is").bits
    assert rest + model.score("the king is", line_end=False).bits == approx(alone[0], rel=1e-4)
    assert model.score(texts[0], cache=False).bits != approx(alone[0], rel=1e-2)


@pytest.mark.parametrize(
    "options", [{"count": 3, "length": 30}, {"beam": 3, "length": 9}, {"template": "_i__"}]
)
def test_a_samples_log_probability_is_its_score(options):
    model, seed = cached(), "the king is the"
    options = options | {"avoid": [" ", "\\n"], "random_seed": 0}  # which scoring would clean up
    for sample in model.samples(seed, **options):
        score = model.score(sample.text[len(seed) :], context=seed, line_end=False)
        assert sample.log_prob == approx(score.log_prob, abs=1e-3)


def test_the_temperature_cools_only_the_network():
    model = cached()
    with_cache, plain, cooled = (
        dict(model.next_tokens("the king is the k", 99, **more))
        for more in ({}, {"cache": False}, {"temperature": 0.5})
    )
    weights = {token: with_cache[token] * plain[token] for token in plain}  # p² (ŷ / p)
    assert cooled == approx({k: w / sum(weights.values()) for k, w in weights.items()}, rel=1e-3)


def test_against_uses_the_cache_only_if_every_model_has_one(cli):
    cached().save("cached.npz"), toy(KINGS)
    one, other = records(
        cli("eval", "-m", "cached.npz", "--against", "model.npz", "--json", stdin=KINGS)
    )
    assert one["loss"] == approx(other["loss"])


def play(seed, scenes):
    """Each scene has two speakers, whose names no other scene has."""
    rng, lines = random.Random(seed), []
    for _ in range(scenes):
        names = ["".join(rng.choices("ABCDEFGHIJKLMNOP", k=6)) for _ in range(2)]
        lines += [f"{rng.choice(names)}: {rng.choice(['yes', 'no'])}\n" for _ in range(12)]
    return "".join(lines)


@pytest.fixture
def corpus():
    Path("a.txt").write_text(play(0, 100))
    Path("new.txt").write_text(play(1, 30))
    return "a.txt"


def test_train_fits_a_cache_and_reports_what_it_gains(cli, corpus):
    result = cli("train", corpus, *(f"--{k.replace('_', '-')}={v}" for k, v in RUN.items()))
    model = rnncli.load()
    record, new = model.data.training, model.evaluate("new.txt").loss
    assert f"{record['valid_loss']:.3f}, or {record['cached_valid_loss']:.3f} with" in result.err
    assert new == approx(record["cached_valid_loss"], rel=0.1) and new < 0.7 * record["valid_loss"]
    assert model.evaluate("new.txt", cache=False).loss == approx(record["valid_loss"], rel=0.05)
    assert model.evaluate("new.txt", adapt=True).loss < 1.02 * new
    model.export("small.npz")
    assert rnncli.load("small.npz").evaluate("new.txt").loss == approx(new, rel=0.02)


def test_who_gets_no_cache_and_who_gets_fixed_gates(corpus):
    quick = RUN | {"steps": 2}
    assert trained(KINGS).data.cache is None  # it is learnt by heart
    for options in {"embedding": 0}, {"cache": False}:
        assert rnncli.train(corpus, **quick | options).data.cache is None
    rng = random.Random(0)
    Path("noise.txt").write_text("".join(rng.choices("abcdefg\n", k=20_000)))
    assert rnncli.train("noise.txt", **quick).data.cache is None  # it does not help
    fixed = rnncli.train(corpus, **RUN | {"valid_fraction": 0})
    assert not fixed.data.cache.params["W_ga"].any()
    assert fixed.evaluate("new.txt").loss < 0.9 * fixed.evaluate("new.txt", cache=False).loss


def test_a_run_that_is_stopped_during_the_fit_resumes_to_the_same_model(corpus):
    events, asked, quick = [], [], RUN | {"steps": 5}

    def stop():
        asked.append(events[-1] == Reading("fitting the cache", None))
        return sum(asked) > 9

    with pytest.raises(Interrupted):
        rnncli.train(corpus, output="model.npz", on_event=events.append, stop=stop, **quick)
    resumed = rnncli.train(corpus, output="model.npz", resume=True).data.cache.params
    for name, W in rnncli.train(corpus, **quick).data.cache.params.items():
        assert np.array_equal(W, resumed[name]) and W.any()
