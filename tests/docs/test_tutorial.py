"""Both tutorials run, and show what their prose says."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
from pages import FENCED, add_samples, read

import rnncli


def follow(page, cli, capfd):
    """Run a page's commands, without their pipes, and then its check of BPTT."""
    add_samples(Path())
    Path("story.txt").write_text("韓信將兵\n", "utf-8")
    scripts = [block for kind, block in FENCED.findall(page) if kind == "python"]
    check_bptt, quotes, find_unit = scripts
    exec(quotes, {})
    commands = re.findall(r"^\$ (?:.*&& +)?rnncli ([^|>\n]*)", page.replace("\\\n", ""), re.M)
    assert len(commands) > 20
    for command in commands:
        if "find_unit.py" in command:
            exec(find_unit, {})
            command = command.replace("$(python find_unit.py)", capfd.readouterr().out)
        result = cli(*shlex.split(command))
        diverges = "--clip 0 " in command
        assert (result.code, "diverged" in result.err) == (int(diverges), diverges), command
        if "--unit" in command:
            steps = json.loads(cli(*shlex.split(command), "--json").out)["steps"]
    exec(check_bptt, {})
    assert capfd.readouterr().out == "True\n"
    return steps


def test_the_english_page_shows_what_it_says(cli, capfd):
    steps = follow(read("tutorial.md"), cli, capfd)
    inside = np.array([4 <= step["t"] < 11 for step in steps])
    positive = np.array([step["c"] > 0 for step in steps])
    assert (positive == inside)[2:].all() or (positive != inside)[2:].all()
    assert np.mean([step["forget"] for step in steps[4:10]]) > 0.7

    traces = [
        rnncli.load(f"{name}.npz").trace("韓信將兵，多多益善") for name in ("model", "gru", "lstm")
    ]
    elman, *gated = (t.last_state_gradient[-1] / t.last_state_gradient[0] for t in traces)
    assert elman > 5 * max(gated)


def test_the_translation_has_the_same_commands_and_they_run(cli, capfd):
    assert FENCED.findall(read("tutorial.zh-TW.md")) == FENCED.findall(read("tutorial.md"))
    follow(read("tutorial.zh-TW.md").replace("--steps 700", "--steps 5"), cli, capfd)
