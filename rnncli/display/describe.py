"""A model and a run in words and in rows, for a terminal, a log or another program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from rnncli import keys
from rnncli.display.escape import visible
from rnncli.errors import counted, first_of
from rnncli.model_data import KINDS, ModelData
from rnncli.options import format_flag
from rnncli.serialize import Row
from rnncli.text.tokenizers import UNK
from rnncli.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from rnncli.scoring.summary import Summary
    from rnncli.training.events import Done, Start, Step

Facts = list[tuple[str, str]]  # names of at most 8 letters, and what they are

NAMES = {"lstm": "LSTM", "gru": "GRU", "elman": "Elman", "jordan": "Jordan"}
NAMES |= {"adamw": "AdamW", "sgd": "SGD"}
ENOUGH_HELD_OUT = 100  # examples. With fewer, an accuracy can be wrong by over 10 points


def as_text(facts: Facts) -> str:
    """Lay facts out as plain lines, with their values in one column."""
    return "\n".join(f"{name:10}{value}" for name, value in facts)


def duration(seconds: float) -> str:
    """Write a time as minutes and seconds, with hours if it has any: `2:05` or `1:02:05`."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def size(shape: Sequence[int]) -> str:
    """Write an array's shape, as in `16 × 32`."""
    return " × ".join(map(str, shape))


def file_size(count: int) -> str:
    """Write a number of bytes, as in `8.2 MB` or `14.0 kB`."""
    return f"{count / 1e6:,.1f} MB" if count >= 999_950 else f"{count / 1e3:.1f} kB"


def vocabulary(vocabulary: Vocabulary) -> str:
    """Say how many tokens a vocabulary has, and at what level."""
    tokenizer = vocabulary.tokenizer
    level = "pretokenized word" if tokenizer.pretokenized else tokenizer.level
    return f"{len(vocabulary):,} distinct at {level} level"


def coverage(known: Vocabulary) -> Facts:
    """Describe a vocabulary's size, and the share of its corpus that it covers."""
    total, unknown = int(known.counts.sum()), int(known.counts[UNK])
    share = f"{1 - unknown / max(1, total):.2%} of {counted(total, 'token')}"
    return [("tokens", vocabulary(known)), ("coverage", f"{share}; {unknown:,} read as <UNK>")]


def vocabulary_summary(known: Vocabulary) -> Facts:
    """Describe a vocabulary's size, its coverage and its commonest tokens."""
    commonest = " ".join(visible(known.shown(index)) for index in known.commonest())
    return [*coverage(known), ("commonest", commonest)]


def network(model: ModelData) -> str:
    """Describe the network in one line: its cell, its sizes and its parameter count."""
    config = model.config
    layers = f"{counted(config.layers, 'layer')} of {config.hidden}"
    parts = [NAMES.get(config.cell, config.cell)]
    parts.append(f"{layers} each way" if config.bidirectional else layers)
    if not config.embedding:
        parts.append("one-hot input")
    else:
        parts.append(f"{'tied embedding' if config.tied else 'embedding'} {config.embedding}")
    if config.ngrams:
        parts.append(f"{counted(config.ngram_count, 'n-gram')} of up to {config.ngrams} tokens")
    if config.initial_state == "random":
        parts.append("random a<0>")
    if model.cache:
        parts.append("a cache")
    return ", ".join([*parts, f"{config.parameters:,} parameters"])


def plan(start: Start) -> Facts:
    """Describe what a run is about to do: its text, its network and its settings."""
    model, text = start.model, counted(start.train_tokens, "token")
    if start.valid_tokens:
        held = counted(start.valid_tokens, "label") if model.labels else f"{start.valid_tokens:,}"
        text += f", {held} held out"
    elif folds := model.training.get("folds"):
        text += f", cross-validated in {folds} more runs"
    facts = [("text", f"{text}; {vocabulary(model.vocabulary)}"), *_labels(model, 6)]
    settings = dict(_settings(model, keys.pick(start.plan, keys.PLAN)))
    where = "on NumPy" if start.backend == "numpy" else "on the C kernel"
    settings["run"] += f" {where}" if start.precision == "float32" else f" in {start.precision}"
    facts += [("network", network(model)), *settings.items()]
    if start.step:
        facts.append(("resumed", f"from step {start.step:,}"))
    return facts


