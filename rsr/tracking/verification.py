"""Verification of a tracked reduct on a partition, with a group-by that is independent of the engine."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.table import DecisionTable
from rsr.roughsets.recount import Recount, compute_group_keys, label_distinct_rows, recount_blocks
from rsr.tracking.records import compute_label_digest
from rsr.tracking.summary import StateSummary


class ReductBlockCounts(NamedTuple):
    """The counts of all blocks of the reduct, or of some complete blocks."""

    recount: Recount
    has_undiscerned_rows: bool  # Distinct rows must be discerned, but some are in the same block.


def count_reduct_blocks(
    summary: StateSummary, table: DecisionTable, row_counts: IntArray | None = None
) -> ReductBlockCounts:
    """Return the counts from grouping `table` by `summary.reduct`.

    With `row_counts`, each row represents that many rows of its block and class; a negative count subtracts rows.
    """
    columns = [table.codes[attribute] for attribute in summary.get_attribute_indices(summary.reduct)]
    class_columns = [] if table.classes is None else [table.classes]
    if summary.is_row_discerning:
        class_columns.append(label_distinct_rows(table.codes))
    if row_counts is not None:
        row_indices, row_counts = _compute_net_counts([*columns, *class_columns], row_counts)
        columns = [codes.take(row_indices) for codes in columns]
        class_columns = [codes.take(row_indices) for codes in class_columns]
    recounts = [recount_blocks(columns, classes, row_counts) for classes in class_columns]
    has_undiscerned_rows = summary.is_row_discerning and recounts[-1].positive < recounts[-1].total_weight
    class_sizes: Counter[int] = Counter()
    if table.decision is not None:
        # Identify classes by label, because the codes of joint classes depend on the rows.
        for code, size in recounts[0].class_sizes.items():
            class_sizes[compute_label_digest(table.decision.get_label(code))] = size
    return ReductBlockCounts(replace(recounts[0], class_sizes=class_sizes), has_undiscerned_rows)


def _compute_net_counts(columns: list[IntArray], row_counts: IntArray) -> tuple[IntArray, IntArray]:
    """Group by `columns`, and return the first row index and the sum of `row_counts` of each group with rows left."""
    keys = compute_group_keys(columns, len(row_counts))
    _, first_indices, group_ids = np.unique(keys, return_index=True, return_inverse=True)
    net_counts = np.bincount(group_ids, row_counts, len(first_indices)).astype(np.int64)
    is_nonempty = net_counts > 0
    return first_indices[is_nonempty], net_counts[is_nonempty]


def replace_block_counts(total: Recount, old_blocks: Recount, new_blocks: Recount) -> Recount:
    """Return `total` with the counts of `old_blocks` replaced by those of `new_blocks`."""
    return Recount(
        total.positive - old_blocks.positive + new_blocks.positive,
        total.block_sizes - old_blocks.block_sizes + new_blocks.block_sizes,
        total.class_sizes - old_blocks.class_sizes + new_blocks.class_sizes,
    )


def is_verified_reduct(summary: StateSummary, changed_blocks: ReductBlockCounts) -> bool:
    """Return whether `summary.reduct` preserves the positive region, and each attribute is proven necessary."""
    recount = summary.recount
    if recount is None or changed_blocks.has_undiscerned_rows:
        return False
    positive_row_count = summary.row_count - summary.boundary_row_count
    is_sufficient = recount.positive == positive_row_count and recount.total_weight == summary.row_count
    return is_sufficient and not find_unproven_attributes(summary)


def find_unproven_attributes(summary: StateSummary) -> list[str]:
    """Return the attributes of `summary.reduct` that are not in the core and have no witness."""
    return [name for name in summary.reduct if not summary.positive_region_losses[name] and not summary.witnesses[name]]
