"""Finding the decoded rule that applies to each row."""

import operator
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from rsr.base.arrays import BoolArray, FloatArray, IntArray
from rsr.base.table import Attribute, Label
from rsr.induction.exact.matching import ConditionMatcher
from rsr.induction.exact.voting import VotingRule, find_winning_rules
from rsr.induction.rules import NEGATION_KEY, Condition, Rule
from rsr.preprocessing.values.column import NumericColumn, ParsedColumn
from rsr.preprocessing.values.labels import LabelIndex

_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def find_first_matches(
    premises: Sequence[Mapping[str, Condition]], columns: Mapping[str, ParsedColumn], row_count: int
) -> IntArray:
    """Return, for each row of `columns`, the index of the first of `premises` that it matches; -1 if none."""
    rule_indices = np.full(row_count, -1)
    is_unmatched = np.ones(row_count, bool)
    for rule_index, premise in enumerate(premises):
        is_first_match = is_unmatched.copy()
        for name, condition in premise.items():
            is_first_match &= _match_condition(columns[name], condition)
        rule_indices[np.flatnonzero(is_first_match)] = rule_index
        is_unmatched &= ~is_first_match
    return rule_indices


def find_vote_winners(
    rules: Sequence[Rule], classes: Sequence[str], columns: Mapping[str, tuple[Attribute, IntArray]], row_count: int
) -> IntArray:
    """Return, for each row of `columns`, the index of the rule that wins the vote among `rules`; -1 if none matches.

    Ties go to the earliest of `classes`.
    """
    column_indices = {name: index for index, name in enumerate(columns)}
    code_finders = {name: cache(LabelIndex(attribute).find_codes) for name, (attribute, _) in columns.items()}
    rules_by_class: dict[str, list[VotingRule]] = {label: [] for label in classes}
    for rule_index, rule in enumerate(rules):
        conditions = {
            column_indices[name]: code_finders[name](*list_labels(condition))
            for name, condition in rule.conditions.items()
        }
        is_satisfiable = all(conditions.values())
        if is_satisfiable and not rule.minority:
            rules_by_class[rule.decision].append(VotingRule(rule_index, conditions, rule.support * rule.confidence))
    matcher = ConditionMatcher([codes for _, codes in columns.values()], row_count)
    return find_winning_rules(matcher, row_count, list(rules_by_class.values()))


def is_within_bounds(numbers: FloatArray, bounds: dict[str, float]) -> BoolArray:
    """Return whether each of `numbers` satisfies all `bounds`. NaN, a missing cell, satisfies none."""
    comparisons = [_COMPARISONS[symbol](numbers, cut) for symbol, cut in bounds.items()]
    is_within: BoolArray = np.logical_and.reduce(comparisons)
    return is_within


def list_labels(condition: Condition) -> list[Label]:
    """Return the labels that `condition` accepts. It must be neither a range nor a negation."""
    assert not isinstance(condition, dict)
    return condition if isinstance(condition, list) else [condition]


def _match_condition(column: ParsedColumn, condition: Condition) -> BoolArray:
    """Return whether each row of `column` satisfies `condition`."""
    if not isinstance(condition, dict):
        attribute, codes = column.encode_values(())  # A rule list has no numeric labels, so one bin suffices.
        is_accepted = np.zeros(attribute.value_count, bool)
        is_accepted[list(LabelIndex(attribute).find_codes(*list_labels(condition)))] = True
        return is_accepted.take(codes)
    if NEGATION_KEY in condition:
        return ~_match_condition(column, condition[NEGATION_KEY])
    assert isinstance(column, NumericColumn)
    return column.expand_to_rows(is_within_bounds(column.numbers, condition))
