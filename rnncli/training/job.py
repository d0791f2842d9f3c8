"""A whole run, from the files to the saved model. The steps themselves are in `trainer`."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from rnncli import keys
from rnncli.errors import RnncliError, UsageError
from rnncli.formats.inputs import Files, Inputs
from rnncli.formats.source import common_mode
from rnncli.labelling.grading import (
    LOGIT_SCALES,
    Evaluated,
    calibrated,
    grade,
    grade_window,
    scaled_losses,
)
from rnncli.labelling.labeller import Labeller
from rnncli.model_data import ModelData
from rnncli.nn.backend import HOW_TO_GET_THE_KERNEL, kernel_is_missed
from rnncli.nn.config import initial_weights
from rnncli.options import FilePath, ReadOptions
from rnncli.predictor import Predictor
from rnncli.store import atomic
from rnncli.store.npz import resume_path, save_vocabulary
from rnncli.store.quantize import with_small_ngrams
from rnncli.text.batches import Dataset
from rnncli.text.corpus import Corpus
from rnncli.text.counting import advise_on_vocabulary, build_vocabulary
from rnncli.text.spool import SpooledText
from rnncli.text.vocabulary import Vocabulary
from rnncli.train_options import TextOptions, TrainOptions
from rnncli.training import trainer
from rnncli.training.checkpoint import Checkpoints, claim_outputs, save_finished
from rnncli.training.events import Done, EventHandler, Notice, Reading, Start
from rnncli.training.finishing import advice, baseline, fit_record_end, give_unseen_tokens_a_chance
from rnncli.training.fit_cache import Fitted, fit_cache
from rnncli.training.parallel import Parallel, connect
from rnncli.training.run import Run
from rnncli.training.setup import new_run, resumed_run


def _ignore(*given: object) -> None:
    pass


def train_model(
    files: Files,
    options: TrainOptions,
    output: FilePath | None,
    on_event: EventHandler,
    stop: Callable[[], bool],
) -> ModelData:
    """Train a model. With an `output`, keep a checkpoint beside it, and save the model there."""
    parallel = connect(options.mpi)
    save_to = output
    if parallel.rank != 0:  # under MPI, only the first rank reports and saves
        on_event, save_to = _ignore, None
    with parallel.shared_errors(), ExitStack() as locks:

        def warn(text: str) -> None:
            on_event(Notice(text))

        def opened(files: Files, options: TrainOptions) -> Inputs:
            outputs = [] if save_to is None else [save_to, resume_path(save_to)]
            inputs = _opened(files, options, outputs, on_event)
            if options.mpi and "-" in inputs.paths:
                raise UsageError("--mpi takes files only: other ranks cannot read standard input.")
            return inputs

        if options.resume and output is None:
            raise UsageError("--resume needs the output that the run was writing.")
        if save_to is not None:
            claim_outputs(save_to, options, locks, warn)

        if options.resume and output is not None:
            run, data = resumed_run(resume_path(output), files, options, opened)
        else:
            run, data = new_run(files, options, opened, parallel)
        if parallel.broadcast((run.digest, run.step)) != (run.digest, run.step):
            raise RnncliError(f"Rank {parallel.rank} sees other files than rank 0.")

        path = None if save_to is None else resume_path(save_to)
        checkpoints = Checkpoints(run, path, warn)
        is_stopping = parallel.broadcast(stop())
        if not (is_stopping or options.resume):
            checkpoints.save()
        with checkpoints.on_failure():
            if not is_stopping:
                _announce(run, data, on_event)
            for event in trainer.train(run, data, parallel, stop):
                on_event(event)
                checkpoints.save_if_due()
            if not run.finished:
                checkpoints.save_and_stop()
            answers = _held_out_answers(run, data, parallel, on_event, stop)
            if isinstance(data, Corpus):
                give_unseen_tokens_a_chance(run.best_model, data)
                run.model.record_end = fit_record_end(run.best_model, data, run.plan.threads)
            fitted = _fitted_cache(run, data, parallel, on_event, stop)
            if answers is None or fitted is None:
                checkpoints.save_and_stop()

        for sentence in advice(run, data):
            warn(sentence)
        return _finish(run, answers, fitted, save_to, options.force, on_event)


def _held_out_answers(
    run: Run, data: Dataset, parallel: Parallel, on_event: EventHandler, stop: Callable[[], bool]
) -> list[Evaluated] | None:
    """A labeller's answers for lines that it has not learnt from, or None if it was stopped."""
    if data.folds:
        return cross_validate(run, data, parallel, on_event, stop)
    if run.task.predicts_tokens or data.valid is None:
        return []
    return grade_window(Labeller(run.best_model), data.valid, data.label_sets, run.plan.threads)


def _fitted_cache(
    run: Run, data: Dataset, parallel: Parallel, on_event: EventHandler, stop: Callable[[], bool]
) -> Fitted | None:
    """A language model's cache, or None if the fit was stopped. Under MPI, one rank fits it."""
    if not (run.wants_cache and isinstance(data, Corpus)):
        return Fitted(None)
    on_event(Reading("fitting the cache", None))
    is_mine = parallel.rank == 0
    return parallel.broadcast(fit_cache(run.best_model, data, run.plan, stop) if is_mine else None)


