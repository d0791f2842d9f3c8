"""`correct` on whole files: what it must leave alone, and the ways to apply its edits."""

import gzip
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from toys import records, saved, trained

PROSE = "The king is here, and the café is open. I love the river and the kind queen.\n" * 40
TYPOS = ["teh", "knig", "hree", "rivr", "quen", "opne", "cafe", "king", "the", "andthe", "lvoe"]
LISTED = ["kinng", "rivver", "theking", "cafe"]
EAGER = "--error-rate", 0.4
MAP = "--map", "map.tsv"
needs_patch = pytest.mark.skipif(not shutil.which("patch"), reason="patch is not installed")


@pytest.fixture(autouse=True)
def _model():
    saved(trained(PROSE, hidden=32, steps=150))
    Path("map.tsv").write_text("teh\tthe\nx\ti\nq\te\nafe\tafé\n", "utf-8")


def uncuttable(rng):
    a, b, n = rng.choice(TYPOS), rng.choice(TYPOS), rng.randrange(10, 99_999)
    addresses = [f"https://{a}.org/{b}?{a}={n}", f"www.{a}.com", f"{a}.{b}@{b}.net"]
    return rng.choice([*addresses, f"`{a} {b}`", f"``{a} ` {b}``", f"{n}.5", f"{n},000"])


def not_prose(rng):
    a, b, n = rng.choice(TYPOS), rng.choice(TYPOS), rng.randrange(99)
    names = [f"{a}.py", f"{a}/{b}.txt", f"{a}_{b}", f"--{a}", f"&{a};", f'<{a} id="{b}">']
    return rng.choice([*names, f"{n} {rng.choice(['cm', 'kg', 'ms'])}", uncuttable(rng)])


def document(seed, protected=not_prose):
    """A text with typos, and the spans in it that must stay."""
    rng, text, spans = random.Random(seed), "", []
    for _ in range(60):
        end = rng.choice(["\n", "\n", "\r\n", "\r"])
        if rng.random() < 0.1:
            fence = rng.choice(["```", "~~~~"])
            pieces = [(end.join([fence, " ".join(rng.sample(TYPOS, 4)), fence]), True)]
        else:
            pieces = [(word, False) for word in rng.choices(TYPOS, k=4)]
            pieces += (protected(rng), True), (rng.choice(LISTED), True)
            rng.shuffle(pieces)
        for piece, stays in pieces:
            spans += [(len(text), len(text) + len(piece))] * stays
            text += piece + " "
        text = text[:-1] + end + "\n" * rng.choice([0, 0, 0, 1, 6, 7, 9]) * (end != "\r")
    return text, spans


def edits_of(cli, text, *flags):
    """Each edit of --json, with offsets into the whole text."""
    start, rows = 0, records(cli("correct", "--json", *flags, stdin=text))
    for line, row in zip(text.splitlines(keepends=True), rows, strict=True):
        yield from ((start + e["start"], start + e["end"], e["new"]) for e in row["edits"])
        start += len(line)


def expected(cli, text, *flags):
    for start, end, new in reversed(list(edits_of(cli, text, *flags))):
        text = text[:start] + new + text[end:]
    return text


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("flags", [EAGER, ["--accents"], ["--case"], ["--insert", " ,"]], ids=str)
def test_no_edit_touches_a_protected_span_or_a_listed_word(cli, seed, flags):
    text, spans = document(seed, uncuttable if "--insert" in flags else not_prose)
    text += "\ni love the river and the cafés. the king is here and the cafe is open.\n" * 3
    listed = LISTED[:-1] if "--accents" in flags else LISTED  # or it would have nothing to edit
    spans = [(a, b) for a, b in spans if text[a:b] not in set(LISTED) - set(listed)]
    Path("words.txt").write_bytes(("\ufeff" + "\r\n".join(listed)).encode())
    edits = list(edits_of(cli, text, "--words", "words.txt", *flags))
    assert len(edits) >= 3
    assert not [(text[a:b], e) for a, b in spans for e in edits if e[0] < b and e[1] > a]


@needs_patch
@pytest.mark.parametrize("seed", range(3))
def test_json_edits_a_patch_and_rewriting_all_give_the_output(cli, seed):
    names = ["a.txt", 'b "c" é.txt', "d\te.txt"] if os.name == "posix" else ["a.txt", "b c", "é"]
    given, wanted = {}, {}
    for n, name in enumerate(names):
        text, bom = document(3 * seed + n)[0] + "teh knig" * (n != 1), "\ufeff" * (n == seed)
        given[name], wanted[name] = (bom + text).encode(), (bom + expected(cli, text, *EAGER))
        Path(name).write_bytes(given[name])
        assert cli("correct", name, *EAGER).out == wanted[name] != bom + text
    patch = cli("correct", *names, names[0], "--diff", *EAGER).out.encode()
    subprocess.run(["patch", "-p0", "--fuzz=0", "--batch"], input=patch, check=True)
    assert not list(Path().glob("*.orig"))
    for name in names:
        assert Path(name).read_bytes() == wanted[name].encode()
        Path(name).write_bytes(given[name])
        assert cli("correct", name, "--in-place", *EAGER).code == 0
        assert Path(name).read_bytes() == wanted[name].encode()


