"""The four updates of a tracked table: adding or removing rows or columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.errors import InputError
from rsr.base.formatting import quote_value
from rsr.base.options import ColumnSelectors
from rsr.io.column_names import ColumnResolver
from rsr.roughsets.engine.partition import compute_partition
from rsr.tracking.delta import apply_row_delta
from rsr.tracking.ingestion import read_column_batch, read_row_batch
from rsr.tracking.records import (
    RecordNotFoundError,
    Records,
    TrackedColumn,
    compute_batch_digest,
    concatenate_records,
    decode_records,
    match_records,
    pack_records,
    take_records,
    unpack_records,
)
from rsr.tracking.repair import run_full_pass
from rsr.tracking.state_file import StateFile
from rsr.tracking.summary import StateSummary

# A full pass compacts the change log when it reaches this fraction of the rows, but not below the minimum length.
_LOG_COMPACTION_FRACTION = 0.1
_MIN_LOG_COMPACTION_LENGTH = 5000
_MAX_BATCH_DIGESTS = 1000


@dataclass
class UpdateReport:
    """The information about an update that is not stored in the state."""

    notes: list[str] = field(default_factory=list)
    conflicts: IntArray | None = None  # The result of the full pass, or None without one.
    cause_row_numbers: list[int] = field(default_factory=list)  # The batch rows that invalidated the reduct, from 1.
    is_repeated: bool = False


def change_rows(state: StateFile, table: Any, options: Mapping[str, Any], sign: int) -> UpdateReport:
    """Add the rows of `table` to `state` if `sign` is 1, or remove them if it is -1."""
    raw, records, notes = read_row_batch(state.summary, table, options, sign)
    is_repeated = register_batch(state.summary, records, sign)
    if is_repeated:
        action, undo_flag = ("added", "--remove-rows") if sign > 0 else ("removed", "--add-rows")
        notes.append(f"The same rows were {action} before, and are now {action} again. Use {undo_flag} to undo this.")
    try:
        conflicts, cause_indices = _apply_records(state, records, sign)
    except RecordNotFoundError as error:
        cause = "this row is not in the tracked table, or occurs there fewer times"
        fix = "Nothing was changed. Each row to remove must equal a tracked row in every column."
        raise raw.create_error(cause, fix, error.row_index) from None
    if raw.source_rows is not None:
        cause_indices = raw.source_rows[cause_indices]
    return UpdateReport(notes, conflicts, (cause_indices + 1).tolist(), is_repeated)


def register_batch(summary: StateSummary, records: Records, sign: int) -> bool:
    """Store the digest of `records` in `summary`. Return whether the last equal batch had the same `sign`."""
    digest = compute_batch_digest(records)
    is_repeated = summary.batch_signs.pop(digest, None) == sign
    summary.batch_signs = dict([*summary.batch_signs.items(), (digest, sign)][-_MAX_BATCH_DIGESTS:])
    return is_repeated


def _apply_records(state: StateFile, records: Records, sign: int) -> tuple[IntArray | None, IntArray]:
    """Add or remove `records`, incrementally if possible.

    Return the conflicts of the full pass, if any ran, and the indices of the `records` that invalidated the reduct.
    """
    summary = state.summary
    supports_delta = summary.relation == "partition" and summary.row_count > 0 and summary.is_reduct
    delta = apply_row_delta(state, records, sign) if supports_delta else None
    if delta is None or not delta.is_lower_bound_valid:
        summary.lower_bound = 0
    max_log_length = max(_MIN_LOG_COMPACTION_LENGTH, _LOG_COMPACTION_FRACTION * summary.row_count)
    can_append = len(state.change_log) + len(records) < max_log_length and records.dtype == state.record_dtype
    if delta and summary.is_reduct and summary.row_count and can_append:
        if sign > 0:
            state.append_records(records)
        state.log_change(delta.row_ids, sign, delta.codes)
        return None, np.empty(0, np.intp)

    row_ids, stored = state.read_live_records()
    if sign > 0:
        conflicts = run_full_pass(state, concatenate_records(stored, records))
        cause_indices = [conflicts[conflicts >= len(stored)] - len(stored)]
    else:
        removed_indices = row_ids.searchsorted(delta.row_ids) if delta else match_records(stored, records)
        remaining = take_records(stored, np.delete(np.arange(len(stored)), removed_indices))
        conflicts = run_full_pass(state, remaining)
        # A row can enter the positive region when rows indiscernible from it are removed, and must then be discerned.
        conflicting_records = take_records(remaining, conflicts.ravel())
        cause_indices = [_find_indiscernible_records(summary.columns, records, conflicting_records)]
    if delta:
        cause_indices += [indices for name, indices in delta.invalidating_rows.items() if name not in summary.reduct]
    return conflicts, np.unique(np.concatenate(cause_indices))


def _find_indiscernible_records(columns: list[TrackedColumn], records: Records, references: Records) -> IntArray:
    """Return the indices of the `records` that agree with one of `references` on all attributes."""
    table = decode_records(columns, concatenate_records(references, records))
    block_ids = compute_partition(table.codes, table.value_counts).block_ids
    return np.flatnonzero(np.isin(block_ids[len(references) :], block_ids[: len(references)]))


def add_columns(state: StateFile, table: Any, options: Mapping[str, Any]) -> UpdateReport:
    """Append the columns of `table` to `state`."""
    summary = state.summary
    _, records = state.read_live_records()
    stored_cells = unpack_records(records)
    batch = read_column_batch(summary, stored_cells, table, options)
    summary.lower_bound = 0
    conflicts = _replace_columns(state, summary.columns + batch.columns, stored_cells + batch.column_cells)
    return UpdateReport(batch.notes, conflicts)


def remove_columns(state: StateFile, selectors: ColumnSelectors, source_name: str) -> UpdateReport:
    """Remove the columns `selectors` from `state`. `source_name` identifies the state in errors."""
    summary = state.summary
    names = [column.name for column in summary.columns]
    removed_indices = ColumnResolver(names, source_name).resolve_columns(selectors)
    for index in removed_indices:
        if summary.columns[index].role == "decision":
            cause = f"the decision column {quote_value(names[index])} cannot be removed"
            raise InputError(cause, "Create a new state to use another decision.", source_name)
    retained_indices = [index for index in range(len(names)) if index not in removed_indices]
    if not retained_indices:
        raise InputError("cannot remove all columns", "Keep at least one column, or create a new state.", source_name)
    _, records = state.read_live_records()
    stored_cells = unpack_records(records)
    previous_boundary_row_count = summary.boundary_row_count
    retained_columns = [summary.columns[index] for index in retained_indices]
    conflicts = _replace_columns(state, retained_columns, [stored_cells[index] for index in retained_indices])
    # If the positive region is unchanged, every reduct of the remaining columns was a reduct before.
    if summary.boundary_row_count != previous_boundary_row_count or summary.is_row_discerning:
        summary.lower_bound = 0
    return UpdateReport(conflicts=conflicts)


def _replace_columns(state: StateFile, columns: list[TrackedColumn], column_cells: list[IntArray]) -> IntArray:
    """Rewrite `state` with `columns` and their `column_cells`, and return the conflicts of the full pass."""
    summary = state.summary
    previous_attributes = summary.get_column_names()
    summary.columns = columns
    summary.batch_signs = {}  # A later batch cannot equal one with other columns.
    return run_full_pass(state, pack_records(columns, column_cells), previous_attributes)
