"""A batch: a new table whose columns are matched by name and parsed with the encodings of a saved result."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rsr.base.arrays import BoolArray, IntArray
from rsr.base.options import ColumnSelectors, MethodParameters, ReadOptions
from rsr.base.table import Attribute, Encoding
from rsr.base.threads import map_in_threads, should_parallelize
from rsr.io.atomic import PathLike
from rsr.io.column_names import ColumnResolver
from rsr.io.raw_table import RawColumn, RawTable
from rsr.io.sources.file import FORMAT_BY_SUFFIX, Source
from rsr.io.sources.paths import is_file_set, is_url
from rsr.io.sources.sql import detect_database
from rsr.pipeline.decimal_marks import DecimalMarkValidator
from rsr.pipeline.file_options import validate_file_options
from rsr.pipeline.loading import (
    TableReader,
    assign_saved_names,
    attach_cut_fitter,
    build_read_options,
    read_local_table,
)
from rsr.preprocessing.column_options import validate_na_columns
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.dataset_builder import build_dataset
from rsr.preprocessing.decisions import split_joint_class
from rsr.preprocessing.values.column import NumericColumn, ParsedColumn
from rsr.preprocessing.values.column_parser import ColumnParser
from rsr.preprocessing.values.labels import LabelIndex
from rsr.rendering.result import TableSummary
from rsr.serialization.table import SavedTable
lazy from rsr.io.streaming import stream_raw_tables
lazy from rsr.io.write import get_output_format

UNKNOWN_CLASS = -1
NO_DECISION = -2
_STREAMED_FORMATS = ("csv", "tsv", "parquet")
_MIN_STREAMED_BYTES = 1 << 22


def read_batch(
    table: Any,
    saved_table: SavedTable,
    option_overrides: Mapping[str, Any],
    keep_blank_rows: bool = True,
    table_reader: TableReader | None = None,
) -> Batch:
    """Return `table` read with the options and the layout of `saved_table`, except for `option_overrides`.

    With `keep_blank_rows`, an empty row is data, and so is a last row labelled "Total". If a backend's
    `open_table` is passed as the reader, it ignores `keep_blank_rows` and keeps the same rows as for any other table.
    """
    options = _build_batch_options(table, saved_table, option_overrides)
    if table_reader is None:
        parser = read_local_table(table, options, saved_table, keep_blank_rows)
    else:
        parser = table_reader(table, options, saved_table)
    return _create_batch(parser, saved_table, option_overrides)


def iterate_batch_chunks(
    table: Any, saved_table: SavedTable, option_overrides: Mapping[str, Any], output: PathLike | None
) -> Iterator[Batch]:
    """Yield the rows of `read_batch` in one chunk, or in several if they can be streamed from `table` to `output`."""
    options = _build_batch_options(table, saved_table, option_overrides)
    raw_tables = None
    if output is not None and _is_streamable(table, saved_table, options, output):
        raw_tables = stream_raw_tables(os.fspath(table), options, saved_table.saved_layout)
    if raw_tables is None:
        yield read_batch(table, saved_table, option_overrides)
        return
    mark_validator = DecimalMarkValidator() if options.decimal_comma is None else None
    for raw in raw_tables:
        validate_file_options(options, raw)
        parser = ColumnParser(assign_saved_names(raw, saved_table), options)
        yield replace(_create_batch(parser, saved_table, option_overrides), mark_validator=mark_validator)


def _is_streamable(table: Any, saved_table: SavedTable, options: ReadOptions, output: PathLike) -> bool:
    """Return whether `table` is local and possibly large, and neither its parsing nor `output` needs all its rows."""
    if not isinstance(table, str | os.PathLike) or get_output_format(output) not in _STREAMED_FORMATS:
        return False
    if any(encoding.kind != "nominal" and encoding.unit is None for encoding in saved_table.encodings.values()):
        return False  # A result of format 1 infers decimal marks and units from the whole batch.
    if is_url(name := os.fspath(table)) or detect_database(table, options):
        return False
    if is_file_set(name):
        return True
    source = Source(table)
    return (
        source.size > _MIN_STREAMED_BYTES
        and (options.format or FORMAT_BY_SUFFIX.get(source.suffix)) in _STREAMED_FORMATS
    )


def _build_batch_options(table: Any, saved_table: SavedTable, option_overrides: Mapping[str, Any]) -> ReadOptions:
    settings = {**saved_table.options, "decision": None, "no_decision": False}
    if settings.get("binning") in ("mdl", "discernibility"):  # Their cuts are saved, and a batch may lack a decision.
        del settings["binning"]
    settings |= option_overrides
    uses_saved_decisions = settings["decision"] is None and not settings["no_decision"]
    if uses_saved_decisions:
        settings |= {"decision": saved_table.decisions or None, "no_decision": not saved_table.decisions}
    added_na_options = ReadOptions(na=option_overrides.get("na", ()))
    settings["na"] = (*saved_table.options.get("na", ()), *added_na_options.missing_tokens)
    return build_read_options(table, settings)


def _create_batch(parser: ColumnParser, saved_table: SavedTable, option_overrides: Mapping[str, Any]) -> Batch:
    parser.adopt_saved_conventions(saved_table.layout, saved_table.seen_values)
    validate_na_columns(ReadOptions(na=option_overrides.get("na", ())), parser.raw)
    return Batch(saved_table, parser)


@dataclass(frozen=True, eq=False)
class Batch:
    """A table that is read under `saved`. Methods take saved column names, which may differ from its own in case."""

    saved: SavedTable
    parser: ColumnParser
    mark_validator: DecimalMarkValidator | None = None  # shared by the chunks of a streamed batch
    _column_cache: dict[str, ParsedColumn] = field(default_factory=dict, init=False, repr=False)

    @property
    def raw(self) -> RawTable:
        return self.parser.raw

    @property
    def options(self) -> ReadOptions:
        return self.parser.options

    @cached_property
    def _resolver(self) -> ColumnResolver:
        return ColumnResolver(self.raw.names, self.raw.source)

    @cached_property
    def _saved_names(self) -> set[str]:
        return set(self.saved.names)

    def has_column(self, name: str) -> bool:
        """Return whether a column matches `name`. `A` matches `a`, unless `A` is a saved column itself."""
        index = self._resolver.find_name(name)
        if index is None:
            return False
        batch_name = self.raw.names[index]
        return batch_name == name or batch_name not in self._saved_names

    @property
    def has_decision(self) -> bool:
        return bool(self.saved.decisions) and all(map(self.has_column, self.saved.decisions))

    def get_raw_column(self, name: str) -> RawColumn:
        self._validate_has_column(name)
        return self.raw.columns[self._resolver.resolve_name(name)]

    def _validate_has_column(self, name: str) -> None:
        if not self.has_column(name):
            raise self._resolver.create_unknown_column_error(name)

    def _resolve_names(self, selectors: ColumnSelectors | None) -> set[str]:
        return {self.raw.names[index] for index in self._resolver.resolve_columns(selectors)}

    def build_output_table(self) -> RawTable:
        """Return all cells, with saved encodings on the decimal-comma columns so that writers preserve their values."""
        # With `continuous=False`, a non-numeric token in an unused column is copied and raises no error.
        comma_encodings = {
            self.get_raw_column(name).name: replace(encoding, continuous=False)
            for name, encoding in self.saved.encodings.items()
            if encoding.decimal_comma and self.has_column(name) and self.options.decimal_comma is not False
        }
        columns = (replace(column, encoding=comma_encodings.get(column.name)) for column in self.raw.columns)
        return replace(self.raw, columns=tuple(columns))

    def get_encoding(self, name: str) -> Encoding:
        """Return the saved encoding of `name`. A column added to a format 1 result by hand has only its cuts."""
        return self.saved.encodings.get(name) or Encoding(name, "numeric", self.saved.cuts.get(name))

    def parse_column(self, name: str) -> ParsedColumn:
        """Return column `name` with its missing cells replaced by the saved fill value, if there is one."""
        column = self.parse_column_without_fill(name)
        fill = self.get_encoding(name).fill
        return column if fill is None else column.fill_missing(fill)

    def parse_column_without_fill(self, name: str, lenient: bool = False) -> ParsedColumn:
        """Return column `name` with its missing cells unfilled. With `lenient`, an invalid cell raises no error."""
        if name in self._column_cache:
            return self._column_cache[name]
        encoding = replace(self.get_encoding(name), fill=None)
        column = self.parser.parse_with_encoding(self.get_raw_column(name), encoding, lenient)
        if not lenient:
            if self.mark_validator and isinstance(column, NumericColumn):
                self.mark_validator.validate_chunk(self.raw, self.get_raw_column(name), column)
            self._column_cache[name] = column
        return column

    def encode_column(self, name: str) -> tuple[Attribute, IntArray]:
        """Return the attribute and the codes of `name` under its saved cuts. `LabelIndex` maps saved labels to them."""
        return self.parse_column(name).encode_values(self.get_encoding(name).cuts)

    def encode_columns(self, names: Sequence[str]) -> list[tuple[Attribute, IntArray]]:
        return map_in_threads(self.encode_column, names, should_parallelize(self.raw.row_count))

    def find_class_indices(self, class_labels: Sequence[str]) -> IntArray:
        """Return the index of each row's class in the saved `class_labels`, or UNKNOWN_CLASS or NO_DECISION."""
        row_count = self.raw.row_count
        decisions = self.encode_columns(self.saved.decisions)
        labels_by_class = [split_joint_class(label, len(decisions)) for label in class_labels]
        # One key per row, followed by one per saved class. Keys are equal if all decision columns are.
        keys: IntArray = np.zeros(row_count + len(class_labels), np.int64)
        is_missing: BoolArray = np.zeros(row_count, bool)
        for decision_index, (attribute, row_codes) in enumerate(decisions):
            label_index = LabelIndex(attribute)
            absent_code = attribute.value_count
            class_codes = [
                min(label_index.find_codes(labels[decision_index]), default=absent_code) for labels in labels_by_class
            ]
            codes: IntArray = np.concatenate([row_codes, np.array(class_codes, np.int64)])
            keys = keys * (absent_code + 1) + codes
            if len(decisions) > 1:  # Renumber the keys so that they cannot overflow.
                _, keys = np.unique(keys, return_inverse=True)
            is_missing |= row_codes == attribute.get_token_code(None)

        class_index_by_key: IntArray = np.full(int(keys.max()) + 1, UNKNOWN_CLASS)
        class_keys: IntArray = keys[row_count:]
        class_index_by_key[class_keys] = np.arange(len(class_labels))
        row_keys: IntArray = keys[:row_count]
        class_indices: IntArray = class_index_by_key[row_keys]
        class_indices[is_missing] = NO_DECISION
        return class_indices

    def build_dataset(self, required_names: Sequence[str] = (), parameters: MethodParameters | None = None) -> Dataset:
        """Return the batch as a dataset with the saved cuts. Raise InputError if it lacks one of `required_names`."""
        saved = self.saved
        options = self.options
        required_decisions = saved.decisions if options.decision == saved.decisions else []
        for name in (*required_names, *required_decisions):
            self._validate_has_column(name)  # By name only: a saved column named 3 is not the third column.
        batch_names = {
            name: self.get_raw_column(name).name for name in (*saved.names, *required_names) if self.has_column(name)
        }

        parser = self.parser
        if not options.only and not options.ignore:
            ignored = {
                batch_names[name] for name in saved.ignored if name in batch_names and name not in required_names
            }
            ignored -= self._resolve_names(options.decision)
            parser = parser.bind_rows(self.raw, replace(options, ignore=sorted(ignored)))
        nominal_names = self._resolve_names(options.nominal)
        encodings = [
            encoding
            for name, encoding in saved.encodings.items()
            if name in batch_names and (name in required_names or batch_names[name] not in nominal_names)
        ]
        requested_columns = [batch_names[name] for name in (*saved.candidates, *required_names) if name in batch_names]
        dataset = attach_cut_fitter(build_dataset(parser, parameters, requested_columns, encodings))
        used_names = [name for name in (*saved.candidates, *saved.decisions) if name in batch_names]
        return replace(dataset, saved_cuts={batch_names[name]: saved.cuts.get(name) for name in used_names})

    def build_summary(self, attribute_names: Sequence[str], row_count: int) -> TableSummary:
        """Return the summary of `row_count` such rows for a result that uses `attribute_names` and any decisions."""
        decisions = self.saved.decisions if self.has_decision else []
        used_names = [*attribute_names, *decisions]
        used_indices = {self._resolver.find_name(name) for name in used_names}
        encodings = [self.get_encoding(name) for name in used_names]
        return TableSummary.create_from_encodings(
            row_count,
            attributes=list(attribute_names),
            decision=decisions,
            ignored=[name for index, name in enumerate(self.raw.names) if index not in used_indices],
            encodings=encodings,
            missing="mode" if any(encoding.fill is not None for encoding in encodings) else "value",
        )
