"""Events get, one at a time, what a batch of them gets."""

import datetime as dt
import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from serving import eventually, exactly

import samefit as sf

START = dt.datetime(2024, 1, 1)
FUNCTIONS = ["mean", "sum", "count", "min", "max", "std", "median", "distinct", "first", "last"]
FRAMES = [{}, {"rows": 4}, {"rows": 4, "current": False}, {"span": "9h"}, {"span": "9h", "current": False}]
FRAMES += [{"delay": "2h"}, {"delay": "2h", "rows": 3}, {"delay": 0, "span": "9h"}]
WORDS = ["a", "é", "a text of many bytes", "another text of many bytes", 'with "quotes"\n', None]


def events(seed, count=240):
    """In order of time, with ties, gaps, huge values, and keys that floats can't tell apart."""
    rng, time, rows = random.Random(seed), START, []
    for number in range(count):
        time += dt.timedelta(minutes=rng.choice([0, 0, 7, 60, 120]))
        x = rng.choices([rng.uniform(-9, 9), 0.1, -0.0, 1e18, 1e-200, None], [20, 3, 1, 1, 1, 5])[0]
        user = rng.choice([2**62, 2**62 + 1, 3, 3, 3, None])
        row = {"id": number, "user": user, "shop": rng.choice(WORDS), "ts": time if rng.random() > 0.03 else None}
        row |= {"day": time.date(), "place": number // 3 / 2, "x": x, "n": rng.choice([1, 2, 2**60 + 1, None])}
        rows.append(row | {"word": rng.choice(WORDS), "flag": rng.choice([True, False, None])})
    return rows


def tables(seed):
    rng = random.Random(seed)
    times = [START + dt.timedelta(hours=rng.randrange(150)) for _ in range(120)]
    rates = [{"shop": rng.choice(WORDS), "ts": time, "rate": rng.choice([rng.random(), None])} for time in times]
    rates = [rate | {"written": rate["ts"] + dt.timedelta(hours=rng.choice([-1, 0, 5]))} for rate in rates]
    users = [{"user": 2**62, "tier": "a long name of a tier", "age": 30}, {"user": 3, "tier": "b", "age": None}]
    return {"users": pa.Table.from_pylist([*users, {"user": None}]), "rates": pa.Table.from_pylist(rates)}


def window(by="user", order_by="ts", **features):
    return sf.window(by=by, order_by=order_by, features=features)


def every(functions, column, frames=FRAMES):
    return {f"{f}_{column}_{at}": {f: column, **frame} for f in functions for at, frame in enumerate(frames)}


def shifts(column, functions=("lag", "diff")):
    return every(functions, column, [{}, {"n": 3}, {"delay": "2h"}]) | every(["since"], column, [{}, {"delay": "2h"}])


RECIPES = {
    "numbers": [window(**every(FUNCTIONS, "x"), **shifts("x"))],
    "integers": [window(**every(FUNCTIONS, "n"), **shifts("n"))],
    "text": [window(**every(["count", "distinct", "first", "last"], "word"), **shifts("word", ["lag"]))],
    "times": [window(**every(["min", "last"], "day"), **every(["max"], "flag"), **shifts("ts"))],
    "orders": [
        window(["user", "shop"], ["day", "id"], a={"sum": "x", "span": "2d"}),
        window([], "place", b={"max": "x", "span": 2.5}),
        window("x", "id", c={"count": "id"}),
    ],
    "fills": [
        sf.fill(["x", "word", "flag"], by="user", order_by="ts", limit=2, suffix="_rows"),
        sf.fill(["x", "word"], by="shop", order_by="ts", limit="3h"),
    ],
    "chain": [
        sf.fill("x", by="user", order_by="ts"),
        sf.impute("x"),
        window(total={"sum": "x", "rows": 3}),
        sf.filter("n <> 2 or total > 0"),
        sf.derive(sign="if(total > 0, 'up', 'down')"),
        window("sign", usual={"median": "total", "span": "1d"}),
        sf.filter("flag or usual > 0"),
        window("shop", change={"diff": "usual"}),
        sf.one_hot("sign"),
        sf.scale(["x", "total", "usual", "change"]),
    ],
    "joins": [
        sf.join(table="users", by="user"),
        sf.asof_join(table="rates", by="shop", time="ts", columns={"rate": "rate"}, tolerance="9h"),
        sf.asof_join(table="rates", by="shop", time="ts", columns={"rate": "known"}, known_at="written"),
        window("tier", mean_rate={"mean": "known", "rows": 5}),
        sf.asof_join(table="rates", by=[], time={"day": "ts"}, columns={"shop": "latest_shop"}),
    ],
}


def fit(steps, rows, **given):
    """The fitted recipe, and what a batch gives each row."""
    table = pa.Table.from_pylist(rows)
    fitted = sf.Recipe(*steps, keep="id").fit(table, **given)
    kept = {row["id"]: row for row in fitted.transform(table, **given).to_pylist()}
    return fitted, exactly([kept.get(row["id"]) for row in rows])


@pytest.mark.parametrize("name", RECIPES)
def test_events_get_what_a_batch_gets(name, state):
    """It starts from a loaded history, and is closed and opened again between requests of any size."""
    rng, rows, given = random.Random(name), events(name), {"tables": tables(name)}
    fitted, expected = fit(RECIPES[name], rows, **given)
    done = rng.choice([40, 90])
    sf.store.materialize(fitted, state, history=pa.Table.from_pylist(rows[:done]), **given)
    while done < len(rows):
        with sf.Online(fitted, state, sync=False) as online:
            for size in rng.choices([1, 1, 1, 2, 9], k=12):
                some, wanted = rows[done : done + size], expected[done : done + size]
                assert exactly(online.transform(some, record=False)) == wanted
                assert exactly(online.transform(some)) == wanted
                done += size


@pytest.mark.parametrize("name", RECIPES)
def test_the_rows_of_one_request_may_come_in_any_order(name, tmp_path):
    rows, given = events(1), {"tables": tables(1)}
    random.Random(2).shuffle(rows)
    fitted, expected = fit(RECIPES[name], rows, **given)
    shuffled = [dict(random.Random(row["id"]).sample(list(row.items()), len(row))) for row in rows]
    assert exactly(sf.Online(fitted, tmp_path, **given).transform(shuffled)) == expected


def order(user, hour, x=1.0, shop="a"):
    return {"id": 0, "user": user, "shop": shop, "ts": START + dt.timedelta(hours=hour), "x": x}


@pytest.fixture
def totals():
    steps = [window(total={"sum": "x"}), window("shop", orders={"count": "x"}), sf.log("total", suffix="_log")]
    return sf.Recipe(*steps, keep="id").fit(pa.Table.from_pylist([order(1, 0), order(2, 1)]))


def counts(online, user=1, shop="a"):
    answer = online.transform(order(user, 10**5, shop=shop), record=False)
    return answer["total"] - 1, answer["orders"] - 1


def test_a_refused_request_changes_no_entity(totals, state):
    online = sf.Online(totals, state)
    online.transform(order(1, 5))
    refusals = [
        ([order(1, 6), order(1, 7, x=-9.0)], sf.InvalidValueError, "total", "In row 1"),
        ([order(1, 6), order(2, 7, x="much")], sf.DataError, "x", "In row 1"),
        (order(1, 4), sf.LateEventError, "ts", "`user` = 1 already has an event with `ts` = 2024-01-01 05:00"),
        # The first window takes it, and the second finds it late.
        (order(2, 4), sf.LateEventError, "ts", "`shop` = 'a'"),
        (order(1, 6, x=[1]), sf.DataError, "x", "Give a number"),
        (order(1, 6, shop="s" * 20_000), sf.DataError, "shop", "A key can have up to"),
        ({"user": 1, "shop": "a", "ts": START}, sf.DataError, "x", "no column"),
        (order(1, 6) | {"__samefit_1_total": 5}, sf.DataError, "__samefit_1_total", "Rename"),
    ]
    for rows, kind, column, words in refusals:
        with pytest.raises(kind, match=words) as refused:
            online.transform(rows)
        assert refused.value.column == column
        assert (counts(online), counts(online, user=2)) == ((1, 1), (0, 1))
    assert online.transform(order(1, 5))["total"] == 2


def test_a_retry_gets_the_first_answer_and_counts_once(totals, state):
    with sf.Online(totals, state) as online:
        first = online.transform(order(1, 1), key="a")
        online.transform(order(1, 2), key="b")
    with sf.Online(totals, state) as online:
        assert online.transform(order(1, 1), key="a") == first
        with pytest.raises(sf.DataError, match="another request"):
            online.transform(order(1, 3), key="a")
        with pytest.raises(sf.LateEventError):
            online.transform(order(1, 0), key="c")
        assert online.transform(order(1, 3), key="c")["total"] == 3


def test_an_idempotency_key_expires(totals, state):
    online = sf.Online(totals, state, key_lifetime=0.05)
    online.transform(order(1, 1), key="a")
    eventually(lambda: online.transform(order(1, 1), key="a")["total"] == 2)


def test_sessions_that_share_redis_never_interleave_wrongly(totals, redis):
    def send(worker):
        online = sf.Online(totals, redis.url)
        return [row for _ in range(40) for row in online.transform([order(1, 0)] * (1 + worker))]

    with ThreadPoolExecutor(4) as pool:
        answers = [row for rows in pool.map(send, range(4)) for row in rows]
    assert sorted((row["total"], row["orders"]) for row in answers) == [(n, n) for n in range(1, 401)]


def test_state_stays_as_small_as_its_frames(redis):
    features = {"a": {"sum": "x", "span": "5h"}, "b": {"distinct": "shop", "rows": 5}, "c": {"std": "x"}}
    rows = [order(1, hour, x=hour / 7, shop=f"shop number {hour:06}") for hour in range(3000)]
    fitted = sf.Recipe(window(**features, d={"count": "shop"})).fit(pa.Table.from_pylist(rows))
    online = sf.Online(fitted, redis.url)
    for at in range(0, len(rows), 10):
        online.transform(rows[at : at + 10])
    lengths = (
        "local n = 0 for _, key in ipairs(redis.call('KEYS', '*')) do n = n + redis.call('STRLEN', key) end return n"
    )
    assert int(redis.ask("eval", lengths, "0")) < 1000


def test_what_an_event_writes_does_not_grow_with_its_frame(redis):
    rows = [order(1, hour / 100, x=hour / 7) for hour in range(20_300)]
    table = pa.Table.from_pylist(rows[:20_000])
    online = sf.Online(sf.Recipe(window(a={"median": "x", "span": "900d"})).fit(table), redis.url, history=table)

    def traffic():
        stats = dict(line.split(":") for line in redis.ask("info", "stats").splitlines()[1:])
        return int(stats["total_net_input_bytes"]) + int(stats["total_net_output_bytes"])

    online.transform(rows[20_000])
    before = traffic()
    assert [online.transform(row)["a"] for row in rows[20_001:]][-1] == (10_149 / 7 + 10_150 / 7) / 2
    assert (traffic() - before) / 300 < 1000


def test_entities_that_leave_memory_come_back(totals, tmp_path):
    online = sf.Online(totals, tmp_path, sync=False, memory="20kB")
    for turn in range(1, 4):
        assert [online.transform(order(user, turn))["total"] for user in range(50)] == [turn] * 50


def test_a_refit_keeps_the_history_only_if_it_means_the_same(state):
    def fitted(rows, before=(), after=(), frame=3):
        steps = [*before, window(total={"sum": "x", "rows": frame}), *after]
        return sf.Recipe(*steps).fit(pa.Table.from_pylist(rows))

    early, later = [order(1, 0, 1.0), order(1, 1, 3.0)], [order(1, 5, 10.0), order(1, 6, 30.0)]
    with sf.Online(fitted(early, [sf.impute("x")], [sf.scale("total")]), state) as online:
        online.transform(order(1, 0, None))
    with sf.Online(fitted([order(1, 9, 2.0)], [sf.impute("x")], [sf.log("x")]), state) as online:
        assert online.transform(order(1, 1, 5.0))["total"] == 7
    other = fitted(later, [sf.impute("x")])
    for changed in other, fitted(early, [sf.impute("x")], frame=4), fitted(early):
        with pytest.raises(sf.StateError, match="another fitted file"):
            sf.Online(changed, state, history=False)
    sf.store.materialize(other, state, history=False, replace=True)
    assert sf.Online(other, state).transform(order(1, 0, None))["total"] == 20


def test_a_history_is_only_discarded_on_request_and_by_a_whole_load(totals, state):
    history = pa.Table.from_pylist([order(1, 0), order(1, 1)])
    assert sf.store.materialize(totals, state, history=history)["entities"] == 2
    with pytest.raises(sf.StateError, match="replace"):
        sf.store.materialize(totals, state, history=history)
    with pytest.raises(sf.DataError, match="shop"):
        sf.store.materialize(totals, state, history=history.drop_columns("shop"), replace=True)
    with sf.Online(totals, state, history=history.slice(1)) as online:
        assert counts(online) == (2, 2)
    sf.store.materialize(totals, state, history=history.slice(1), replace=True)
    assert counts(sf.Online(totals, state)) == (1, 1)


def test_a_table_is_loaded_anew_under_a_running_session(redis):
    def plans(price):
        return {"plans": pa.table({"user": [1], "price": [price]})}

    steps = [sf.join(table="plans", by="user"), window(paid={"sum": "price"})]
    fitted = sf.Recipe(*steps).fit(pa.Table.from_pylist([order(1, 0)]), tables=plans(1))
    with pytest.raises(sf.DataError, match="No table `plans`"):
        sf.Online(fitted, redis.url)
    online = sf.Online(fitted, redis.url, tables=plans(10))
    online.transform(order(1, 0))
    with pytest.raises(sf.DataError, match="more than one row"):
        sf.store.materialize(fitted, redis.url, tables={"plans": pa.table({"user": [1, 1], "price": [2, 3]})})
    sf.store.materialize(fitted, redis.url, tables=plans(5))
    assert online.transform(order(1, 1))["paid"] == 15
    assert len(redis.ask("keys", "*:0:*").splitlines()) == 1, "the table's other loads are deleted"


@pytest.mark.parametrize("time", ["ts", []])
def test_an_aggregate_is_looked_up_by_its_key(time, state):
    rows, users = events(5), {"users": tables(5)["users"].rename_columns(["who", "tier", "age"])}
    frames = [{}, {"rows": 3}, *([{"span": "20h"}, {"delay": "2h"}] if time else [])]
    features = every(FUNCTIONS, "x", frames) | every(["last", "distinct"], "word", frames)
    features |= shifts("x") if time else {"before": {"lag": "x"}}
    steps = [sf.rename({"user": "who"}), sf.filter("n <> 2"), sf.aggregate(by="who", time=time, features=features)]
    recipe = sf.Recipe(*steps, sf.join(table="users", by="who"), sf.scale("sum_x_0"))
    middle, end = (next(row["ts"] for row in rows[at:] if row["ts"]) + dt.timedelta(seconds=1) for at in (150, -5))
    end += dt.timedelta(hours=9)
    done = max(at for at, row in enumerate(rows) if row["ts"] and row["ts"] <= middle) + 1
    table = pa.Table.from_pylist(rows)
    fitted = recipe.fit(table, as_of=end, tables=users)
    online = sf.Online(fitted, state, history=table if time else table[:done], as_of=middle, tables=users)

    expected = fitted.transform(table[:done], as_of=middle, tables=users).to_pylist()
    assert len(expected) == 3
    for name in ("who", "user"):
        assert exactly(online.transform([{name: row["who"]} for row in expected])) == exactly(expected)
    assert online.transform([{"who": 77}, {"who": None}]) == [None, None]
    with pytest.raises(sf.DataError, match="Did you mean `whom`"):
        online.transform({"whom": 3})

    for row in rows[done:]:
        online.transform(row)
    expected = fitted.transform(table, as_of=end, tables=users).to_pylist()
    assert exactly([online.transform({"who": row["who"]}, as_of=end) for row in expected]) == exactly(expected)
    if time:
        with pytest.raises(sf.LateEventError, match="`as_of` is late"):
            online.transform({"who": 3}, as_of=middle)


def test_history_is_trimmed_as_the_fit_was(tmp_path):
    past = pa.Table.from_pylist([order(1, 0, 5.0), order(1, 1, 500.0)])
    fitted = sf.Recipe(sf.filter("x < 100", when="fit"), window(total={"sum": "x"})).fit(past)
    new = order(1, 2, 200.0)
    assert sf.Online(fitted, tmp_path, history=past).transform(new) == fitted.transform_one(new, history=past)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (window(a={"sum": "x", "whole": True}), "`a` can't be served: it reads the future"),
        (sf.fill("x", by="user", order_by="ts", method="backward"), "reads the future"),
        (sf.fill("x", by="user", order_by="ts", method="linear"), "reads the future"),
        (window(a={"mean": "y", "delay": "1d"}), "made from the target"),
        (sf.complete(by="user", time="ts", every="1h"), "adds rows"),
    ],
)
def test_what_no_event_could_know_is_refused(step, words, tmp_path):
    fitted = sf.Recipe(step, target="y").fit(pa.Table.from_pylist([order(1, 0) | {"y": 1.5}]))
    with pytest.raises(sf.RecipeError, match=words):
        sf.Online(fitted, tmp_path)


