"""Train with the flags shown and score the test split: quality.py CORPORA [ROW…]

The models stay in build/quality/, where the rows `adapt`, `copying` and `plot` find them.
The row `bfloat16` trains on each corpus in both precisions, and `bfloat16:ROW` does so for one row.
"""

import math
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import baselines
import gcide
import python_source
from common import THREADS, header, machine, row, run

import rnncli

ROOT = Path(__file__).parent.parent
MODELS = ROOT / "build/quality"
WORDS = partial(baselines.svm_accuracy, token_pattern=r"\S+", ngram_range=(1, 2))
LETTERS = partial(baselines.svm_accuracy, analyzer="char_wb", ngram_range=(1, 4))

# name: corpus, flags, the key of eval --json, and a baseline
ROWS = {
    "shakespeare": ("shakespeare", "", "loss", None),
    "lstm": ("shakespeare", "--epochs 3", "loss", None),
    "lstm-plain": ("shakespeare", "--epochs 3 --ngrams 0", "loss", None),
    "gru": ("shakespeare", "--epochs 3 --cell gru", "loss", None),
    "elman": ("shakespeare", "--epochs 3 --cell elman", "loss", None),
    "shakespeare-short": ("shakespeare", "--minutes 0.25", "loss", None),
    "shakespeare-64": ("shakespeare", "--hidden 64", "loss", None),
    "python": ("python", "--format text", "loss", None),
    "ptb-characters": ("ptb", "", "loss", None),
    "ptb": ("ptb", "--pretokenized --valid VALID --epochs 4", "perplexity", None),
    "ptb-long": ("ptb", "--pretokenized --valid VALID --minutes 15", "perplexity", None),
    "gcide": ("gcide", "", "loss", None),
    "gcide-subwords": ("gcide", "--level subword", "loss", None),
    **{f"gcide-{n}": ("gcide", f"--minutes {n}", "loss", None) for n in gcide.MINUTES},
    "shiji": ("shiji", "", "perplexity_known", None),
    "tang": ("tang", "--lines", "perplexity_known", None),
    "names": ("names", "--lines", "loss", None),
    "names-plain": ("names", "--lines --ngrams 0", "loss", None),
    "400-names": ("names", "--lines", "loss", baselines.bigram_loss),
    "ud-chinese": (
        "ud-chinese",
        "--task tag --valid VALID",
        "accuracy",
        baselines.commonest_tag_accuracy,
    ),
    "weibo-ner": ("weibo-ner", "--task tag --valid VALID", "f1", baselines.commonest_tag_f1),
    "trec": ("trec", "--task classify --pretokenized", "accuracy", WORDS),
    "surnames": ("surnames", "--task classify", "accuracy", LETTERS),
}
ADAPTED = "shakespeare", "python", "ptb", "shiji"
ARCHIVED = "shakespeare", "python", "ptb-characters", "shiji", "gcide"
FETCHED = {"gcide": gcide.corpus, "python": python_source.corpus}
ROUNDED = "shakespeare", "ptb", "shiji", "tang", "names", "ud-chinese", "weibo-ner"
ROUNDED += "trec", "surnames"
COPIED_RUN, SAMPLE_LENGTH = 40, 50_000  # characters


