"""CoNLL-U, the ten columns of Universal Dependencies. The token is FORM, and the tag is UPOS."""

import re

from rnncli import limits
from rnncli.reading.delimited import TableRow, token_rows
from rnncli.reading.formats.conll import ConllFile
from rnncli.reading.layout import Layout, choose_columns
from rnncli.reading.record import Malformed, Parsed, Wanted

NAMES = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
LAYOUT = Layout("\t", [TableRow(1, "", NAMES)], has_header=True)
NO_WORD = re.compile(r"#|\d+[-.]\d+$")  # a comment, a range such as 1-2, or an empty node


class ConlluFile(ConllFile):
    title = "CoNLL-U"
    suffixes = (".conllu",)

    def parse(self) -> Parsed:
        wanted = Wanted("tag", self.wanted.text or "FORM", self.wanted.label or "UPOS")
        token, tag = choose_columns(self.source, LAYOUT, wanted)
        assert tag is not None
        self.chosen = f"the token in {NAMES[token]} and the tag in {NAMES[tag]}"
        for sentence, raw in self.sentences(token_rows(self.stream.lines(limits.LINE), " ")):
            words = [row for row in sentence if not NO_WORD.match(row.cells[0])]
            for line, _, cells, _ in words:
                if len(cells) <= max(3, token, tag) or not cells[0].isdigit():
                    yield Malformed(line, "expected CoNLL-U's columns: ID, FORM, LEMMA, UPOS…")
                    break
            else:
                pairs = [row._replace(cells=[row.cells[token], row.cells[tag]]) for row in words]
                yield self.record_of(pairs, raw, 0, 1) if pairs else raw


FORMAT = ConlluFile
