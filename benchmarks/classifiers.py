"""Classifiers that have few examples, and ones that give several labels.

    python benchmarks/classifiers.py small CORPORA    # the folder that holds trec/
    python benchmarks/classifiers.py tags             # needs apt-cache and scikit-learn

Any further arguments are given to `rnncli train`.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from common import header, machine, row, run

DRAWS, SIZES, BINS = 5, (200, 1_000), 10
TAGS, TEST_SHARE = 30, 5  # one source package in five is for the test


def train(path, *flags):
    """The model's path, the run's last event, and its time."""
    output = path.with_suffix(".npz")
    finished = run("train", path, "--task", "classify", "-o", output, "--force", "-q", *flags)
    return output, finished.records[-1], finished.seconds


def label(model, texts):
    path = model.with_name("texts.txt")
    path.write_text("\n".join(texts) + "\n", "utf-8")
    return run("label", path, "-m", model).records


def calibration_error(probabilities, right):
    """How far the accuracy in each tenth of the probabilities is from their mean, on average."""
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return np.abs(np.bincount(bins, right - probabilities)).sum() / len(right)


def graded(model, lines):
    """The accuracy and the calibration error on lines of a label, a tab and a text."""
    labels, texts = zip(*(line.split("\t") for line in lines), strict=True)
    answers = label(model, texts)
    right = np.array([answer["label"] for answer in answers]) == labels
    return right.mean(), calibration_error(np.array([a["probability"] for a in answers]), right)


def small_sets(folder, corpora, *flags):
    lines, test = (
        Path(corpora, "trec", name).read_text("utf-8").splitlines()
        for name in ("train.tsv", "test.tsv")
    )
    header("Examples", "Accuracy", "Its range", "Worst calibration error", "`train` said", "Time")
    for size in (*SIZES, len(lines)):
        results, path = [], folder / "trec.tsv"
        for seed in range(DRAWS if size < len(lines) else 1):
            drawn = random.Random(seed).sample(lines, size) if size < len(lines) else lines
            path.write_text("\n".join(drawn) + "\n", "utf-8")
            model, done, seconds = train(path, "--pretokenized", *flags)
            results.append((*graded(model, test), done["valid_accuracy"], seconds))
        accuracy, error, said, seconds = np.array(results).T
        row(
            f"{size:,}",
            f"{accuracy.mean():.3f}",
            f"{accuracy.min():.3f}–{accuracy.max():.3f}",
            f"{error.max():.3f}",
            f"{said.mean():.3f}",
            f"{seconds.mean():.0f} s",
        )


def debian_packages():
    """Training and test pairs of a description and its tags. No source package is in both."""
    index = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, check=True).stdout
    packages = []
    for paragraph in index.decode().split("\n\n"):
        fields = dict(re.findall(r"^([\w-]+): (.*(?:\n .*)*)", paragraph, re.MULTILINE))
        text = fields.get("Description") or fields.get("Description-en")
        if text and "Tag" in fields:
            source = fields.get("Source", fields["Package"]).split()[0]
            tags = {tag.strip() for tag in fields["Tag"].split(",")}
            packages.append((fields["Package"], source, " ".join(text.split()), sorted(tags)))
    packages.sort()
    common = dict(Counter(tag for *_, tags in packages for tag in tags).most_common(TAGS))
    training, test = [], []
    for _, source, text, tags in packages:
        part = training if zlib.crc32(source.encode()) % TEST_SHARE else test
        part.append((text, [tag for tag in tags if tag in common]))
    return training, test


def svm_answers(training, texts, **features):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    binarizer = MultiLabelBinarizer()
    svm = make_pipeline(TfidfVectorizer(**features), OneVsRestClassifier(LinearSVC()))
    svm.fit([text for text, _ in training], binarizer.fit_transform([tags for _, tags in training]))
    return binarizer.inverse_transform(svm.predict(texts))


def micro_and_macro_f1(true, answers):
    from sklearn.metrics import f1_score
    from sklearn.preprocessing import MultiLabelBinarizer

    encode = MultiLabelBinarizer().fit(true).transform
    return [f1_score(encode(true), encode(answers), average=mean) for mean in ("micro", "macro")]


def labels_over_a_half(model, texts):
    return [
        [k for k, p in answer["probabilities"].items() if p > 0.5] for answer in label(model, texts)
    ]


def debian_tags(folder, *flags):
    training, test = debian_packages()
    texts, true = map(list, zip(*test, strict=True))
    print(f"\n{len(training):,} packages to train on, and {len(test):,} to test on")
    header("Classifier", "Micro F1", "Macro F1", "Time")

    def report(name, answers, seconds):
        row(name, *(f"{f1:.3f}" for f1 in micro_and_macro_f1(true, answers)), f"{seconds:.0f} s")

    for name, features in (
        ("words", {}),
        ("words and pairs", {"ngram_range": (1, 2), "sublinear_tf": True}),
        ("2 to 5 characters", {"analyzer": "char_wb", "ngram_range": (2, 5), "sublinear_tf": True}),
    ):
        began = time.perf_counter()
        answers = svm_answers(training, texts, **features)
        report(f"TF-IDF SVM on {name}", answers, time.perf_counter() - began)
    path = folder / "tags.jsonl"
    path.write_text("".join(json.dumps({"text": t, "labels": tags}) + "\n" for t, tags in training))
    model, _, seconds = train(path, "--multi-label", "--level", "word", *flags)
    report("rnncli", labels_over_a_half(model, texts), seconds)


if __name__ == "__main__":
    parts = {"small": small_sets, "tags": debian_tags}
    if len(sys.argv) < 2 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        parts[sys.argv[1]](Path(folder), *sys.argv[2:])
