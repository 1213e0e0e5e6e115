"""Incremental update of the summary for added or removed rows, from the stored rows that are similar to them.

These invariants hold before and after each change that leaves `is_reduct` true:
- `boundary_row_count`, each of `positive_region_losses`, and `recount` are sums over the blocks of all attributes, of
  all but one, and of the reduct. They change by the same amount on the whole table as on any row subset that contains
  the affected blocks completely, because its other blocks, complete or not, count the same before and after.
- The core is a subset of the reduct, so the losses of the reduct's attributes determine it.
- The first index has a count for each block and class. If distinct rows must be discerned, a block contains only
  duplicates of its representative row.
- Each stored witness is valid; see the module `witnesses`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.roughsets.criteria import Criterion
from rsr.roughsets.engine.blocks import Blocks, Universe
from rsr.roughsets.engine.partition import compute_partition
from rsr.tracking import verification
from rsr.tracking.records import Records, concatenate_records, decode_records, match_records
from rsr.tracking.state_file import StateFile
from rsr.tracking.witnesses import filter_valid_witnesses


@dataclass(frozen=True)
class DeltaResult:
    """The effect of a batch of added or removed rows."""

    row_ids: IntArray
    codes: IntArray  # The attribute codes of the batch.
    is_lower_bound_valid: bool  # Every pair of rows that had to be discerned still has to be.
    # For each attribute that lost its last witness, the indices of the batch rows that invalidated the witnesses.
    invalidating_rows: dict[str, IntArray]


class _BoundaryMetrics(NamedTuple):
    boundary: Blocks  # The impure blocks of all attributes.
    losses: list[int]  # The growth of the boundary without each attribute of the reduct.


def apply_row_delta(state: StateFile, records: Records, sign: int) -> DeltaResult:
    """Update `state.summary` in memory for `records` that are added (`sign` is 1) or removed (`sign` is -1).

    If `is_reduct` is false afterwards, the reduct and the core require a full pass.
    """
    summary = state.summary
    codes = decode_records(summary.columns, records).codes
    # Row indices below refer to `local_records`: the similar stored rows, followed by any added rows.
    row_ids = state.find_similar_rows(codes)
    local_records = state.read_records(row_ids)
    old_indices = np.arange(len(row_ids))
    if sign > 0:
        changed_indices: IntArray = len(row_ids) + np.arange(len(records))
        row_ids = np.append(row_ids, summary.record_count + np.arange(len(records)))
        local_records = concatenate_records(local_records, records)
        new_indices = np.arange(len(row_ids))
    else:
        changed_indices = match_records(local_records, records)
        new_indices = np.delete(old_indices, changed_indices)
    changed_ids = row_ids[changed_indices]

    table = decode_records(summary.columns, local_records)
    reduct = summary.get_attribute_indices(summary.reduct)
    old_boundary, old_losses = _compute_boundary_metrics(table, old_indices, reduct)
    new_boundary, new_losses = _compute_boundary_metrics(table, new_indices, reduct)
    summary.row_count += sign * len(records)
    summary.boundary_row_count += int(new_boundary.boundary_weight - old_boundary.boundary_weight)
    for name, old_loss, new_loss in zip(summary.reduct, old_losses, new_losses, strict=True):
        summary.positive_region_losses[name] += new_loss - old_loss
    summary.core = [name for name in summary.reduct if summary.positive_region_losses[name]]

    if summary.is_row_discerning:  # The decision does not affect which rows must be discerned.
        entered_boundary: IntArray = np.empty(0, np.intp)
    else:
        entered_boundary = np.setdiff1d(new_boundary.row_indices, old_boundary.row_indices)
    removed_ids = set(changed_ids.tolist()) if sign < 0 else set()
    old_witnesses = summary.witnesses
    summary.witnesses = filter_valid_witnesses(old_witnesses, removed_ids, set(row_ids[entered_boundary].tolist()))
    changed_blocks = _update_recount(state, records, codes, sign)
    summary.is_reduct = verification.is_verified_reduct(summary, changed_blocks)

    invalidating_rows: dict[str, IntArray] = {}
    for name in verification.find_unproven_attributes(summary):
        related_indices: IntArray = np.flatnonzero(np.isin(row_ids, old_witnesses[name]))
        if sign > 0:
            related_indices = _expand_to_blocks(new_boundary, related_indices)
        invalidating_rows[name] = np.flatnonzero(np.isin(changed_indices, related_indices))
    is_lower_bound_valid = sign > 0 and bool(np.isin(entered_boundary, changed_indices).all())
    return DeltaResult(changed_ids, codes, is_lower_bound_valid, invalidating_rows)


def _compute_boundary_metrics(
    table: DecisionTable, row_indices: IntArray, reduct: AttributeIndices
) -> _BoundaryMetrics:
    """Return the boundary of the rows `row_indices` of `table`, and the loss of each attribute of `reduct` on them."""
    classes = compute_partition(table.codes, table.value_counts).block_ids if table.classes is None else table.classes
    other_attributes = sorted(set(range(len(table.value_counts))) - set(reduct))
    universe = Universe(table.codes, table.value_counts, classes)
    initial_blocks = universe.create_blocks(row_indices).add_attributes(other_attributes)
    boundary = initial_blocks.add_attributes(reduct)
    criterion = Criterion(initial_blocks, reduct, boundary.boundary_weight)
    losses = dict.fromkeys(reduct, 0)
    for attribute, blocks in criterion.iterate_leave_one_out(reduct):
        losses[attribute] = int(blocks.boundary_weight - boundary.boundary_weight)
    return _BoundaryMetrics(boundary, list(losses.values()))


def _update_recount(state: StateFile, records: Records, codes: IntArray, sign: int) -> verification.ReductBlockCounts:
    """Update `state.summary.recount`, and return the new counts of the reduct's blocks that contain `records`."""
    summary = state.summary
    row_ids, row_counts = state.find_reduct_blocks(codes)
    table = decode_records(summary.columns, concatenate_records(state.read_records(row_ids), records))
    old_blocks = verification.count_reduct_blocks(summary, table, np.append(row_counts, np.full(len(records), 0)))
    new_blocks = verification.count_reduct_blocks(summary, table, np.append(row_counts, np.full(len(records), sign)))
    if summary.recount is not None:
        summary.recount = verification.replace_block_counts(summary.recount, old_blocks.recount, new_blocks.recount)
    return new_blocks


def _expand_to_blocks(blocks: Blocks, row_indices: IntArray) -> IntArray:
    """Return the indices of all rows that are in the same block as one of `row_indices`."""
    block_ids = blocks.block_ids[np.isin(blocks.row_indices, row_indices)]
    return blocks.row_indices[np.isin(blocks.block_ids, block_ids)]
