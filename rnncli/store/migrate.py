"""Bringing a file from an earlier release up to date, so that no other code has to know of it."""

from typing import Any


def migrate(meta: dict[str, Any]) -> None:
    """Change `meta` into what this release would have written for the same arrays."""
    for key, absent in ("han_runs", False), ("graphemes", False), ("words", 0):
        meta.setdefault(key, absent)
    meta.setdefault("styles", [])
    meta.setdefault("quantized", {})
    if meta["format"] < 3:
        meta["id_type"] = "i4"  # of the n-grams' tokens
    if meta["kind"] == "checkpoint" and meta["training"].get("split", 1) < 3:
        _migrate_run(meta)


def _migrate_run(meta: dict[str, Any]) -> None:
    """Let the run read its files as it did, and say if its held-out part cannot be rebuilt."""
    run, training = meta["run"], meta["training"]
    options = run["options"]
    options["field"] = options.pop("text_column", None) or options.get("field")
    if meta["task"] == "lm" and not (options["field"] or options.get("label_column")):
        options["format"] = options.get("format") or "text"  # whatever the files were called
    run["digest"] = run["digest"].partition("+")[0]  # what followed named the split
    training.setdefault("precision", "float32")

    # The first release could put copies of a line or of an example on both sides.
    is_stream = meta["task"] == "lm" and not meta["lines"]
    if training.get("split", 1) == 1 and not (is_stream or options.get("valid")):
        training["lost_held_out"], run["valid_loss"] = True, None
    training["split"] = 3
