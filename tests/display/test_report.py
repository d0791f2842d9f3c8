"""`eval --html`, in headless Chromium where there is one."""

import html
import json
import os
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
from project import tiny

from rnncli import limits

TEXT = '韓信</div><script>document.title="ran"</script><img src=x.png> $text &amp; \x1b\0\n將兵\n'
NAME = "<b>$title&.txt" if os.name == "posix" else "$title&.txt"  # Windows allows no < in a name
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)


class Browser:
    """Chromium's DevTools protocol, which it speaks on descriptors 3 and 4."""

    def __init__(self, program, profile):
        flags = [*FLAGS.split(), f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread, self.session, self.events = b"", {}, []

    def attach(self):
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Network", "Log":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params} | self.session
        os.write(self.process.stdin.fileno(), json.dumps(request).encode() + b"\0")
        while "id" not in (message := self._receive()):
            pass
        return message["result"]

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium is silent"
            self.unread += (data := os.read(self.process.stdout.fileno(), 65536))
            assert data, "Chromium has ended"
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"]["value"]

    def press(self, key, code):
        for kind in "rawKeyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def tip(self):
        return self.value("tip.hidden ? '' : tip.innerText")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if not program or os.name != "posix":
        pytest.skip("needs Chromium")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    with browser.process:  # it ends when its pipe is closed
        browser.attach()
        yield browser


@pytest.fixture
def rows(cli):
    """Write page.html, and give the same text's rows of --per-token."""
    tiny("corpus.txt").save("model.npz")
    Path(NAME).write_text(TEXT, "utf-8")
    out = cli("eval", NAME, "--html", "page.html", "--per-token", "--json").out
    return [json.loads(line) for line in out.splitlines()]


def test_hostile_text_stays_text_and_nothing_is_fetched(browser, rows):
    browser.open("page.html")
    assert browser.value("document.title") == f"{NAME} · rnncli"
    assert browser.value("text.textContent") == TEXT.replace("\x1b\0", r"\x1b\x00")
    assert browser.value("document.querySelectorAll('script, img, b').length") == 1  # its own
    requests = [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")]
    assert [url for url in requests if url != "data:,"] == [Path("page.html").resolve().as_uri()]
    assert browser.seen("Log.entryAdded") == []  # nor was anything tried and blocked


def test_the_top_guesses_show_on_hover(browser, rows):
    browser.open("page.html")
    assert browser.tip() == ""
    box = browser.value("t1.scrollIntoView(), t1.getBoundingClientRect().toJSON()")
    browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=box["x"] + 4, y=box["y"] + 8)
    token, best, *others = browser.tip().splitlines()
    assert token.startswith("信") and f"L<t> {rows[1]['loss']:.2f}" in token
    assert best.startswith(rows[1]["predicted"]) and others
    browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=1, y=1)
    assert browser.tip() == ""


def test_the_top_guesses_show_on_keyboard_focus(browser, rows):
    browser.open("page.html")
    browser.press("Tab", 9)  # the link to the surprising places
    browser.press("Tab", 9)
    assert browser.tip().startswith("韓")
    for expected in "信", "< (unknown)":
        browser.press("ArrowRight", 39)
        assert browser.tip().startswith(expected)
    browser.press("Escape", 27)
    assert browser.tip() == ""


def luminance(colour):
    """As WCAG defines it."""
    channels = [int(part) / 255 for part in colour[4:-1].split(",")]
    r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_scale_needs_no_hue_and_its_text_is_legible(browser, rows, scheme):
    browser.open("page.html")
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.call("Emulation.setEmulatedMedia", features=features)
    styles = "[...document.querySelectorAll('.legend span')].map(span => getComputedStyle(span))"
    inks, papers = (
        list(map(luminance, browser.value(f"{styles}.map(style => style.{name})")))
        for name in ("color", "backgroundColor")
    )
    assert len(papers) == 7 and papers == sorted(papers, reverse=scheme == "light")
    for pair in zip(inks, papers, strict=True):
        assert (max(pair) + 0.05) / (min(pair) + 0.05) >= 4.5


def test_the_most_surprising_places_are_the_largest_losses(browser, rows):
    browser.open("page.html")
    listed = browser.value("[...places.rows].slice(1).map(row => row.cells[0].textContent)")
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
