"""What the rows of a step hold, and what is held out."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from toys import inputs_of

from rnncli.formats.source import Source
from rnncli.text.batches import pack
from rnncli.text.corpus import Corpus
from rnncli.text.counting import build_vocabulary
from rnncli.text.spool import SpooledText
from rnncli.text.tokenizers import LINE_END, UNK
from rnncli.train_options import TextOptions, TrainOptions


def corpus_of(text, lines=False, fraction=None):
    spooled = SpooledText(inputs_of(Source("text", text=text)))
    vocabulary = build_vocabulary(spooled, TextOptions(pretokenized=True))
    options = TrainOptions(lines=lines, valid_fraction=fraction, vocab="fixed.npz")
    return Corpus(spooled, None, vocabulary, options), np.array(vocabulary.tokens)


def numbered(lines):
    """Line n is `n n n`, so a token tells where it came from."""
    return "".join(f"{n} {n} {n}\n" for n in range(lines))


def epoch(corpus, B, T):
    steps = range(corpus.tokens // (B * T))
    windows = [corpus.window(step, B, T, np.random.default_rng(step)) for step in steps]
    return [np.concatenate(part) for part in zip(*(window[:3] for window in windows), strict=True)]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=40), st.integers(1, 8))
def test_packing_keeps_each_sequence_whole_with_little_padding(lengths, rows):
    y = np.arange(sum(lengths))
    window, (t, b) = pack(y + 7, y, np.array(lengths), rows)
    assert (window.y[t, b] == y).all() and (window.x[t, b] == y + 7).all()
    assert (window.y >= 0).sum() == len(y)
    assert len(window.y) <= len(y) / window.y.shape[1] + max(lengths)
    for line in np.split(y, np.cumsum(lengths)[:-1]):
        assert (np.diff(t[line]) == 1).all() and len(set(b[line])) == 1
        assert window.reset[t[line], b[line]].tolist() == [True] + [False] * (len(line) - 1)
        assert window.reset[t[line[-1]] + 1 :, b[line[0]]][:1].all()  # nothing runs on into it


def test_an_epoch_reads_each_token_once_and_each_input_is_the_last_target():
    corpus, tokens = corpus_of(numbered(1000), fraction=0)
    x, y, reset = epoch(corpus, 4, 10)
    assert Counter(tokens[y].flat) == {"\n": 1000} | {str(n): 3 for n in range(1000)}
    assert (x[1:] == y[:-1]).all()
    assert (x[reset] == LINE_END).all()
    assert 50 < reset.sum() < 200  # some lines start from a<0>, and most carry the state on


def test_a_line_model_starts_every_line_afresh_and_skips_blank_ones():
    corpus, _ = corpus_of(numbered(1000).replace("\n", "\n\n"), lines=True, fraction=0)
    x, y, reset = epoch(corpus, 4, 10)
    assert corpus.tokens == 4000
    assert (reset == (x == LINE_END)).all()
    assert not (y[reset] == LINE_END).any()


def test_the_held_out_part_is_spread_out_and_never_trained_on():
    for lines in False, True:
        corpus, tokens = corpus_of(numbered(4000), lines, fraction=0.1)
        held = set(tokens[corpus.valid.y[corpus.valid.y > LINE_END]].astype(int))
        _, y, _ = epoch(corpus, 1, 4)
        trained = set(tokens[y[y > LINE_END]].astype(int))
        assert held == set(range(4000)) - trained
        assert 360 <= len(held) <= 440
        assert np.histogram(list(held), 4, (0, 4000))[0].min() >= 60


def test_only_tokens_seen_once_become_unknown_and_on_few_steps():
    corpus, tokens = corpus_of("".join(f"a b c {n}\n" for n in range(4000)), fraction=0)
    _, y, _ = epoch(corpus, 4, 50)
    assert 0.007 < np.mean(y == UNK) < 0.013
    assert (tokens[y] == "a").sum() == 4000
    tiny, _ = corpus_of(" ".join(map(str, range(399))))
    assert UNK not in epoch(tiny, 4, 10)[1]