def _finish(
    run: Run,
    answers: list[Evaluated],
    fitted: Fitted,
    output: FilePath | None,
    force: bool,
    on_event: EventHandler,
) -> ModelData:
    """The model with the weights that validated best. Saving it replaces the checkpoint."""
    model = replace(run.best_model, cache=fitted.cache)
    if run.options.get("quantize") is not False:
        model = with_small_ngrams(model)
    other_work = fitted.seconds + (run.validation_seconds if model.training.get("folds") else 0)
    run.seconds += fitted.seconds
    done = Done(
        model=None if output is None else os.fspath(output),
        parameters=model.config.parameters,
        steps=run.step,
        tokens=run.tokens,
        seconds=run.seconds,
        tokens_per_second=run.tokens / max(run.seconds - other_work, 1e-9),
        valid_loss=run.valid_loss,
        cached_valid_loss=run.valid_loss - fitted.gain if run.valid_loss and fitted.gain else None,
    )
    model.training |= keys.pick(done, keys.OUTCOME + keys.CACHE)
    if answers:
        grades = grade(Labeller(model), answers)
        f1 = grades.micro_f1 if model.config.multi_label else grades.f1
        done = replace(
            done, valid_accuracy=grades.accuracy, valid_f1=f1, valid_examples=len(answers)
        )
        model.training |= keys.pick(done, keys.GRADES)
    if output is not None:
        save_finished(model, run, output, force, lambda text: on_event(Notice(text)))
    on_event(done)
    return model


def _announce(run: Run, data: Dataset, on_event: EventHandler) -> None:
    """Send the event that opens a run. Its baseline is for the held-out part, if there is one."""
    if kernel_is_missed(run.model.config.cell):
        on_event(Notice(f"To train about twice as fast, {HOW_TO_GET_THE_KERNEL}."))
    held = data.valid.y[data.valid.y >= 0] if data.valid else np.zeros(0, int)
    arithmetic = run.model.network().backend.name, run.model.training["precision"]
    on_event(
        Start(
            run.model,
            run.plan,
            run.step,
            data.tokens,
            len(held),
            baseline(data, held),
            *arithmetic,
        )
    )


def build_vocab_file(
    files: Files,
    options: TextOptions,
    output: FilePath | None,
    force: bool,
    on_event: EventHandler,
) -> Vocabulary:
    """Count the tokens in `files`, and save them if there is an `output`."""
    inputs = _opened(files, options, [] if output is None else [output], on_event)
    text = SpooledText(inputs, describe=True, tokenized=options.token_level == "word")
    vocabulary = replace(build_vocabulary(text, options), mode=common_mode(inputs.paths))
    advise_on_vocabulary(vocabulary, inputs.warn)
    if output is not None and (kept := save_vocabulary(vocabulary, output, force)):
        inputs.warn(atomic.kept_notice(output, kept))
    return vocabulary


def _opened(
    files: Files, options: ReadOptions, outputs: list[FilePath], on_event: EventHandler
) -> Inputs:
    """Inputs whose notices and progress are sent as events. No output may be one of them."""
    for output in outputs:
        atomic.check_destination(output)
    inputs = Inputs(
        files,
        options,
        warn=lambda text: on_event(Notice(text)),
        progress=lambda stage, done: on_event(Reading(stage, done)),
    )
    for output in outputs:
        atomic.check_destination(output, inputs.paths)
    return inputs


def cross_validate(
    run: Run, data: Dataset, parallel: Parallel, on_event: EventHandler, stop: Callable[[], bool]
) -> list[Evaluated] | None:
    """Give a finished run its held-out loss and its calibrated weights, and return the answers.

    The model has trained on all its few examples. The same run is now made again a few times, each
    time without one fold of them, and the answers for those folds stand in for a held-out part.
    If `stop()` comes true first, it returns None and leaves the run as it was.
    """
    began, threads = time.monotonic() - run.seconds, run.plan.threads
    answers, losses = list[Evaluated](), np.zeros(len(LOGIT_SCALES))
    for number, fold in enumerate(data.folds):
        again = _same_run(run, fold, share=fold.tokens / data.tokens)
        for event in trainer.train(again, fold, parallel, stop):
            on_event(Reading("cross-validating", (number + event.progress) / len(data.folds)))
        if not (again.finished and fold.valid):
            return None
        found = grade_window(Labeller(again.model), fold.valid, fold.label_sets, threads)
        predictor = Predictor(again.model, threads)
        losses += len(found) * np.array(scaled_losses(predictor, fold.valid, fold.label_sets))
        answers += found
    loss, params = calibrated(run.model.params, (losses / len(answers)).tolist())
    on_event(run.record_validation(loss, params, time.monotonic() - began))
    return answers


def _same_run(run: Run, fold: Dataset, share: float) -> Run:
    """A new run with the same network and the same number of epochs."""
    rng = np.random.default_rng(run.plan.random_seed)
    params = initial_weights(run.model.config, fold.counts, rng)
    plan = replace(run.plan, steps=max(1, round(share * run.plan.steps)), validations=1)
    return Run(replace(run.model, params=params, history=[]), plan, run.options, run.digest)
