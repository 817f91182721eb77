"""`samefit serve`, as a process that clients reach on the loopback address."""

import http.client
import json
import random
import signal
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pandas as pd
import pyarrow as pa
import pytest
from serving import PASSWORD, Client, eventually, exactly, free_port, replay, running_redis

import samefit as sf

DATA = Path(__file__).parent.parent / "data"
ROW = {"id": 1, "x": 1.0, "city": "Lyon"}


def plain(factor=1):
    steps = [
        sf.filter("x <> 13 or x is null"),
        sf.impute("x"),
        sf.derive(y=f"x * {factor}"),
        sf.log("x", suffix="_log"),
    ]
    table = pa.table({"id": [1, 2], "x": [1.0, 3.0], "city": ["Lyon", 'a "b"\n']})
    return sf.Recipe(*steps, sf.one_hot("city"), keep="id").fit(table)


def counting(factor=1, rows=None):
    features = {"n": {"count": "x"}, "total": {"sum": "x", "rows": rows}}
    steps = [sf.window(by="user", order_by="t", features=features), sf.derive(y=f"n * {factor}")]
    steps += [sf.window(by=[], order_by="t", features={"all": {"count": "x"}})] * (factor == 1)
    return sf.Recipe(*steps, sf.require("total >= 0")).fit(pa.table({"user": [1], "t": [0], "x": [1]}))


def event(user=1, x=1):
    return {"user": user, "t": 0, "x": x}


@pytest.fixture(autouse=True)
def files(tmp_path):
    plain().save(tmp_path / "plain.json")
    counting().save(tmp_path / "counting.json")


@pytest.fixture(scope="module")
def flights():
    """The first flights of the year in order of time, the fitted recipe, and the batch's output."""
    columns = ["tailnum", "origin", "carrier", "time_hour", "dep_delay", "distance"]
    frame = pd.read_csv(DATA / "flights.csv.gz", usecols=columns, parse_dates=["time_hour"], nrows=4000)
    table = pa.Table.from_pandas(frame).sort_by("time_hour")
    by_plane = {"late_3": {"mean": "dep_delay", "rows": 3}, "flown": {"sum": "distance", "span": "2d"}}
    recipe = sf.Recipe(
        sf.join(table="planes", by="tailnum", columns=["seats"]),
        sf.asof_join(table="weather", by="origin", time="time_hour", columns=["temp"], tolerance="3h"),
        sf.fill("dep_delay", by="origin", order_by="time_hour"),
        sf.window(by="tailnum", order_by="time_hour", features=by_plane | {"rested": {"since": "distance"}}),
        sf.window(by="origin", order_by="time_hour", features={"queue": {"median": "late_3", "span": "3h"}}),
        sf.drop("time_hour", "tailnum"),
        sf.impute(),
        sf.one_hot(),
        sf.scale(),
    )
    fitted, output = recipe.fit_transform(table, tables={name: DATA / f"{name}.csv" for name in ("planes", "weather")})
    return table, fitted, exactly(output.to_pylist())


@pytest.mark.parametrize("how", ["embedded", "two servers", "materialized"])
def test_a_replay_gives_the_batch_output(how, flights, serve, tmp_path, request):
    table, fitted, expected = flights
    fitted.save(tmp_path / "flights.json")
    args, start = [f"--table={name}={DATA / name}.csv" for name in ("planes", "weather")], 0
    if how == "materialized":
        args, start = [], len(table) // 2
        tables = {name: DATA / f"{name}.csv" for name in ("planes", "weather")}
        sf.store.materialize(tmp_path / "flights.json", history=table[:start], tables=tables)
    elif how == "two servers":
        args += ["--state", request.getfixturevalue("redis").url]
    clients = [serve("flights.json", *args).client() for _ in range(1 + (how == "two servers"))]
    rows = table[start:].to_pylist()
    singly = [clients[at % len(clients)].transform(row) for at, row in enumerate(rows[:200])]
    assert exactly(singly + replay(clients, rows[200:], 37)) == expected[start:]