def test_a_target_that_reads_the_future_is_no_obstacle(tmp_path):
    recipe = sf.Recipe(window(y={"sum": "x", "whole": True}, orders={"count": "ts"}), target="y")
    fitted = recipe.fit(pa.Table.from_pylist([order(1, 0)]))
    answer = sf.Online(fitted, tmp_path).transform(order(1, 0))
    assert answer["orders"] == 1 and "y" not in answer


def test_a_call_step_gets_its_function(tmp_path):
    given = {"functions": {"twice": lambda columns: {"y": 2 * columns["x"]}}}
    steps = [sf.call(function="twice", columns="x", outputs={"y": "float"}), window(total={"sum": "y"})]
    online = sf.Online(sf.Recipe(*steps).fit(pa.Table.from_pylist([order(1, 0)]), **given), tmp_path, **given)
    assert [row["total"] for row in online.transform([order(1, 0, 1.0), order(1, 1, 2.0)])] == [2, 6]


def test_a_folder_serves_one_process_and_holds_nothing_else(totals, tmp_path):
    with sf.Online(totals, tmp_path / "state"), pytest.raises(sf.StateError, match="in use"):
        sf.Online(totals, tmp_path / "state")
    with pytest.raises(sf.FileError, match="holds other files"):
        sf.Online(totals, tmp_path)
    with pytest.raises(sf.FileError, match="--state"):
        sf.Online(totals)


