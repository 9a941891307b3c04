"""What every benchmark shares: peers in environments of their own, timing, and tables."""

import json
import subprocess
import sys
import time
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent


def peer_python(name, *installs):
    """The interpreter of a peer's own environment. Each of `installs` is the arguments of one `pip install`."""
    home = HERE / ".envs" / name
    python, stamp = home / "bin" / "python", home / "installed"
    if not stamp.exists() or stamp.read_text() != repr(installs):
        print(f"Installing {name} ...", file=sys.stderr)
        venv.create(home, with_pip=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments.split()], check=True)
        stamp.write_text(repr(installs))
    return python


def run_peer(python, script, *arguments):
    """Run a script of `peers/` and return the JSON on its last line."""
    command = [python, HERE / "peers" / script, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])


def best_time(work, repeats=3):
    """The shortest of `repeats` warm runs in seconds, and what the last one returned."""
    result, times = work(), []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_table(header, rows):
    """Print a Markdown table, with floats to three significant digits."""
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in row), "|")
    print()
