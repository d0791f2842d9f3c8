"""The system's Chromium, driven by Playwright.

A test module asks for these fixtures with `pytest_plugins = ["browser"]`.
"""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("needs Chromium")
    is_root = os.name == "posix" and os.geteuid() == 0  # Chromium has no sandbox for root
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, chromium_sandbox=not is_root, args=["--disable-quic"]
        )


@pytest.fixture
def page(chromium):
    """A new, empty tab that has no network."""
    with chromium.new_context(offline=True) as context:
        yield context.new_page()
