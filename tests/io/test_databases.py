"""Reading SQLite, DuckDB and PostgreSQL. Every URL names a socket directory that the test owns."""

import json
import os
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import count
from pathlib import Path
from urllib.parse import quote

import adbc_driver_postgresql.dbapi
import duckdb
import pytest
from support import run_cli, run_cli_json

import rsr
from benchmarks.postgresql_server import PASSWORD, USER, build_url, find_server_directory, run_server
from rsr.base.options import FileOptions
from rsr.io import limits
from rsr.io.read import read_raw_table
from rsr.io.sources import sql

ROWS = [(colour, size, "yes" if colour == "red" else "no") for colour in ("red", "blue") for size in (1, 2, 3)] * 4
CREATE_ITEMS = (
    "CREATE TABLE items (colour TEXT, size INTEGER, sold TEXT)",
    f"INSERT INTO items VALUES {', '.join(map(str, ROWS))}",
)
ITEMS_CSV = "colour,size,sold\n" + "".join(f"{colour},{size},{sold}\n" for colour, size, sold in ROWS)
DATABASE_NUMBERS = count()

only_sqlite = pytest.mark.parametrize("engine", ["sqlite"])
only_duckdb = pytest.mark.parametrize("engine", ["duckdb"])
only_postgresql = pytest.mark.parametrize("engine", ["postgresql"])


@pytest.fixture(autouse=True)
def clear_libpq_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def socket_directory():
    if not find_server_directory():
        pytest.skip("the PostgreSQL server programs (initdb, pg_ctl) are not installed")
    with run_server() as directory:
        yield directory


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def engine(request):
    return request.param


@contextmanager
def connect_writer(engine, location):
    """Yield a function that executes a statement at `location`, in autocommit mode."""
    if engine == "postgresql":
        with (
            adbc_driver_postgresql.dbapi.connect(location, autocommit=True) as connection,
            connection.cursor() as cursor,
        ):
            yield cursor.execute
    else:
        connection = duckdb.connect(location) if engine == "duckdb" else sqlite3.connect(location, autocommit=True)
        with closing(connection):
            yield connection.execute


@pytest.fixture
def create_database(engine, request, tmp_path):
    """Return a function that runs statements in a new database of `engine`, and returns its path or URL."""

    def run_statements(*statements):
        name = f"shop{next(DATABASE_NUMBERS)}"
        location = str(tmp_path / f"{name} #%.db")
        if engine == "postgresql":
            directory = request.getfixturevalue("socket_directory")
            with connect_writer(engine, build_url(directory)) as execute:
                execute(f"CREATE DATABASE {name}")
            location = build_url(directory, database=name)
        with connect_writer(engine, location) as execute:
            for statement in statements:
                execute(statement)
        return location

    return run_statements


def read_cells(location, **options):
    table = read_raw_table(location, FileOptions(**options))
    return {column.name: column.expand_cells().to_pylist() for column in table.columns}


def assert_cli_error(*arguments, expected_text, expected_status=3):
    result = run_cli(*arguments)
    assert result.exit_code == expected_status, result.output
    assert expected_text in result.stderr
    assert PASSWORD not in result.output


@pytest.mark.parametrize("command", ["reduce", "core", "reducts", "describe", "select", "rules"])
def test_result_equals_that_of_csv(create_database, write, command):
    actual = run_cli_json(command, create_database(*CREATE_ITEMS))
    expected = run_cli_json(command, write(ITEMS_CSV))
    for key in expected.keys() - {"timings", "reading", "encodings"}:
        assert actual[key] == expected[key]


def test_several_tables_are_listed(create_database):
    database = create_database(*CREATE_ITEMS, "CREATE TABLE staff (name TEXT)")
    assert_cli_error("reduce", database, expected_text="several tables: 'items', 'staff'")
    assert_cli_error("reduce", database, "--sql-table", "x", expected_text="no table 'x'; the database has: 'items'")
    assert_cli_error("reduce", database, "--sql-table", "staff", expected_text="no data rows")
    assert rsr.reduce(database, sql_table="items").reduct == ["colour"]


def test_database_without_tables_is_an_error(create_database):
    assert_cli_error("reduce", create_database(CREATE_ITEMS[0], "DROP TABLE items"), expected_text="has no tables")