def speed(step: Step) -> str:
    """Say how much time a run has left, and how many tokens it trains on in a second."""
    left = step.seconds * (1 - step.progress) / max(step.progress, 1e-9)
    return f"{duration(left)} left  {step.tokens / max(step.seconds, 1e-9):,.0f} tokens/s"


def outcome(start: Start, done: Done) -> list[str]:
    """Say how long a finished run took, and how well it did on the held-out part."""
    lines = [f"Trained for {_time(done.seconds, done.tokens_per_second)}."]
    if done.valid_loss is not None:
        baseline = f"A guess that ignores the context gets {start.baseline:.3f}."
        lines.append(f"The held-out loss is {_losses(keys.pick(done, keys.DONE))}. {baseline}")
    if done.valid_examples:
        lines.append(f"{_grades(start.model, keys.pick(done, keys.GRADES))}.")
        if done.valid_examples < ENOUGH_HELD_OUT:
            lines.append(
                f"That is too few examples to trust. "
                f"Use rnncli eval on {ENOUGH_HELD_OUT} or more new ones."
            )
    return lines


def model(model: ModelData) -> Facts:
    """Describe what a saved model is, and how it was trained."""
    kind, record = KINDS[model.task], model.training
    if not model.labels:
        kind += ", by lines" if model.lines else ", as a stream"
    elif model.config.multi_label:
        kind += ", with any number of labels for a text"
    facts = [("kind", kind), *coverage(model.vocabulary), *_labels(model, 40)]
    facts.append(("network", network(model)))
    # A checkpoint has no outcome yet, and a file from another program may have no record at all.
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        facts += _settings(model, record)
        seed = f"random seed {record['random_seed']}"
        facts.append(
            ("trained", f"{_time(record['seconds'], record['tokens_per_second'])}, {seed}")
        )
        loss = record["valid_loss"]
        facts.append(
            ("held out", "nothing" if loss is None else f"loss {_losses(record)}, at its best")
        )
        facts.append(("measured", _grades(model, record)))
    with suppress(KeyError, TypeError, AttributeError):  # an older model does not say
        facts += _provenance(record)
    return facts + _rounding(model)


def counts(scores: Summary) -> str:
    """Say how many tokens, characters and unknown tokens were scored."""
    tokens, characters = (
        counted(scores.tokens, "token"),
        counted(scores.characters, "character"),
    )
    return f"{tokens}, {characters}, {scores.unknown:,} unknown"


def measures(scores: Summary) -> dict[str, str]:
    """Format each metric of a summary for reading, under the name of its field."""
    return {
        "loss": f"{scores.loss:.3f}",
        "perplexity": perplexity(scores.perplexity),
        "perplexity_known": perplexity(scores.perplexity_known),
        "bits_per_char": f"{scores.bits_per_char:.3f}",
        "accuracy": f"{scores.accuracy:.1%}",
    }


def _losses(record: Mapping[str, Any]) -> str:
    cached = record.get("cached_valid_loss")
    return f"{record['valid_loss']:.3f}" + (f", or {cached:.3f} with the cache" if cached else "")


def _grades(model: ModelData, grades: Mapping[str, Any]) -> str:
    accuracy, f1, count = (grades[key] for key in keys.GRADES)
    where = f"On {counted(count, 'held-out example')}"
    if model.training.get("folds"):
        where = f"In cross-validation on {counted(count, 'example')}"
    if model.config.multi_label:
        return f"{where}, the micro F1 is {f1:.3f}, and {accuracy:.1%} have every label right"
    return f"{where}, the accuracy is {accuracy:.1%} and the F1 is {f1:.3f}"


def _provenance(record: Mapping[str, Any]) -> Facts:
    files = ["standard input" if name == "-" else name for name in record["files"]]
    options = " ".join(format_flag(name, value) for name, value in record["options"].items())
    return [
        ("corpus", first_of(files, 8)),
        ("options", options or "none"),
        ("version", f"rnncli {record['version']}"),
    ]


