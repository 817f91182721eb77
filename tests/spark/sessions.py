"""Spark sessions on the loopback address only, and tables on their way in and out."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from contract import exact
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "4",
    # The quick compiler alone starts sooner, and these tables are small.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
ENVIRONMENT = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
_FOLDER = tempfile.TemporaryDirectory()


def start(master="local[2,2]", settings=None):
    """A task may fail once."""
    os.environ.update(ENVIRONMENT)
    return SparkSession.builder.master(master).config(map=SETTINGS | (settings or {})).getOrCreate()


def serve(port):
    """Is a Spark Connect server until its input ends."""
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    with start(settings=settings):
        print("serving", flush=True)
        sys.stdin.read()


def python(code):
    """The command that runs `code` in a new process, where it can import this module."""
    folders = [str(folder) for folder in Path(__file__).parents[:2]]
    return [sys.executable, "-c", f"import sys; sys.path += {folders}\n{code}"]


@contextmanager
def connect():
    """The server has a process of its own, so that this one has no JVM to fall back on."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = python(f"import sessions; sessions.serve({port})")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert "serving\n" in server.stdout
        with SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate() as session:
            yield session


def session():
    """The Spark that $SAMEFIT_SPARK names: local (the default), cluster or connect."""
    engines = {"local": start, "cluster": lambda: start("local-cluster[2,1,1024]"), "connect": connect}
    return engines[os.environ.get("SAMEFIT_SPARK", "local")]()


def written(table, **options):
    """The path of a Parquet file that lasts as long as this process."""
    path = os.path.join(tempfile.mkdtemp(dir=_FOLDER.name), "table.parquet")
    pq.write_table(table, path, **options)
    return path


def to_spark(spark, table):
    """Through Parquet, which changes no value or type."""
    return spark.read.parquet(written(table))


def careless(spark, ansi=True, **tables):
    """A session with these views, whose settings would change a careless query's results."""
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", "Asia/Kathmandu")
    session.conf.set("spark.sql.ansi.enabled", str(ansi))
    session.conf.set("spark.sql.parser.escapedStringLiterals", str(not ansi))
    session.conf.set("spark.sql.shuffle.partitions", "1")
    for name, table in tables.items():
        to_spark(session, table).createTempView(name)
    return session


def to_arrow(frame):
    if hasattr(frame, "toArrow"):
        return frame.toArrow()
    batches = frame._collect_as_arrow()
    return pa.Table.from_batches(batches) if batches else pa.table({name: [] for name in frame.columns})


def skewed(frame, partitions):
    """Most rows in one partition, a few in some others, and none in the rest."""
    lot = F.pmod(F.hash(*frame), F.lit(10 * partitions))
    return frame.repartition(partitions, F.when(lot < partitions / 2, lot).otherwise(-1))


def rows(table):
    """A table's names and rows, in a form that ignores the rows' order and compares floats bit for bit."""
    table = table if isinstance(table, pa.Table) else to_arrow(table)
    columns = [in_utc(column).to_pylist() for column in table.columns]
    return table.column_names, sorted(repr([exact(value) for value in row]) for row in zip(*columns, strict=True))


def in_utc(column):
    return column.cast(pa.timestamp("us", "UTC")) if getattr(column.type, "tz", None) else column


def assert_same(frame, expected, in_order=False):
    """Like comparing `rows`, and quick enough for a large table."""
    got = to_arrow(frame)
    assert got.column_names == expected.column_names
    tables = [got.cast(expected.schema), expected]
    for at, table in enumerate(tables):
        columns = [c.combine_chunks().view(pa.int64()) if c.type == pa.float64() else c for c in table.columns]
        columns = [c.cast(pa.string()) if c.type == pa.string_view() else c for c in columns]
        table = pa.table(columns, table.column_names)
        tables[at] = table if in_order else table.sort_by([(name, "ascending") for name in table.column_names])
    assert tables[0].equals(tables[1])
