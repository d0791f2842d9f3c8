"""`correct` edits prose, and nothing else."""

import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from toys import saved, trained

TEXT = "the king saw the river, and the river was cold.\nwe went home to the king.\n" * 9
RUN = {"cell": "lstm", "embedding": None, "hidden": 48, "steps": 150, "lr": 0.02}
often = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])

MARKDOWN = [
    "Run:\n\n    the rivver was\n",
    "[a][rivver] and [rivver] or [rivver][]\n\n[rivver]: http://a.b/rivver\n",
    "a `the\nrivver` b <a\ntitle='the rivver was'> <code>the rivver was</code>\n",
    "````\n```\nthe rivver was\n```\n````\n",
    "$the + rivver + was$ and ![a](rivver 'the rivver was')\n",
    "<div>\nthe rivver was\n</div>\n",
    "the riv*ver* was, the rivver&rsquo;s, a\\_rivver, rivver.txt, the/rivver, --rivver\n",
    "the riv-\nrivver was\n",
]
MARKDOWN_PROSE = ["# the {}\n", "> - the **{}** was\n", "| a | the {} |\n|-|-|\n", "[the {}](x)\n"]
HTML = [
    '<p>the rivver&rsquo;s con&shy;rivver <b>r</b>ivver the rivver\\"s</p>',
    "<code>the rivver was</code><pre>the\n<i>rivver</i> was</pre>",
    "<script>the rivver was</script><!-- the\nrivver was --><a\ntitle='the rivver was'></a>",
]
HTML_PROSE = ["<p>the {} was</p>", "<li>the <b>{}</b> was &mdash; cold", "the &ldquo;{}&rdquo;"]


@pytest.fixture
def model():
    return saved(trained(TEXT, **RUN))


def wrong_and_right(parts):
    """Each typo is another, since one that comes again is taken for the document's own term."""
    typos = "rivver", "rievr", "rvier", "riiver", "riveer"
    wrong = [part.replace("{}", typo) for part, typo in zip(parts, typos, strict=False)]
    return "\n".join(wrong), "\n".join(parts).replace("{}", "river")


def markdown_tree(text):
    def tree(tokens):
        return [(t.type, t.attrs, t.info, tree(t.children or [])) for t in tokens]

    return tree(MarkdownIt().enable("table").parse(text))


def html_tree(text):
    parser, found = HTMLParser(), []
    parser.handle_starttag = parser.handle_endtag = parser.handle_comment = lambda *a: found.append(
        a
    )
    parser.feed(text)
    return found


@often
@given(st.lists(st.sampled_from(MARKDOWN + MARKDOWN_PROSE), max_size=5), st.booleans())
def test_markdown_changes_only_in_its_prose(model, parts, has_front_matter):
    opening = "---\nthe: rivver was\n---\n" * has_front_matter
    text, right = (opening + version for version in wrong_and_right(parts))
    assert model.correct(text, format="markdown").text == right
    restored = model.correct(text.replace(",", ""), format="markdown", insert=",. ").text
    assert markdown_tree(restored) == markdown_tree(text.replace(",", ""))


@often
@given(st.lists(st.sampled_from(HTML + HTML_PROSE), max_size=5))
def test_html_changes_only_in_its_prose(model, parts):
    text, right = wrong_and_right(parts)
    assert model.correct(text, format="html").text == right
    assert html_tree(model.correct(text, format="html", insert=",. ").text) == html_tree(text)


def test_plain_text(model):
    assert model.correct("we saw _the rivver_ was cold.").text == "we saw _the river_ was cold."
    subtitles = "1\n00:00:01,000 --> 00:00:03,000\n- we went home to the king\n"
    assert model.correct(subtitles, insert=",.").text == subtitles[:-1] + ".\n"
    assert model.correct("=" * 40_000 + " a").edits == []


def test_a_second_run_changes_nothing(model):
    once = model.correct("teh knig swa teh rivver, adn hte rievr was clod.").text
    assert "the river" in once and model.correct(once).edits == []


def test_typos_need_a_list_of_words(cli):
    saved(trained("韓信將兵\n" * 9))
    result = cli("correct", "--text", "韓信將乒")
    assert result.code == 1 and all(flag in result.err for flag in ("--words", "--insert", "--map"))


def test_turkish():
    model = trained("İzmir kapıyı açtı.\nIrmak bir İzmir için\n" * 9, **RUN)
    assert model.correct("İzmir kapiyi acti.", accents=True).text == "İzmir kapıyı açtı."
    assert model.correct("izmir kapıyı açtı.", case=True).text == "İzmir kapıyı açtı."


def folder(*names):
    for path in map(Path("docs").joinpath, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("the rivver was\n")


def test_a_folder_gives_only_its_prose_and_no_copies(cli, model):
    prose = ["a.md", "a.txt", "b.html", "sec.1.txt", "sec.txt"]
    others = [
        "r.py",
        "t.csv",
        "c.json",
        "e.rst",
        "logo.png",
        "Makefile",
        "requirements.txt",
        "NOTES",
    ]
    folder(*prose, *others, "old/x.md", "y.tmp.md")
    flags = "docs", "--exclude", "old", "--exclude", "*.tmp.md"
    result = cli("correct", *flags, "--in-place")
    assert result.code == 0 and "Skipped 8 files with no prose" in result.err
    assert [p.name for p in sorted(Path("docs").rglob("*.*")) if "river" in p.read_text()] == prose
    assert cli("correct", *flags, "--check").code == 0
    folder("a.txt"), cli("correct", "docs/a.txt", "--in-place")
    assert Path("docs/a.txt.bak").exists() and Path("docs/a.txt.2.bak").exists()
    for name in "r.py", "t.csv", "Makefile", "requirements.txt":
        assert cli("correct", f"docs/{name}", "--check").code == 2
        assert cli("correct", f"docs/{name}", "--check", "--format", "text").code == 3
    assert cli("correct", "docs/NOTES", "--check").code == 3


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and permissions")
def test_in_place_changes_nothing_but_the_text(cli, model):
    folder("a.txt", "z.txt"), Path("outside.txt").write_text("the rivver was\n")
    Path("docs/link.txt").symlink_to("../outside.txt")
    Path("docs/z.txt").chmod(0o400)
    assert "read-only" in cli("correct", "docs", "--in-place").err
    Path("docs/z.txt").chmod(0o600), os.link("docs/z.txt", "twin")
    assert "another name" in cli("correct", "docs", "--in-place").err
    assert "rivver" in Path("docs/a.txt").read_text()
    os.remove("twin")
    owner = os.geteuid() or 1234
    os.chown("docs/z.txt", owner, -1)
    assert cli("correct", "docs", "--in-place").code == 0
    status = os.stat("docs/z.txt")
    assert (status.st_uid, status.st_mode & 0o777) == (owner, 0o600)
    assert "rivver" in Path("outside.txt").read_text()


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links")
@pytest.mark.parametrize("tool", [["patch", "-p0"], ["git", "apply", "-p0"]])
def test_a_diff_applies_with_a_space_or_a_link_in_a_name(cli, model, tool):
    if not shutil.which(tool[0]):
        pytest.skip(f"needs {tool[0]}")
    folder("my notes.txt", "real.txt"), Path("link.txt").symlink_to("docs/real.txt")
    patch = cli("correct", "./docs/my notes.txt", "link.txt", "--diff").out
    assert patch.startswith("--- docs/my notes.txt\t\n")
    subprocess.run(tool, input=patch, text=True, check=True, capture_output=True)
    assert (
        Path("docs/my notes.txt").read_text() == Path("link.txt").read_text() == "the river was\n"
    )
