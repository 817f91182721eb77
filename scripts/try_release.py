"""Runs the installed command and package from an empty folder, with no other library, on any platform."""

import subprocess
import sys
import tempfile
from pathlib import Path

import samefit as sf

ROOT = Path(__file__).resolve().parent.parent
RECIPE, TABLE = ROOT / "examples/penguins.yaml", ROOT / "data/penguins.csv"

with tempfile.TemporaryDirectory() as folder:
    for arguments in [
        ["run", RECIPE, TABLE, "-o", "train.parquet", "--save", "fitted.json"],
        ["transform", "fitted.json", TABLE, "-o", "again.csv"],
        ["diff", "train.parquet", "again.csv", "--tolerance", "0"],
    ]:
        subprocess.run([sys.executable, "-m", "samefit", *arguments], cwd=folder, check=True)
    fitted = sf.load(Path(folder, "fitted.json"))

assert fitted.to_json() == sf.Recipe.from_yaml(RECIPE).fit(TABLE).to_json()
# The fit is the same, to the bit, on every platform.
assert "(ln(coalesce(body_mass_g, fill_by(island), 4050)) - 8.325602182178653) / 0.1874395536266236" in str(
    fitted.explain()
)