def test_view_is_read_only_by_name(create_database):
    database = create_database(*CREATE_ITEMS, "CREATE VIEW sizes AS SELECT size FROM items")
    assert list(read_cells(database)) == ["colour", "size", "sold"]
    assert read_cells(database, sql_table="sizes") == {"size": [1, 2, 3] * 8}


@pytest.mark.parametrize("name", ['a"; DROP TABLE items; --', "Order", "a.b", "größe ? $1 %s"])
def test_table_name_is_quoted(create_database, name):
    identifier = '"' + name.replace('"', '""') + '"'
    database = create_database(*CREATE_ITEMS, f"CREATE TABLE {identifier} AS SELECT 7 AS {identifier}")
    assert read_cells(database, sql_table=name) == {name: [7]}


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_table_in_another_schema_has_a_qualified_name(create_database):
    database = create_database(*CREATE_ITEMS, "CREATE SCHEMA old", "CREATE TABLE old.items AS SELECT 7 AS size")
    assert read_cells(database, sql_table="old.items") == {"size": [7]}
    assert len(read_cells(database, sql_table="items")) == 3


@pytest.mark.parametrize("ending", ["", ";\n", " -- comment"])
def test_query_keeps_its_order_and_duplicate_names(create_database, ending):
    query = f"WITH s AS (SELECT DISTINCT size FROM items) SELECT size, 'x' AS size FROM s ORDER BY 1 DESC{ending}"
    assert read_cells(create_database(*CREATE_ITEMS), sql_query=query) == {"size": [3, 2, 1], "size_2": ["x"] * 3}


def test_null_and_stored_types_are_kept(create_database):
    database = create_database(
        "CREATE TABLE t (code TEXT, big BIGINT, ratio DOUBLE PRECISION)",
        f"INSERT INTO t VALUES ('007', {2**53 + 1}, 0.25), (NULL, NULL, NULL), ('', 1, 1)",
    )
    assert read_cells(database) == {"code": ["007", None, ""], "big": [2**53 + 1, None, 1], "ratio": [0.25, None, 1]}


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_decimal_temporal_and_uuid_types_are_kept(create_database):
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    database = create_database(
        "CREATE TYPE mood AS ENUM ('sad', 'glad')",
        "CREATE TABLE t (a NUMERIC(30, 3), b DATE, c TIMESTAMPTZ, d INTERVAL, e UUID, f BOOLEAN, g mood)",
        "INSERT INTO t VALUES (12345678901234567890.125, '2024-02-29', '2024-01-01 12:00:00+02', "
        f"'1 month 2 days 3 seconds', '{uuid}', TRUE, 'glad'), (NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
    )
    expected_row = [
        Decimal("12345678901234567890.125"),
        date(2024, 2, 29),
        datetime(2024, 1, 1, 10, tzinfo=UTC),
        timedelta(days=32, seconds=3),
        uuid,
        True,
        "glad",
    ]
    assert list(read_cells(database).values()) == [[cell, None] for cell in expected_row]


@only_postgresql
def test_postgresql_numeric_values_are_exact(create_database):
    database = create_database(
        "CREATE TABLE t (scaled NUMERIC, special NUMERIC, long NUMERIC, address INET, price MONEY)",
        "INSERT INTO t VALUES (1.500, 'NaN', 1e40, '192.0.2.0/24', 1.25), (-2, 1.5, 1e40 + 1, NULL, NULL)",
    )
    assert read_cells(database) == {
        "scaled": [Decimal("1.5"), -2],
        "special": [None, Decimal("1.5")],
        "long": [str(10**40), str(10**40 + 1)],
        "address": ["192.0.2.0/24", None],
        "price": [Decimal("1.25"), None],
    }


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
@pytest.mark.parametrize("literal", ["DATE 'infinity'", "TIMESTAMP 'infinity'", "TIMESTAMPTZ '-infinity'"])
def test_infinite_date_is_an_error(create_database, literal):
    database = create_database(f"CREATE TABLE t AS SELECT {literal} AS expires")
    assert_cli_error("reduce", database, expected_text="column 'expires' has an infinite date")


