"""Fitted files by name and version."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import samefit as sf


def fitted(factor):
    return sf.Recipe(sf.derive(y=f"x * {factor}")).fit(pa.table({"x": [1]}))


def test_a_version_works_wherever_a_fitted_file_does(samefit, tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text("x\n5\n")
    for factor in 2, 3:
        fitted(factor).save(tmp_path / "fitted.json")
        assert samefit("store", "publish", "fitted.json", "twice").stdout == f"twice@{factor - 1}\n"
    for name, y in [("twice@1", 10), ("twice@v2", 15), ("twice@latest", 15), ("samefit-store/twice@1", 10)]:
        assert samefit("transform", name, "in.csv", "-o", "-").stdout == f"x,y\n5,{y}\n"
    store = (tmp_path / "samefit-store").rename(tmp_path / "models")
    assert "x * 3" in samefit("explain", "twice@2", "--store", "models").stdout
    assert sf.load("twice@1", store=store).to_json() == fitted(2).to_json()
    monkeypatch.setenv("SAMEFIT_STORE", str(store))
    assert sf.load("twice@latest").to_json() == fitted(3).to_json()

    assert samefit("store", "list").stdout == "twice@1\n    x = x\n    y = x * 2\ntwice@2\n    x = x\n    y = x * 3\n"
    listed = json.loads(samefit("store", "list", "twice@2", "--json").stdout)
    assert listed == sf.store.list("twice@2").to_dict() and listed["versions"] == sf.store.list("twice")["versions"][1:]


def test_a_version_never_changes_and_a_file_comes_first(tmp_path):
    published = sf.store.publish(fitted(2), "a", store=tmp_path)
    with pytest.raises(sf.FileError, match="read-only"):
        fitted(3).save(published["location"])
    fitted(4).save(tmp_path / "a@1")
    assert sf.load(tmp_path / "a@1").to_json() == fitted(4).to_json()


def test_mistakes_say_what_there_is(tmp_path):
    with pytest.raises(sf.FileError, match="no store at"):
        sf.load("churn@1", store=tmp_path)
    sf.store.publish(fitted(2), "churn", store=tmp_path)
    for name, words in [("churn@2", "Its latest is 1"), ("chrun@1", "Did you mean `churn`")]:
        with pytest.raises(sf.FileError, match=words):
            sf.load(name, store=tmp_path)
    for name in "", "..", "a@1", "a b", "samefit-store.json":
        with pytest.raises(sf.FileError, match="can't name"):
            sf.store.publish(fitted(2), name, store=tmp_path)
    (tmp_path / "samefit-store.json").unlink()
    (tmp_path / "samefit-store.json").write_text('{"samefit_store": 2}')
    with pytest.raises(sf.FileError, match="Upgrade"):
        sf.store.publish(fitted(2), "churn", store=tmp_path)


def assert_publishers_lose_nothing(store, count):
    files = [fitted(factor) for factor in range(count)]
    with ThreadPoolExecutor(8) as pool:
        published = list(pool.map(lambda file: sf.store.publish(file, "model", store=store), files))
    assert sorted(report["version"] for report in published) == list(range(1, count + 1))
    assert [sf.load(str(report), store=store).to_json() for report in published] == [file.to_json() for file in files]
    assert [entry["version"] for entry in sf.store.list(store=store)["versions"]] == list(range(1, count + 1))


def test_publishers_at_once_lose_nothing(tmp_path):
    assert_publishers_lose_nothing(tmp_path / "new" / "store", 64)
