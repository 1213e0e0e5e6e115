"""Zstandard files, zip archives, and the formats that can be read but not written."""

import gzip
import io
import zipfile
from compression import zstd

import pytest
from support import run_cli, run_cli_json

import rsr
from rsr.io import limits

TABLE = b"size,colour,d\nbig,red,p\nbig,blue,q\nsmall,red,p\nsmall,blue,q\n"


def build_archive(members):
    """Return a zip archive of `members`, a mapping of names to contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_zstandard_file_is_read_and_written(write, tmp_path):
    output_path = tmp_path / "reduced.csv.zst"
    assert run_cli("reduce", write(zstd.compress(TABLE), "t.csv.zst"), "-o", output_path).exit_code == 0
    assert zstd.decompress(output_path.read_bytes()) == b"colour,d\nred,p\nblue,q\nred,p\nblue,q\n"


@pytest.mark.parametrize(
    "members",
    [
        {"t.csv": TABLE},
        {"export/": b"", "export/t.txt": TABLE, "__MACOSX/export/._t.csv": b"\0", "export/.DS_Store": b"\0"},
        {"./t.csv.gz": gzip.compress(TABLE)},
        {"t.jsonl": '{"colour": "red", "d": "p"}\n{"colour": "blue", "d": "q"}\n' * 2},
    ],
    ids=["csv", "hidden members", "compressed member", "jsonl"],
)
def test_archive_with_one_table_is_read(write, members):
    archive = build_archive(members)
    assert rsr.reduce(write(archive, "download.zip")).reduct == ["colour"]
    assert run_cli_json("reduce", "-", stdin=archive)["reduct"] == ["colour"]


def test_note_lists_the_other_members(write):
    result = rsr.reduce(write(build_archive({"README.txt": "Sizes and colours", "t.csv": TABLE}), "t.zip"))
    assert "Read t.csv from the archive, and not README.txt." in result.notes


def test_workbook_is_read_from_archive_and_under_its_suffix(write, tmp_path):
    run_cli("reduce", write(TABLE), "-o", tmp_path / "t.xlsx")
    workbook = (tmp_path / "t.xlsx").read_bytes()
    assert rsr.reduce(write(build_archive({"t.xlsx": workbook}), "archive.zip")).reduct == ["colour"]
    assert rsr.reduce(write(workbook, "workbook.zip")).reduct == ["colour"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("t.zip", build_archive({"a.csv": TABLE, "b.tsv": TABLE}), "holds 2 tables: a.csv, b.tsv"),
        ("t.zip", build_archive({".hidden.csv": TABLE}), "holds no table"),
        ("t.zip", build_archive({"t.csv": TABLE})[:-30], "cannot be decompressed"),
        ("t.csv.zip", TABLE, "cannot be decompressed"),
        ("t.csv.zst", TABLE, "cannot be decompressed"),
        ("t.csv.zst", zstd.compress(TABLE)[:-5], "cannot be decompressed"),
    ],
    ids=["two tables", "no table", "truncated zip", "not zip", "not zstd", "truncated zstd"],
)
def test_invalid_archive_is_rejected(write, name, content, expected):
    with pytest.raises(rsr.InputError, match=expected):
        rsr.reduce(write(content, name))


@pytest.mark.parametrize(("field_offset", "value", "expected"), [(8, 1, "encrypted"), (10, 9, "cannot be extracted")])
def test_unsupported_archive_is_rejected(write, field_offset, value, expected):
    archive = bytearray(build_archive({"t.csv": TABLE}))
    archive[archive.index(b"PK\1\2") + field_offset] = value  # the flags or the method in the central directory
    with pytest.raises(rsr.InputError, match=expected):
        rsr.reduce(write(bytes(archive), "t.zip"))


def test_archive_size_is_checked_before_extraction_ends(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1 << 20)
    monkeypatch.setattr(limits, "get_memory_limit", lambda: 200 << 20)
    # At 64 bytes per row, all 10 million rows need 0.6 GB. Without extrapolation the message would say 0.2 GB.
    with pytest.raises(rsr.InputError, match=r"needs about 0\.6 GB"):
        rsr.reduce(write(build_archive({"t.csv": b"a,d\n" + b"x,k\n" * 10_000_000}), "t.zip"))


@pytest.mark.parametrize("name", ["o.jsonl", "o.ndjson", "o.xls", "o.ods", "o.zip", "o.csv.zip", "o.parquet.zst"])
def test_output_format_without_writer_is_rejected(write, tmp_path, name):
    result = run_cli("reduce", write(TABLE), "-o", tmp_path / name)
    assert result.exit_code == 2
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["jan.zip", "jan.csv.zip", "2024.01.ZIP"])
def test_directory_includes_archives(write, tmp_path, name):
    write(TABLE, "feb.csv")
    write(build_archive({"jan.csv": TABLE}), name)
    assert rsr.reduce(tmp_path).table.rows == 8