@only_sqlite
@pytest.mark.parametrize("batch_rows", [1, 100])
@pytest.mark.parametrize(
    ("literals", "expected"),
    [
        (["NULL", "'a'"], [None, "a"]),
        (["1", "2.5"], [1, 2.5]),
        (["1", "'many'"], ["1", "many"]),
        (["0.123456789", "0.123456788", "'low'"], ["0.123456789", "0.123456788", "low"]),
        (["'low'", "0.1 + 0.2", "0.3"], ["low", "0.30000000000000004", "0.3"]),
        (["0.5", str(2**53 + 1)], ["0.5", str(2**53 + 1)]),
        (["1", "x'ff'", "CAST(x'e9' AS TEXT)"], ["1", "\\xff", "\\xe9"]),
    ],
)
def test_sqlite_column_of_mixed_types_keeps_its_values(create_database, monkeypatch, batch_rows, literals, expected):
    monkeypatch.setattr(sql, "_BATCH_ROWS", batch_rows)
    database = create_database("CREATE TABLE t (a)", f"INSERT INTO t VALUES ({'), ('.join(literals)})")
    assert read_cells(database) == {"a": expected}


@only_sqlite
def test_sqlite_columns_of_one_type_are_fetched_as_arrow(create_database, monkeypatch):
    monkeypatch.setattr(sql, "_fetch_mixed_types", pytest.fail)
    assert read_cells(create_database(*CREATE_ITEMS))["size"] == [1, 2, 3] * 8


@only_sqlite
def test_sqlite_reads_committed_rows_of_an_open_wal(create_database):
    database = create_database("PRAGMA journal_mode = WAL", "CREATE TABLE t (a)")
    with run_writer_process("sqlite3.connect(path, autocommit=True)", database, "INSERT INTO t VALUES (7)"):
        assert read_cells(database) == {"a": [7]}


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_row_order_is_independent_of_updates_and_indexes(create_database):
    database = create_database(
        'CREATE TABLE t ("Key" INTEGER PRIMARY KEY, a INTEGER)',
        "INSERT INTO t VALUES (1, 9), (2, 8), (3, 7)",
        "CREATE INDEX by_a ON t (a)",
        'UPDATE t SET a = 10 WHERE "Key" = 1',
    )
    assert read_cells(database) == {"Key": [1, 2, 3], "a": [10, 8, 7]}


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM items",
        "DELETE FROM items RETURNING *",
        "WITH d AS (DELETE FROM items RETURNING *) SELECT * FROM d",
        "SELECT 1; COMMIT; DROP TABLE items",
        "VACUUM INTO '{directory}/copy.db'",
        "ATTACH '{directory}/new.db' AS other",
        "COPY items TO '{directory}/items.csv'",
        "",
    ],
)
def test_query_cannot_write(create_database, tmp_path, query):
    database = create_database(*CREATE_ITEMS)
    files_before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_cli_error("reduce", database, "--sql-query", query.format(directory=tmp_path), expected_text="one SELECT")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files_before
    assert len(read_cells(database)["size"]) == len(ROWS)


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_function_in_a_query_cannot_write(create_database):
    database = create_database("CREATE SEQUENCE counter")
    assert_cli_error("reduce", database, "--sql-query", "SELECT nextval('counter')", expected_text="read-only")


@only_duckdb
def test_duckdb_query_has_no_external_access(create_database, write):
    database = create_database(*CREATE_ITEMS)
    query = f"SELECT * FROM read_csv('{write(ITEMS_CSV)}')"
    assert_cli_error("reduce", database, "--sql-query", query, expected_text="disabled by configuration")
    query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    assert read_cells(database, sql_query=query) == {"value": ["false", "false"]}


def test_invalid_query_reports_the_cause(create_database):
    database = create_database(*CREATE_ITEMS)
    assert_cli_error("reduce", database, "--sql-query", "SELECT weight FROM items", expected_text="weight")
    overflow_query = f"SELECT abs(-{2**63 - 1} - CAST(size = 3 AS INTEGER)) FROM items"
    assert_cli_error("reduce", database, "--sql-query", overflow_query, expected_text="the query failed")


