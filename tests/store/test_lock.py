"""No run or save harms another, and a file that is in use ends no run."""

import errno
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from project import COMMAND, SAMPLES
from toys import CLASSES, toy

import rnncli
from rnncli.store import atomic, lock
from rnncli.training import checkpoint
from rnncli.training.events import Notice, Step

PLACES = SAMPLES / "places.txt"
SMALL = {"hidden": 8, "steps": 6, "threads": 1}
FLAGS = ["--hidden", "8", "--steps", "6", "--threads", "1"]


@contextmanager
def still_reading():
    """A run in another process, which has begun to read its corpus from a pipe."""
    with subprocess.Popen([*COMMAND, "train", "-", "-q", *FLAGS], stdin=subprocess.PIPE) as child:
        try:
            child.stdin.write(b"more than a pipe holds\n" * 20_000)
            child.stdin.flush()
            yield child
        finally:
            child.kill()


def in_use(monkeypatch, owner, function, name, times):
    """Make a function refuse that many times to touch the file `name`, as Windows does."""
    original, refusals = getattr(owner, function), iter(range(times))

    def refusing(*arguments, **keywords):
        if Path(arguments[-1]).name == name and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return original(*arguments, **keywords)

    monkeypatch.setattr(atomic, "RETRY_WAITS", (0, 0))
    monkeypatch.setattr(owner, function, refusing)


def test_a_second_run_is_refused_from_before_the_corpus_is_read(cli):
    os.mkdir("sub")
    same_output = [[], ["--force"], ["--resume"], ["-o", "sub/../model.npz"], ["-o", "model"]]
    if os.name == "posix":
        os.symlink("../model.npz", "sub/link.npz")
        same_output.append(["-o", "sub/link.npz"])
    with still_reading() as first:
        for flags in same_output:
            result = cli("train", PLACES, *FLAGS, *flags)
            assert result.code == 1 and "Another run is using" in result.err, flags
        assert cli("train", PLACES, *FLAGS, "-o", "other.npz").code == 0
        first.stdin.close()
        assert first.wait(120) == 0
    assert sorted(os.listdir()) == ["model.npz", "other.npz", "sub"]


def test_a_killed_run_blocks_nothing(cli):
    with still_reading():
        pass
    assert cli("train", PLACES, *FLAGS).code == 0
    assert os.listdir() == ["model.npz"]


def test_a_lock_has_one_holder_although_its_file_comes_and_goes():
    holders, most = [], []

    def contend(n):
        for _ in range(300):
            with lock.try_lock(Path("a.lock")) as is_mine:
                if is_mine:
                    holders.append(n)
                    os.listdir()  # lets another thread run
                    most.append(len(holders))
                    holders.remove(n)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(contend, range(4)))
    assert set(most) == {1}


@pytest.mark.skipif(os.name != "posix", reason="needs deleting a file that is open")
def test_a_lock_file_that_is_deleted_just_before_it_is_locked_is_not_trusted(monkeypatch):
    take, path = lock._lock, Path("a.lock")
    with ExitStack() as rival:

        def lose_the_race(descriptor):
            monkeypatch.setattr(lock, "_lock", take)
            path.unlink()
            assert rival.enter_context(lock.try_lock(path))
            take(descriptor)

        monkeypatch.setattr(lock, "_lock", lose_the_race)
        with lock.try_lock(path) as is_mine:
            assert not is_mine


def test_training_goes_on_where_there_are_no_locks(cli, monkeypatch):
    def unsupported(descriptor):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(lock, "_lock", unsupported)
    assert cli("train", PLACES, *FLAGS).code == 0 and os.listdir() == ["model.npz"]


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.EIO, errno.EINVAL])
@pytest.mark.parametrize("step", [(lock, "_lock"), (os, "open")], ids=["lock", "open"])
def test_a_lock_that_fails_gives_a_notice(monkeypatch, step, number):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    notices = []
    with monkeypatch.context() as patch:
        patch.setattr(*step, fail)
        with lock.try_lock(Path("a.lock"), notices.append) as is_mine:
            assert is_mine and len(notices) == 1 and os.strerror(number) in notices[0]
    assert os.listdir() == []


