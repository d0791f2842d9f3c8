"""A model and a run in words, for a terminal or a log."""

from rnncli.display.escape import duration
from rnncli.model import KINDS, ModelData
from rnncli.text.tokenizer import UNK
from rnncli.text.vocabulary import Vocabulary
from rnncli.training.events import Done, Start, Step

NAMES = {"lstm": "LSTM", "gru": "GRU", "elman": "Elman", "jordan": "Jordan"}


def vocabulary(vocabulary: Vocabulary) -> str:
    tokenizer = vocabulary.tokenizer
    level = "pretokenized word" if tokenizer.pretokenized else tokenizer.level
    return f"{len(vocabulary):,} distinct at {level} level"


def network(model: ModelData) -> str:
    shape = model.shape
    parts = [f"{NAMES[shape.cell]}, {shape.layers} × {shape.hidden}"]
    parts += ["both directions"] * shape.bidirectional
    tied = "tied " * shape.tied
    parts += [f"{tied}embedding {shape.embedding}" if shape.embedding else "one-hot input"]
    parts += [f"{len(model.labels):,} labels"] * bool(model.labels)
    parts += ["random a<0>"] * (shape.initial_state == "random")
    return ", ".join([*parts, f"{shape.parameters:,} parameters"])


def plan(start: Start) -> list[tuple[str, str]]:
    plan, model = start.plan, start.model
    held = f", {start.valid_tokens:,} {'labels ' * bool(model.labels)}held out" * bool(
        start.valid_tokens
    )
    rows = (
        f"{plan.batch_size} lines" if model.labels else f"{plan.batch_size} × {plan.window} tokens"
    )
    length = f"{plan.steps:,} steps of {rows}, {plan.epochs:.3g} epochs"
    length = f"{duration(60 * plan.minutes)}: about {length}" if plan.minutes else length
    resumed = f", from step {start.step:,}" * bool(start.step)
    learning = (
        f"{plan.optimizer} at {plan.lr:.3g}, dropout {plan.dropout:g}, decay {plan.weight_decay:g}"
    )
    return [
        ("text", f"{start.train_tokens:,} tokens{held}; {vocabulary(model.vocabulary)}"),
        ("network", network(model)),
        ("run", f"{length}{resumed}, {plan.threads} thread{'s' * (plan.threads > 1)}"),
        ("learning", f"{learning}, {'sampled' if plan.samples else 'full'} softmax"),
    ]


def pace(step: Step) -> str:
    left = step.seconds * (1 - step.progress) / max(step.progress, 1e-9)
    return f"{duration(left)} left  {step.tokens / max(step.seconds, 1e-9):,.0f} tokens/s"


def outcome(start: Start, done: Done) -> list[str]:
    lines = [f"Trained for {duration(done.seconds)} at {done.tokens_per_second:,.0f} tokens/s."]
    if done.valid_loss is not None:
        lines += [
            f"Held-out loss {done.valid_loss:.3f}; "
            f"guessing from frequencies alone gives {start.baseline:.3f}."
        ]
    return lines


def coverage(counted: Vocabulary) -> list[tuple[str, str]]:
    total, unknown = int(counted.counts.sum()), int(counted.counts[UNK])
    share = f"{1 - unknown / max(1, total):.2%} of {total:,} tokens; {unknown:,} are read as <UNK>"
    return [("tokens", vocabulary(counted)), ("coverage", share)]


def model(model: ModelData) -> list[tuple[str, str]]:
    kind = KINDS[model.task] + (
        "" if model.labels else ", by lines" if model.lines else ", as a stream"
    )
    rows = [("kind", kind), *coverage(model.vocabulary), ("network", network(model))]
    rows += [("labels", " ".join(model.labels[:40]))] * bool(model.labels)
    settings = {
        name: f"{value:,.4g}"
        if isinstance(value, float) and value < 1000
        else f"{value:,.0f}"
        if isinstance(value, float)
        else value
        for name, value in model.training.items()
        if value is not None
    }
    return [*rows, ("training", ", ".join(f"{name} {value}" for name, value in settings.items()))]
