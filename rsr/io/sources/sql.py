"""Read-only access to a table or a query result in SQLite, DuckDB or PostgreSQL."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple
lazy import sqlite3

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from rsr.base.database_urls import POSTGRESQL_URL_PATTERN, is_database_url, redact_database_url
from rsr.base.errors import InputError, UsageError, import_extra
from rsr.base.formatting import format_list
from rsr.base.options import FileOptions, format_flag
from rsr.io import limits
from rsr.io.arrow import convert_to_arrow, convert_to_numpy
from rsr.io.raw_table import RawTable
lazy from rsr.io.formats.object_columns import convert_object_column
lazy from rsr.io.formats.typed_sources import read_arrow_table

_SIGNATURE_PATTERN = re.compile(rb"(?P<sqlite>SQLite format 3\x00)|(?P<duckdb>.{8}DUCK..\x00\x00)", re.DOTALL)
_SIGNATURE_BYTES = 16
_LOCK_TIMEOUT_SECONDS = 2
_CONNECT_TIMEOUT_SECONDS = 5
_BATCH_ROWS = 1 << 14
_BYTES_PER_PYTHON_CELL = 40
_MAX_LISTED_TABLES = 50
_MAX_DECIMAL_DIGITS = 38
_MAX_FINITE_DATE_FRACTION = 0.9995  # of the integer range; PostgreSQL's driver adds an epoch offset to infinity
_MEMORY_FIX = "Select fewer rows or columns with --sql-query."
_QUERY_FIX = "Check --sql-query: it must be one SELECT statement, and the connection is read-only."

_SQLITE_CATALOG_QUERY = """
    SELECT schema, name, TRUE, type = 'table' FROM pragma_table_list
    WHERE name NOT GLOB 'sqlite_*' AND type != 'shadow' ORDER BY name"""
_DUCKDB_CATALOG_QUERY = """
    SELECT table_schema, table_name, table_schema = current_schema(), table_type = 'BASE TABLE'
    FROM information_schema.tables ORDER BY ALL"""
_POSTGRESQL_CATALOG_QUERY = """
    SELECT nspname, relname, pg_table_is_visible(pg_class.oid), relkind IN ('r', 'p') AND NOT relispartition, (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY array_position(conkey, attnum))
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY(conkey)
        WHERE conrelid = pg_class.oid AND contype = 'p')
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)' ORDER BY 1, 2"""
_POSTGRESQL_SETUP_STATEMENTS = (
    "BEGIN READ ONLY",
    f"SET LOCAL lock_timeout = '{_LOCK_TIMEOUT_SECONDS}s'",
    "SET LOCAL synchronize_seqscans = off",  # Synchronized and parallel scans vary the row order.
    "SET LOCAL max_parallel_workers_per_gather = 0",
    "SET LOCAL client_encoding = 'UTF8'",
)
# By PostgreSQL type. The driver would send MONEY in cents, and fails on RECORD.
_POSTGRESQL_CASTS = {b"numeric": "", b"money": "::numeric", b"record": "::text"}
# DuckDB would export these to Arrow as raw bytes, wrapped around to negative numbers, or without the UTC offset.
_DUCKDB_TEXT_TYPES = frozenset({"BIT", "BIGNUM", "UHUGEINT", "TIME WITH TIME ZONE", "GEOMETRY"})
_DUCKDB_CONFIG = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",  # The default is a directory beside the database.
}