def test_a_lock_that_is_taken_or_refused_gives_no_notice():
    path = Path("a.lock")
    with lock.try_lock(path, pytest.fail) as first, lock.try_lock(path, pytest.fail) as second:
        assert (first, second) == (True, False)


SAVING_AT_EVERY_STEP = """
import sys
from rnncli.cli import run
from rnncli.training import checkpoint
checkpoint.CHECKPOINT_SECONDS = -1
sys.exit(run(sys.argv[1:]))
"""


def test_eight_runs_with_long_and_similar_names_all_finish():
    names = [f"{'a-long-name-' * (5 + n % 2 * 4)}{n}.npz" for n in range(8)]
    command = [sys.executable, "-c", SAVING_AT_EVERY_STEP, "train", PLACES, "-q", "--hidden", "8"]
    children = [
        subprocess.Popen([*command, "--steps", str(10 + 5 * n), "-o", name], stderr=subprocess.PIPE)
        for n, name in enumerate(names)
    ]
    assert [(child.communicate(timeout=300)[1], child.returncode) for child in children] == [
        (b"", 0)
    ] * 8
    assert sorted(os.listdir()) == sorted(names)
    assert [rnncli.load(name).data.training["steps"] for name in names] == list(range(10, 50, 5))


def test_a_run_that_ends_leaves_the_temporary_files_of_others_alone():
    mine, other = ("x" * 120 + ending for ending in ("1.npz", "2.npz"))
    for neighbour in other, mine + ".12345678":
        atomic.write(neighbour, lambda file: atomic.remove_parts(mine), force=True)
    left_by_a_kill = lock.companion(Path(mine), "0123abcd.part")
    left_by_a_kill.touch()
    atomic.remove_parts(mine)
    assert len(os.listdir()) == 2


def test_saves_to_one_name_at_the_same_time_are_all_kept():
    together = threading.Barrier(4)

    def save(n):
        atomic.write("m.npz", lambda file: (file.write(b"%d" % n), together.wait()), force=False)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, range(60)))
    assert sorted(int(path.read_bytes()) for path in Path().iterdir()) == list(range(60))


def test_a_save_waits_for_another_process_that_is_saving(monkeypatch):
    monkeypatch.setattr(atomic, "TURN_SECONDS", 0.05)
    saving = lock.try_lock(lock.companion(Path("m.npz").resolve(), "saving"))
    with saving, pytest.raises(rnncli.RnncliError, match="still saving"):
        atomic.write("m.npz", lambda file: file.write(b"mine"), force=False)


FORKING_IN_A_SAVE = """
import os, signal, sys, threading
import rnncli

model, replace = rnncli.load(), os.replace
inside, forked = threading.Event(), threading.Event()

def slow_replace(*paths):
    os.replace = replace
    inside.set()
    forked.wait()
    replace(*paths)

os.replace = slow_replace
threading.Thread(target=model.save, args=["m.npz"]).start()
inside.wait()
if os.fork() == 0:
    signal.alarm(20)
    model.save("m.npz")
    print("saved")
elif sys.argv[1] == "is killed":
    os.kill(os.getpid(), signal.SIGKILL)
else:
    forked.set()
    os.wait()
"""

FORKING_IN_A_LOCK = """
import os, sys
from pathlib import Path
from rnncli.store.lock import try_lock

with try_lock(Path("a.lock")):
    if os.fork() == 0:
        sys.exit()
    _, status = os.wait()
    with try_lock(Path("a.lock")) as is_free:
        print(status, is_free)
"""