def _rounding(model: ModelData) -> Facts:
    parts = ["the matrices in int8"] if model.precision == "int8" else []
    if "E_ngrams" in model.quantized:
        parts.append("the n-grams' vectors in 4 bits")
    return [("stored", ", and ".join(parts))] if parts else []


def perplexity(value: float | None) -> str:
    """Write a perplexity, or a dash if there is none."""
    if value is None:
        return "-"
    return f"{value:,.2f}" if value < 100_000 else f"{value:.2e}"


def _labels(model: ModelData, most: int) -> Facts:
    labels = model.labels or model.styles
    return [("labels", first_of(labels, most))] if labels else []


def _settings(model: ModelData, plan: Mapping[str, Any]) -> Facts:
    batch = f"{plan['batch_size']} × {plan['window']} tokens"
    if model.labels:
        batch = counted(plan["batch_size"], "line")
    epochs = f"{plan['epochs']:.3g}" if plan["epochs"] < 100 else f"{plan['epochs']:,.0f}"
    run = f"{counted(plan['steps'], 'step')} of {batch}, {epochs} epochs"
    if plan["minutes"]:
        run = f"{duration(60 * plan['minutes'])}, about {run}"
    softmax = "sampled softmax" if plan["samples"] else "full softmax"
    learning = [
        f"{NAMES.get(plan['optimizer'], plan['optimizer'])} at {plan['lr']:.3g}",
        f"dropout {plan['dropout']:.3g}",
        f"weight decay {plan['weight_decay']:.3g}",
        "a sigmoid for each label" if model.config.multi_label else softmax,
    ]
    return [
        ("run", f"{run}, {counted(plan['threads'], 'thread')}"),
        ("learning", ", ".join(learning)),
    ]


def _time(seconds: float, tokens_per_second: float) -> str:
    time = f"{seconds:.1f} s" if seconds < 60 else duration(seconds)
    return f"{time} at {tokens_per_second:,.0f} tokens/s"


def vocabulary_row(path: str, known: Vocabulary) -> Row:
    """Return the size of the vocabulary at `path`, and how many tokens it was counted from."""
    return {
        "path": path,
        "level": known.tokenizer.level,
        "size": len(known),
        "tokens": int(known.counts.sum()),
        "unknown": int(known.counts[UNK]),
    }


def contents(path: str, found: ModelData | Vocabulary) -> Row:
    """Return everything that `inspect --json` says about a model or a vocabulary."""
    if isinstance(found, Vocabulary):
        return {"kind": "vocabulary"} | vocabulary_row(path, found) | found.tokenizer.settings
    return {
        **contents(path, found.vocabulary),
        **keys.pick(found.config, keys.CONFIG),
        "kind": "model",
        "task": found.task,
        "lines": found.lines,
        "labels": found.labels or found.styles,
        "parameters": found.config.parameters,
        "arrays": found.config.shapes,
        "training": found.training,
        "history": [keys.pick(point, keys.POINT) for point in found.history],
        **keys.pick(found.config, keys.NGRAM_CONFIG),
        "precision": found.precision,
        "quantized": {name: q.bits for name, q in found.quantized.items()},
        "multi_label": found.config.multi_label,
        "cache": found.cache is not None,
    }


def facts(found: ModelData | Vocabulary) -> list[Row]:
    """Describe a model or a vocabulary in words, with a row for each name and its value."""
    if isinstance(found, Vocabulary):
        pairs = [("kind", "vocabulary"), *coverage(found)]
    else:
        arrays = [(name, size(shape)) for name, shape in found.config.shapes.items()]
        pairs = model(found) + arrays
    return [{"name": name, "value": value} for name, value in pairs]


def tokens(known: Vocabulary) -> Iterator[Row]:
    """Yield a row for each token of a vocabulary, with its index and its count."""
    for index, count in enumerate(known.counts.tolist()):
        yield {"index": index, "token": known.shown(index), "count": count}
