"""The held-out part of labelled files, and the digest by which a run is resumed."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
from toys import data_of

from rnncli.train_options import TrainOptions


def dataset(text, task="classify", seed=0):
    Path("a.txt").write_text(text)
    options = {"task": task, "level": "word", "valid_fraction": 0.2, "random_seed": seed}
    return data_of("a.txt", TrainOptions.of(options)).dataset


def shared_tokens(data):
    held = data.valid.x[data.valid.y >= 0][:, 0]
    return np.count_nonzero(data.seen[held])


def copies(task):
    row = "{0}\tword{1}\n" if task == "classify" else "word{1}\t{0}\n\n"
    return "".join(row.format("xy"[n % 2], n) for n in range(40)) * 10


@pytest.mark.parametrize("task", ["classify", "tag"])
def test_copies_stay_on_one_side(task):
    for seed in range(3):
        data = dataset(copies(task), task, seed=seed)
        assert shared_tokens(data) == 0 and data.counts.tolist() == [160, 160]


def test_training_keeps_every_label():
    text = "".join(f"rare{n}\tword{n}\nusual\tother{n}\n" for n in range(20))
    data = dataset(text)
    assert data.counts.tolist() == [1] * 20 + [12]


def test_too_few_distinct_examples_hold_nothing_out():
    data = dataset("x\tone\ny\ttwo\n" * 50)
    assert data.valid is None and data.size == 100


@pytest.mark.parametrize(
    ("tags", "hashed"), [("I-X I-X O", ["B-X", "I-X", "O"]), ("I_X I_X O", ["I_X", "I_X", "O"])]
)
def test_the_digest_is_that_of_the_tags_before_they_are_converted(tags, hashed):
    text = "one {}\ntwo {}\nsix {}\n".format(*tags.split())
    content = repr([[(["one", "two", "six"], hashed)], []])
    assert dataset(text, "tag").digest == hashlib.sha256(content.encode()).hexdigest()
