"""`rnncli train`: train a model, show its progress, and say what to do next."""

import sys
from typing import Any

import click

from rnncli import keys
from rnncli.cli import flags, output, shell, signals
from rnncli.display import describe
from rnncli.display.progress import TrainingDisplay
from rnncli.errors import Interrupted
from rnncli.model_data import ModelData
from rnncli.options import DEFAULT_MODEL_PATH, OutputOptions, format_flag
from rnncli.sampling import generate
from rnncli.serialize import Row
from rnncli.store.npz import resume_path
from rnncli.train_options import TrainOptions
from rnncli.training.events import Done, Event, Start, Step, Validation
from rnncli.training.job import train_model
from rnncli.training.parallel import connect
from rnncli.training.plan import more_time_would_help


@flags.command(
    "train",
    "rnncli train corpus.txt",
    "rnncli train names.txt --lines -o names.npz",
    "rnncli train novel.txt --level subword --minutes 10",
    "rnncli train corpus.txt --cell elman --embedding 0    # the textbook's RNN",
    "rnncli train reviews.csv --task classify",
    basics=("target", "level", "lines", "minutes", "cell", "resume"),
)
@click.argument("files", nargs=-1, metavar="FILE...")
@flags.destination(DEFAULT_MODEL_PATH, "Output")
@flags.option(
    "-q", "--quiet", is_flag=True, help="Show no progress and no notices.", group="Output"
)
@flags.output("json", group="Output")
@flags.declared(TrainOptions)
def command(
    files: tuple[str, ...], target: str, quiet: bool, style: OutputOptions, **given: Any
) -> None:
    """Train a model on text files, or on - for standard input.

    You need no flags, because the size of the network and the length of the run are chosen to
    suit the text. Most people use only the first few flags below.
    """
    sources = flags.sources(files, "rnncli train corpus.txt")
    options = TrainOptions.of(given)
    progress = TrainingDisplay(
        generate.preview, quiet, plain=options.mpi or (style.json and output.on_terminal())
    )
    event_rows = EventRows()

    def on_event(event: Event) -> None:
        if style.json and (row := event_rows.row(event)):
            _write_event(row)
        progress.show(event)

    try:
        with progress:
            model = train_model(sources, options, target, on_event, signals.should_stop)
    except Interrupted as stop:
        if connect(options.mpi).rank == 0 and signals.exit_code != signals.CLOSED_PIPE:
            labelled = progress.start and progress.start.model.labels
            trial = flags.command_line("label" if labelled else "sample", resume_path(target))
            output.notify(str(stop))
            resume = _resume_line(files, target, given)
            output.notify(f"To go on:   {resume}\nTo try it:  {trial}", wrap=False)
        sys.exit(signals.exit_code or 1)  # under --mpi, another rank may have had the signal
    if signals.exit_code == signals.CLOSED_PIPE:
        raise BrokenPipeError
    if progress.start and progress.done and not quiet:  # under --mpi, only rank 0 has events
        lines = [*describe.outcome(progress.start, progress.done), f"Saved {target}."]
        if minutes := more_time_would_help(model, progress.done.seconds):
            advice = "The model was still learning, so more time would help."
            lines.append(f"{advice} Try --minutes {minutes}.")
        output.notify("\n".join(lines))
        output.notify("\n".join(_next_steps(model, target)), wrap=False)


def _write_event(row: Row) -> None:
    try:
        output.show_rows([row], OutputOptions(json=True))
    except BrokenPipeError:
        signals.request_stop(signals.CLOSED_PIPE)
    except output.OutputError:  # a full disk or a closed terminal: the run itself goes on
        pass


def _resume_line(files: tuple[str, ...], target: str, given: dict[str, Any]) -> str:
    """Return the command that goes on with this run."""
    launcher = ["mpiexec", "-n", str(connect(True).size)] if given["mpi"] else []
    settings = []
    if target != DEFAULT_MODEL_PATH:
        settings += ["-o", target]
    for name, value in given.items():
        for one in value if isinstance(value, tuple) else [value]:
            if one is not None and name not in ("resume", "force"):
                settings += format_flag(name, one).split(" ", 1)
    if any(file.startswith("-") and file != "-" for file in files):  # it would pass for a flag
        arguments = [*settings, "--resume", "--", *files]
    else:
        arguments = [*(files or ["-"]), *settings, "--resume"]
    return shell.join([*launcher, "rnncli", "train", *arguments])


def _next_steps(model: ModelData, target: str) -> list[str]:
    """Return the closing lines: a language model's sample, and a command to try."""
    if model.labels:
        return [f"Next: {flags.command_line('label', target)} FILE"]
    sample = generate.preview(model, None).strip("\n")
    opening = "".join(model.vocabulary.tokenizer.split(sample)[:1])
    seed = f' --seed "{opening}"' if opening.isalpha() else ""
    words = "sample -n 10" if model.lines else "sample" + seed
    return ["", sample, "", f"Next: {flags.command_line(words, target)}"]


STEP_EVENTS = 200  # at most


class EventRows:
    """Turns the events of one run into the rows of `train --json`."""

    def __init__(self) -> None:
        self._interval: int | None = None  # which of the STEP_EVENTS parts had the last step

    def row(self, event: Event) -> Row | None:
        """Return the event's row. A notice has none, and nor has a step soon after another."""
        match event:
            case Start(model=model):
                return {
                    "event": "start",
                    **keys.pick(model.config, keys.CONFIG),
                    **keys.pick(event.plan, keys.PLAN),
                    "parameters": model.config.parameters,
                    "vocabulary": len(model.vocabulary),
                    **keys.pick(event, keys.START),
                    **keys.pick(model.config, keys.NGRAM_CONFIG),
                    **keys.pick(event.plan, keys.NGRAM_PLAN),
                    "multi_label": model.config.multi_label,
                }
            case Step():
                interval = int(event.progress * STEP_EVENTS)
                if interval != self._interval:
                    self._interval = interval
                    return {"event": "step", **keys.pick(event, keys.STEP)}
            case Validation():
                return {"event": "validation", **keys.pick(event, keys.VALIDATION)}
            case Done():
                return {"event": "done", **keys.pick(event, keys.DONE)}
        return None
