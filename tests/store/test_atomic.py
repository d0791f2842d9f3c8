"""No save destroys earlier work."""

import errno
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from project import COMMAND

import rnncli
from rnncli.store import atomic

TRAIN = "train", "a.txt", "--hidden", 8, "--steps", 3, "--threads", 1


@pytest.fixture(autouse=True)
def _corpus(_in_an_empty_folder):
    Path("a.txt").write_text("some text\n")


def write(content, force=False):
    return atomic.write("out.npz", lambda file: file.write(content), force)


def no_space(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("links", [True, False])
def test_earlier_files_get_the_next_free_number(monkeypatch, links):
    if not links:
        monkeypatch.setattr(os, "link", no_space)
    Path("out.2.npz").write_bytes(b"mine")
    kept = [write(b"a"), write(b"b"), write(b"c"), write(b"d", force=True)]
    assert kept == [None, Path("out.1.npz"), Path("out.3.npz"), None]
    found = {path.name: path.read_bytes() for path in Path().glob("*out*")}
    assert found == {"out.npz": b"d", "out.1.npz": b"a", "out.2.npz": b"mine", "out.3.npz": b"b"}


@pytest.mark.parametrize(
    ("command", "name"), [(TRAIN, "model.1.npz"), (("build-vocab", "a.txt"), "vocab.1.npz")]
)
def test_commands_say_what_they_kept(cli, command, name):
    cli(*command)
    assert cli(*command, "--force").code == 0 and not os.path.exists(name)
    assert name in cli(*command).err and os.path.exists(name)


def test_all_is_on_disk_before_the_name_moves_and_the_name_never_lapses(monkeypatch):
    write(b"old")
    calls, replace = [], os.replace

    def watched(part, target):
        calls.append(Path(target).read_bytes())
        replace(part, target)

    monkeypatch.setattr(os, "fsync", lambda number: calls.append(os.fstat(number).st_size))
    monkeypatch.setattr(os, "replace", watched)
    write(b"newer")
    assert calls == [5, b"old"]


def test_ctrl_c_in_a_save_leaves_the_old_file_and_no_other():
    def interrupted(file):
        file.write(b"half")
        raise KeyboardInterrupt

    write(b"old")
    with pytest.raises(KeyboardInterrupt):
        atomic.write("out.npz", interrupted, force=False)
    assert sorted(os.listdir()) == ["a.txt", "out.npz"] and Path("out.npz").read_bytes() == b"old"


def test_a_disk_that_fills_at_the_end_loses_nothing(cli, monkeypatch):
    cli(*TRAIN)
    before, fsync = Path("model.npz").read_bytes(), os.fsync
    with monkeypatch.context() as patch:
        turns = iter([fsync])  # room for the first checkpoint only
        patch.setattr(os, "fsync", lambda number: next(turns, no_space)(number))
        result = cli(*TRAIN)
    assert result.code == 1 and "No space left" in result.err and "--resume" in result.err
    assert sorted(os.listdir()) == ["a.txt", "model.npz", "model.resume.npz"]
    assert Path("model.npz").read_bytes() == before
    assert cli(*TRAIN, "--resume").code == 0


def test_a_write_that_is_cut_short_is_an_error():
    resource = pytest.importorskip("resource")
    model = rnncli.train("a.txt", output="model.npz", hidden=32, steps=1, threads=1)
    before, limit = Path("model.npz").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(rnncli.RnncliError, match=r"Cannot write model\.npz: File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limit[1]))
        try:
            model.save("model.npz")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert sorted(os.listdir()) == ["a.txt", "model.npz"]
    assert Path("model.npz").read_bytes() == before


@pytest.mark.parametrize("command", ["train", "build-vocab"])
@pytest.mark.parametrize("target", ["no/such.npz", "a.txt/m.npz", ".", "new/", "", "-", "m" * 300])
def test_a_bad_destination_is_found_before_reading(cli, command, target):
    result = cli(command, "never-read.txt", "-o", target)
    assert result.code == 1 and result.err.startswith("Error: Cannot write")


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_what_is_not_a_plain_file_is_never_replaced(cli):
    os.mkfifo("pipe")
    assert cli(*TRAIN, "-o", "pipe", "--force").code == 1 and Path("pipe").is_fifo()


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs a user's permissions")
def test_a_read_only_folder_is_found_before_reading(cli):
    os.mkdir("locked", 0o555)
    assert "Permission denied" in cli("train", "never-read.txt", "-o", "locked/m.npz").err


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_link_to_redirected_output_is_refused():
    os.symlink("log.txt", "link")
    with open("log.txt", "w") as log:
        command = [*COMMAND, "build-vocab", "a.txt", "-o", "link"]
        assert subprocess.run(command, stderr=log, timeout=300).returncode == 1
    assert "plain file" in Path("log.txt").read_text()


def test_an_input_is_never_the_output(cli):
    Path("b.txt").write_text("other text\n")
    os.link("a.txt", "alias.txt")
    for command in TRAIN, ("build-vocab", "a.txt"), ("train", "b.txt", "--valid", "a.txt"):
        result = cli(*command, "-o", "./alias.txt", "--force")
        assert result.code == 2 and "also an input" in result.err
    assert Path("alias.txt").read_text() == "some text\n"


def test_the_name_is_used_as_given(cli):
    assert cli(*TRAIN, "-o", "weights").code == 0
    assert sorted(os.listdir()) == ["a.txt", "weights"] and "W_aa" in np.load("weights")
