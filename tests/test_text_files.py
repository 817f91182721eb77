"""Delimited text, Excel and JSON Lines, as people and programs write them."""

import csv
import gzip
import io
import json
import random
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import samefit as sf

SCALE = [{"scale": {"method": "maxabs"}}]


@pytest.fixture
def file(tmp_path):
    def write(content, name="in.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def recipe(steps=(), **read):
    return sf.Recipe.from_dict({"read": read, "steps": list(steps)})


def read(path, **options):
    return recipe(**options).fit_transform(path)[1].to_pydict()


def typed(table):
    """So that 1, 1.0 and True differ."""
    return [(name, [repr(value) for value in values]) for name, values in table.items()]


def assert_refused(call, *words):
    with pytest.raises(sf.Error) as raised:
        call()
    assert all(word in str(raised.value) for word in words), raised.value


SHOPS = {"shop": ["Ulm", "Hof"], "amount": [1.5, 20.0]}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("shop,amount\nUlm,1.5\nHof,20", {}),
        ("\ufeffshop,amount\r\nUlm,1.5\r\nHof,20\r\n\r\n", {}),
        ("shop,amount\rUlm,1.5\rHof,20\r", {}),
        ("shop,amount\r\r\nUlm,1.5\r\r\nHof,20\r\r\n", {}),
        ("shop;amount\nUlm;1,5\nHof;20\n", {}),
        ("shop\tamount\nUlm\t1,5\nHof\t20\n", {}),
        ("shop | amount\nUlm | 1.5\nHof | 20\n", {}),
        ('"shop";"amount"\n"Ulm";"1.5"\n"Hof";"20"\n', {}),
        ('shop, "amount" \n "Ulm" ,"1,5"\nHof,  20\n', {}),
        ("sep=;\nshop;amount\nUlm;1.5\nHof;20\n", {}),
        ("shop,amount,,\nUlm,1.5,,\n,,,\n  \nHof,20,,\n,,,\n", {}),
        ("shop,amount\nUlm,1.5,\nHof,20,\n", {}),
        ("shop,amount,\nUlm,1.5\nHof,20\n", {}),
        ("Sales\nshop,amount\nUlm,1.5\nHof,20\n", {}),
        ("Sales,\n,\nshop,amount\nUlm,1.5\nHof,20\n", {}),
        ("Sales, by shop\n\nshop,amount\nUlm,1.5\nHof,20\n", {}),
        ("Sales, by shop, in March\n\nshop;amount\nUlm;1,5\nHof;20\n", {}),
        ("Sales, by shop, in March\n\nshop,amount\nUlm,1.5\nHof,20\n", {}),
        ("# From: tills, all\n# Day: 3\n# Unit: EUR\nshop,amount\nUlm,1.5\nHof,20\n", {}),
        ('% a,"b\nshop,amount\nUlm,1.5\n% c\nHof,20\n', {"comment": "%"}),
        ('"odd\n1,2\nshop,amount\nUlm,1.5\nHof,20\n', {"skip": 2}),
        ("shop,amount\nUlm,1.5\nHof,20\n\nTotal,21.5\n(2 rows)\n\n", {"skip_footer": 2}),
        ("Ulm,1.5\nHof,20\n", {"names": ["shop", "amount"]}),
        ("a title\nUlm,1.5\nHof,20\n", {"names": ["shop", "amount"]}),
        ("shop,amount\nUlm,1.5\nHof,20\n", {"names": ["shop", "amount"]}),
        ("a,b\nUlm,1.5\nHof,20\n", {"names": ["shop", "amount"], "header": True}),
        ("shop amount\nUlm 1.5\nHof 20\n", {"delimiter": " "}),
        ("shop,amount\n'Ulm',1.5\n'Hof',20\n", {"quote": "'"}),
    ],
)
def test_layouts(file, text, options):
    assert typed(read(file(text), **options)) == typed(SHOPS)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,a,,a_2,\n1,2,3,4,\n", {}, {"a": [1], "a_3": [2], "column_3": [3], "a_2": [4]}),
        (",name\n0,Al\n1,Bo\n", {}, {"column_1": [0, 1], "name": ["Al", "Bo"]}),
        ("#,order\n1,#10\n", {}, {"#": [1], "order": ["#10"]}),
        ("a,1.5\nb,2.5\n", {}, {"column_1": ["a", "b"], "column_2": [1.5, 2.5]}),
        ("land,2019,2020\nDE,4,5\n", {}, {"land": ["DE"], "2019": [4], "2020": [5]}),
        ("lat,1/22/20\n4.5,7\n", {}, {"lat": [4.5], "1/22/20": [7]}),
        ("0,1,2\n5,6,7\n", {}, {"0": [5], "1": [6], "2": [7]}),
        ("People\n\nname,town\nAl,Ulm\n", {}, {"name": ["Al"], "town": ["Ulm"]}),
        ("who,x\n\nAl,?\nBo,1\nCy,2\n", {"missing": {"x": ["?"]}}, {"who": ["Al", "Bo", "Cy"], "x": [None, 1, 2]}),
        ("x\n1\n\n3\n", {}, {"x": [1, None, 3]}),
        ("x\n1,5\n2\n2,25\n", {}, {"x": [1.5, 2.0, 2.25]}),
        ("x\na, b\nc, d\n", {"delimiter": "none"}, {"x": ["a, b", "c, d"]}),
        ("a,b,c\n1\n2,x\n", {"short_rows": True}, {"a": [1, 2], "b": [None, "x"], "c": [None, None]}),
        ('a,b\n5" disk," x ""y""\r\nz"\n', {}, {"a": ['5" disk'], "b": [' x "y"\r\nz']}),
        ('a,b\n"x \\"y\\" \\\\",1\n', {"escape": "\\"}, {"a": ['x "y" \\'], "b": [1]}),
        ('a\tb\n"Al" Bo\t1\n', {"quote": "none"}, {"a": ['"Al" Bo'], "b": [1]}),
        ("a;b\n1.234;0,5\n", {}, {"a": [1234], "b": [0.5]}),
        ("a;b\n1.234;0.5\n", {}, {"a": [1.234], "b": [0.5]}),
        ("a,b\n1.234,x\n", {}, {"a": [1.234], "b": ["x"]}),
        ("a,b\nx,1\ny,2\nTotal,3\n", {"skip_footer": 0}, {"a": ["x", "y", "Total"], "b": [1, 2, 3]}),
    ],
)
def test_tables(file, text, options, expected):
    assert typed(read(file(text), **options)) == typed(expected)


