"""A univariate filter, not a true reducer: keep the attributes whose individual dependency reaches a threshold."""

from fractions import Fraction
from functools import cache

import numpy as np

from rsr.base import progress
from rsr.base.arrays import IntArray
from rsr.base.errors import InputError
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.roughsets import measures
from rsr.roughsets.engine.blocks import Universe
from rsr.roughsets.engine.partition import Partition, compute_partition, distribute_into_folds
from rsr.roughsets.engine.votes import find_majority_classes
from rsr.roughsets.goals import RegionGoal
from rsr.roughsets.reducers import Finding


def find_reduct(goal: RegionGoal, threshold: float = 0.1, folds: int | None = None) -> Finding:
    """Return the attributes with a dependency of at least `threshold`, and their accuracy over `folds` folds."""
    table = goal.problem.table
    if folds is not None and folds > table.row_count:
        raise InputError(f"--folds {folds} is more than the {table.row_count} rows", "Use a smaller --folds value.")
    selected = _select_attributes(table, None, threshold)
    details = _cross_validate(table, threshold, folds or min(5, table.row_count)) if table.row_count > 1 else {}
    return Finding(selected, f"These attributes have a dependency of at least {threshold:g} alone.", details=details)


def _select_attributes(table: DecisionTable, row_indices: IntArray | None, threshold: float) -> AttributeIndices:
    blocks = Universe(table.codes, table.value_counts, table.classes, table.weights).create_blocks(row_indices)
    weights = np.ones(table.row_count, np.uint8) if table.weights is None else table.weights
    total_weight = int(weights.sum() if row_indices is None else weights[row_indices].sum())
    max_boundary_weight = int(total_weight * (1 - Fraction(str(threshold))))
    boundary_weights = blocks.score_candidates(measures.count_boundary_rows, range(len(table.value_counts)))
    return tuple(np.flatnonzero(boundary_weights <= max_boundary_weight).tolist())


def _cross_validate(table: DecisionTable, threshold: float, fold_count: int) -> dict[str, float]:
    """Return the accuracy of block-majority prediction with the attributes selected per fold, and with all of them."""
    assert table.classes is not None and table.decision is not None
    classes = compute_partition(
        table.classes[None], [table.decision.value_count]
    ).block_ids  # Renumbered by first appearance.
    row_folds = distribute_into_folds(classes.astype(table.classes.dtype), fold_count)
    get_partition = cache(lambda attributes: compute_partition(table.codes, table.value_counts, attributes))

    def count_correct(blocks: Partition, train: IntArray, test: IntArray) -> int:
        predicted = find_majority_classes(blocks.block_ids[train], blocks.block_count, classes[train]).take(
            blocks.block_ids[test]
        )
        predicted[predicted < 0] = np.bincount(classes[train]).argmax()
        return int(np.count_nonzero(predicted == classes[test]))

    selected_correct = full_correct = 0
    for fold in range(fold_count):
        progress.report_progress("Validating the selection", fold / fold_count)
        train, test = np.flatnonzero(row_folds != fold), np.flatnonzero(row_folds == fold)
        selected_correct += count_correct(get_partition(_select_attributes(table, train, threshold)), train, test)
        full_correct += count_correct(get_partition(None), train, test)
    return {"accuracy": selected_correct / table.row_count, "full_accuracy": full_correct / table.row_count}
