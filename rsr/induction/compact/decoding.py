"""Conversion of encoded premises to conditions on column names, labels and numbers."""

import numpy as np

from rsr.base.arrays import IntArray
from rsr.base.table import Attribute, DecisionTable
from rsr.induction.compact.conditions import EncodedCondition, Premise, RangeCondition
from rsr.induction.compact.rounding import decode_bound
from rsr.induction.rules import NEGATION_KEY, Condition


def decode_premise(table: DecisionTable, premise: Premise) -> dict[str, Condition]:
    by_column: dict[Attribute, list[EncodedCondition]] = {}
    for condition in premise:
        by_column.setdefault(table.attributes[condition.attribute], []).append(condition)
    return {attribute.name: _merge_conditions(attribute, conditions) for attribute, conditions in by_column.items()}


def _merge_conditions(attribute: Attribute, conditions: list[EncodedCondition]) -> Condition:
    """Return one decoded condition that is equivalent to the conjunction of `conditions` on `attribute`."""
    codes = np.arange(attribute.value_count)
    is_matched = np.logical_and.reduce([condition.match_codes(codes) for condition in conditions])
    if any(isinstance(condition, RangeCondition) for condition in conditions):
        first, last = codes[is_matched][[0, -1]].tolist()
        return _decode_range(attribute, first, last)
    if all(not isinstance(condition, RangeCondition) and condition.negated for condition in conditions):
        return {NEGATION_KEY: _decode_labels(attribute, codes[~is_matched])}
    labels = _decode_labels(attribute, codes[is_matched])
    return labels if len(labels) > 1 else labels[0]


def _decode_labels(attribute: Attribute, codes: IntArray) -> list[str | None]:
    labels = [attribute.get_label(code) for code in codes.tolist()]
    return sorted(labels, key=lambda label: (label is None, label))


def _decode_range(attribute: Attribute, first: int, last: int) -> Condition:
    is_binary = attribute.numeric_code_count == 2 and attribute.numbers.tolist() == [0, 1]
    if is_binary and first == last:
        return {">=": float(first), "<=": float(first)}
    bounds: dict[str, float] = {}
    if first > 0:
        bounds.update([decode_bound(attribute, first, is_lower_bound=True)])
    if last + 1 < attribute.numeric_code_count:
        bounds.update([decode_bound(attribute, last + 1, is_lower_bound=False)])
    return bounds or {NEGATION_KEY: list(dict.fromkeys([*attribute.tokens, None]))}
