"""Directories, globs and Hive partitions, read without Dask."""

import gzip
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import SAMPLES, run_cli, run_cli_json

import rsr
from rsr.base.options import FileOptions
from rsr.io import limits
from rsr.io.read import read_raw_table

LOANS_PATH = SAMPLES / "loans.csv"
HEADER, *DATA_LINES = LOANS_PATH.read_text().splitlines(keepends=True)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(contents):
    """Write `contents`, which maps each path to its text, or to its columns for Parquet."""
    for name, content in contents.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path)
        else:
            path.write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())


@pytest.fixture
def loans_directory():
    parts = {"2.csv": DATA_LINES[:300], "9.csv": [], "10.csv.gz": DATA_LINES[300:599], "11.csv": DATA_LINES[599:]}
    write_files({f"loans/{name}": HEADER + "".join(lines) for name, lines in parts.items()})
    write_files({"loans/_SUCCESS": "", "loans/README.md": "Monthly exports"})


def read_cells(table, **options):
    raw = read_raw_table(table, FileOptions(**options))
    return {column.name: column.expand_cells().to_pylist() for column in raw.columns}


@pytest.mark.parametrize("table", ["loans", "loans/*.csv*"])
@pytest.mark.parametrize(
    "command", ["reduce --explain", "core", "reducts", "describe", "select", "rules", "check --reduct income"]
)
def test_command_gives_the_result_of_the_concatenated_file(loans_directory, command, table):
    status = 1 if command.startswith("check") else 0
    expected = run_cli_json(*command.split(), LOANS_PATH, expected_status=status)
    actual = run_cli_json(*command.split(), table, expected_status=status)
    assert actual | {"timings": None} == expected | {"timings": None}


def test_tracker_and_compare_read_a_directory(loans_directory):
    tracker = rsr.Tracker.init("state.rsr", "loans")
    assert tracker.add_rows("loans/1*").table.rows == 900
    assert rsr.compare("loans", methods="entropy").table.rows == 600


def test_directory_needs_neither_fsspec_nor_dask_nor_pandas():
    write_files({"t/k=1/a.csv": "a,d\np,x\nq,y\n", "t/k=2/a.csv": "a,d\np,y\nq,x\n"})
    script = "import sys, rsr; print(rsr.core('t').core, {'fsspec', 'dask', 'pandas'} & sys.modules.keys())"
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=Path.cwd())
    assert output == "['a', 'k'] set()\n"


def test_hive_partitions_become_columns_with_a_note():
    rows = "a,d\np,x\nq,y\n"
    write_files({"t/zip=007/city=New%20York/0.csv": rows, "t/zip=7/city=__HIVE_DEFAULT_PARTITION__/0.csv": rows})
    cells = read_cells("t")
    assert (cells["zip"], cells["city"]) == (["007", "007", "7", "7"], ["New York", "New York", None, None])
    result = rsr.core("t")
    assert result.table.decision == "d"
    assert "The directory names define the columns zip, city" in result.notes[0]
    assert not any("directory names" in note for note in rsr.core("t", "zip").notes)


def test_existing_file_wins_over_a_glob():
    write_files({"t[1].csv": "a,d\nliteral,x\n", "t1.csv": "a,d\nglob,x\n", "d[1]/t.csv": "a,d\ndirectory,x\n"})
    assert [read_cells(name)["a"] for name in ("t[1].csv", "t[12].csv", "d[1]")] == [
        ["literal"],
        ["glob"],
        ["directory"],
    ]


def test_columns_are_matched_by_name():
    write_files({"t/1.csv": "a,d\np,x\n", "t/2.csv": "d, a\ny,q\n"})
    assert read_cells("t") == {"a": ["p", "q"], "d": ["x", "y"]}


def test_skip_rows_and_encoding_apply_to_each_file():
    for name in "12":
        Path(f"{name}.csv").write_text(f"a,d\nunits,none\né{name},x\n", "utf-16")
    assert read_cells("*.csv", skip_rows=2, encoding="utf-16")["a"] == ["é1", "é2"]


