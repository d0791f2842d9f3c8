import shlex
import sys
from typing import Any

import click

from rnncli import api, keys
from rnncli.cli import flags, output, progress, signals
from rnncli.display import describe
from rnncli.errors import Interrupted
from rnncli.model_data import ModelData
from rnncli.options import TrainOptions, format_flag
from rnncli.store.npz import resume_path
from rnncli.training.events import Done, Event, Start, Step, Validation
from rnncli.training.parallel import connect
from rnncli.training.plan import more_time_would_help

STEP_EVENTS = 200  # at most, under --json


@flags.command(
    "train",
    "rnncli train corpus.txt",
    "rnncli train names.txt --lines -o names.npz",
    "rnncli train novel.txt --level subword --minutes 10",
    "rnncli train corpus.txt --cell elman --embedding 0    # the textbook's RNN",
    "rnncli train reviews.csv --task classify",
)
@click.argument("files", nargs=-1, metavar="FILE...")
@flags.destination("model.npz", "Output")
@flags.switch("-q", "--quiet", help="Show no progress and no notices.", group="Output")
@flags.as_json("Output")
@flags.declared(TrainOptions)
def command(files: tuple[str, ...], target: str, quiet: bool, as_json: bool, **given: Any) -> None:
    """Train a model on text files, or on - for standard input.

    No flag is needed: the network and the run are sized to the text. One of --minutes,
    --epochs and --steps sets the run's length, and sizes the network to suit it too.
    """
    sources = flags.sources(files, given["encoding"], "rnncli train corpus.txt")
    mpi = bool(given["mpi"])
    seen: dict[type, Any] = {}  # the last event of each kind

    def on_event(event: Event) -> None:
        if as_json and (fields := _json_fields(event, seen.get(Step))):
            _write_event({"event": type(event).__name__.lower()} | fields)
        seen[type(event)] = event
        show(event)

    try:
        with progress.shown(quiet, plain=mpi or (as_json and output.on_terminal())) as show:
            model = api.train(
                sources, output=target, on_event=on_event, stop=signals.should_stop, **given
            )
    except Interrupted as stop:
        if api.is_first_rank(mpi) and signals.exit_code != signals.CLOSED_PIPE:
            labelled = Start in seen and seen[Start].model.labels
            trial = flags.with_model("label" if labelled else "sample", resume_path(target))
            output.say(str(stop))
            output.say(f"To go on:   {_resume_line(files, target, given)}\nTo try it:  {trial}")
        sys.exit(signals.exit_code or 1)  # under --mpi, another rank may have had the signal
    if signals.exit_code == signals.CLOSED_PIPE:
        raise BrokenPipeError
    if Done in seen and not quiet:
        output.say(_farewell(model.data, seen[Start], seen[Done], target))


def _json_fields(event: Event, last_step: Step | None) -> dict[str, Any] | None:
    match event:
        case Start(model=model):
            sizes = {"parameters": model.config.parameters, "vocabulary": len(model.vocabulary)}
            text = keys.pick(event, keys.START)
            return (
                keys.pick(model.config, keys.CONFIG)
                | keys.pick(event.plan, keys.PLAN)
                | sizes
                | text
            )
        case Step() if not last_step or _stretch(last_step) != _stretch(event):
            return keys.pick(event, keys.STEP)
        case Validation():
            return keys.pick(event, keys.VALIDATION)
        case Done():
            return keys.pick(event, keys.DONE)
    return None


def _stretch(step: Step) -> int:
    return int(step.progress * STEP_EVENTS)


def _write_event(fields: dict[str, Any]) -> None:
    try:
        output.Rows(as_json=True).write([fields])
    except BrokenPipeError:
        signals.request_stop(signals.CLOSED_PIPE)
    except output.Unwritable:  # a full disk or a closed terminal: the run itself goes on
        pass


def _resume_line(files: tuple[str, ...], target: str, given: dict[str, Any]) -> str:
    words = ["mpiexec", "-n", str(connect(True).size)] if given["mpi"] else []
    words += ["rnncli", "train", *(files or ["-"])]
    if target != "model.npz":
        words += ["-o", target]
    for name, value in given.items():
        if value is not None and name not in ("resume", "force"):
            words += format_flag(name, value).split(" ", 1)
    return shlex.join([*words, "--resume"])


def _farewell(model: ModelData, start: Start, done: Done, target: str) -> str:
    lines = [*describe.outcome(start, done), f"Saved {target}."]
    if minutes := more_time_would_help(model, done.seconds):
        lines.append(
            f"The model was still learning, so more time would help: try --minutes {minutes}."
        )
    if model.labels:
        return "\n".join([*lines, f"Next: {flags.with_model('label', target)} FILE"])
    sample = progress.preview(model, 200).strip("\n")
    opening = "".join(model.vocabulary.tokenizer.split(sample)[:1])
    seed = f' --seed "{opening}"' if opening.isalpha() else ""
    words = "sample -n 10" if model.lines else "sample" + seed
    return "\n".join([*lines, "", sample, "", f"Next: {flags.with_model(words, target)}"])
