"""Stores and states of every released format still open, and give what a batch gave."""

import json
import shutil
from pathlib import Path

import pytest
from serving import exactly

import samefit as sf

STORED = Path(__file__).with_name("stored")
SET_FROM_HEX = """
local function bytes(hex) return (hex:gsub('..', function(pair) return string.char(tonumber(pair, 16)) end)) end
for i = 1, #ARGV, 2 do redis.call('SET', bytes(ARGV[i]), bytes(ARGV[i + 1])) end"""


@pytest.mark.parametrize("folder", sorted(STORED.glob("state-*")), ids=lambda path: path.name)
def test_a_stored_state_goes_on(folder, state, tmp_path, request):
    if state.startswith("redis"):
        request.getfixturevalue("redis").ask("eval", SET_FROM_HEX, "0", *(folder / "redis.txt").read_text().split())
    else:
        shutil.unpack_archive(folder / "folder.tar.gz", tmp_path)
    first, *others = map(json.loads, (folder / "next.jsonl").read_text().splitlines())
    online = sf.Online(STORED / "store-1/events@1", state)
    answers = [online.transform(first["row"], key="retried"), *(online.transform(line["row"]) for line in others)]
    assert exactly(answers) == [line["answer"] for line in (first, *others)]


@pytest.mark.parametrize("folder", sorted(STORED.glob("store-*")), ids=lambda path: path.name)
def test_a_stored_store_takes_another_version(folder, tmp_path):
    store = shutil.copytree(folder, tmp_path / "store")
    sf.store.publish(sf.load("events@latest", store=store), "events", store=store)
    first, second = sf.store.list(store=store)["versions"]
    assert (first["reference"], second["reference"]) == ("events@1", "events@2")
    assert first["features"]["before"] == second["features"]["before"] != ""