@pytest.mark.parametrize(
    ("files", "table", "expected_message"),
    [
        ({"t/1.csv": "a,d\np,x\n", "t/2.csv": "b,d\np,x\n"}, "t", "t/2.csv: the columns differ"),
        ({"t/1.csv": "a,d\np,x\n", "t/2.csv": "b,d\np,x\n"}, "t", "it lacks 'a' and adds 'b'"),
        ({"t/1.csv": "a,d\np,x\n", "t/2.csv": "a,d\np,x\nq,x\nq,y,z\n"}, "t", "t/2.csv, line 4: found 3 fields"),
        ({"t/1.csv": "a,d\np,x\n", "t/2.csv": ""}, "t/*", "t/2.csv: the file is empty"),
        ({"t/1.csv": "a,d\n", "t/2.csv": "a,d\n"}, "t", "t: there are no data rows"),
        ({"t/1.txt": "a,d\np,x\n"}, "t", "t: the directory has no table files"),
        ({"t/1.txt": "a,d\np,x\n"}, "t/*.csv", "no file matches"),
        ({}, "absent/*.csv", "no file matches"),
        ({}, ".", "the directory is empty"),
    ],
)
def test_invalid_file_set_is_an_input_error(files, table, expected_message):
    write_files(files)
    result = run_cli("core", table)
    assert result.exit_code == 3
    assert expected_message in result.stderr


def test_symlink_that_repeats_a_directory_is_an_error():
    write_files({"t/2024/1.csv": "a,d\np,x\n"})
    Path("t/latest").symlink_to("2024")
    with pytest.raises(rsr.InputError, match="t/latest/: this is the same directory as t/2024/"):
        read_cells("t")


def test_memory_limit_applies_to_all_files_together(loans_directory, monkeypatch):
    monkeypatch.setattr(limits, "get_memory_limit", lambda: 40_000)
    assert len(read_cells("loans/2.csv")["income"]) == 300
    with pytest.raises(rsr.InputError, match="loans: the table needs about"):
        read_cells("loans")


@pytest.mark.parametrize(
    ("second_file", "expected_location"),
    [
        ({"t/2.csv": "w,d\n1,x\n\nw,d\n-1,y\n"}, "t/2.csv, line 5"),
        ({"t/2.parquet": {"w": [1, -1], "d": ["x", "y"]}}, "t/2.parquet, data row 2"),
    ],
)
def test_invalid_cell_is_located_in_its_file(second_file, expected_location):
    write_files({"t/1.csv": "w,d\n1,x\n2,\n3,y\nSource: census\n", **second_file})
    with pytest.raises(rsr.InputError, match=expected_location):
        rsr.reduce("t", weight="w")


@pytest.mark.parametrize(
    ("table", "output"),
    [("loans", "loans/2.csv"), ("loans", "loans/new.parquet"), ("loans/*.csv", "loans/new.csv"), ("loans", "link.csv")],
)
def test_output_among_the_input_files_is_rejected(loans_directory, table, output):
    Path("link.csv").symlink_to("loans/2.csv")
    reduction = rsr.reduce(LOANS_PATH)
    contents = {path: path.read_bytes() for path in Path("loans").iterdir()}
    for source in (table, rsr.read_table(table)):
        with pytest.raises(rsr.UsageError, match="an input"):
            rsr.reduce(source, output=output)
        with pytest.raises(rsr.UsageError, match="an input"):
            rsr.apply(reduction, source, output)
    assert {path: path.read_bytes() for path in Path("loans").iterdir()} == contents


@pytest.mark.parametrize(("table", "output"), [("loans", "loans/_new.csv"), ("loans/*.csv*", "loans/new.parquet")])
def test_output_that_the_input_excludes_is_written(loans_directory, table, output):
    rsr.reduce(table, output=output)
    assert len(read_cells(output)["approved"]) == len(read_cells(table)["approved"]) == 600


def test_predict_and_apply_keep_every_row():
    training = {"a": list("pq") * 10, "n": [1] * 20, "d": list("xy") * 10}
    write_files({"t/1.csv": "a,n\np,1\n,\nTotal,1\n", "t/2.csv.gz": "a,n\n,\nq,1\nSource: census,\n"})
    expected = ["p", "", "Total", "", "q", "Source: census"]
    rsr.predict(rsr.rules(training), "t", output="predicted.csv")
    rsr.apply(rsr.reduce(training), "t", "applied.parquet")
    assert pd.read_csv("predicted.csv", keep_default_na=False)["a"].tolist() == expected
    assert pq.read_table("applied.parquet")["a"].to_pylist() == expected