def test_damaged_state_is_refused(totals, redis):
    sf.Online(totals, redis.url).transform(order(1, 0))
    redis.ask(
        "eval", "for _, key in ipairs(redis.call('KEYS', '*:0:*')) do redis.call('SETRANGE', key, 9, '?') end", "0"
    )
    online = sf.Online(totals, redis.url)
    with pytest.raises(sf.StateError, match="damaged"):
        online.transform(order(1, 1))
    assert online.transform(order(2, 1))["orders"] == 2


@pytest.mark.parametrize("row", [None, 5, "text", [1, 2]])
def test_a_row_must_be_a_mapping(row, totals, tmp_path):
    plain = sf.Recipe(sf.scale("x")).fit(pa.table({"x": [1.0]}))
    for call in (
        plain.transform_one,
        sf.Online(totals, tmp_path).transform,
        lambda r: totals.transform_one(r, history=False),
    ):
        with pytest.raises(sf.DataError, match="maps names to values"):
            call(row)


def test_one_row_of_many_like_columns_gets_the_batch_bits():
    """Such columns go through their curves side by side."""
    rng = random.Random(3)
    rows = [
        {f"c{at}": rng.choice([rng.lognormvariate(0, 3)] * 9 + [7, -200, None]) for at in range(19)} for _ in range(99)
    ]
    like = [{"matches": f"^c({pattern})$"} for pattern in ("[0-4]", "[5-9]", "1[0-4]")]
    steps = [
        sf.impute(like[0]),
        sf.log(like[0], kind="log1p"),
        sf.power(like[1]),
        sf.clip(like[2], quantiles=[0.1, 0.9]),
    ]
    steps += [sf.drop_missing("c10"), sf.filter("c0 < 5"), sf.scale()]
    fitted = sf.Recipe(*steps, read={"missing": [-200]}).fit(pa.Table.from_pylist(rows))
    expected = fitted.transform(pa.Table.from_pylist(rows)).to_pylist()
    assert exactly(filter(None, map(fitted.transform_one, rows))) == exactly(expected)
    for wrong, kind in [(-5.0, sf.InvalidValueError), (float("inf"), sf.InvalidValueError), ("a", sf.DataError)]:
        with pytest.raises(kind, match="`c3`"):
            fitted.transform_one(rows[0] | {"c3": wrong})


