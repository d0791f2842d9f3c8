"""No released flag, key, column or Python name goes missing.

contract.json lists what has been released. The test runs the program, collects the same names,
and fails if one has gone or a column has moved. After adding a name, record it with:

    UPDATE_CONTRACT=1 pytest tests/test_contract.py

That only ever adds to the list, because the comparison runs first.
"""

import dataclasses
import inspect
import json
import os
import shlex
from pathlib import Path

import numpy as np
import pytest
from project import SAMPLES
from toys import CLASSES, KINGS, TAGGED, records, trained

import rnncli
from rnncli.cli import COMMANDS, main
from rnncli.training import events

CONTRACT = Path(__file__).with_name("contract.json")
TINY = {"hidden": 4, "steps": 4, "threads": 1}

TABLES = [  # each is run with --header, and with --json
    "build-vocab text.txt --force",
    "eval text.txt",
    "eval text.txt --per-line",
    "eval text.txt --per-token",
    "eval text.txt --per-word",
    "eval text.txt --against model.npz",
    "eval text.txt --against model.npz --per-line",
    "eval text.txt --ids",
    "eval text.txt --ids --per-token",
    "eval tags.tsv -m tagger.npz",
    "eval tags.tsv -m tagger.npz --per-token",
    "eval classes.tsv -m classifier.npz",
    "sample --beam 2 --length 2",
    "sample --next 2",
    "sample --next 2 --seeds text.txt",
    "trace king",
    "inspect",
    "inspect vocab.npz",
    "inspect --tokens",
    "inspect --similar k",
    "inspect model.npz tagger.npz",
    "eval classes.tsv --field 2 --group-by 1",
]
JSON_ONLY = [
    "sample --length 2",
    "eval text.jsonl --field text",
    "label -m tagger.npz --text 韓信在楚",
    "label -m classifier.npz --text fine",
    "export",
    "export -o words.vec",
    "correct --text kingg --map map.tsv",
    "correct text.jsonl --field text",
]
ARCHIVES = {
    "lstm": {"layers": 2, "initial_state": "random", "lines": True},
    "gru": {"cell": "gru", "level": "word", "embedding": 3, "softmax": "sampled"},
    "subword": {"level": "subword"},
}


def hold_to_contract(section, found, ordered=False):
    """`found` has a list of names under each heading. `ordered` ones must keep their places."""
    contract = json.loads(CONTRACT.read_text("utf-8"))
    for heading, released in contract.get(section, {}).items():
        released, names = released.split(), found.get(heading, [])
        assert [name for name in released if name not in names] == [], heading
        if ordered:
            assert names[: len(released)] == released, heading
    if os.environ.get("UPDATE_CONTRACT"):
        contract[section] = {heading: " ".join(names) for heading, names in found.items()}
        CONTRACT.write_text(json.dumps(contract, indent=1, ensure_ascii=False) + "\n", "utf-8")
    assert contract[section].keys() == found.keys(), "Record the new heading in contract.json."


def key_paths(value, prefix=""):
    """Every key in a JSON value. A nested one is written as `outer.inner`."""
    if isinstance(value, list):
        return list(dict.fromkeys(path for item in value for path in key_paths(item, prefix)))
    paths = []
    if isinstance(value, dict):
        for key, item in value.items():
            paths += [prefix + key, *key_paths(item, f"{prefix}{key}.")]
    return paths


def field_names(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind._fields)


def labeller(text, task):
    return trained(text, task=task, hidden=8, steps=40, lr=0.05, dropout=0)


@pytest.fixture
def files(cli):
    texts = {"text.txt": KINGS, "tags.tsv": TAGGED, "classes.tsv": CLASSES}
    for name, text in (texts | {"text.jsonl": '{"text": "king"}\n', "map.tsv": "gg\tg"}).items():
        Path(name).write_text(text, "utf-8")
    Path("valid.txt").write_text("here is the kind king\n")
    rnncli.train("text.txt", valid="valid.txt", output="model.npz", **TINY)
    labeller(TAGGED, "tag").save("tagger.npz")
    labeller(CLASSES, "classify").save("classifier.npz")
    cli("build-vocab", "text.txt")