class _CatalogEntry(NamedTuple):
    """A table or view, as a row of a catalog query."""

    schema: str
    name: str
    is_in_search_path: bool
    is_base_table: bool
    primary_key: str | None = None  # quoted column names, if rows are not stored in a stable order

    @property
    def qualified_name(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def display_name(self) -> str:
        return self.name if self.is_in_search_path else self.qualified_name

    @property
    def query(self) -> str:
        return f"SELECT * FROM {_quote_identifier(self.schema)}.{_quote_identifier(self.name)}"


def detect_database(data: Any, options: FileOptions) -> str | None:
    """Return "url" if `data` is a database URL, "sqlite" or "duckdb" if it is the path of such a file, or else None.

    Raise UsageError if `options` select a table or a query, but `data` is not a database.
    """
    if isinstance(data, str | os.PathLike) and data != "-":
        if is_database_url(os.fspath(data)):
            return "url"
        if signature := _SIGNATURE_PATTERN.match(_read_signature(Path(data))):
            return signature.lastgroup
    for name in ("sql_table", "sql_query"):
        if getattr(options, name) is not None:
            raise UsageError(
                f"{format_flag(name)} requires a readable SQLite or DuckDB file, or a postgresql:// URL.\n"
                "Check the path, or remove the option."
            )
    return None


def _read_signature(path: Path) -> bytes:
    """Return the first bytes of `path`, or no bytes unless it is a readable regular file."""
    if path.is_file():
        with suppress(OSError), path.open("rb") as stream:
            return stream.read(_SIGNATURE_BYTES)
    return b""


def validate_not_a_database(prefix: bytes, source_name: str) -> None:
    """Raise InputError if `prefix`, the first bytes of a stream or of one of several files, is that of a database."""
    if _SIGNATURE_PATTERN.match(prefix):
        raise InputError("this is a database file", "Pass its own path, uncompressed.", source_name)


def read_database(location: str, kind: str, options: FileOptions) -> RawTable:
    """Return the table or query result that `options` select at `location`. `kind` is from `detect_database`."""
    source_name = redact_database_url(location)
    for name in ("format", "delimiter", "encoding", "sheet", "skip_rows", "header"):
        if (value := getattr(options, name)) not in (None, (), True if name == "header" else None):
            flag = format_flag(f"no_{name}" if value is False else name)
            raise UsageError(f"{flag} does not apply to the database {source_name}.\nRemove the option.")
    read_table = {"sqlite": _read_sqlite, "duckdb": _read_duckdb, "url": _read_postgresql}[kind]
    try:
        return read_table(location, source_name, options)
    except InputError as error:
        cause, fix = error.cause, error.fix
    raise InputError(cause, fix, source_name)  # Outside the handler: a driver's exception may contain the password.


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _format_subquery(query: str) -> str:
    """Return `query` in parentheses, where only a SELECT statement is valid. It may end in `;` or a comment."""
    return f"({query.rstrip().rstrip(';')}\n)"


def _choose_table(catalog_rows: Iterable[Sequence[Any]], table_name: str | None) -> _CatalogEntry:
    """Return the entry of `catalog_rows` called `table_name`; by default the only table, or else the only view."""
    entries = [_CatalogEntry(*row) for row in catalog_rows]
    if not entries:
        raise InputError("the database has no tables", "Check that it is the intended database.")
    if table_name is None:
        matches = [entry for entry in entries if entry.is_base_table] or entries
        cause = "the database has several tables"
    else:
        matches = [entry for entry in entries if entry.display_name == table_name]
        matches = matches or [entry for entry in entries if entry.qualified_name == table_name]
        cause = f"there is no table {table_name!r}; the database has"
    if len(matches) == 1:
        return matches[0]
    names = format_list([repr(entry.display_name) for entry in entries], _MAX_LISTED_TABLES)
    raise InputError(f"{cause}: {names}", "Choose one with --sql-table NAME, or pass --sql-query SQL.")


def _create_driver_error(error: Exception, options: FileOptions) -> InputError:
    """Return an InputError with the message of a driver's `error`, and the fix for it."""
    message = _format_driver_message(error)
    if re.search(r"is locked|set lock|lock timeout|different configuration", message):
        return InputError(f"the database is locked ({message})", "Retry when its writer has committed or closed it.")
    if options.sql_query is not None:
        return InputError(f"the query failed ({message})", _QUERY_FIX)
    return InputError(f"the database cannot be read ({message})", "Check it with the database's own client.")


def _format_driver_message(error: Exception) -> str:
    """Return the message of `error` on one line, without the driver's prefix and its copy of the query."""
    message = re.split(r"\n\s*(?:LINE \d+:|Query was:)|\. SQLSTATE:", str(error))[0]
    message = re.sub(
        r"^(?:[A-Z_]+: )?(?:\[libpq] )?(?:Failed to [\w ]+: )?(?:Execution error \S+ )?(?:ERROR: )?", "", message
    )
    return " ".join(message.split()).rstrip(".")


def _fetch_table(reader: pa.RecordBatchReader) -> pa.Table:
    """Return all batches of `reader`. Raise InputError before they exhaust the memory."""
    batches = []
    byte_count = 0
    for batch in reader:
        batches.append(batch)
        byte_count += batch.get_total_buffer_size()
        limits.validate_memory(2 * byte_count, "", _MEMORY_FIX)  # Encoding the columns makes a copy.
    return pa.Table.from_batches(batches, reader.schema)


def _convert_result(table: pa.Table, source_name: str) -> RawTable:
    """Return a driver's `table` as a raw table, with NUMERIC columns as decimals and intervals as durations."""
    for index, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type) or field.type == pa.date32():
            _validate_finite_dates(field.name, table.column(index))
        convert_cells: Callable[[pa.Array], pa.Array]
        if field.type == pa.month_day_nano_interval():
            convert_cells = _convert_intervals
        elif _get_opaque_type_name(field) == "numeric":
            convert_cells = _convert_numeric_texts
        else:
            continue
        table = table.set_column(index, field.name, convert_cells(table.column(index).combine_chunks()))
    return read_arrow_table(table, source_name)


