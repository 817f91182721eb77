"""The portable tests again, with executors in other processes and through Spark Connect."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("engine", ["cluster", "connect"])
def test_the_portable_tests_pass(engine):
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-m", "portable", Path(__file__).parent]
    done = subprocess.run(command, env=os.environ | {"SAMEFIT_SPARK": engine}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
