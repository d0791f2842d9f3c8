"""Building a vocabulary by itself, to look at or to share among models."""

from rnncli.options import FilePath, ReadOptions
from rnncli.options.train_options import TextOptions
from rnncli.reading.inputs import Files, Inputs
from rnncli.store import atomic
from rnncli.store.npz import save_vocabulary
from rnncli.text.counting import advise_on_vocabulary, build_vocabulary
from rnncli.text.spool import SpooledText
from rnncli.text.vocabulary import Vocabulary
from rnncli.training.events import EventHandler, Notice, Reading


def build_vocab_file(
    files: Files,
    options: TextOptions,
    output: FilePath | None,
    force: bool,
    on_event: EventHandler,
) -> Vocabulary:
    """Count the tokens in `files`, and save them if there is an `output`."""
    inputs = reported_inputs(files, options, on_event).at_level(options.token_level)
    if output is not None:
        atomic.check_destination(output, inputs.paths)
    vocabulary = build_vocabulary(SpooledText(inputs, describe=True), options)
    advise_on_vocabulary(vocabulary, inputs.warn)
    if output is not None and (kept := save_vocabulary(vocabulary, output, force)):
        inputs.warn(atomic.kept_notice(output, kept))
    return vocabulary


def reported_inputs(files: Files, options: ReadOptions, on_event: EventHandler) -> Inputs:
    """Inputs whose notices and progress are sent as events."""
    return Inputs(
        files,
        options,
        warn=lambda text: on_event(Notice(text)),
        progress=lambda stage, done: on_event(Reading(stage, done)),
    )