def test_values_come_back_exactly(serve):
    client, rng = serve("plain.json").client(), random.Random(1)
    floats = [struct.unpack("d", struct.pack("Q", rng.randrange(1, 0x7FF << 52)))[0] for _ in range(2000)]
    rows = [
        {"id": 2**63 - 1 - at, "x": x, "city": rng.choice(["Lyon", 'a "b"\n', "é😀"])} for at, x in enumerate(floats)
    ]
    assert exactly(client.transform(rows)) == exactly(plain().transform(pa.Table.from_pylist(rows)).to_pylist())
    extras = {"id": 2**70 + 1, "more": {"a": [1, {"b": "]]"}]}, '"': None}
    assert client.transform(ROW | extras).items() >= extras.items()
    assert client.transform([ROW | {"x": 13}, ROW])[0] is None
    assert [client.transform(rows) for rows in (ROW | {"x": 13}, [])] == [None, []]


def test_a_bad_request_is_told_what_is_wrong(serve):
    client = serve("plain.json").client()
    deep = b'{"x": 1, "city": "a", "more": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"
    refusals = [
        (ROW | {"x": "much"}, 422, "x", None),
        ([ROW, ROW | {"x": -1}], 422, "x", 1),
        (ROW | {"city": ["Lyon"]}, 422, "city", None),
        ({"x": 1}, 422, "city", None),
        (b'{"x": 1, "city": "a", "x": 2}', 422, "x", None),
        (b'{"x": 1e999, "city": "a"}', 422, "x", None),
        (b'[{"city": "a", "x": NaN}]', 400, "x", 0),
        (b'{"city": "\\ud800", "x": 1}', 400, "city", None),
        (deep, 400, "more", None),
        (b"[" * 1_000_000, 400, None, 0),
        ([ROW, 5], 400, None, 1),
        *[(body, 400, None, None) for body in (b"", b"5", b"null", b"{} {}", b'{"x": 1,', b"\xff")],
        ([{}] * 10_001, 413, None, None),
        (b" " * (5 << 20), 413, None, None),
    ]
    for body, status, column, row in refusals:
        answer = client.post(body)
        assert (answer.status, answer.body["error"]["column"], answer.body["error"]["row"]) == (status, column, row)
        assert column is None or f"`{column}`" in answer.body["error"]["message"]
    assert client.ask("POST", "/transform", iter([b" " * (1 << 20)] * 5)).status == 413
    assert [client.post(ROW, query).status for query in ("?recrod=false", "?record=no")] == [400, 400]
    assert [client.ask("GET", path).status for path in ("/transform", "/", "/health")] == [405, 404, 200]


def test_history_over_http(serve, tmp_path):
    server = serve("counting.json")
    client = server.client()
    assert "is new" in server.log.read_text() and (tmp_path / "counting.json.state").is_dir()
    first, again = client.post(event(), key="a"), client.post(event(), key="a")
    assert again.body == first.body and (
        first.headers["idempotent-replayed"],
        again.headers["idempotent-replayed"],
    ) == (None, "true")
    assert client.post(event(x=2), key="a").status == 422
    assert client.post(event() | {"t": -1}).status == 409
    assert [client.transform(event(), "?record=false")["n"] for _ in range(2)] == [2, 2]


def test_refused_requests_leave_those_that_share_their_commit_alone(serve, state):
    server = serve("counting.json", "--state", state)

    def send(worker):
        client = server.client()
        return [client.post(event(x=-(10**6) if worker % 2 else 1)) for _ in range(40)]

    with ThreadPoolExecutor(8) as pool:
        answers = [answer for some in pool.map(send, range(8)) for answer in some]
    assert sum(answer.status == 422 for answer in answers) == 160
    assert sorted((a.body["n"], a.body["all"]) for a in answers if a.status == 200) == [(n, n) for n in range(1, 161)]


