"""Directories, globs, Hive partitions and URLs. The object store is this module's own mock on loopback."""

import gzip
import os
import sys

import fsspec
import pandas as pd
import pytest
from dask_support import LOANS_PATH
from fsspec.registry import known_implementations
lazy from moto.server import ThreadedMotoServer

import rsr
from rsr.base.options import FileOptions
from rsr.cluster import scheduling
from rsr.io.sources.inputs import find_input


def list_input_files(table):
    return [file.name for file in find_input(table, FileOptions()).files]


@pytest.fixture
def table_directory(tmp_path, monkeypatch):
    """The directory `deep`, in a working directory whose name has brackets that must not be treated as a glob."""
    directory = tmp_path / "data [1]" / "deep"
    for name in ["p9.csv", "p10.csv", "x/b.csv", "x/y/c.csv", "x/README.md", "x/.b.csv", "_temporary/0/d.csv"]:
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("a,d\n1,x\n2,y\n")
    monkeypatch.chdir(directory.parent)
    return directory


@pytest.mark.parametrize(
    ("table", "expected_stems"),
    [
        ("deep", "p9 p10 x/b x/y/c"),
        ("deep/", "p9 p10 x/b x/y/c"),
        ("deep/**/*.csv", "p9 p10 x/b x/y/c"),
        ("deep/*.csv", "p9 p10"),
        ("deep/*/*.csv", "x/b"),
        ("deep/p?.csv", "p9"),
        ("deep/x/.b.csv", "x/.b"),
        ("deep/_temporary/*/*.csv", "_temporary/0/d"),
    ],
)
def test_directory_or_glob_lists_files_in_natural_order(table_directory, table, expected_stems):
    assert list_input_files(table) == [f"deep/{stem}.csv" for stem in expected_stems.split()]


def test_symlinked_directory_is_followed(table_directory):
    (table_directory.parent / "links").mkdir()
    (table_directory.parent / "links/y").symlink_to(table_directory / "x/y")
    assert list_input_files("links/*/*.csv") == list_input_files("links") == ["links/y/c.csv"]


def test_unreadable_directory_is_an_error(table_directory, monkeypatch):
    scandir = os.scandir

    def scan_or_deny(path):
        if path.endswith("/y/"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch, pytest.raises(rsr.InputError, match=r"x/y/: cannot be read \(Permission"):
        patch.setattr(os, "scandir", scan_or_deny)
        list_input_files("deep")


def test_delta_table_is_rejected(table_directory):
    (table_directory / "_delta_log").mkdir()
    (table_directory / "_delta_log/0.json").touch()
    with pytest.raises(rsr.InputError, match="rows that were deleted"):
        list_input_files("deep")


def test_subdirectories_are_read_with_a_note(client, table_directory):
    result = rsr.core("deep", backend="dask")
    assert result.table.rows == 8
    assert "Read 4 files, some of them in subdirectories" in result.notes[0]


@pytest.mark.parametrize("pattern", ["", "/*/*/*.parquet"])
def test_hive_partitions_become_columns(client, tmp_path, pattern):
    frame = pd.DataFrame({"a": [0, 1] * 6, "zip": ["007", "7", None] * 4, "city": ["A/B"] * 6 + ["New York"] * 6})
    frame["d"] = frame["zip"].fillna("none") + frame["city"]
    frame.to_parquet(tmp_path / "run=1", partition_cols=["zip", "city"])
    result = rsr.reduce(f"{tmp_path}/run=1{pattern}", backend="dask", output=tmp_path / "out.csv")
    assert (result.reduct, result.dependency) == (["zip", "city"], 1)
    assert (result.table.attributes, result.table.decision) == (["a", "zip", "city"], "d")
    assert "The directory names define the columns zip, city" in result.notes[0]
    output = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert (output["zip"].fillna("none") + output["city"]).tolist() == output["d"].tolist()
    assert sorted(output["d"]) == sorted(frame["d"])


def test_partition_column_stored_in_the_files_is_not_duplicated(client, tmp_path):
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}/0.csv").write_text(f"year,a,d\n{year},p,x{year}\n{year},q,x{year}\n")
    result = rsr.reduce(tmp_path, backend="dask")
    assert (result.table.attributes, result.reduct) == (["year", "a"], ["year"])


