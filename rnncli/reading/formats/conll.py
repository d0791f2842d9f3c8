"""CoNLL: a token and its tag on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice

from rnncli import limits
from rnncli.errors import RnncliError, short
from rnncli.reading.compression import format_suffix
from rnncli.reading.delimited import TableRow, token_rows
from rnncli.reading.formats.slash import refuse_slash_text
from rnncli.reading.layout import (
    Layout,
    choose_columns,
    counts_its_rows,
    find_layout,
    names_in,
    sentence_ids,
)
from rnncli.reading.record import Malformed, Parsed, Record, joined
from rnncli.reading.record_file import RecordFile
from rnncli.reading.stream import HEAD_LINES

METADATA = re.compile(r"# \S+ = ")


class ConllFile(RecordFile):
    """It also reads a tagger's CSV or TSV, which has a row for each token."""

    title = "CoNLL"
    suffixes = (".conll",)
    tasks = "lm", "tag"
    is_editable = False

    def parse(self) -> Parsed:
        refuse_slash_text(self.stream, self.wanted)
        wanted = self.wanted._replace(task="tag")
        is_csv = self.wanted.format == "csv" or format_suffix(self.name) == ".csv"
        layout = find_layout(self.stream, wanted, ",; " if is_csv else " ")
        layout = layout or Layout(" ", [TableRow(1, "", ["", ""])], has_header=False)
        first = layout.rows[0]
        if _looks_like_conllu(first.cells) and not (wanted.text or wanted.label):
            raise RnncliError(
                f"{self.source}, line {first.line}: this looks like CoNLL-U. "
                "Give --format conllu, or end the file's name in .conllu."
            )
        token, tag = choose_columns(self.source, layout, wanted)
        assert tag is not None
        width, is_numbered = layout.width, counts_its_rows(layout)
        self.chosen = f"the token in column {token + 1} and the tag in column {tag % width + 1}"

        rows = token_rows(self.stream.lines(limits.LINE), layout.delimiter)
        if layout.has_header:
            self.preamble = "".join(row.raw for row in islice(rows, first.line))
            rows = self._without_headers(rows, names_in(first))
        for sentence, raw in self.sentences(rows):
            sentence = _without_comments(sentence, width, is_numbered)
            if sentence and sentence[0].line <= HEAD_LINES and self.wanted.task == "tag":
                self.advise("sentences", _advice_on_sentences(layout, sentence))
            yield self.record_of(sentence, raw, token, tag) if sentence else raw

    def sentences(self, rows: Iterable[TableRow]) -> Iterator[tuple[list[TableRow], str]]:
        """The rows between each blank line and the next, and their text with that blank line."""
        sentence: list[TableRow] = []
        for row in rows:
            if row.cells and not row.cells[0].startswith("-DOCSTART-"):
                sentence.append(row)
            else:
                yield sentence, "".join(token.raw for token in sentence) + row.raw
                sentence = []
            if len(sentence) > limits.LABELLED_LINE:
                raise RnncliError(
                    f"{self.source}, line {row.line}: a sentence of over "
                    f"{limits.LABELLED_LINE:,} tokens. Put a blank line after each sentence. "
                    "If a column tells the sentences apart, name it with --sentence-column."
                )
        if sentence:
            raw = "".join(token.raw for token in sentence)
            yield sentence, raw.rstrip("\r\n") + 2 * self.stream.line_end

    def _without_headers(self, rows: Iterable[TableRow], names: list[str]) -> Iterator[TableRow]:
        for row in rows:
            if self.is_for_learning and names_in(row) == names:  # as in files that were joined
                self._notices.headers += 1
            else:
                yield row

    def record_of(self, rows: list[TableRow], raw: str, token: int, tag: int) -> Record | Malformed:
        """The record of one sentence, from the indices of its two columns."""
        first, tokens, tags = rows[0], [], []
        for line, _, cells, _ in rows:
            if len(cells) <= max(1, token, tag) or not cells[token]:
                return Malformed(line, "expected a token and its tag, with a tab or space between.")
            if len(cells) != len(first.cells):
                problem = f"{len(cells)} columns, where line {first.line} has {len(first.cells)}."
                return Malformed(line, problem)
            tokens.append(cells[token].strip(" ") or " ")
            tags.append(cells[tag].strip(" "))
            if not tags[-1]:
                return Malformed(line, "the tag is missing.")
        text, lines = joined(tokens), [row.line for row in rows]
        record = Record(self.name, first.line, raw, text, text)
        return record._replace(labels=tags, tokens=tokens, token_lines=lines)


FORMAT = ConllFile


def _advice_on_sentences(layout: Layout, rows: list[TableRow]) -> str:
    """A notice if a column of a table seems to split these rows, and no blank line does."""
    column = sentence_ids(layout, rows)
    if column is None or (layout.delimiter == " " and "\t" not in rows[0].raw):
        return ""
    name = short(layout.rows[0].cells[column].strip(" ")) if layout.has_header else column + 1
    return (
        f"has no blank line from line {rows[0].line:,} to line {rows[-1].line:,}, so those rows "
        f"are read as one sentence. If column {column + 1} tells the sentences apart, "
        f"add --sentence-column {name}."
    )


def _looks_like_conllu(cells: list[str]) -> bool:
    is_first_word = len(cells) == 10 and re.fullmatch(r"1(-\d+)?", cells[0]) is not None
    return is_first_word and (cells[6] == "_" or cells[6].isdigit())


def _without_comments(rows: list[TableRow], width: int, is_numbered: bool) -> list[TableRow]:
    """The sentence without its comments. `#` is also a token, so a line that fits is kept."""
    rows = [row for row in rows if not METADATA.match(row.raw.lstrip("\ufeff"))]
    usual = next((row for row in rows if not row.cells[0].startswith("#")), None)

    def is_comment(row: TableRow) -> bool:
        if not row.raw.lstrip("\ufeff").startswith("#"):
            return False
        if is_numbered or (usual and "\t" in usual.raw.strip() and "\t" not in row.raw.strip()):
            return True
        return len(row.cells) != (len(usual.cells) if usual else width)

    return list(dropwhile(is_comment, rows))
