"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("path", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for example in examples(path):
        exec(compile(example, str(path), "exec"), names)


def sessions(page):
    """The shell examples that bring their own data."""
    return re.findall(r"^```sh\n(softgauge simulate.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("path", [page for page in PAGES if sessions(page)], ids=lambda page: page.name)
def test_commands_run(path, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(sessions(path)).replace("\\\n", "").splitlines():
        done = command(*shlex.split(line, comments=True)[1:])
        assert done.status == 0, done.err


@pytest.mark.parametrize("path", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", path.read_text(encoding="utf-8"))
    assert [link for link in links if not (path.parent / link).exists()] == []