def test_a_load_counts_the_rows_that_come_after_its_time(tmp_path):
    rows = pa.table({"who": ["a", "a", "b", "a"], "day": [1, 2, 3, 9]})
    fitted = sf.Recipe(sf.aggregate(by="who", time="day", features={"n": {"count": "day"}})).fit(rows, as_of=9)
    published = sf.store.publish(fitted, "counts", store=tmp_path)
    assert "left out: 2." in str(sf.store.materialize("counts@1", store=tmp_path, history=rows, as_of=2))
    assert "left out" not in str(sf.store.materialize(published, history=rows, as_of=9, replace=True))


DAYS = pa.table({"who": ["a", "a", "b", "a"], "day": [1, 2, 3, 9], "x": [1.0, 2.0, 4.0, 8.0]})
LATELY = sf.aggregate(by="who", time="day", features={"lately": {"sum": "x", "span": 30}})


def test_a_start_keeps_the_time_of_the_history_that_is_there(tmp_path):
    fitted = sf.Recipe(LATELY).fit(DAYS, as_of=9)
    sf.store.materialize(fitted, tmp_path, history=DAYS, as_of=9)
    with sf.Online(fitted, tmp_path, history=DAYS, as_of=100) as online:
        assert online.transform({"who": "a"})["lately"] == 11
        with pytest.raises(sf.DataError, match="no column"):
            online.transform({"who": "a", "Day": 10, "X": 1.0})


