"""Writing a file again with some lines changed, and every other byte as it was."""

import codecs
import re
from collections.abc import Mapping
from itertools import chain
from typing import BinaryIO

from rnncli.errors import RnncliError
from rnncli.reading.cleanup import BOM
from rnncli.reading.compression import COMPRESSIONS, SIGNATURE_BYTES
from rnncli.reading.source import Source
from rnncli.reading.stream import Stream


def is_compressed(source: Source) -> bool:
    """Whether a file is compressed. It must not be a pipe, since this reads its start."""
    start = next(source.raw(), b"")[:SIGNATURE_BYTES]
    return any(re.match(signature, start) for signature in COMPRESSIONS.values())


def rewrite(source: Source, changes: Mapping[int, tuple[str, str]], target: BinaryIO) -> None:
    """Copy a file to `target`. `changes` has the old and the new text of some lines, by number."""
    stream, codec, done = Stream(source), _exact_codec(source), 0
    as_it_was, as_it_will_be = (codecs.getincrementalencoder(codec)() for _ in range(2))

    def refuse(cause: str) -> RnncliError:
        return RnncliError(f"{source} is left as it was, because {cause}")

    inexact = f"{codec} would not give the same bytes back. Save it as UTF-8 first."
    with open(source.path, "rb") as original:
        for number, line in chain([(0, BOM * stream.has_bom)], stream.lines()):
            old, new = changes.get(number, (line, line))
            done += number in changes and old == line
            try:
                before, after = as_it_was.encode(line), as_it_will_be.encode(new)
            except UnicodeEncodeError as error:
                lacking = f"{codec} has no {error.object[error.start]!r}"
                raise refuse(f"{lacking} for line {number}. Save it as UTF-8 first.") from None
            if original.read(len(before)) != before:
                raise refuse(inexact)
            target.write(after)
        if original.read() != as_it_was.encode("", final=True):
            raise refuse(inexact)
    if done < len(changes):
        raise refuse("another program changed it meanwhile. Run the command again.")
    target.write(as_it_will_be.encode("", final=True))


def _exact_codec(source: Source) -> str:
    """The codec that has the file's byte order, and adds no BOM of its own."""
    codec = codecs.lookup(source.encoding).name.removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):
        return codec + ("-le" if next(source.raw(), b"").startswith(codecs.BOM_LE) else "-be")
    return codec
