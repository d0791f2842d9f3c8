"""Comparing models, as `rnncli inspect` does when it is given several."""

import os
from collections.abc import Iterable, Mapping

from rnncli.api import arguments
from rnncli.api.model import Model, load
from rnncli.display import comparison as plots
from rnncli.display.comparison import Named, Overview, overviews
from rnncli.errors import UsageError, Warn, expected
from rnncli.options import FilePath
from rnncli.store import atomic


@expected
def compare(
    models: Iterable[Model | FilePath] | Mapping[str, Model | FilePath],
    plot: FilePath | None = None,
    *,
    force: bool = False,
    warn: Warn | None = None,
) -> list[Overview]:
    """Return a row for each model, and draw their loss curves in `plot`, a .png or .svg file.

    `models` is a list of models or paths, or a dictionary that gives each of them a name.
    """
    force, warn = arguments.force(force), arguments.function("warn", warn)
    given = _with_names(models)
    named: list[Named] = [
        (name, (model if isinstance(model, Model) else load(model)).data) for name, model in given
    ]
    if plot is not None:
        image_format = plots.image_format(arguments.path(plot))
        atomic.check_destination(plot, [m for _, m in given if not isinstance(m, Model)])
        image = plots.loss_plot(named, image_format, warn)
        if kept := atomic.write(plot, lambda file: file.write(image), force):
            warn(atomic.kept_notice(plot, kept))
    return overviews(named, warn)


def _with_names(
    models: Iterable[Model | FilePath] | Mapping[str, Model | FilePath],
) -> list[tuple[str, Model | FilePath]]:
    """A model that has no path and no name is called by its place in the list, as `model 2`."""
    if isinstance(models, str | bytes) or not isinstance(models, Iterable):
        raise UsageError(f"Expected a list of models or paths, not {type(models).__name__}.")
    if isinstance(models, Mapping):
        named = [(str(name), model) for name, model in models.items()]
    else:
        named = [
            (f"model {n}" if isinstance(m, Model) else os.fsdecode(arguments.path(m)), m)
            for n, m in enumerate(models, 1)
        ]
    if not named:
        raise UsageError("Give at least one model to compare.")
    return named
