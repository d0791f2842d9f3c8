"""Subwords: byte-pair encoding by SentencePiece, set up so that no text is ever lost."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from rnncli import limits
from rnncli.errors import RnncliError, import_extra
from rnncli.text.tokenizers import SPECIAL, Detokenizer, Tokenizer

SPACE = "▁"  # how a piece spells a space
SAMPLE = 2_000_000  # characters to learn the pieces from
LONGEST_RUN = 1 << 16  # characters without a space after which text is cut anyway


def piece_bytes(piece: str) -> bytes:
    """The UTF-8 that a piece stands for. `<0xE9>` is that one byte."""
    if re.fullmatch("<0x[0-9A-F]{2}>", piece):
        return bytes.fromhex(piece[3:5])
    return piece.replace(SPACE, " ").encode()


class Subwords(Tokenizer):
    """Pieces of words that were learnt from a corpus. A rare character is spelt in bytes."""

    level = "subword"

    def __init__(self, proto: bytes, tokens: list[str] | None = None) -> None:
        self.proto = proto  # SentencePiece's own model
        self._expected = tokens

    @classmethod
    def learn(cls, sample: str, characters: int, max_size: int | None) -> "Subwords":
        """Pieces for a corpus of that many characters, from a sample of it."""
        counts = Counter(sample.replace(SPACE, "").replace(" ", "").replace("\n", ""))
        merges = min(8000, 2 * round(characters**0.5))
        size = min(max_size or limits.LEAST_SUBWORDS + len(counts) + merges, limits.VOCABULARY)
        room = size - limits.LEAST_SUBWORDS
        common = counts.most_common(room if len(counts) <= room else room * 3 // 4)
        kept = re.escape("".join(c for c, _ in common if c not in "\0\t\r▅"))  # it reserves these
        lines = re.findall(f"[ {kept}]{{1,500}}", sample)  # rare characters become bytes
        proto = io.BytesIO()
        import_extra("sentencepiece", "subword").SentencePieceTrainer.train(
            sentence_iterator=iter([*lines, " "]),
            model_writer=proto,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=1.0,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=False,
            required_chars=SPACE,
            user_defined_symbols=["\n"],
            unk_piece="\r",  # the one character that clean text never has
            bos_id=-1,
            eos_id=-1,
            num_threads=1,  # with more, the result varies
            minloglevel=2,
        )
        return cls(proto.getvalue())

    @cached_property
    def _loaded(self) -> tuple[Any, list[str]]:
        library = import_extra("sentencepiece", "subword")
        try:
            processor = library.SentencePieceProcessor()
            processor.LoadFromSerializedProto(self.proto)
            pieces = SPECIAL + [processor.id_to_piece(n) for n in range(2, len(processor))]
        except (RuntimeError, ValueError, IndexError, OSError):
            pieces = []
        if not pieces or self._expected not in (None, pieces):
            raise RnncliError("The file's subword tokenizer is damaged. Use another copy of it.")
        return processor, pieces

    @property
    def pieces(self) -> list[str]:
        return self._loaded[1]

    def split(self, text: str) -> Sequence[str]:
        processor, pieces = self._loaded
        literal = [f"<0x{byte:02X}>" for byte in SPACE.encode()]
        tokens: list[str] = []
        for part in re.split(f"([\n{SPACE}])", text):
            tokens += literal if part == SPACE else [pieces[n] for n in processor.encode(part)]
        return tokens

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Of a character's several bytes, the last has its span and the rest are empty."""
        spans, end, detokenizer = [], 0, self.detokenizer()
        for token in self.split(text):
            start, end = end, end + len(detokenizer.write(token))
            spans.append((start, end))
        return spans

    def boundary(self, text: str) -> int:
        cut = max(text.rfind("\n") + 1, text.rfind(" "))  # a space opens a piece
        return cut if len(text) - cut < LONGEST_RUN else len(text)

    def shown(self, token: str) -> str:
        return token.replace(SPACE, " ")

    def detokenizer(self) -> Detokenizer:
        return ByteDetokenizer()


class ByteDetokenizer(Detokenizer):
    """Joins subwords, and holds bytes back until they make a whole character."""

    def __init__(self) -> None:
        self.pending = b""  # the start of a character

    def write(self, token: str) -> str:
        data = self.pending + piece_bytes(token)
        text, used = codecs.utf_8_decode(data, "ignore", False)
        self.pending = data[used:]
        return text
