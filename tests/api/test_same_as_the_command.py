"""For each job, the command and Python give the same rows and the same notices."""

import shlex
from pathlib import Path

import pytest
from toys import CLASSES, KINGS, TAGGED, records, toy, trained

import rnncli

POSTS = "id,text,by\n1,the king,a\n2,,a\n3,too,many,cells\n4,zzqq éé,b\n5,is here,b\n"
LABELLED = "label,text\ngood,so fine\nnew,so poor\nbad\nbad,fair\n"
WORDS = "s,word\n1,韓\n1,信\n2,楚\n1,地\n"
SKIP = {"skip_bad": True}


def as_rows(found):
    return [row._asdict() for row in found]


JOBS = {
    "eval posts.csv --skip-bad": lambda m, **k: [m.evaluate("posts.csv", **SKIP, **k)._asdict()],
    "eval posts.csv --skip-bad --group-by by": lambda m, **k: [
        summary._asdict() | {"group": group}
        for group, summary in m.evaluate_groups("posts.csv", "by", **SKIP, **k).items()
    ],
    "eval posts.csv --skip-bad --per-line": lambda m, **k: m.score_table("posts.csv", **SKIP, **k),
    "eval posts.csv --skip-bad --field text --field by --against other.npz": lambda m, **k: (
        m.score_table("posts.csv", "text", "by", against=["other.npz"], **SKIP, **k)
    ),
    "eval posts.csv --skip-bad --per-word": lambda m, **k: m.score_table(
        "posts.csv", per_word=True, **SKIP, **k
    ),
    "eval posts.csv --skip-bad --per-token": lambda m, **k: m.score_table(
        "posts.csv", per_token=True, **SKIP, **k
    ),
    "eval words.csv --sentence-column s": lambda m, **k: m.score_table(
        "words.csv", sentence_column="s", **k
    ),
    "eval --text zzqq --per-line --context é": lambda m, **k: as_rows(
        [m.score("zzqq", context="é", **k)]
    ),
    "sample --seed é --next 3": lambda m, **k: as_rows(m.next_tokens("é", 3, **k)),
    "sample --seed é --length 5 --random-seed 1": lambda m, **k: as_rows(
        m.samples("é", length=5, random_seed=1, **k)
    ),
    "label posts.csv --skip-bad -m classifier.npz --top-k 2": lambda m, **k: m.label_table(
        "posts.csv", top_k=2, **SKIP, **k
    ),
    "label words.csv --sentence-column s -m tagger.npz": lambda m, **k: m.label_table(
        "words.csv", "s", **k
    ),
    "eval labelled.csv --skip-bad -m classifier.npz --confusion": lambda m, **k: as_rows(
        m.confusion("labelled.csv", **SKIP, **k)
    ),
    "eval labelled.csv --skip-bad -m classifier.npz --errors": lambda m, **k: as_rows(
        m.errors("labelled.csv", **SKIP, **k)
    ),
}


@pytest.fixture(autouse=True)
def _files():
    for name, text in ("posts", POSTS), ("labelled", LABELLED), ("words", WORDS):
        Path(f"{name}.csv").write_text(text, "utf-8")
    trained(CLASSES, task="classify").save("classifier.npz")
    trained(TAGGED, task="tag").save("tagger.npz")
    trained(KINGS, level="word").save("other.npz")
    toy(KINGS)


@pytest.mark.parametrize("command", JOBS)
def test_rows_and_notices(cli, command):
    words, notices = shlex.split(command), []
    result = cli(*words, "--json")
    model = rnncli.load(words[words.index("-m") + 1] if "-m" in words else "model.npz")
    rows = JOBS[command](model, warn=notices.append)
    written = records(result)
    for row in written:
        row.pop("baseline_loss", None)  # which only JSON has
    assert rows and written == [{k: v for k, v in r.items() if k != "sentence"} for r in rows]
    assert notices and result.err == "".join(notice + "\n" for notice in notices)


def test_a_filter(cli):
    flags, notices = {"keep_best": 2, "against": ["other.npz"], **SKIP}, []
    result = cli("eval", "posts.csv", "--skip-bad", "--keep-best", 2, "--against", "other.npz")
    rows = rnncli.load().select("posts.csv", warn=notices.append, **flags)
    assert result.out.splitlines()[1:] == [",".join(row.values()) for row in rows]
    assert result.err == "".join(notice + "\n" for notice in notices)
    with pytest.raises(rnncli.RnncliError, match=r"no missing\.npz"):
        rnncli.load().select("posts.csv", keep_best=1, against=["missing.npz"])


def test_training(cli):
    notices = []
    rnncli.train("posts.csv", steps=1, hidden=4, warn=notices.append, **SKIP)
    err = cli("train", "posts.csv", "--skip-bad", "--steps", 1, "--hidden", 4, "--force").err
    assert notices[2:] and err.startswith("".join(notice + "\n" for notice in notices))


def test_without_warn_a_notice_is_a_warning_at_the_callers_line():
    with pytest.warns(rnncli.RnncliWarning) as caught:
        rnncli.load().score_table("posts.csv", **SKIP)
    assert "1 malformed record" in str(caught[0].message) and caught[0].filename == __file__
