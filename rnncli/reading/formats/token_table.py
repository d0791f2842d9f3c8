"""A tagger's CSV or TSV with a token in each row, and a column that tells its sentences apart."""

import re
from collections.abc import Iterable, Iterator

from rnncli import limits
from rnncli.errors import RnncliError, listed, short
from rnncli.reading.cleanup import BOM, clean, clean_line
from rnncli.reading.delimited import TableRow
from rnncli.reading.formats.csv import CsvFile
from rnncli.reading.layout import (
    TOKEN_NAME,
    Layout,
    find_layout,
    guess_about_header,
    is_empty,
    names_in,
)
from rnncli.reading.record import Malformed, Parsed, Record, Wanted, joined
from rnncli.reading.record_file import KEY
from rnncli.serialize import Row

LIKE_A_TAG = re.compile("(?<![a-z])(tag|label|ner|[ux]?pos)s?(?![a-z])")
IDS_KEPT = 100_000  # to notice a sentence whose rows are not together

Rows = list[TableRow | Malformed]


class TokenTable(CsvFile):
    """A record is a sentence. It has tags only if it is for learning or for grading."""

    def parse(self) -> Parsed:
        wanted, self._unwritten = self.wanted, dict[int, Rows]()
        given = [name for name in (wanted.sentence, wanted.text, wanted.label) if name is not None]
        sought = Wanted("lm", min(given, key=str.isdigit), header_row=wanted.header_row)
        layout = find_layout(self.stream, sought, "\t" if wanted.format == "tsv" else "\t,;|")
        if layout is None:
            yield from self._blank_lines()
            return
        if wanted.header_row is None and _opens_with_names(layout):
            layout = layout._replace(has_header=True)
        sentence, token, tag = self._choose_columns(layout)
        self._lay_out(layout, token, has_labels=False)
        self.title = "TSV" if layout.delimiter == "\t" else "CSV"  # type: ignore[misc]
        self.advise("header", guess_about_header(layout, sought))
        self.chosen = f"the sentence in {layout.describe(sentence)}"
        if tag is not None:
            self.chosen += f", the token in {layout.describe(token)}"
            self.chosen += f" and the tag in {layout.describe(tag)}"
        for rows in filter(None, self._sentences(self._rows(layout), sentence)):
            yield self._sentence(rows, token, tag)

    def with_results(self, record: Record, results: Row, as_json: bool) -> str:
        """Each of the results is a list, with a value for each token's row."""
        by_line = dict(zip(record.token_lines, zip(*results.values(), strict=True), strict=True))
        written = []
        for row in self._unwritten.pop(record.line):
            assert isinstance(row, TableRow)
            if row.raw.strip(" \xa0\r\n" + BOM):
                values = dict(
                    zip(results, by_line.get(row.line, [None] * len(results)), strict=True)
                )
                written.append(super().with_results(record._replace(raw=row.raw), values, as_json))
            elif not as_json:
                written.append(row.raw)
        return "".join(written)

    def _choose_columns(self, layout: Layout) -> tuple[int, int, int | None]:
        """The indices of the sentence, the token and the tag. A doubt is an error."""
        wanted, first, names = self.wanted, layout.rows[0], layout.names or ["?"] * layout.width
        given = wanted.sentence, wanted.text, wanted.label
        taken = [layout.column(name) for name in given if name is not None]
        free = [n for n, name in enumerate(names) if name and not name.startswith(f"{KEY}_")]
        free = [n for n in free if n not in taken]

        def choose(name: str | None, likely: list[int], what: str, flag: str) -> int:
            column = layout.column(name)
            if name is None and len(likely) == 1:
                column = free.pop(free.index(likely[0]))
            if column is not None and taken.count(column) < 2:
                return column
            problem = f"no column {name!r}" if name else f"it is not clear which is the {what}"
            if column is not None:
                problem = f"the {what} needs a column of its own"
            raise RnncliError(
                f"{self.source}, line {first.line}: {problem} among {listed(first.cells, 10)}. "
                f"Use {flag} to give a column's name, or its number from 1."
            )

        sentence = choose(wanted.sentence, [], "sentence", "--sentence-column")
        named = [n for n in free if TOKEN_NAME.fullmatch(names[n])]
        is_last_a_tag = self.is_for_learning and wanted.label is None
        others = free[:-1] if is_last_a_tag else free
        token = choose(wanted.text, named or others, "token", "--field")
        if not self.is_for_learning:
            return sentence, token, None
        last = [n for n in free[-1:] if LIKE_A_TAG.search(names[n])]
        return sentence, token, choose(wanted.label, last or free, "tag", "--label-column")

    def _sentences(self, rows: Iterable[TableRow | Malformed], column: int) -> Iterator[Rows]:
        """Each run of rows that have the same id in that column, or none."""
        sentence: Rows = []
        current, seen = "", set[str]()
        for row in rows:
            if isinstance(row, TableRow) and self.is_for_learning and self._is_header(row):
                self._notices.headers += 1  # as in files that were joined
                current, seen = "", set()
                continue
            name = clean_line(_cell(row, column)).strip(" ") if isinstance(row, TableRow) else ""
            if name not in ("", current):
                yield sentence
                sentence, current = [], name
                if name in seen:
                    self.advise(
                        "order",
                        f"has the sentence {short(name)} again on line {row.line}, and it is read "
                        "as a new one. If it is the same sentence, put its rows together.",
                    )
                elif len(seen) < IDS_KEPT:
                    seen.add(name)
            sentence.append(row)
            if len(sentence) > limits.LABELLED_LINE:
                raise RnncliError(
                    f"{self.source}, line {row.line}: a sentence of over {limits.LABELLED_LINE:,} "
                    "rows. Check that --sentence-column names the right column."
                )
        yield sentence

    def _sentence(self, rows: Rows, token: int, tag: int | None) -> Record | Malformed | str:
        """The record of one sentence. Where no tag is needed, a row may lack its token."""
        raw, tokens, tags, lines = [], [], [], []
        for row in rows:
            if isinstance(row, Malformed):
                return row
            raw.append(row.raw)
            if is_empty(row):
                continue
            word, label = _cell(row, token), "" if tag is None else _cell(row, tag).strip(" ")
            if any(map(clean_line, row.cells[self._width :])):
                return Malformed(row.line, "more cells than the table has. Put a comma in quotes.")
            if "\n" in word + label:
                return Malformed(row.line, "a token has a line end in it. Is a quote out of place?")
            if tag is not None and not (word and label):
                return Malformed(row.line, f"the {'tag' if word else 'token'} is missing.")
            if word:
                tokens.append(word.strip(" ") or " ")
                tags.append(label)
                lines.append(row.line)
        text, line = joined(tokens), rows[0].line
        record = Record(self.name, line, "".join(raw), text, text, tokens=tokens, token_lines=lines)
        if tag is not None:
            return record._replace(labels=tags) if tokens else record.raw
        self._unwritten[line] = rows
        return record


FORMAT = TokenTable


def _opens_with_names(layout: Layout) -> bool:
    """Whether the first row has a name such as `word`, and none of the digits that an id has."""
    names = names_in(layout.rows[0])
    return any(map(TOKEN_NAME.fullmatch, names)) and not re.search("[0-9]", "".join(names))


def _cell(row: TableRow, column: int) -> str:
    return clean(row.cells[column]) if column < len(row.cells) else ""
