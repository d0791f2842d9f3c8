"""What setup.py asks setuptools to build."""

import runpy
import sysconfig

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
