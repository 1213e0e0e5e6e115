"""LEM2 (Grzymała-Busse, 1992): grow each rule from the attribute-value pairs that match the most uncovered rows.

The published algorithm recounts all uncovered rows for every rule, which is quadratic on a noisy table with a rule
for every few rows. Once a fixed counting budget is spent, the uncovered rows are therefore split on the attributes
that LEM2 would choose first, and each subproblem is covered separately. Rules are still pruned on the whole table.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray, get_code_dtype
from rsr.base.table import DecisionTable
from rsr.induction.exact import Conditions, EncodedRule
from rsr.induction.exact.covering import cover_classes
from rsr.induction.exact.matching import ConditionMatcher, get_singleton_set
from rsr.roughsets.engine import bitsets
from rsr.roughsets.engine.approximations import group_rows_by_code

_CELL_BUDGET = 200_000_000  # Cells that may be counted in large subproblems: about one second.
_MAX_UNSPLIT_ROWS = 128  # A subproblem with at most this many uncovered rows is never split and costs no budget.


class _CoveringSubproblem(NamedTuple):
    """The rows that match some initial `conditions`."""

    conditions: Conditions
    positive_rows: IntArray
    negative_rows: IntArray


def induce_rules(table: DecisionTable) -> Iterator[EncodedRule]:
    matcher = ConditionMatcher(table.codes, table.row_count)
    return cover_classes(
        table, tuple(range(len(table.value_counts))), matcher, _Lem2Proposer(table, matcher).propose_premises
    )


class _Lem2Proposer:
    """Proposes premises for `cover_classes`. The attribute-value pairs of all attributes are numbered consecutively."""

    def __init__(self, table: DecisionTable, matcher: ConditionMatcher) -> None:
        self._table = table
        self._matcher = matcher
        self._budget = _CELL_BUDGET
        pair_count = sum(table.value_counts)
        self._pair_offsets = np.cumsum([0, *table.value_counts])[:-1].astype(get_code_dtype(pair_count))
        self._row_pairs = np.ascontiguousarray(table.codes.T) + self._pair_offsets  # Shape: rows x attributes.
        self._pair_attributes = np.repeat(np.arange(len(table.value_counts)), table.value_counts).tolist()
        self._pair_codes = [code for size in table.value_counts for code in range(size)]
        # Below 1, so it only breaks ties: in favor of the pair that is rarer in the table, then of the first pair.
        self._rarity = 1 - (np.bincount(self._row_pairs.ravel(), minlength=pair_count) + 1) / (table.row_count + 2)

    def propose_premises(
        self, positive_rows: IntArray, is_uncovered: BoolArray, is_negative: BoolArray
    ) -> Iterator[Conditions]:
        negatives = bitsets.pack_bits(is_negative)
        stack = [_CoveringSubproblem({}, positive_rows, np.flatnonzero(is_negative))]
        while stack:
            subproblem = stack.pop()
            rows = subproblem.positive_rows
            while len(rows := rows.compress(is_uncovered.take(rows))):
                subproblem = _CoveringSubproblem(subproblem.conditions, rows, subproblem.negative_rows)
                if len(rows) > _MAX_UNSPLIT_ROWS and len(subproblem.negative_rows):
                    if self._budget <= 0:
                        stack += self._split_subproblem(subproblem)
                        break
                    self._budget -= len(rows) * len(self._pair_offsets)
                conditions = dict(reversed(self._grow_premise(subproblem).items()))  # LEM2 prunes the earliest first.
                yield self._matcher.prune_conditions(conditions, negatives)

    def _find_most_frequent_pair(self, row_pairs: IntArray, biases: FloatArray) -> int:
        return int((np.bincount(row_pairs.ravel(), minlength=len(biases)) + biases).argmax())

    def _compute_biases(self, conditions: Conditions) -> FloatArray:
        """Return the term added to each pair's count: its tie-breaker, or -inf if the pair is in `conditions`."""
        biases = self._rarity.copy()
        for attribute, (code,) in conditions.items():
            biases[int(self._pair_offsets[attribute]) + code] = -np.inf
        return biases

    def _grow_premise(self, subproblem: _CoveringSubproblem) -> Conditions:
        """Return the conditions of `subproblem`, extended until they match none of its negative rows."""
        conditions = dict(subproblem.conditions)
        biases = self._compute_biases(conditions)
        row_pairs = self._row_pairs.take(subproblem.positive_rows, axis=0)
        negative_rows = subproblem.negative_rows
        while len(negative_rows):
            pair = self._find_most_frequent_pair(row_pairs, biases)
            biases[pair] = -np.inf
            attribute = self._pair_attributes[pair]
            code = self._pair_codes[pair]
            conditions[attribute] = get_singleton_set(code)
            row_pairs = row_pairs.compress(row_pairs[:, attribute] == pair, axis=0)
            negative_rows = negative_rows.compress(self._table.codes[attribute].take(negative_rows) == code)
        return conditions

    def _split_subproblem(self, subproblem: _CoveringSubproblem) -> list[_CoveringSubproblem]:
        """Return `subproblem` split on the most frequent pair's attribute. The largest child is last, to pop first."""
        conditions, positive_rows, negative_rows = subproblem
        row_pairs = self._row_pairs.take(positive_rows, axis=0)
        attribute = self._pair_attributes[self._find_most_frequent_pair(row_pairs, self._compute_biases(conditions))]
        column = self._table.codes[attribute]
        positives = group_rows_by_code(column.take(positive_rows), self._table.value_counts[attribute])
        negatives = group_rows_by_code(column.take(negative_rows), self._table.value_counts[attribute])
        children = []
        for code, indices in enumerate(positives):
            if len(indices):
                extended = conditions | {attribute: get_singleton_set(code)}
                children.append(_CoveringSubproblem(extended, positive_rows[indices], negative_rows[negatives[code]]))
        return sorted(children, key=lambda child: len(child.positive_rows))