def test_metrics_count_by_column_and_take_no_label_from_a_request(serve):
    client = serve("plain.json").client()
    client.transform([ROW | {"x": None}, ROW | {"x": None, "city": "Oslo"}, ROW | {"x": 13}])
    for body in ROW | {"x": -1}, ROW | {"x": "a"}, b'{"stray": 1, "stray": 2}':
        client.post(body)
    client.ask("GET", "/stray")
    text = client.ask("GET", "/metrics").body
    expected = [
        'samefit_values_total{column="x",effect="filled"} 2',
        'samefit_values_total{column="city",effect="unseen"} 1',
        'samefit_values_total{column="x",effect="invalid"} 2',
        'samefit_requests_total{path="/transform",status="422"} 3',
        "samefit_request_seconds_count 4",
        "samefit_rows_total 3",
    ]
    assert [line for line in expected if line not in text.splitlines()] == [] and "stray" not in text


def test_the_openapi_document_describes_real_requests(serve):
    client = serve("plain.json").client()
    document = client.ask("GET", "/openapi.json").body
    post = document["paths"]["/transform"]["post"]

    def accepts(part, instance):
        schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
        return jsonschema.Draft202012Validator(schema).is_valid(instance)

    rows = [ROW, {"x": None, "city": None}, ROW | {"x": 13}]
    assert accepts(post["requestBody"], rows) and accepts(post["responses"]["200"], client.transform(rows))
    for wrong in {"x": 1}, ROW | {"x": "a"}:
        assert not accepts(post["requestBody"], wrong) and accepts(post["responses"]["422"], client.post(wrong).body)
    assert document["components"]["schemas"]["Answer"]["required"] == plain().feature_names


def test_only_local_programs_may_ask_without_a_token(serve, samefit):
    server = serve("counting.json")
    for headers in {"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": f"example.com:{server.port}"}:
        assert server.client(**headers).post(event()).status == 403
    assert server.client(Host="127.0.0.1.example.com").ask("GET", "/metrics").status == 403
    assert [server.client(Host=host).transform(event())["n"] for host in ("localhost:1", "[::1]:80", "[::1]")] == [
        1,
        2,
        3,
    ]
    assert "SAMEFIT_TOKEN" in samefit("serve", "plain.json", "--host", "0.0.0.0", code=2).stderr


