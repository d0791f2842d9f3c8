"""What is done for a language model after its last step, apart from fitting its cache."""

from collections.abc import Iterator

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn import record_end
from rnncli.nn.functional import Array
from rnncli.nn.heads import multi_hot
from rnncli.nn.sampled_softmax import token_rows
from rnncli.nn.threads import blas_threads
from rnncli.predictor import Predictor
from rnncli.text.batches import NO_TARGET, Dataset, pack_joined
from rnncli.text.corpus import VALID_ROWS, Corpus
from rnncli.text.tokenizers import LINE_END, SPECIAL
from rnncli.training.plan import ENOUGH_EPOCHS
from rnncli.training.run import Run

BARELY_BETTER, WELL_ABOVE = 0.95, 1.05  # a loss, as a multiple of a guess's, and of the best one
RECORD_TOKENS, LONGEST_RECORD = 60_000, 3_000  # that the ends are fitted on; in a typical record


def fit_record_end(model: ModelData, data: Corpus, threads: int) -> Array | None:
    """The weights that say where a record ends, if the corpus has records of several lines."""
    y, lengths = data.some_records(RECORD_TOKENS)
    is_line_end = y == LINE_END
    if is_line_end.sum() == len(lengths) or np.median(lengths) > LONGEST_RECORD:
        return None
    window, (t, b) = pack_joined(y, lengths, VALID_ROWS)
    window.y[window.y != LINE_END] = NO_TARGET
    a = Predictor(model, threads).target_states(window)[t[is_line_end], b[is_line_end]]
    lines = np.add.reduceat(is_line_end.astype(int), lengths.cumsum() - lengths)  # in each record
    line = np.concatenate([np.arange(count) for count in lines])
    with blas_threads(1):
        return record_end.fit(a, line, ends=line == lines.repeat(lines) - 1)


def give_unseen_tokens_a_chance(model: ModelData, data: Corpus) -> None:
    """Give each token that training never saw the mean weights of the rarest ones that it did.

    Every step has made such a token less likely, so it would cost far more than one seen once.
    """
    is_unseen = model.vocabulary.counts == data.all_counts - data.counts  # nor had --init seen it
    if model.vocabulary.tokenizer.level == "subword":  # most of its bytes are no text by themselves
        is_unseen &= data.all_counts > 0
    is_ordinary = np.arange(len(is_unseen)) >= len(SPECIAL)
    unseen, seen = np.flatnonzero(is_unseen & is_ordinary), data.counts * is_ordinary
    if not (len(unseen) and seen.any()):
        return
    least = seen[seen > 0].min()
    rarest = np.flatnonzero(seen == least)
    for name in {*model.config.tables, "W_ya", "b_y"} & model.params.keys():
        rows = token_rows(name, model.params[name])
        rows[unseen] = rows[rarest].mean(axis=0)
    # Together, they stay about as likely as the tokens that were seen once, at most.
    model.params["b_y"][unseen] -= np.log(least * max(1, len(unseen) / (2 * len(rarest))))


def advice(run: Run, data: Dataset) -> Iterator[str]:
    """A sentence, if the held-out loss shows that the text was too small for the run."""
    losses = [point.valid_loss for point in run.model.history if point.valid_loss is not None]
    if not (data.valid and run.valid_loss):
        return
    guess = baseline(data, data.valid.y[data.valid.y >= 0])
    if run.plan.epochs >= ENOUGH_EPOCHS and run.valid_loss > BARELY_BETTER * guess:
        yield (
            "The text is too small to learn from, since the model predicts new text hardly better "
            "than a guess does: give it several times as much."
        )
    elif losses[-1] > WELL_ABOVE * run.valid_loss + 0.02:
        yield (
            f"The held-out loss rose from {run.valid_loss:.3f} to {losses[-1]:.3f} as the model "
            "memorised the text, so its best weights are kept: give more text, or fewer --epochs."
        )


def baseline(data: Dataset, held: Array) -> float:
    """The loss of guessing from frequencies: on the `held` targets, or else on training's own."""
    counts = data.counts
    guess = -np.log((counts + 1) / (counts + 1).sum(axis=-1, keepdims=True))
    if not len(held):
        return float((guess * counts / counts.sum(axis=-1, keepdims=True)).sum())
    if data.label_sets:
        has_label = multi_hot(data.label_sets, held, len(counts))
        share = has_label.mean(axis=0)
        return float(guess[:, 0] @ (1 - share) + guess[:, 1] @ share)
    return float(guess[held].mean())
