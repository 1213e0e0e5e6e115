"""JSON Lines is read as a typed table, and no JSON is read as delimited text."""

import gzip
import json

import pytest
from support import run_cli, run_cli_json

import rsr
from rsr.base.options import FileOptions
from rsr.io import limits
from rsr.io.formats import json_lines
from rsr.io.read import read_raw_table

ROWS = [
    {"weight": weight, "zone": zone, "express": weight == 1, "late": "yes" if zone == "island" else "no"}
    for weight in (1, 2.5)
    for zone in ("north", "south", "island")
]


def format_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def read_cells(path):
    return {column.name: column.expand_cells().to_pylist() for column in read_raw_table(path, FileOptions()).columns}


@pytest.fixture(params=[1, 1 << 18], ids=["block per line", "one block"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(json_lines, "_BLOCK_BYTES", request.param)


@pytest.mark.parametrize("name", ["t.jsonl", "t.ndjson", "t.json", "t.txt", "t.jsonl.gz"])
def test_objects_are_rows(write, block_size, name):
    text = ("\ufeff" + format_lines(ROWS).replace("\n", "\r\n\r\n")).encode()
    path = write(gzip.compress(text) if name.endswith(".gz") else text, name)
    assert read_cells(path) == {key: [row[key] for row in ROWS] for key in ROWS[0]}


def test_standard_input_is_detected():
    assert run_cli_json("reduce", "-", stdin=format_lines(ROWS))["reduct"] == ["zone"]


def test_omitted_key_is_missing_and_does_not_become_the_decision(write):
    rows = [{"a": 1, "d": "p"}, {"a": 2, "b": "x", "d": "q"}, {"c": True, "d": "p"}]
    cells = read_cells(write(format_lines(rows), "t.jsonl"))
    assert list(cells.items()) == [
        ("a", [1, 2, None]),
        ("b", [None, "x", None]),
        ("c", [None, None, True]),
        ("d", ["p", "q", "p"]),
    ]


def test_dates_stay_as_written(write, block_size):
    days = ["2024-01-31", "2024-02-01T10:00:00+02:00", "unknown"]
    path = write(format_lines({"id": 1, "day": day, "d": "p"} for day in days), "t.jsonl")
    assert read_cells(path)["day"] == days


def test_nested_values_are_left_out(write):
    result = rsr.reduce(write(format_lines({"tags": ["a"], "user": {"id": 1}} | row for row in ROWS), "t.jsonl"))
    assert result.reduct == ["zone"]
    assert any(note.startswith("Left out tags, user") for note in result.notes)


@pytest.mark.parametrize(
    "text",
    [
        format_lines(ROWS),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]",
        json.dumps({"count": 6, "rows": ROWS}, indent=2),
        json.dumps({"a": {"0": 1, "1": 2}, "d": {"0": "p", "1": "q"}}),
        format_lines(list(row.values()) for row in ROWS),
        json.dumps(ROWS * 20_000, indent=2),
        json.dumps(ROWS, indent=2)[:-20],
    ],
    ids=["lines", "array", "indented", "object per line", "envelope", "columns", "arrays", "long", "truncated"],
)
def test_json_is_never_read_as_delimited_text(write, text):
    results = [run_cli("describe", write(text, "t.csv"))]
    if text != format_lines(ROWS):
        results += [run_cli("describe", write(text, "t.json")), run_cli("describe", "-", stdin=text)]
    for result in results:
        assert result.exit_code == 3
        assert "JSON" in result.stderr


@pytest.mark.parametrize("header", ["[size],[d]", '{"a": 1},d', "{size},d"])
def test_delimited_text_may_start_with_a_bracket(write, header):
    assert rsr.reduce(write(f"{header}\nbig,p\nsmall,q\n", "t.txt"), header=True).reduct == [header.split(",")[0]]


@pytest.mark.parametrize(
    ("last_line", "expected"),
    [
        ('{"a": "NA", "d": "q"}', "line 4.*'a' changes its type from number to string"),
        ('{"a": 3, "d": ', "line 4.*cannot be read as JSON Lines"),
        ('{"a": 3, "a": 4}', "line 4.*specified twice"),
        ("[3]", "line 4.*JSON"),
        ("null", "line 4.*JSON"),
    ],
)
def test_error_gives_the_line(write, last_line, expected):
    with pytest.raises(rsr.InputError, match=expected):
        rsr.reduce(write('{"a": 1, "d": "p"}\n\n{"a": 2, "d": "q"}\n' + last_line + "\n", "t.jsonl"))


def test_type_change_between_blocks_is_rejected(write, block_size):
    with pytest.raises(rsr.InputError, match="values of one type"):
        rsr.reduce(write(format_lines([{"a": 1, "d": "p"}, {"a": "x", "d": "q"}]), "t.jsonl"))


@pytest.mark.parametrize("text", ["", "\n", "{}\n{}\n"])
def test_file_without_keys_is_rejected(write, text):
    with pytest.raises(rsr.InputError, match="no JSON object with a key"):
        rsr.reduce(write(text, "t.jsonl"))


def test_distinct_keys_above_memory_limit_are_rejected(write, monkeypatch):
    monkeypatch.setattr(limits, "get_memory_limit", lambda: 1 << 20)
    with pytest.raises(rsr.InputError, match="fewer rows or keys"):
        rsr.reduce(write(format_lines({f"key{index}": 1} for index in range(1000)), "t.jsonl"))


@pytest.mark.parametrize("number", [2**63 + 1, -(2**63) - 1, 10**30 + 1])
def test_integer_that_would_be_rounded_is_rejected(write, block_size, number):
    with pytest.raises(rsr.InputError, match=r"line 2.*would be rounded to a float"):
        rsr.reduce(write(format_lines([{"a": 1, "d": "p"}, {"a": number, "d": "q"}]), "t.jsonl"))


def test_large_numbers_that_are_not_rounded_are_read(write):
    row = {"a": 2**63 - 1, "b": 1.5e300, "c": 2**63, "d": f'"b": {2**64 + 1}'}
    assert read_cells(write(format_lines([row]), "t.jsonl")) == {key: [value] for key, value in row.items()}
