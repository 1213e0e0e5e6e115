"""Possible rules for the boundary blocks, whose rows have several decisions.

A block gets a rule for its majority class, and one for each class that is enriched in it (lift above 1). A rule starts
as the block's values. A condition is dropped or widened only if the confidence does not decrease and the rule matches
no block where its class has a weaker status. Voting therefore assigns each block its majority class.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from rsr.base import progress
from rsr.base.arrays import BitsetArray, IntArray
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.induction.exact import Conditions, EncodedRule
from rsr.induction.exact.matching import ConditionMatcher, build_row_conditions, unpack_row_indices
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.approximations import group_rows_by_code
from rsr.roughsets.engine.blocks import Blocks


def induce_possible_rules(
    table: DecisionTable, attributes: AttributeIndices, boundary: Blocks, matcher: ConditionMatcher
) -> Iterator[EncodedRule]:
    """Yield the rules for the blocks of `boundary`. Conditions on the last `attributes` are dropped first."""
    assert table.decision is not None and table.classes is not None
    row_blocks = np.full(table.row_count, boundary.block_count)  # The positive region forms one extra block.
    row_blocks[boundary.row_indices] = boundary.block_ids
    block_sizes = np.bincount(row_blocks, minlength=boundary.block_count + 1)
    rows_by_class = group_rows_by_code(table.classes, table.decision.value_count)
    majority_counts = np.zeros(len(block_sizes), np.intp)
    for class_rows in rows_by_class:
        blocks, counts = np.unique(row_blocks[class_rows], return_counts=True)
        majority_counts[blocks] = np.maximum(majority_counts[blocks], counts)

    for decision, class_rows in enumerate(rows_by_class):
        boundary_rows = class_rows[row_blocks[class_rows] < boundary.block_count]
        if not len(boundary_rows):
            continue
        counts = np.bincount(row_blocks[boundary_rows], minlength=len(block_sizes))
        is_majority = counts == majority_counts
        is_enriched = counts * table.row_count > block_sizes * len(class_rows)
        is_in_class = table.classes == decision
        is_certain = is_in_class & (row_blocks == boundary.block_count)
        confidences = counts / np.maximum(block_sizes, 1)
        ranked_rows = boundary_rows[np.argsort(-confidences[row_blocks[boundary_rows]], kind="stable")]
        for is_target, is_allowed, is_minority in (
            (is_majority & is_enriched, is_majority & is_enriched, False),
            (is_majority & ~is_enriched, is_majority, False),
            (is_enriched & ~is_majority, is_enriched & ~is_majority, True),
        ):
            target_rows = ranked_rows[is_target[row_blocks[ranked_rows]]]
            if len(target_rows):
                is_forbidden = ~is_allowed[row_blocks] if is_minority else ~(is_allowed[row_blocks] | is_certain)
                generalizer = _RuleGeneralizer(
                    table, matcher, bitsets.pack_bits(is_in_class), bitsets.pack_bits(is_forbidden)
                )
                for conditions, matched_rows in generalizer.cover_rows(target_rows, attributes):
                    yield EncodedRule(conditions, decision, matched_rows, is_minority)


class _RuleGeneralizer:
    """Builds rules for the class of `class_rows` that match no row in `forbidden`."""

    def __init__(
        self, table: DecisionTable, matcher: ConditionMatcher, class_rows: BitsetArray, forbidden: BitsetArray
    ) -> None:
        self._table = table
        self._matcher = matcher
        self._class_rows = class_rows
        self._forbidden = forbidden

    def cover_rows(self, target_rows: IntArray, attributes: AttributeIndices) -> Iterator[tuple[Conditions, IntArray]]:
        """Yield (conditions, matched rows) to cover `target_rows`, skipping rules that more confident ones cover."""
        is_uncovered = np.zeros(self._table.row_count, bool)
        is_uncovered[target_rows] = True
        needs_rule = is_uncovered.copy()
        rules = []
        for row in target_rows.tolist():
            if is_uncovered[row]:
                progress.report_progress("Making possible rules")
                conditions, confidence = self._generalize_conditions(build_row_conditions(self._table, row, attributes))
                matched_rows = unpack_row_indices(self._matcher.match_conditions(conditions))
                is_uncovered[matched_rows] = False
                rules.append((confidence, conditions, matched_rows))
        for _, conditions, matched_rows in sorted(rules, key=lambda rule: (-rule[0], -len(rule[2]))):
            if needs_rule[matched_rows].any():
                needs_rule[matched_rows] = False
                yield conditions, matched_rows

    def _compute_confidence(self, matches: BitsetArray) -> Fraction:
        """Return the fraction of `matches` that belong to the class, or 0 if any of them is forbidden."""
        if np.count_nonzero(matches & self._forbidden):
            return Fraction(0)
        return Fraction(int(bitsets.count_members(matches & self._class_rows)), int(bitsets.count_members(matches)))

    def _generalize_conditions(self, conditions: Conditions) -> tuple[Conditions, Fraction]:
        matcher = self._matcher
        best_confidence = self._compute_confidence(matcher.match_conditions(conditions))

        def accept_matches(matches: BitsetArray) -> bool:
            nonlocal best_confidence
            confidence = self._compute_confidence(matches)
            if confidence < best_confidence:
                return False
            best_confidence = confidence
            return True

        while len(pruned := matcher.prune_conditions(conditions, matcher.all_rows, accept_matches)) < len(conditions):
            conditions = pruned  # Dropping one condition can make another one redundant.
        return matcher.widen_intervals(self._table, conditions, matcher.all_rows, accept_matches), best_confidence
