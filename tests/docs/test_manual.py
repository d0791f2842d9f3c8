"""The manual agrees with the program. UPDATE_DOCS=1 rewrites docs/commands.md."""

import json
import os
import re
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from pages import DOCS, FENCED, add_samples, code, read, run_python, run_shell
from project import ROOT, SAMPLES, tiny

import rnncli
from rnncli import limits
from rnncli.cli import COMMANDS
from rnncli.options import FormatName, ReadOptions, flag

PAGES = [ROOT / "README.md", SAMPLES / "README.md", *sorted(DOCS.glob("*.md"))]
REFERENCE = """# Commands

This is each command's `--help`, and `-h` shows just its basic flags. The flags for
[reading files](text.md) are listed only where they first appear.
"""


def test_the_command_reference_is_the_help(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    reading, seen = set(map(flag, ReadOptions.declared())), set()

    def once(entry):
        words = "".join(entry[0].split())
        is_repeat = entry[1] in reading and words in seen
        seen.add(words)
        return "" if is_repeat else entry[0]

    page = f"{REFERENCE}\n```text\n{cli('--help').out}```\n"
    for name in COMMANDS:
        text = re.sub(r"^  (--[\w-]+).*\n(?:   .*\n)*", once, cli(name, "--help").out, flags=re.M)
        text = re.sub(r"\n\w[^\n]*:\n(?=\n)", "", text)  # a section that is now empty
        page += f"\n## {name}\n\n```text\n{text}```\n"
    if os.environ.get("UPDATE_DOCS"):
        (DOCS / "commands.md").write_text(page, "utf-8")

    def unwrapped(text):  # Click's versions break lines in different places
        return "".join(text.split())

    same = unwrapped(read("commands.md")) == unwrapped(page)
    assert same, "Run: UPDATE_DOCS=1 pytest tests/docs/test_manual.py"


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    text, broken = prose(page), []
    for link in re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r'src="([^"]+)"', text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if "://" in link:
            continue
        if not target.exists() or (anchor and path[-3:] != ".py" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_a_linked_function_is_in_the_linked_file():
    pattern = r"\[`([\w.]+)(?<!\.py)`\]\(([^)]+\.py)\)"
    links = [(page, *link) for page in PAGES for link in re.findall(pattern, prose(page))]
    assert len(links) > 20
    for page, name, path in links:
        source = (page.parent / path).read_text("utf-8")
        for part in name.split("."):
            assert re.search(rf"(def|class) {part}\b|^{part}\b", source, re.M), (page.name, name)


def test_every_limit_is_listed_with_its_value():
    units = {"": 1, " MiB": 1 << 20, " GiB": 1 << 30}
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+)( .iB)? \|", read("guarantees.md"), re.M)
    listed = {name: int(number.replace(",", "")) * units[unit] for name, number, unit in rows}
    assert listed == {name: value for name, value in vars(limits).items() if name.isupper()}


@pytest.mark.parametrize(
    "command",
    [
        "eval --text river",
        "eval --text river --per-line",
        "eval --text river --per-word",
        "eval --text river --per-token",
        "sample --next 2",
        "sample --beam 2 --length 2",
        "trace river",
        "inspect --tokens",
        "inspect --similar e",
        "build-vocab -",
    ],
)
def test_columns_are_listed_in_their_order(cli, command):
    tiny("english.txt").save()
    header = cli(*command.split(), "--header", stdin="river").out.splitlines()[0]
    page = {"eval": "scoring.md", "sample": "writing.md"}.get(command.split()[0], "outputs.md")
    assert "| " + " ".join(f"`{name}`" for name in header.split("\t")) in read(page)


def test_the_format_page_reproduces_eval_and_names_every_key(tmp_path):
    section = read("format.md", "Read a model with NumPy alone")
    (line,) = run_shell(section, tmp_path)
    variables = run_python(section)
    assert np.mean(variables["losses"]) == pytest.approx(json.loads(line)["loss"], rel=1e-5)
    with variables["file"] as file:
        names = [*file, *json.loads(file["meta"].tobytes())]
    assert [name for name in names if f"`{name}`" not in read("format.md")] == []


def test_the_onnx_page_generates_from_the_models_own_distribution(tmp_path):
    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    run_shell(read("onnx.md"), tmp_path)
    variables = run_python(read("onnx.md"))
    text, p = variables["text"], variables["p"]
    assert text.startswith("The ") and len(text) == 204
    assert len(code(read("onnx.md"), "python").splitlines()) <= 15

    network = rnncli.load().data.network()  # not a seed, whose spaces would be cleaned up
    step, state = network.stepper(), network.initial_state(1)
    for token in "\n" + text[:-1]:
        log_p, state = step(np.array([variables["tokens"].index(token)]), state)
    expected = np.exp(log_p[0, 1:] / 0.8)
    assert p / p.sum() == pytest.approx(expected / expected.sum(), abs=1e-4)


def test_the_python_page(monkeypatch, capsys):
    train, cheap = rnncli.train, {"hidden": 16, "epochs": None, "steps": 20, "threads": 1}
    monkeypatch.setattr(rnncli, "train", lambda *path, **options: train(*path, **options | cheap))
    add_samples(Path())
    page = run_python(read("python.md"))
    assert page["text"].startswith("韓") and len(page["text"]) == 51
    assert [len(couplet.text) for couplet in page["couplets"]] == [12] * 3
    assert page["line"].log_prob == pytest.approx(-sum(token.loss for token in page["tokens"]))
    assert page["lines"][0].bits == pytest.approx(page["line"].bits, rel=1e-5)
    assert len(page["answer"].tags) == 10
    assert page["trace"].a.shape == page["states"].shape == (4, 16)
    assert page["states"][:-1] == pytest.approx(page["trace"].a[1:], abs=1e-5)
    assert page["ending"].log_prob == pytest.approx(-sum(t.loss for t in page["tokens"][2:4]))
    assert [word.word for word in page["words"]] == ["韓信", "將兵", "\n"]
    assert page["moods"].data.labels == ["bad", "good"] and page["names"].data.lines
    assert "missing.npz" in capsys.readouterr().out


def test_each_formats_example_is_read_as_the_table_says(cli):
    pattern = r"^\| `(\w+)` \| (?:`([.\w]+)`[^|]*|Any )\| `(.*?)` \| (?:`(.*?)` )?\|"
    rows = re.findall(pattern, read("text.md"), re.M)
    assert [row[0] for row in rows] == [name for name in get_args(FormatName) if name != "parquet"]
    for name, suffix, example, flags in rows:
        path = Path("example" + suffix)
        path.write_text(example.replace("⇥", "\t").replace("↵", "\n"), "utf-8")
        result = cli("train", path, *flags.split(), "--level", "word", "--steps", 1, "--force")
        assert result.code == 0, result.err
        words = set(rnncli.load().data.vocabulary.tokens[2:])
        if name == "fasta":
            assert words == {"ACGTTTGA"}
            continue
        assert {"The", "river"} <= words <= {"The", "river", "rose", "We", "won", "."}, name


def test_the_help_for_train_opens_with_the_few_flags_that_a_beginner_needs(cli):
    first_section = cli("train", "--help").out.split("\nTo start with:\n")[1].split("\n\n")[0]
    shown = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", first_section, re.MULTILINE))
    assert shown == {"--output", "--level", "--lines", "--minutes", "--cell", "--resume"}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_short_help_fits_one_screen(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli(command, "-h").out.splitlines()
    assert len(lines) <= 24 and "Examples:" in lines and "To start with:" in lines
    assert len(cli(command, "--help").out.splitlines()) > len(lines)