def printed_by(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120).stdout


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("parent", "files"), [("goes on", ["m.1.npz", "m.npz"]), ("is killed", ["m.npz"])]
)
def test_a_child_that_is_forked_during_a_save_can_save(parent, files):
    model = toy()
    assert printed_by(FORKING_IN_A_SAVE, parent) == "saved\n"
    assert sorted(path.name for path in Path().glob("m.*")) == files
    for name in files:
        assert rnncli.load(name).sample(temperature=0) == model.sample(temperature=0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_ends_leaves_its_parents_lock_in_place():
    assert printed_by(FORKING_IN_A_LOCK) == "0 False\n"


def test_a_file_that_is_briefly_in_use_is_tried_again(cli, monkeypatch):
    in_use(monkeypatch, os, "replace", "model.npz", times=2)
    in_use(monkeypatch, Path, "unlink", "model.resume.npz", times=2)
    assert cli("train", PLACES, *FLAGS).code == 0 and os.listdir() == ["model.npz"]


def test_a_failed_periodic_save_is_one_notice(monkeypatch):
    monkeypatch.setattr(checkpoint, "CHECKPOINT_SECONDS", -1)
    events = []

    def on_event(event):
        events.append(event)
        if isinstance(event, Step) and event.step == 1:
            in_use(monkeypatch, os, "replace", "model.resume.npz", times=999)
            in_use(monkeypatch, Path, "unlink", "model.resume.npz", times=999)

    rnncli.train(PLACES, output="model.npz", lines=True, on_event=on_event, **SMALL)
    saving, deleting = (event.text for event in events if isinstance(event, Notice))
    assert "Training goes on" in saving and "could not be deleted" in deleting
    assert rnncli.load().data.training["steps"] == 6


def test_a_failed_last_save_goes_elsewhere_and_loses_no_step(cli, monkeypatch):
    Path("model.npz").write_bytes(b"old")
    in_use(monkeypatch, os, "replace", "model.npz", times=3)
    result = cli("train", PLACES, *FLAGS)
    assert result.code == 1 and "--resume" in result.err
    other, *usual = sorted(os.listdir())
    assert usual == ["model.npz", "model.resume.npz"] and other in result.err
    assert rnncli.load(other).data.training["steps"] == 6
    assert json.loads(cli("train", PLACES, "--resume", "--json").out.split("\n")[0])["step"] == 6


def test_a_folder_that_cannot_be_written_to_is_tried_once(cli, monkeypatch):
    tries = []

    def denied(path, *arguments):
        if not str(path).endswith(".part"):
            return real_open(path, *arguments)
        tries.append(path)
        raise PermissionError(errno.EACCES, "Permission denied")

    real_open = os.open
    monkeypatch.setattr(os, "open", denied)
    result = cli("train", PLACES)
    assert result.code == 1 and "Permission denied" in result.err and len(tries) == 1


def test_a_drive_that_does_not_number_its_files(monkeypatch):
    Path("a.txt").write_text("a"), Path("b.txt").write_text("b")
    stat = os.stat

    def unnumbered(*arguments, **keywords):
        mode, _, *rest = stat(*arguments, **keywords)
        return os.stat_result([mode, 0, *rest])

    monkeypatch.setattr(os, "stat", unnumbered)
    atomic.check_destination("b.txt", ["a.txt"])
    with pytest.raises(rnncli.RnncliError, match="also an input"):
        atomic.check_destination("a.txt", ["./a.txt"])


@pytest.mark.parametrize(
    "words",
    [
        "eval texts/a.txt --keep-below 99",
        "eval texts --per-token",
        "eval --per-line",
        "sample --seeds texts/a.txt",
        "label -m c.npz",
    ],
)
def test_a_command_never_reads_its_own_output(words):
    toy(CLASSES, task="classify").save("c.npz")
    toy()
    os.mkdir("texts")
    path = Path("texts/a.txt")
    path.write_bytes(b"abc\n")
    with path.open("rb") as reading, path.open("ab") as adding:
        streams = {"stdin": reading, "stdout": adding, "stderr": subprocess.PIPE}
        done = subprocess.run([*COMMAND, *words.split()], timeout=60, **streams)
    assert done.returncode == 2 and b"also the output" in done.stderr
    assert path.read_bytes() == b"abc\n"
