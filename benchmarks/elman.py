"""Elman's "Finding Structure in Time" (1990), with rnncli's own commands on generated data.

    python benchmarks/elman.py [xor] [letters] [words] [grammar] [recall]

It prints the figures of docs/experiments.md, and draws its plots into docs/images/.
"""

import json
import math
import random
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from statistics import mean

import matplotlib
import numpy as np
from matplotlib.figure import Figure

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#999999"
CELLS = {"jordan": GREY, "elman": ORANGE, "gru": "#009e73", "lstm": BLUE}
SETTINGS = {
    "cell": "elman",
    "embedding": 0,
    "hidden": 32,
    "batch_size": 16,
    "window": 24,
    "lr": 0.01,
    "clip": 0.5,
    "dropout": 0,
    "weight_decay": 0,
    "valid_fraction": 0,
    "threads": 1,
}

SYLLABLES = ["ba", "dii", "guuu"]
STORY = "many years ago a boy and girl lived by the sea they played happily there"
WORDS = STORY.split()
HUMANS, ANIMALS = ["man", "woman", "boy", "girl"], ["cat", "dog", "mouse", "lion"]
FOOD, FRAGILE = ["bread", "cookie", "sandwich"], ["glass", "plate", "vase"]
NOUNS = HUMANS + ANIMALS + FOOD + FRAGILE
SENTENCES = [  # subjects, verbs, objects
    (HUMANS + ANIMALS, ["sleep", "think", "eat", "see"], [""]),
    (FOOD + FRAGILE, ["move"], [""]),
    (FRAGILE, ["break"], [""]),
    (HUMANS + ANIMALS, ["see", "smell", "move"], NOUNS),
    (HUMANS + ANIMALS, ["eat"], FOOD),
    (HUMANS + ANIMALS, ["break", "smash"], FRAGILE),
    (HUMANS + ANIMALS, ["chase", "like"], HUMANS + ANIMALS),
]
VERBS = sorted({verb for _, verbs, _ in SENTENCES for verb in verbs})
KEYS, GAPS = "abcd", [1, 2, 4, 8, 16, 32, 64, 128, 256]
LONGEST_TRAINED = 32


def rnncli(*arguments, text=""):
    """Run a command in the current folder, with `text` as its input, and read its JSON."""
    command = [sys.executable, "-m", "rnncli", *arguments, "--json"]
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def train(text, *switches, **settings):
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in (SETTINGS | settings).items()]
    rnncli("train", "-", "--quiet", "--force", *switches, *flags, text=text)


def score(text):
    """A row for each token of `text`, without the closing line end."""
    return rnncli("eval", "--per-token", text=text)[:-1]


def bits(text):
    return [row["bits"] for row in score(text)]


def xor_text(rng, triples):
    pairs = [(rng.getrandbits(1), rng.getrandbits(1)) for _ in range(triples)]
    return "".join(f"{a}{b}{a ^ b}" for a, b in pairs)


def xor(figure, steps=1500):
    """Two random bits, then their exclusive or: only every third bit can be predicted."""
    rng = random.Random(0)
    train(xor_text(rng, 30_000), steps=steps)
    costs = bits(xor_text(rng, 2000))
    axes = figure.subplots()
    axes.plot(range(1, 13), np.reshape(costs, (-1, 12)).mean(axis=0), "o-", color=BLUE)
    axes.set(xlabel="place in a cycle of twelve bits", ylabel="mean loss (bits)")
    axes.set(title="Temporal XOR", xticks=range(1, 13))
    first, second, third = (mean(costs[n::3]) for n in range(3))
    return {"first": first, "second": second, "third": third, "mean": mean(costs), "floor": 2 / 3}


def letters(figure, steps=500):
    """Syllables in random order: a consonant is a choice of three, and settles its vowels."""
    rng = random.Random(0)
    train("".join(rng.choices(SYLLABLES, k=30_000)), steps=steps)
    text = "".join(rng.choices(SYLLABLES, k=2000))
    costs = bits(text)
    is_consonant = [letter in "bdg" for letter in text]
    draw_letters(figure, "ba, dii, guuu", text, costs, is_consonant)
    return {
        "consonants": np.mean(costs, where=is_consonant),
        "vowels": np.mean(costs, where=np.logical_not(is_consonant)),
        "mean": mean(costs),
        "floor": math.log2(3) / 3,
    }


def words(figure, steps=1000):
    """Words in random order, with no spaces: the loss shows where each one starts."""
    rng = random.Random(0)
    train("".join(rng.choices(WORDS, k=30_000)), steps=steps, hidden=64)
    chosen = rng.choices(WORDS, k=2000)
    costs = bits("".join(chosen))
    is_first = [n == 0 for word in chosen for n in range(len(word))]
    draw_letters(figure, "Words without spaces", "".join(chosen), costs, is_first)
    by_word = np.split(costs, np.flatnonzero(is_first)[1:])
    return {
        "first letters": np.mean(costs, where=is_first),
        "other letters": np.mean(costs, where=np.logical_not(is_first)),
        "words that peak at the first": mean(float(word.argmax() == 0) for word in by_word),
    }


def draw_letters(figure, title, text, costs, is_first, shown=54):
    axes = figure.subplots()
    colours = [ORANGE if first else BLUE for first in is_first[:shown]]
    axes.bar(range(shown), costs[:shown], color=colours)
    axes.set_xticks(range(shown), text[:shown])
    axes.set(title=title, xlabel="first letters are orange", ylabel="loss (bits)", xmargin=0.01)