def _validate_finite_dates(name: str, cells: pa.ChunkedArray) -> None:
    """Raise InputError if `cells` contain `infinity`, which the drivers send as an integer near overflow."""
    bit_width = cells.type.bit_width
    extremes = pc.min_max(cells.cast(f"int{bit_width}")).as_py().values()
    if any(abs(ticks or 0) > _MAX_FINITE_DATE_FRACTION * 2 ** (bit_width - 1) for ticks in extremes):
        fix = f"Replace it in --sql-query, for example with NULLIF({_quote_identifier(name)}, 'infinity')."
        raise InputError(f"column {name!r} has an infinite date", fix)


def _get_opaque_type_name(field: pa.Field) -> str | None:
    """Return the PostgreSQL type of `field` if Arrow has no equivalent."""
    return field.type.type_name if isinstance(field.type, pa.OpaqueType) else None


def _convert_intervals(cells: pa.Array) -> pa.Array:
    """Return the intervals `cells` as durations. A month has 30 days, as in both databases' comparisons."""
    parts = convert_to_numpy(cells, np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")]))
    days = 30 * parts["months"].astype(np.int64) + parts["days"]
    microseconds = days * 86_400_000_000 + parts["nanoseconds"] // 1000
    is_null = convert_to_numpy(cells.is_null().cast(pa.uint8()), bool)
    return convert_to_arrow(microseconds, is_null).view(pa.duration("us"))


def _convert_numeric_texts(cells: pa.Array) -> pa.Array:
    """Return NUMERIC `cells`, which the driver sends as text, as decimals; as text if no decimal type holds them."""
    texts = pc.if_else(pc.match_like(cells.storage, "nan"), pa.nulls(len(cells), pa.string()), cells.storage)
    fractions = pc.replace_substring_regex(texts.unique(), r"^[^.]*\.?", "")
    scale = pc.max(pc.binary_length(fractions)).as_py() or 0
    if scale <= _MAX_DECIMAL_DIGITS:
        with suppress(pa.ArrowInvalid):  # There is an infinity, or a value with too many digits.
            return texts.cast(pa.decimal128(_MAX_DECIMAL_DIGITS, scale))
    return texts


def _read_sqlite(path: str, source_name: str, options: FileOptions) -> RawTable:
    driver = import_extra("adbc_driver_sqlite.dbapi", "sql", "Reading SQLite")
    uri = f"{Path(path).absolute().as_uri()}?mode=ro"
    # The driver has its own copy of SQLite. Two copies release each other's file locks, so connections never overlap.
    try:
        with closing(sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, uri=True)) as connection:
            query = options.sql_query
            if query is None:  # A scan of a covering index would change the row order.
                query = _choose_table(connection.execute(_SQLITE_CATALOG_QUERY), options.sql_table).query
                query += " NOT INDEXED"
            # Accepts only one SELECT statement: `mode=ro` alone lets ATTACH and VACUUM INTO create files.
            connection.execute(f"SELECT * FROM {_format_subquery(query)} LIMIT 0")
        # The driver fails if a column's type changes after the first batch. Other errors recur below.
        with suppress(driver.Error, OSError), driver.connect(uri) as connection, connection.cursor() as cursor:
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(_BATCH_ROWS)})
            table = _fetch_table(cursor.execute(query).fetch_record_batch())
            if not _has_rounded_cells(table, cursor, query):
                return read_arrow_table(table, source_name)
        with closing(sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, uri=True)) as connection:
            connection.text_factory = lambda text: text.decode(errors="backslashreplace")
            return _fetch_mixed_types(connection.execute(query), source_name)
    except sqlite3.Error as error:
        raise _create_driver_error(error, options) from None


