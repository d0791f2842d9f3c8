"""Running a language model in the style of one of the labels that it has learnt."""

import difflib
from collections.abc import Callable
from dataclasses import replace

from rnncli.errors import RnncliError, UsageError, Warn, listed, short
from rnncli.model_data import ModelData
from rnncli.reading.cleanup import typed, whole_text
from rnncli.reading.record import Record, as_name
from rnncli.scoring.eval_options import EvalOptions

NEAREST = 5


def in_style(model: ModelData, label: str | None) -> ModelData:
    """The model that always reads this label. With None, it is the model itself.

    The label's vector e is added to every input, and W_ax (x + e) + b_a = W_ax x + (b_a + W_ax e).
    So it is just another bias, and nothing else needs to know about the label.
    """
    if label is None:
        return model
    require_styles(model, "--label")
    if (name := whole_text(typed(label)).strip()) not in model.styles:
        by_key = {style.casefold(): style for style in model.styles}
        near = difflib.get_close_matches(name.casefold(), by_key, NEAREST, cutoff=0.3)
        others = listed([by_key[key] for key in near] or model.styles, NEAREST)
        raise RnncliError(
            f"The model has no label {short(name)}. {'The nearest are' if near else 'It has'} "
            f"{others}. `rnncli inspect --json` lists them all."
        )
    params = model.params
    e = params["E_styles"][:, 1 + model.styles.index(name)]
    return replace(model, params=params | {"b_a": params["b_a"] + params["W_ax"] @ e})


def require_styles(model: ModelData, what: str) -> None:
    """Refuse to do `what` with a model that has learnt no labels."""
    if not model.styles:
        raise UsageError(f"{what} needs a language model that was trained with --label-column.")


def styles_from_column(model: ModelData, column: str, warn: Warn) -> Callable[[Record], int]:
    """What gives the number of a record's label, or 0 if the model does not know the label."""
    numbers, unknown = {name: n for n, name in enumerate(model.styles, 1)}, list[str]()

    def number(record: Record) -> int:
        name = as_name(record.others[column])
        if name and name not in numbers and not unknown:
            unknown.append(name)
            warn(
                f"{record.file}, line {record.line}: the model has no label {short(name)}. "
                "A record whose label it lacks is scored without one."
            )
        return numbers.get(name or "", 0)

    return number


def for_scoring(model: ModelData, options: EvalOptions) -> ModelData:
    """The model under --label. It refuses --label-column too, unless it has learnt labels."""
    if options.label_column is not None:
        require_styles(model, "--label-column")
    return in_style(model, options.label)
