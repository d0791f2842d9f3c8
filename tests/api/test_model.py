"""The Python API on a trained model."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from toys import ABC, TAGGED, records, toy

import rnncli


def test_a_language_model_gives_the_commands_results(cli):
    toy(cell="lstm")
    model = rnncli.load()
    Path("a.txt").write_text(ABC)
    text = model.sample(seed="a", length=20, top_k=3, random_seed=5)
    flags = "--seed", "a", "--length", 20, "--top-k", 3, "--random-seed", 5
    assert records(cli("sample", *flags, "--json"))[0]["text"] == text
    line = records(cli("eval", "--text", "ab韓", "--per-line", "--json"))[0]
    assert model.score("ab韓")._asdict() == model.score("ab韓 \r\n")._asdict() == line
    summary = records(cli("eval", "a.txt", "--json"))[0]
    assert model.evaluate(Path("a.txt"))._asdict().items() <= summary.items()


def test_a_tagger_gives_the_commands_results(cli):
    model = toy(TAGGED, task="tag")
    Path("a.tsv").write_text(TAGGED, encoding="utf-8")
    (answer,) = records(cli("label", "--json", stdin="韓信在楚"))
    assert asdict(model.label("韓信在楚")) == answer | {"top": []}
    assert model.evaluate("a.tsv").f1 == records(cli("eval", "a.tsv", "--json"))[0]["f1"]


def test_evaluate_refuses_what_the_command_refuses_in_the_same_words(cli):
    Path("a.tsv").write_text(TAGGED, encoding="utf-8")
    tagger = toy(TAGGED, task="tag")
    for keywords, flags in (
        ({"adapt": True}, ["--adapt"]),
        ({"field": "x"}, ["--field", "x"]),
    ):
        with pytest.raises(rnncli.RnncliError) as refusal:
            tagger.evaluate("a.tsv", **keywords)
        assert cli("eval", "a.tsv", *flags).err == f"Error: {refusal.value}\n"


def test_dir_lists_the_public_names_without_loading_numpy():
    script = """
import sys
import rnncli
assert [name for name in dir(rnncli) if not name.startswith("_")] == sorted(rnncli.__all__)
assert "numpy" not in sys.modules
"""
    subprocess.run(
        [sys.executable, "-W", "ignore::UserWarning", "-c", script], check=True, timeout=300
    )


def test_one_string_is_one_text():
    model = toy()
    assert [score.text for score in model.score_all("abc")] == ["abc"]
    assert model.score_all([]) == []
    assert sum(not isinstance(item, str) for item in model.stream("abc", length=2)) == 1


def test_it_prints_only_warnings_and_loads_neither_click_nor_rich():
    Path("a.txt").write_text(ABC)
    script = """
import signal, sys
import rnncli
handlers = [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]
rnncli.train("a.txt", hidden=4, steps=2, threads=1).save("model.npz")
model = rnncli.load("model.npz")
model.sample(seed="unknown"), model.score("unknown"), model.trace("unknown")
model.evaluate("a.txt", adapt=True)
assert handlers == [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]
assert not {"click", "rich"} & sys.modules.keys()
"""
    result = subprocess.run(
        [sys.executable, "-W", "ignore::UserWarning", "-c", script],
        capture_output=True,
        timeout=300,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


@pytest.mark.parametrize(
    "call",
    [
        "rnncli.load('missing.npz')",
        "rnncli.load(None)",
        "model.save('missing/model.npz')",
        "model.save(None)",
        "model.export(None)",
        "model.sample(42)",
        "model.sample('\\ud83d')",
        "model.sample(lenght=5)",
        "model.sample(length=1.5)",
        "model.sample(temperature=float('nan'))",
        "model.sample(count=2)",
        "model.sample(next=2)",
        "model.sample(template='')",
        "model.next_tokens('a', 0)",
        "model.score(None)",
        "model.score(['a'])",
        "model.score_all(5)",
        "model.evaluate('missing.txt')",
        "model.evaluate([])",
        "model.evaluate('model.npz')",
        "model.evaluate('a.txt', encoding=8)",
        "model.evaluate('a.txt', label_column='x')",
        "model.label('a')",
        "model.trace('')",
        "model.trace('a', 5)",
        "model.similar('z')",
        "model.similar('a', -1)",
    ],
)
def test_a_mistake_raises_the_one_error_type(call):
    Path("a.txt").write_text(ABC)
    with pytest.raises(rnncli.RnncliError):
        eval(call, {"rnncli": rnncli, "model": toy()})


@pytest.mark.parametrize(
    "call",
    [
        "model.evaluate(file)",
        "model.evaluate([file])",
        "model.evaluate(text)",
        "model.evaluate(text.replace('\\n', ' '))",
        "model.evaluate('a\\0b')",
        "model.evaluate('a.txt', adapt='no')",
        "model.evaluate('a.txt', skip_bad='no')",
        "rnncli.train(file)",
        "rnncli.train(text)",
        "rnncli.train('a.txt', valid=text)",
        "rnncli.build_vocab(text)",
        "rnncli.load(text)",
        "rnncli.load(file)",
        "model.save('a.txt', force='no')",
        "model.export('a.txt', force='no')",
        "model.save('a\\0b')",
        "model.similar(text)",
        "model.score_all(b'abc')",
        "model.next_tokens('z', warn='no')",
    ],
)
def test_a_wrong_kind_of_argument_gives_a_short_message(call):
    Path("a.txt").write_text(ABC)
    with open("a.txt") as file, pytest.raises(rnncli.RnncliError) as caught:
        eval(call, {"rnncli": rnncli, "model": toy(), "file": file, "text": ABC * 2000})
    assert len(str(caught.value)) < 200 and "Cannot read" not in str(caught.value)
    assert Path("a.txt").read_text() == ABC


def test_warnings_may_be_dropped_with_none():
    assert toy().next_tokens("z", warn=None) and list(toy().stream("z", warn=None, length=1))


def test_similar_ranks_tokens_by_the_cosine_of_their_centred_columns():
    model = toy()
    columns = model.data.params["W_ax"].T - model.data.params["W_ax"].mean(axis=1)
    unit = columns / np.linalg.norm(columns, axis=1, keepdims=True)
    cosines = {"\n": unit[1] @ unit[2], "b": unit[3] @ unit[2], "c": unit[4] @ unit[2]}
    assert dict(model.similar("a")) == pytest.approx(cosines, abs=1e-5)
    assert model.similar("a", 1)[0][0] == max(cosines, key=cosines.get)


def test_threads_may_share_a_model():
    model, tagger = toy(cell="lstm"), toy(TAGGED, task="tag")
    Path("a.txt").write_text(ABC * 5)

    def work(n):
        text = model.sample(length=40, random_seed=n)
        adapted = model.evaluate("a.txt", adapt=True)
        return text, model.score(text), adapted, tagger.label("韓信在楚" * n)

    alone = list(map(work, range(8)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == alone
