"""Every tagging scheme gives valid sequences, entities and span F1."""

import itertools
import re
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from terminal import on_terminal
from toys import records, saved, toy, trained

import rnncli
from rnncli.labelling.schemes import Transitions, scheme_of, viterbi

BY_HEART = {"hidden": 16, "steps": 60, "lr": 0.02, "dropout": 0}
WORDS = ["Ann", "met", "Bo", "van", "Lee", "Cy", "Fox", "in", "Rome"]
TYPES = ["PER", "", "PER", "PER", "PER", "PER", "PER", "", "LOC"]
SPANS = [("PER", "Ann"), ("PER", "Bo van Lee"), ("PER", "Cy Fox"), ("LOC", "Rome")]
LETTERS = {
    "BIO": "BOBIIBIOB",
    "IOB1": "IOIIIBIOI",
    "IOBES": "SOBIEBEOS",
    "BILOU": "UOBILBLOU",
    "BMES": "SOBMEBEOS",
}
GRAMMARS = {  # of one span, whose first tag has the type \1
    "BIO": r"B(\S*) (I\1 )*",
    "IOBES": r"S\S* |B(\S*) (I\1 )*E\1 ",
    "BILOU": r"U\S* |B(\S*) (I\1 )*L\1 ",
    "BMES": r"S\S* |B(\S*) (M\1 )*E\1 ",
}
SPELLINGS = list(itertools.product(LETTERS, ["-", "_", ""]))


def tags_in(scheme, separator):
    pairs = zip(LETTERS[scheme], TYPES, strict=True)
    return [letter + (separator + kind if kind and separator else "") for letter, kind in pairs]


def conll(tags, words=WORDS):
    return "".join(f"{word} {tag}\n" for word, tag in zip(words, tags, strict=True)) + "\n"


def is_valid(tags, scheme):
    grammar = GRAMMARS.get(scheme, GRAMMARS["BIO"])
    return re.fullmatch(f"(?:O |{grammar})*", " ".join(tags) + " ") is not None


def for_seqeval(sentences):
    """seqeval reads only the letters of IOBES, with hyphens."""
    return [
        [tag[0].translate(str.maketrans("MLU", "IES")) + tag[1:].replace("_", "-") for tag in tags]
        for tags in sentences
    ]


@pytest.mark.parametrize(("scheme", "separator"), SPELLINGS)
def test_answers_have_entities_and_the_files_own_scheme(cli, scheme, separator):
    model = trained(conll(tags_in(scheme, separator)), task="tag", **BY_HEART)
    answer = model.label(" ".join(WORDS))
    assert answer.tags == tags_in(scheme.replace("IOB1", "BIO"), separator)
    expected = [(kind if separator else "", text) for kind, text in SPANS]
    assert [(entity.type, entity.text) for entity in answer.entities] == expected
    model.save("model.npz")
    shown = on_terminal(cli, "label", "--text", " ".join(WORDS)).lines[0]
    assert shown.startswith("[Ann PER] met [Bo" if separator else "[Ann] met [Bo")


@pytest.mark.parametrize(("scheme", "separator"), SPELLINGS)
def test_sequences_are_valid_and_f1_is_that_of_seqeval(cli, scheme, separator):
    metrics = pytest.importorskip("seqeval.metrics")
    tags, rng = tags_in(scheme, separator), np.random.default_rng(0)
    model = toy(conll(tags), task="tag")
    lines = [rng.choice(WORDS, n).tolist() for n in rng.integers(1, 8, 40)]
    found = [model.label(" ".join(line)).tags for line in lines]
    assert all(is_valid(answer, scheme) for answer in found)
    gold = [[str(rng.choice([tag] * 20 + tags)) for tag in answer] for answer in found]
    [scores] = records(cli("eval", "--json", stdin="".join(map(conll, gold, lines))))
    assert 0 < scores["f1"] == approx(metrics.f1_score(for_seqeval(gold), for_seqeval(found)))
    assert scores["f1"] < 1


@pytest.mark.parametrize("scheme", GRAMMARS)
def test_viterbi_equals_exhaustive_search(scheme):
    labels, rng = sorted(set(tags_in(scheme, "-"))), np.random.default_rng(0)
    labels += [
        tag.replace("PER", "LOC") for tag in labels if tag.replace("PER", "LOC") not in labels
    ]
    transitions = Transitions(labels, scheme_of(labels))
    for T in 1, 2, 3, 4:
        paths = itertools.product(range(len(labels)), repeat=T)
        paths = np.array([path for path in paths if is_valid([labels[k] for k in path], scheme)])
        for log_p in rng.normal(size=(30, T, len(labels))):
            best = paths[log_p[range(T), paths].sum(axis=1).argmax()]
            assert viterbi(log_p, transitions) == best.tolist()


