"""What the network reads in one call."""

from dataclasses import dataclass, field

from rnncli.nn.functional import Array
from rnncli.nn.heads import LabelSets
from rnncli.nn.layers import Dropout


@dataclass(frozen=True)
class Batch:
    """A window of T time steps on B rows, with the dropout that training applies to it.

    `dropout` is for the output of a layer: "embedding", "layer1", "layer2" and so on.
    `weight_dropout` is for a weight matrix, by its name, and is the same for all rows.
    """

    x: Array  # (T, B) input ids, or (T, B, K) if an input is the sum of K vectors
    y: Array  # (T, B) target ids, negative where there is no target
    reset: Array  # (T, B), true where a row starts again from the initial state a<0>
    style: Array | None = None  # (T, B) the column of E_styles that each input adds
    dropout: dict[str, Dropout] = field(default_factory=dict)
    weight_dropout: dict[str, Dropout] = field(default_factory=dict)
    # A network with n-gram inputs fills these in, with `Network.find_ngrams`.
    ngrams: Array | None = None  # (T, B, N - 1) the columns of E_ngrams that each input adds
    recent: Array | None = None  # (B, N - 1) the last token ids, which the state will carry
    label_sets: LabelSets = ()  # what the targets stand for, if a line may have several labels

    def rows(self, rows: slice) -> "Batch":
        """The part of the batch that is in these rows."""
        dropout = {name: Dropout(d.rate, d.noise[:, rows]) for name, d in self.dropout.items()}
        x, y, reset = self.x[:, rows], self.y[:, rows], self.reset[:, rows]
        ngrams = None if self.ngrams is None else self.ngrams[:, rows]
        recent = None if self.recent is None else self.recent[rows]
        style = None if self.style is None else self.style[:, rows]
        return Batch(
            x, y, reset, style, dropout, self.weight_dropout, ngrams, recent, self.label_sets
        )
