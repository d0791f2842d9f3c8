"""`export -o words.vec`, read back by gensim."""

from pathlib import Path

import numpy as np
import pytest
from toys import KINGS, TAGGED, records, toy

MODELS = {
    "characters": (KINGS, {}, "W_ax"),
    "words": (KINGS, {"level": "word", "embedding": 4}, "E"),
    "subwords": (KINGS, {"level": "subword", "embedding": 4}, "E"),
    "a tagger, which has features too": (TAGGED, {"task": "tag", "embedding": 4}, "E"),
}


def load(path):
    return pytest.importorskip("gensim.models").KeyedVectors.load_word2vec_format(path)


@pytest.mark.parametrize("name", MODELS)
def test_gensim_reads_each_tokens_column(cli, name):
    text, options, table = MODELS[name]
    pytest.importorskip("sentencepiece")
    data = toy(text, **options).data
    (row,) = records(cli("export", "-o", "words.vec", "--json"))
    vectors, tokens = load("words.vec"), data.vocabulary.tokens
    assert vectors.index_to_key == [{"\n": r"\n", " ": r"\u0020"}.get(t, t) for t in tokens]
    np.testing.assert_array_equal(vectors.vectors, data.params[table].T[: len(tokens)])
    assert row == {"path": "words.vec", "size": len(tokens), "dimensions": vectors.vector_size}


def test_white_space_is_escaped_and_tokens_stay_distinct():
    toy("a\\n \\n \\ 韓\u3000信 x\u2028\x85y\n", pretokenized=True).export("words.VEC")
    escaped = {r"\n", r"a\\n", r"\\n", "\\\\", r"韓\u3000信", r"x\u2028\u0085y"}
    assert set(load("words.VEC").index_to_key) == {"<UNK>", *escaped}
    lines = Path("words.VEC").read_text("utf-8").splitlines()
    assert [len(line.split()) for line in lines] == [2] + [7] * 7


def test_an_earlier_file_is_kept(cli):
    toy()
    Path("words.vec").write_text("earlier")
    assert "words.1.vec" in cli("export", "-o", "words.vec").err
    assert Path("words.1.vec").read_text() == "earlier"
    assert Path("words.vec").read_bytes().startswith(b"5 6\n<UNK> ")
