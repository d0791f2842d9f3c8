"""Hashes of lines, by which a line model knows the lines that it was trained on."""

import zlib

import numpy as np

from rnncli.text.tokenizers import Ids, Tokenizer


def hash_lines(lines: list[str], tokenizer: Tokenizer) -> Ids:
    """CRC-32 of each line. A word model does its own spacing, so there spaces don't count."""
    if tokenizer.level == "word":
        lines = [line.replace(" ", "").replace("\t", "") for line in lines]
    return np.fromiter(map(zlib.crc32, map(str.encode, lines)), np.uint32, len(lines))


def distinct(arrays: list[Ids]) -> Ids:
    """np.unique, by sorting: its own way takes seconds and much memory on millions."""
    values = np.sort(np.concatenate(arrays))
    return np.delete(values, np.flatnonzero(values[1:] == values[:-1]))
