"""Classification with unordered rules by weighted voting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsr.base import progress
from rsr.base.arrays import IntArray
from rsr.induction.exact import Conditions
from rsr.induction.exact.matching import ConditionMatcher, unpack_row_indices


class VotingRule(NamedTuple):
    rule_index: int
    conditions: Conditions
    weight: float


def find_winning_rules(
    matcher: ConditionMatcher, row_count: int, rules_by_class: Sequence[list[VotingRule]]
) -> IntArray:
    """Return, per row, the `rule_index` of the highest-weight match in the class with the most votes; -1 if none.

    Ties go to the earliest class in `rules_by_class`.
    """
    rule_indices = np.full(row_count, -1)
    max_votes = np.zeros(row_count)
    for decision, rules in enumerate(rules_by_class):
        if not rules:
            continue
        votes = np.zeros(row_count)
        max_weights = np.zeros(row_count)
        class_rule_indices = np.full(row_count, -1)
        for applied_count, rule in enumerate(rules):
            matched_rows = unpack_row_indices(matcher.match_conditions(rule.conditions))
            votes[matched_rows] += rule.weight
            updated_rows = matched_rows[max_weights[matched_rows] < rule.weight]
            max_weights[updated_rows] = rule.weight
            class_rule_indices[updated_rows] = rule.rule_index
            progress.report_progress(f"Applying the rules of class {decision + 1}", applied_count / len(rules))
        is_winner = votes > max_votes
        rule_indices[is_winner] = class_rule_indices[is_winner]
        max_votes[is_winner] = votes[is_winner]
    return rule_indices
