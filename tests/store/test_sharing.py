"""What a file that is passed on gives away: no more than it needs in order to run."""

import base64
import json
import os
import random
import re
import stat
import zlib
from pathlib import Path

import numpy as np
import pytest
from toys import toy

import rnncli
from rnncli.errors import Interrupted

SECRET = "mail quixotry@jk.zz, key 8675309-XQJZ-31337\n"
RUN = {"hidden": 8, "steps": 2, "batch_size": 4, "window": 2_000, "threads": 1}
rng = random.Random(0)
PHONES = [f"555-{number:07}" for number in rng.sample(range(10**7), 300)]
FILLER = [" ".join(rng.choices(["the", "red", "fox", "ran", "on"], k=9)) + "\n" for _ in range(99)]


def page_data(path):
    return json.loads(
        re.search(r'\{"config".*\}(?=\s*</script>)', Path(path).read_text("utf-8"))[0]
    )


@pytest.fixture
def private():
    """A model of a corpus with a rare word, a pasted line and a list of numbers."""
    path = Path("ann-lee/payroll.txt")
    path.parent.mkdir()
    lines = [*FILLER, *[SECRET] * 4, "the zyzzyva ran\n", *(phone + "\n" for phone in PHONES)]
    path.write_text("".join(random.Random(1).sample(lines, len(lines))))
    return rnncli.train(path.resolve(), lines=True, ngrams=6, valid_fraction=0, **RUN)


@pytest.mark.parametrize("name", ["a.npz", "a.html", "a.vec", "a.onnx"])
def test_no_export_has_a_private_string_or_an_exact_hash(private, name):
    if name.endswith("onnx"):
        pytest.importorskip("onnx")
    private.export(name)
    content = Path(name).read_bytes()
    for encoded in re.findall(rb'"([A-Za-z0-9+/]{40,}=*)"', content):
        content += base64.b64decode(encoded + b"===")
    for text in "zyzzyva", "quixotry", "payroll", "ann-lee", Path.cwd().name, *PHONES:
        assert text.encode() not in content
    assert not any(zlib.crc32(p.encode()).to_bytes(4, "little") in content for p in PHONES)
    assert {"zyzzyva", "quixotry"} <= private.data.words.keys()


def test_the_ngrams_do_not_spell_out_a_line_that_was_pasted(private):
    tokens = private.data.vocabulary.tokens
    found = {"".join(tokens[n] for n in row[::-1] if n >= 0) for row in private.data.ngrams.table}
    assert "red fo" in found and not {"quix", "@jk", "XQJ", "5309-"} & found


def test_the_filter_has_every_line_and_one_guess_in_twenty(private):
    private.export("a.npz"), private.export("a.html")
    shared = rnncli.load("a.npz").data
    assert base64.b64decode(page_data("a.html")["lineFilter"]) == shared.line_filter.tobytes()
    known, guesses = (
        np.array([zlib.crc32(line.encode()) for line in lines], np.uint32)
        for lines in (PHONES, [f"555-{n:07}" for n in range(0, 10**7, 211)])
    )
    assert shared.has_lines(known).all() and 0.04 < shared.has_lines(guesses).mean() < 0.06
    assert private.data.has_lines(guesses).mean() < 0.001

    Path("more.txt").write_text("".join(f"no. {n}\n" for n in range(2_000)))
    rnncli.train("more.txt", init="a.npz", steps=1).export("b.npz")
    tuned = rnncli.load("b.npz").data
    known = np.append(known, np.uint32(zlib.crc32(b"no. 7")))
    assert tuned.has_lines(known).all() and tuned.has_lines(guesses).mean() < 0.12


def test_a_page_that_would_recite_its_corpus_needs_a_flag(cli):
    toy("my pin is 1234\nmy door code is 77\n")
    assert cli("export", "-o", "small.npz").code == 0
    for model in "model.npz", "small.npz":
        result = cli("export", "-m", model, "-o", "a.html")
        assert result.code == 1 and "--by-heart" in result.err and not Path("a.html").exists()
    assert cli("export", "-o", "a.html", "--by-heart").code == 0


def test_a_report_has_only_base_names(cli):
    toy()
    Path("ann-lee").mkdir()
    for name in "a.txt", "b.txt":
        Path("ann-lee", name).write_text("abc\n")
    assert cli("eval", Path("ann-lee").resolve(), "--html", "r.html").code == 0
    assert "b.txt" in Path("r.html").read_text("utf-8")
    assert "ann-lee" not in Path("r.html").read_text("utf-8")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_no_file_is_more_readable_than_the_corpus(cli, monkeypatch, mode):
    modes, before = [], os.umask(0o022)
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(os.fstat(file).st_mode & 0o777))
    Path("a.txt").write_text("".join(FILLER))
    Path("a.txt").chmod(mode)
    Path("model.npz").write_text("an earlier file, which anyone may read")
    try:
        with pytest.raises(Interrupted):
            rnncli.train("a.txt", output="stopped.npz", stop=lambda: True, **RUN)
        rnncli.train("a.txt", **RUN).save("saved.npz")
        cli("train", "a.txt", "--steps", 1, "--force"), cli("build-vocab", "a.txt")
        cli("export", "-o", "a.html"), cli("eval", "a.txt", "--html", "r.html")
    finally:
        os.umask(before)
    assert len(os.listdir()) == 7 and set(modes) == {mode}
    assert {stat.S_IMODE(os.stat(name).st_mode) for name in os.listdir()} == {mode}
