"""`-o` and `--rejected`: results in files, one for each input if the output is a folder.

Each is written whole and then renamed. So one that exists is finished, and another run skips it.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from rnncli.cli import output
from rnncli.errors import RnncliError, UsageError, counted
from rnncli.formats.inputs import Inputs
from rnncli.formats.source import Source, common_mode
from rnncli.formats.writer import FileWriter, Results
from rnncli.model_data import ModelData
from rnncli.options import Options, OutputOptions
from rnncli.store import atomic
from rnncli.store.lock import companion, try_lock

Job = Callable[[Inputs], Iterable[Results]]
RECIPE = ".rnncli.json"  # in an output folder: what its files were made with


def recipe_of(models: Iterable[ModelData], *options: Options) -> dict[str, Any]:
    """All that decides the results. The models count by their weights, and not by their names."""
    digest, recipe = hashlib.sha256(), dict[str, Any]()
    for model in models:
        for W in (model.params | (model.cache.params if model.cache else {})).values():
            digest.update(W.ravel("K").data)
    for some in options:
        recipe |= asdict(some)  # type: ignore[call-overload]
    for name in "threads", "force", "exclude", "against":
        recipe.pop(name, None)
    return dict(json.loads(json.dumps(recipe | {"model": digest.hexdigest()})))


class Outputs:
    """Where one command's results go: standard output, a file or a folder."""

    def __init__(
        self, inputs: Inputs, target: str | None, rejected: str | None, style: OutputOptions
    ) -> None:
        """`rejected` is where a filter's other records go."""
        self._inputs, self._names, self._style = inputs, (target, rejected), style
        given = [name for name in self._names if name is not None]
        are_folders = (name.endswith(("/", os.sep)) or os.path.isdir(name) for name in given)
        self._is_folder = bool(inputs.folders or inputs.sources[1:]) or any(are_folders)
        if given[1:] and Path(given[0]).resolve() == Path(given[1]).resolve():
            raise UsageError("-o and --rejected must name different places.")
        for name in given:
            if not self._is_folder:
                atomic.check_destination(name, inputs.paths)
            elif any(
                Path(name).resolve().is_relative_to(Path(f).resolve()) for f in inputs.folders
            ):
                raise UsageError(f"{name} is inside the input. Choose a folder outside it.")

    def write(self, job: Job, recipe: dict[str, Any], ranks: bool = False) -> None:
        """Run the job. One that `ranks` needs all the files at once, and any other takes each."""
        inputs = self._inputs
        if not self._is_folder:
            self._save(job(inputs), inputs.sources[0], self._style.force)
            return
        self._check_names()
        sizes = [[self._relative(s), s.size] for s in inputs.sources] if ranks else None
        for kind, name in zip(("results", "rejected"), self._names, strict=True):
            if name is not None:
                self._claim(Path(name), recipe | {"holds": kind, "ranked": sizes})
        shares = (
            [inputs.sources] if ranks or self._names[0] is None else [[s] for s in inputs.sources]
        )
        waiting = [share for share in shares if not all(map(self._is_finished, share))]
        if finished := sum(map(len, shares)) - sum(map(len, waiting)):
            output.notify(f"Skipped {counted(finished, 'file')} whose output is finished.")
        for _ in range(2):  # another run may have been killed since it was found at work
            waiting = [share for share in waiting if not self._try(job, share, ranks)]
        if waiting:
            output.notify(f"Another run is at work on {counted(sum(map(len, waiting)), 'file')}.")

    def _try(self, job: Job, sources: list[Source], ranks: bool) -> bool:
        """Do these files, unless another run has them."""
        paths = [path for source in sources for path in self._paths(source) if path]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        with try_lock(companion(paths[0], "lock"), output.notify) as is_mine:
            if is_mine and not all(map(self._is_finished, sources)):
                for path in paths:
                    atomic.remove_parts(path)
                results = job(self._inputs.only(sources))
                if not sources[1:]:
                    self._save(results, sources[0], force=True)
                for source, parts in groupby(results, _source_of) if sources[1:] else ():
                    self._save(parts, source, force=True)
        return is_mine

    def _save(self, results: Iterable[Results], source: Source, force: bool) -> None:
        """Write one input's results. The main file is renamed last, so it vouches for both."""
        mode, writers = common_mode([source.path]), dict[str, FileWriter]()
        like = source if self._is_folder else None

        def passed_on() -> Iterator[Results]:
            for part in results:
                if "rejected" in writers and part.rejected:
                    writers["rejected"].add(Results(group=part.rejected))
                yield part

        with ExitStack() as stack:
            for kind, path in zip(("results", "rejected"), self._paths(source), strict=True):
                if path:
                    on_kept = partial(output.notify_kept, path)
                    file = stack.enter_context(atomic.writing(path, force, mode, on_kept))
                    writer = FileWriter(file, path.name, like, self._style, output.notify)
                    writers[kind] = stack.enter_context(writer)
            if "results" not in writers:
                output.show(passed_on(), self._style)
            for part in passed_on() if "results" in writers else ():
                writers["results"].add(part)

    def _relative(self, source: Source) -> str:
        inside = (f for f in self._inputs.folders if Path(source.path).is_relative_to(f))
        folder = None if source.is_named else next(inside)
        return os.path.relpath(source.path, folder) if folder else Path(source.path).name

    def _paths(self, source: Source) -> list[Path | None]:
        inside = self._relative(source) if self._is_folder else ""
        return [None if name is None else Path(name, inside) for name in self._names]

    def _is_finished(self, source: Source) -> bool:
        """Whether its outputs are there, and the input has not changed since."""
        changed = os.path.getmtime(source.path)
        paths = self._paths(source)[: 1 + bool(self._names[1])]  # standard output never is
        return all(path and path.exists() and path.stat().st_mtime >= changed for path in paths)

    def _check_names(self) -> None:
        seen: dict[str, Source] = {}
        for source in self._inputs.sources:
            if source.size is None:
                raise UsageError(f"A folder of results needs files, and {source} has no name.")
            if (other := seen.setdefault(self._relative(source), source)) is not source:
                raise UsageError(
                    f"{other} and {source} would have the same output. Name their folder."
                )

    def _claim(self, folder: Path, recipe: dict[str, Any]) -> None:
        """Note the recipe in a new folder. Refuse one that has the results of another."""
        path = folder / RECIPE
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with atomic.turn(companion(path, "claim")):  # of two runs that begin together, one wins
                if not path.exists():
                    names = map(self._relative, self._inputs.sources)
                    for taken in (folder / name for name in names if (folder / name).exists()):
                        raise RnncliError(f"{taken} is not this job's. Choose another folder.")
                    atomic.remove_parts(path)
                    atomic.write(path, lambda file: file.write(json.dumps(recipe).encode()), True)
            before = json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise RnncliError(f"Cannot use {folder} as a folder of results: {error}") from None
        for name in (name for name in recipe if recipe[name] != before.get(name)):
            what = {"model": "another model", "ranked": "other files"}.get(name, "other flags")
            raise RnncliError(f"{folder} holds results from {what}. Choose another folder.")


def _source_of(part: Results) -> Source:
    assert part.group, "only a filter takes several files at once"
    return part.group.file.source