def test_typed_columns_are_unified_without_loss():
    first = {"n": [1, 2], "grade": pa.array(["a", "b"]).dictionary_encode(), "tags": [[1], []], "note": pa.nulls(2)}
    second = {"n": [2.5, None], "grade": pa.array(["c", "a"]).dictionary_encode(), "tags": [[2], [3]], "note": [7, 8]}
    write_files({"t/1.parquet": first, "t/2.parquet": second})
    rsr.predict(rsr.rules({"grade": list("abc") * 9, "d": list("xyz") * 9}), "t", output="out.parquet")
    assert pq.read_table("out.parquet", columns=list(first)).to_pydict() == {
        "n": [1, 2, 2.5, None],
        "grade": list("abca"),
        "tags": [[1], [], [2], [3]],
        "note": [None, None, 7, 8],
    }


def test_long_and_short_parquet_files_are_concatenated():
    write_files({"t/1.parquet": {"n": list(range(5000))}, "t/2.parquet": {"n": [7, 7, 9]}})
    assert read_cells("t")["n"] == [*range(5000), 7, 7, 9]


def test_arff_weights_are_concatenated():
    header = "@relation r\n@attribute a {p,q}\n@attribute d {x,y}\n@data\n"
    write_files({"t/1.arff": header + "p,x\n", "t/2.arff": header + "q,y,{2.5}\n"})
    assert read_raw_table("t", FileOptions()).weights.tolist() == [1, 2.5]


@pytest.mark.parametrize("first_row_count", [0, 3, 1000])
@pytest.mark.parametrize("width", [4, 450])
def test_parser_tuned_on_the_first_file_reads_other_cells_in_later_files(first_row_count, width):
    header = ",".join(f"a{index}" for index in range(width)) + "\n"
    row = ",".join("1" * width) + "\n"
    row_count = 600_000 // width
    contents = [row * first_row_count, row * row_count, '"x,\ny"' + row[1:] + "long" + row[1:]]
    write_files({f"t/{index}.csv": header + content for index, content in enumerate(contents)})
    assert read_cells("t")["a0"] == ["1"] * (first_row_count + row_count) + ["x,\ny", "long"]


def test_each_file_shows_its_own_backslash_escapes():
    escaped = "a,d\n" + '"2\\" pipe",x\nbolt,y\n' * 200
    literal = "a,d\n" + '"C:\\dir\\",x\nbolt,y\n' * 200
    write_files({"t/1.csv": escaped, "t/2.csv": literal, "u/1.csv": literal, "u/2.csv": escaped})
    assert set(read_cells("t")["a"]) == set(read_cells("u")["a"]) == {'2" pipe', "C:\\dir\\", "bolt"}


def test_lock_file_of_an_open_workbook_is_ignored():
    write_files({"t/1.csv": "a,d\np,x\nq,y\n", "t/~$1.xlsx": "owner"})
    assert read_raw_table("t", FileOptions()).row_count == 2


def test_note_names_the_files_that_are_skipped_for_their_extension():
    write_files({"t/1.csv": "a,d\np,x\nq,y\n", "t/2.txt": "a,d\nr,x\n", "t/_SUCCESS": ""})
    (note,) = read_raw_table("t", FileOptions()).notes
    assert note.startswith("Skipped files without a table extension: 2.txt.")
    assert not read_raw_table("t/*.csv", FileOptions()).notes


@pytest.mark.parametrize("parquet_name", ["t/0.parquet", "t/2.parquet"])
def test_stored_number_keeps_its_value_beside_a_file_with_decimal_commas(parquet_name):
    write_files({"t/1.csv": "x;d\n2,5;low\n4,5;high\n", parquet_name: {"x": [1.125, 4.125], "d": ["low", "high"]}})
    rsr.reduce("t", output="out.arff")
    assert set(Path("out.arff").read_text().splitlines()[-4:]) == {"2.5,low", "4.5,high", "1.125,low", "4.125,high"}
