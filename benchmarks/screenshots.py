"""Make the pictures of screens in docs/images/, from real runs in tmux.

    python benchmarks/screenshots.py [tutorial] [train]

`tutorial` runs each command of docs/tutorial.md in turn. It draws the picture that follows the
command, or else writes the output into the page. The Chinese tutorial gets the same blocks.
`train` draws the dashboard in mid-run.
It needs rnncli, tmux and chromium on the PATH, Pillow, and the fonts named in PAGE.
"""

import html
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.terminal_theme import MONOKAI
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
BLOCK = re.compile(
    r"```console\n\$ (?P<command>(?:.*\\\n)*.*)\n(?s:.*?)```"
    r"(?P<link>\n\n!\[.*\]\((?P<picture>.*)\))?"
)
FENCED = re.compile(r"^```\w+\n.*?^```$", re.M | re.S)
SCRIPT = re.compile(r"```python\n(# (\w+\.py)\n.*?)```", re.S)
MID_RUN = r" (8\d|9\d)% +\d+:\d\d left"
EFFECTS = {
    "dim": "opacity: .62",
    "bold": "font-weight: 700",
    "underline": "text-decoration: underline",
}
CELL, ROW, MARGIN = 9, 19, 14  # pixels
PAGE = f"""<meta charset="utf-8"><style>
body {{ margin: {MARGIN}px; background: #16181d; color: #e6e6e6;
  font: 15px/{ROW}px "DejaVu Sans Mono", "Noto Sans Mono CJK TC", "DejaVu Sans" }}
div {{ display: flex; height: {ROW}px }}
span {{ flex: none; white-space: pre; text-align: center }}
</style>"""


def capture(command: str, columns: int = 80, rows: int = 90, until: str = "") -> str:
    """The screen with its colours, once the command has ended or the screen matches `until`."""
    with tempfile.TemporaryDirectory() as folder:
        tmux = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/socket"]
        prompt = shlex.quote("$ " + command)
        script = f"export COLORTERM=truecolor; printf '%s\\n' {prompt}; {command}; "
        script += f"touch {folder}/ended; sleep 600"
        subprocess.run([*tmux, "new", "-d", f"-x{columns}", f"-y{rows}", script], check=True)
        try:
            while True:
                ended = Path(folder, "ended").exists()
                time.sleep(0.2)
                screen = subprocess.check_output([*tmux, "capture-pane", "-peJ"], encoding="utf-8")
                if ended or (until and re.search(until, Text.from_ansi(screen).plain)):
                    return screen.rstrip()
        finally:
            subprocess.run([*tmux, "kill-server"], check=True)


def _css(style: Style) -> str:
    rules = [rule for name, rule in EFFECTS.items() if getattr(style, name)]
    for name, colour in ("color", style.color), ("background", style.bgcolor):
        if colour and not colour.is_default:
            rules.append(f"{name}: {colour.get_truecolor(MONOKAI).hex}")
    return "; ".join(rules)


def as_html(screen: str) -> str:
    """Each character in a box of its own, as on a terminal."""
    page, console = [PAGE, "<div>"], Console()
    for text, style, _ in Text.from_ansi(screen).render(console):
        css = _css(style) if style else ""
        for character in text:
            box = f"width: {CELL * cell_len(character)}px; {css}"
            span = f'<span style="{box}">{html.escape(character)}</span>'
            page.append("</div><div>" if character == "\n" else span)
    return "".join(page)


def photograph(page: Path, picture: Path, width: int, height: int, *flags: str) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = (
            "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--disable-background-networking --disable-component-update --hide-scrollbars "
            f"--disable-lcd-text --force-device-scale-factor=1.5 "
            f"--window-size={width},{height + 200}"
        ).split()
        if os.geteuid() == 0:
            command.append("--no-sandbox")
        command += [f"--user-data-dir={profile}", f"--screenshot={picture}", *flags]
        subprocess.run([*command, page.resolve().as_uri()], check=True, capture_output=True)
    image = Image.open(picture).convert("RGB").crop((0, 0, width * 3 // 2, height * 3 // 2))
    image.quantize(256, Image.Quantize.FASTOCTREE).save(picture, optimize=True)


def draw(screen: str, picture: Path, columns: int = 80) -> None:
    page, rows = Path("screen.html"), screen.count("\n") + 1
    page.write_text(as_html(screen), "utf-8")
    photograph(page, picture, CELL * columns + 2 * MARGIN, ROW * rows + 2 * MARGIN)


def run_block(block: re.Match[str]) -> str:
    """Run one command of the tutorial, and return what should stand in its place."""
    command, output = block["command"], ""
    screen = capture(command)
    if page := re.search(r"--html (\S+)", command):
        photograph(Path(page[1]), DOCS / block["picture"], 820, 640)
    elif block["picture"]:
        draw(screen.split("\nTrained for")[0].rstrip(), DOCS / block["picture"])
    else:
        lines = Text.from_ansi(screen).plain.splitlines()[command.count("\n") + 1 :]
        output = "".join(line.rstrip() + "\n" for line in lines)
    return f"```console\n$ {command}\n{output}```{block['link'] or ''}"


def exported_page(picture: Path) -> None:
    """The page of the README's model of place names, after it has been used."""
    from playwright.sync_api import sync_playwright

    import rnncli

    rnncli.train("samples/places.txt", lines=True).export("places.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 860, "height": 700})
        page.goto(Path("places.html").resolve().as_uri())
        page.click("#write")
        page.wait_for_selector("#samples[aria-busy=false]")
        page.fill("#typed", "Ashqington")
        page.wait_for_selector("#coloured span:nth-child(10)")
        page.screenshot(path=picture, full_page=True)
    Image.open(picture).convert("RGB").quantize(128).save(picture, optimize=True)


def main(parts: list[str]) -> None:
    os.symlink(ROOT / "samples", "samples")
    if "tutorial" in parts:
        page = DOCS / "tutorial.md"
        text = page.read_text("utf-8")
        for script, name in SCRIPT.findall(text):
            Path(name).write_text(script, "utf-8")
        text = BLOCK.sub(run_block, text)
        page.write_text(text, "utf-8")
        translation, blocks = DOCS / "tutorial.zh-TW.md", FENCED.finditer(text)
        translated = FENCED.sub(lambda _: next(blocks)[0], translation.read_text("utf-8"))
        translation.write_text(translated, "utf-8")
        Path("model.npz").unlink()
    if "train" in parts:
        screen = capture("rnncli train samples/corpus.txt", rows=24, until=MID_RUN)
        draw(screen, DOCS / "images" / "train.png")
    if "page" in parts:
        exported_page(DOCS / "images" / "page.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.chdir(scratch)
        main(sys.argv[1:] or ["tutorial", "train", "page"])
