"""Simple models to hold rnncli's figures against. Each takes a training and a test file."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

from rnncli.formats.inputs import Inputs
from rnncli.labelling.examples import read_examples
from rnncli.options import ReadOptions


def bigram_loss(train, test):
    """Of characters, with Witten-Bell smoothing down to add-one frequencies."""
    seen, unseen = ("\n" + path.read_text() for path in (train, test))
    single, after = Counter(seen), defaultdict(Counter)
    for a, b in pairwise(seen):
        after[a][b] += 1

    def probability(a, b):
        alone, kinds = (single[b] + 1) / (len(seen) + len(single) + 1), len(after[a]) or 1
        return (after[a].get(b, 0) + kinds * alone) / (after[a].total() + kinds)

    return -sum(math.log(probability(a, b)) for a, b in pairwise(unseen)) / (len(unseen) - 1)


def _examples(path, task):
    return list(read_examples(Inputs(path, ReadOptions(), print).read_as(ReadOptions(), task)))


def _commonest_tags(train, test):
    tags = defaultdict(Counter)
    for example in _examples(train, "tag"):
        for token, tag in zip(example.text, example.labels, strict=True):
            tags[token][tag] += 1
    overall = Counter(tag for counts in tags.values() for tag in counts.elements())
    examples = _examples(test, "tag")
    guesses = [
        [tags.get(token, overall).most_common(1)[0][0] for token in e.text] for e in examples
    ]
    return [example.labels for example in examples], guesses


def commonest_tag_accuracy(train, test):
    pairs = [
        pair
        for line in zip(*_commonest_tags(train, test), strict=True)
        for pair in zip(*line, strict=True)
    ]
    return sum(a == b for a, b in pairs) / len(pairs)


def commonest_tag_f1(train, test):
    from seqeval.metrics import f1_score

    return f1_score(*_commonest_tags(train, test))


def svm_accuracy(train, test, **features):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    seen, unseen = (
        ([e.text for e in examples], [e.labels[0] for e in examples])
        for examples in (_examples(train, "classify"), _examples(test, "classify"))
    )
    svm = make_pipeline(TfidfVectorizer(**features), LinearSVC(random_state=0))
    return svm.fit(*seen).score(*unseen)
