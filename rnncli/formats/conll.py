"""Sentences with a tag for each token: CoNLL, CoNLL-U, and text such as `The/DT dog/NN`.

Each record has the fields `text`, `tokens`, `tags` and `lines`, which says where each token is.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from typing import NamedTuple

from rnncli import limits
from rnncli.errors import RnncliError, listed, short
from rnncli.formats.cleanup import BOM, clean_line
from rnncli.formats.compression import format_suffix
from rnncli.formats.delimited import QUOTED, as_column_name, column_index, csv, unquoted
from rnncli.formats.records import NO_FIELDS, Record, RecordFile
from rnncli.formats.source import HEAD_LINES
from rnncli.formats.tables import tells_sentences_apart

TOKEN_NAME = re.compile("(token|word|char|text|form)s?")
TAG_NAME = re.compile(r"(.*[\W_])?(tag|label|ner|[ux]?pos)s?")
METADATA = re.compile(r"# \S+ = ")
TAGGED_WORD = re.compile("(.+)/([^/]+)")
CONLLU_NAMES = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
NO_WORD = re.compile(r"#|\d+[-.]\d+$")  # in CoNLL-U: a comment, a range, or an empty node
TEXT_COMMENT = re.compile(r"\ufeff?#\s*text\s*=[ \t]*(\S[^\r\n]*)")
WORD_IDS = re.compile("([0-9]{1,9})(?:-([0-9]{1,9}))?")  # of one word, or of a range


class TokenRow(NamedTuple):
    """One line, split into its columns. A blank one has none."""

    line: int
    raw: str
    cells: list[str]


def joined(tokens: Sequence[str]) -> str:
    """Tokens as a text: characters side by side, and words with spaces between."""
    return ("" if all(len(token) == 1 for token in tokens) else " ").join(tokens)


class ConllFile(RecordFile):
    """A token and its tag on each line, and a blank line after each sentence. CSV may be so too."""

    title = "CoNLL"

    def parse(self) -> Iterator[Record]:
        delimiter, head = self._head()
        self._refuse_other_formats(head)
        header = self._header(head)
        head = [row for row in head if not header or row.line > header.line]
        width = Counter(len(row.cells) for row in head).most_common(1)[0][0] if head else 2
        names, is_numbered = header.cells if header else [], _counts_its_rows(head, width)
        named = [n for n, name in enumerate(names) if TOKEN_NAME.fullmatch(as_column_name(name))]
        token, tag = self._columns(names, len(names) or width, [*named, int(is_numbered)][0], -1)
        rows = _token_rows(self.stream.lines(limits.LINE), delimiter)
        if header:
            yield Record("".join(row.raw for row in islice(rows, header.line)), NO_FIELDS, 1)
            copy = list(map(as_column_name, names))  # as in files that were joined
            rows = (row for row in rows if list(map(as_column_name, row.cells)) != copy)
        for sentence, raw in self._sentences(rows):
            sentence = _without_comments(sentence, width, is_numbered)
            if sentence and sentence[0].line <= HEAD_LINES and width > 2:
                self._refuse_joined_sentences(names, sentence, token)
            yield self._record(sentence, raw, token, tag)

    def _head(self) -> tuple[str, list[TokenRow]]:
        """The delimiter that splits the first lines most evenly, and their rows."""
        is_csv = self.options.format == "csv" or format_suffix(self.name) == ".csv"
        lines, choices = list(self.stream.head()), []
        for delimiter in ",; " if is_csv else " ":
            rows = [row for row in _token_rows(lines, delimiter) if row.cells]
            rows = [row for row in rows if not re.match("#|-DOCSTART-", row.raw)]
            widths = Counter(len(row.cells) for row in rows if row.cells[1:])
            choices.append((max(widths.values(), default=0), delimiter, rows))
        return max(choices, key=lambda choice: choice[0])[1:]

    def _header(self, head: list[TokenRow]) -> TokenRow | None:
        """The first row that has the names which were given, or else those of a token and a tag."""
        wanted = {as_column_name(name) for name in self.options.columns if not name.isdigit()}
        full = [row for row in head if sum(map(bool, row.cells)) > 1]
        for row in head if self.options.header_row is not False else []:
            names = list(filter(None, map(as_column_name, row.cells)))
            is_usual = any(map(TOKEN_NAME.fullmatch, names[:-1])) and TAG_NAME.fullmatch(names[-1])
            follows_data = any(len(r.cells) == len(row.cells) and r.line < row.line for r in full)
            if wanted <= set(names) if wanted else is_usual and not follows_data:
                return row
        return full[0] if full and self.options.header_row else None

    def _columns(self, names: list[str], width: int, token: int, tag: int) -> tuple[int, int]:
        """The columns that --field and --label-column name, or else these ones."""
        found, field = [], next(iter(self.options.text_fields), None)
        for name, usual in (field, token), (self.options.label_column, tag):
            if (index := usual if name is None else column_index(name, names, width)) is None:
                raise RnncliError(
                    f"{self.source} has no column {name!r} among {listed(names, 10) or width}. "
                    "Use --field and --label-column to give a column's name, or its number from 1."
                )
            found.append(index)
        if width > 1 and found[0] == found[1] % width:
            raise RnncliError(
                f"{self.source}: the token and the tag are the same column. "
                "Choose them with --field and --label-column."
            )
        return found[0], found[1]

    def _refuse_other_formats(self, head: list[TokenRow]) -> None:
        if self.options.columns or not head:
            return
        first = head[0].cells
        if len(first) == 10 and re.fullmatch(r"1(-\d+)?\t[\d_]+", f"{first[0]}\t{first[6]}"):
            raise RnncliError(
                f"{self.source}, line {head[0].line}: this looks like CoNLL-U. "
                "Give --format conllu, or end the file's name in .conllu."
            )
        # A column of tags may have slashes too, so a line must start and end with a tagged word.
        lines = [words for row in head if (words := row.raw.split())[1:]]
        tagged = [w for w in lines if TAGGED_WORD.fullmatch(w[0]) and TAGGED_WORD.fullmatch(w[-1])]
        if 2 * len(tagged) > len(lines) and not self.options.format:
            raise RnncliError(
                f"{self.source} looks like word/TAG text, as in {short(' '.join(tagged[0]))}. "
                "To read it so, add --format slash. If it really has columns, add --format conll."
            )

    def _refuse_joined_sentences(self, names: list[str], rows: list[TokenRow], token: int) -> None:
        """Stop if a column splits these rows into sentences, though no blank line does."""
        for n, name in enumerate(names or [""]):
            cells = ["".join(row.cells[n : n + 1]) for row in rows]
            may_be_ids = len(set(filter(None, cells))) > 1 and not (names and n == token)
            if may_be_ids and tells_sentences_apart(name, cells) and self.options.format != "conll":
                raise RnncliError(
                    f"{self.source} has no blank line from line {rows[0].line:,} to line "
                    f"{rows[-1].line:,}, but column {n + 1} seems to tell its sentences apart. Add "
                    f"--sentence-column {short(name.strip()) if name else n + 1}. If those rows "
                    "really are one sentence, give the file as CoNLL, with --format conll."
                )

    def _sentences(self, rows: Iterable[TokenRow]) -> Iterator[tuple[list[TokenRow], str]]:
        """The rows between each blank line and the next, and their text with that blank line."""
        sentence: list[TokenRow] = []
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

    def _record(self, rows: list[TokenRow], raw: str, token: int, tag: int) -> Record:
        """One sentence, from the indices of its two columns."""
        if not rows:
            return Record(raw, NO_FIELDS, 0)
        first = rows[0]
        for line, _, cells in rows:
            if len(cells) <= max(1, token, tag) or not cells[token]:
                return self.skip(line, "expected a token and its tag, with a tab or space between.")
            if len(cells) != len(first.cells):
                problem = f"{len(cells)} columns, where line {first.line} has {len(first.cells)}."
                return self.skip(line, problem)
            if not cells[tag].strip(" "):
                return self.skip(line, "the tag is missing.")
        tokens = [row.cells[token].strip(" ") or " " for row in rows]
        tags, lines = [row.cells[tag].strip(" ") for row in rows], [row.line for row in rows]
        return _sentence(raw, tokens, tags, lines)


class ConlluFile(ConllFile):
    """The ten columns of Universal Dependencies. The token is FORM, and the tag is UPOS.

    Its `text` is the sentence as it was written, and its `words` are the tokens with spaces.
    """

    title = "CoNLL-U"

    def parse(self) -> Iterator[Record]:
        token, tag = self._columns(CONLLU_NAMES, len(CONLLU_NAMES), token=1, tag=3)
        for sentence, raw in self._sentences(_token_rows(self.stream.lines(limits.LINE), " ")):
            words = [row for row in sentence if not NO_WORD.match(row.cells[0])]
            for line, _, cells in words:
                if len(cells) <= max(3, token, tag) or not cells[0].isdigit():
                    yield self.skip(line, "expected CoNLL-U's columns: ID, FORM, LEMMA, UPOS…")
                    break
            else:
                pairs = [row._replace(cells=[row.cells[token], row.cells[tag]]) for row in words]
                record = self._record(pairs, raw, 0, 1)
                if fields := record.fields:
                    fields["words"] = fields["text"]
                    fields["text"] = (token == 1 and _as_written(sentence)) or fields["text"]
                yield record


class SlashFile(RecordFile):
    """A sentence on each line, with a slash between each word and its tag."""

    title = "word/TAG text"

    def parse(self) -> Iterator[Record]:
        for number, raw in enumerate(self.stream.lines(limits.LINE), 1):
            items = re.findall("[^ \t]+", clean_line(raw))
            if bad := [item for item in items if not TAGGED_WORD.fullmatch(item)]:
                yield self.skip(number, f"expected a word, a slash and a tag, not {short(bad[0])}.")
            elif items:
                tokens, _, tags = map(list, zip(*(i.rpartition("/") for i in items), strict=True))
                yield _sentence(raw, tokens, tags, [number] * len(items))
            else:
                yield Record(raw, NO_FIELDS, number)


def _sentence(raw: str, tokens: list[str], tags: list[str], lines: list[int]) -> Record:
    fields = {"text": joined(tokens), "tokens": tokens, "tags": tags, "lines": lines}
    return Record(raw, fields, lines[0])


def _token_rows(lines: Iterable[str], delimiter: str) -> Iterator[TokenRow]:
    """A row for each line. The delimiter " " stands for tabs or spaces."""
    for number, raw in enumerate(lines, 1):
        line = clean_line(raw)
        cells = (
            _columns(line) if delimiter == " " else next(csv.reader([line], delimiter=delimiter))
        )
        yield TokenRow(number, raw, cells if any(cells) else [])


def _columns(line: str) -> list[str]:
    """A quote is a token, unless a program put it round every cell, or round a comma or a quote."""
    if "\t" not in line:
        columns = [column for column in line.split(" ") if column]
        return [" ", *columns] if len(columns) == 1 and line.startswith("  ") else columns
    cells = line.split("\t")
    if '"' not in line:
        return cells
    all_quoted = all(map(QUOTED.fullmatch, cells))
    return [unquoted(c) if all_quoted or set(c[1:-1]) & set(',"') else c for c in cells]


def _counts_its_rows(rows: list[TokenRow], width: int) -> bool:
    """Whether the first of over two columns goes up by one from each line to the next."""
    counts = {row.line: row.cells[0].strip(" ") for row in rows}
    if width < 3 or not all(re.fullmatch("[0-9]{1,18}", n) for n in counts.values()):
        return False
    return {int(counts[line + 1]) - int(n) for line, n in counts.items() if line + 1 in counts} == {
        1
    }


def _without_comments(rows: list[TokenRow], width: int, is_numbered: bool) -> list[TokenRow]:
    """The sentence without its comments. `#` is also a token, so a line that fits is kept."""
    rows = [row for row in rows if not METADATA.match(row.raw.lstrip(BOM))]
    usual = next((row for row in rows if not row.cells[0].startswith("#")), None)

    def is_comment(row: TokenRow) -> bool:
        if not row.raw.lstrip(BOM).startswith("#"):
            return False
        if is_numbered or (usual and "\t" in usual.raw.strip() and "\t" not in row.raw.strip()):
            return True
        return len(row.cells) != (len(usual.cells) if usual else width)

    return list(dropwhile(is_comment, rows))


def _as_written(rows: list[TokenRow]) -> str:
    """A sentence of CoNLL-U before it was split into words. It is empty if the rows do not say."""
    pieces, done, is_known = [], 0, False
    for _, raw, cells in rows:
        if comment := TEXT_COMMENT.match(raw):
            return comment[1].rstrip(" \t")
        if (ids := WORD_IDS.fullmatch(cells[0])) and int(ids[1]) > done and cells[1:]:
            done = int(ids[2] or 0)  # the words of a range are not written again
            is_joined = "SpaceAfter=No" in "".join(cells[9:10]).split("|")
            is_known |= is_joined or bool(done)
            pieces.append(cells[1] if is_joined else cells[1] + " ")
    return "".join(pieces).rstrip(" ") if is_known else ""