@pytest.mark.parametrize("where", ["environment", "file"])
def test_a_token_guards_all_but_the_health_check(where, serve, tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    args, env = ([], {"SAMEFIT_TOKEN": "sesame"}) if where == "environment" else (["--token-file", "token"], None)
    server = serve("plain.json", *args, env=env)
    for headers in {}, {"Authorization": "Bearer sesam"}, {"Authorization": "sesame"}:
        client = server.client(**headers)
        assert [
            client.ask("GET", "/metrics").status,
            client.ask("POST", "/reload").status,
            client.post(ROW).status,
        ] == [401] * 3
    assert server.client().ask("GET", "/health").body == {"status": "ok"}
    assert server.client(Authorization="Bearer sesame", Host="features.internal").transform(ROW)["y"] == 1


def head(length):
    return f"POST /transform HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def rest(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read()


def test_stalled_clients_are_cut_off_while_others_go_on(serve):
    server = serve("plain.json", "--timeout", 1)
    client, stalled = server.client(), [server.connect() for _ in range(90)]
    for at, connection in enumerate(stalled):
        connection.sendall([b"", head(9)[:20], head(9) + b"{"][at % 3])
    assert client.transform(ROW)["y"] == 1
    assert [rest(connection)[:12] for connection in stalled] == [b"", b"", b"HTTP/1.1 408"] * 30

    # This one asks for more than the system will hold for it, and reads none.
    deaf, body = server.connect(), json.dumps(ROW | {"more": "m" * (3 << 20)}).encode()
    with deaf, pytest.raises(ConnectionError):
        while True:
            deaf.sendall(head(len(body)) + body)
    assert 'samefit_connections_closed_total{reason="stalled"} 61' in client.ask("GET", "/metrics").body


def test_connections_past_the_limit_are_refused(serve):
    server = serve("plain.json", "--max-connections", 2)
    clients = [server.client() for _ in range(3)]
    assert [client.post(ROW).status for client in clients] == [200, 200, 503]
    clients[0].connection.close()
    eventually(lambda: clients[2].post(ROW).status == 200)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_requests_finish(stop, serve):
    server, body = serve("counting.json"), json.dumps(event()).encode()
    idle, busy = server.client(), server.connect()
    busy.sendall(head(len(body)))
    idle.transform(event())
    server.process.send_signal(stop)

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    eventually(is_closed)
    busy.sendall(body)
    assert b'"n":2' in rest(busy) and server.process.wait(30) == 0


class Load:
    """Clients that keep calling `send(client, worker, number)` until the block ends."""

    def __init__(self, server, send, workers=4):
        self.results, self.is_over, self.pool = [], threading.Event(), ThreadPoolExecutor(workers)
        self.futures = [self.pool.submit(self.work, server.client(), send, worker) for worker in range(workers)]

    def work(self, client, send, worker):
        number = 0
        while not self.is_over.is_set():
            self.results.append(send(client, worker, number := number + 1))

    def wait_for(self, more):
        wanted = len(self.results) + more
        eventually(lambda: len(self.results) >= wanted or any(future.done() for future in self.futures))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.is_over.set()
        [future.result() for future in self.futures]


def send_until_answered(client, worker, number):
    def attempt():
        try:
            answer = client.post([event(worker), event(worker + 1)], key=f"{worker}-{number}")
        except (OSError, http.client.HTTPException):
            return None
        assert answer.status in (200, 503) and PASSWORD not in str(answer.body)
        return answer.status == 200 and answer.body

    return eventually(attempt)


def assert_each_counted_once(answers, client):
    """A lost event would make a count come twice, and one counted twice would make a count be skipped."""
    rows = [row for answer in answers for row in answer]
    rows += client.transform([event(user) for user in range(5)])
    assert sorted(row["all"] for row in rows) == list(range(1, len(rows) + 1))
    for user in range(5):
        seen = sorted(row["n"] for row in rows if row["user"] == user)
        assert seen == list(range(1, len(seen) + 1))


def test_twenty_kills_lose_no_event_and_count_none_twice(serve, state):
    server, rng = serve("counting.json", "--state", state, port=free_port()), random.Random(0)
    with Load(server, send_until_answered) as load:
        for _ in range(20):
            load.wait_for(10)
            time.sleep(rng.random() / 50)
            server.kill()
            server.start()
    assert_each_counted_once(load.results, server.client())


@pytest.mark.parametrize("how", ["killed", "frozen"])
def test_requests_get_503_while_redis_is_down_and_then_go_on(how, serve, redis):
    server = serve("counting.json", "--state", redis.url)
    with Load(server, send_until_answered) as load:
        load.wait_for(20)
        redis.kill() if how == "killed" else redis.process.send_signal(signal.SIGSTOP)
        assert server.client().post(event(), "?record=false").status == 503
        assert how == "frozen" or server.client().ask("GET", "/health").status == 503
        redis.start() if how == "killed" else redis.process.send_signal(signal.SIGCONT)
        load.wait_for(20)
    assert_each_counted_once(load.results, server.client())


def test_a_connection_to_redis_that_breaks_costs_no_request(serve, redis):
    server = serve("counting.json", "--state", redis.url)
    with Load(server, lambda client, worker, _: client.transform([event(worker)])) as load:
        for _ in range(10):
            load.wait_for(20)
            redis.ask("client", "kill", "type", "normal")
    assert_each_counted_once(load.results, server.client())


def test_a_redis_that_comes_back_empty_is_not_taken_for_no_history(serve, samefit, tmp_path):
    with running_redis(tmp_path, durable=False) as redis:
        strict = serve("counting.json", "--state", redis.url)
        lax = serve("counting.json", "--state", f"{redis.url}?prefix=lax", "--no-history")
        assert "appendfsync always" in strict.log.read_text()
        assert [server.client().transform(event())["n"] for server in (strict, lax)] == [1, 1]
        redis.kill()
        redis.start()
        answer = strict.client().post(event())
        assert answer.status == 503 and "has been lost" in answer.body["error"]["message"]
        samefit("store", "materialize", "counting.json", "--no-history", "--state", redis.url)
        assert [server.client().transform(event())["n"] for server in (strict, lax)] == [1, 1]


def test_a_redis_password_is_never_shown(serve, samefit, redis):
    address = f"127.0.0.1:{redis.port}"
    wrong = [f"redis://:{PASSWORD}x@{address}", f"redis://:{PASSWORD}@{address}/x", f"rediss://:{PASSWORD}@{address}"]
    for url in [*wrong, f"redis:/:{PASSWORD}@{address}", f"redis://:{PASSWORD}@{address}/99"]:
        assert PASSWORD not in samefit("serve", "counting.json", "--state", url, code=2).stderr
    server = serve("counting.json", "--state", f"redis://{address}", env={"SAMEFIT_REDIS_PASSWORD": PASSWORD})
    assert server.client().transform(event())["n"] == 1


@pytest.mark.parametrize("make", [plain, counting])
def test_a_change_of_version_drops_no_request(make, serve, tmp_path):
    def publish(factor, **options):
        sf.store.publish(make(factor, **options), "model", store=tmp_path / "store")

    def send(client, *_):
        answer = client.post(ROW if make is plain else event())
        assert answer.status == 200
        return answer.headers["samefit-version"], answer.body

    publish(2)
    server = serve("store/model@latest", "--follow", 0.05)
    client = server.client()
    with Load(server, send) as load:
        load.wait_for(20)
        publish(3)
        eventually(lambda: client.ask("GET", "/health").body["version"] == "model@2")
        load.wait_for(20)
        assert client.ask("POST", "/reload?version=1").body == {"version": "model@1"}
        assert [client.ask("POST", f"/reload?version={wrong}").status for wrong in (9, "../a@1")] == [409, 409]
        load.wait_for(20)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: client.ask("GET", "/health").body["version"] == "model@2")
        if make is counting:
            publish(4, rows=5)
            eventually(lambda: "another fitted file" in server.log.read_text())
        load.wait_for(20)
    assert {(version, row["y"] / row.get("n", 1)) for version, row in load.results} == {("model@1", 2), ("model@2", 3)}
    assert make is plain or sorted(row["n"] for _, row in load.results) == list(range(1, len(load.results) + 1))


def test_a_version_that_reads_history_differently_gets_a_state_of_its_own(tmp_path):
    store, state, history = tmp_path / "store", tmp_path / "state-{version}", pa.Table.from_pylist([event()] * 3)
    for rows in None, 2:
        sf.store.publish(counting(rows=rows), "model", store=store)
    with sf.serve(store / "model@1", state, port=0) as server:
        with pytest.raises(sf.StateError, match="no history for this version"):
            server.reload(2)
        sf.store.materialize(store / "model@2", state, history=history)
        assert server.reload(2) == server.version == "model@2"
        answer = Client(int(server.url.rpartition(":")[2])).transform(event())
    assert (answer["n"], answer["total"]) == (4, 2)


def test_memory_stays_flat_over_many_requests(serve):
    """Each has a field of its own name, which mustn't be remembered. The benchmark sends a million."""
    server = serve("plain.json", "--threads", 1)
    client = server.client()

    def memory_after(numbers):
        for number in numbers:
            client.post(ROW | {f"{number:09000}": 1, "x": number % 3 - 1})
        return server.memory()

    assert memory_after(range(500)) + (8 << 20) > memory_after(range(500, 1500))