def _has_rounded_cells(table: pa.Table, cursor: Any, query: str) -> bool:
    """Return whether the SQLite driver may have rounded a cell of `table`, the result of `query`.

    It gives a column one type: a real among texts keeps 7 digits, and an integer among reals keeps 53 bits.
    """
    aliases = [f"c{index}" for index in range(table.num_columns)]
    text_types = []
    for alias, column in zip(aliases, table.columns, strict=True):
        if column.type == pa.float64() and pc.max(pc.abs(column)).as_py() >= 2**53:
            return True
        if column.type in (pa.string(), pa.binary()):
            text_types.append(f"typeof({alias})")
    if not text_types:
        return False
    cursor.execute(
        f"WITH rsr_result({', '.join(aliases)}) AS {_format_subquery(query)} "
        f"SELECT 1 FROM rsr_result WHERE 'real' IN ({', '.join(text_types)}) LIMIT 1"
    )
    return bool(cursor.fetch_arrow_table().num_rows)


def _fetch_mixed_types(cursor: sqlite3.Cursor, source_name: str) -> RawTable:
    """Return the rows of `cursor`, in which each cell keeps its own type."""
    names = [name for name, *_ in cursor.description]
    columns: list[list[Any]] = [[] for _ in names]
    while rows := cursor.fetchmany(_BATCH_ROWS):
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            column += cells
        limits.validate_memory(len(columns) * len(columns[0]) * _BYTES_PER_PYTHON_CELL, source_name, _MEMORY_FIX)
    return RawTable(source_name, tuple(map(convert_object_column, names, columns, strict=True)))