def grammar_text(rng, sentences):
    forms = rng.choices(SENTENCES, k=sentences)
    return " ".join(rng.choice(slot) for form in forms for slot in form)


def grammar(figure, steps=1000):
    """Short sentences, run together. A word's vector is the mean of the states it leads to."""
    rng = random.Random(0)
    train(grammar_text(rng, 20_000), level="word", steps=steps, hidden=64, optimizer="sgd", lr=0.3)
    text = grammar_text(rng, 360)
    rnncli("trace", text, "--save", "trace.npz")
    states = np.load("trace.npz")["a"][1:]  # x<1> is the start, so word t is read at step t + 1
    read = np.array(text.split()[:-1])
    tree = cluster({word: states[read == word].mean(axis=0) for word in NOUNS + VERBS})
    figure.set_figheight(5.5)
    axes, order = figure.subplots(), leaves(tree)
    draw_tree(axes, tree, order)
    axes.set_yticks(range(len(order)), order)
    for label in axes.get_yticklabels():
        label.set_color(ORANGE if label.get_text() in VERBS else BLUE)
    axes.set(title="Nouns (blue) and verbs (orange)", xlabel="distance between clusters", xmargin=0)
    return {f"cluster {n}": " ".join(leaves(half)) for n, half in enumerate(tree[:2], 1)}


def cluster(vectors):
    """Join the nearest two clusters, by Ward's distance, into (left, right, distance)."""

    def distance(left, right):
        a, b = (np.array([vectors[word] for word in leaves(tree)]) for tree in (left, right))
        weight = 2 * len(a) * len(b) / (len(a) + len(b))
        return math.sqrt(weight) * np.linalg.norm(a.mean(axis=0) - b.mean(axis=0))

    trees = list(vectors)
    while len(trees) > 1:
        pairs = [(a, b, distance(a, b)) for n, a in enumerate(trees) for b in trees[:n]]
        nearest = min(pairs, key=lambda pair: pair[2])
        trees = [tree for tree in trees if tree not in nearest[:2]] + [nearest]
    return trees[0]


def leaves(tree):
    return [tree] if isinstance(tree, str) else leaves(tree[0]) + leaves(tree[1])


def draw_tree(axes, tree, order):
    """Draw a dendrogram, and give the place of its root."""
    if isinstance(tree, str):
        return 0, order.index(tree)
    (x0, y0), (x1, y1) = (draw_tree(axes, half, order) for half in tree[:2])
    axes.plot([x0, tree[2], tree[2], x1], [y0, y0, y1, y1], color=GREY)
    return tree[2], (y0 + y1) / 2


def recall_line(key, gap):
    return f"{key}{'-' * (gap - 1)}?{key}"


def recall_losses():
    """For each gap, the recalled key's loss in bits."""
    text = "".join(recall_line(key, gap) + "\n" for gap in GAPS for key in KEYS)
    costs = [key["bits"] for cue, key in pairwise(score(text)) if cue["token"] == "?"]
    return np.reshape(costs, (len(GAPS), -1)).mean(axis=1)


def recall_gradient(gap):
    """How much of the last step's gradient reaches the step that read the key."""
    steps = rnncli("trace", recall_line(KEYS[0], gap))[0]["steps"]
    return steps[1]["last_gradient"] / steps[-1]["last_gradient"]


def recall(figure, steps=1500):
    """Lines like `c---?c`: one of four keys, a gap, and the key again. A guess costs 2 bits."""
    rng = random.Random(0)
    gaps = [round(LONGEST_TRAINED ** rng.random()) for _ in range(20_000)]  # mostly short
    text = "".join(recall_line(rng.choice(KEYS), gap) + "\n" for gap in gaps)
    left, right = figure.subplots(ncols=2, sharex=True)
    results = {}
    for (cell, colour), marker in zip(CELLS.items(), "sD^o", strict=True):
        train(text, "--lines", cell=cell, steps=steps, window=64, lr=0.003)
        losses, reaches = recall_losses(), [recall_gradient(gap) for gap in GAPS]
        left.semilogx(GAPS, losses, marker=marker, color=colour, label=cell)
        right.loglog(GAPS, reaches, marker=marker, color=colour)
        results[f"{cell}, bits"] = " ".join(f"{loss:.2f}" for loss in losses)
        results[f"{cell}, gradient"] = " ".join(f"{reach:.2g}" for reach in reaches)
    for axes in left, right:
        axes.axvline(LONGEST_TRAINED, color=GREY, linestyle=":")
    left.set_xticks(GAPS, GAPS)
    left.minorticks_off()
    left.set(title="Loss of the recalled key", xlabel="gap", ylabel="bits")
    right.set(title="Gradient at the key, over that at the end", xlabel="gap", ylim=(1e-12, 100))
    left.legend(frameon=False)
    return {"gaps": " ".join(map(str, GAPS))} | results


def main(names):
    experiments = {run.__name__: run for run in (xor, letters, words, grammar, recall)}
    if not set(names) <= experiments.keys():
        sys.exit(__doc__)
    matplotlib.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    for name in names or experiments:
        figure = Figure(figsize=(8, 3), layout="constrained")
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            results = experiments[name](figure)
        figure.savefig(IMAGES / f"elman-{name}.png", dpi=100)
        for what, value in results.items():
            print(name, what, value if isinstance(value, str) else f"{value:.3f}", sep="\t")


if __name__ == "__main__":
    main(sys.argv[1:])
