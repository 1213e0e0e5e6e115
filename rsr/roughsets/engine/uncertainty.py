"""Blocks of weighted, uncertain rows, classified with two error thresholds (Wang, Zhao and Lü, 2012)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rsr.base.arrays import BoolArray, IntArray, NumberArray, scale_to_integers
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.roughsets.engine.blocks import Blocks, Universe
from rsr.roughsets.engine.partition import Partition, compute_partition
from rsr.roughsets.engine.votes import count_votes, find_first_majority_classes

DEFAULT_ALPHA_P = 0.3
DEFAULT_ALPHA_N = 0.6


class UncertainTable:
    """Classifies blocks, and as a `Goal` accepts the sets with the same boundary weight as all attributes.

    A block is positive if the error of its majority class is at most `alpha_p`, else negative if its mean certainty is
    at most `alpha_n`, else boundary. Sums are integers, so an error that equals its threshold compares as equal.
    """

    name = "uncertain-dependency"
    # The goal is not monotone, so failing without an attribute implies nothing for smaller sets.
    core: AttributeIndices = ()

    def __init__(self, table: DecisionTable, alpha_p: float, alpha_n: float) -> None:
        assert table.decision is not None and table.classes is not None
        self.table = table
        self._classes = table.classes
        self._alpha_p = alpha_p
        self._alpha_n = alpha_n
        self.negative_label = table.decision.value_count  # These two labels follow the class codes.
        self.boundary_label = table.decision.value_count + 1
        weights = np.ones(table.row_count) if table.weights is None else table.weights.astype(float)
        certainty, scale = (1, 1.0) if table.certainty is None else scale_to_integers(table.certainty)
        self._weights = weights * scale
        self._beliefs = weights * certainty
        # Rows with equal decision and certainty get the same label however they are grouped, like a pure block.
        row_types = self._classes
        if table.certainty is not None:
            row_types = np.unique(certainty, return_inverse=True)[1] * table.decision.value_count + row_types
        self.initial_granulation = Universe(table.codes, table.value_counts, row_types).create_blocks()
        is_positive, is_negative = self._apply_thresholds(self._weights, self._beliefs, self._beliefs)
        self._singleton_boundary_weights = self._weights * ~(is_positive | is_negative)
        self._singleton_boundary_total = self._singleton_boundary_weights.sum()

    def _apply_thresholds(
        self, weights: NumberArray, beliefs: NumberArray, majority_beliefs: NumberArray
    ) -> tuple[BoolArray, BoolArray]:
        is_positive = (weights - majority_beliefs) / weights <= self._alpha_p
        return is_positive, ~is_positive & (beliefs / weights <= self._alpha_n)

    def _classify_blocks(
        self, block_ids: IntArray, block_count: int, rows: IntArray | slice
    ) -> tuple[NumberArray, BoolArray, BoolArray]:
        """Return each block's weight, whether it is positive, and whether it is negative."""
        is_certain = self.table.certainty is None
        row_beliefs = None if is_certain and self.table.weights is None else self._beliefs[rows]
        votes = count_votes(block_ids, self._classes[rows], row_beliefs)
        beliefs = np.bincount(votes.block_ids, votes.weights, block_count)
        weights = beliefs if is_certain else np.bincount(block_ids, self._weights[rows], block_count)
        return weights, *self._apply_thresholds(weights, beliefs, votes.compute_max_weights(block_count))

    def compute_boundary_weight(self, blocks: Blocks) -> float:
        rows = slice(None) if blocks.rows is None else blocks.rows
        weights, is_positive, is_negative = self._classify_blocks(blocks.block_ids, blocks.block_count, rows)
        inactive_weight = 0.0  # the boundary weight in the pure blocks, which `blocks` omits
        if self._singleton_boundary_total:
            inactive_weight = self._singleton_boundary_total - self._singleton_boundary_weights[rows].sum()
        return float(inactive_weight + weights[~(is_positive | is_negative)].sum())

    def compute_dependency(self, blocks: Blocks) -> float:
        return 1 - self.compute_boundary_weight(blocks) / float(self._weights.sum())

    def label_blocks(self, partition: Partition) -> IntArray:
        """Return each block's majority class if it is positive, else `negative_label` or `boundary_label`."""
        block_ids = partition.block_ids
        _, is_positive, is_negative = self._classify_blocks(block_ids, partition.block_count, slice(None))
        classes = find_first_majority_classes(block_ids, partition.block_count, self._classes, self._beliefs)
        other_labels = np.where(is_negative, self.negative_label, self.boundary_label)
        return np.where(is_positive, classes.astype(np.intp), other_labels)

    def label_rows(self) -> IntArray:
        """Return the label of each row's block under all attributes."""
        partition = compute_partition(self.table.codes, self.table.value_counts)
        return self.label_blocks(partition).take(partition.block_ids)

    @cached_property
    def full_granulation(self) -> Blocks:
        return self.initial_granulation.add_attributes(range(len(self.table.attributes)))

    @cached_property
    def _full_boundary_weight(self) -> float:
        return self.compute_boundary_weight(self.full_granulation)

    def is_met(self, blocks: Blocks) -> bool:
        """Test for equality, because this dependency is not monotone: it can be higher with fewer attributes."""
        return self.compute_boundary_weight(blocks) == self._full_boundary_weight

    def accepts_attributes(self, attributes: Sequence[int]) -> bool:
        return self.is_met(self.initial_granulation.add_attributes(attributes))

    def find_redundant_attributes(self, attributes: Sequence[int]) -> AttributeIndices:
        def is_redundant(attribute: int) -> bool:
            return self.accepts_attributes([other for other in attributes if other != attribute])

        return tuple(filter(is_redundant, attributes))
