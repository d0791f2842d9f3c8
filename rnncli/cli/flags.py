"""Flags that commands share, flags made from `rnncli.options`, and grouped help."""

import os
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from rnncli.cli import output
from rnncli.errors import UsageError
from rnncli.options import Option, Options, flag
from rnncli.store import atomic
from rnncli.text.read import Source

F = TypeVar("F", bound=Callable[..., Any])


class Text(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """An argument as UTF-8, even where the locale says that it is ASCII."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


TEXT = Text()
TYPES = {int: (int, "N"), float: (float, "X"), os.PathLike: (str, "FILE")}


class Flag(click.Option):
    """An option that knows its section of the help, and its default in words."""

    def __init__(
        self, *args: Any, group: str = "Options", shown: Any = None, **settings: Any
    ) -> None:
        if shown:
            settings["help"] += f"  [default: {shown}]"
        super().__init__(*args, **settings)
        self.group = group


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups, group = defaultdict(list), "Options"
        for param in self.get_params(ctx):
            group = getattr(param, "group", group)  # --help joins the last one
            if record := isinstance(param, click.Option) and param.get_help_record(ctx):
                groups[group].append(record)
        for name, records in groups.items():
            with formatter.section(name):
                formatter.write_dl(records)


def command(name: str, *examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    epilog = "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples)
    return click.command(name, cls=Command, epilog=epilog)


def option(*names: str, **settings: Any) -> Callable[[F], F]:
    return click.option(
        *names, cls=Flag, shown=settings.pop("shown", settings.get("default")), **settings
    )


def switch(*names: str, help: str, group: str = "Options") -> Callable[[F], F]:
    return option(*names, is_flag=True, help=help, group=group)


def declared(options: type[Options], *only: str, group: str = "") -> Callable[[F], F]:
    """A flag for each field of `options`. One that is not given comes out as None."""

    def decorate(function: F) -> F:
        for name, spec in reversed(options.declared().items()):
            if name in only or not only:
                function = _flag_for(name, spec, getattr(options, name), group)(function)
        return function

    return decorate


def _flag_for(name: str, spec: Option, default: Any, group: str) -> Callable[[F], F]:
    names = [f"{flag(name)}/--no-{name}" if spec.negatable else flag(name)]
    if spec.short:
        names.append(spec.short)
    settings: dict[str, Any]
    if spec.kind is bool:
        settings = {"is_flag": True}
    elif isinstance(spec.kind, tuple):
        settings = {"type": click.Choice(spec.kind)}
    else:
        kind, metavar = TYPES.get(spec.kind, (TEXT, "TEXT"))
        settings = {"type": kind, "metavar": spec.metavar or metavar, "multiple": spec.kind is list}
    shown = spec.shown or default
    return option(
        *names, default=None, help=spec.help, group=group or spec.group, shown=shown, **settings
    )


def model(group: str = "Options") -> Callable[[F], F]:
    return option(
        "-m", "--model", "path", default="model.npz", metavar="FILE", help="The model.", group=group
    )


def destination(default: str, group: str = "Options") -> Callable[[F], F]:
    return option(
        "-o",
        "--output",
        "target",
        default=default,
        metavar="FILE",
        help="Where to write it.",
        group=group,
    )


def as_json(group: str = "Options") -> Callable[[F], F]:
    return switch("--json", "as_json", help="Write JSON, one object a line.", group=group)


def force(group: str = "Options") -> Callable[[F], F]:
    return switch("--force", help="Overwrite a file, and keep no numbered copy.", group=group)


def header(group: str = "Options") -> Callable[[F], F]:
    return switch("--header", help="Name the columns of TSV.", group=group)


def sources(
    files: Sequence[str], encoding: str | None, example: str, text: str | None = None
) -> list[Source]:
    """The files or --text, or else standard input, unless that would wait on a keyboard."""
    if text is not None:
        if files:
            raise UsageError("--text does not go with files: give one or the other.")
        return [Source("--text", text=text)]
    if not files and sys.stdin and sys.stdin.isatty():
        raise UsageError(f"No text was given. Name a file or pipe text in, as in: {example}")
    return [Source(file, encoding or Source.encoding) for file in files or ["-"]]


def exclusive(given: dict[str, Any], first: str, *others: str) -> None:
    for other in others:
        if all(given[name] is not None and given[name] is not False for name in (first, other)):
            raise UsageError(f"{flag(other)} does not go with {flag(first)}.")


def save(path: str, write: Callable[[Any], object], force: bool) -> None:
    note_kept(path, atomic.write(path, write, force))


def note_kept(path: str, kept: Path | None) -> None:
    if kept:
        output.say(atomic.kept_notice(path, kept))


def with_model(words: str, path: str | os.PathLike[str]) -> str:
    """A command line to type next."""
    if path != "model.npz":
        words += f" -m {shlex.quote(os.fspath(path))}"
    return f"rnncli {words}"
