import os
import subprocess
import sys

CODE = """
import numpy as np
from softgauge.sensor.tape import Tape
tape = Tape.empty(1, 1, False)
print(tape.locate(np.zeros(0, int), np.zeros(0, int)))
"""


def start(**environment):
    done = subprocess.run([sys.executable, "-c", CODE], env=os.environ | environment, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
    return done.stderr


def test_kernels_compile_once_with_a_message_and_cache_away_from_the_installation(tmp_path):
    read_only = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
        "XDG_CACHE_HOME": str(tmp_path),
        "HOME": str(tmp_path),
    }
    assert start(**read_only).count("Compiling") == 1
    assert start(**read_only) == ""


def test_kernels_run_where_nothing_can_be_written():
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert start(**nowhere).count("Set NUMBA_CACHE_DIR") == 1