def test_check_shows_whole_words_and_exits_with_3(cli):
    Path("a.txt").write_text("The king is here,\nI love teh rxvqr and\n")
    result = cli("correct", "a.txt", "--check", *MAP)
    assert (result.code, result.out) == (3, "a.txt:2:8: teh -> the\na.txt:2:12: rxvqr -> river\n")
    assert cli("correct", "--check", *MAP, stdin="The king is here,\n").code == 0


@pytest.mark.parametrize(
    ("codec", "flag", "bom"),
    [
        ("utf-16-be", "utf-16", "\ufeff"),
        ("utf-16-le", "utf-16", "\ufeff"),
        ("cp1252", "cp1252", ""),
    ],
)
def test_in_place_keeps_the_encoding_the_permissions_and_a_copy(cli, codec, flag, bom):
    path, before = Path("a.txt"), f"{bom}and teh café\r\nis open".encode(codec)
    path.write_bytes(before)
    Path("map.tsv").write_text("teh\tthe\n", flag)
    path.chmod(0o640)
    mode = path.stat().st_mode
    assert cli("correct", path, "--in-place", "--encoding", flag, *MAP).code == 0
    assert path.read_bytes() == f"{bom}and the café\r\nis open".encode(codec)
    assert (path.stat().st_mode, Path("a.txt.bak").read_bytes()) == (mode, before)


def test_a_second_run_on_a_folder_leaves_the_files_and_their_copies_alone(cli):
    Path("d").mkdir()
    Path("d/a.txt").write_text("I love teh river\n")
    cli("correct", "d", "--in-place", *MAP)
    written = os.stat("d/a.txt").st_mtime_ns
    assert "Skipped 1 file" in cli("correct", "d", "--in-place", "--force", *MAP).err
    found = {path.name: path.read_text() for path in Path("d").iterdir()}
    assert found == {"a.txt": "I love the river\n", "a.txt.bak": "I love teh river\n"}
    assert os.stat("d/a.txt").st_mtime_ns == written


@pytest.mark.skipif(os.name != "posix", reason="links need a privilege on Windows")
def test_in_place_follows_a_link_and_with_force_keeps_no_copy(cli):
    Path("a.txt").write_text("I love teh river\n")
    Path("b.txt").symlink_to("a.txt")
    cli("correct", "b.txt", "--in-place", "--force", *MAP)
    assert Path("b.txt").is_symlink() and Path("a.txt").read_text() == "I love the river\n"
    assert not list(Path().glob("*.1.txt"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--in-place", "standard input"),
        ("--in-place --text teh", "--text"),
        ("--in-place a.txt a.gz", "compressed"),
        ("--in-place a.txt --encoding-errors replace", "could be lost"),
        ("--in-place a.txt --encoding ascii --accents", "has no 'é'"),
        ("--in-place a.txt --format csv --field 1", "CSV records"),
        ("--diff a.txt --encoding cp1252", "UTF-8"),
        ("--check --diff a.txt", "does not go with"),
        ("--force a.txt", "needs --in-place"),
    ],
)
def test_what_cannot_be_done_safely_is_refused(cli, arguments, cause):
    text = b"and the cafe is open\n"
    Path("a.txt").write_bytes(text)
    Path("a.gz").write_bytes(gzip.compress(text))
    result = cli("correct", *arguments.split(), *(() if "--accents" in arguments else MAP))
    assert result.code in (1, 2) and cause in result.err
    assert Path("a.txt").read_bytes() == text and not Path("a.txt.bak").exists()


@pytest.mark.parametrize(
    ("of_list", "of_text"),
    [
        ("utf-8-sig", "utf-8"),
        ("utf-16", "utf-8"),
        ("utf-8", "utf-16"),
        ("utf-8", "cp1252"),
        ("cp1252", "cp1252"),
    ],
)
def test_a_list_of_words_need_not_have_the_encoding_of_the_text(cli, of_list, of_text):
    Path("a.txt").write_text("I love the rivér and the kind queen.\n", of_text)
    Path("words.txt").write_bytes("rivér\r\nother\r\n\r\n".encode(of_list))
    command = "correct", "a.txt", "--check", "--encoding", of_text, *EAGER
    assert "rivér -> river" in cli(*command).out
    assert cli(*command, "--words", "words.txt").code == 0