def files_and_flags(corpora, name):
    """A row's training file, its test file, and the flags for `train`."""
    corpus, flags, _, _ = ROWS[name]
    train = next(
        (FETCHED[corpus]() if corpus in FETCHED else Path(corpora, corpus)).glob("train.*")
    )
    valid, test = train.with_stem("valid"), train.with_stem("test")
    if name == "400-names":
        names, train = train.read_text().splitlines(keepends=True), MODELS / "400-names.txt"
        train.write_text("".join(names[:: len(names) // 400][:400]))
    given = [valid if flag == "VALID" else flag for flag in flags.split()]
    return train, test, [*given, "--threads", THREADS, "--force", "-q"]


def measure(corpora, name):
    (_, flags, key, baseline), model = ROWS[name], MODELS / f"{name}.npz"
    train, test, given = files_and_flags(corpora, name)
    training = run("train", train, *given, "-o", model)
    score = run("eval", test, "-m", model).records[0][key]
    if name.startswith("gcide"):
        gcide.note(name, score)
    notes = []
    if "--task" not in flags:
        alone = run("eval", test, "-m", model, "--no-cache").records[0][key]
        notes += [f"{alone:#.4g} with no cache"]
    if baseline:  # in a process of its own, or later runs would inherit its peak memory
        with ProcessPoolExecutor(1) as pool:
            notes += [f"baseline {pool.submit(baseline, train, test).result():.3f}"]
    if name == "400-names":
        samples = [
            record["text"]
            for record in run("sample", "-m", model, "-n", 1000, "--random-seed", 0).records
        ]
        known = set(train.read_text().splitlines())
        notes += [f"{sum(text not in known for text in samples) / 1000:.0%} of samples are new"]
    notes += [f"file {model.stat().st_size / 1e6:.0f} MB"]
    cost = f"{training.seconds:.0f} s", f"{training.megabytes:.0f} MB"
    row(name, f"`{flags}`" if flags else "none", f"{key} {score:#.4g}", *cost, ", ".join(notes))


def kenlm(name, order):
    """KenLM on the large corpus, with the tokens of the row of that name."""
    with ProcessPoolExecutor(1) as pool:
        loss, seconds, size = pool.submit(gcide.kenlm, order, MODELS / f"{name}.npz").result()
    gcide.note(f"{name}-kenlm", loss)
    cost = f"{seconds:.0f} s", "", f"file {size / 1e6:.0f} MB"
    row(f"{name}, by KenLM", f"order {order}", f"loss {loss:#.4g}", *cost)


def rounding(corpora, names):
    """The rise in test loss from training in bfloat16, with the same seed and the same plan."""
    header("Run", "Test loss in float32", "In bfloat16", "Rise", "Time in float32", "In bfloat16")
    for name in names:
        (train, test, given), losses, times = files_and_flags(corpora, name), [], []
        for precision in "float32", "bfloat16":
            model = MODELS / f"{name}-trained-in-{precision}.npz"
            training = run("train", train, *given, "--precision", precision, "-o", model)
            losses.append(run("eval", test, "-m", model).records[0]["loss"])
            times.append(f"{training.seconds:.0f} s")
        row(name, *(f"{loss:.4f}" for loss in losses), f"{losses[1] - losses[0]:+.4f}", *times)


def adaptation(corpora):
    header("Model", "Loss", "With `--adapt`", "Time")
    for name in ADAPTED:
        scoring = "eval", files_and_flags(corpora, name)[1], "-m", MODELS / f"{name}.npz"
        fixed, adapted = run(*scoring), run(*scoring, "--adapt")
        losses = (f"{done.records[0]['loss']:#.4g}" for done in (fixed, adapted))
        row(name, *losses, f"{adapted.seconds:.0f} s")


def zpaq(corpora):
    """An archiver's loss is what the test text adds to the archive of the training text."""
    header("Corpus", "zpaq, in nats a character")
    for name in ARCHIVED:
        train, test = (path.read_bytes() for path in files_and_flags(corpora, name)[:2])
        sizes = []
        for content in train, train + test:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "text").write_bytes(content)
                command = "zpaq", "a", "out.zpaq", "text", "-m5", "-t1"
                subprocess.run(command, cwd=folder, check=True, capture_output=True)
                sizes.append(Path(folder, "out.zpaq").stat().st_size)
        row(name, f"{(sizes[1] - sizes[0]) * 8 * math.log(2) / len(test.decode()):.3f}")


def swaps(corpora):
    """Lines scored alone: their loss, and how often one beats its copy with two words swapped."""
    model, rng, pairs = rnncli.load(MODELS / "shakespeare.npz"), random.Random(0), []
    lines = Path(corpora, "shakespeare/test.txt").read_text("utf-8").splitlines()
    for words in (line.split() for line in lines if len(line.split()) > 4):
        n = rng.randrange(1, len(words) - 2)
        swapped = [*words[:n], words[n + 1], words[n], *words[n + 2 :]]
        pairs.append((" ".join(words), " ".join(swapped)))
    header("`shakespeare` by lines", "Loss", "Real line wins")
    for title, cache in ("With the cache", True), ("Without", False):
        scores = model.score_all(lines, cache=cache)
        loss = -sum(s.log_prob for s in scores) / sum(s.tokens for s in scores)
        real, other = (model.score_all(texts, cache=cache) for texts in zip(*pairs, strict=True))
        wins = sum(a.bits < b.bits for a, b in zip(real, other, strict=True))
        row(title, f"{loss:.4f}", f"{wins / len(pairs):.1%}")


def copying(corpora):
    """The share of a long sample that is in a run of COPIED_RUN characters from the corpus."""
    header("Model", "Copied")
    for name in "lstm-plain", "lstm", "shakespeare", "ptb-characters", "shiji":
        corpus = Path(corpora, ROWS[name][0], "train.txt").read_text("utf-8")
        row(name, f"{copied_share(MODELS / f'{name}.npz', corpus):.2%}")


def copied_share(model, corpus):
    flags = "--length", SAMPLE_LENGTH, "--random-seed", 0
    text = run("sample", "-m", model, *flags).records[0]["text"]
    corpus = "\n".join(line.rstrip() for line in corpus.split("\n"))  # as training cleans it
    runs = [text[t : t + COPIED_RUN] for t in range(len(text) - COPIED_RUN + 1)]
    found = set(runs).intersection(corpus[t : t + COPIED_RUN] for t in range(len(corpus)))
    places = {t + k for t, piece in enumerate(runs) if piece in found for k in range(COPIED_RUN)}
    return len(places) / len(text)


def plot():
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), dpi=110, layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("shakespeare", "ptb"), strict=True):
        history = rnncli.load(MODELS / f"{name}.npz").data.history[2:]  # after the first plunge
        for key, label, style in ("loss", "training", "-"), ("valid_loss", "held out", "o"):
            points = [(p.seconds, getattr(p, key)) for p in history if getattr(p, key)]
            axes.plot(*zip(*points, strict=True), style, markersize=4, label=label)
        axes.set(title=name, xlabel="seconds", ylabel="loss (nats a token)")
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(ROOT / "docs/images/loss-against-time.png")


def main(corpora, *names):
    MODELS.mkdir(parents=True, exist_ok=True)
    print(machine())
    header("Run", "Flags", "Test split", "Time", "Memory", "")
    others = {"adapt": partial(adaptation, corpora), "copying": partial(copying, corpora)}
    others |= {"plot": plot, "bfloat16": partial(rounding, corpora, ROUNDED)}
    others |= {"zpaq": partial(zpaq, corpora), "swaps": partial(swaps, corpora)}
    others |= {"gcide-kenlm": partial(kenlm, "gcide", 10)}
    others |= {"gcide-subwords-kenlm": partial(kenlm, "gcide-subwords", 5)}
    others |= {"gcide-plot": partial(gcide.plot, ROOT / "docs/images/loss-against-minutes.png")}
    one_row = {f"bfloat16:{name}": partial(rounding, corpora, [name]) for name in ROWS}
    for name in names or [*ROWS, *others]:
        (others | one_row).get(name, partial(measure, corpora, name))()


if __name__ == "__main__":
    main(*sys.argv[1:])
