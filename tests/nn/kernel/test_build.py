"""What setup.py asks setuptools to build."""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from project import ROOT

setuptools = pytest.importorskip("setuptools")


@pytest.mark.parametrize(("free_threaded", "tag"), [(None, "cp311"), (0, "cp311"), (1, None)])
def test_only_a_python_with_a_gil_gets_the_stable_abi(monkeypatch, free_threaded, tag):
    """setuptools refuses to build a wheel for that ABI on free-threaded Python."""
    asked = {}
    monkeypatch.setattr(setuptools, "setup", asked.update)
    monkeypatch.setitem(sysconfig.get_config_vars(), "Py_GIL_DISABLED", free_threaded)
    runpy.run_path(str(ROOT / "setup.py"))
    assert asked["options"].get("bdist_wheel", {}).get("py_limited_api") == tag
    assert asked["ext_modules"][0].py_limited_api == bool(tag)


WORKING_ZIG = "import sys; open(sys.argv[-1], 'w').write('made by Zig')"
FAILING_ZIG = "raise SystemExit('Zig has crashed.')"


@pytest.fixture
def build(tmp_path):
    """Runs setup.py on a tiny kernel, with no index but a folder that may hold a mock ziglang."""
    if os.name == "nt":
        pytest.skip("the compilers are found in another way on Windows")
    pytest.importorskip("pip")
    kernel = tmp_path / "rnncli/nn/kernel"
    kernel.mkdir(parents=True)
    (kernel / "one.c").write_text("int one(void) { return 1; }\n")
    shutil.copy(ROOT / "setup.py", tmp_path)
    # This Python has pip and setuptools, and never a real ziglang.
    venv.create(tmp_path / "env", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "env"}))
    for name in ("pip", "setuptools", "_distutils_hack"):
        (packages / name).symlink_to(Path(__import__(name).__file__).parent)
    for record in Path(setuptools.__file__).parents[1].glob("setuptools-*.dist-info"):
        (packages / record.name).symlink_to(record)

    def run(zig, **variables):
        if zig:
            offer_ziglang(tmp_path, zig)
        env = {"PATH": "/no/compiler", "PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1"}
        env |= {"PIP_FIND_LINKS": str(tmp_path), **variables}
        command = [tmp_path / "env/bin/python", "setup.py", "build_ext", "--inplace"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return b"".join(path.read_bytes() for path in kernel.glob("_kernel*")), done.stderr

    return run


def offer_ziglang(folder, program):
    """The version is the one that `make wheels` installs, so the two cannot drift apart."""
    version = (ROOT / "setup.cfg").read_text().partition("ziglang==")[2].split()[0]
    record = f"ziglang-{version}.dist-info"
    with zipfile.ZipFile(folder / f"ziglang-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("ziglang/__main__.py", program)
        metadata = f"Metadata-Version: 2.1\nName: ziglang\nVersion: {version}\n"
        wheel.writestr(f"{record}/METADATA", metadata)
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{record}/RECORD", "")


def test_with_no_compiler_zig_is_fetched_and_builds_the_kernel(build):
    assert build(WORKING_ZIG)[0] == b"made by Zig"


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs Linux's GCC")
def test_with_a_compiler_zig_is_not_tried(build):
    library, messages = build(WORKING_ZIG, PATH=os.environ["PATH"])
    assert library.startswith(b"\x7fELF") and "Zig" not in messages


@pytest.mark.parametrize("variable", [{"CC": "/no/compiler"}, {"RNNCLI_NO_ZIG": "1"}])
def test_the_user_can_rule_zig_out(build, variable):
    library, messages = build(WORKING_ZIG, **variable)
    assert not library and "Zig" not in messages


@pytest.mark.parametrize(
    ("zig", "reason"), [(None, "No matching distribution"), (FAILING_ZIG, "Zig has crashed.")]
)
def test_the_build_goes_on_when_zig_is_missing_or_fails(build, zig, reason):
    library, messages = build(zig)
    assert not library and reason in messages
