"""CoNLL-U, the ten columns of Universal Dependencies. The token is FORM, and the tag is UPOS."""

import re

from rnncli import limits
from rnncli.reading.cleanup import clean_line
from rnncli.reading.delimited import TableRow, token_rows
from rnncli.reading.formats.conll import ConllFile
from rnncli.reading.layout import Layout, choose_columns
from rnncli.reading.record import Malformed, Parsed, Record, Wanted

NAMES = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
LAYOUT = Layout("\t", [TableRow(1, "", NAMES)], has_header=True)
NO_WORD = re.compile(r"#|\d+[-.]\d+$")  # a comment, a range such as 1-2, or an empty node
TEXT = re.compile(r"\ufeff?#\s*text\s*=[ \t]*(\S[^\r\n]*)")
WORDS = re.compile("([0-9]{1,9})(?:-([0-9]{1,9}))?")  # the ID of one word, or of a range


class ConlluFile(ConllFile):
    title = "CoNLL-U"
    suffixes = (".conllu",)

    def parse(self) -> Parsed:
        wanted = Wanted("tag", self.wanted.text or "FORM", self.wanted.label or "UPOS")
        token, tag = choose_columns(self.source, LAYOUT, wanted)
        assert tag is not None
        self.chosen = f"the token in {NAMES[token]} and the tag in {NAMES[tag]}"
        as_written = self.wanted.level in ("char", "subword") and NAMES[token] == "FORM"
        if as_written:
            self.chosen = "each sentence as it was written"
        for sentence, raw in self.sentences(token_rows(self.stream.lines(limits.LINE), " ")):
            words = [row for row in sentence if not NO_WORD.match(row.cells[0])]
            for line, _, cells, _ in words:
                if len(cells) <= max(3, token, tag) or not cells[0].isdigit():
                    yield Malformed(line, "expected CoNLL-U's columns: ID, FORM, LEMMA, UPOS…")
                    break
            else:
                pairs = [row._replace(cells=[row.cells[token], row.cells[tag]]) for row in words]
                record = self.record_of(pairs, raw, 0, 1) if pairs else raw
                if as_written and isinstance(record, Record):
                    given = _written(sentence) or record.given
                    record = record._replace(given=given, text=clean_line(given), tokens=())
                yield record


FORMAT = ConlluFile


def _written(rows: list[TableRow]) -> str:
    """A sentence as it was before it was split into words. It is empty if the rows do not say."""
    pieces, done, is_known = [], 0, False
    for _, raw, cells, _ in rows:
        if comment := TEXT.match(raw):
            return comment[1].rstrip(" \t")
        if (words := WORDS.fullmatch(cells[0])) and int(words[1]) > done and cells[1:]:
            done = int(words[2] or 0)  # the words of a range are not written again
            is_joined = "SpaceAfter=No" in "".join(cells[9:10]).split("|")
            is_known |= is_joined or bool(done)
            pieces.append(cells[1] if is_joined else cells[1] + " ")
    return "".join(pieces).rstrip(" ") if is_known else ""
