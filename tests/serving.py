"""Servers and Redis as processes on the loopback address, and a client for them."""

import contextlib
import datetime
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

COMMAND = Path(sys.executable).with_name("samefit")
PASSWORD = "a-word-that-must-not-show"


def eventually(attempt, seconds=30):
    """Calls `attempt` until it gives something."""
    end = time.monotonic() + seconds
    while not (found := attempt()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def exactly(rows):
    """Rows as JSON has them, with each float's bits, so that equal means equal."""

    def cell(value):
        if isinstance(value, float):
            return value.hex()
        return str(value) if isinstance(value, datetime.date) else value

    return [row and {name: cell(value) for name, value in row.items()} for row in rows]


class Answer(NamedTuple):
    status: int
    body: object
    headers: http.client.HTTPMessage


class Client:
    """One connection, which is made again after a failure."""

    def __init__(self, port, **headers):
        self.connection, self.headers = http.client.HTTPConnection("127.0.0.1", port, timeout=60), headers

    def ask(self, method, path, body=None, headers=None):
        try:
            self.connection.request(method, path, body, {**self.headers, **(headers or {})})
            response = self.connection.getresponse()
            text = response.read().decode()
        except (OSError, http.client.HTTPException):
            self.connection.close()
            raise
        is_json = response.headers["content-type"] == "application/json"
        return Answer(response.status, json.loads(text) if is_json else text, response.headers)

    def post(self, rows, query="", key=None):
        body = rows if isinstance(rows, bytes) else json.dumps(rows, default=str).encode()
        return self.ask("POST", f"/transform{query}", body, key and {"Idempotency-Key": key})

    def transform(self, rows, query="", key=None):
        answer = self.post(rows, query, key)
        assert answer.status == 200, answer.body
        return answer.body


class Server:
    """`samefit serve`, with what it logs in a file."""

    def __init__(self, folder, *args, port=0, env=None):
        self.folder, self.args, self.port, self.env = folder, [*map(str, args)], port, {**os.environ, **(env or {})}
        self.log = folder / f"serve-{id(self)}.log"
        self.start()

    def start(self):
        command = [COMMAND, "serve", *self.args, "--port", str(self.port)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, stderr=log)
        with self.process.stdout as output:
            line = output.readline().decode()
        assert line.startswith("Serving"), self.log.read_text()
        self.port = int(line.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self, **headers):
        return Client(self.port, **headers)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def memory(self):
        """The resident bytes."""
        return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)]))


class Redis:
    """By default it is set up as the manual says, to lose nothing."""

    def __init__(self, folder, durable=True):
        self.port, self.folder, self.durable = free_port(), folder, durable
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"
        self.start()

    def start(self):
        keeping = ["--appendonly", "yes", "--appendfsync", "always"] if self.durable else []
        listening = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", PASSWORD]
        command = ["redis-server", *listening, "--dir", self.folder, "--save", "", *keeping]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(lambda: self.ask("ping") == "PONG")

    def ask(self, *words):
        command, env = ["redis-cli", "-p", str(self.port), *words], {**os.environ, "REDISCLI_AUTH": PASSWORD}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False).stdout.strip()

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def serve(tmp_path):
    """Starts servers in an empty folder. None outlives the test, or panics in it."""
    servers = []

    def start(*args, **options):
        servers.append(Server(tmp_path, *args, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
        assert "panicked" not in server.log.read_text() and PASSWORD not in server.log.read_text()


@contextlib.contextmanager
def running_redis(folder, **options):
    redis = Redis(folder, **options)
    try:
        yield redis
    finally:
        redis.kill()


@pytest.fixture
def redis(tmp_path):
    with running_redis(tmp_path) as redis:
        yield redis


@pytest.fixture(params=["folder", "redis"])
def state(request, tmp_path):
    return request.getfixturevalue("redis").url if request.param == "redis" else str(tmp_path / "state")


def replay(clients, rows, size):
    """Sends the rows in order, so many at a time, to each client in turn."""
    starts = enumerate(range(0, len(rows), size))
    return [row for turn, at in starts for row in clients[turn % len(clients)].transform(rows[at : at + size])]
