"""Sequential covering: certain rules for each class's lower approximation, and possible rules for the boundary."""

from collections.abc import Callable, Iterator

import numpy as np

from rsr.base import progress
from rsr.base.arrays import BoolArray, IntArray
from rsr.base.table import AttributeIndices, DecisionTable
from rsr.induction.exact import Conditions, EncodedRule
from rsr.induction.exact.matching import ConditionMatcher, unpack_row_indices
from rsr.induction.exact.possible_rules import induce_possible_rules
from rsr.roughsets.engine.approximations import group_rows_by_code
from rsr.roughsets.engine.partition import create_initial_blocks

# Called with (positive_rows, is_uncovered, is_negative); yields premises until all positive rows are covered.
# The masks span the whole table, and the caller updates `is_uncovered` in place after each premise.
type Proposer = Callable[[IntArray, BoolArray, BoolArray], Iterator[Conditions]]


def cover_classes(
    table: DecisionTable,
    attributes: AttributeIndices,
    matcher: ConditionMatcher,
    propose: Proposer,
    extra: AttributeIndices = (),
) -> Iterator[EncodedRule]:
    """Yield rules on `attributes`. Possible rules may also use `extra`, which must not enlarge the positive region."""
    assert table.decision is not None and table.classes is not None
    boundary = create_initial_blocks(table).add_attributes(attributes)
    is_certain = np.ones(table.row_count, bool)
    is_certain[boundary.row_indices] = False
    covered_count = 0
    for decision, class_rows in enumerate(group_rows_by_code(table.classes, table.decision.value_count)):
        lower_approximation = class_rows[is_certain[class_rows]]
        if not len(lower_approximation):
            continue
        is_positive = np.zeros(table.row_count, bool)
        is_positive[lower_approximation] = True
        is_uncovered = is_positive.copy()
        rules = []
        for conditions in propose(lower_approximation, is_uncovered, ~is_positive):
            matched_rows = unpack_row_indices(matcher.match_conditions(conditions))
            rules.append(EncodedRule(conditions, decision, matched_rows))
            covered_count += int(np.count_nonzero(is_uncovered[matched_rows]))
            is_uncovered[matched_rows] = False
            progress.report_progress("Making rules", covered_count / table.row_count)
        yield from _drop_redundant_rules(rules)
    yield from induce_possible_rules(table, (*attributes, *extra), boundary.add_attributes(extra), matcher)


def _drop_redundant_rules(rules: list[EncodedRule]) -> Iterator[EncodedRule]:
    """Yield `rules` by ascending coverage, skipping each one whose rows the remaining rules cover."""
    cover_counts = np.bincount(np.concatenate([rule.matched_rows for rule in rules]))
    for rule in sorted(rules, key=lambda rule: len(rule.matched_rows)):
        if cover_counts[rule.matched_rows].min() > 1:
            cover_counts[rule.matched_rows] -= 1
        else:
            yield rule
