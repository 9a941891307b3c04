import os
import shutil
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

from softgauge.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def program():
    """Find an installed program. A missing one skips the test, except in CI."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
        if not path:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture
def command(monkeypatch, capfd):
    """Run `softgauge ...` in this process; gives its status, out and err."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["softgauge", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def page(program):
    """A page in headless Chromium. A script error fails the test."""
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        tab, errors = browser.new_page(viewport={"width": 1200, "height": 900}), []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        browser.close()
    assert not errors