@pytest.mark.parametrize(
    "tags",
    [
        "NOUN VERB ADP X",
        "NN NNS IN LS SYM UH -LRB- .",
        "N O S L M V A R D P U E",
        "A B C D E I L M N O S U V",
        "S V O",
        "S M L",
        "B I N V",
        "S_sg S_pl V",
        "N_sg N_pl V_past B_adv E_prep",
    ],
)
def test_plain_tags_are_no_scheme(tags):
    assert scheme_of(tags.split()) is None
    words = [f"word{n}" for n in range(len(tags.split()))]
    model = trained(conll(tags.split(), words), task="tag")
    assert model.data.labels == sorted(tags.split())
    assert model.label(" ".join(words)).entities == []


@pytest.mark.parametrize(
    ("separator", "stray", "outcome"),
    [
        ("-", "0", "Change it to O"),
        ("", "0", "Change it to O"),
        ("-", "S-PER", "converted"),
        ("-", "B_PER", "converted"),
    ],
)
def test_a_stray_tag_is_converted_or_refused(cli, separator, stray, outcome):
    Path("a.txt").write_text(conll(tags_in("BIO", separator)) * 9 + f"so {stray}\n")
    result = cli("train", "a.txt", "--task", "tag", "--hidden", 16, "--steps", 60, "--lr", 0.02)
    notice = " ".join(result.err.split())
    assert f"a.txt, line 91: {stray!r}" in notice and outcome in notice
    assert result.code == (stray == "0")
    assert result.code or len(rnncli.load().label(" ".join(WORDS)).entities) == len(SPANS)


@pytest.mark.parametrize("scheme", ["BIO", "BILOU"])
@pytest.mark.parametrize("other", LETTERS)
def test_a_file_in_another_scheme_gets_the_same_scores(cli, scheme, other):
    own = conll(tags_in(scheme, "-"))
    saved(trained(own, task="tag", **BY_HEART))
    result = cli("eval", "--json", stdin=conll(tags_in(other, "_")))
    assert result.err == "" and records(result)[0]["f1"] == 1
    assert records(result) == records(cli("eval", "--json", stdin=own))


def test_held_out_and_fine_tuning_files_are_converted_to_the_models_scheme():
    Path("bio.txt").write_text(conll(tags_in("BIO", "-")))
    Path("bmes.txt").write_text(conll(tags_in("BMES", "_")))
    options = {"task": "tag", "hidden": 6, "steps": 2, "threads": 1}
    Path("other.txt").write_text(conll(tags_in("BIO", "-"), [word + "s" for word in WORDS]))
    one, other = (
        rnncli.train("other.txt", valid=name, **options) for name in ("bio.txt", "bmes.txt")
    )
    assert one.data.history[-1].valid_loss == other.data.history[-1].valid_loss > 0
    saved(one)
    assert rnncli.train("bmes.txt", init="model.npz", **options).data.labels == one.data.labels


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [
        ("I_LOC I_PER O", "BIO"),
        ("B_LOC I_LOC I_PER", "BIO"),
        ("B E M", "BMES"),
        ("B-X E-X O", "IOBES"),
    ],
)
def test_stored_tags_that_lack_part_of_their_scheme_decode_validly(labels, scheme):
    data = toy("one a\ntwo b\nsix c\n", task="tag").data
    saved(rnncli.Model(replace(data, labels=labels.split())))
    model, lines = rnncli.load(), itertools.product(["one", "two", "six", ""], repeat=3)
    answers = [model.label(" ".join(line)) for line in lines if any(line)]
    assert all(is_valid(answer.tags, scheme) for answer in answers)
    assert any(answer.entities for answer in answers)


def test_thousands_of_tags_decode_without_a_table_of_pairs():
    labels = ["O", *(f"{letter}-{n}" for n in range(1_000) for letter in "BI")]
    log_p = np.random.default_rng(0).normal(size=(200, len(labels)))
    tracemalloc.start()
    began = time.process_time()
    path = viterbi(log_p, Transitions(labels, scheme_of(labels)))
    seconds, (_, peak) = time.process_time() - began, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert is_valid([labels[k] for k in path], "BIO")
    assert peak < len(labels) ** 2 and seconds < 2