def column(cells):
    return "id;x\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "-2", "+3", "\N{MINUS SIGN}4", "0"], {}, [1, -2, 3, -4, 0]),
        (["9223372036854775807", "-9223372036854775808"], {}, [2**63 - 1, -(2**63)]),
        (["1", "2.0", ".5", "1e3", "-0.0", "-inf"], {}, [1.0, 2.0, 0.5, 1000.0, -0.0, float("-inf")]),
        (["1,234.5", "1,234", "12,34,567"], {}, [1234.5, 1234.0, 1234567.0]),
        (["1.234,5", "1.234", "1\u00a0234,5"], {}, [1234.5, 1234.0, 1234.5]),
        (["1.234.567", "1.234"], {}, [1234567, 1234]),
        (["1'234.5"], {}, [1234.5]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1", "NA", "n/a", "null", "NaN", "#N/A", "None", " "], {}, [1] + [None] * 7),
        (["1", "?", "-200"], {"missing": ["?", -200]}, [1, None, None]),
        (["0", "2024-01-02"], {"missing": {"x": [0]}}, [None, date(2024, 1, 2)]),
        (["red", "NA", "None"], {}, ["red", None, "None"]),
        (["DE", "NA", "EMEA", "N/A"], {}, ["DE", "NA", "EMEA", None]),
        (["DE", "NA"], {"missing": ["NA"]}, ["DE", None]),
        (["Europe", "NA"], {"not_missing": ["NA"]}, ["Europe", "NA"]),
        (["10115", "01067"], {}, ["10115", "01067"]),
        (["1", "9223372036854775808"], {}, ["1", "9223372036854775808"]),
        (["+4915112345678"], {}, ["+4915112345678"]),
        (["007", "1.0"], {"types": {"x": "integer"}}, [7, 1]),
        (["1.50", "2"], {"types": {"x": "string"}}, ["1.50", "2"]),
        (["true", "FALSE", "True", ""], {}, [True, False, True, None]),
        (["yes", "no"], {}, ["yes", "no"]),
        (["Yes", "n", "1"], {"types": {"x": "boolean"}}, [True, False, True]),
        (["2024-01-31", "2024/1/31", "31 Jan 2024", "January 31, 2024", "31-JAN-24"], {}, [date(2024, 1, 31)] * 5),
        (["03.04.2024", "25.04.2024"], {}, [date(2024, 4, 3), date(2024, 4, 25)]),
        (["3/4/24", "4/25/99"], {}, [date(2024, 3, 4), date(1999, 4, 25)]),
        (["03/04/05"], {"date_order": "ymd"}, [date(2003, 4, 5)]),
        (["20240131"], {"types": {"x": "date"}}, [date(2024, 1, 31)]),
        (["1.2.10", "1.3.11"], {}, ["1.2.10", "1.3.11"]),
        (["2024-01-31", "2024-01-31T06:05:04.5"], {}, [datetime(2024, 1, 31), datetime(2024, 1, 31, 6, 5, 4, 500000)]),
        (["1/31/2024 12:05 AM", "1/31/2024 6:05:00 pm"], {}, [datetime(2024, 1, 31, h, 5) for h in (0, 18)]),
    ],
)
def test_values(file, cells, options, expected):
    assert list(map(repr, read(file(column(cells)), **options)["x"])) == list(map(repr, expected))


