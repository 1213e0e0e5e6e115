"""Conversion of encoded rules to rules with column names, labels, intervals and metrics."""

from collections.abc import Iterable
from functools import cache
from itertools import groupby

import numpy as np

from rsr.base.table import Attribute, DecisionTable
from rsr.induction.exact import EncodedRule
from rsr.induction.rules import Condition, Rule


def decode_rules(table: DecisionTable, encoded_rules: Iterable[EncodedRule]) -> list[Rule]:
    """Return `encoded_rules` decoded, with their metrics on `table`: certain rules first, then by support."""
    assert table.decision is not None and table.classes is not None
    names = [attribute.name for attribute in table.attributes]
    class_fractions = (np.bincount(table.classes) / table.row_count).tolist()
    decode = cache(lambda index, codes: _decode_condition(table.attributes[index], codes))
    rules = []
    for conditions, decision, matched_rows, is_minority in encoded_rules:
        support = int(np.count_nonzero(table.classes.take(matched_rows) == decision))
        confidence = support / len(matched_rows)
        rule = Rule(
            conditions={names[index]: decode(index, codes) for index, codes in sorted(conditions.items())},
            decision=str(table.decision.labels[decision]),
            support=support,
            confidence=confidence,
            certain=support == len(matched_rows),
            lift=confidence / class_fractions[decision],
            rows=len(matched_rows),
            minority=is_minority or None,
        )
        rules.append(rule)
    return sorted(rules, key=lambda rule: (not rule.certain, -rule.support))


def _decode_condition(attribute: Attribute, codes: frozenset[int]) -> Condition:
    """Return the label or labels of `codes`, with adjacent bins merged into one interval."""
    is_binned = attribute.encoding.cuts is not None
    bins = sorted(code for code in codes if is_binned and code < attribute.numeric_code_count)
    labels: list[str | None] = []
    for _, run in groupby(enumerate(bins), lambda pair: pair[1] - pair[0]):  # Constant within a run of adjacent bins.
        adjacent_bins = [code for _, code in run]
        labels.append(attribute.encoding.format_interval(adjacent_bins[0], adjacent_bins[-1]))
    labels += [attribute.labels[code] for code in sorted(codes.difference(bins))]
    return labels if len(labels) > 1 else labels[0]