@contextmanager
def run_writer_process(connect_expression, path, statement):
    """Execute `statement` in another process, whose connection to `path` stays open during the block."""
    script = (
        f"import sys, sqlite3, duckdb; path = sys.argv[1]; connection = {connect_expression}; "
        "connection.execute(sys.argv[2]); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, path, statement]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield


@pytest.mark.parametrize(
    ("engine", "module", "statement"), [("sqlite", "sqlite3", "BEGIN EXCLUSIVE"), ("duckdb", "duckdb", "BEGIN")]
)
def test_locked_file_is_an_error(create_database, module, statement):
    database = create_database(*CREATE_ITEMS)
    with run_writer_process(f"{module}.connect(path)", database, statement):
        assert_cli_error("reduce", database, expected_text="the database is locked")


@only_postgresql
def test_locked_postgresql_table_is_an_error(create_database, engine):
    database = create_database(*CREATE_ITEMS)
    with connect_writer(engine, database) as execute:
        execute("BEGIN")
        execute("LOCK TABLE items")
        assert_cli_error("reduce", database, expected_text="the database is locked")


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_truncated_file_is_an_error(create_database):
    path = Path(create_database(*CREATE_ITEMS))
    path.write_bytes(path.read_bytes()[:200])
    assert_cli_error("reduce", path, expected_text="the database cannot be read")


def test_result_beyond_the_memory_limit_is_an_error(create_database, monkeypatch):
    monkeypatch.setattr(limits, "get_memory_limit", lambda: 100)
    assert_cli_error("reduce", create_database(*CREATE_ITEMS), expected_text="Select fewer rows or columns")


def test_server_that_is_down_is_an_error(tmp_path_factory):
    url = build_url(tmp_path_factory.mktemp("down"))
    assert_cli_error("reduce", url, expected_text="cannot connect (connection to server on socket")


def test_invalid_password_is_an_error(socket_directory):
    url = build_url(socket_directory, f"{USER}:{PASSWORD}x")
    assert_cli_error("reduce", url, expected_text="password authentication failed")


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://ann:Zq7Xk9@{host}/shop?host={host}",
        "postgres://{host}/shop?host={host}&password=Zq7Xk9&sslpassword=Zq7Xk9",
        "postgresql://{host}/shop?host={host}&pass%77ord=Zq7Xk9",
        "postgresql://{host}/shop?host={host}&password=Zq7&Xk9",
        "postgresql://{host}/shop?host={host}&password=Zq7&Xk9=1",
        "postgresql://{host}/shop?host={host}&password=Zq7@Xk9",
        "postgresql://{host}/shop&password=Zq7Xk9",
        *(f"postgresql://ann:Zq7{character}Xk9@{{host}}/shop?host={{host}}" for character in '@/?#%: "\n'),
        "postgresql+psycopg://ann:Zq7Xk9@{host}/shop?host={host}",
        "mysql://ann:Zq7Xk9@{host}/shop?host={host}",
    ],
)
def test_password_is_in_no_exception(tmp_path_factory, template):
    url = template.format(host=quote(str(tmp_path_factory.mktemp("down")), safe=""))
    with pytest.raises(rsr.InputError) as raised:
        rsr.reduce(url)
    assert raised.value.__context__ is None
    text = "".join(traceback.format_exception(raised.value)) + repr(raised.value)
    assert "Zq7" not in text
    assert "Xk9" not in text


@pytest.mark.parametrize(
    "arguments",
    [
        "reduce table.csv URL",
        "predict URL table.csv",
        "track show URL",
        "compare URL URL",
        "reduce URL --sheet 1",
        "URL",
    ],
)
def test_password_is_in_no_usage_error(tmp_path, arguments):
    result = run_cli(*(build_url(tmp_path) if word == "URL" else word for word in arguments.split()))
    assert result.exit_code in (2, 3)
    assert PASSWORD not in result.output


@only_postgresql
@pytest.mark.parametrize("is_in_query_string", [False, True])
def test_password_is_in_no_output(create_database, tmp_path, is_in_query_string):
    urls = [create_database(*CREATE_ITEMS) for _ in range(2)]
    if is_in_query_string:
        urls = [f"{url.replace(f':{PASSWORD}', '')}&password={PASSWORD}" for url in urls]
    for arguments in [
        ("reduce", urls[0], "--json", "--report", tmp_path / "report.html"),
        ("rules", urls[0], "-o", tmp_path / "rules.json"),
        ("compare", *urls, "--methods", "entropy", "-o", tmp_path / "scores.csv"),
        ("compare", *urls, "--methods", "entropy", "--json"),
        ("track", "init", tmp_path / "state.rsr", urls[0]),
        ("track", "update", tmp_path / "state.rsr", "--add-rows", urls[1], "--sql-table", "items"),
    ]:
        result = run_cli(*arguments)
        assert result.exit_code == 0, result.output
        assert PASSWORD not in result.output
    assert [path.name for path in tmp_path.iterdir() if PASSWORD.encode() in path.read_bytes()] == []
    assert f"postgresql://{USER}@/shop" in (tmp_path / "report.html").read_text()
    assert PASSWORD not in repr(rsr.read_table(urls[0]))


