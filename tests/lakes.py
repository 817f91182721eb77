"""What the tests of files, Delta tables and object stores share."""

import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq

import samefit as sf

COMMAND = [sys.executable, "-m", "samefit"]


def run(source, *steps, read=None, **limits):
    recipe = sf.Recipe.from_dict({"read": read or {}, "steps": list(steps)})
    return recipe.fit(source, **limits).run(source, **limits)


def load(source, *steps, **options):
    return run(source, *steps, **options).output


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def recipe_file(folder, *steps):
    path = folder / "recipe.yaml"
    path.write_text(json.dumps({"steps": list(steps)}))
    return path


def command(*args, **options):
    return subprocess.run([*COMMAND, *map(str, args)], capture_output=True, text=True, **options)


def succeed(*args, **options):
    done = command(*args, **options)
    assert done.returncode == 0, done.stderr
    return done