def _read_duckdb(path: str, source_name: str, options: FileOptions) -> RawTable:
    duckdb = import_extra("duckdb", "sql", "Reading DuckDB")
    try:
        with duckdb.connect(Path(path).absolute(), read_only=True, config=_DUCKDB_CONFIG) as connection:
            connection.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
            connection.execute("SET TimeZone = 'UTC'")
            query = options.sql_query
            is_table_scan = False
            if query is None:
                entry = _choose_table(connection.execute(_DUCKDB_CATALOG_QUERY).fetchall(), options.sql_table)
                query, is_table_scan = entry.query, entry.is_base_table
            if [statement.type for statement in connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
                raise InputError("the query is not one SELECT statement", _QUERY_FIX)
            if not is_table_scan:  # Parallel joins and aggregates vary the row order.
                connection.execute("SET threads = 1")
            table = _fetch_table(_cast_duckdb_columns(connection.sql(query)).to_arrow_reader())
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB replaces the exception of a signal handler.
            raise KeyboardInterrupt from None
        raise
    except (duckdb.Error, OSError) as error:
        raise _create_driver_error(error, options) from None
    return _convert_result(table, source_name)


def _cast_duckdb_columns(relation: Any) -> Any:
    """Return `relation` with its columns of `_DUCKDB_TEXT_TYPES` cast to text."""
    casts = ["::VARCHAR" * (str(data_type).partition("(")[0] in _DUCKDB_TEXT_TYPES) for data_type in relation.types]
    columns = enumerate(zip(relation.columns, casts, strict=True), 1)
    expressions = [f"#{position}{cast} AS {_quote_identifier(name)}" for position, (name, cast) in columns]
    return relation.project(", ".join(expressions)) if any(casts) else relation


def _read_postgresql(url: str, source_name: str, options: FileOptions) -> RawTable:
    if not POSTGRESQL_URL_PATTERN.fullmatch(url):
        raise InputError(
            "this is not a valid postgresql:// URL",
            "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with @, / and ? in a value as %40, %2F and %3F. "
            "For SQLite and DuckDB, pass the file's path; other databases are not supported.",
        )
    driver = import_extra("adbc_driver_postgresql.dbapi", "sql", "Reading PostgreSQL")
    try:
        with _connect_postgresql(driver, url) as connection, connection.cursor() as cursor:
            for statement in _POSTGRESQL_SETUP_STATEMENTS:
                cursor.execute(statement)
            query = options.sql_query
            if query is None:
                entry = _choose_table(cursor.execute(_POSTGRESQL_CATALOG_QUERY).fetchall(), options.sql_table)
                query = f"{entry.query} ORDER BY {entry.primary_key}" if entry.primary_key else entry.query
            table = _fetch_table(cursor.execute(_cast_opaque_columns(cursor, query)).fetch_record_batch())
    except (driver.Error, OSError, pa.ArrowInvalid) as error:
        raise _create_driver_error(error, options) from None
    return _convert_result(table, source_name)


def _connect_postgresql(driver: Any, url: str) -> Any:
    """Return a connection of `driver` to `url`, with a default timeout."""
    if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
        url = f"{url.rstrip('?&')}{'&' if '?' in url.rstrip('?') else '?'}connect_timeout={_CONNECT_TIMEOUT_SECONDS}"
    try:
        return driver.connect(url, autocommit=True)
    except driver.Error as error:
        message = _format_driver_message(error)
    if not message.startswith(("connection to server", "could not translate host name")):
        message = re.sub(r'".*"', '"..."', message)  # For an invalid URL, libpq quotes a part that may be the password.
    raise InputError(f"cannot connect ({message})", "Check the URL, and that the server is running.")


def _cast_opaque_columns(cursor: Any, query: str) -> str:
    """Return `query` with casts to text for types such as UUID and INET, which the driver would send as raw bytes."""
    subquery = _format_subquery(query)
    schema = cursor.adbc_execute_schema(f"SELECT * FROM {subquery} AS result")
    if not schema.names:
        raise InputError("the table has no columns", "Choose another table or query.")
    aliases = [f"c{index}" for index in range(len(schema))]
    expressions = []
    for alias, field in zip(aliases, schema, strict=True):
        type_name = (field.metadata or {}).get(b"POSTGRESQL:type", b"")
        cast = _POSTGRESQL_CASTS.get(type_name, "::text" if _get_opaque_type_name(field) else "")
        expressions.append(f"{alias}{cast} AS {_quote_identifier(field.name)}")
    return f"SELECT {', '.join(expressions)} FROM {subquery} AS result({', '.join(aliases)})"
