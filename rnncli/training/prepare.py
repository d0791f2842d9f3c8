"""From files and options to a corpus, and a model that is ready to train on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rnncli.model import ModelData
from rnncli.nn.arrays import Params
from rnncli.nn.shortlist import by_token
from rnncli.nn.weights import initial_weights
from rnncli.options import TrainOptions
from rnncli.text.read import Source
from rnncli.text.vocabulary import Vocabulary
from rnncli.training.contents import Report, read_labelled, read_plain
from rnncli.training.events import Notice
from rnncli.training.plan import Plan, make_plan
from rnncli.training.ranks import Ranks
from rnncli.training.settle import settle

__all__ = ["Material", "settle"]


class Material:
    """The files, read under settled options. `old` is a model to go on from. With a `fixed`
    vocabulary no token is added, and no feature or label either if it is `old`'s own."""

    def __init__(
        self,
        sources: Sequence[Source],
        options: TrainOptions,
        old: ModelData | None,
        fixed: Vocabulary | None,
        report: Report,
    ) -> None:
        read = read_plain if options.task == "lm" else read_labelled
        self._options, self._old = options, old
        self._contents = read(sources, options, old, fixed, report)
        self.data = self._contents.data
        if self.data.valid is None and options.valid_fraction != 0:
            report(Notice("The text is tiny, so nothing is held out: it will be learnt by heart."))

    def model(self, ranks: Ranks) -> tuple[ModelData, Plan]:
        """A new model, or `old` with room for what is new, and the plan for training it."""
        options, old, contents, data = self._options, self._old, self._contents, self.data
        inputs = len(contents.vocabulary) + len(contents.feature_names)
        grown = replace(old.shape, inputs=inputs, outputs=len(data.counts)) if old else None
        threads = options.threads or ranks.threads()
        shape, plan = ranks.first(make_plan(options, data, inputs, grown, threads, ranks.size))
        model = ModelData(
            shape=shape,
            params=initial_weights(shape, data.counts, np.random.default_rng(plan.random_seed)),
            vocabulary=contents.vocabulary,
            task=options.task or "lm",
            lines=bool(options.lines),
            labels=contents.labels,
            feature_names=contents.feature_names,
            line_hashes=contents.line_hashes,
        )
        if old:
            _carry_over(old, model.params, len(model.vocabulary))
            counts = model.vocabulary.counts.copy()
            counts[: len(old.vocabulary)] += old.vocabulary.counts
            model.vocabulary = replace(model.vocabulary, counts=counts)
        return model, plan


def _carry_over(old: ModelData, params: Params, V: int) -> None:
    """Copy the old weights into larger arrays. Features' columns follow all V tokens'."""
    known = len(old.vocabulary)
    for name, W in old.params.items():
        if name in old.shape.tables:
            new, table = by_token(name, params[name]), by_token(name, W)
            new[:known] = table[:known]
            new[V : V + len(table) - known] = table[known:]
        else:
            params[name][tuple(map(slice, W.shape))] = W
