"""The `Backend` implementation that keeps the rows on a Dask cluster."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from rsr.base import progress
from rsr.base.arrays import IntArray
from rsr.base.errors import UsageError
from rsr.base.options import MethodParameters, ReadOptions
from rsr.base.table import AttributeIndices
from rsr.cluster.connection import open_cluster
from rsr.cluster.encoding import encode_shards
from rsr.cluster.engine.blocks import RemoteBlocks
from rsr.cluster.engine.queries import BlockQuery
from rsr.cluster.engine.sharding import ShardedTable, Sharding
from rsr.cluster.reading.chunk_tasks import create_partition_loader, create_split_loader, find_dask_input
from rsr.cluster.reading.column_parser import RemoteColumnParser
from rsr.cluster.reading.dataset import RemoteDataset, build_remote_dataset
from rsr.cluster.reading.remote_table import RemoteTable
from rsr.cluster.recount import recount_shards
from rsr.cluster.row_search import find_remote_rows
from rsr.cluster.sampling import draw_remote_baseline_rows, draw_remote_sample
from rsr.cluster.scheduling import Future
from rsr.cluster.writing import write_remote_table
from rsr.io.atomic import PathLike
from rsr.pipeline.backend import RowFinder, RowMatches
from rsr.pipeline.encoded_dataset import EncodedDataset
from rsr.pipeline.file_options import validate_file_options
from rsr.preprocessing.dataset import Dataset
from rsr.preprocessing.dataset_sample import DatasetSample
from rsr.preprocessing.sampling import MAX_BASELINE_ROWS, compute_baseline_sample_size
from rsr.preprocessing.values.column_parser import ColumnParser
from rsr.roughsets.criteria import Problem
from rsr.roughsets.methods import Relation, is_missing_wildcard
from rsr.roughsets.recount import Recount
from rsr.serialization.table import SavedTable


class DaskBackend:
    """Processes one table. `exit_stack` closes the connection to the cluster."""

    _remote_table: RemoteTable  # Set by `open_table`.
    _has_saved_table: bool
    _dataset: RemoteDataset  # Set by `encode_dataset`.
    _shards: list[Future]  # All rows, unmodified by the search.

    def __init__(self, exit_stack: ExitStack, scheduler: str | None, worker_count: int | None) -> None:
        self._exit_stack = exit_stack
        self._scheduler = scheduler
        self._worker_count = worker_count
        self._baseline_rows_by_size: dict[int, IntArray] = {}

    def open_table(self, table: Any, options: ReadOptions, saved_table: SavedTable | None = None) -> ColumnParser:
        if is_missing_wildcard(options.missing) or options.binning in ("mdl", "discernibility"):
            raise UsageError("--missing any and --binning mdl or discernibility require --backend local.")
        table_input = find_dask_input(table, options)  # Reject an invalid path before starting a cluster.
        cluster = self._exit_stack.enter_context(open_cluster(self._scheduler, self._worker_count))
        if table_input.files:
            saved_layout = saved_table.saved_layout if saved_table else None
            load_chunks = create_split_loader(cluster, table_input, options, saved_layout)
        else:
            load_chunks = create_partition_loader(cluster, table)
        self._remote_table = RemoteTable(cluster, table_input, load_chunks, options, saved_table)
        self._exit_stack.callback(self._remote_table.release_chunks)
        self._has_saved_table = saved_table is not None
        profile = self._remote_table.profile
        validate_file_options(options, profile)
        return RemoteColumnParser(profile, options)

    def draw_sample(self, dataset: Dataset, parameters: MethodParameters) -> DatasetSample:
        return draw_remote_sample(self._remote_table, dataset, parameters)

    def encode_dataset(self, dataset: Dataset, relation: Relation, parameters: MethodParameters) -> EncodedDataset:
        if relation != "partition":
            raise UsageError(f"The {relation} relation requires --backend local.")
        remote_table = self._remote_table
        self._dataset = build_remote_dataset(remote_table, dataset)
        schema, shards = encode_shards(self._dataset)
        table = ShardedTable(remote_table.cluster, schema.value_counts, Sharding(shards), remote_table.chunk_row_counts)
        self._shards = table.unkeyed.shards
        row_count = table.row_count
        # The drift baseline fetches its sample after the search. Retain those rows to avoid rereading the input.
        baseline_size = MAX_BASELINE_ROWS if self._has_saved_table else compute_baseline_sample_size(row_count)
        remote_table.release_chunks(retained_rows=self._get_baseline_rows(baseline_size))

        progress.report_progress("Comparing the rows")
        if schema.decision is None:
            table = table.deduplicate_rows()
            query = BlockQuery(schema.value_counts, 0, distinct_weights=table.find_distinct_weights())
        else:
            query = BlockQuery(schema.value_counts, schema.decision.value_count)
        weights = self._dataset.remote_weights
        problem = Problem(RemoteBlocks(table, query), dataset.names, weights.total if weights else row_count)
        return EncodedDataset(self._dataset, schema, problem, row_count)

    def recount_blocks(self, encoded: EncodedDataset, attributes: AttributeIndices, weighted: bool = True) -> Recount:
        return recount_shards(self._remote_table.cluster, self._shards, attributes, weighted)

    def get_row_numbers(self, encoded: EncodedDataset, row_indices: IntArray) -> IntArray:
        return self._remote_table.get_source_rows(row_indices) + 1

    def draw_baseline_rows(self, encoded: EncodedDataset, max_rows: int) -> IntArray:
        return self._get_baseline_rows(max_rows)

    def _get_baseline_rows(self, max_rows: int) -> IntArray:
        if max_rows not in self._baseline_rows_by_size:
            self._baseline_rows_by_size[max_rows] = draw_remote_baseline_rows(self._dataset, max_rows)
        return self._baseline_rows_by_size[max_rows]

    def fetch_rows(self, encoded: EncodedDataset, row_indices: IntArray, condition_names: Sequence[str]) -> Dataset:
        fetched = self._remote_table.fetch_cells(row_indices, encoded.list_required_columns(condition_names))
        return encoded.build_row_subset(
            fetched, condition_names, lambda column: self._remote_table.parse_fetched_column(column, fetched)
        )

    def find_rows(self, encoded: EncodedDataset, row_finder: RowFinder, condition_names: Sequence[str]) -> RowMatches:
        conditions = encoded.get_conditions(condition_names)
        return find_remote_rows(self._remote_table, row_finder, conditions, encoded.dataset.decisions)

    def write_columns(self, dataset: Dataset, condition_names: list[str], target: PathLike) -> list[str]:
        write_remote_table(self._remote_table, dataset.select_raw_columns(condition_names), target)
        return []
