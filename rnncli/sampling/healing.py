"""Token healing, for a seed that ends in the middle of a subword.

The seed `the kin` may be split as `the`, ` k`, `in`. But the training text always had ` king` as
one token, so the model does not expect `g` to come next. Token healing backs up over the seed's
last tokens, and also offers each longer token, such as ` king`, that starts with their text.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rnncli.nn.functional import Array, log_softmax
from rnncli.predictor import require_finite
from rnncli.sampling.constraints import Constraint, StopStrings, token_bytes
from rnncli.sampling.decoder import Decoder, Hypothesis
from rnncli.text.vocabulary import Vocabulary

LONGEST_PIECE = 16  # characters in a SentencePiece token, so the most tokens one can replace


class RequiredPrefix(Constraint):
    """Makes the first token start with the text that was removed from the seed, and go on."""

    def __init__(self, prefix: str, vocabulary: Vocabulary) -> None:
        self._prefix = prefix
        self._bytes = token_bytes(vocabulary)

    def mask(self, log_p: Array) -> None:
        """Forbid the tokens that do not extend the prefix, until one has been chosen."""
        if self._prefix:
            prefix = self._prefix.encode()
            allowed = [piece.startswith(prefix) and piece != prefix for piece in self._bytes]
            log_p[~np.array(allowed)] = -np.inf

    def advance(self, token: int, text: str) -> str:
        """Leave the prefix out of the text, because the seed has already shown it."""
        text = text.removeprefix(self._prefix)
        self._prefix = ""
        return text


class Candidate(NamedTuple):
    """A token that could replace the seed's last tokens."""

    token: int
    parent: Hypothesis  # the seed without those tokens
    new_text: str  # what the token adds to the whole seed


class TokenHealingDecoder(Decoder):
    """A decoder for subwords, whose first token may replace the end of the seed.

    At the first step, the log probabilities have a column for each of the C candidates after the
    vocabulary's V. A caller chooses and appends such a column like any other token.
    """

    def predict(self, hypotheses: Sequence[Hypothesis]) -> Array:
        """Return the next log probabilities: (B, V + C) at the first step, and then (B, V)."""
        log_p = super().predict(hypotheses)
        if hypotheses[0].length > 0 or not self._candidates:
            return log_p
        # Each parent gets a row of the state, which the next step drops if no one chose it.
        self._state = self._predictor.join([self._state, *self._parent_states])
        for parent in self._parents:
            parent.row = self._batch_size
            self._batch_size += 1
        log_odds = np.tile(self._log_odds, (len(hypotheses), 1))  # (B, C)
        return require_finite(log_softmax(np.concatenate([log_p, log_odds], axis=1)))

    def constrain(self, hypotheses: Sequence[Hypothesis], log_p: Array) -> None:
        """Mask the vocabulary's columns. The candidates have already met their constraints."""
        super().constrain(hypotheses, log_p[:, : len(self.vocabulary)])

    def append(self, hypothesis: Hypothesis, token: int, log_prob: float) -> Hypothesis:
        """Add a token. For a candidate, return a new hypothesis from the shortened seed."""
        if token < len(self.vocabulary):
            return super().append(hypothesis, token, log_prob)
        candidate = self._candidates[token - len(self.vocabulary)]
        return super().append(candidate.parent.fork(), candidate.token, log_prob)

    def token_text(self, token: int) -> str:
        """Return a token as --next lists it. Of a candidate, only the new part is shown."""
        if token < len(self.vocabulary):
            return super().token_text(token)
        return self._candidates[token - len(self.vocabulary)].new_text

    def _read_seed(self, inputs: Array) -> Array:
        """Read the seed's last tokens one at a time, and find the candidates before each."""
        self._candidates: list[Candidate] = []
        # log P(shortened seed, then candidate) - log P(whole seed), as (C,)
        self._log_odds: Array = np.empty(0, np.float32)
        self._parents: list[Hypothesis] = []
        self._parent_states: list[Array] = []

        first = self._first_replaceable()
        state = self._predictor.read(inputs[:first], self._predictor.initial_state(1))
        for t in range(first, len(self.seed_tokens)):
            log_p, state = self._predictor.step(inputs[t : t + 1], state)  # predicts token t
            seed_log_prob = log_p.item(0, inputs[t + 1])
            self._add_candidates(t, log_p[0], state)
            self._log_odds -= seed_log_prob  # every candidate so far replaces token t
        return state

    def _first_replaceable(self) -> int:
        """Return the position of the earliest seed token that a longer token could replace."""
        first = len(self.seed_tokens)
        for token in reversed(self.seed_tokens[-LONGEST_PIECE:]):
            if token == "\n" or token.startswith("<0x"):  # these are never part of a longer one
                break
            first -= 1
        return first

    def _add_candidates(self, t: int, log_p: Array, state: Array) -> None:
        """Add the tokens that could replace the seed from token t on. log_p is (V,)."""
        removed = "".join(map(self.vocabulary.tokenizer.shown, self.seed_tokens[t:]))
        parent = self._new_hypothesis(self.seed_tokens[:t])
        prefix = RequiredPrefix(removed, self.vocabulary)
        # The others follow the shortened seed, so they see the prefix. Only --stop must not.
        has_stops = isinstance(parent.constraints[-1], StopStrings)
        parent.constraints.insert(len(parent.constraints) - has_stops, prefix)
        prefix.mask(log_p)
        parent.mask(log_p)
        tokens = np.flatnonzero(log_p > -np.inf).tolist()
        if not tokens:
            return
        self._parents.append(parent)
        self._parent_states.append(state)
        self._log_odds = np.concatenate([self._log_odds, log_p[tokens]])
        for token in tokens:
            new_text = self.vocabulary.shown(token).removeprefix(removed)
            self._candidates.append(Candidate(token, parent, new_text))
