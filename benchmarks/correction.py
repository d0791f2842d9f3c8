"""`correct` and `sample --pattern` beside their baselines: correction.py CORPORA [ROW…]

It needs the default models that quality.py leaves in build/quality/. Two rows use Debian's
packages, which are unpacked in build/debian/.
"""

import argparse
import json
import random
import re
import string
import subprocess
import sys
import textwrap
import time
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from common import DEBIAN, RNNCLI, THREADS, debian, header, machine, row, run
from markdown_it import MarkdownIt
from symspellpy import SymSpell, Verbosity

import rnncli

ROOT = Path(__file__).parent.parent
WORD, LETTERS = re.compile(r"\b[a-z]{3,}\b"), re.compile(r"[^\W\d_]+")
MANUALS = "git-doc", "sqlite3-doc", "python-click-doc", "python-markdown-doc", "cmake-doc"
PAGES, PAGE_LENGTH = 12, 30_000  # of each manual; in characters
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


def with_misspellings(text):
    """One of codespell's misspellings in 12% of the lower-case words that have any."""
    rng, known = random.Random(0), defaultdict(list)
    listed = (files("codespell_lib") / "data/dictionary.txt").read_text("utf-8")
    for wrong, right in re.findall("^([a-z]+)->([a-z]+)$", listed, re.MULTILINE):
        known[right].append(wrong)
    return WORD.sub(
        lambda m: rng.choice(known[m[0]]) if m[0] in known and rng.random() < 0.12 else m[0], text
    )


def rewrapped(text):
    fill = partial(textwrap.fill, width=40, break_long_words=False, break_on_hyphens=False)
    return "\n\n".join(map(fill, text.split("\n\n"))) + "\n"


def without_accents(text):
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


FORMS = {"": str, "-upper": str.upper, "-rewrapped": rewrapped}


class Trial(NamedTuple):
    """A text to correct, where each of its words is, and what each should be."""

    text: str
    spans: list[tuple[int, int]]
    truths: list[str]


def word_for_word(clean, noisy):
    return Trial(noisy, [word.span() for word in re.finditer(r"\S+", noisy)], clean.split())


def with_wrong_spaces(clean):
    """A space is dropped after 2.5% of words, and added in as many. Joined words count as one."""
    rng, text, spans, truths = random.Random(0), "", [], []
    parts = re.split(r"(\s+)", clean.strip() + "\n")[-2::-1]  # reversed, to be popped
    while parts:
        word = true = parts.pop()
        chance, gaps = rng.random(), [m.start() for m in re.finditer(r"(?<=\w)\w", word)]
        if chance < 0.025 and parts[-1] == " " and word[-1].isalpha():
            space, following = parts.pop(), parts.pop()
            word, true = word + following, word + space + following
        elif chance > 0.975 and gaps:
            gap = rng.choice(gaps)
            word = f"{word[:gap]} {word[gap:]}"
        spans.append((len(text), len(text) + len(word)))
        truths.append(true)
        text += word + parts.pop()
    return Trial(text, spans, truths)


def fixed_and_broken(trial, edits):
    """The share of wrong words that are now right, and of right words that are now wrong.

    An edit is a start, an end and a new text. It counts for each word that it touches, so one
    that joins two right words breaks both.
    """
    starts, ends = [edit[0] for edit in edits], [edit[1] for edit in edits]
    fixed, broken = [], []
    for (start, end), true in zip(trial.spans, trial.truths, strict=True):
        before = after = trial.text[start:end]
        for a, b, new in reversed(edits[bisect_left(ends, start) : bisect_right(starts, end)]):
            if a < start or b > end:
                after = None
                break
            after = after[: a - start] + new + after[b - start :]
        if before == true:
            broken.append(after != true)
        else:
            fixed.append(after == true)
    return (f"fixes {mean(fixed):.1%}, " if fixed else "") + f"breaks {mean(broken):.2%}"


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


def written(text, *arguments):
    """What the command writes for that input."""
    command = [*map(str, [*RNNCLI, *arguments, "--threads", THREADS])]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"Failed: {' '.join(command)}\n{done.stderr}")
    return done.stdout


def edits_of(model, text, *flags):
    """The edits of `correct --json`, with offsets into the whole text."""
    edits, start = [], 0
    for line in map(
        json.loads, written(text, "correct", "-m", model, "--json", *flags).split("\n")[:-1]
    ):
        edits += [(start + e["start"], start + e["end"], e["new"]) for e in line["edits"]]
        start += len(line["original"]) + 1
    return edits


