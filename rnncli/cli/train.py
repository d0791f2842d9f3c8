import shlex
import sys
from dataclasses import asdict
from typing import Any

import click

from rnncli import api
from rnncli.cli import options, output, progress, signals
from rnncli.display import describe
from rnncli.errors import Interrupted
from rnncli.model import ModelData
from rnncli.options import TrainOptions, flag
from rnncli.store.files import resume_path
from rnncli.training.events import Done, Event, Start, Step, Validation
from rnncli.training.plan import more_time_would_help

STEP_EVENTS = 200  # at most, under --json


@options.command(
    "train",
    "rnncli train corpus.txt",
    "rnncli train names.txt --lines -o names.npz",
    "rnncli train novel.txt --level subword --minutes 10",
    "rnncli train corpus.txt --cell elman --embedding 0    # the textbook's RNN",
    "rnncli train reviews.csv --task classify",
)
@click.argument("files", nargs=-1, metavar="FILE...")
@options.destination("model.npz", "Output")
@options.switch("-q", "--quiet", help="Show no progress.", group="Output")
@options.as_json("Output")
@options.declared(TrainOptions)
def command(files: tuple[str, ...], target: str, quiet: bool, as_json: bool, **given: Any) -> None:
    """Train a model on text files, or on - for standard input.

    No flag is needed: the network and the run are sized to the text. One of --minutes,
    --epochs and --steps sets the run's length, and sizes the network to suit it too.
    """
    sources = options.sources(files, given["encoding"], "rnncli train corpus.txt")
    seen: dict[type, Any] = {}
    try:
        with progress.shown(
            quiet, plain=bool(given["mpi"]) or (as_json and output.on_terminal())
        ) as show:

            def on_event(event: Event) -> None:
                if as_json:
                    _write_event(event, seen.get(Step))
                seen[type(event)] = event
                show(event)

            model = api.train(
                sources, output=target, on_event=on_event, stop=signals.should_stop, **given
            )
    except Interrupted as stop:
        if api.is_first_rank(bool(given["mpi"])) and signals.exit_code != signals.CLOSED_PIPE:
            task = seen[Start].model.task if Start in seen else "lm"
            trial = options.with_model("sample" if task == "lm" else "label", resume_path(target))
            output.say(
                f"{stop}\nTo go on:   {_resume_line(files, target, given)}\nTo try it:  {trial}"
            )
        sys.exit(signals.exit_code or 1)
    if Done in seen and not quiet:
        output.say(_farewell(model.data, seen[Start], seen[Done], target))
    if signals.exit_code == signals.CLOSED_PIPE:
        raise BrokenPipeError


def _write_event(event: Event, last_step: Step | None) -> None:
    match event:
        case Start(model=model):
            fields = (
                asdict(model.shape)
                | asdict(event.plan)
                | {
                    "parameters": model.shape.parameters,
                    "vocabulary": len(model.vocabulary),
                }
            )
            fields |= {
                k: getattr(event, k) for k in ("step", "train_tokens", "valid_tokens", "baseline")
            }
        case Step():
            if last_step and int(last_step.progress * STEP_EVENTS) == int(
                event.progress * STEP_EVENTS
            ):
                return
            fields = {
                k: getattr(event, k) for k in ("step", "progress", "loss", "tokens", "seconds")
            }
        case Validation() | Done():
            fields = asdict(event)
        case _:
            return
    try:
        output.Rows(as_json=True).write([{"event": type(event).__name__.lower()} | fields])
    except BrokenPipeError:
        signals.request_stop(signals.CLOSED_PIPE)
    except output.Unwritable:  # a full disk or a closed terminal: the run itself goes on
        pass


def _resume_line(files: tuple[str, ...], target: str, given: dict[str, Any]) -> str:
    words = ["rnncli", "train", *(files or ["-"])] + ["-o", target] * (target != "model.npz")
    for name, value in given.items():
        if value is not None and name not in ("resume", "force"):
            words += (
                [flag(name if value else f"no_{name}")]
                if isinstance(value, bool)
                else [flag(name), str(value)]
            )
    return shlex.join([*words, "--resume"])


def _farewell(model: ModelData, start: Start, done: Done, target: str) -> str:
    lines = [*describe.outcome(start, done), f"Saved {target}."]
    if minutes := more_time_would_help(model, done.seconds):
        lines.append(
            f"The model was still learning, so more time would help: try --minutes {minutes}."
        )
    if model.labels:
        return "\n".join([*lines, f"Next: {options.with_model('label', target)} FILE"])
    sample = progress.preview(model, 200).strip("\n")
    opening = "".join(model.vocabulary.tokenizer.split(sample)[:1])
    seed = f' --seed "{opening}"' if opening.isalpha() else ""
    words = "sample -n 10" if model.lines else "sample" + seed
    return "\n".join([*lines, "", sample, "", f"Next: {options.with_model(words, target)}"])
