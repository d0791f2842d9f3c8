"""The README's examples run, and do what it says."""

import re

from pages import code, run_shell
from project import ROOT

README = (ROOT / "README.md").read_text("utf-8")


def test_the_examples_write_score_correct_and_trace(tmp_path):
    commands = "\n".join(re.findall(r"^\$ (.*)", code(README, "console"), re.M))
    cheap = "--hidden 48 --steps 200 --batch-size 16 --dropout 0"
    lines = run_shell(f"```sh\n{commands}\n```", tmp_path, cheap)
    names, scores, corrected, steps = lines[:3], lines[3:6], lines[6], lines[7:]
    assert all(name.endswith(("ton", "ford")) for name in names)
    bits_per_char = [float(row.split("\t")[5]) for row in scores]
    assert bits_per_char == sorted(bits_per_char)
    assert corrected.endswith("to the river.")
    assert [row.split("\t")[2] for row in steps] == list("river")
