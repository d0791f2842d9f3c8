"""How an option is declared, checked and written as a flag."""

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from rnncli.errors import UsageError

NO_LIMIT = 2**53  # the upper bound of a number that needs none


@dataclass(frozen=True)
class Option:
    """The declaration of one option: its type, its range and its help."""

    kind: Any  # a type (list is a list of str), or a tuple of choices
    help: str
    group: str = ""
    low: float = 0  # only an int or a float has its range checked
    high: float = NO_LIMIT
    open: str = ""  # "low" or "high": the bound that is itself not allowed
    shown: str = ""  # the default in words, if it is None
    metavar: str | None = None
    short: str = ""
    negatable: bool = False  # it has a --no- form

    def check(self, name: str, value: Any) -> Any:
        """Return `value` as its plain Python type, or raise a UsageError if it is not allowed."""
        if isinstance(self.kind, tuple):
            wanted, fits = "one of " + ", ".join(self.kind), value in self.kind
        elif self.kind in (int, float):
            wanted, fits = self._range(value), self._in_range(value)
        elif self.kind is list:
            value = [value] if isinstance(value, str | os.PathLike) else value
            if isinstance(value, list | tuple):
                value = [os.fspath(v) if isinstance(v, os.PathLike) else v for v in value]
            wanted = "text, or a list of texts"
            fits = isinstance(value, Sequence) and all(isinstance(v, str) for v in value)
            if fits and not all(value):
                raise UsageError(f"{flag(name)} cannot be empty. Give it a value, or leave it out.")
        elif self.kind is os.PathLike:
            wanted, fits = "a path", isinstance(value, str | os.PathLike)
        else:
            wanted, fits = f"a {self.kind.__name__}", isinstance(value, self.kind)
        if not fits:
            raise UsageError(f"{flag(name)} must be {wanted}, not {value!r:.60}.")
        if self.kind is list:
            return tuple(value)
        return self.kind(value) if self.kind in (int, float) else value

    def _in_range(self, value: Any) -> bool:
        kind: Any = numbers.Integral if self.kind is int else numbers.Real
        if isinstance(value, bool) or not isinstance(value, kind):
            return False
        barred = {"low": self.low, "high": self.high}.get(self.open)
        return bool(self.low <= value <= self.high and value not in (barred, math.inf))

    def _range(self, value: Any) -> str:
        """The range in words. A far upper bound is named only to a value that is past it."""
        words = "a whole number" if self.kind is int else "a finite number"
        words += f" {'above' if self.open == 'low' else 'from'} {self.low:,}"
        if self.high < NO_LIMIT or (
            isinstance(value, int | float) and self.high < value < math.inf
        ):
            words += f", {'below' if self.open == 'high' else 'up to'} {self.high:,}"
        return words


def option(kind: Any, help: str, group: str = "", default: Any = None, **more: Any) -> Any:
    """Declare a field of an `Options` dataclass. The keywords are the fields of `Option`."""
    return field(default=default, metadata={"option": Option(kind, help, group, **more)})


def flag(name: str) -> str:
    """Return the flag for an option's name: `batch_size` gives `--batch-size`."""
    return "--" + name.replace("_", "-")


def format_flag(name: str, value: Any) -> str:
    """Write an option as it is typed: `--hidden 16`, `--lines` or `--no-bidirectional`."""
    if isinstance(value, bool):
        return flag(name if value else f"no_{name}")
    return f"{flag(name)} {value}"


class Options:
    """The base of a dataclass of options, each of which is declared with `option`.

    Build one with `of`, which checks each value. A subclass refuses options that conflict in its
    `__post_init__`, with `exclude` or `refuse`.
    """

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Return each option's declaration by its name, in the order of the help."""
        return {f.name: f.metadata["option"] for f in fields(cls)}  # type: ignore[arg-type]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check keywords and build the options from them.

        None stands for the default, and so does an empty list.
        """
        declared = cls.declared()
        for name in given.keys() - declared.keys():
            raise UsageError(f"There is no option {name!r}. There are: {', '.join(declared)}.")
        checked = {k: declared[k].check(k, v) for k, v in given.items() if v is not None}
        return cls(**{k: v for k, v in checked.items() if v != ()})

    def given(self, *names: str) -> list[str]:
        """Return those of the named options whose values differ from their defaults."""
        return [name for name in names if getattr(self, name) != getattr(type(self), name)]

    def refuse(self, what: str, *names: str) -> None:
        """Raise a UsageError if a named option was given, saying that it conflicts with `what`."""
        for name in self.given(*names):
            raise UsageError(f"{flag(name)} does not go with {what}.")

    def exclude(self, name: str, *others: str) -> None:
        """Raise a UsageError if the option `name` was given together with one of the `others`."""
        if self.given(name):
            self.refuse(flag(name), *others)


def same_as(options: type[Options], name: str, group: str) -> Any:
    """Declare a field just as `options` declares it, but in another section of the help."""
    declaration = replace(options.declared()[name], group=group)
    return field(default=getattr(options, name), metadata={"option": declaration})
