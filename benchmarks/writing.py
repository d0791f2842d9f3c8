"""Styles, constraints and the page: writing.py CORPORA [styles] [rhymes] [copies] [pages]

It needs the default models that quality.py leaves in build/quality/.
"""

import shutil
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import mean

import gcide
from common import header, machine, row, run
from quality import MODELS

import rnncli

POEM = r"(\w{5}，\w{4}[秋流愁樓舟頭]。){2}"
SOURCE_BYTES, WRITTEN = 50_000_000, 2_000


def styles(corpora, scratch):
    """Whether the classifier gives a written name the language that was asked for."""
    train, test = (corpora / f"surnames/{part}.tsv" for part in ("train", "test"))
    model = rnncli.train(train, label_column="1", lines=True)
    classifier = rnncli.load(MODELS / "surnames.npz")
    counts = Counter(line.split("\t")[0] for line in train.read_text("utf-8").splitlines())
    languages = [language for language, _ in counts.most_common(6)]
    real = [line.split("\t") for line in test.read_text("utf-8").splitlines()]

    def report(title, names_for):
        shares = (mean(classifier.label(n).label == k for n in names_for(k)) for k in languages)
        row(
            title, ", ".join(f"{k} {share:.0%}" for k, share in zip(languages, shares, strict=True))
        )

    def written(language, guidance):
        samples = model.samples(label=language, guidance=guidance, count=500, random_seed=0)
        return [sample.text for sample in samples]

    report("Real names that are classified rightly", lambda k: [n for of, n in real if of == k])
    for guidance in 0, 1, 2:
        report(f"Names written with a guidance of {guidance}", partial(written, guidance=guidance))
    losses = [model.evaluate(test, field="2", label_column=column).loss for column in (None, "1")]
    row("Test loss without the label; with it", "{:.3f}; {:.3f}".format(*losses))


def rhymes(corpora, scratch):
    model = rnncli.load(MODELS / "tang.npz")
    for no_repeat in None, 1:
        poems = model.samples(pattern=POEM, no_repeat=no_repeat, count=100, random_seed=0)
        same = sum(poem.text[10] == poem.text[22] for poem in poems)
        row(
            f"Poems that rhyme a character with itself, with no_repeat={no_repeat}",
            f"{same} of 100",
        )


def copies(corpora, scratch):
    text, source = (gcide.corpus() / "train.txt").read_text("utf-8"), scratch / "source.txt"
    source.write_text((text + text[::-1])[:SOURCE_BYTES], "utf-8")
    del text  # or the command would seem to have taken this memory too
    done = run("sample", "-m", MODELS / "shakespeare.npz", "--no-copy", 20, "--source", source)
    row("`--no-copy 20` with a source of 50 MB", f"{done.seconds:.1f} s, {done.megabytes:.0f} MB")


def pages(corpora, scratch):
    from playwright.sync_api import sync_playwright

    for name in "names", "shakespeare":
        rnncli.load(MODELS / f"{name}.npz").export(scratch / f"{name}.html")
        row(f"The page of `{name}`", f"{(scratch / f'{name}.html').stat().st_size / 1e6:.2f} MB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((scratch / "shakespeare.html").as_uri())
        page.fill("#length", str(WRITTEN))
        began = time.perf_counter()
        page.click("#write")
        page.wait_for_selector("#samples[aria-busy=false]")
        row(
            "Characters that it writes in a second",
            f"{WRITTEN / (time.perf_counter() - began):.0f}",
        )


if __name__ == "__main__":
    print(machine())
    header("Measure", "Result")
    parts = {part.__name__: part for part in (copies, styles, rhymes, pages)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:] or parts:
            parts[name](Path(sys.argv[1]), Path(folder))