@pytest.mark.parametrize("is_trained_on_database", [False, True])
def test_batch_may_come_from_another_kind_of_source(create_database, write, tmp_path, is_trained_on_database):
    database = (create_database(*CREATE_ITEMS, "CREATE TABLE staff (name TEXT)"), "--sql-table", "items")
    file = (write(ITEMS_CSV.replace(",", ";") + "exported today\n"), "--skip-rows", "-1")
    training, batch = (database, file) if is_trained_on_database else (file, database)
    rules = write(json.dumps(run_cli_json("rules", *training, "--algorithm", "reduct")), "rules.json")
    predictions = run_cli("predict", rules, *batch, "-o", "-").stdout.splitlines()
    assert [line.split(",")[4] for line in predictions[1:]] == [sold for *_, sold in ROWS]
    reduction = write(json.dumps(run_cli_json("reduce", *training)), "reduction.json")
    assert run_cli("apply", reduction, *batch, "-o", "-").stdout.splitlines()[:2] == ["colour,sold", "red,yes"]
    assert run_cli_json("check", *batch, "--result", reduction)["ok"]
    run_cli_json("track", "init", tmp_path / "state.rsr", *training)
    assert run_cli_json("track", "update", tmp_path / "state.rsr", "--add-rows", *batch)["table"]["rows"] == 48


def test_dask_refuses_a_database(create_database):
    arguments = ("reduce", create_database(*CREATE_ITEMS), "--backend", "dask")
    assert_cli_error(*arguments, expected_text="--backend dask cannot read a database", expected_status=2)


@only_sqlite
def test_inapplicable_options_are_usage_errors(create_database, write):
    database = create_database(*CREATE_ITEMS)
    for arguments, expected_text in [
        ((database, "--sql-table", "items", "--sql-query", "SELECT 1"), "not both"),
        ((database, "--no-header"), "--no-header does not apply to the database"),
        ((database, "--skip-rows", "1"), "--skip-rows does not apply to the database"),
        ((write(ITEMS_CSV), "--sql-table", "items"), "--sql-table requires"),
        ((write(ITEMS_CSV), "--sql-query", "SELECT 1", "--backend", "dask"), "--sql-query requires"),
    ]:
        assert_cli_error("reduce", *arguments, expected_text=expected_text, expected_status=2)
    with pytest.raises(rsr.UsageError, match="Pass sql_table to read_table"):
        rsr.reduce(rsr.read_table(database), sql_table="items")


@only_sqlite
def test_database_on_standard_input_is_refused(create_database):
    result = run_cli("reduce", "-", stdin=Path(create_database(*CREATE_ITEMS)).read_bytes())
    assert result.exit_code == 3
    assert "is a database" in result.stderr


def test_streamed_batch_rejects_sql_options(write, tmp_path):
    reduction = write(json.dumps(run_cli_json("reduce", write(ITEMS_CSV))), "reduction.json")
    arguments = ("apply", reduction, tmp_path / "*.csv", "--sql-table", "items", "-o", "-")
    assert_cli_error(*arguments, expected_text="--sql-table requires", expected_status=2)


def test_text_that_resembles_a_signature_is_csv(write):
    assert list(read_cells(write("id,name,DUCK,sold\n1,a,2,yes\n"))) == ["id", "name", "DUCK", "sold"]


@only_duckdb
@pytest.mark.parametrize(
    ("type_name", "expected"),
    [
        ("BIT", ["101", "0101"]),
        ("BIGNUM", ["123", str(-(10**50))]),
        ("UHUGEINT", ["1", str(2**128 - 1)]),
        ("TIMETZ", ["10:00:00+02", "10:00:00-05"]),
        ("GEOMETRY", ["POINT (1 2)", "POINT (3 4)"]),
    ],
)
def test_duckdb_types_that_arrow_lacks_are_text(create_database, type_name, expected):
    rows = f"('{expected[0]}', 1), ('{expected[1]}', 2), (NULL, 3)"
    database = create_database(f"CREATE TABLE t (a {type_name}, b INTEGER)", f"INSERT INTO t VALUES {rows}")
    assert read_cells(database) == {"a": [*expected, None], "b": [1, 2, 3]}
    cells = read_cells(database, sql_query="SELECT a, b AS a FROM t ORDER BY b DESC;")
    assert cells == {"a": [None, *reversed(expected)], "a_2": [3, 2, 1]}
