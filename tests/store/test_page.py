"""`export -o page.html`, in headless Chromium where there is one."""

import json
import re
from pathlib import Path

import pytest
from pytest import approx
from toys import CLASSES, KINGS, WORDS, records, saved, toy, trained

pytest_plugins = ["browser"]

CORPUS = "the 𠮷 king 😀\n韓信 is kind\nthe kin </script>\n" * 12
TYPED = "the 𠮷 kin😀 Ω\n韓信 is <b>"
HOSTILE = "</script><b>$x"


def open_page(page, cli):
    assert cli("export", "-o", "page.html", "--force", "--by-heart").code == 0
    page.goto(Path("page.html").resolve().as_uri())


def assert_equal_to_eval(page, cli, *flags):
    """The page holds the model that `export` writes in int8."""
    cli("export", "-o", "small.npz", "--force")
    flags = "-m", "small.npz", "--precision", "float32", "--per-token", "--json", *flags
    expected = [row["probability"] for row in records(cli("eval", "--text", TYPED, *flags))][:-1]
    page.fill("#typed", TYPED)
    page.wait_for_selector(f"#coloured span:nth-child({len(TYPED)})")
    found = page.evaluate("[...coloured.children].map(span => +span.dataset.probability)")
    assert found == approx(expected, rel=2e-3)
    assert page.text_content("#coloured") == TYPED


def write(page):
    page.wait_for_selector("#samples[aria-busy=false]", state="attached")  # its first sample
    page.press("#seed", "Enter")
    page.wait_for_selector("#samples[aria-busy=false]", state="attached")
    return page.evaluate("[...samples.children].map(item => item.textContent)")


@pytest.mark.parametrize(
    "options",
    [
        {"cell": "lstm", "embedding": 5, "ngrams": 4, "layers": 2},
        {"cell": "gru", "embedding": 6, "tied": True, "ngrams": 2, "lines": True},
        {"cell": "elman", "layers": 2, "initial_state": "random"},
        {"cell": "jordan"},
    ],
    ids=lambda options: options["cell"],
)
def test_its_probabilities_are_those_of_eval(page, cli, options):
    toy(CORPUS, **options)
    open_page(page, cli)
    assert_equal_to_eval(page, cli)


def test_a_label_can_be_chosen_and_stays_text(page, cli, monkeypatch):
    monkeypatch.setattr("rnncli.training.plan.LONG_TEXT", 0)  # so that the n-grams are narrow
    rows = [{"text": CORPUS[:40], "by": by} for by in ("韓", HOSTILE)] * 9
    toy("\n".join(map(json.dumps, rows)), label_column="by", embedding=30, ngrams=3, cell="lstm")
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    open_page(page, cli)
    assert_equal_to_eval(page, cli)
    page.fill("#typed", "")
    page.select_option("#label", label=HOSTILE)
    assert_equal_to_eval(page, cli, "--label", HOSTILE)
    assert page.evaluate("document.querySelectorAll('script').length") == 2
    assert [url[:5] for url in requests if url != "data:,"] == ["file:"] and not messages


def test_it_writes_under_a_label_with_guidance(page, cli):
    """Under the label, a has 0.6 and b 0.4. But 0.6² / 0.92 is less than 0.4² / 0.08."""
    rows = ["one\ta"] * 12 + ["one\tb"] * 8 + ["other\ta"] * 80
    Path("rows.tsv").write_text("\n".join(rows) + "\n")
    cli("train", "rows.tsv", "--label-column=1", "--lines", "--steps=300", "--hidden=64")
    open_page(page, cli)
    page.select_option("#label", label="one")
    page.uncheck("#novel")
    page.fill("#temperature", "0")
    greedy = "sample", "--label=one", "--temperature=0"
    assert cli(*greedy, "--guidance=0").out == "a\n"
    assert cli(*greedy).out == "b\n"
    assert set(write(page)) == {"b"}


def test_it_writes_from_the_keyboard_and_skips_the_training_list(page, cli):
    names = ["anna", "hanna", "nan", "hannah"]
    saved(trained("\n".join(names * 9), lines=True, hidden=16, steps=30, lr=0.03))
    open_page(page, cli)
    assert page.is_hidden("#label") and page.is_hidden("#length")
    page.fill("#temperature", "1.5")
    new = write(page)
    assert len(set(new)) == 12 and all(new) and not set(new) & set(names)
    page.uncheck("#novel")
    page.fill("#temperature", "0")
    page.fill("#seed", "ha")
    assert set(write(page)) == {
        records(cli("sample", "--seed=ha", "--temperature=0", "--json"))[0]["text"]
    }


def test_it_holds_no_words_and_answers_while_it_writes(page, cli):
    assert "king" in toy(KINGS).data.words
    open_page(page, cli)
    assert "words" not in page.evaluate("Object.keys(model)")
    page.fill("#length", "100000")
    page.fill("#count", "1000")
    page.click("#write")
    page.click("text=Stop")
    assert page.text_content("#status") == "Stopped." and page.text_content("#samples")


def test_other_models_are_refused_by_name(cli):
    for text, options, name in (
        (WORDS, {"level": "word"}, "word model"),
        (CLASSES, {"task": "classify"}, "classifier"),
    ):
        toy(text, **options)
        result = cli("export", "-o", "page.html")
        assert result.code == 1 and name in result.err and not Path("page.html").exists()


def test_it_opens_with_a_sample_that_closes_its_quotations_and_ends(page, cli):
    toy("他說：「來吧。」她走了。\n" * 9)
    open_page(page, cli)
    page.wait_for_selector("#samples[aria-busy=false] li")
    page.fill("#count", "5")
    for text in write(page):
        assert re.fullmatch("([^「」]|「[^「」\n]*」)*", text)
        assert len(text) > 500 or text.rstrip("」").endswith("。")
    page.fill("#length", "40")
    assert [(len(text), text.count("「") - text.count("」")) for text in write(page)] == [
        (40, 0)
    ] * 5


def test_it_reads_a_seed_in_the_case_that_it_knows_and_explains_an_empty_list(page, cli):
    saved(trained("anna\nnan\n" * 9, lines=True, hidden=16, steps=60, lr=0.03))
    open_page(page, cli)
    page.fill("#seed", "An ")
    page.get_by_role("slider", name="tame to wild").fill("0")
    assert write(page) == [] and "towards wild" in page.text_content("#status")
    page.uncheck("#novel")
    assert set(write(page)) == {"anna"}


def test_stop_leaves_only_whole_lines_even_with_an_empty_count(page, cli):
    toy(lines=True)
    open_page(page, cli)
    page.wait_for_selector("#samples[aria-busy=false]", state="attached")
    page.fill("#count", "1000")
    page.evaluate("writer.start((function* () { setWriting(true, ''); for (;;) yield; })())")
    page.fill("#count", "")
    page.click("#stop")
    assert page.text_content("#status") == "Stopped." and page.is_visible("#write")


def test_unknown_characters_are_marked_and_left_out_and_back_keeps_the_score(page, cli):
    toy()
    open_page(page, cli)
    page.fill("#typed", "ab")
    page.wait_for_selector("#coloured span:nth-child(2)")
    mean = page.text_content("#mean")
    page.fill("#typed", "ab😀")
    page.click("#coloured .unknown")
    assert page.text_content("#mean").startswith(mean + " It has never seen")
    assert "is new" in page.text_content("#chance")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#coloured .unknown")
