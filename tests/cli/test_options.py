import pytest

from softgauge.cli import COMMANDS


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_shows_no_python_types(command, name):
    shown = command(*name.split(), "--help").out
    assert "--help" in shown
    assert not [word for word in ("<bool>", "<list", "<path>", "<str>", "<int>", "<float>") if word in shown]


def test_outputs_are_checked_before_any_work(command, tmp_path):
    history, link = tmp_path / "history.csv", tmp_path / "link.csv"
    history.write_text("a,y\n1,2\n")
    link.hardlink_to(history)
    for output, complaint in (tmp_path, "it is a folder"), (link, "would overwrite"):
        done = command("fit", history, "--target", "y", "-o", output)
        assert (done.status, complaint in done.err, "Reading" in done.err) == (2, True, False)
