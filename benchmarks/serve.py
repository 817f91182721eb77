"""Times `samefit serve` under wrk, on the loopback address: `python benchmarks/serve.py [JOB...]`.

Needs wrk, redis-server and the `bench` group. The jobs are `table` (beside FastAPI), `history`, `memory` and `rust`.
Exits 1 if a target is missed.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parent / "yardstick"))
sys.path.append(str(Path(__file__).parent.parent / "tests"))

import numpy as np
import peers
import polars as pl
from serving import Client, Server, eventually, free_port, running_redis
from workloads import Orders, Table

import samefit as sf

ROOT = Path(__file__).parent.parent
TABLE, CONNECTIONS, SECONDS = Table(rows=300_000), 16, 4

# Sends the file's bodies in turn. An event gets the next time in place of `@`, and an idempotency key.
SCRIPT = """
local bodies, requests, sent = {}, {}, 0
function init(args)
  for body in io.lines(args[1]) do
    bodies[#bodies + 1] = body
    requests[#bodies] = wrk.format("POST", "/transform", {["Content-Type"] = "application/json"}, body)
  end
  run = args[2]
end
function request()
  sent = sent + 1
  local at = sent % #bodies + 1
  if not run then return requests[at] end
  local body = bodies[at]:gsub("@", os.date("!%Y-%m-%d %H:%M:%S", 1732000000 + run * 1000000 + sent))
  return wrk.format("POST", "/transform", {["Idempotency-Key"] = run .. "-" .. sent}, body)
end
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print("result", summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), failed)
end
"""


class Load(NamedTuple):
    requests: int
    per_second: float
    median_ms: float
    p99_ms: float

    def __str__(self):
        return f"{self.per_second:,.0f} requests/s, median {self.median_ms:.2f} ms, p99 {self.p99_ms:.2f} ms"


def load(folder, port, *args, connections=CONNECTIONS, seconds=SECONDS):
    (folder / "load.lua").write_text(SCRIPT)
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", "load.lua", f"http://127.0.0.1:{port}"]
    output = subprocess.check_output([*command, "bodies.jsonl", *map(str, args)], cwd=folder, text=True)
    requests, micros, median, p99, failed = map(int, re.search("result(.*)", output)[1].split())
    assert failed == 0, output
    return Load(requests, 1e6 * requests / micros, median / 1000, p99 / 1000)


@contextmanager
def serving(folder, *args):
    server = Server(folder, "fitted.json", *args)
    try:
        yield server
    finally:
        server.kill()


def prepare(folder, job, data, rows):
    sf.Recipe.from_dict(job.recipe()).fit(data).save(folder / "fitted.json")
    (folder / "bodies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def prepare_table(folder):
    data = TABLE.data()
    return prepare(folder, TABLE, data, data[:20_000].to_pylist())


def prepare_orders(folder):
    job = Orders(rows=1_000_000, users=20_000)
    data = job.data()
    prepare(folder, job, data, [{"user_id": user, "ts": "@", "amount": user / 7} for user in range(job.users)])
    return data


def fastapi_app():
    """As FastAPI's tutorial has it or, if `LEAN` is set, with none of its validating and encoding."""
    from fastapi import FastAPI, Request
    from fastapi.responses import JSONResponse

    app, plain = FastAPI(), peers.plain_python(TABLE, pl.from_arrow(TABLE.data()))

    async def usual(row: dict):
        return plain(row)

    async def lean(request: Request):
        return JSONResponse(plain(await request.json()))

    app.post("/transform")(lean if os.environ["LEAN"] else usual)
    return app


def fastapi(folder, lean, rows, expected):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", "serve:fastapi_app", "--app-dir", ROOT / "benchmarks"]
    command += ["--port", str(port), "--loop", "uvloop", "--http", "httptools", "--log-level", "error"]
    client = Client(port, **{"Content-Type": "application/json"})

    def answers():
        try:
            return [list(client.transform(row).values()) for row in rows]
        except ConnectionError:
            return None

    with subprocess.Popen(command, env={**os.environ, "LEAN": "1" * lean}) as process:
        try:
            np.testing.assert_allclose(np.array(eventually(answers), float), expected, rtol=1e-9, atol=1e-9)
            return load(folder, port)
        finally:
            process.kill()


def table(folder):
    """On two cores, each server answers on one thread, and wrk has the other core."""
    rows = prepare_table(folder)[:50]
    with serving(folder) as server:
        expected = np.array([list(row.values()) for row in server.client().transform(rows)], float)
        ours = load(folder, server.port)
    usual, lean = (fastapi(folder, lean, rows, expected) for lean in (False, True))
    print(f"samefit: {ours}")
    for name, theirs in ("FastAPI", usual), ("FastAPI, lean", lean):
        print(f"{name}: {theirs}; samefit is {ours.per_second / theirs.per_second:.1f}x")
    return ours.per_second >= 10 * usual.per_second and ours.p99_ms < 1


def history(folder):
    """Five history features of events, each with an idempotency key, after a million are loaded."""
    data = prepare_orders(folder)

    def measure(name, state, *args):
        sf.store.materialize(folder / "fitted.json", state, history=data)
        with serving(folder, "--state", state, *args) as server:
            for run, connections in enumerate((1, CONNECTIONS, 8 * CONNECTIONS)):
                result = load(folder, server.port, run, connections=connections, seconds=max(1, SECONDS // 2))
                print(f"{name}, {connections} connections: {result}", flush=True)

    measure("embedded", folder / "synced")
    measure("embedded, --no-sync", folder / "unsynced", "--no-sync")
    for name, durable in ("Redis, appendfsync always", True), ("Redis, in memory only", False):
        with tempfile.TemporaryDirectory() as own, running_redis(own, durable=durable) as redis:
            measure(name, redis.url)
    return True


def memory(folder):
    """The resident size over a million requests. With history, it first grows until the caches are full."""

    def sizes(name, *args):
        with serving(folder, *args) as server:
            requests, sizes = 0, []
            while requests < 1_000_000:
                run = [len(sizes)] if args else []
                requests += load(folder, server.port, *run, connections=8 * CONNECTIONS, seconds=3).requests
                sizes.append(round(server.memory() / 1e6))
        print(f"memory, {name}, over {requests:,} requests: {sizes} MB", flush=True)
        return sizes

    prepare_table(folder)
    first, *_, last = sizes("no history")
    prepare_orders(folder)
    sizes("embedded history", "--no-sync")
    return last < first + 5


def rust(folder):
    (folder / "rows.json").write_text(json.dumps(prepare_table(folder)))
    command = ["cargo", "run", "--quiet", "--release", "--package", "samefit-online", "--example", "row_speed"]
    nanoseconds = int(subprocess.check_output([*command, folder / "fitted.json", folder / "rows.json"], cwd=ROOT))
    print(f"rust: {nanoseconds} ns for a row")
    return nanoseconds < 1000


JOBS = {job.__name__: job for job in (table, history, memory, rust)}

if __name__ == "__main__":
    is_met = True
    for name in sys.argv[1:] or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            is_met &= JOBS[name](Path(folder))
    sys.exit(not is_met)
