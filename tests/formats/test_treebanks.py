"""The text that a language model reads in CoNLL-U."""

from pathlib import Path

import pytest
from toys import close_to, records, toy

import rnncli

WRITTEN, SPLIT = "I don't like John's dog.", "I do n't like John 's dog ."
IDS = "1", "2-3", "2", "3", "4", "4.1", "5", "6", "7", "8"
FORMS = "I", "don't", "do", "n't", "like", "empty", "John", "'s", "dog", "."
MISC = {"John": "SpaceAfter=No", "dog": "Gloss=dog|SpaceAfter=No"}
ROWS = "".join(
    f"{n}\t{form}\t{form.upper()}\tX\t_\t_\t0\t_\t_\t{MISC.get(form, '_')}\r\n"
    for n, form in zip(IDS, FORMS, strict=True)
)


@pytest.mark.parametrize(
    ("comments", "level", "text"),
    [
        ("", "char", WRITTEN),
        ("# text_en = no\r\n# text = I  don't.\r\n", "char", "I  don't."),
        (f"# text = {WRITTEN}\r\n", "word", SPLIT),
    ],
)
def test_each_level_scores_its_own_text(cli, comments, level, text):
    model = toy(f"{WRITTEN}\n{SPLIT}\n", level=level, lines=True)
    Path("a.conllu").write_bytes((comments + ROWS).encode())
    [row] = records(cli("eval", "a.conllu", "--format", "conllu", "--per-line", "--json"))
    [expected] = records(cli("eval", "--text", text, "--per-line", "--json"))
    assert row == close_to(expected)
    Path("a.txt").write_text(text)
    loss = model.evaluate("a.conllu", format="conllu").loss
    assert loss == pytest.approx(model.evaluate("a.txt").loss)


@pytest.mark.parametrize(
    ("options", "text"),
    [({}, WRITTEN), ({"pretokenized": True}, SPLIT), ({"field": "lemma"}, SPLIT.upper())],
)
def test_training_reads_the_same_text(options, text):
    Path("a.conllu").write_bytes(ROWS.encode())
    Path("a.txt").write_text(text)
    small = {"hidden": 4, "steps": 1, "threads": 1}
    model = rnncli.train("a.conllu", format="conllu", **options, **small)
    plain = rnncli.train("a.txt", pretokenized="pretokenized" in options, **small)
    found, expected = model.data.vocabulary, plain.data.vocabulary
    assert (found.tokens, list(found.counts)) == (expected.tokens, list(expected.counts))
