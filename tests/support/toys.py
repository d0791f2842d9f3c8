"""Small models with random weights, and the equations to check them by."""

import json
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from pytest import approx

import rnncli
from rnncli.formats.fields import groups, text_key
from rnncli.formats.inputs import Inputs
from rnncli.labelling.examples import read_examples
from rnncli.nn.config import laid_out
from rnncli.options import ReadOptions
from rnncli.text.corpus import Corpus
from rnncli.training.setup import read_data

ABC = "abc\ncab\nbca\naab\n"
WORDS = 'the red fox ran, and the dog sat.\n"Don\'t," he said.\n韓信將兵，多多益善。\n'
KINGS = "the king is kind\nhere the kin of the king sing\nI love her here\n韓信 is here\n" * 8
TAGGED = "韓\tB-PER\n信\tI-PER\n在\tO\n楚\tB-LOC\n\n楚\tB-LOC\n地\tI-LOC\n在\tO\n"
CLASSES = "good\tso fine\nbad\tso poor\nso-so\tfair\n"


def inputs_of(files, warn=print, **options):
    return Inputs(files, ReadOptions.of(options), warn)


def data_of(path, options, old=None, fixed=None):
    """What training takes from a file."""

    def opened(files, options):
        return Inputs(files, options, lambda notice: None)

    return read_data(opened(path, options), options, opened, old, fixed)


@cache
def trained(text, **options):
    options = {"hidden": 6, "steps": 1, "threads": 1, "valid_fraction": 0} | options
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "text.txt"
        path.write_text(text, encoding="utf-8")
        with mock.patch.object(Corpus, "copies_in_rows", lambda *_: []):  # toys repeat their lines
            return rnncli.train(path, warn=lambda notice: None, **options)


def with_arrays(model, **arrays):
    data = model.data
    params = data.params | {name: np.asarray(W, np.float32) for name, W in arrays.items()}
    return rnncli.Model(replace(data, params=laid_out(data.config, params)))


def toy(text=ABC, tied=False, **options):
    """A model of `text` whose weights are all random. It is also saved as model.npz."""
    model = trained(text, **{"cell": "elman", "embedding": 0} | options)
    config, rng = replace(model.data.config, tied=tied), np.random.default_rng(0)
    params = {
        name: rng.normal(0, 0.3 if name.endswith("W_aa") else 1, size).astype(np.float32)
        for name, size in config.shapes.items()
    }
    if config.ngrams:
        assert config.ngram_count
        params["E_ngrams"][:, 0] = 0
    return saved(rnncli.Model(replace(model.data, config=config, params=laid_out(config, params))))


def saved(model):
    model.save("model.npz", force=True)
    return model


def ids_of(model, tokens):
    known = model.data.vocabulary.tokens
    return [known.index(token) if token in known else 0 for token in tokens]


def predictions(model, tokens):
    """log ŷ before each token and after the last, from Elman's equations: (T + 1, V)."""
    p = {name: W.astype(float) for name, W in model.data.params.items()}
    a, rows = np.zeros(len(p["b_a"])), []
    for x in [1, *ids_of(model, tokens)]:
        if x == 1 and model.data.lines:
            a = np.zeros_like(a)
        a = np.tanh(p["W_aa"] @ a + p["W_ax"][:, x] + p["b_a"])
        z = p["W_ya"] @ a + p["b_y"]
        rows.append(z - np.logaddexp.reduce(z))
    return np.array(rows)


def losses(model, tokens):
    return -predictions(model, tokens)[np.arange(len(tokens)), ids_of(model, tokens)]


def records(result):
    """The JSON Lines that a command wrote."""
    assert result.code == 0, result.err
    return [json.loads(line) for line in result.out.split("\n")[:-1]]


def close_to(row):
    """Equal to a row whose floats differ by rounding alone."""
    return {k: approx(v, rel=1e-4, abs=1e-4) if isinstance(v, float) else v for k, v in row.items()}


def cells(result):
    """The TSV that a command wrote."""
    assert result.code == 0, result.err
    return [line.split("\t") for line in result.out.split("\n")[:-1]]


def records_in(path, task="lm", warn=print, **options):
    """What a task learns from each record of a file: its text, and any tokens and labels."""
    inputs = inputs_of(path, warn, **options)
    if task == "lm":
        return [
            SimpleNamespace(text=text.text, id=text.id, labels=())
            for file in inputs.files()
            for group in groups(file, text_key(file))
            for text in group.texts
            if text.text
        ]
    return [
        SimpleNamespace(
            text=text if task == "classify" else " ".join(text), tokens=text, labels=labels
        )
        for text, labels, *_ in read_examples(inputs, task)
    ]
