"""The `rnncli` command: its subcommands, and how each kind of ending becomes an exit code."""

import importlib
import os
import sys
from contextlib import suppress

import click

from rnncli import __version__
from rnncli.cli import output, signals
from rnncli.errors import RnncliError, UsageError, expected

COMMANDS = [
    "train",
    "sample",
    "eval",
    "correct",
    "build-vocab",
    "trace",
    "inspect",
    "label",
    "export",
]
EXAMPLES = """\b
Examples:
  rnncli train corpus.txt
  rnncli sample --seed "韓"
  rnncli eval --text "韓信將兵" --per-token"""


class Commands(click.Group):
    """The group of subcommands. Each is the `command` of a module that loads only if used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the subcommands' names, in the order of the help."""
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        """Import the subcommand `name`, or return None if there is no such command."""
        if name not in COMMANDS:
            return None
        module = importlib.import_module(f"rnncli.cli.{name.replace('-', '_')}")
        command: click.Command = module.command
        return command


@click.group(
    cls=Commands, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="rnncli", message="%(prog)s %(version)s")
def main() -> None:
    """Train a recurrent network on any text, then write, score and explain text with it."""


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit code."""
    output.set_up()
    signals.install()
    try:
        return expected(_invoke)(arguments)
    except click.UsageError as error:
        hint = f"\nTry '{error.ctx.command_path} --help'." if error.ctx else ""
        return _fail(error.format_message() + hint, 2, arguments)
    except RnncliError as error:
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1, arguments)
    except BrokenPipeError:
        return signals.CLOSED_PIPE
    except KeyboardInterrupt:
        return 130
    finally:
        output.status.clear()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # or Python would complain of it again as it exits
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if signals.pressed_twice:  # an ordinary exit would wait for every thread's work
            os._exit(130)


def _invoke(arguments: list[str]) -> int:
    """Not `main()`, which has its own exit codes and, on Windows, expands * in a seed."""
    try:
        with main.make_context("rnncli", arguments or ["--help"]) as context:
            main.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    return 0


def _fail(message: str, code: int, arguments: list[str]) -> int:
    if "--mpi" in arguments:  # only the first rank speaks
        from rnncli.training.parallel import connect

        with suppress(RnncliError):  # mpi4py is missing, so there are no ranks to tell apart
            if connect(True).rank != 0:
                return code
    output.notify("Error: " + message)
    return code
