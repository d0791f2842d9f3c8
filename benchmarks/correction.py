"""`correct` beside SymSpell, and `sample --pattern` beside free sampling: correction.py CORPORA

It needs the default models that quality.py leaves in build/quality/.
"""

import random
import re
import string
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import mean, median

from common import RNNCLI, header, machine, row
from symspellpy import SymSpell, Verbosity

import rnncli

MODELS = Path(__file__).parent.parent / "build/quality"
WORD = re.compile(r"\b[a-z]{3,}\b")
MARKS = "，。、；：？！"
NAME, POEM = "[a-z]{3,6}(don|lyn)", r"(\w{5}，\w{4}[秋流愁樓舟頭]。){2}"


def with_typos(text, seed=0):
    """One random edit in 12% of the lower-case words that have three letters or more."""
    rng = random.Random(seed)

    def edited(word):
        n, letter = rng.randrange(len(word)), rng.choice(string.ascii_lowercase)
        wrong, missing = word[:n] + letter + word[n + 1 :], word[:n] + word[n + 1 :]
        extra, swapped = (
            word[:n] + letter + word[n:],
            word[:n] + word[n : n + 2][::-1] + word[n + 2 :],
        )
        typo = rng.choice([wrong, missing, extra, swapped])
        return typo if typo != word else edited(word)

    return WORD.sub(lambda match: edited(match[0]) if rng.random() < 0.12 else match[0], text)


def fixed_and_broken(clean, noisy, corrected):
    """The share of wrong words that are now right, and of right words that are now wrong."""
    words = list(zip(clean.split(), noisy.split(), corrected.split(), strict=True))
    fixed = mean(after == true for true, before, after in words if before != true)
    broken = mean(after != true for true, before, after in words if before == true)
    return f"fixes {fixed:.1%}, breaks {broken:.2%}"


def f1_of_places(clean, restored, marks):
    """F1 for where a mark goes, counted in the characters that are not marks."""

    def places(text):
        found, count = set(), 0
        for character in text:
            if character in marks:
                found.add(count)
            else:
                count += 1
        return found

    true, guessed = places(clean), places(restored)
    return f"F1 {2 * len(true & guessed) / (len(true) + len(guessed)):.3f}"


def timed(text, *arguments):
    """What the command writes for that input, and the seconds that it takes."""
    began, command = time.perf_counter(), [*RNNCLI, *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=True)
    return done.stdout, time.perf_counter() - began


def corrected(model, text, *flags):
    """The corrected text, with its time and that time as a multiple of scoring's."""
    scoring = median(timed(text, "eval", "--per-line", "-m", model)[1] for _ in range(3))
    out, seconds = timed(text, "correct", "-m", model, *flags)
    return out, f"{seconds:.1f} s", f"{seconds / scoring:.1f}×"


def symspell(train, noisy):
    """Each lower-case word that training lacks becomes the commonest word one edit away."""
    speller = SymSpell(max_dictionary_edit_distance=1)
    for word, count in Counter(re.findall("[a-z]+", train.lower())).items():
        speller.create_dictionary_entry(word, count)

    def best(match):
        return speller.lookup(match[0], Verbosity.TOP, include_unknown=True)[0].term

    began = time.perf_counter()
    return re.sub(r"\b[a-z]{2,}\b", best, noisy), f"{time.perf_counter() - began:.1f} s"


def correction(corpora):
    header("Test text", "Result", "Time", "Against `eval --per-line`")
    train, clean = (Path(corpora, f"shakespeare/{n}.txt").read_text() for n in ("train", "test"))
    noisy, model = with_typos(clean), MODELS / "shakespeare.npz"
    out, *times = corrected(model, noisy)
    row("`shakespeare` with typos", fixed_and_broken(clean, noisy, out), *times)
    out, seconds = symspell(train, noisy)
    row("The same, by SymSpell", fixed_and_broken(clean, noisy, out), seconds, "")
    out, *times = corrected(model, clean.replace(" ", ""), "--insert", " ")
    row("`shakespeare` without spaces", f1_of_places(clean, out, " "), *times)
    clean = Path(corpora, "shiji/test.txt").read_text("utf-8")
    out, *times = corrected(
        MODELS / "shiji.npz", re.sub(f"[{MARKS}]", "", clean), "--insert", MARKS
    )
    row("`shiji` without punctuation", f1_of_places(clean, out, MARKS), *times)


def patterns():
    header("Patterns", "With `--pattern`", "To compare")
    names = rnncli.load(MODELS / "names.npz")
    free = names.samples(count=60_000, random_seed=0)
    kept = [sample for sample in free if re.fullmatch(NAME, sample.text)]
    cells = [
        f"{mean(s.log_prob for s in some):.2f}; {len({s.text for s in some[:100]})} of 100 differ"
        for some in (names.samples(pattern=NAME, count=500, random_seed=0), kept)
    ]
    row("Mean `log_prob` of names", cells[0], f"{cells[1]} (rejection, {len(kept)} kept)")

    poems, seconds = rnncli.load(MODELS / "tang.npz"), {POEM: [], None: []}
    for seed in range(3):
        for pattern, times in seconds.items():
            began = time.perf_counter()
            poems.samples(pattern=pattern, count=100, random_seed=seed)
            times.append(time.perf_counter() - began)
    bound, free = map(median, seconds.values())
    row("100 poems", f"{bound:.2f} s, which is {bound / free:.1f}×", f"{free:.2f} s (free)")


if __name__ == "__main__":
    print(machine())
    correction(sys.argv[1])
    patterns()