def test_times_with_zones_are_instants(file):
    found = read(file(column(["2024-01-31T08:00:00+08:00", "2024-01-31 00:00Z"])))
    assert found["x"] == [datetime(2024, 1, 31, tzinfo=UTC)] * 2


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1", "2", "3", "oops", "5", "#DIV/0!"], ["'oops' (line 5)", "'#DIV/0!' (line 7)", "missing"]),
        (["?"] * 20 + ["1"] * 10, ["'?' (line 2)"]),
        (["$1.50", "$2"], ["'$1.50' (line 2)", "regexp_replace"]),
        (["2024-01-01", "2024-01-02", "2024-02-30"], ["dates", "'2024-02-30' (line 4)"]),
        (["1.234", "5"], ["'1.234' (line 2)", "decimal"]),
        (["1.5", "2,5"], ["'1.5' (line 2)", "'2,5' (line 3)", "decimal"]),
        (["03/04/2024"], ["'03/04/2024' (line 2)", "date_order"]),
        (["25/04/2024", "04/25/2024"], ["line 2", "line 3", "date_order"]),
        (["2024-01-01 10:00Z", "2024-01-01 10:00"], ["line 2", "line 3", "zone"]),
    ],
)
def test_a_doubtful_column_stops_only_the_jobs_that_use_it(file, cells, words):
    path = file(column(cells))
    assert_refused(lambda: recipe(SCALE).fit(path), "`x`", *words)
    assert read(path)["x"] == cells
    assert recipe([{"drop": "x"}, *SCALE]).fit(path).feature_names == ["id"]


@pytest.mark.parametrize("step", [{"cast": {"x": "float"}}, {"derive": {"y": "x * 2"}}])
def test_no_step_guesses_at_an_ambiguous_number(file, step):
    assert_refused(lambda: recipe([step]).fit(file(column(["1.234"]))), "decimal")