def test_flags_and_their_choices():
    found = {}
    for name in COMMANDS:
        found[name] = []
        for parameter in main.get_command(None, name).params:
            flags = [flag for flag in parameter.opts + parameter.secondary_opts if flag[0] == "-"]
            choices = getattr(parameter.type, "choices", [])
            found[name] += flags + [f"{flags[0]}={choice}" for choice in choices]
    hold_to_contract("flags", found)


def test_tsv_columns(cli, files):
    found = {}
    for command in TABLES:
        header = cli(*shlex.split(command), "--header").out.splitlines()[0]
        found[command] = header.split("\t")
    hold_to_contract("columns", found, ordered=True)


def test_json_keys(cli, files):
    pytest.importorskip("onnx")
    found = {}
    for command in TABLES + JSON_ONLY:
        found[command] = key_paths(records(cli(*shlex.split(command), "--json")))
    training = cli("train", "text.txt", "--valid", "valid.txt", "--steps", 2, "--json", "--force")
    for event in records(training):
        found[f"train: {event['event']}"] = key_paths(event)
    hold_to_contract("json", found)


def test_npz_keys(cli, files):
    pytest.importorskip("sentencepiece")
    paths = ["vocab.npz", "tagger.npz", "trace.npz"]
    cli("trace", "king", "--save", "trace.npz")
    for name, options in ARCHIVES.items():
        seen = []
        with pytest.raises(rnncli.RnncliError, match="Stopped"):
            rnncli.train(
                "text.txt",
                valid="valid.txt",
                output=f"{name}.npz",
                on_event=seen.append,
                stop=lambda seen=seen: any(isinstance(e, events.Validation) for e in seen),
                **TINY | options,
            )
        rnncli.train("text.txt", output=f"whole-{name}.npz", **TINY | options)
        paths += [f"{name}.resume.npz", f"whole-{name}.npz"]
    found = {}
    for path in paths:
        with np.load(path) as file:
            meta = json.loads(file["meta"].tobytes()) if "meta" in file else {}
            found[path] = [*file, *key_paths(meta, "meta.")]
    hold_to_contract("npz", found)


def test_the_fields_of_results_and_events(files):
    model, tagger = rnncli.load(), rnncli.load("tagger.npz")
    results = {
        "samples": model.samples(length=1)[0],
        "next_tokens": model.next_tokens()[0],
        "score": model.score("king"),
        "score_tokens": model.score_tokens("king")[0],
        "score_words": model.score_words("king")[0],
        "evaluate": model.evaluate("text.txt"),
        "evaluate, a tagger": tagger.evaluate("tags.tsv"),
        "evaluate, one label": tagger.evaluate("tags.tsv").labels[0],
        "label, a tagger": tagger.label("韓信在楚"),
        "label, an entity": tagger.label("韓信在楚").entities[0],
        "label, a classifier": rnncli.load("classifier.npz").label("fine"),
        "trace": model.trace("king"),
        "correct": model.correct("king"),
        "correct, an edit": model.correct("kingg", map="map.tsv").edits[0],
    }
    seen = []
    rnncli.train(SAMPLES / "places.txt", on_event=seen.append, **TINY)
    for event in seen:
        assert type(event) is getattr(events, type(event).__name__)
        results[f"events.{type(event).__name__}"] = event
    results["events.Start.plan"] = results["events.Start"].plan
    found = {name: field_names(result) for name, result in results.items()}
    hold_to_contract("fields", found, ordered=True)


def test_python_names_and_parameters(files):
    functions = {
        name: getattr(rnncli, name) for name in ("train", "load", "build_vocab", "compare")
    }
    methods = "save export sample samples next_tokens score score_all score_tokens evaluate label"
    methods += " score_table evaluate_groups select label_table"
    for name in [*methods.split(), "trace", "similar", "correct", "score_words", "states"]:
        functions[f"Model.{name}"] = getattr(rnncli.load(), name)
    found = {}
    for name, function in functions.items():
        parameters = inspect.signature(function).parameters.values()
        found[name] = [p.name for p in parameters if p.kind is not p.VAR_KEYWORD]
    found["rnncli"] = [name for name in rnncli.__all__ if hasattr(rnncli, name)]
    vocabulary = rnncli.build_vocab("text.txt")
    found["a vocabulary"] = [name for name in ("tokens", "counts") if hasattr(vocabulary, name)]
    hold_to_contract("python", found)
