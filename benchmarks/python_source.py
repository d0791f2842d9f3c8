"""A corpus of source code: modules of Python's standard library, from Debian's packages."""

import hashlib

from common import DEBIAN, debian

PACKAGES = "libpython3.11-minimal", "libpython3.11-stdlib"
LONGEST_TEST_FILE, TEST, TRAIN = 50_000, 200_000, 2_000_000  # characters
FOLDER = DEBIAN / "python"


def corpus():
    """The folder that has train.txt and test.txt. They are made if they are missing."""
    if not (FOLDER / "test.txt").exists():
        paths = [p for name in PACKAGES for p in (debian(name) / "usr/lib/python3.11").glob("*.py")]
        paths.sort(key=lambda path: hashlib.sha256(path.name.encode()).digest())
        train = test = ""
        for text in (path.read_text("utf-8") for path in paths if not path.is_symlink()):
            if len(test) < TEST and len(text) < LONGEST_TEST_FILE:
                test += text
            elif len(train) < TRAIN:
                train += text
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / "train.txt").write_text(train, "utf-8")
        (FOLDER / "test.txt").write_text(test, "utf-8")
    return FOLDER