def test_no_row_is_loaded_into_a_window_and_left_out_of_its_aggregate(tmp_path):
    fitted = sf.Recipe(
        window("who", "day", before={"lag": "x"}), sf.impute("x", strategy="expression", expr="before"), LATELY
    )
    with pytest.raises(sf.DataError, match="ends at `as_of`"):
        sf.store.materialize(fitted.fit(DAYS, as_of=9), tmp_path, history=DAYS, as_of=2)


def test_another_fitted_file_leaves_a_state_of_tables_alone(tmp_path):
    tables = {"people": pa.table({"who": ["a"], "age": [30]})}
    joining = sf.Recipe(sf.join("people", by="who")).fit(DAYS, tables=tables)
    sf.store.materialize(joining, tmp_path, tables=tables)
    with pytest.raises(sf.StateError, match="another fitted file"):
        sf.Online(sf.Recipe(LATELY).fit(DAYS, as_of=9), tmp_path)


@pytest.mark.parametrize("state", ["localhost:6379", "redis://127.0.0.1:1?prefx=staging"])
def test_a_mistyped_redis_location_is_refused(state):
    with pytest.raises(sf.FileError, match="redis://"):
        sf.Online(sf.Recipe(LATELY).fit(DAYS, as_of=9), state)


def test_a_change_of_version_keeps_to_it_and_never_starts_empty(tmp_path):
    state, fitted = f"{tmp_path}/state-{{version}}", sf.Recipe(window("who", "day", n={"count": "x"})).fit(DAYS)
    first, second = (sf.store.publish(fitted, "counts", store=tmp_path / "store") for _ in range(2))
    with sf.serve(first, state, port=0, history=False) as server:
        with pytest.raises(sf.StateError, match="no history for this version"):
            server.reload(2)
        sf.store.materialize(second, state, history=DAYS)
        assert [server.reload(2), server.reload()] == ["counts@2"] * 2
