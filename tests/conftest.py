import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest_plugins = ["serving"]

# Without it, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.fixture
def samefit(tmp_path):
    """Runs the installed command in an empty folder."""

    def run(*args, stdin=None, code=0):
        command = [Path(sys.executable).with_name("samefit"), *map(str, args)]
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stderr
        assert "panicked" not in done.stderr
        return done

    return run
