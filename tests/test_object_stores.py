"""Inputs, outputs and fitted files on an S3 server that runs on the loopback address."""

import io
import os
import socket

import boto3
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from lakes import command, load, recipe_file, run, succeed, write
from moto.server import ThreadedMotoServer
from test_store import assert_publishers_lose_nothing

import samefit as sf

KEY, SECRET = "AKIAEXAMPLEKEYID", "example/secret+key"


@pytest.fixture(scope="module")
def s3():
    """Sets the endpoint and the keys, so that nothing looks for either anywhere else."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        client = boto3.client("s3")
        client.create_bucket(Bucket="lake")
        yield client
    server.stop()


def upload(s3, folder, prefix):
    for path in folder.rglob("*"):
        if path.is_file():
            s3.put_object(Bucket="lake", Key=f"{prefix}/{path.relative_to(folder).as_posix()}", Body=path.read_bytes())


def fetch(s3, key):
    return s3.get_object(Bucket="lake", Key=key)["Body"].read()


def test_a_job_gives_what_it_gives_on_disk(s3, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "in"
    for city in ("a%20b", "c"):
        write(folder / f"city={city}" / "0.parquet", {name: rng.normal(size=300_000) for name in "xyz"})
    (folder / "_SUCCESS").touch()
    upload(s3, folder, "job")
    recipe = recipe_file(tmp_path, {"scale": {"columns": "x"}})
    succeed("run", recipe, folder, "-o", tmp_path / "out.parquet", "--save", tmp_path / "fitted.json")
    succeed("run", recipe, "s3://lake/job/", "-o", "s3://lake/out.parquet", "--save", "s3://lake/fitted.json")
    want = pq.read_table(tmp_path / "out.parquet")
    assert pq.read_table(io.BytesIO(fetch(s3, "out.parquet"))).equals(want)
    assert fetch(s3, "fitted.json") == (tmp_path / "fitted.json").read_bytes()
    assert sf.load("s3://lake/fitted.json").transform("s3://lake/job/city=c*/*.parquet").equals(want.slice(300_000))
    assert "Skipped 1 of 2 files" in str(run("s3://lake/job", {"filter": "city = 'a b'"}).summary)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.jsonl", "t.arrow", "t.xlsx"])
def test_other_formats(s3, tmp_path, name):
    columns = {"n": [1, 2], "t": ["a", "b"]}
    succeed("run", recipe_file(tmp_path), write(tmp_path / "in.parquet", columns), "-o", f"s3://lake/formats/{name}")
    assert load(f"s3://lake/formats/{name}").to_pydict() == columns


def test_delta(s3, tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1, 2, 3], "city": ["a b", "a b", "c"]}), partition_by="city")
    DeltaTable(tmp_path).delete("id = 2")
    upload(s3, tmp_path, "my delta")
    assert load("s3://lake/my delta").sort_by("id").to_pydict() == {"id": [1, 3], "city": ["a b", "c"]}
    assert load("s3://lake/my delta@v0").num_rows == 3
    for location in ("s3://lake/my delta/city=c", "s3://lake/my*"):
        with pytest.raises(sf.Error, match="is a Delta table"):
            load(location)


def test_a_failed_job_changes_nothing(s3, tmp_path):
    write(tmp_path / "in" / "0.parquet", {"x": [1.0, -1.0]})
    upload(s3, tmp_path / "in", "failing")
    s3.put_object(Bucket="lake", Key="earlier.parquet", Body=b"earlier")
    recipe = recipe_file(tmp_path, {"log": {"columns": "x"}})
    assert command("run", recipe, "s3://lake/failing", "-o", "s3://lake/earlier.parquet").returncode == 2
    assert "the input" in command("run", recipe, "s3://lake/failing", "-o", "s3://lake/failing/1.parquet").stderr
    assert fetch(s3, "earlier.parquet") == b"earlier"
    assert not s3.list_multipart_uploads(Bucket="lake").get("Uploads")


def test_messages_hold_no_credentials(s3, tmp_path):
    recipe, source = recipe_file(tmp_path), write(tmp_path / "in.parquet", {"n": [1]})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        unreachable = {"AWS_ENDPOINT_URL": f"http://{KEY}:password@127.0.0.1:{deaf.getsockname()[1]}"}
        for given, output, settings, words in [
            ("s3://lake/absent.parquet", "-", {}, "s3://lake/absent.parquet"),
            ("s3://absent/in.parquet", "-", {}, "s3://absent"),
            (source, "s3://absent/out.parquet", {}, "Can't write s3://absent/out.parquet"),
            (f"s3://{KEY}:{SECRET}@lake/in.parquet", "-", {}, "environment"),
            (source, f"s3://lake/out.parquet?X-Amz-Signature={SECRET}", {}, "environment"),
            ("s3://lake/in.parquet", "-", unreachable, "s3://lake/in.parquet"),
        ]:
            done = command("run", recipe, given, "-o", output, env=os.environ | settings)
            assert (done.returncode, words in done.stderr) == (2, True), done.stderr
            assert not any(secret in done.stderr for secret in (KEY, SECRET, "password"))


def test_a_store_in_a_bucket_loses_no_publisher(s3):
    assert_publishers_lose_nothing("s3://lake/models", 12)
    assert sf.load("s3://lake/models/model@latest").to_json().encode() == fetch(s3, "models/model/12.json")
