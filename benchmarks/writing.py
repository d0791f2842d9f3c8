"""Samples, styles and the page: writing.py CORPORA [PART…]

The parts are samples, poems, judge, styles, rhymes, copies and pages. `judge` needs `transformers`.

It needs the default models that quality.py leaves in build/quality/.
"""

import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import mean

import gcide
from common import header, machine, row, run
from quality import MODELS, ROOT

import rnncli
from rnncli.text.word_list import WORD

POEM = r"(\w{5}，\w{4}[秋流愁樓舟頭]。){2}"
SOURCE_BYTES, WRITTEN = 50_000_000, 2_000


def hundred(model, raw, **options):
    return [s.text for s in model.samples(count=100, random_seed=0, raw=raw, **options)]


def in_runs(text, size, is_counted):
    """The share of a text that lies in those runs of characters whose start is counted."""
    starts = [t for t in range(len(text) - size + 1) if is_counted(t)]
    return len({t + k for t in starts for k in range(size)}) / len(text)


def faults(texts, corpus, size):
    """What is wrong with some samples. A run of `size` characters from the corpus is a copy."""
    pair = "「」" if "「" in corpus else '""'
    whole = re.compile(f"(?:[^{pair}]|{pair[0]}[^{pair}]*{pair[1]})*")
    broken = mean(not whole.fullmatch(text) for text in texts)
    known, words = set(WORD.findall(corpus)), WORD.findall(" ".join(texts))
    unknown = mean(word not in known for word in words) if words else 0
    cut = mean(not re.search("[.!?。！？][\"'」』]*\\s*$", text) for text in texts)
    runs = {corpus[t : t + size] for t in range(len(corpus))}
    copied = mean(in_runs(s, size, lambda t, s=s: s[t : t + size] in runs) for s in texts)
    return f"broken {broken:.0%}, new words {unknown:.1%}, cut {cut:.0%}, copied {copied:.1%}"


def samples(corpora, scratch):
    paths = {name: ROOT / f"samples/{name}.txt" for name in ("corpus", "english")}
    paths |= {name: corpora / name / "train.txt" for name in ("shakespeare", "shiji")}
    for name, path in paths.items():
        if not (MODELS / f"{name}.npz").exists():
            rnncli.train(path, output=MODELS / f"{name}.npz")
        model, corpus = rnncli.load(MODELS / f"{name}.npz"), path.read_text("utf-8")
        for raw in False, True:
            found = faults(hundred(model, raw), corpus, 10 if "。" in corpus else 20)
            row(f"`{name}`" + ", raw" * raw, found)
    model = rnncli.load(MODELS / "shakespeare.npz")
    for temperature in None, 0.5:
        long = model.samples(count=6, length=3_000, temperature=temperature, random_seed=0)
        texts = [sample.text for sample in long]
        share = mean(in_runs(s, 16, lambda t, s=s: s[t : t + 16] in s[: t + 15]) for s in texts)
        row(f"Repeats in 3,000 characters, at a temperature of {temperature}", f"{share:.1%}")


def poems(corpora, scratch):
    """A short run on `tang` as records, with a couplet on each line."""
    lines = (corpora / "tang/train.txt").read_text("utf-8").splitlines()
    model = rnncli.train([{"text": line.replace("。", "。\n")} for line in lines], epochs=1)
    regular = "|".join(rf"(?:(?:\w{{{n}}}，\w{{{n}}}。\n){{2}}){{1,2}}" for n in (5, 7))
    whole = mean(bool(re.fullmatch(regular, text + "\n")) for text in hundred(model, False))
    row("Samples that are one whole, regular poem", f"{whole:.0%}")


def judge(corpora, scratch):
    """The loss of samples under another model, in nats for each character, and their variety."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    gpt = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    model = rnncli.load(MODELS / "shakespeare.npz")
    ways = {"Default": (False, {}), "Raw, with no cache": (True, {"cache": False})}
    for title, (raw, options) in ways.items():
        texts, loss = hundred(model, raw, **options), 0
        for ids in (tokenizer("\n" + text, return_tensors="pt").input_ids for text in texts):
            with torch.no_grad():
                loss += gpt(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        pairs = [pair for text in texts for pair in pairwise(WORD.findall(text))][:4_000]
        row(title, f"loss {loss / len(''.join(texts)):.3f}, {len(set(pairs)):,} distinct pairs")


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
    for title, label, guidance in (
        ("no label", None, None),
        *(("Korean", "Korean", w) for w in (0, 1)),
    ):
        names = [
            s.text
            for s in model.samples(label=label, guidance=guidance, count=2_000, random_seed=0)
        ]
        odd = mean(len(name) < 2 or bool(re.search(r"\w[A-Z]|^[a-z]", name)) for name in names)
        row(f"Malformed names, with {title} and a guidance of {guidance}", f"{odd:.1%}")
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
    parts = {part.__name__: part for part in (copies, samples, poems, judge, styles, rhymes, pages)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:] or parts:
            parts[name](Path(sys.argv[1]), Path(folder))
