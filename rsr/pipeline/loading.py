"""Loading of a `Dataset` from a path, an in-memory table or an existing `Dataset`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from rsr.base.formatting import format_count
from rsr.base.options import ColumnSelectors, MethodParameters, ReadOptions, split_options
from rsr.io.raw_table import RawTable
from rsr.io.read import read_raw_table
from rsr.pipeline.file_options import validate_file_options, validate_layout_unchanged
from rsr.preprocessing.column_options import validate_na_columns
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.dataset_builder import build_dataset
from rsr.preprocessing.roles import UnlikelyDecisionError
from rsr.preprocessing.values.column_parser import ColumnParser
from rsr.roughsets.discernibility_cuts import fit_discernibility_cuts
from rsr.serialization.table import SavedTable

type TableReader = Callable[[Any, ReadOptions, SavedTable | None], ColumnParser]  # `Backend.open_table`


def build_read_options(table: Any, option_overrides: Mapping[str, Any]) -> ReadOptions:
    """Return `option_overrides` applied to the options of `table` if it is a `Dataset`, or else to the defaults."""
    if isinstance(table, Dataset):
        return replace(table.options, **option_overrides)
    return ReadOptions(**option_overrides)


def parse_options(
    table: Any, decision: ColumnSelectors | None, options: Mapping[str, Any]
) -> tuple[ReadOptions, MethodParameters]:
    """Split `decision` and the keyword `options` of a command into read options for `table` and method parameters."""
    option_overrides, parameters = split_options(add_decision_option(options, decision))
    return build_read_options(table, option_overrides), parameters


def add_decision_option(options: Mapping[str, Any], decision: ColumnSelectors | None) -> Mapping[str, Any]:
    return options if decision is None else {**options, "decision": decision}


def get_input_path(table: Any) -> Any:
    """Return the input that must not be overwritten: the source of a `Dataset`, or else `table` itself."""
    return table.source.source if isinstance(table, Dataset) else table


def load_raw_table(table: Any, options: ReadOptions) -> RawTable:
    """Return the cells of `table`. Raise UsageError if one of the file `options` does not apply to it."""
    if isinstance(table, Dataset):
        validate_layout_unchanged(options, table)
        return table.source
    raw = read_raw_table(table, options)
    validate_file_options(options, raw)
    return raw


def read_local_table(
    table: Any, options: ReadOptions, saved_table: SavedTable | None = None, keep_blank_rows: bool = False
) -> ColumnParser:
    """Return a parser for `table`. With `saved_table`, `table` is a batch and is read with the saved layout."""
    if saved_table is None or isinstance(table, Dataset):
        return ColumnParser(load_raw_table(table, options), options)
    raw = read_raw_table(table, options, saved_table.saved_layout, keep_blank_rows)
    validate_file_options(options, raw)
    return ColumnParser(assign_saved_names(raw, saved_table), options)


def assign_saved_names(raw: RawTable, saved_table: SavedTable) -> RawTable:
    """Return `raw`, named by position after `saved_table` if both are headerless and `raw` lacks the decisions."""
    missing_count = len(saved_table.names) - len(raw.columns)
    are_headerless = not raw.has_header and saved_table.layout.header is False
    if not are_headerless or missing_count <= 0:
        return raw
    if missing_count != len(saved_table.decisions):
        cause = (
            f"without a header, {format_count(len(raw.columns), 'column')} cannot be matched "
            f"to the {len(saved_table.names)} of the training table"
        )
        fix = "Provide all columns, or all except the decision, or add a header with the names c1, c2 and so on."
        raise raw.create_error(cause, fix)
    names = [name for name in saved_table.names if name not in saved_table.decisions]
    columns = (replace(column, name=name) for column, name in zip(raw.columns, names, strict=True))
    return replace(raw, columns=tuple(columns))


def load_dataset(
    table: Any,
    options: ReadOptions,
    parameters: MethodParameters | None = None,
    requested_columns: ColumnSelectors | None = None,
    table_reader: TableReader = read_local_table,
) -> Dataset:
    """Return the dataset of `table`. `requested_columns` are candidates even if they look like identifiers."""
    parameters = parameters or MethodParameters()
    if isinstance(table, Dataset) and options == table.options:
        has_requested_columns = requested_columns is not None or parameters.require is not None
        may_request_excluded_column = has_requested_columns and bool(table.excluded_columns)
        assigns_roles = bool(parameters.get_specified().keys() & {"weight", "certainty", "group"})
        if not may_request_excluded_column and not assigns_roles:
            return table
    parser = table_reader(table, options, None)
    validate_na_columns(options, parser.raw)
    return attach_cut_fitter(build_dataset(parser, parameters, requested_columns))


def load_dataset_leniently(
    table: Any,
    options: ReadOptions,
    requested_columns: ColumnSelectors | None,
    parameters: MethodParameters | None = None,
) -> Dataset:
    """Return the dataset of `table`; without a decision, and with a note, if the last column is unlikely to be one."""
    raw = load_raw_table(table, options)
    validate_na_columns(options, raw)
    try:
        dataset = build_dataset(ColumnParser(raw, options), parameters, requested_columns)
    except UnlikelyDecisionError as error:
        dataset = build_dataset(ColumnParser(raw, options.drop_decision()), parameters, requested_columns)
        dataset = replace(dataset, notes=(*dataset.notes, f"Read without a decision: {error.cause}. {error.fix}"))
    return attach_cut_fitter(dataset)


def attach_cut_fitter(dataset: Dataset) -> Dataset:
    """Return `dataset` with the fitter of `--binning discernibility`, which depends on the rough-set engine."""
    return replace(dataset, joint_cut_fitter=fit_discernibility_cuts)