def replacements(pattern, replace, text):
    """The edits that give each match its replacement."""
    found = ((match, replace(match[0])) for match in re.finditer(pattern, text))
    return [(*match.span(), new) for match, new in found if new != match[0]]


def symspell(known, text, distance):
    """Each unknown word in one letter case becomes the commonest word within so many edits."""
    speller = SymSpell(max_dictionary_edit_distance=distance)
    for word, count in Counter(re.findall("[a-z]+", known.lower())).items():
        speller.create_dictionary_entry(word, count)

    def best(word):
        term = speller.lookup(word.lower(), Verbosity.TOP, include_unknown=True)[0].term
        return term.upper() if word.isupper() else term

    return replacements(r"\b[A-Z]{2,}\b" if text.isupper() else r"\b[a-z]{2,}\b", best, text)


def all_but_prose(page):
    """The tags, comments, entities and code of a page."""
    code = r"<(code|pre|script|style)\b.*?</\1>"
    return [found[0] for found in re.finditer(rf"(?s){code}|<!--.*?-->|<[^<>]*>|&#?\w+;", page)]


class Bench:
    """Each row's method returns rnncli's result, and one to compare it with."""

    def __init__(self, settings):
        self.settings, self.english = settings, settings.models / "shakespeare.npz"

    def first_lines(self, text):
        return "".join(text.splitlines(keepends=True)[: self.settings.lines])

    def test(self, corpus):
        return self.first_lines((self.settings.corpora / corpus / "test.txt").read_text("utf-8"))

    @cached_property
    def train(self):
        return (self.settings.corpora / "shakespeare/train.txt").read_text()

    def model(self, corpus):
        return self.settings.models / f"{corpus}.npz"

    def beside_symspell(self, trial, words=None, distance=1):
        ours = edits_of(
            self.english, trial.text, "--format", "text", *(["--words", words] if words else [])
        )
        theirs = symspell(
            self.train + (words.read_text("utf-8") if words else ""), trial.text, distance
        )
        return fixed_and_broken(trial, ours), f"SymSpell {fixed_and_broken(trial, theirs)}"

    def prose(self, damage, form=str, distance=1):
        clean = self.test("shakespeare")
        return self.beside_symspell(
            word_for_word(form(clean), form(damage(clean))), distance=distance
        )

    def wrong_spaces(self):
        return self.beside_symspell(with_wrong_spaces(self.test("shakespeare")))

    def docs(self, with_list=False):
        pages = sorted(ROOT.glob("docs/*.md"))
        text = self.first_lines("".join(page.read_text("utf-8") for page in pages))
        words = debian("wamerican") / "usr/share/dict/american-english" if with_list else None
        return self.beside_symspell(word_for_word(text, text), words)

    def inserted(self, corpus, marks):
        clean, model = self.test(corpus), self.model(corpus)
        out = written(re.sub(f"[{marks}]", "", clean), "correct", "-m", model, "--insert", marks)
        return f1_of_places(clean, out, marks), ""

    def restored(self, model, train, clean, strip, flag):
        spellings = {
            strip(word): word for word, _ in Counter(LETTERS.findall(train)).most_common()[::-1]
        }
        trial = word_for_word(clean, strip(clean))
        ours = edits_of(model, trial.text, flag)
        theirs = replacements(LETTERS, lambda word: spellings.get(word, word), trial.text)
        return fixed_and_broken(
            trial, ours
        ), f"The commonest spelling {fixed_and_broken(trial, theirs)}"

    def case(self):
        return self.restored(
            self.english, self.train, self.test("shakespeare"), str.lower, "--case"
        )

    def accents(self):
        """Spanish sayings, of which every tenth is for the test."""
        paths = sorted(debian("fortunes-es").glob("usr/share/games/fortunes/es/*.fortunes"))
        sayings = [
            s.strip() + "\n"
            for p in paths
            for s in p.read_text("utf-8").split("\n%\n")
            if s.strip()
        ]
        train = "".join(saying for n, saying in enumerate(sayings) if n % 10)
        model, path = self.settings.models / "spanish.npz", DEBIAN / "spanish.txt"
        if not model.exists():
            path.write_text(train, "utf-8")
            run("train", path, "--epochs", 3, "--threads", THREADS, "-q", "-o", model)
        clean = self.first_lines("".join(sayings[::10]))
        return self.restored(model, train, clean, without_accents, "--accents")

    def second_run(self):
        """Documents of 25 lines with typos, of which a second run should change none."""
        model = rnncli.load(self.english)
        lines = with_typos(self.test("shakespeare")).splitlines(keepends=True)
        once = [model.correct("".join(lines[n : n + 25])).text for n in range(0, 2_500, 25)]
        return f"{sum(not model.correct(text).edits for text in once)} of 100 stay the same", ""

    def outside_prose(self):
        """The pages of some of Debian's manuals, parsed again after they are corrected."""
        model, pages, edits, changed = rnncli.load(self.english), 0, 0, 0
        for package in MANUALS:
            paths = sorted(debian(package).rglob("*"))
            for path in [p for p in paths if p.suffix in (".md", ".html") and p.is_file()][:PAGES]:
                text, is_html = (
                    path.read_text("utf-8", "replace")[:PAGE_LENGTH],
                    path.suffix != ".md",
                )
                result = model.correct(text, format="html" if is_html else "markdown")
                render = str if is_html else MarkdownIt().enable("table").render
                pages, edits = pages + 1, edits + len(result.edits)
                changed += all_but_prose(render(text)) != all_but_prose(render(result.text))
        return f"{changed} of {pages} pages changed outside their prose, by {edits} edits", ""


