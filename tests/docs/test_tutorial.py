"""The tutorial's commands run, and its BPTT agrees with `trace`."""

import re
import shlex
import shutil

from project import ROOT, SAMPLES

PAGE = (ROOT / "docs" / "tutorial.md").read_text("utf-8")


def test_the_commands_run_and_the_python_prints_true(cli, capfd):
    shutil.copytree(SAMPLES, "samples")
    shutil.copy(SAMPLES / "places.txt", "story.txt")
    quick = re.sub(r"--steps \d+", "--steps 5", PAGE.replace("\\\n", ""))
    commands = re.findall(r"^\$ (?:.*&& +)?rnncli ([^|\n]*)", quick, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        assert cli(*shlex.split(command)).code == 0, command
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    assert capfd.readouterr().out == "True\n"
