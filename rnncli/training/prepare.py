"""A model that is ready to train: a new one, or an old one with room for what is new."""

from dataclasses import replace

import numpy as np

from rnncli.model_data import ModelData
from rnncli.nn.config import initial_weights
from rnncli.nn.functional import Params
from rnncli.nn.sampled_softmax import token_rows
from rnncli.options import TrainOptions
from rnncli.training.contents import Contents
from rnncli.training.plan import Plan, make_plan
from rnncli.training.ranks import Ranks


def prepare(
    contents: Contents, options: TrainOptions, old: ModelData | None, ranks: Ranks
) -> tuple[ModelData, Plan]:
    data = contents.data
    inputs = len(contents.vocabulary) + len(contents.feature_names)
    grown = replace(old.config, inputs=inputs, outputs=len(data.counts)) if old else None
    threads = options.threads or ranks.threads()
    config, plan = ranks.first(make_plan(options, data, inputs, grown, threads, ranks.size))
    model = ModelData(
        config=config,
        params=initial_weights(config, data.counts, np.random.default_rng(plan.random_seed)),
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
        if name in old.config.tables:
            new, table = token_rows(name, params[name]), token_rows(name, W)
            new[:known] = table[:known]
            new[V : V + len(table) - known] = table[known:]
        else:
            params[name][tuple(map(slice, W.shape))] = W
