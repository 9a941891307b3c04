from itertools import count

import pytest

from softgauge.tables import ReadOptions, read_table


@pytest.fixture
def file(tmp_path):
    """Write text to a new file, and give its path."""
    numbers = count()

    def write(text, encoding="utf-8"):
        path = tmp_path / f"export{next(numbers)}.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def read(file):
    """Read each text as a file, all into one table."""
    return lambda *texts, **options: read_table([file(text) for text in texts], ReadOptions(**options))
