"""What the model thinks of many short stretches of text, each after a context of its own."""

from collections.abc import Sequence

import numpy as np

from rnncli.correcting.familiar import Passage
from rnncli.model_data import ModelData
from rnncli.nn.functional import Array
from rnncli.predictor import Predictor
from rnncli.text.batches import NO_TARGET, Window, pack

ROWS = 256
MOST_USUAL_LOSS = 5.0  # in nats
PIECE, LEAD = 256, 8  # a long passage is scored in pieces, each after a few characters


def usual_loss(model: ModelData) -> float:
    """The loss of a character in text that is right. It is 0 if none was held out."""
    loss = model.training.get("valid_loss")
    return min(loss, MOST_USUAL_LOSS) if isinstance(loss, float) else 0


def states_after(predictor: Predictor, contexts: Sequence[str]) -> tuple[Array, Array]:
    """For each context, the state before its last character is read, and that character's id."""
    T, B = max(map(len, contexts)), len(contexts)
    x = _in_columns(predictor, [context.rjust(T, "\n") for context in contexts])
    reset = np.arange(T)[:, None] <= T - np.array([len(context) for context in contexts])
    state = predictor.initial_state(B)
    if T > 1:
        state = predictor.score(Window(x[:-1], np.full((T - 1, B), NO_TARGET), reset[:-1]))[1]
    return np.where(reset[-1][:, None], predictor.initial_state(1), state), x[-1]


def losses_after(
    predictor: Predictor, contexts: Sequence[str], texts: Sequence[Sequence[str]]
) -> list[list[Array]]:
    """The loss of each character of `texts[n]`, which are all read after `contexts[n]`."""
    losses: list[list[Array]] = [[np.zeros(0)] * len(group) for group in texts]
    for first in range(0, len(contexts), ROWS):
        state, last = states_after(predictor, contexts[first : first + ROWS])
        groups = enumerate(texts[first : first + ROWS])
        order = sorted((len(text), n, k) for n, group in groups for k, text in enumerate(group))
        for start in range(0, len(order), ROWS // 2):
            batch = order[start : start + ROWS // 2]
            T, rows = max(1, batch[-1][0]), [n for _, n, _ in batch]
            y = _in_columns(predictor, [texts[first + n][k].ljust(T) for _, n, k in batch])
            window = Window(np.concatenate([last[None, rows], y[:-1]]), y, np.zeros(y.shape, bool))
            scores = predictor.score(window, predictor.select(state, rows))[0]["loss"].T
            for (length, n, k), row in zip(batch, scores, strict=True):
                losses[first + n][k] = row[:length]
    return losses


def surprises(predictor: Predictor, passages: Sequence[Passage]) -> list[Array]:
    """The scores of each character of each passage and its closing, to show where to search."""
    pieces, leads = list[str](), list[int]()
    for passage in passages:
        text = passage.before[-LEAD:] + passage.text + passage.closing
        for start in range(len(passage.before[-LEAD:]), len(text), PIECE):
            leads.append(min(start, LEAD))
            pieces.append(text[start - leads[-1] : start + PIECE])
    if not pieces:
        return []
    encode, lengths = predictor.model.vocabulary.encode, np.array([len(p) - 1 for p in pieces])
    x, y = encode("".join(p[:-1] for p in pieces)), encode("".join(p[1:] for p in pieces))
    within = np.arange(len(y)) - np.repeat(lengths.cumsum() - lengths, lengths)
    y = np.where(within + 1 < np.repeat(leads, lengths), NO_TARGET, y)
    window, places = pack(x, y, lengths, ROWS // 2)
    scores = predictor.score(window)[0][places][y != NO_TARGET]
    return np.split(scores, np.cumsum([len(p.text + p.closing) for p in passages[:-1]], dtype=int))


def _in_columns(predictor: Predictor, texts: Sequence[str]) -> Array:
    """The ids of texts that have the same length T, as (T, B)."""
    return predictor.model.vocabulary.encode("".join(texts)).reshape(len(texts), -1).T
