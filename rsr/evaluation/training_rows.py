"""Preparation of rows for cross-validation: duplicates, groups and frequency weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import FloatArray, IntArray
from rsr.base.formatting import format_count
from rsr.evaluation.duplicates import DuplicateRows, expand_frequency_weights
from rsr.io.raw_table import RawTable


class PreparedRows(NamedTuple):
    """The training rows of a table. `weights` and `groups` have one entry per training row."""

    expanded_indices: IntArray | None  # The table row of each training row; None unless frequencies were expanded.
    weights: FloatArray | None  # Scaled to a maximum of 1. None means uniform weights.
    groups: IntArray | None  # Rows with the same code are assigned to the same fold.
    notes: list[str]


def prepare_training_rows(
    columns: Sequence[IntArray],
    decisions: IntArray,
    weights: IntArray | None,
    groups: IntArray | None,
    seed: int,
    *,
    min_distinct_rows: int,
    allow_expansion: bool = True,
) -> PreparedRows:
    """Return the training rows for the codes in `columns` and `decisions`.

    Without `groups`, duplicate rows form groups, provided that there are at least `min_distinct_rows` distinct rows.
    With `allow_expansion`, each row of a frequency table is repeated by its weight; `seed` subsamples a large total.
    """
    notes = []
    row_count = len(decisions)
    duplicates = DuplicateRows(columns, decisions)
    duplicate_count = duplicates.duplicate_count
    if groups is None and duplicate_count and row_count - duplicate_count >= min_distinct_rows:
        groups = duplicates.groups
        notes.append(
            f"Found {format_count(duplicate_count, 'duplicate row')} in {row_count:,}; "
            "identical rows were held out together."
        )
    if weights is None:
        return PreparedRows(None, None, groups, notes)
    if allow_expansion and duplicates.is_frequency_table:
        notes.append("The table has one row for each combination of values, so its weights are read as row counts.")
        row_indices = expand_frequency_weights(weights, seed)
        return PreparedRows(row_indices, None, None if groups is None else groups[row_indices], notes)
    return PreparedRows(None, weights / weights.max(), groups, notes)


def validate_group_count(groups: IntArray | None, min_group_count: int, raw: RawTable) -> None:
    """Raise InputError for the table `raw` if `groups` has fewer than `min_group_count` distinct codes."""
    if groups is None:
        return
    group_count = len(np.unique(groups))
    if group_count < min_group_count:
        cause = f"cross-validation requires at least {min_group_count} groups, got {format_count(group_count, 'group')}"
        raise raw.create_error(cause, f"Pass --group a column with at least {min_group_count} distinct values.")
