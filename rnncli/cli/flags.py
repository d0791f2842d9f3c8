"""Flags that commands share, flags made from `rnncli.options`, and grouped help."""

import functools
import numbers
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import click

from rnncli.cli import shell
from rnncli.cli.output import notify
from rnncli.errors import UsageError
from rnncli.formats.source import Source
from rnncli.options import DEFAULT_MODEL_PATH, FilePath, Option, Options, OutputOptions, flag

F = TypeVar("F", bound=Callable[..., Any])


class Text(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """The type of an argument that is read as UTF-8, even where the locale says ASCII."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        """Decode any bytes that the locale left undecoded."""
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


class Choice(click.Choice):  # type: ignore[type-arg,unused-ignore]
    """One of a few words. It knows that the textbook's RNN has another name here."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value.lower() == "rnn" and "elman" in self.choices:
            self.fail("the plain RNN is called elman here. Use --cell elman.", param, ctx)
        return super().convert(value, param, ctx)


BASICS = "To start with"
TEXT = Text()
TYPES = {
    int: (int, "N"),
    float: (float, "X"),
    numbers.Real: (float, "X"),
    os.PathLike: (str, "FILE"),
}


class Flag(click.Option):
    """A Click option that knows its section of the help, and its default in words."""

    def __init__(
        self, *args: Any, group: str = "Options", shown: Any = None, **settings: Any
    ) -> None:
        if shown:
            settings["help"] += f"  [default: {shown}]"
        super().__init__(*args, **settings)
        self.group = group


class Command(click.Command):
    """A Click command whose help lists its flags in named sections."""

    def __init__(self, *args: Any, basics: Sequence[str] = (), **settings: Any) -> None:
        """The flags that are named in `basics` come first, in a section of their own."""
        super().__init__(*args, **settings)
        self.basics = basics
        text = "Show only the basic flags, with examples."
        self.params.append(
            click.Option(
                ["-h"],
                is_flag=True,
                is_eager=True,
                expose_value=False,
                callback=self._short_help,
                help=text,
            )
        )

    def get_help_option_names(self, ctx: click.Context) -> list[str]:
        """Return only --help, since -h is a flag of its own."""
        return ["--help"]

    def _short_help(self, ctx: click.Context, param: click.Parameter, is_given: bool) -> None:
        if not is_given:
            return
        formatter = ctx.make_formatter()
        self.format_usage(ctx, formatter)
        with formatter.indentation():
            formatter.write_text(self.get_short_help_str(limit=200))
        with formatter.section(BASICS):
            records = (p.get_help_record(ctx) for p in self.params if p.name in self.basics)
            formatter.write_dl(
                [(names, _first_sentence(text)) for names, text in filter(None, records)]
            )
        formatter.write_paragraph()
        formatter.write((self.epilog or "").removeprefix("\b\n") + "\n")
        click.echo(f"{formatter.getvalue()}For all the flags: {ctx.command_path} --help")
        ctx.exit()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse as Click does, but never drop a file, a column or a text that was given.

        Of a repeated number or choice the last one is used, so that a script can override its own.
        """
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for param, times in Counter(given).items():
            if (
                isinstance(param, click.Option)
                and times > 1
                and not (param.multiple or param.is_flag)
            ):
                name = max(param.opts, key=len)
                if param.type.name == "text":
                    hint = " To compare models in eval, use --against." * (name == "--model")
                    raise UsageError(
                        f"{name} was given more than once, but takes only one value.{hint}"
                    )
                notify(f"{name} was given more than once, so only the last one is used.")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write each section of flags, in the order in which they were declared."""
        groups: dict[str, list[tuple[str, str]]] = {BASICS: []} if self.basics else {}
        group = "Options"
        for param in self.get_params(ctx):
            group = getattr(param, "group", group)  # --help joins the last one
            if record := isinstance(param, click.Option) and param.get_help_record(ctx):
                groups.setdefault(BASICS if param.name in self.basics else group, []).append(record)
        for name, records in groups.items():
            with formatter.section(name):
                formatter.write_dl(records)


def _first_sentence(text: str) -> str:
    return text.partition("  [")[0].partition(". ")[0].removesuffix(".") + "."


def command(
    name: str, *examples: str, basics: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a function into the subcommand `name`, with these examples under its help."""
    epilog = "\b\nExamples:\n" + "\n".join(f"  {example}" for example in examples)
    return click.command(name, cls=Command, epilog=epilog, basics=basics)


def option(*names: str, **settings: Any) -> Callable[[F], F]:
    """Add a flag as `click.option` does.

    `group` is its section of the help, and `shown` is its default in words.
    """
    return click.option(
        *names, cls=Flag, shown=settings.pop("shown", settings.get("default")), **settings
    )


def declared(
    *classes: type[Options], only: Sequence[str] = (), but: Sequence[str] = (), group: str = ""
) -> Callable[[F], F]:
    """Add a flag for each option of these classes `but` some, or for `only` those named.

    The command receives None for a flag that is not given. `group` moves the flags to another
    section of the help.
    """
    owners: dict[str, type[Options]] = {}
    for options in classes:
        owners |= {name: options for name in options.declared() if name not in owners}

    def decorate(function: F) -> F:
        for name, options in reversed(owners.items()):
            if name in only or not (only or name in but):
                spec, default = options.declared()[name], getattr(options, name)
                function = _flag_for(name, spec, default, group)(function)
        return function

    return decorate


def _flag_for(name: str, spec: Option, default: Any, group: str) -> Callable[[F], F]:
    names = [f"{flag(name)}/{flag('no_' + name)}" if spec.negatable else flag(name)]
    if spec.short:
        names.append(spec.short)
    settings: dict[str, Any]
    if spec.kind is bool:
        settings = {"is_flag": True}
    elif isinstance(spec.kind, tuple):
        settings = {"type": Choice(spec.kind)}
    else:
        kind, metavar = TYPES.get(spec.kind, (TEXT, "TEXT"))
        settings = {"type": kind, "metavar": spec.metavar or metavar, "multiple": spec.kind is list}
    shown = spec.shown or default
    return option(
        *names, default=None, help=spec.help, group=group or spec.group, shown=shown, **settings
    )


def model(group: str = "Options") -> Callable[[F], F]:
    """Add -m, which names the model to load. The command receives it as `path`."""
    settings = {"metavar": "FILE", "help": "The model to use.", "group": group}
    return option("-m", "--model", "path", default=DEFAULT_MODEL_PATH, **settings)


def destination(default: str, group: str = "Options") -> Callable[[F], F]:
    """Add -o, which names the file to write. The command receives it as `target`."""
    return option(
        "-o",
        "--output",
        "target",
        default=default,
        metavar="FILE",
        help="The file to write.",
        group=group,
    )


def results(group: str = "Options") -> Callable[[F], F]:
    """Add -o, for a command that otherwise prints its results. It receives it as `target`."""
    text = "Write to this file. If it is a folder, each input gets a file of its own name there."
    return option("-o", "--output", "target", metavar="PATH", help=text, group=group)


def output(*names: str, group: str = "Options") -> Callable[[F], F]:
    """Add these flags of `OutputOptions`. The command receives them together, as `style`."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def with_style(**given: Any) -> None:
            function(style=OutputOptions.of({name: given.pop(name) for name in names}), **given)

        return declared(OutputOptions, only=names, group=group)(cast(F, with_style))

    return decorate


def sources(files: Sequence[str], example: str, text: str | None = None) -> list[Source]:
    """Return what a command should read: its --text, its files, or else standard input.

    If that would wait on a keyboard, it raises a UsageError that shows `example`.
    """
    if text is not None:
        if files:
            raise UsageError("--text does not go with files: give one or the other.")
        return [
            Source("--text", text=text if text.endswith(("\n", "\r")) or not text else text + "\n")
        ]
    if not files and sys.stdin and sys.stdin.isatty():
        raise UsageError(f"No text was given. Name a file or pipe text in, as in: {example}")
    return [Source(file) for name in files or ["-"] for file in shell.expand(name)]


def command_line(words: str, path: FilePath) -> str:
    """Return a command to suggest, with -m unless the model has the default path."""
    if path != DEFAULT_MODEL_PATH:
        words += " " + shell.join(["-m", os.fspath(path)])
    return f"rnncli {words}"
