"""Reading the manual's pages, and running the code that they show."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from project import ROOT, SAMPLES

DOCS = ROOT / "docs"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
# The pages' own commands, but for a smaller network and a shorter run.
RNNCLI = """
rnncli() {
  if [ "$1" = train ]; then set -- "$@" $CHEAP --threads 1 --quiet; fi
  "$PYTHON" -m rnncli "$@"
}
export -f rnncli
"""


def read(page, heading=None):
    """A page of docs/, or one section of it."""
    text = (DOCS / page).read_text("utf-8")
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text


def code(text, language):
    return "\n".join(block for kind, block in FENCED.findall(text) if kind == language)


def add_samples(folder):
    shutil.copytree(SAMPLES, folder / "samples", dirs_exist_ok=True)


def run_shell(text, folder, cheap="--hidden 16 --steps 30"):
    """Run the shell blocks of `text` in `folder`, and give the lines that they print."""
    if not shutil.which("bash"):
        pytest.skip("needs bash")
    add_samples(folder)
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", RNNCLI + code(text, "sh")],
        cwd=folder,
        env=os.environ | {"PYTHON": sys.executable, "CHEAP": cheap, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def run_python(text):
    """Run the Python blocks of `text` as one script, and give its variables."""
    variables = {}
    exec(code(text, "python"), variables)
    return variables
