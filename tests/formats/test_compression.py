"""Compressed files are read whole or refused, however their bytes arrive."""

import bz2
import gzip
import importlib
import lzma
import shutil
import subprocess
import tracemalloc
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import records

from rnncli import RnncliError
from rnncli.formats.compression import ZSTD, unpacked

zstd = importlib.import_module(ZSTD)
COMPRESS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": partial(zstd.compress, options={zstd.CompressionParameter.checksum_flag: True}),
}
FIRST, SECOND = b"the first text\n" * 30, b"and the second\n" * 30
SIZE = 1000

each_format = pytest.mark.parametrize("compress", COMPRESS.values(), ids=COMPRESS)
at_any_speed = pytest.mark.parametrize("step", [1, 3, 64, SIZE])


def read(data, step=SIZE, size=SIZE):
    arriving = (data[n : n + step] for n in range(0, len(data), step))
    pieces = list(unpacked(arriving, "it", size))
    assert all(len(piece) <= size for piece in pieces)
    return b"".join(pieces)


def run(program, *flags, data):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    return subprocess.run([program, *flags], input=data, capture_output=True, timeout=60)


@each_format
@given(
    st.lists(st.text("ab\n\0").map(lambda text: text.encode() * 9), min_size=1, max_size=4),
    st.integers(1, 40),
    st.integers(1, 40),
)
def test_streams_are_joined_wherever_the_pieces_are_cut(compress, texts, step, size):
    assert read(b"".join(map(compress, texts)), step, size) == b"".join(texts)


@at_any_speed
@pytest.mark.parametrize(("between", "after"), [(4, 0), (0, 4), (2000, 8), (3, 0), (0, 5)])
def test_padding_is_read_as_xz_reads_it(step, between, after):
    data = lzma.compress(FIRST) + bytes(between) + lzma.compress(SECOND) + bytes(after)
    if run("xz", "--test", data=data).returncode == 0:
        assert read(data, step) == FIRST + SECOND
    else:
        with pytest.raises(RnncliError, match="damaged"):
            read(data, step)


@at_any_speed
def test_gzip_may_be_padded_as_on_a_tape(step):
    data = gzip.compress(FIRST) + bytes(3) + gzip.compress(SECOND) + bytes(1025)
    assert read(data, step) == gzip.decompress(data) == FIRST + SECOND


@each_format
@at_any_speed
def test_whatever_follows_a_stream_must_be_a_whole_stream(compress, step):
    second = compress(SECOND)
    cut_short = [second[:n] for n in range(1, len(second))]
    bad_start = [second[:n] + bytes([second[n] ^ 0xFF]) + second[n + 1 :] for n in range(3)]
    bad_middle = second[:12] + b"\xff" * 8 + second[20:]
    for tail in *cut_short, *bad_start, bad_middle, b"\n", SECOND, bytes(4) + b"x":
        with pytest.raises(RnncliError, match="it is compressed, but damaged or cut short"):
            read(compress(FIRST) + tail, step)


@at_any_speed
def test_zstd_passes_over_skippable_frames(step):
    skipped = b"\x50\x2a\x4d\x18\x03\0\0\0abc"
    assert read(skipped + COMPRESS["zstd"](FIRST) + skipped, step) == FIRST


def test_zstd_with_the_longest_window(cli):
    data = run("zstd", "--long=31", data=b"ab\nc\n").stdout
    assert run("zstd", "--test", data=data).returncode != 0  # it does need more than the default
    assert records(cli("build-vocab", "--json", stdin=data))[0]["tokens"] == 5


@each_format
def test_memory_does_not_grow_with_the_text(compress):
    data = compress(b"a" * 40_000_000)
    tracemalloc.start()
    try:
        length = sum(map(len, unpacked(iter([data]), "it", 1 << 16)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert length == 40_000_000 and peak < 10_000_000  # xz's own dictionary is 8 MiB


@at_any_speed
@pytest.mark.parametrize("text", [b"", b"B", b"BZh9", b"a" * 3000, b"a\n".ljust(257) + b"ustar\0"])
def test_text_that_only_resembles_a_signature_is_unchanged(text, step):
    assert read(text, step) == text


@pytest.mark.parametrize("line", [b"a\n", b"\n", b"B\r", b"a" * 300])
def test_a_first_line_does_not_wait_for_the_next(line):
    arriving = iter([line, b"later"])
    assert next(unpacked(arriving, "it", SIZE)) == line
    assert list(arriving) == [b"later"]


def test_a_failure_to_read_is_not_called_damage():
    def arriving():
        yield gzip.compress(FIRST)
        raise RnncliError("Cannot read it.")

    with pytest.raises(RnncliError, match=r"^Cannot read it"):
        list(unpacked(arriving(), "it", SIZE))
