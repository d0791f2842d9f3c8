"""Each recipe in docs/recipes.md runs, and does what it says."""

import csv
import json
import math
import re
from statistics import median

import pytest
from pages import read, run_shell
from project import SAMPLES

import rnncli

CHEAP = "--hidden 32 --steps 120 --batch-size 16 --lr 0.01 --dropout 0"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    run_shell(read("recipes.md", "Train three models"), folder, CHEAP)
    return folder


@pytest.fixture
def recipe(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda heading: run_shell(read("recipes.md", heading), folder, CHEAP)


def test_names_are_new_and_distinct(recipe):
    known = (SAMPLES / "places.txt").read_text("utf-8").splitlines()
    names = recipe("Invent names")
    assert len(names) == len(set(names) - {"", *known}) == 20


def test_acrostic(recipe):
    poems = [line for line in recipe("Write an acrostic") if line != "---"]
    assert len(poems) == 3
    assert all(re.fullmatch(r"韓\w{4}，信\w{4}。將\w{4}，兵\w{4}。", poem) for poem in poems)


def test_names_have_the_shape(recipe):
    names = recipe("Invent names of a given shape")
    assert len(set(names)) == 10
    assert all(7 <= len(name) <= 10 and name.endswith(("ton", "ford")) for name in names)


def test_verse_rhymes(recipe):
    poems = [line for line in recipe("Write rhymed verse") if line != "---"]
    assert len(poems) == 3
    assert all(len(poem) == 24 and {poem[10], poem[22]} <= set("山天前邊") for poem in poems)
    assert all(poem[10] != poem[22] for poem in poems)


def test_a_label_chooses_the_category(folder):
    page = read("recipes.md", "Write in a chosen category or style")
    lines = run_shell(page, folder, CHEAP.replace("120", "500"))
    spaces = [line.count(" ") for line in lines]
    assert len(lines) == 20
    assert median(spaces[10:]) > 2 * median(spaces[:10])


def test_a_typo_is_fixed(recipe):
    (line,) = recipe("Fix typos")
    assert " to the " in line


def test_only_punctuation_is_added(recipe):
    (line,) = recipe("Punctuate Chinese")
    assert "，" in line and re.sub("[，。]", "", line) == "韓信不說話只是看著河水劉邦問他他也不回答"


def test_junk_and_repetition_are_filtered(recipe, folder):
    recipe("Filter junk from a corpus")
    first, _, _, last = (folder / "scraped.txt").read_text().splitlines()
    assert (folder / "kept.txt").read_text().splitlines() == [first, last]


def test_the_weather_is_selected(recipe):
    lines = recipe("Select in-domain data")
    assert [line.split()[0] for line in lines] == ["Cold", "Snow"]
    assert not any(line in (SAMPLES / "topics.tsv").read_text("utf-8") for line in lines)


def test_shards_keep_what_one_run_keeps(recipe, folder, cli):
    recipe("Filter a folder of shards")
    whole = cli("eval", "samples/english.txt", "-m", "english.npz", "--keep-below", 3).out
    assert "".join(p.read_text("utf-8") for p in sorted(folder.glob("kept/part-*"))) == whole
    assert 0 < len(whole.split()) < len((SAMPLES / "english.txt").read_text("utf-8").split())


def test_each_utterance_gets_its_best_total(recipe, folder):
    """The language model overrules the recognizer once, and the recognizer wins once."""
    best = recipe("Rerank a recognizer's n-best list")
    assert best == [
        "id,text,acoustic",
        "anna-01,She saw the heron.,-21.5",
        "anna-02,It was the old ferry.,-24.0",
    ]
    assert 1 <= (SAMPLES / "english.txt").read_text("utf-8").count("heron") <= 3
    short, long = rnncli.load("words.npz").score_all(["It was the ferry.", "It was the old ferry."])
    assert short.bits < long.bits


def test_surprisals_reach_pandas(recipe):
    pd = pytest.importorskip("pandas")
    recipe("Get word surprisals")
    rows, times = pd.read_csv("surprisals.csv"), pd.read_csv("scored-times.csv")
    unlikely = rows[rows["condition"] == "unlikely"]
    assert list(unlikely["word"]) == ["The", "river", "crossed", "the", "ferry.", "\n"]
    alone = rnncli.load("english.npz").score("The river crossed the ferry.")
    assert unlikely["surprisal"].sum() == pytest.approx(-alone.log_prob / math.log(2), rel=1e-5)
    assert times["rnncli_surprisal"][4] == pytest.approx(unlikely["surprisal"].iloc[1], rel=1e-5)


def test_the_right_ending_of_each_pair_is_likelier(recipe):
    right, wrong = (line.split("\t") for line in recipe("Test minimal pairs"))
    assert (right[1], wrong[1]) == (" was", " were") and float(right[0]) > float(wrong[0])
    with open("scored-pairs.csv", encoding="utf-8-sig") as file:
        assert [row["rnncli_best_field"] for row in csv.DictReader(file)] == ["good"] * 3


def test_each_topic_has_a_row(recipe):
    topics = {
        line.split("\t")[0] for line in (SAMPLES / "topics.tsv").read_text("utf-8").splitlines()
    }
    groups = [row["group"] for row in csv.DictReader(recipe("Compare groups of texts"))]
    assert sorted(groups) == sorted(topics)


def test_languages_are_told_apart(recipe):
    lines = recipe("Tell two authors or languages apart")
    assert lines == ["The water was cold.\tenglish.npz", "韓信到了河邊。\tchinese.npz"]


def test_the_tagger_finds_a_person(recipe):
    (line,) = recipe("Find the names in a sentence")
    assert json.loads(line)["entities"] == [{"type": "PER", "text": "韓信", "start": 0, "end": 2}]


def test_the_segmenter_gives_words_as_spans(recipe):
    (line,) = recipe("Segment Chinese into words")
    answer = json.loads(line)
    words = [answer["text"][span["start"] : span["end"]] for span in answer["entities"]]
    assert words == ["我們", "明天", "去", "圖書館", "看", "書", "。"]
    assert "".join(answer["tags"]) == "BEBESBMESSS"
    taught = (SAMPLES / "segments.tsv").read_text("utf-8")
    assert answer["text"] not in re.sub(r"\t.\n", "", taught)


def test_the_classifier_beats_a_guess(recipe):
    answer, summary = recipe("Classify sentences")
    assert answer.startswith("weather\t")
    assert json.loads(summary)["accuracy"] > 0.5  # of three labels


def test_a_threshold_trades_coverage_for_accuracy(recipe):
    lines = recipe("Check a classifier, and choose when to trust it")
    _, accuracy, coverage = zip(*(map(float, line.split()) for line in lines[-5:]), strict=True)
    assert list(coverage) == sorted(coverage, reverse=True) and coverage[0] > coverage[-1]
    assert accuracy[2] >= accuracy[0] > 0.7
    rows = [line.split("\t") for line in lines[:-5]]
    counts = [row for row in rows if len(row) == 3]
    assert sum(int(count) for _, _, count in counts) == 120
    wrong = sum(int(count) for label, predicted, count in counts if label != predicted)
    assert wrong == sum(row[0] == "check.csv" for row in rows)
    assert rows[-1][0] == "weather"
    with open("answered.csv", encoding="utf-8-sig") as file:
        answers = list(csv.DictReader(file))
    assert answers[0]["rnncli_label"] == "weather"
    for row in answers:
        assert bool(row["rnncli_label"]) == (float(row["rnncli_probability"]) >= 0.8)
