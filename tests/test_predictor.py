"""The predictor gives the equations' numbers, however its work is shared out."""

import threading
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from toys import TAGGED, close_to, ids_of, losses, records, toy, with_arrays

from rnncli import predictor
from rnncli.nn import network
from rnncli.predictor import DETAIL, Predictor
from rnncli.text.batches import pack_joined


def pack_texts(texts, rows):
    return pack_joined(np.concatenate(texts), np.array(list(map(len, texts))), rows)


def share_any_work(monkeypatch):
    for name in "LEAST_MULTIPLICATIONS", "LEAST_ROWS", "LEAST_GATE_UNITS":
        monkeypatch.setattr(network, name, 1)


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("lines", [None, True])
def test_any_number_of_threads_gives_the_same_scores(monkeypatch, threads, lines):
    monkeypatch.setattr(predictor, "LOGITS_AT_ONCE", 200)
    monkeypatch.setattr(predictor, "LEAST_LOGITS", 1)
    share_any_work(monkeypatch)
    monkeypatch.setattr(predictor, "TOKENS_AT_ONCE", 300)
    model, rng = toy(lines=lines), np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abc\n"), n)) + "\n" for n in rng.integers(1, 12, 300)]
    window, places = pack_texts([np.array(ids_of(model, text)) for text in texts], 128)
    assert model.data.network().count_workers(*window.y.shape, threads) == threads
    scores, _ = Predictor(model.data, threads, DETAIL).score(window)
    expected = np.concatenate([losses(model, text) for text in texts])
    assert scores["loss"][places] == approx(expected, abs=1e-4)


def test_scoring_again_starts_no_more_threads(monkeypatch):
    share_any_work(monkeypatch)
    model, texts = toy(), [f"{n:b}".replace("0", "a").replace("1", "b") for n in range(600)]
    model.score_all(texts)
    before = set(threading.enumerate())
    model.score_all(texts)
    assert set(threading.enumerate()) == before


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("forgets", [True, False])
def test_a_long_text_scores_as_one_row_even_if_the_network_never_forgets(threads, forgets):
    model, rng = toy(), np.random.default_rng(0)
    if not forgets:  # the first unit latches on c and stays on, which no warm-up can find out
        W_aa, W_ax, b_a = (model.data.params[name].copy() for name in ("W_aa", "W_ax", "b_a"))
        W_aa[0], W_ax[0], b_a[0] = 5 * np.eye(6)[0], [0, 0, 0, 0, 20], -1
        model = with_arrays(model, W_aa=W_aa, W_ax=W_ax, b_a=b_a)
    letters = rng.choice(list("ab"), 6 * predictor.ROW_LENGTH + 4)
    letters[predictor.ROW_LENGTH + 100] = "c"
    text = "".join(letters)
    window, _ = pack_texts([np.array(ids_of(model, text))], 1)
    scorer = Predictor(model.data, threads)
    scores, state = scorer.score(window)
    assert scores["loss"][:, 0] == approx(losses(model, text), abs=1e-4)
    assert state == approx(scorer.read(window.x[:, 0], scorer.initial_state(1)), abs=1e-4)


def test_scaled_losses_are_found_a_few_targets_at_a_time(monkeypatch):
    monkeypatch.setattr(predictor, "SCALED_AT_ONCE", 20)
    model, text, sizes = toy(), "abcab\ncca" * 5, []
    scorer, y = Predictor(model.data), ids_of(model, text)
    whole = scorer.log_probabilities
    monkeypatch.setattr(scorer, "log_probabilities", lambda a: sizes.append(len(a)) or whole(a))
    found = scorer.scaled_losses(pack_texts([np.array(y)], 1)[0], [1, 0.5])
    halved = with_arrays(model, **{name: model.data.params[name] / 2 for name in ("W_ya", "b_y")})
    assert found == approx([losses(m, text).mean() for m in (model, halved)], abs=1e-5)
    assert max(sizes) <= 4


@pytest.mark.parametrize("command", ["label text.txt", "eval tags.tsv --per-token"])
def test_the_threads_flag_sets_the_threads_and_changes_no_answer(cli, monkeypatch, command):
    share_any_work(monkeypatch)
    toy(TAGGED, task="tag", cell="lstm")
    Path("text.txt").write_text("韓信在楚\n楚地在\n" * 20, "utf-8")
    Path("tags.tsv").write_text((TAGGED + "\n") * 20, "utf-8")
    used, parallel_map = [], predictor.parallel_map
    monkeypatch.setattr(
        predictor, "parallel_map", lambda f, jobs: used.append(len(jobs)) or parallel_map(f, jobs)
    )
    one, three = (records(cli(*command.split(), "--json", "--threads", n)) for n in (1, 3))
    assert used == [1, 3]
    for a, b in zip(one, three, strict=True):
        assert a.pop("probabilities", 0) == approx(b.pop("probabilities", 0), abs=1e-5)
        assert a == close_to(b)