GZIPPED = gzip.compress("".join(f"a{n},{n}\n" for n in range(50_000)).encode())


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", {}, ["is empty"]),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', {}, ["line 4", "3 fields"]),
        ("a,b\r\n1,2\r\n3,4\r\n5", {}, ["line 4", "cut off"]),
        ("a,b,c\n1,Al,\n2,Doe, Jo,\n3,Cy,\n", {}, ["line 3", "4 fields"]),
        ("a,b\n1,2,3\n4,5,6\n", {}, ["line 2", "3 fields"]),
        ('a,b\n1,2\n3,"x\n4,5\n', {}, ["line 3", "never closes"]),
        ('a,b\n1,"x \\"y\\" z"\n', {}, ["line 2", "escape"]),
        ("a,b\n1,x\n2,Köln\n".encode("cp1252"), {}, ["line 3", "encoding"]),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, ["line 1", "encoding"]),
        (b"a,b\n1,\x81\n", {"encoding": "shift_jis"}, ["line 2", "Shift_JIS"]),
        ("a\n1\n", {"encoding": "klingon"}, ["klingon", "windows-1252"]),
        ("a\n1\n", {"delimiter": "::"}, ["delimiter", "one ASCII character"]),
        ("1,2,3\n4,5,6\n", {}, ["line 1", "header"]),
        ("name\nDoe, Jo\nRoe, Al\n", {}, ["line 1", "skip", "delimiter"]),
        ("a,b\nx,1\ny,2\nTotal,3\n", {}, ["line 4", "skip_footer"]),
        ("a,b\n1,2\n1.5,2\n", {"types": {"a": "integer"}}, ["`a`", "'1.5' (line 3)"]),
        (GZIPPED[:-5], {"header": False}, ["cut off"]),
        (GZIPPED[: len(GZIPPED) // 2], {"header": False}, ["cut off"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(file, content, options, words):
    assert_refused(lambda: read(file(content), **options), *words)


def test_limits(file):
    assert_refused(lambda: read(file("a," * 100_000 + "a\n")), "100000 columns")
    endless = gzip.compress(b"a,b\n" + b"1,2\n" * 200 + b'3,"' + b"x" * (65 << 20), compresslevel=1)
    assert_refused(lambda: read(file(endless)), "line 202", "64 MB")
    assert read(file("a,b\n1," + "x" * 3_000_000 + "\n2,y\n"))["b"] == ["x" * 3_000_000, "y"]


@pytest.mark.parametrize(
    ("encode", "options"),
    [
        (lambda text: gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode()), {}),
        (lambda text: pa.compress(text.encode(), "zstd", asbytes=True), {}),
        (lambda text: text.encode("utf-16"), {}),
        (lambda text: text.encode("cp1252"), {"encoding": "latin-1"}),
    ],
)
def test_packing_and_encodings(file, encode, options):
    assert read(file(encode("town,x\nKöln,1\n")), **options) == {"town": ["Köln"], "x": [1]}


@pytest.mark.parametrize(
    ("fit", "later", "expected"),
    [
        ("x,n\n007,1\nA12,2\n", "n;x\n1;7\n", ["7"]),
        ("x,n\n1,1\n", "x,n\n2.0,1\n", [2]),
        ("x,n\n1.5,1\n", "x;n\n2,5;1\n3;1\n", [2.5, 3.0]),
        ("x;n\n1,5;1\n", "x;n\n1.234;1\n", [1234.0]),
        ("x,n\n25/04/2024,1\n", "x,n\n03/04/2024,1\n", [date(2024, 4, 3)]),
        ("x,n\nDE,1\n", "x,n\nNA,1\n", ["NA"]),
        ("x,n\nFEMALE,1\nMALE,1\n", "x,n\nMALE,1\nNA,1\n", ["MALE", None]),
        ("x,n\ntrue,1\n", "x,n\n0,1\n", [False]),
    ],
)
def test_a_later_file_is_read_as_the_fit_was(file, fit, later, expected):
    fitted = sf.Fitted.from_json(recipe().fit(file(fit)).to_json())
    assert list(map(repr, fitted.transform(file(later))["x"].to_pylist())) == list(map(repr, expected))


def test_a_later_file_that_departs_from_the_fit(file):
    fitted = recipe([{"drop": "note"}, *SCALE]).fit(file("x,note\n10,1\n"))
    assert fitted.transform(file("x,note\n2.5,words\n"))["x"].to_pylist() == [0.25]
    assert_refused(lambda: fitted.transform(file("x,note\n1,1\nmany,1\n")), "`x`", "'many' (line 3)")
    assert_refused(lambda: fitted.transform(file("x;note\n1.234;1\n")), "`x`", "decimal")


def test_the_summary_says_how_the_file_was_read(file, samefit):
    file("steps: []", "recipe.yaml")
    text = "Sales\n\nland;day;x\nNA;25.04.2024;1,5\n;;\nDE;26.04.2024;n/a\n"
    done = samefit("run", "recipe.yaml", "-", "-o", "-", stdin=text)
    assert done.stdout == "land,day,x\nNA,2024-04-25,1.5\nDE,2024-04-26,\n"
    for words in ["semicolons", "'Sales'", "1 empty row", "'n/a' as missing", "'NA' as a value", "comma", "day first"]:
        assert words in done.stderr


@pytest.mark.parametrize("limits", [{"threads": 1}, {"threads": 3}, {"memory": "4MB"}], ids=str)
def test_the_last_row_can_change_how_every_row_is_read(file, limits):
    rows = 70_000
    text = "a;b;c;d;e;f;g\n" + "".join(f"{n};{n}.50;1.234;03/04/2024;NA;;UK\n" for n in range(rows))
    path = file(text + "0.5;x;1,5;04/25/2024;DE;7;NA\n")
    assert recipe().fit_transform(path, **limits)[1].to_pydict() == {
        "a": [*map(float, range(rows)), 0.5],
        "b": [*(f"{n}.50" for n in range(rows)), "x"],
        "c": [1234.0] * rows + [1.5],
        "d": [date(2024, 3, 4)] * rows + [date(2024, 4, 25)],
        "e": ["NA"] * rows + ["DE"],
        "f": [None] * rows + [7],
        "g": ["UK"] * rows + ["NA"],
    }
    assert_refused(lambda: recipe(SCALE).fit(path, **limits), f"'x' (line {rows + 2})")


@pytest.mark.parametrize(("delimiter", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_random_text_reads_as_python_wrote_it(file, delimiter, end):
    rng = random.Random(1)
    texts = ["k" + "".join(rng.choices('ab é,;\t|"\n\r', k=rng.randrange(30))) + "z" for _ in range(997)]
    rows = [(rng.choice(texts), n, rng.choice(texts)) for n in range(60_000)]
    out = io.StringIO(newline="")
    csv.writer(out, delimiter=delimiter, lineterminator=end, quoting=csv.QUOTE_NONNUMERIC).writerows(["abc", *rows])
    assert list(zip(*read(file(out.getvalue())).values(), strict=True)) == rows
    line = len(out.getvalue().splitlines()) + 1
    assert_refused(lambda: read(file(out.getvalue() + "short")), f"line {line}:")


@pytest.fixture
def convert(tmp_path, file, samefit):
    def run(table, name, code=0):
        pq.write_table(table, tmp_path / "in.parquet")
        done = samefit("run", file("steps: []", "recipe.yaml"), "in.parquet", "-o", name, code=code)
        return done.stderr if code else tmp_path / name

    return run


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.jsonl", "out.jsonl.zst", "out.xlsx"])
def test_output_reads_back_the_same(convert, name):
    rng = np.random.default_rng(1)
    floats = [x for x in struct.unpack("2000d", rng.bytes(16_000)) if np.isfinite(x)]
    floats += [round(x, places % 9) for places, x in enumerate(rng.lognormal(3, 3, 2000).tolist())]
    rows = range(len(floats))
    table = {
        "float": floats,
        "key": [2**63 - 1 - row for row in rows],
        "text, odd": [['say "hi"', "a,b;c", "line\nbreak", "=1+1", "é", None][row % 6] for row in rows],
        "flag": [row % 2 == 0 for row in rows],
        "day": [date(1890, 1, 1) + timedelta(days=17 * row) for row in rows],
        "time": [datetime(2024, 1, 1) + timedelta(microseconds=987_654_250 * row) for row in rows],
        "instant": [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=row) for row in rows],
    }
    assert read(convert(pa.table(table), name)) == table


ODD = pa.table(
    {
        "decimal": [Decimal("12345678901234567890.10")],
        "big": pa.array([2**64 - 1], pa.uint64()),
        "small": pa.array([0.5], pa.float32()),
        "nanos": pa.array([1_000_000_001], pa.timestamp("ns")),
        "list": [[1, None]],
        "level": pa.array([" =a"]).dictionary_encode(),
        "infinite": [float("inf")],
    }
)


def test_csv_spells_every_type(convert):
    assert convert(ODD, "out.csv").read_text().splitlines()[1] == (
        '12345678901234567890.10,18446744073709551615,0.5,1970-01-01 00:00:01.000000001,"[1,null]"," =a",inf'
    )
    assert convert(pa.table({"x": [None, 1]}), "out.csv").read_text() == 'x\n""\n1\n'


def test_json_lines_spell_every_type(convert):
    assert json.loads(convert(ODD, "out.jsonl").read_text(), parse_float=Decimal) == {
        **ODD.drop_columns("nanos").to_pylist()[0],
        "nanos": "1970-01-01 00:00:01.000000001",
        "infinite": "Infinity",
    }


def test_in_a_workbook_text_stays_text(convert):
    texts = ["=1+1", "+cmd", "@SUM(A1)", "007", "1e5", "https://example.com"]
    table = pa.table({"=name": texts, "key": [10**15 + 1] * 6, "n": [2] * 6, "day": [date(2024, 1, 31)] * 6})
    sheet = openpyxl.load_workbook(convert(table, "out.xlsx")).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=name", *texts]]
    assert [cell.value for cell in sheet[2]][1:] == ["1000000000000001", 2, datetime(2024, 1, 31)]
    assert "32767" in convert(pa.table({"x": ["x" * 40_000]}), "long.xlsx", code=2)
    assert "16384" in convert(pa.table({f"c{n}": [1] for n in range(16_385)}), "wide.xlsx", code=2)


@pytest.fixture
def workbook(tmp_path):
    def save(epoch=None, **sheets):
        book = openpyxl.Workbook()
        book.epoch = epoch or book.epoch
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "in.xlsx")
        return tmp_path / "in.xlsx"

    return save


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_cells_keep_their_meaning(workbook, epoch):
    table = {
        "x": [1.234, 2.0],
        "comma": ["1,5", "2,5"],
        "zip": ["01067", "10115"],
        "day": [date(2024, 3, 4), None],
        "time": [datetime(2024, 3, 4, 23, 59, 59), datetime(2024, 3, 5)],
        "clock": [time(6, 5), timedelta(hours=30)],
        "ok": [True, False],
    }
    rows = [["A title\non two lines"], [], *([None, *row] for row in [table, *zip(*table.values(), strict=True)])]
    expected = table | {"comma": [1.5, 2.5], "clock": ["06:05:00", "30:00:00"]}
    assert typed(read(workbook(epoch, data=rows))) == typed(expected)


def test_choosing_a_sheet(workbook):
    path = workbook(old=[["x"], [1]], new=[["x"], [2]])
    assert read(path, sheet="new") == read(path, sheet=3) == {"x": [2]}
    assert_refused(lambda: read(path), "`old`, `new`", "sheet:")
    assert_refused(lambda: read(path, sheet="neu"), "Did you mean `new`?")
    assert read(workbook(about=[["Exported in March"], ["Amounts in EUR"]], data=[["x"], [1]])) == {"x": [1]}


def test_faults_in_a_workbook(workbook, file):
    rows = [["note", "x"], ["two\nlines", 1], ["b", 2], [], ["c", "#DIV/0!"]]
    assert_refused(lambda: recipe(SCALE).fit(workbook(data=rows)), "'#DIV/0!' (row 5)", "`data`")
    assert_refused(lambda: read(workbook(data=[["x"], [1], ["=A2*2"]])), "A3", "no stored result")
    assert_refused(lambda: read(file(workbook(data=rows).read_bytes()[:-200], "cut.xlsx")), "cut off")


def test_json_lines(file):
    first = {"n": 1, "zip": "10115", "land": "NA", "day": "2024-01-31", "tags": ["a"], "s": 'é"\n'}
    second = {"s": "null", "n": 2.5, "late": True, "land": None}
    assert typed(read(file(f"{json.dumps(first)}\r\n\n{json.dumps(second)}", "in.jsonl"))) == typed(
        {
            "n": [1.0, 2.5],
            "zip": ["10115", None],
            "land": ["NA", None],
            "day": [date(2024, 1, 31), None],
            "tags": ['["a"]', None],
            "s": ['é"\n', "null"],
            "late": [None, True],
        }
    )


def test_a_key_may_first_come_late(file):
    found = read(file('{"a": 1, "pad": "xxxxxxxxxxxx"}\n' * 70_000 + '{"b": 2}\n', "in.jsonl"))
    assert (found["a"], found["b"]) == ([1] * 70_000 + [None], [None] * 70_000 + [2])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": 1}\n{"a": 2', ["line 2"]),
        ('{"a": 1}\n[1]\n', ["line 2", "object"]),
        ('{"a": 1, "a": 2}\n', ["line 1", "`a` is repeated"]),
        ('{"a": 1}\n{"a": 2}\n{"a": "x"}\n', ["'x' (line 3)"]),
        ('{"a": "1.5"}\n', ["strings", "types"]),
        ("\n", ["is empty"]),
    ],
)
def test_faults_in_json_lines(file, text, words):
    assert_refused(lambda: recipe(SCALE).fit(file(text, "in.jsonl")), *words)
