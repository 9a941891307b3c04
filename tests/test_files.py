import pytest

from softgauge.errors import InputError
from softgauge.files import replacing


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "plant.gauge"
    path.write_bytes(b"old")
    with pytest.raises(InputError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "plant.gauge"
    path.touch(mode=0o600)
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
