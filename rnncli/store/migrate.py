"""Bringing a file from an earlier release up to date, so that no other code has to know of it."""

from typing import Any

from rnncli.text.split import TINY


def migrate(meta: dict[str, Any]) -> None:
    """Change `meta` into what this release would have written for the same arrays."""
    for key in "han_runs", "graphemes", "literal_unk":
        meta.setdefault(key, False)
    for key, absent in {"words": 0, "styles": [], "quantized": {}, "habits": {}}.items():
        meta.setdefault(key, absent)
    if meta["format"] < 3:
        meta["id_type"] = "i4"  # of the n-grams' tokens
    if meta["format"] < 4 and meta["kind"] != "vocabulary":
        training, curve = meta["training"], meta["history"]
        has_held_out = any(point.get("valid_loss") is not None for point in curve)
        training["by_heart"] = training.get("corpus_tokens", TINY) < TINY and not has_held_out
    if meta["format"] < 4 and meta["kind"] == "checkpoint":
        _migrate_run(meta)


def _migrate_run(meta: dict[str, Any]) -> None:
    """Let the run read its files as it did, and say if its held-out part cannot be rebuilt."""
    run, training = meta["run"], meta["training"]
    options = run["options"]
    options["field"] = options.pop("text_column", None) or options.get("field")
    has_records = bool(options["field"] or options.get("label_column"))
    if meta["task"] == "lm" and not has_records:
        options["format"] = options.get("format") or "text"  # whatever the files were called
    run["digest"] = run["digest"].partition("+")[0]  # what followed named the split
    options["cache"] = False if training.get("options", {}).get("embedding") == 0 else None
    training.setdefault("precision", "float32")

    if meta["task"] == "lm":  # only a stream of plain text has the same passages as it had
        is_same = not meta["lines"] and options["format"] == "text"
    else:  # the choice went by the seed, and the first release could split an example's copies
        is_same = training.get("split", 1) > 1 and not options.get("random_seed")
    if not (is_same or options.get("valid") or training.get("folds")):
        training["lost_held_out"] = options.get("valid_fraction") != 0 and not training["by_heart"]
    if meta["task"] == "lm" or not is_same:  # the old loss may have counted copies
        run["valid_loss"] = None
