"""A language model that is given --label-column writes and scores in the style of a label."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from toys import data_of, ids_of, records, toy

import rnncli
from rnncli.errors import Interrupted
from rnncli.nn.batch import Batch
from rnncli.nn.network import Network
from rnncli.train_options import TrainOptions

LETTERS = {"李白": "abc", "Du Fu": "xyz"}
RUN = {"label_column": "by", "hidden": 16, "steps": 300, "lr": 0.02, "threads": 1, "batch_size": 8}
RUN |= {"weight_decay": 0.05, "dropout": 0}


def poem(rng, by):
    """Both authors open alike, so only a label that lasts can tell what comes later."""
    return "o" * 12 + "\n" + "".join(rng.choices(LETTERS[by], k=8))


@pytest.fixture(autouse=True)
def poems():
    rng = random.Random(0)
    rows = [{"text": poem(rng, by), "by": by} for by in rng.choices([*LETTERS], [2, 1], k=150)]
    Path("poems.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


@pytest.mark.parametrize("lines", [False, True])
def test_each_target_has_the_label_of_its_record_or_sometimes_none(lines):
    data = data_of("poems.jsonl", TrainOptions.of({"label_column": "by", "lines": lines}))
    assert data.styles == ["李白", "Du Fu"]
    windows = [data.dataset.window(n, 4, 50, np.random.default_rng(0)) for n in range(100)]
    for window in *windows, data.dataset.valid:
        for number, letters in enumerate(LETTERS.values(), 1):
            is_own = np.isin(window.y, [data.vocabulary.index[c] for c in letters])
            assert set(window.style[is_own].tolist()) <= {0, number}
    assert np.mean([window.style == 0 for window in windows]) == approx(0.2, abs=0.05)
    assert data.dataset.valid.style[data.dataset.valid.y >= 0].all()


def test_the_label_steers_the_whole_text(cli, poems):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in RUN.items()]
    assert "--task classify" in cli("train", "poems.jsonl", *flags).err
    assert records(cli("inspect", "--json"))[0]["labels"] == ["李白", "Du Fu"]
    opening = "--seed", "o" * 12 + "\n", "--length", 6, "-n", 30, "--random-seed", 0, "--json"
    for by, letters in LETTERS.items():
        texts = [row["text"][13:] for row in records(cli("sample", "--label", by, *opening))]
        firsts = [text[0] for text in texts if text[0] not in "o\n"]
        assert len(firsts) >= 15 and np.mean([first in letters for first in firsts]) >= 0.9
    firsts = {row["text"][13] for row in records(cli("sample", *opening))}
    assert firsts & set("abc") and firsts & set("xyz")

    def scores(*flags):
        rows = records(cli("eval", "poems.jsonl", "--field", "text", *flags))
        return np.array([row["rnncli"]["log_prob"] for row in rows])

    own, is_his = scores("--label-column", "by"), [row["by"] == "Du Fu" for row in poems]
    assert own.mean() > scores().mean() + 0.3
    assert own[is_his] == approx(scores("--label", "Du Fu")[is_his], rel=1e-4)
    assert rnncli.load().score(poems[0]["text"], label=poems[0]["by"]).log_prob == approx(
        own[0], rel=1e-4
    )
    assert "The nearest are 'Du Fu'" in cli("sample", "--label", "du fuu").err


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize("w", [0, None, 2.5])
def test_guidance_follows_its_equation(lines, w):
    model = rnncli.train("poems.jsonl", **RUN | {"steps": 30, "lines": lines, "layers": 2})

    def p(token, label):
        scores = model.score_tokens("ox" + token, label=label)
        return scores[2].probability

    power, tokens = 1 if w is None else w, "oabcxyz\n"
    weights = {t: p(t, "Du Fu") ** (1 + power) / p(t, None) ** power for t in tokens}
    found = dict(model.next_tokens("ox", label="Du Fu", guidance=w))
    assert found == approx({t: x / sum(weights.values()) for t, x in weights.items()}, rel=1e-3)


@pytest.mark.parametrize("how", [{"beam": 3}, {"pattern": "[a-z]{3}", "count": 3}, {"count": 3}])
def test_every_decoder_keeps_both_states_of_guidance(how):
    model = rnncli.train("poems.jsonl", **RUN | {"steps": 30})
    for text, log_prob, _ in model.samples("o", label="Du Fu", length=3, random_seed=0, **how):
        steps = [dict(model.next_tokens(text[:t], label="Du Fu"))[text[t]] for t in (1, 2, 3)]
        assert log_prob == approx(np.log(steps).sum(), abs=0.05)  # `--next` leaves out <UNK>


def test_guidance_needs_a_label(cli):
    toy()
    assert "--guidance needs --label" in cli("sample", "--guidance", 2).err


def test_a_model_without_labels_says_how_to_get_them(cli):
    toy()
    for command in ["sample"], ["eval", "--text", "a"]:
        assert "--label-column" in cli(*command, "--label", "x").err


def test_the_labels_gradient_matches_finite_differences():
    model = rnncli.train("poems.jsonl", **RUN | {"steps": 5, "hidden": 3, "embedding": 2})
    params = {name: W.astype(float) for name, W in model.data.params.items()}
    y = np.array(ids_of(model, "oaxb"))[:, None]
    batch = Batch(np.roll(y, 1), y, y < 0, style=np.array([[1], [2], [0], [1]]))

    def run(E_styles):
        network = Network(replace(model.data.config), params | {"E_styles": E_styles})
        forward = network.forward(batch, network.initial_state(1))
        loss = network.loss(forward)
        return loss.losses.sum(), network.backward(forward, loss)["E_styles"]

    E, (_, grad) = params["E_styles"], run(params["E_styles"])
    for place in (0, 1), (1, 1), (1, 2):
        step = np.zeros_like(E)
        step[place] = 1e-5
        assert grad[place] == approx((run(E + step)[0] - run(E - step)[0]) / 2e-5, rel=1e-4)
    assert not grad[:, 0].any()


def test_a_run_resumes_exactly_and_goes_on_with_new_labels_or_none():
    options, answers = RUN | {"steps": 10}, iter([False] * 5)
    whole = rnncli.train("poems.jsonl", **options)
    with pytest.raises(Interrupted):
        rnncli.train("poems.jsonl", output="m.npz", stop=lambda: next(answers, True), **options)
    resumed = rnncli.train("poems.jsonl", output="m.npz", resume=True)
    assert (resumed.data.params["E_styles"] == whole.data.params["E_styles"]).all()
    Path("more.tsv").write_text("Wang\tabc\nDu Fu\txyz\n" * 9)
    more = rnncli.train("more.tsv", init="m.npz", label_column="1", steps=2)
    assert more.data.styles == ["李白", "Du Fu", "Wang"]
    assert rnncli.train("more.tsv", init="m.npz", field="2", steps=2).data.styles == [
        "李白",
        "Du Fu",
    ]
    assert (
        more.trace("abc").losses.shape == (3,)
        and more.evaluate("more.tsv", field="2", adapt=True).loss > 0
    )
