"""`rsr.apply`."""

import os
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from rsr.base.documentation import expand_options
from rsr.base.keywords import FileKeywords
from rsr.base.options import ColumnSelectors
from rsr.base.stopwatch import Stopwatch
from rsr.commands.apply.options import APPLY_COMMAND
from rsr.commands.apply.result import Applied
from rsr.commands.common import validate_table_output
from rsr.io.arrow import create_string_array
from rsr.io.atomic import PathLike
from rsr.io.raw_table import RawColumn
from rsr.pipeline.batch import Batch, iterate_batch_chunks
from rsr.pipeline.unseen_values import UnseenValueCounter
from rsr.pipeline.writing import TableWriter
from rsr.serialization.documents import SavedResultSource, read_reduct


@expand_options(APPLY_COMMAND)
def apply(
    result: SavedResultSource,
    table: Any,
    output: PathLike,
    *,
    binned: bool = False,
    may_change: ColumnSelectors = (),
    **options: Unpack[FileKeywords],
) -> Applied:
    """Write the columns of a saved `result` from `table` to `output`, keeping every row.

    Returns:
        A summary of the written table, and each column's count of rows with `unseen` values.
    """
    stopwatch = Stopwatch()
    validate_table_output(output, table, result)
    with stopwatch.time_stage("load"):
        saved = read_reduct(result)
    unseen_counter = UnseenValueCounter(saved.table, saved.reduct, may_change)
    optional_names = (saved.weight_column, *saved.table.decisions)
    row_count = 0
    with TableWriter(output) as writer:
        for batch in stopwatch.time_iteration("load", iterate_batch_chunks(table, saved.table, options, output)):
            with stopwatch.time_stage("load"):
                unseen_counter.count_chunk(batch)
            with stopwatch.time_stage("write"):
                names = [
                    *saved.reduct,
                    *(name for name in optional_names if name is not None and batch.has_column(name)),
                ]
                columns = tuple(_build_output_column(batch, name, binned) for name in names)
                writer.append_chunk(replace(batch.raw, columns=columns))
            row_count += batch.raw.row_count
        unseen = unseen_counter.build_report(batch)
        with stopwatch.time_stage("write"):
            notes = writer.commit_output(batch.options)
    if binned and all(batch.get_encoding(name).cuts is None for name in names):
        notes.append("--binned has no effect: the result has no bins for these columns.")
    return Applied(
        table=batch.build_summary(saved.reduct, row_count),
        output=os.fspath(output),
        binned=binned,
        unseen=unseen.row_counts,
        notes=[*batch.raw.notes, *unseen.notes, *notes],
        timings=stopwatch.get_timings(),
    )


def _build_output_column(batch: Batch, name: str, binned: bool) -> RawColumn:
    """Return the column `name` of `batch` with its saved type. With `binned`, saved intervals replace its values."""
    column = batch.get_raw_column(name)
    encoding = batch.get_encoding(name)
    if binned and encoding.cuts is not None:
        attribute, codes = batch.encode_column(name)
        intervals = RawColumn(column.name, create_string_array(attribute.labels), codes, "label")
        return intervals.take_rows(np.arange(batch.raw.row_count))  # Drops the empty bins from the dictionary.
    if name not in batch.saved.encodings:
        return column
    if encoding.kind == "nominal" and not column.declared_type:
        column = replace(column, declared_type="category")
    return replace(column, encoding=encoding)