# name: the method, and the target
ROWS = {
    **{
        f"typos{name}": (
            partial(Bench.prose, damage=with_typos, form=form),
            "Fixes within 5 points of that" if name else "79%, 0.35%",
        )
        for name, form in FORMS.items()
    },
    "misspellings": (partial(Bench.prose, damage=with_misspellings, distance=2), ""),
    **{
        f"clean{name}": (partial(Bench.prose, damage=str, form=form), "0.4%")
        for name, form in FORMS.items()
    },
    "wrong-spaces": (Bench.wrong_spaces, "80%"),
    "docs": (Bench.docs, "1%"),
    "docs-words": (partial(Bench.docs, with_list=True), "0.2%"),
    "no-spaces": (partial(Bench.inserted, corpus="shakespeare", marks=" "), "0.990"),
    "no-punctuation": (partial(Bench.inserted, corpus="shiji", marks=MARKS), "0.702"),
    "case": (Bench.case, "Better than the baseline"),
    "accents": (Bench.accents, "Better than the baseline"),
    "second-run": (Bench.second_run, "99"),
    "outside-prose": (Bench.outside_prose, "None"),
}


def patterns(models):
    header("Patterns", "With `--pattern`", "To compare")
    names = rnncli.load(models / "names.npz")
    free = names.samples(count=60_000, random_seed=0)
    kept = [sample for sample in free if re.fullmatch(NAME, sample.text)]
    cells = [
        f"{mean(s.log_prob for s in some):.2f}; {len({s.text for s in some[:100]})} of 100 differ"
        for some in (names.samples(pattern=NAME, count=500, random_seed=0), kept)
    ]
    row("Mean `log_prob` of names", cells[0], f"{cells[1]} (rejection, {len(kept)} kept)")

    poems, seconds = rnncli.load(models / "tang.npz"), {POEM: [], None: []}
    for seed in range(3):
        for pattern, times in seconds.items():
            began = time.perf_counter()
            poems.samples(pattern=pattern, count=100, random_seed=seed)
            times.append(time.perf_counter() - began)
    bound, free = map(median, seconds.values())
    row("100 poems", f"{bound:.2f} s, which is {bound / free:.1f}×", f"{free:.2f} s (free)")


def read_settings():
    names = [*ROWS, "patterns"]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("corpora", type=Path)
    add("rows", nargs="*", default=names, help=f"any of: {', '.join(names)}")
    add("--models", type=Path, default=ROOT / "build/quality", help="the folder of the models")
    add("--lines", type=int, help="use only the first so many lines of each test text")
    settings = parser.parse_intermixed_args()
    for name in set(settings.rows) - set(names):
        parser.error(f"There is no row {name}. There are: {', '.join(names)}.")
    return settings


def main():
    settings = read_settings()
    print(machine())
    bench = Bench(settings)
    if chosen := [name for name in ROWS if name in settings.rows]:
        header("Test text", "rnncli", "To compare", "Target")
    for name in chosen:
        measure, target = ROWS[name]
        row(name, *measure(bench), target)
    if "patterns" in settings.rows:
        patterns(settings.models)


if __name__ == "__main__":
    main()