@pytest.fixture(scope="module")
def s3_filesystem():
    """An S3 mock with one bucket. The machine's AWS and proxy settings are cleared, so requests reach only the mock."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        try:
            endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
            patch.setenv("AWS_ENDPOINT_URL", endpoint)
            patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
            filesystem = fsspec.filesystem("s3")
            filesystem.mkdir("tables")
            yield filesystem
        finally:
            server.stop()


def test_csv_object_is_read_in_byte_ranges(client, s3_filesystem, monkeypatch):
    monkeypatch.setattr(scheduling, "MAX_CHUNK_BYTES", 15_000)
    s3_filesystem.pipe("tables/loans.csv", LOANS_PATH.read_bytes())
    actual = rsr.core("s3://tables/loans.csv", backend="dask")
    expected = rsr.core(LOANS_PATH)
    assert (actual.core, actual.table) == (expected.core, expected.table)

    s3_filesystem.pipe("tables/loans.csv", LOANS_PATH.read_bytes().replace(b"L0500,", b"L0500,1,"))
    with pytest.raises(rsr.InputError, match=r"s3://tables/loans\.csv, line 501: found 12 fields"):
        rsr.core("s3://tables/loans.csv", backend="dask")


def test_hive_partitions_are_read_from_an_object_store(client, s3_filesystem):
    for history, rows in pd.read_csv(LOANS_PATH).groupby("history"):
        content = rows.drop(columns="history").to_parquet(index=False)
        s3_filesystem.pipe(f"tables/hive/history={history}/0.parquet", content)
    s3_filesystem.pipe("tables/hive/_SUCCESS", b"")
    expected = rsr.core(LOANS_PATH).core
    assert "history" in expected
    for url in ("s3://tables/hive", "s3://tables/hive/**/*.parquet"):
        result = rsr.core(url, backend="dask")
        assert (sorted(result.core), result.table.rows) == (sorted(expected), 600)


def test_compressed_objects_are_read(client, s3_filesystem):
    for day in (1, 2):
        s3_filesystem.pipe(f"tables/compressed/{day}.csv.gz", gzip.compress(f"a,d\np,x\nq,y{day}\n".encode()))
    result = rsr.core("s3://tables/compressed", backend="dask")
    assert (result.table.rows, result.full_dependency) == (4, 0.5)
    assert rsr.core("s3://tables/compressed").table == result.table


def test_object_listing_is_not_cached(s3_filesystem):
    s3_filesystem.pipe("tables/days/1.csv", b"a,d\n")
    assert list_input_files("s3://tables/days") == ["s3://tables/days/1.csv"]
    fsspec.filesystem("s3", skip_instance_cache=True).pipe("tables/days/2.csv", b"a,d\n")
    assert list_input_files("s3://tables/days") == ["s3://tables/days/1.csv", "s3://tables/days/2.csv"]


@pytest.mark.parametrize("url", ["s3://tables/none.csv", "s3://tables/none/*.csv", "s3://no-bucket/*.csv"])
def test_url_without_objects_is_an_error(s3_filesystem, url):
    with pytest.raises(rsr.InputError, match="no such table"):
        list_input_files(url)


def test_unknown_protocol_is_an_error():
    with pytest.raises(rsr.InputError, match="Protocol not known"):
        list_input_files("nostore://tables/a.csv")


def test_missing_protocol_package_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "absent_store", None)
    entry = {"class": "absent_store.Store", "err": "Install absent-store"}
    monkeypatch.setitem(known_implementations, "absent", entry)
    with pytest.raises(rsr.UsageError, match="Install absent-store"):
        list_input_files("absent://tables/a.csv")


def test_output_url_is_rejected():
    with pytest.raises(rsr.UsageError, match="not a URL"):
        rsr.reduce(LOANS_PATH, backend="dask", output="nostore://tables/out.csv")
