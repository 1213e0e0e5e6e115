"""The `Backend` protocol for operations on a table's rows, and its in-process implementation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from rsr.base.arrays import IntArray
from rsr.base.formatting import format_list
from rsr.base.options import MethodParameters, ReadOptions
from rsr.base.table import AttributeIndices
from rsr.io.atomic import PathLike
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.loading import read_local_table
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.sampling import draw_systematic_sample
from rsr.preprocessing.values.column_parser import ColumnParser
from rsr.roughsets.methods import Relation
from rsr.roughsets.recount import Recount, label_distinct_rows, recount_blocks
from rsr.roughsets.relations import create_problem
from rsr.serialization.table import SavedTable
lazy from rsr.pipeline.writing import write_table
lazy from rsr.preprocessing.dataset_sample import DatasetSample, draw_dataset_sample

type RowFinder = Callable[[Dataset], IntArray]  # returns the indices of the matching rows

_MAX_LISTED_ROWS = 8


class RowMatches(NamedTuple):
    total_count: int
    first_row_numbers: list[int]  # 1-based

    @classmethod
    def create_from_row_numbers(cls, row_numbers: IntArray) -> RowMatches:
        return cls(len(row_numbers), row_numbers[:_MAX_LISTED_ROWS].tolist())

    def __str__(self) -> str:
        listing = format_list(self.first_row_numbers[:_MAX_LISTED_ROWS], _MAX_LISTED_ROWS)
        omitted_count = self.total_count - _MAX_LISTED_ROWS
        return f"{listing} and {omitted_count:,} more" if omitted_count > 0 else listing


class Backend(Protocol):
    """Every operation that accesses the rows, except the search itself."""

    def open_table(self, table: Any, options: ReadOptions, saved_table: SavedTable | None = None) -> ColumnParser:
        """Return a parser for `table`. With `saved_table`, `table` is a batch and is read with the saved layout."""

    def draw_sample(self, dataset: Dataset, parameters: MethodParameters) -> DatasetSample:
        """Return the sample of `dataset` that `select` trains on."""

    def encode_dataset(self, dataset: Dataset, relation: Relation, parameters: MethodParameters) -> EncodedDataset:
        """Return `dataset` binned and encoded, with the reduction problem for `relation`."""

    def recount_blocks(self, encoded: EncodedDataset, attributes: AttributeIndices, weighted: bool = True) -> Recount:
        """Return the counts of a group-by on `attributes` that shares no state with the search."""

    def get_row_numbers(self, encoded: EncodedDataset, row_indices: IntArray) -> IntArray:
        """Return the 1-based data row numbers of `row_indices` in the input."""

    def draw_baseline_rows(self, encoded: EncodedDataset, max_rows: int) -> IntArray:
        """Return the row indices of the systematic sample for a drift baseline."""

    def fetch_rows(self, encoded: EncodedDataset, row_indices: IntArray, condition_names: Sequence[str]) -> Dataset:
        """Return a local dataset of the non-empty `row_indices`, parsed and binned as in the full table."""

    def find_rows(self, encoded: EncodedDataset, row_finder: RowFinder, condition_names: Sequence[str]) -> RowMatches:
        """Return the rows that `row_finder` selects.

        It is called per chunk, with at least the columns `condition_names`, so it must test each row independently.
        """

    def write_columns(self, dataset: Dataset, condition_names: list[str], target: PathLike) -> list[str]:
        """Write the original cells of `condition_names` and of the decisions to `target`. Return notes."""


class LocalBackend:
    """The `Backend` that holds all rows in this process."""

    def open_table(self, table: Any, options: ReadOptions, saved_table: SavedTable | None = None) -> ColumnParser:
        return read_local_table(table, options, saved_table)

    def draw_sample(self, dataset: Dataset, parameters: MethodParameters) -> DatasetSample:
        return draw_dataset_sample(dataset, int(parameters.seed or 0))

    def encode_dataset(
        self, dataset: Dataset, relation: Relation = "partition", parameters: MethodParameters | None = None
    ) -> EncodedDataset:
        table = dataset.binned if relation == "partition" else dataset.unbinned
        problem = create_problem(table, relation, dataset.options.missing, parameters or MethodParameters())
        return EncodedDataset(dataset, table, problem, table.row_count)

    def recount_blocks(self, encoded: EncodedDataset, attributes: AttributeIndices, weighted: bool = True) -> Recount:
        table = encoded.table
        classes = label_distinct_rows(table.codes) if table.classes is None else table.classes
        columns = [table.codes[attribute] for attribute in attributes]
        return recount_blocks(columns, classes, table.weights if weighted else None)

    def get_row_numbers(self, encoded: EncodedDataset, row_indices: IntArray) -> IntArray:
        return encoded.table.get_row_numbers(row_indices)

    def draw_baseline_rows(self, encoded: EncodedDataset, max_rows: int) -> IntArray:
        dataset = encoded.dataset
        return draw_systematic_sample(encoded.row_count, max_rows, dataset.weights, dataset.weight_scale == 1)

    def fetch_rows(self, encoded: EncodedDataset, row_indices: IntArray, condition_names: Sequence[str]) -> Dataset:
        raw = encoded.dataset.raw
        column_by_name = dict(zip(raw.names, raw.columns, strict=True))
        columns = tuple(column_by_name[name] for name in encoded.list_required_columns(condition_names))
        raw_subset = replace(raw, columns=columns).take_rows(row_indices)
        return encoded.build_row_subset(raw_subset, condition_names, lambda column: column.take_rows(row_indices))

    def find_rows(self, encoded: EncodedDataset, row_finder: RowFinder, condition_names: Sequence[str]) -> RowMatches:
        row_indices = row_finder(encoded.dataset)
        return RowMatches.create_from_row_numbers(encoded.table.get_row_numbers(row_indices))

    def write_columns(self, dataset: Dataset, condition_names: list[str], target: PathLike) -> list[str]:
        return write_table(dataset.select_raw_columns(condition_names), target, dataset.options)


LOCAL_BACKEND = LocalBackend()
