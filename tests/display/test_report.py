"""`eval --html`, in headless Chromium where there is one."""

import html
import json
import os
import re
from pathlib import Path

import pytest
import terminal
from project import tiny
from toys import saved, toy, trained

from rnncli import limits

pytest_plugins = ["browser"]

TEXT = '韓信</div><script>document.title="ran"</script><img src=x.png> $text &amp; \x1b\0\n將兵\n'
NAME = "<b>$title&.txt" if os.name == "posix" else "$title&.txt"  # Windows allows no < in a name


def url_of(path):
    return Path(path).resolve().as_uri()


def tip(page):
    return page.evaluate("tip.hidden ? '' : tip.innerText")


@pytest.fixture
def rows(cli):
    """Write page.html, and give the same text's rows of --per-token."""
    tiny("corpus.txt").save("model.npz")
    Path(NAME).write_text(TEXT, "utf-8")
    out = cli("eval", NAME, "--html", "page.html", "--per-token", "--json").out
    return [json.loads(line) for line in out.splitlines()]


def test_hostile_text_stays_text_and_nothing_is_fetched(page, rows):
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(url_of("page.html"))
    assert page.evaluate("document.title") == f"{NAME} · rnncli"
    assert page.evaluate("text.textContent") == TEXT.replace("\x1b\0", r"\x1b\x00")
    assert page.evaluate("document.querySelectorAll('script, img, b').length") == 1  # its own
    assert [url for url in requests if url != "data:,"] == [url_of("page.html")]
    assert messages == []  # nor was anything tried and blocked


def test_the_top_guesses_show_on_hover(page, rows):
    page.goto(url_of("page.html"))
    assert tip(page) == ""
    box = page.evaluate("t1.scrollIntoView(), t1.getBoundingClientRect().toJSON()")
    page.mouse.move(box["x"] + 4, box["y"] + 8)
    token, best, *others = tip(page).splitlines()
    assert token.startswith("信") and f"L<t> {rows[1]['loss']:.2f}" in token
    assert best.startswith(rows[1]["predicted"]) and others
    page.mouse.move(1, 1)
    assert tip(page) == ""


def test_the_top_guesses_show_on_keyboard_focus(page, rows):
    page.goto(url_of("page.html"))
    page.keyboard.press("Tab")  # the link to the surprising places
    page.keyboard.press("Tab")
    assert tip(page).startswith("韓")
    for expected in "信", "< (unknown)":
        page.keyboard.press("ArrowRight")
        assert tip(page).startswith(expected)
    page.keyboard.press("Escape")
    assert tip(page) == ""


def luminance(colour):
    """As WCAG defines it."""
    channels = [int(part) / 255 for part in colour[4:-1].split(",")]
    r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_scale_needs_no_hue_and_its_text_is_legible(page, rows, scheme):
    page.goto(url_of("page.html"))
    page.emulate_media(color_scheme=scheme)
    styles = "[...document.querySelectorAll('.legend span')].map(span => getComputedStyle(span))"
    inks, papers = (
        list(map(luminance, page.evaluate(f"{styles}.map(style => style.{name})")))
        for name in ("color", "backgroundColor")
    )
    assert len(papers) == 7 and papers == sorted(papers, reverse=scheme == "light")
    for pair in zip(inks, papers, strict=True):
        assert (max(pair) + 0.05) / (min(pair) + 0.05) >= 4.5


def test_the_most_surprising_places_are_the_largest_losses(page, rows):
    page.goto(url_of("page.html"))
    listed = page.evaluate("[...places.rows].slice(1).map(row => row.cells[0].textContent)")
    losses = sorted((row["loss"] for row in rows), reverse=True)
    assert listed == [f"{loss:.2f}" for loss in losses[:10]]


def test_a_long_text_is_cut_with_a_notice(cli, rows, monkeypatch):
    assert "Only the first" not in Path("page.html").read_text("utf-8")
    monkeypatch.setattr(limits, "REPORT_TOKENS", 5)
    assert "first 5 tokens" in cli("eval", NAME, "--html", "cut.html").err
    page = Path("cut.html").read_text("utf-8")
    assert f"Only the first 5 of {len(rows)} tokens" in page and page.count("data-tip=") == 5


def test_a_word_model_keeps_every_space(cli):
    tiny("english.txt", level="word", cell="gru", layers=2).save("model.npz")
    text = "The ferry,  at last,\n  came to the other side\n"
    cli("eval", "--html", "page.html", stdin=text)
    shown = re.search('<div id="text".*?</div>', Path("page.html").read_text("utf-8"), re.DOTALL)
    assert html.unescape(re.sub("<[^>]*>", "", shown[0])) == text


def test_the_list_covers_all_the_text_and_the_page_fits_a_phone(page, cli, monkeypatch):
    monkeypatch.setattr(limits, "REPORT_TOKENS", 400)
    saved(trained("abc " * 50 + "z\n", hidden=16, steps=60))
    Path("a.txt").write_text("abc " * 50 + "acb " + "abc " * 99 + "zz\n")
    assert cli("eval", "a.txt", "--html", "page.html").code == 0
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(url_of("page.html"))
    assert page.text_content("#places tr:first-child th:last-child") == "expected"
    assert "z" in page.locator("#places a:not([href])").all_text_contents()
    link = page.locator("#places a[href]").first
    link.click()
    assert tip(page).startswith(link.text_content())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_right_to_left_text_keeps_its_place(cli):
    toy("שלום עולם\n")
    screen = terminal.on_terminal(
        cli, "eval", "--text", "שלום עולם", "--per-word", "--html", "a.html"
    )
    assert "\u2068שלום\u2069" in "".join(screen.lines)
    assert 'id="text" lang="" dir="auto"' in Path("a.html").read_text("utf-8")
