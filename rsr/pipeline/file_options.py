"""Validation of the options that split a file into cells. An option that does not apply is an error."""

from rsr.base.errors import UsageError
from rsr.base.options import FileOptions, format_flag
from rsr.io.raw_table import RawTable
from rsr.preprocessing.dataset import Dataset

_LAYOUT_OPTIONS = ("format", "header", "delimiter", "encoding", "sheet", "skip_rows", "sql_table", "sql_query")
# For each format, the options that its reader does not use. The key None is a table in memory.
_UNUSED_OPTIONS: dict[str | None, tuple[str, ...]] = {
    "arff": ("delimiter",),
    "jsonl": ("delimiter",),
    "xlsx": ("delimiter", "encoding"),
    "parquet": ("delimiter", "encoding"),
    None: ("format", "delimiter", "encoding", "sheet"),
}


def validate_file_options(options: FileOptions, table: RawTable) -> None:
    """Raise UsageError if one of `options` had no effect on reading `table`."""
    file_format = table.file_options.format
    description = "a table in memory" if file_format is None else f"{table.source}, which is read as {file_format}"
    for name in _UNUSED_OPTIONS.get(file_format, ()):
        if (value := getattr(options, name)) is not None:
            raise UsageError(f"{format_flag(name)} {value!r} does not apply to {description}.\nRemove the option.")
    if options.header not in (None, table.has_header):
        option_flag = "--header" if options.header else "--no-header"
        raise UsageError(f"{option_flag} does not apply to {description}.\nRemove the option.")


def validate_layout_unchanged(options: FileOptions, dataset: Dataset) -> None:
    """Raise UsageError if `options` specify another layout than `read_table` used for `dataset`."""
    for name in _LAYOUT_OPTIONS:
        value = getattr(options, name)
        if value not in (None, getattr(dataset.options, name), getattr(dataset.source.file_options, name)):
            raise UsageError(
                f"{name}={value!r} cannot be applied to a result of read_table, which is already split into cells.\n"
                f"Pass {name} to read_table instead."
            )
