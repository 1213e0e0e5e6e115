"""Compares a run on a database table with its driver's own fetch plus the run on Parquet.

Usage of the child processes: python -m benchmarks.databases store|fetch ENGINE LOCATION [CSV_PATH]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

lazy import adbc_driver_postgresql.dbapi as postgresql_driver
lazy import adbc_driver_sqlite.dbapi as sqlite_driver
lazy import duckdb
lazy import pyarrow.csv as arrow_csv
lazy import pyarrow.parquet as pq

from benchmarks.measure import ensure_table, measure_process, measure_rsr, measure_script, print_header, print_row
from benchmarks.postgresql_server import build_url, find_server_directory, run_server
from benchmarks.shapes import format_table_label

TABLE_NAMES = ("long", "continuous")
TARGET_RATIO = 1.5


def open_connection(engine: str, location: str):
    if engine == "DuckDB":
        return duckdb.connect(location)
    return (sqlite_driver if engine == "SQLite" else postgresql_driver).connect(location)


def store_table(engine: str, location: str, csv_path: str) -> None:
    """Store the rows of `csv_path` at `location`: as a Parquet file, or as the table `cases` of `engine`."""
    table = arrow_csv.read_csv(csv_path)
    if engine == "Parquet":
        pq.write_table(table, location)
        return
    with open_connection(engine, location) as connection, connection.cursor() as cursor:
        if engine == "DuckDB":
            cursor.from_arrow(table).create("cases")
        else:
            cursor.adbc_ingest("cases", table, mode="replace")
            connection.commit()


def fetch_table(engine: str, location: str) -> None:
    """Fetch the table `cases` at `location` as Arrow, with the driver's defaults."""
    with open_connection(engine, location) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM cases")
        (cursor.to_arrow_table if engine == "DuckDB" else cursor.fetch_arrow_table)()


def compare_engines(table_name: str, server_locations: dict[str, str]) -> None:
    """Print a row for `table_name` in each file database, and in each of `server_locations`."""
    csv_path = ensure_table(table_name)
    with TemporaryDirectory() as directory:
        parquet_path = Path(directory, "cases.parquet")
        measure_script("databases", "store", "Parquet", parquet_path, csv_path)
        parquet_run = measure_rsr("reduce", parquet_path, "-m", "entropy")
        file_locations = {engine: Path(directory, f"bench.{engine.lower()}") for engine in ("SQLite", "DuckDB")}
        for engine, location in (file_locations | server_locations).items():
            measure_script("databases", "store", engine, location, csv_path)
            fetch_run = measure_process(sys.executable, "-m", "benchmarks.databases", "fetch", engine, location)
            database_run = measure_rsr("reduce", location, "-m", "entropy")
            runs = (fetch_run, parquet_run, database_run)
            ratio = database_run.seconds / (fetch_run.seconds + parquet_run.seconds)
            has_failure = any(run.output is None for run in runs)
            print_row(format_table_label(table_name), engine, *runs, "-" if has_failure else f"{ratio:.2f}x")


def run_suite() -> None:
    """Print the whole-process times for each of `TABLE_NAMES`. PostgreSQL is skipped if it is not installed."""
    headers = ("table", "database", "driver's fetch", "run on Parquet", "run on the database", "ratio to their sum")
    print_header(f"Databases: `reduce -m entropy`; the target ratio is at most {TARGET_RATIO}", *headers)
    for table_name in TABLE_NAMES:
        if find_server_directory():
            with run_server() as socket_directory:
                compare_engines(table_name, {"PostgreSQL": build_url(socket_directory)})
        else:
            compare_engines(table_name, {})
            print_row(format_table_label(table_name), "PostgreSQL", "not installed", "-", "-", "-")


if __name__ == "__main__":
    {"store": store_table, "fetch": fetch_table}[sys.argv[1]](*sys.argv[2:])
